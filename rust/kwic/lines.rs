//! Builds concordance lines from corpus positions: whole sentences around each node, with their
//! original spacing.

use std::ops::Range;

use super::{
    search::VerbSearch,
    spacing::{infer_no_space_before, is_bit_set},
};
use crate::{
    features::{Occurrence, OccurrenceBatch, phrases::PhraseMatcher},
    sketch::format_headword,
    text::{PARAGRAPH_END_ID, Tokens, sentences::is_sentence_boundary},
};

/// A context with fewer tokens is extended by another sentence, if its paragraph has one.
const MIN_CONTEXT_TOKENS: usize = 6;
/// Replaces `MIN_CONTEXT_TOKENS` if [`LineOptions::is_wide`] is set.
const MIN_WIDE_CONTEXT_TOKENS: usize = 60;
/// Maximum tokens on each side of the node.
const MAX_CONTEXT_TOKENS: usize = 120;
/// Tokens on each side of a candidate boundary that are passed to the sentence splitter.
const BOUNDARY_WINDOW_TOKENS: usize = 4;

pub struct ConcordanceLine {
    /// The corpus position of the node.
    pub position: u64,
    pub verb_id: u32,
    /// The left context, the node and the right context.
    pub texts: [String; 3],
}

#[derive(Default)]
pub struct LineOptions {
    /// A phrase that each line must match, such as "give up".
    pub phrase: Option<String>,
    /// `(relation, word)` pairs that each line must have, named as in a word sketch. The word class
    /// suffix is optional.
    pub collocates: Vec<(String, String)>,
    /// Whether to include several sentences on each side.
    pub is_wide: bool,
}

/// Returns a line for each of `positions` that is a main verb and passes the filters in `options`.
/// `get_spacing` maps a shard index to its spacing bitmap, if it has one.
pub fn build_lines<'a>(
    search: &VerbSearch,
    positions: &[u64],
    options: &LineOptions,
    get_spacing: impl Fn(usize) -> Option<&'a [u8]>,
) -> Vec<ConcordanceLine> {
    // Each context window is copied into one batch, as a paragraph, so that it can be parsed.
    let mut tokens = Tokens::default();
    let mut node_indices = Vec::new();
    let mut windows = Vec::new();
    for &position in positions {
        let (shard_index, node) = search.resolve_position(position);
        let ids = search.shards[shard_index].ids();
        let min_tokens = if options.is_wide { MIN_WIDE_CONTEXT_TOKENS } else { MIN_CONTEXT_TOKENS };
        let shard_window =
            find_context_window(search, ids, node, min_tokens, get_spacing(shard_index));
        let batch_start = tokens.ids.len();
        node_indices.push(batch_start + node - shard_window.start);
        for &corpus_type_id in &ids[shard_window.clone()] {
            let (form, tag, lemma) = search.parse_type(corpus_type_id);
            let batch_type_id = tokens.types.intern(form, tag, lemma);
            tokens.push(batch_type_id);
        }
        windows.push((shard_window, batch_start..tokens.ids.len()));
        tokens.push(PARAGRAPH_END_ID);
    }
    let batch = OccurrenceBatch::from_node_indices(tokens, &node_indices);
    let matcher = options.phrase.as_ref().map(|phrase| PhraseMatcher::new(&[(phrase, 0)]));
    let mut lines = Vec::new();
    for ((&position, &occurrence), (shard_window, batch_window)) in
        positions.iter().zip(&batch.occurrences).zip(windows)
    {
        let sequence = batch.parser.view_tokens(&batch.tokens.ids);
        let passes_filters = !sequence.is_function_word(occurrence.node_index)
            && matcher.as_ref().is_none_or(|matcher| has_phrase(&batch, occurrence, matcher))
            && options
                .collocates
                .iter()
                .all(|collocate| has_collocate(&batch, occurrence, &batch_window, collocate));
        let (shard_index, node) = search.resolve_position(position);
        let ids = search.shards[shard_index].ids();
        if let Some(verb_id) = search.verb_id(ids[node]).filter(|_| passes_filters) {
            let ranges = [shard_window.start..node, node..node + 1, node + 1..shard_window.end];
            let texts =
                ranges.map(|range| detokenize(search, ids, range, get_spacing(shard_index)));
            lines.push(ConcordanceLine { position, verb_id, texts });
        }
    }
    lines
}

