//! Verb occurrences in tagged text, built from concordance lines or from running text.

use std::{collections::HashMap, sync::OnceLock};

use super::type_hashes::TypeHashes;
use crate::{
    syntax::{Clause, Relation, ShallowParser},
    text::{
        PARAGRAPH_END_ID, StringInterner, Tag, TokenTypeTable, Tokens,
        sentences::find_sentence_char_starts,
    },
};

/// Bounds the search for words, so that a long run of non-word tokens ends it.
const MAX_SCANNED_TOKENS_PER_WORD: usize = 25;
/// A preposition or particle is informative only within this many tokens after the node.
const PREPOSITION_WINDOW_TOKENS: usize = 8;

/// One occurrence of a verb in an [`OccurrenceBatch`].
#[derive(Clone, Copy)]
pub struct Occurrence {
    /// Its index in [`OccurrenceBatch::occurrences`].
    pub batch_index: usize,
    /// The token index of the node.
    pub node_index: usize,
    /// The index of the first token after the node.
    pub node_end: usize,
    /// The type id of the node's form with a verb tag, even if the tagger assigned another tag.
    pub verb_type_id: u32,
    /// The index of a token to mask, for occlusion attribution.
    pub masked_index: Option<usize>,
}

/// The verbs to search for in running text or a corpus.
pub struct TargetVerbs {
    /// A verb's id is the index of its lemma here.
    pub lemmas: StringInterner,
    /// Maps each unambiguous lowercase form to its lemma. This overrides the tagger's lemma.
    pub lemma_by_form: HashMap<String, String>,
}

impl TargetVerbs {
    /// Returns the lemma of `form` in `lemma_by_form`, or else `tagger_lemma` in lowercase.
    pub fn lemmatize(&self, form: &str, tagger_lemma: &str) -> String {
        let lemma = self.lemma_by_form.get(&form.to_lowercase());
        lemma.cloned().unwrap_or_else(|| tagger_lemma.to_lowercase())
    }
}

/// Tagged tokens and the verb occurrences in them. Clauses and type hashes are computed lazily.
pub struct OccurrenceBatch {
    pub tokens: Tokens,
    pub parser: ShallowParser,
    /// The character span of each token in its paragraph. Empty if there is no source text.
    pub token_spans: Vec<(u32, u32)>,
    pub occurrences: Vec<Occurrence>,
    /// For running text: the lemma and main-verb count of each verb type that is not a target.
    pub skipped_verbs: Vec<(String, u32)>,
    /// Indexed by type id.
    is_word: Vec<bool>,
    /// For each token, the index of its sentence in its paragraph. Empty without source text.
    sentence_indices: Vec<u32>,
    clauses: Vec<OnceLock<Clause>>,
    type_hashes: OnceLock<Vec<TypeHashes>>,
}

impl OccurrenceBatch {
    /// Creates one occurrence per paragraph, at the character span given in `node_spans`. If a span
    /// covers several tokens, as in "has been fired", the last verb is the node.
    pub fn from_node_spans(
        tokens: Tokens,
        texts: &[impl AsRef<str>],
        node_spans: &[(u32, u32)],
    ) -> Self {
        let token_spans = tokens.spans(texts);
        let mut paragraph_start = 0;
        let mut node_ranges = Vec::with_capacity(node_spans.len());
        for (ids, &(char_start, char_end)) in tokens.paragraphs().zip(node_spans) {
            let paragraph_spans = &token_spans[paragraph_start..paragraph_start + ids.len()];
            let first = paragraph_spans.partition_point(|span| span.1 <= char_start);
            let overlapping = first..paragraph_spans.partition_point(|span| span.0 < char_end);
            let last_verb =
                overlapping.clone().rfind(|&index| tokens.types.tag(ids[index]).is_verb());
            let node = last_verb
                .or_else(|| overlapping.clone().find(|&index| tokens.types.is_word(ids[index])))
                .unwrap_or(first);
            node_ranges.push((paragraph_start + node, paragraph_start + (node + 1).min(ids.len())));
            paragraph_start += ids.len() + 1;
        }
        Self::new(tokens, token_spans, &node_ranges).with_sentence_indices(texts)
    }

