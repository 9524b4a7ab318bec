//! Association scores and similarity: equations 6 and 7 of El Maarouf et al. (2014).

use std::sync::Arc;

use hashbrown::HashMap;
use rayon::prelude::*;

use super::counts::{
    CountAccumulator, MAX_VOCABULARY_SIZE, TripleCount, count_triples, format_headword,
    unpack_context,
};
use crate::{
    corpus::{Corpus, Vocabulary},
    syntax::{Relation, ShallowParser},
    text::StringInterner,
};

/// Word ids are split into about this many ranges of similar total frequency, so that merging is
/// parallel and needs little extra memory.
const TARGET_PARTITION_COUNT: u64 = 256;

/// A borrowed view of the `offsets`, `contexts` and `scores` of an [`AssociationMatrix`].
pub struct Thesaurus<'a> {
    pub offsets: &'a [u64],
    pub contexts: &'a [u32],
    pub scores: &'a [f32],
}

pub struct Collocate {
    pub relation: Relation,
    pub word_id: u32,
    /// Its index in the thesaurus's `contexts` and `scores`.
    pub entry_index: usize,
}

/// A CSR matrix with one row per word id. A row holds the packed contexts that have a positive
/// association score, in ascending order.
pub struct AssociationMatrix {
    pub offsets: Vec<u64>,
    pub contexts: Vec<u32>,
    pub scores: Vec<f32>,
    pub counts: Vec<u32>,
}

/// Counts the triples of a corpus incrementally, a few shards at a time.
pub struct SketchBuilder {
    corpus: Arc<Corpus>,
    parser: ShallowParser,
    /// The headwords, indexed by word id.
    pub headwords: StringInterner,
    word_id_by_type: Vec<u32>,
    /// For each range of word ids: the exclusive upper bound of its keys, and its counts.
    partitions: Vec<(u64, CountAccumulator)>,
}

impl SketchBuilder {
    pub fn new(corpus: Arc<Corpus>) -> Self {
        let (headwords, frequencies, word_id_by_type) =
            Vocabulary::select_most_frequent(&corpus.types, MAX_VOCABULARY_SIZE, |id| {
                format_headword(&corpus.types, id)
            });
        let target_frequency = frequencies.iter().sum::<u64>() / TARGET_PARTITION_COUNT;
        let (mut partitions, mut partition_frequency) = (Vec::new(), 0);
        for (frequency, next_word_id) in frequencies.iter().zip(1u64..) {
            partition_frequency += frequency;
            if partition_frequency > target_frequency || next_word_id == frequencies.len() as u64 {
                partitions.push((next_word_id << 32, CountAccumulator::default()));
                partition_frequency = 0;
            }
        }
        let parser = ShallowParser::new(&corpus.types);
        Self { corpus, parser, headwords, word_id_by_type, partitions }
    }

    /// Counts the triples in the shards at `shard_indices`, in parallel.
    pub fn add_shards(&mut self, shard_indices: &[usize]) {
        let count_shard = |&index: &usize| {
            count_triples(self.corpus.shards[index].ids(), &self.parser, &self.word_id_by_type)
        };
        let runs: Vec<_> = shard_indices.par_iter().map(count_shard).collect();
        let end_keys: Vec<_> = self.partitions.iter().map(|partition| partition.0).collect();
        self.partitions.par_iter_mut().enumerate().for_each(|(index, (end_key, accumulator))| {
            let start_key = index.checked_sub(1).map_or(0, |previous| end_keys[previous]);
            for run in &runs {
                let [start, end] = [start_key, *end_key]
                    .map(|bound| run.partition_point(|&TripleCount { key, .. }| key < bound));
                accumulator.add_run(run[start..end].to_vec());
            }
        });
    }

    /// Drains the accumulated counts, and returns their association scores.
    pub fn finish(&mut self) -> AssociationMatrix {
        let runs: Vec<_> = self
            .partitions
            .par_drain(..)
            .map(|(_, accumulator)| accumulator.into_merged_run())
            .collect();
        let mut collocate_totals = vec![0.0; self.headwords.len()];
        for &TripleCount { key, count } in runs.iter().flatten() {
            let (_, collocate_id) = unpack_context(key as u32);
            collocate_totals[collocate_id as usize] += f64::from(count);
        }
        let corpus_total = collocate_totals.iter().sum::<f64>();
        // Peak memory stays low: each run is freed once it is scored, and reserved pages are not
        // resident until they are written.
        let max_entry_count = runs.iter().map(Vec::len).sum();
        let mut matrix = AssociationMatrix {
            offsets: Vec::new(),
            contexts: Vec::with_capacity(max_entry_count),
            scores: Vec::with_capacity(max_entry_count),
            counts: Vec::with_capacity(max_entry_count),
        };
        for run in runs {
            for triples in run.chunk_by(|a, b| a.key >> 24 == b.key >> 24) {
                matrix.append_relation(triples, &collocate_totals, corpus_total);
            }
        }
        matrix.offsets.resize(self.headwords.len() + 1, matrix.contexts.len() as u64);
        matrix
    }
}