/// Returns the range of `ids` around `node` that extends to the first sentence boundary at least
/// `min_tokens` away on each side. It is clipped to the paragraph and to `MAX_CONTEXT_TOKENS`.
fn find_context_window(
    search: &VerbSearch,
    ids: &[u32],
    node: usize,
    min_tokens: usize,
    spacing: Option<&[u8]>,
) -> Range<usize> {
    // The splitter takes text, so tokens are detokenized only near a possible sentence end.
    let starts_sentence = |index: usize| {
        let is_in_paragraph =
            |other: &usize| ids.get(*other).is_some_and(|&id| id != PARAGRAPH_END_ID);
        let previous_form = search.parse_type(ids[index - 1]).0;
        if previous_form.ends_with(|c: char| c.is_alphanumeric() || c == ',') {
            return false;
        }
        let first =
            (0..index).rev().take(BOUNDARY_WINDOW_TOKENS).take_while(is_in_paragraph).last();
        let last = (index..).take(BOUNDARY_WINDOW_TOKENS).take_while(is_in_paragraph).last();
        let text_before = detokenize(search, ids, first.unwrap_or(index)..index, spacing);
        let text_after =
            detokenize(search, ids, index..last.map_or(index, |last| last + 1), spacing);
        !has_no_space_before(search, ids, index, spacing)
            && is_sentence_boundary(&text_before, &text_after)
    };
    let mut start = node;
    while start > 0 && ids[start - 1] != PARAGRAPH_END_ID && node - start < MAX_CONTEXT_TOKENS {
        if node - start >= min_tokens && starts_sentence(start) {
            break;
        }
        start -= 1;
    }
    let mut end = node + 1;
    while end < ids.len() && ids[end] != PARAGRAPH_END_ID && end - node <= MAX_CONTEXT_TOKENS {
        if end - node > min_tokens && starts_sentence(end) {
            break;
        }
        end += 1;
    }
    start..end
}

fn detokenize(
    search: &VerbSearch,
    ids: &[u32],
    range: Range<usize>,
    spacing: Option<&[u8]>,
) -> String {
    let mut text = String::new();
    for index in range {
        if !text.is_empty() && !has_no_space_before(search, ids, index, spacing) {
            text.push(' ');
        }
        text += search.parse_type(ids[index]).0;
    }
    text
}

fn has_no_space_before(
    search: &VerbSearch,
    ids: &[u32],
    index: usize,
    spacing: Option<&[u8]>,
) -> bool {
    let infer_from_tags = || {
        let (form, tag, _) = search.parse_type(ids[index]);
        let previous_tag = search.parse_type(ids[index - 1]).1;
        infer_no_space_before(previous_tag, tag, form)
    };
    spacing.map_or_else(infer_from_tags, |bitmap| is_bit_set(bitmap, index))
}

fn has_phrase(batch: &OccurrenceBatch, occurrence: Occurrence, matcher: &PhraseMatcher) -> bool {
    matcher.find_best_match(batch, occurrence, 0).is_some_and(|best| best.is_grammatical)
}

/// Returns whether the node has the relation `relation_name` to `word` within the token range
/// `window`. `word` may be a lemma, a form or a headword.
fn has_collocate(
    batch: &OccurrenceBatch,
    occurrence: Occurrence,
    window: &Range<usize>,
    (relation_name, word): &(String, String),
) -> bool {
    let ids = &batch.tokens.ids[window.clone()];
    let matches_word = |id: u32| {
        let lemma = batch.types().lemma(id);
        word.eq_ignore_ascii_case(lemma)
            || word.eq_ignore_ascii_case(batch.types().form(id))
            || word.contains(['-', '['])
                && format_headword(batch.types(), id).is_some_and(|headword| headword == *word)
    };
    let node = occurrence.node_index - window.start;
    let mut has_match = false;
    if ids.iter().any(|&id| matches_word(id)) {
        batch.parser.view_tokens(ids).for_each_relation(|head, relation, dependent| {
            let directions = [(head, relation, dependent), (dependent, relation.inverse(), head)];
            for (source, relation, target) in directions {
                has_match |= source == node
                    && matches_word(ids[target])
                    && relation.name() == *relation_name;
            }
        });
    }
    has_match
}