    /// Creates an occurrence at each main verb whose lemma is in `verbs`. Also returns the
    /// paragraph index and verb id of each occurrence.
    pub fn from_running_text(
        tokens: Tokens,
        texts: &[impl AsRef<str>],
        verbs: &TargetVerbs,
    ) -> (Self, Vec<(u32, u32)>) {
        let types = &tokens.types;
        let parser = ShallowParser::new(types);
        let lemmatize_verb =
            |id| types.tag(id).is_verb().then(|| verbs.lemmatize(types.form(id), types.lemma(id)));
        let lemma_by_type: Vec<_> = types.ids().map(lemmatize_verb).collect();
        let sequence = parser.view_tokens(&tokens.ids);
        let mut node_ranges = Vec::new();
        let mut paragraph_and_verb_ids = Vec::new();
        let mut skip_counts = vec![0; lemma_by_type.len()];
        let mut paragraph_index = 0;
        for (index, pair) in tokens.ids.windows(2).enumerate() {
            let id = pair[0];
            paragraph_index += u32::from(id == PARAGRAPH_END_ID);
            let verb_lemma = lemma_by_type[id as usize].as_ref();
            let Some(lemma) = verb_lemma.filter(|_| !sequence.is_function_word(index)) else {
                continue;
            };
            if let Some(verb_id) = verbs.lemmas.find(lemma) {
                node_ranges.push((index, index + 1));
                paragraph_and_verb_ids.push((paragraph_index, verb_id));
            } else if types.is_word(id) {
                skip_counts[id as usize] += 1;
            }
        }
        let skipped_verbs = lemma_by_type
            .into_iter()
            .zip(skip_counts)
            .filter(|(_, count)| *count > 0)
            .filter_map(|(lemma, count)| Some((lemma?, count)))
            .collect();
        let token_spans = tokens.spans(texts);
        let batch = Self::new(tokens, token_spans, &node_ranges).with_sentence_indices(texts);
        (Self { skipped_verbs, ..batch }, paragraph_and_verb_ids)
    }

    /// Creates an occurrence at each of `node_indices`. There is no source text, so the batch has
    /// no token spans or sentence indices.
    pub fn from_node_indices(tokens: Tokens, node_indices: &[usize]) -> Self {
        let node_ranges: Vec<_> = node_indices.iter().map(|&index| (index, index + 1)).collect();
        Self::new(tokens, Vec::new(), &node_ranges)
    }

    fn new(
        mut tokens: Tokens,
        token_spans: Vec<(u32, u32)>,
        node_ranges: &[(usize, usize)],
    ) -> Self {
        let mut create_occurrence = |(batch_index, node_range): (usize, &(usize, usize))| {
            let &(node_index, node_end) = node_range;
            let id = tokens.ids[node_index];
            let types = &mut tokens.types;
            let verb_type_id = match types.tag(id) {
                tag if tag.is_verb() || id == PARAGRAPH_END_ID => id,
                _ => {
                    let form = types.form(id).to_owned();
                    types.intern(&form, Tag::VB, &form)
                }
            };
            Occurrence { batch_index, node_index, node_end, verb_type_id, masked_index: None }
        };
        let occurrences = node_ranges.iter().enumerate().map(&mut create_occurrence).collect();
        let is_word = tokens.types.ids().map(|id| tokens.types.is_word(id)).collect();
        Self {
            parser: ShallowParser::new(&tokens.types),
            tokens,
            token_spans,
            occurrences,
            skipped_verbs: Vec::new(),
            is_word,
            sentence_indices: Vec::new(),
            clauses: node_ranges.iter().map(|_| OnceLock::new()).collect(),
            type_hashes: OnceLock::new(),
        }
    }

    fn with_sentence_indices(mut self, texts: &[impl AsRef<str>]) -> Self {
        let mut spans = self.token_spans.iter();
        for (ids, text) in self.tokens.paragraphs().zip(texts) {
            let sentence_starts = find_sentence_char_starts(text.as_ref());
            let find_sentence = |span: &(u32, u32)| {
                sentence_starts.partition_point(|&start| start <= span.0 as usize) as u32
            };
            self.sentence_indices.extend(spans.by_ref().take(ids.len() + 1).map(find_sentence));
        }
        self
    }

    pub fn types(&self) -> &TokenTypeTable {
        &self.tokens.types
    }

    #[inline]
    pub fn type_id(&self, index: usize) -> u32 {
        self.tokens.ids[index]
    }

    /// Returns the type id at `index`, or `PARAGRAPH_END_ID`, which has no form and no vector, if `occurrence`
    /// masks that token.
    #[inline]
    pub fn masked_type_id(&self, occurrence: Occurrence, index: usize) -> u32 {
        if occurrence.masked_index == Some(index) { PARAGRAPH_END_ID } else { self.type_id(index) }
    }

    #[inline]
    pub fn tag(&self, index: usize) -> Tag {
        self.types().tag(self.type_id(index))
    }

