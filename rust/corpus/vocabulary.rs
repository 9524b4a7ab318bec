//! The `word-tag` vocabulary of a corpus, and the lookup from a token to its vector's row.

use std::cmp::Reverse;

use hashbrown::HashMap;

use crate::text::{StringInterner, Tag, TokenTypeTable, hash};

/// The row index of a token that has no vector.
pub const UNKNOWN_ROW: u32 = u32::MAX;

/// Returns the vocabulary key of a tagged word, such as `fire-v` for `Fire` with tag `VB`.
pub fn word_tag(word: &str, tag: Tag) -> String {
    let mut key = word.to_lowercase();
    key.push('-');
    key.push_str(tag.class());
    key
}

/// Words in descending order of frequency.
pub struct Vocabulary {
    pub words: StringInterner,
    /// Maps the hash of a word to its first row. The word is hashed without its tag suffix if the
    /// vocabulary is tagged, or else in lower case.
    fallback_rows: HashMap<u64, u32>,
    is_tagged: bool,
}

impl Vocabulary {
    pub fn new(words: StringInterner, is_tagged: bool) -> Self {
        let mut fallback_rows = HashMap::with_capacity(words.len());
        for (word, row) in words.iter().zip(0..) {
            let word_hash = match word.rsplit_once('-') {
                Some((untagged_word, _)) if is_tagged => hash(untagged_word),
                _ => hash(&word.to_lowercase()),
            };
            fallback_rows.entry(word_hash).or_insert(row);
        }
        Self { words, fallback_rows, is_tagged }
    }

    /// Returns the `max_words` most frequent words, their counts, and each token type's row among
    /// them or [`UNKNOWN_ROW`]. `make_key` maps a type id to its word, or to `None` to exclude it.
    pub fn select_most_frequent(
        types: &TokenTypeTable,
        max_words: usize,
        make_key: impl Fn(u32) -> Option<String>,
    ) -> (StringInterner, Vec<u64>, Vec<u32>) {
        let (mut all_words, mut word_counts) = (StringInterner::default(), Vec::new());
        let mut count_type = |type_id: u32| {
            let word_id = all_words.intern(&make_key(type_id)?) as usize;
            word_counts.resize(all_words.len(), 0);
            word_counts[word_id] += types.counts[type_id as usize];
            Some(word_id)
        };
        let type_word_ids: Vec<_> = types
            .ids()
            .map(|type_id| count_type(type_id).map_or(UNKNOWN_ROW, |word_id| word_id as u32))
            .collect();
        let mut top_word_ids: Vec<u32> = (0..all_words.len() as u32).collect();
        top_word_ids.sort_by_key(|&word_id| Reverse(word_counts[word_id as usize]));
        top_word_ids.truncate(max_words);
        let mut word_rows = vec![UNKNOWN_ROW; all_words.len()];
        for (&word_id, row) in top_word_ids.iter().zip(0..) {
            word_rows[word_id as usize] = row;
        }
        let top_words = top_word_ids.iter().map(|&word_id| all_words.get(word_id)).collect();
        let top_counts =
            top_word_ids.iter().map(|&word_id| word_counts[word_id as usize]).collect();
        let type_rows = type_word_ids
            .iter()
            .map(|&word_id| *word_rows.get(word_id as usize).unwrap_or(&UNKNOWN_ROW))
            .collect();
        (top_words, top_counts, type_rows)
    }

    /// Returns the trainer's key for a token type: `word-tag` for a tagged word, the unchanged form
    /// for an untagged token, and `None` for a break or a tagged token that is not a word.
    pub fn make_training_key(types: &TokenTypeTable, type_id: u32) -> Option<String> {
        match types.tag(type_id) {
            Tag::None => (type_id != 0).then(|| types.form(type_id).into()),
            tag => types.is_word(type_id).then(|| word_tag(types.form(type_id), tag)),
        }
    }

    /// Returns the row of `word` with `tag`, falling back to the word's most frequent entry.
    pub fn find_row(&self, word: &str, tag: Tag) -> Option<u32> {
        let exact_row = match tag {
            _ if !self.is_tagged => self.words.find(word),
            Tag::None => self.words.find(word).or_else(|| self.words.find(&word.to_lowercase())),
            _ => self.words.find(&word_tag(word, tag)),
        };
        exact_row.or_else(|| self.fallback_rows.get(&hash(&word.to_lowercase())).copied())
    }

    /// Returns the row of each token type, or [`UNKNOWN_ROW`] if it is not a word or has no vector.
    ///
    /// A form without a row falls back to its lemma, because some vector files have only lemmas.
    pub fn rows(&self, types: &TokenTypeTable) -> Vec<u32> {
        let find_type_row = |type_id| {
            if !types.is_word(type_id) {
                return None;
            }
            let tag = types.tag(type_id);
            self.find_row(types.form(type_id), tag)
                .or_else(|| self.find_row(types.lemma(type_id), tag))
        };
        types.ids().map(|type_id| find_type_row(type_id).unwrap_or(UNKNOWN_ROW)).collect()
    }
}

#[test]
fn find_row_falls_back_to_most_frequent_entry() {
    let tagged = Vocabulary::new(StringInterner::from_iter(["fire-n", "fire-v"]), true);
    assert_eq!(tagged.find_row("Fire", Tag::VBD), Some(1));
    assert_eq!(tagged.find_row("fire", Tag::JJ), Some(0));
    assert_eq!(tagged.find_row("fire", Tag::None), Some(0));
    assert_eq!(tagged.find_row("fire-v", Tag::None), Some(1));
    assert_eq!(tagged.find_row("ice", Tag::NN), None);

    let untagged = Vocabulary::new(StringInterner::from_iter(["fire", "Paris"]), false);
    assert_eq!(untagged.find_row("Fire", Tag::VB), Some(0));
    assert_eq!(untagged.find_row("paris", Tag::NNP), Some(1));
}
