//! Per-word statistics of the tags that the teacher model assigned.

use hashbrown::HashMap;

use super::PADDED_TAG_COUNT;
use crate::text::{Tag, TokenTypeTable, combine_hashes, hash};

#[derive(Clone, Copy)]
pub struct LexiconEntry {
    /// Hash of the majority tag and of the set of tags with at least 5% of the word's occurrences.
    pub ambiguity_class: u64,
    pub majority_tag: Tag,
    /// Whether the word occurs at least 20 times, and has its majority tag in at least 99.5%.
    pub is_unambiguous: bool,
}

impl LexiconEntry {
    const UNKNOWN_ROW: Self =
        Self { ambiguity_class: 0, majority_tag: Tag::None, is_unambiguous: false };

    /// Summarizes the `(form hash, tag, count)` `rows` of one word.
    fn from_rows(rows: &[(u64, Tag, u64)]) -> Self {
        let mut tag_counts = [0; PADDED_TAG_COUNT];
        for &(_, tag, count) in rows {
            tag_counts[tag as usize] += count;
        }
        let total_count: u64 = tag_counts.iter().sum();
        let tags = rows.iter().map(|&(_, tag, _)| tag);
        let majority_tag =
            tags.clone().max_by_key(|&tag| tag_counts[tag as usize]).unwrap_or(Tag::None);
        let frequent_tags = tags.filter(|&tag| tag_counts[tag as usize] * 20 >= total_count);
        let frequent_tag_mask = frequent_tags.fold(0, |mask, tag| mask | 1 << tag as u64);
        Self {
            ambiguity_class: combine_hashes(frequent_tag_mask, majority_tag as u64),
            majority_tag,
            is_unambiguous: total_count >= 20
                && tag_counts[majority_tag as usize] * 200 >= total_count * 199,
        }
    }
}

/// Tag statistics, keyed by the hash of the exact form and by the hash of the lowercase form.
pub struct Lexicon {
    by_exact_form: HashMap<u64, LexiconEntry>,
    by_lowercase_form: HashMap<u64, LexiconEntry>,
}

impl Lexicon {
    /// Builds the lexicon of `types`. `counts` has the frequency of each type id.
    pub fn new(types: &TokenTypeTable, counts: &[u64]) -> Self {
        let build_index = |hash_form: fn(&str) -> u64| {
            let observed_ids = types.ids().skip(1).filter(|&id| counts[id as usize] > 0);
            let mut rows: Vec<_> = observed_ids
                .map(|id| (hash_form(types.form(id)), types.tag(id), counts[id as usize]))
                .collect();
            rows.sort_unstable();
            let word_groups = rows.chunk_by(|a, b| a.0 == b.0);
            word_groups.map(|group| (group[0].0, LexiconEntry::from_rows(group))).collect()
        };
        Self {
            by_exact_form: build_index(hash),
            by_lowercase_form: build_index(|form| hash(&form.to_lowercase())),
        }
    }

    pub fn lookup_exact(&self, form: &str) -> LexiconEntry {
        *self.by_exact_form.get(&hash(form)).unwrap_or(&LexiconEntry::UNKNOWN_ROW)
    }

    /// Returns the entry for all case variants of `lowercase`, which must already be lowercase.
    pub fn lookup_caseless(&self, lowercase: &str) -> LexiconEntry {
        *self.by_lowercase_form.get(&hash(lowercase)).unwrap_or(&LexiconEntry::UNKNOWN_ROW)
    }
}
