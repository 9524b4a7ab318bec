//! Counts the (word, relation, collocate) triples in a corpus.

use rayon::prelude::*;

use crate::{
    corpus::{UNKNOWN_ROW, word_tag},
    syntax::{Relation, ShallowParser},
    text::{Tag, TokenTypeTable},
};

/// A word id must fit in the low 24 bits of a packed context.
pub const MAX_VOCABULARY_SIZE: usize = 1 << 21;

/// Packs a context, which is a relation and a collocate, as `relation << 24 | word_id`.
pub fn pack_context(relation: Relation, word_id: u32) -> u32 {
    u32::from(relation.0) << 24 | word_id
}

/// Returns the relation and the collocate's word id of a packed `context`.
pub fn unpack_context(context: u32) -> (Relation, u32) {
    (Relation((context >> 24) as u8), context & 0xff_ffff)
}

/// Returns the headword of type `id` in sketches: its lemma and word class, such as `gun-n`. All
/// numbers share one headword, and other non-words have none.
pub fn format_headword(types: &TokenTypeTable, id: u32) -> Option<String> {
    match types.tag(id) {
        Tag::CD => Some("[number]-cd".into()),
        tag => types.is_word(id).then(|| word_tag(types.lemma(id), tag)),
    }
}

/// The frequency of one triple. It is packed to 12 bytes, since there may be billions.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct TripleCount {
    /// `word_id << 32 | context`.
    pub key: u64,
    pub count: u32,
}

/// Counts in ascending order of key.
pub type SortedRun = Vec<TripleCount>;

/// Counts each relation in `ids` in both directions. `word_id_by_type` maps a type id to a word id
/// or `UNKNOWN_ROW`.
pub fn count_triples(ids: &[u32], parser: &ShallowParser, word_id_by_type: &[u32]) -> SortedRun {
    let mut keys = Vec::new();
    parser.view_tokens(ids).for_each_relation(|head_index, relation, dependent_index| {
        let [head, dependent] = [head_index, dependent_index]
            .map(|index| *word_id_by_type.get(ids[index] as usize).unwrap_or(&UNKNOWN_ROW));
        if head != UNKNOWN_ROW && dependent != UNKNOWN_ROW {
            keys.push(u64::from(head) << 32 | u64::from(pack_context(relation, dependent)));
            keys.push(
                u64::from(dependent) << 32 | u64::from(pack_context(relation.inverse(), head)),
            );
        }
    });
    keys.par_sort_unstable();
    keys.chunk_by(|a, b| a == b)
        .map(|equal_keys| TripleCount { key: equal_keys[0], count: equal_keys.len() as u32 })
        .collect()
}

/// Merges two runs, and sums the counts of equal keys.
fn merge_runs(left: SortedRun, right: SortedRun) -> SortedRun {
    let (mut merged, mut i, mut j) = (Vec::with_capacity(left.len() + right.len()), 0, 0);
    while let (
        Some(&TripleCount { key: left_key, count: left_count }),
        Some(&TripleCount { key: right_key, count: right_count }),
    ) = (left.get(i), right.get(j))
    {
        let (takes_left, takes_right) = (left_key <= right_key, right_key <= left_key);
        merged.push(TripleCount {
            key: left_key.min(right_key),
            count: (left_count * u32::from(takes_left))
                .saturating_add(right_count * u32::from(takes_right)),
        });
        i += usize::from(takes_left);
        j += usize::from(takes_right);
    }
    merged.extend_from_slice(&left[i..]);
    merged.extend_from_slice(&right[j..]);
    merged.shrink_to_fit();
    merged
}

/// Accumulates counts as runs of geometrically decreasing size, so that each count is merged only a
/// few times.
#[derive(Clone, Default)]
pub struct CountAccumulator(Vec<SortedRun>);

impl CountAccumulator {
    pub fn add_run(&mut self, mut run: SortedRun) {
        while let Some(last) = self.0.pop_if(|last| last.len() < 4 * run.len()) {
            run = merge_runs(last, run);
        }
        self.0.push(run);
    }

    pub fn into_merged_run(self) -> SortedRun {
        self.0.into_iter().rev().reduce(merge_runs).unwrap_or_default()
    }
}