    /// Returns the hashes of the token at `index`, or those of `PARAGRAPH_END_ID` if `occurrence` masks it.
    #[inline]
    pub fn token_hashes(&self, occurrence: Occurrence, index: usize) -> &TypeHashes {
        &self.type_hashes()[self.masked_type_id(occurrence, index) as usize]
    }

    /// Returns the hashes of all types, indexed by type id.
    pub fn type_hashes(&self) -> &[TypeHashes] {
        self.type_hashes.get_or_init(|| {
            self.types().ids().map(|id| TypeHashes::from_type(self.types(), id)).collect()
        })
    }

    /// Truncates `indices`, which must lead away from the node, at the node's sentence boundary.
    pub fn take_within_sentence(
        &self,
        occurrence: Occurrence,
        indices: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = usize> {
        let node_sentence = self.sentence_indices.get(occurrence.node_index);
        indices.take_while(move |&index| self.sentence_indices.get(index) == node_sentence)
    }

    /// Iterates over the token indices before the node in its paragraph, nearest first.
    pub fn iter_left(&self, occurrence: Occurrence) -> impl Iterator<Item = usize> {
        (0..occurrence.node_index)
            .rev()
            .take_while(|&index| self.type_id(index) != PARAGRAPH_END_ID)
    }

    /// Iterates over the token indices after the node in its paragraph, nearest first.
    pub fn iter_right(&self, occurrence: Occurrence) -> impl Iterator<Item = usize> {
        (occurrence.node_end..self.tokens.ids.len())
            .take_while(|&index| self.type_id(index) != PARAGRAPH_END_ID)
    }

    /// Returns the first `max_words` of `indices` whose tokens are words. A long run of non-word
    /// tokens ends the search early.
    pub fn take_words(
        &self,
        indices: impl Iterator<Item = usize>,
        max_words: usize,
    ) -> impl Iterator<Item = usize> {
        indices
            .take(max_words.saturating_mul(MAX_SCANNED_TOKENS_PER_WORD))
            .filter(|&index| self.is_word[self.type_id(index) as usize])
            .take(max_words)
    }

    /// Iterates over the indices of up to `window_size` words on each side of the node.
    pub fn iter_context_words(
        &self,
        occurrence: Occurrence,
        window_size: usize,
    ) -> impl Iterator<Item = usize> {
        let left_words = self.take_words(self.iter_left(occurrence), window_size);
        left_words.chain(self.take_words(self.iter_right(occurrence), window_size))
    }

    /// Iterates over the indices of the words within `window_size` that could explain a prediction:
    /// nouns, adjectives, main verbs, prepositions just after the node, and non-subject arguments.
    pub fn iter_informative_words(
        &self,
        occurrence: Occurrence,
        window_size: usize,
    ) -> impl Iterator<Item = usize> {
        let clause = self.clause_with_uncertain_arguments(occurrence);
        let sequence = self.parser.view_tokens(&self.tokens.ids);
        self.iter_context_words(occurrence, window_size).filter(move |&index| {
            let tag = self.tag(index);
            let is_non_subject_argument = |&(relation, argument_index): &(Relation, usize)| {
                argument_index == index && relation != Relation::SUBJECT
            };
            let preposition_window =
                occurrence.node_end..occurrence.node_end + PREPOSITION_WINDOW_TOKENS;
            tag.is_noun()
                || tag.is_adjective()
                || tag.is_verb() && !sequence.is_auxiliary(index)
                || matches!(tag, Tag::IN | Tag::TO | Tag::RP) && preposition_window.contains(&index)
                || clause.arguments.iter().any(is_non_subject_argument)
        })
    }

    /// Returns the node's cached clause, with its uncertain arguments moved to the end of
    /// `arguments`.
    pub fn clause_with_uncertain_arguments(&self, occurrence: Occurrence) -> &Clause {
        self.clauses[occurrence.batch_index].get_or_init(|| {
            let mut clause = self.parse_clause(occurrence);
            clause.arguments.append(&mut clause.uncertain_arguments);
            clause
        })
    }

    /// Parses the node's clause without caching it, and keeps uncertain arguments separate.
    pub fn parse_clause(&self, occurrence: Occurrence) -> Clause {
        let mut clause = Clause::default();
        if self.type_id(occurrence.node_index) != PARAGRAPH_END_ID {
            let sequence = self.parser.view_tokens(&self.tokens.ids);
            sequence.parse_clause(occurrence.node_index, &mut clause);
        }
        clause
    }
}
