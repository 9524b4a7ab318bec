//! Feature blocks of pooled word vectors, one for each region of the context.
//!
//! A stored model refers to its blocks by name. A block may become more accurate, but its name,
//! kernel weight and meaning must not change: add a new block instead.

use super::occurrences::{Occurrence, OccurrenceBatch};
use crate::{
    matrix_view::MatrixView,
    simd::{add_scaled, dot},
    syntax::{Clause, Relation},
};

const MAX_WORDS_PER_SIDE: usize = 50;

/// The tokens that a block pools.
#[derive(Clone, Copy)]
enum Region {
    Left,
    Right,
    Next,
    Topic,
    Subject,
    Object,
    Oblique,
    /// The object, or else the subject, so that "broke the glass" matches "the glass broke".
    Theme,
}

#[derive(Clone, Copy)]
pub struct FeatureBlock {
    pub name: &'static str,
    /// The block's squared L2 norm, which is its weight in the linear kernel. Tuned by
    /// leave-one-out cross-validation.
    pub kernel_weight: f32,
    region: Region,
}

pub const FEATURE_BLOCKS: [FeatureBlock; 8] = [
    FeatureBlock { name: "left", kernel_weight: 0.06, region: Region::Left },
    FeatureBlock { name: "right", kernel_weight: 0.12, region: Region::Right },
    FeatureBlock { name: "next", kernel_weight: 0.3, region: Region::Next },
    FeatureBlock { name: "topic", kernel_weight: 0.4, region: Region::Topic },
    FeatureBlock { name: "subject", kernel_weight: 0.1, region: Region::Subject },
    FeatureBlock { name: "object", kernel_weight: 0.3, region: Region::Object },
    FeatureBlock { name: "oblique", kernel_weight: 0.1, region: Region::Oblique },
    FeatureBlock { name: "theme", kernel_weight: 0.1, region: Region::Theme },
];

/// A vector and a rarity weight in [0, 1] for each type id.
#[derive(Clone, Copy)]
pub struct WordVectors<'a> {
    pub vectors: MatrixView<'a>,
    pub rarity: &'a [f32],
}

/// Subtracts `centre` from each row of `vectors` and L2-normalizes it. All-zero rows, which belong
/// to out-of-vocabulary types, are left unchanged.
#[inline(always)]
pub fn centre_and_normalize_rows(vectors: &mut [f32], centre: &[f32]) {
    for vector in vectors.chunks_mut(centre.len()) {
        if vector.iter().any(|&value| value != 0.0) {
            add_scaled(vector, -1.0, centre);
            scale_to_squared_norm(vector, 1.0);
        }
    }
}

#[inline(always)]
fn scale_to_squared_norm(vector: &mut [f32], squared_norm: f32) {
    let scale = (squared_norm / dot(vector, vector).max(1e-20)).sqrt();
    vector.iter_mut().for_each(|value| *value *= scale);
}

/// Writes the concatenation of `blocks` to `output`, which must be zero-initialized.
#[inline(always)]
pub fn compute_features(
    batch: &OccurrenceBatch,
    occurrence: Occurrence,
    blocks: &[FeatureBlock],
    word_vectors: WordVectors,
    output: &mut [f32],
) {
    let clause = batch.clause_with_uncertain_arguments(occurrence);
    for (block, sum) in blocks.iter().zip(output.chunks_mut(word_vectors.vectors.width)) {
        Pooler { batch, occurrence, word_vectors, sum }.add_region(block.region, clause);
        scale_to_squared_norm(sum, block.kernel_weight);
    }
}

struct Pooler<'a> {
    batch: &'a OccurrenceBatch,
    occurrence: Occurrence,
    word_vectors: WordVectors<'a>,
    sum: &'a mut [f32],
}

impl Pooler<'_> {
    #[inline(always)]
    fn add_region(&mut self, region: Region, clause: &Clause) {
        let Self { batch, occurrence, .. } = *self;
        let subject = clause.find_argument(Relation::SUBJECT);
        let object = clause.find_argument(Relation::OBJECT);
        match region {
            Region::Left => {
                let indices = batch.take_within_sentence(occurrence, batch.iter_left(occurrence));
                self.add_tokens(batch.take_words(indices, 8), 0.7, 1);
            }
            Region::Right => {
                let indices = batch.take_within_sentence(occurrence, batch.iter_right(occurrence));
                self.add_tokens(batch.take_words(indices, 8), 0.7, 1);
            }
            Region::Next => self.add_tokens(batch.iter_right(occurrence).take(4), 0.5, 0),
            Region::Topic => {
                let left_words = batch.take_words(batch.iter_left(occurrence), MAX_WORDS_PER_SIDE);
                self.add_tokens(left_words, 0.95, 2);
                let right_words =
                    batch.take_words(batch.iter_right(occurrence), MAX_WORDS_PER_SIDE);
                self.add_tokens(right_words, 0.95, 2);
            }
            Region::Subject => self.add_tokens(subject, 1.0, 0),
            Region::Object => self.add_tokens(object, 1.0, 0),
            Region::Theme => self.add_tokens(object.or(subject), 1.0, 0),
            Region::Oblique => {
                let obliques = clause.arguments.iter().filter(|argument| is_oblique(argument.0));
                self.add_tokens(obliques.map(|argument| argument.1), 1.0, 0);
            }
        }
    }

    /// Adds the vector of the nth token of `indices`, counting from 0, with weight
    /// `decay`^n × rarity^`rarity_exponent`.
    #[inline(always)]
    fn add_tokens(
        &mut self,
        indices: impl IntoIterator<Item = usize>,
        decay: f32,
        rarity_exponent: i32,
    ) {
        let mut terms = [(0, 0.0); MAX_WORDS_PER_SIDE];
        let mut term_count = 0;
        let mut distance_weight = 1.0;
        for (term, index) in terms.iter_mut().zip(indices) {
            let id = self.batch.masked_type_id(self.occurrence, index) as usize;
            *term = (id, distance_weight * self.word_vectors.rarity[id].powi(rarity_exponent));
            distance_weight *= decay;
            term_count += 1;
        }
        add_weighted_rows(self.sum, self.word_vectors.vectors, &terms[..term_count]);
    }
}

/// Adds `weight` × row to `sum` for each `(row index, weight)` in `terms`. Columns are processed in
/// chunks, so that the accumulators stay in registers.
#[inline(always)]
fn add_weighted_rows(sum: &mut [f32], rows: MatrixView, terms: &[(usize, f32)]) {
    const CHUNK_WIDTH: usize = 96;
    let (chunks, remainder) = sum.as_chunks_mut::<CHUNK_WIDTH>();
    for (chunk_index, chunk) in chunks.iter_mut().enumerate() {
        let mut accumulator = *chunk;
        for &(row_index, weight) in terms {
            let row_chunk = &rows.row(row_index)[chunk_index * CHUNK_WIDTH..][..CHUNK_WIDTH];
            add_scaled(&mut accumulator, weight, row_chunk);
        }
        *chunk = accumulator;
    }
    for &(row_index, weight) in terms.iter().filter(|_| !rows.width.is_multiple_of(CHUNK_WIDTH)) {
        add_scaled(remainder, weight, &rows.row(row_index)[chunks.len() * CHUNK_WIDTH..]);
    }
}

fn is_oblique(relation: Relation) -> bool {
    let non_prepositional_obliques =
        [Relation::INDIRECT_OBJECT, Relation::COMPLEMENT, Relation::INFINITIVE, Relation::GERUND];
    relation.is_prepositional() || non_prepositional_obliques.contains(&relation)
}
