//! The phrase matcher. It aligns a phrase such as "give up" with the tokens after a verb, and
//! checks the alignment with the parser. Each match also has hashed features, for use by a
//! classifier.
//!
//! Stored models have one weight per key, so a feature's index and meaning must not change.

use std::{cmp::Reverse, ops::RangeInclusive};

use super::occurrences::{Occurrence, OccurrenceBatch};
use crate::text::{Tag, combine_hashes, hash};

/// Maximum tokens between the verb and the next word of its phrase, as in "gave the whole idea up".
const MAX_FIRST_GAP_TOKENS: usize = 5;
/// Maximum tokens between two later words of a phrase, as in "keep a close eye on".
const MAX_LATER_GAP_TOKENS: usize = 1;
pub const FEATURES_PER_MATCH: usize = 15;

#[derive(Clone, Copy)]
enum WordPattern {
    Possessive,
    Reflexive,
    /// Matches a token whose lowercase form or lemma has this hash.
    Literal(u64),
}

struct Phrase {
    index: usize,
    text_hash: u64,
    words_after_verb: Vec<WordPattern>,
}

/// Phrases, grouped by verb id.
pub struct PhraseMatcher(Vec<Vec<Phrase>>);

pub struct PhraseMatch {
    /// The index of the phrase in the argument of [`PhraseMatcher::new`].
    pub phrase_index: usize,
    /// Whether the parts of speech allow the words to be one phrase.
    pub is_grammatical: bool,
    word_count: usize,
    last_token_index: usize,
    pub feature_keys: [u32; FEATURES_PER_MATCH],
}

impl PhraseMatcher {
    /// Creates a matcher from `(phrase text, verb id)` pairs. A one-word phrase never matches.
    pub fn new(phrases: &[(impl AsRef<str>, usize)]) -> Self {
        let parse_word = |word: &str| match word {
            "one's" | "someone's" | "somebody's" => WordPattern::Possessive,
            "oneself" => WordPattern::Reflexive,
            _ => WordPattern::Literal(hash(word)),
        };
        let mut phrases_by_verb: Vec<Vec<Phrase>> = Vec::new();
        for (index, (text, verb_id)) in phrases.iter().enumerate() {
            let words_after_verb: Vec<_> =
                text.as_ref().split(' ').skip(1).map(parse_word).collect();
            phrases_by_verb.resize_with(phrases_by_verb.len().max(verb_id + 1), Vec::new);
            if !words_after_verb.is_empty() {
                let text_hash = hash(text.as_ref());
                phrases_by_verb[*verb_id].push(Phrase { index, text_hash, words_after_verb });
            }
        }
        Self(phrases_by_verb)
    }

    /// Returns a match for each phrase of `verb_id` whose words follow the node in its clause.
    pub fn find_matches(
        &self,
        batch: &OccurrenceBatch,
        occurrence: Occurrence,
        verb_id: usize,
    ) -> impl Iterator<Item = PhraseMatch> {
        self.0[verb_id].iter().filter_map(move |phrase| {
            let words = &phrase.words_after_verb;
            let first =
                find_word(batch, occurrence, words[0], occurrence.node_end, MAX_FIRST_GAP_TOKENS)?;
            let mut last = first;
            for &word in &words[1..] {
                last = find_word(batch, occurrence, word, last + 1, MAX_LATER_GAP_TOKENS)?;
            }
            let sequence = batch.parser.view_tokens(&batch.tokens.ids);
            let is_grammatical = sequence.forms_phrase(occurrence.node_index, first, last);
            let feature_keys =
                compute_feature_keys(batch, occurrence, phrase, first..=last, is_grammatical);
            Some(PhraseMatch {
                phrase_index: phrase.index,
                is_grammatical,
                word_count: words.len(),
                last_token_index: last,
                feature_keys,
            })
        })
    }

    /// Returns the best match for `verb_id`: a grammatical one, then the longest, then the nearest.
    pub fn find_best_match(
        &self,
        batch: &OccurrenceBatch,
        occurrence: Occurrence,
        verb_id: usize,
    ) -> Option<PhraseMatch> {
        self.find_matches(batch, occurrence, verb_id).min_by_key(|candidate| {
            (!candidate.is_grammatical, Reverse(candidate.word_count), candidate.last_token_index)
        })
    }
}

/// Returns the first index in `start..=start + max_gap` that matches `pattern`. The search stops at
/// clause punctuation or another verb.
fn find_word(
    batch: &OccurrenceBatch,
    occurrence: Occurrence,
    pattern: WordPattern,
    start: usize,
    max_gap: usize,
) -> Option<usize> {
    for index in start..=start + max_gap {
        let tag = batch.tag(index);
        if matches!(tag, Tag::None | Tag::Stop | Tag::Comma | Tag::Colon) {
            break;
        }
        let token = batch.token_hashes(occurrence, index);
        let is_match = match pattern {
            WordPattern::Possessive => matches!(tag, Tag::PRPS | Tag::POS),
            WordPattern::Reflexive => token.semantic_type == hash("self"),
            WordPattern::Literal(word) => word == token.lowercase_form || word == token.lemma,
        };
        if is_match {
            return Some(index);
        }
        let is_attributive = matches!(tag, Tag::VBN | Tag::VBG)
            && matches!(batch.tag(index - 1), Tag::DT | Tag::PRPS | Tag::POS | Tag::JJ);
        if tag.is_verb() && index > start && !is_attributive {
            break;
        }
    }
    None
}

/// Hashes the features of a match. `span` covers the matched tokens after the verb.
fn compute_feature_keys(
    batch: &OccurrenceBatch,
    occurrence: Occurrence,
    phrase: &Phrase,
    span: RangeInclusive<usize>,
    is_grammatical: bool,
) -> [u32; FEATURES_PER_MATCH] {
    let (first, last) = span.into_inner();
    let gap_tokens = (first - occurrence.node_end) as u64;
    let is_split = u64::from(gap_tokens > 0);
    let first_form = batch.token_hashes(occurrence, first).lowercase_form;
    let capped_length = phrase.words_after_verb.len().min(3) as u64;
    let tag_and_split = combine_hashes(batch.tag(first) as u64, is_split);
    let last_gap_tag = if gap_tokens > 0 { batch.tag(first - 1) as u64 } else { 0 };
    let next_token = batch.token_hashes(occurrence, last + 1);
    let object_index = batch.parser.view_tokens(&batch.tokens.ids).find_head_starting_at(last + 1);
    let object = object_index.map(|index| batch.token_hashes(occurrence, index));
    let has_object = u64::from(object.is_some());
    let object_type = object.map_or(0, |object| object.semantic_type);
    let attributes = [
        combine_hashes(capped_length, gap_tokens),
        combine_hashes(capped_length, tag_and_split),
        combine_hashes(tag_and_split, has_object),
        combine_hashes(last_gap_tag, has_object),
        combine_hashes(combine_hashes(first_form, capped_length), is_split),
        combine_hashes(combine_hashes(first_form, tag_and_split), has_object),
        combine_hashes(first_form, next_token.word_class),
        combine_hashes(first_form, object_type),
        phrase.text_hash,
        combine_hashes(phrase.text_hash, is_split),
        combine_hashes(phrase.text_hash, tag_and_split),
        combine_hashes(phrase.text_hash, next_token.word_class),
        combine_hashes(phrase.text_hash, object_type),
        combine_hashes(phrase.text_hash, object.unwrap_or(next_token).lemma),
        combine_hashes(is_split, u64::from(is_grammatical)),
    ];
    std::array::from_fn(|index| (combine_hashes(index as u64, attributes[index]) >> 32) as u32)
}
