//! Finds all occurrences of the target verbs in a corpus. The type table is kept as TSV text, since
//! interning a million types would take longer than the search.

use std::{ops::Range, path::Path};

use rayon::prelude::*;

use crate::{
    corpus::Shard,
    error::Result,
    features::TargetVerbs,
    text::{PARAGRAPH_END_ID, Tag},
};

/// The verb id of a type that is not a target verb.
const NO_VERB_ID: u32 = u32::MAX;

pub struct VerbSearch {
    type_table: String,
    /// The byte offset of each type's row in `type_table`. The row of `PARAGRAPH_END_ID` is empty.
    row_offsets: Vec<usize>,
    verb_id_by_type: Vec<u32>,
    pub shards: Vec<Shard>,
    /// The corpus position of each shard's first token, followed by the total token count.
    pub shard_offsets: Vec<u64>,
}

impl VerbSearch {
    /// Opens the shards at `shard_paths`, and finds the types in `type_table` that are in `verbs`.
    pub fn open(
        type_table: &str,
        shard_paths: &[impl AsRef<Path>],
        verbs: &TargetVerbs,
    ) -> Result<Self> {
        let shards: Vec<_> =
            shard_paths.iter().map(|path| Shard::open(path.as_ref())).collect::<Result<_>>()?;
        let mut shard_offsets = vec![0];
        for shard in &shards {
            shard_offsets.push(shard_offsets[shard_offsets.len() - 1] + shard.ids().len() as u64);
        }
        let row_ends = type_table.match_indices('\n').map(|(offset, _)| offset + 1);
        let row_offsets: Vec<_> = [0, 0].into_iter().chain(row_ends).collect();
        let mut search = Self {
            type_table: type_table.into(),
            row_offsets,
            verb_id_by_type: Vec::new(),
            shards,
            shard_offsets,
        };
        let find_verb_id = |type_id: usize| {
            let (form, tag, lemma) = search.parse_type(type_id as u32);
            tag.is_verb()
                .then(|| verbs.lemmas.find(&verbs.lemmatize(form, lemma)))
                .flatten()
                .unwrap_or(NO_VERB_ID)
        };
        let type_count = search.row_offsets.len() - 1;
        search.verb_id_by_type = (0..type_count).into_par_iter().map(find_verb_id).collect();
        Ok(search)
    }

    fn split_row(&self, type_id: u32) -> impl Iterator<Item = &str> {
        let bounds =
            self.row_offsets.get(type_id as usize..type_id as usize + 2).unwrap_or(&[0, 0]);
        self.type_table[bounds[0]..bounds[1]].trim_end().split('\t')
    }

    /// Returns the form, tag and lemma of `type_id`.
    pub fn parse_type(&self, type_id: u32) -> (&str, Tag, &str) {
        let mut fields = self.split_row(type_id);
        let [form, tag, lemma] = [(); 3].map(|()| fields.next().unwrap_or(""));
        (form, if type_id == PARAGRAPH_END_ID { Tag::None } else { Tag::parse(tag) }, lemma)
    }

    /// Returns the verb id of `type_id`, or `None` if it is not a target verb.
    pub fn verb_id(&self, type_id: u32) -> Option<u32> {
        self.verb_id_by_type.get(type_id as usize).copied().filter(|&verb_id| verb_id != NO_VERB_ID)
    }

    /// Returns the corpus frequency of each verb id. `verb_count` is the number of target verbs.
    pub fn compute_frequencies(&self, verb_count: usize) -> Vec<u64> {
        let mut frequencies = vec![0; verb_count];
        for type_id in 0..self.verb_id_by_type.len() as u32 {
            if let Some(verb_id) = self.verb_id(type_id) {
                let count_field = self.split_row(type_id).nth(3);
                frequencies[verb_id as usize] +=
                    count_field.and_then(|field| field.parse().ok()).unwrap_or(0);
            }
        }
        frequencies
    }

    /// Returns the corpus positions of the target verbs in `shard_range`, in ascending order.
    pub fn find_positions(&self, shard_range: Range<usize>) -> Vec<u64> {
        // One byte per type keeps the lookup table in the CPU cache.
        let is_target: Vec<_> =
            self.verb_id_by_type.iter().map(|&verb_id| verb_id != NO_VERB_ID).collect();
        let scan_shard = |shard_index: usize| {
            let tokens =
                self.shards[shard_index].ids().iter().zip(self.shard_offsets[shard_index]..);
            tokens
                .filter(|&(&type_id, _)| is_target.get(type_id as usize) == Some(&true))
                .map(|(_, position)| position)
        };
        shard_range.into_par_iter().flat_map_iter(scan_shard).collect()
    }

    /// Converts a corpus `position` to a shard index and a token index within that shard.
    pub fn resolve_position(&self, position: u64) -> (usize, usize) {
        let shard_index = self.shard_offsets.partition_point(|&offset| offset <= position) - 1;
        (shard_index, (position - self.shard_offsets[shard_index]) as usize)
    }
}