impl AssociationMatrix {
    /// Scores `triples`, which share one word and relation, as PMI × ln(count + 1), and appends
    /// those with a positive PMI.
    fn append_relation(
        &mut self,
        triples: &[TripleCount],
        collocate_totals: &[f64],
        corpus_total: f64,
    ) {
        let word_id = (triples[0].key >> 32) as usize;
        self.offsets.resize(word_id + 1, self.contexts.len() as u64);
        let relation_total: f64 = triples.iter().map(|triple| f64::from(triple.count)).sum();
        for &TripleCount { key, count } in triples {
            let context = key as u32;
            let (_, collocate_id) = unpack_context(context);
            let collocate_total = collocate_totals[collocate_id as usize];
            let observed_over_expected =
                f64::from(count) * corpus_total / (relation_total * collocate_total);
            if observed_over_expected > 1.0 {
                self.contexts.push(context);
                self.scores.push((observed_over_expected as f32).ln() * (count as f32 + 1.0).ln());
                self.counts.push(count);
            }
        }
    }
}

impl Thesaurus<'_> {
    fn entry_range(&self, word_id: u32) -> std::ops::Range<usize> {
        self.offsets[word_id as usize] as usize..self.offsets[word_id as usize + 1] as usize
    }

    pub fn iter_collocates(&self, word_id: u32) -> impl Iterator<Item = Collocate> {
        self.entry_range(word_id).map(|entry_index| {
            let (relation, word_id) = unpack_context(self.contexts[entry_index]);
            Collocate { relation, word_id, entry_index }
        })
    }

    /// Returns a function that computes the similarity of `query_id` to another word id. The
    /// query's contexts are indexed once, so repeated calls are fast.
    pub fn build_similarity_fn(&self, query_id: u32) -> impl Fn(u32) -> f32 + Sync {
        let query_scores: HashMap<_, _> = self
            .entry_range(query_id)
            .map(|index| (self.contexts[index], self.scores[index]))
            .collect();
        let query_total: f32 = self.scores[self.entry_range(query_id)].iter().sum();
        move |other_id| {
            let (mut shared_score, mut total_score) = (0.0, query_total);
            for index in self.entry_range(other_id) {
                let other_score = self.scores[index];
                total_score += other_score;
                shared_score +=
                    query_scores.get(&self.contexts[index]).map_or(0.0, |query_score| {
                        query_score + other_score - (query_score - other_score).powi(2) / 50.0
                    });
            }
            if other_id == query_id { 1.0 } else { (shared_score / total_score).max(0.0) }
        }
    }
}

#[test]
fn similarity_matches_published_equations() {
    let format_paragraph =
        |verb: &str, noun: &str| format!("{verb}\tVB\t{verb}\n{noun}\tNN\t{noun}\n\n");
    let text = format_paragraph("fire", "gun").repeat(3)
        + &format_paragraph("fire", "rifle")
        + &format_paragraph("load", "rifle")
        + &format_paragraph("eat", "pie");
    let corpus = Corpus::from_tokens(crate::text::Tokens::from_tagged(&text));
    let mut builder = SketchBuilder::new(Arc::new(corpus));
    builder.add_shards(&[0]);
    let AssociationMatrix { offsets, contexts, scores, .. } = builder.finish();
    let thesaurus = Thesaurus { offsets: &offsets, contexts: &contexts, scores: &scores };
    let get_word_id = |headword| builder.headwords.find(headword).unwrap();
    let compute_score = |count: f32, relation_total: f32, collocate_total: f32| {
        (count * 12.0 / (relation_total * collocate_total)).ln() * (count + 1.0).ln()
    };
    let gun_fire = compute_score(3.0, 3.0, 4.0);
    let rifle_fire = compute_score(1.0, 2.0, 4.0);
    let rifle_load = compute_score(1.0, 2.0, 1.0);
    let expected = (gun_fire + rifle_fire - (gun_fire - rifle_fire).powi(2) / 50.0)
        / (gun_fire + rifle_fire + rifle_load);
    let similarity_to_gun = thesaurus.build_similarity_fn(get_word_id("gun-n"));
    assert!((similarity_to_gun(get_word_id("rifle-n")) - expected).abs() < 1e-6);
    assert_eq!(similarity_to_gun(get_word_id("gun-n")), 1.0);
    assert_eq!(similarity_to_gun(get_word_id("pie-n")), 0.0);
}
