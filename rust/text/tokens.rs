//! Tagged text as a sequence of type ids: a corpus shard, or a batch of concordance lines.

use std::ops::Range;

use super::{Tag, TokenType, TokenTypeTable, string_key::split_whitespace_with_keys};

/// The type id that terminates each paragraph.
pub const PARAGRAPH_END_ID: u32 = 0;

#[derive(Clone, Default)]
pub struct Tokens {
    pub types: TokenTypeTable,
    pub ids: Vec<u32>,
}

impl Tokens {
    #[inline]
    pub fn push(&mut self, id: u32) {
        self.types.counts[id as usize] += 1;
        self.ids.push(id);
    }

    /// Parses `text` as whitespace-separated tokens, one paragraph per line. Tags are `Tag::None`.
    pub fn from_pretokenized(text: &str) -> Self {
        let mut tokens = Self::default();
        // Assumes 4 bytes per token. Unused capacity is never paged in.
        tokens.ids.reserve(text.len() / 4);
        let mut keyed_forms = Vec::new();
        for paragraph in text.lines() {
            keyed_forms.clear();
            keyed_forms.extend(split_whitespace_with_keys(paragraph));
            for &(form, key) in &keyed_forms {
                // Forms are the only strings here, so a form's string id equals its type id.
                let id = tokens.types.strings.intern_with_key(form, key);
                if id as usize == tokens.types.entries.len() {
                    tokens.types.intern_type(TokenType {
                        form_id: id,
                        tag: Tag::None,
                        lemma_id: id,
                    });
                }
                tokens.ids.push(id);
            }
            tokens.ids.push(PARAGRAPH_END_ID);
        }
        tokens.accumulate_counts();
        tokens
    }

    /// Adds every token to `types.counts`. Call it once, after filling `ids` without `push`.
    pub(super) fn accumulate_counts(&mut self) {
        self.ids.iter().for_each(|&id| self.types.counts[id as usize] += 1);
    }

    /// Parses tab-separated `rows` of form, tag and lemma, with an empty row after each paragraph.
    pub fn from_tagged(rows: &str) -> Self {
        let mut tokens = Self::default();
        for row in rows.split_terminator('\n') {
            let mut fields = row.split('\t');
            let [form, tag, lemma] = [(); 3].map(|()| fields.next().unwrap_or(""));
            let id = if form.is_empty() {
                PARAGRAPH_END_ID
            } else {
                tokens.types.intern(form, Tag::parse(tag), lemma)
            };
            tokens.push(id);
        }
        tokens
    }

    pub fn paragraphs(&self) -> impl Iterator<Item = &[u32]> {
        self.ids
            .split_inclusive(|&id| id == PARAGRAPH_END_ID)
            .map(|ids| ids.strip_suffix(&[PARAGRAPH_END_ID]).unwrap_or(ids))
    }

    /// Returns the character span of each token within its paragraph. `texts` has one text per
    /// paragraph. A paragraph end gets an empty span.
    pub fn spans(&self, texts: &[impl AsRef<str>]) -> Vec<(u32, u32)> {
        let mut spans = Vec::with_capacity(self.ids.len());
        for (ids, text) in self.paragraphs().zip(texts) {
            let (text, mut previous_byte_end, mut end) = (text.as_ref(), 0, 0);
            for byte_range in self.find_byte_ranges(ids, text) {
                let start = end + text[previous_byte_end..byte_range.start].chars().count() as u32;
                end = start + text[byte_range.clone()].chars().count() as u32;
                previous_byte_end = byte_range.end;
                spans.push((start, end));
            }
            spans.push((end, end));
        }
        spans
    }

    /// Returns the byte range in `text` of each token in `ids`, which is one paragraph. A token
    /// that is not found gets an empty range.
    #[inline]
    pub fn find_byte_ranges(&self, ids: &[u32], text: &str) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        ids.iter().map(move |&id| {
            let (form, remaining) = (self.types.form(id), &text[end..]);
            let expected_offset = usize::from(remaining.starts_with(' '));
            let fast_match =
                remaining[expected_offset..].starts_with(form).then_some(expected_offset);
            let Some(offset) = fast_match.or_else(|| remaining.find(form)) else { return end..end };
            end += offset + form.len();
            end - form.len()..end
        })
    }
}

#[test]
fn spans_returns_char_offsets_per_paragraph() {
    let tokens = Tokens::from_tagged("é\tNN\té\nran\tVBD\trun\n\n\nok\tUH\tok\n\n");
    assert_eq!(
        tokens.spans(&[" é\u{a0} ran", "", "ok"]),
        [(1, 2), (4, 7), (7, 7), (0, 0), (0, 2), (2, 2)]
    );
    assert_eq!(TokenTypeTable::from_tsv(&tokens.types.to_tsv()).unwrap().lemma(2), "run");
}
