//! The table that maps each token type id to its form, tag and lemma.

use hashbrown::HashMap;

use super::{StringInterner, Tag, string_key::StringKey};
use crate::{
    error::{Error, Result},
    simd::fetch,
};

/// Number of rows that `merge_tsv` prefetches together.
const MERGE_BATCH_ROWS: usize = 256;

/// A distinct (form, tag, lemma) triple. `form_id` and `lemma_id` are ids in [`TokenTypeTable::strings`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TokenType {
    pub form_id: u32,
    pub tag: Tag,
    pub lemma_id: u32,
}

/// A parsed row of the tab-separated format that [`TokenTypeTable::to_tsv`] writes.
struct TableRow<'a> {
    form: &'a str,
    tag: Tag,
    lemma: &'a str,
    count: u64,
    form_key: StringKey,
}

/// Token types and their frequencies, indexed by type id. Id 0 is the paragraph end.
#[derive(Clone)]
pub struct TokenTypeTable {
    pub strings: StringInterner,
    pub entries: Vec<TokenType>,
    pub counts: Vec<u64>,
    /// Maps a string id to the first type with that form, or 0. Most forms have only one type.
    first_type_ids: Vec<u32>,
    /// Ids of the types that are not the first with their form.
    overflow_ids: HashMap<TokenType, u32>,
}

impl Default for TokenTypeTable {
    fn default() -> Self {
        let paragraph_end = TokenType { form_id: 0, tag: Tag::None, lemma_id: 0 };
        Self {
            strings: StringInterner::from_iter([""]),
            entries: vec![paragraph_end],
            counts: vec![0],
            first_type_ids: Vec::new(),
            overflow_ids: HashMap::new(),
        }
    }
}

impl TokenTypeTable {
    pub fn intern(&mut self, form: &str, tag: Tag, lemma: &str) -> u32 {
        let form_id = self.strings.intern(form);
        let lemma_id = if lemma == form { form_id } else { self.strings.intern(lemma) };
        self.intern_type(TokenType { form_id, tag, lemma_id })
    }

    #[inline]
    pub(super) fn intern_type(&mut self, token_type: TokenType) -> u32 {
        let next_id = self.entries.len() as u32;
        self.first_type_ids.resize(self.strings.len(), 0);
        let first_id = &mut self.first_type_ids[token_type.form_id as usize];
        let id = if *first_id == 0 {
            *first_id = next_id;
            next_id
        } else if self.entries[*first_id as usize] == token_type {
            *first_id
        } else {
            *self.overflow_ids.entry(token_type).or_insert(next_id)
        };
        if id == next_id {
            self.entries.push(token_type);
            self.counts.push(0);
        }
        id
    }

    pub fn form(&self, id: u32) -> &str {
        self.strings.get(self.entries[id as usize].form_id)
    }

    pub fn lemma(&self, id: u32) -> &str {
        self.strings.get(self.entries[id as usize].lemma_id)
    }

    pub fn tag(&self, id: u32) -> Tag {
        self.entries[id as usize].tag
    }

    /// Returns the range of all type ids, including the paragraph end.
    pub fn ids(&self) -> std::ops::Range<u32> {
        0..self.entries.len() as u32
    }

    /// Returns whether the form of type `id` is entirely alphabetic. The paragraph end is not.
    pub fn is_word(&self, id: u32) -> bool {
        id != 0 && self.form(id).chars().all(char::is_alphabetic)
    }

    /// Serializes the types as tab-separated rows of form, tag, lemma and count, starting at id 1.
    pub fn to_tsv(&self) -> String {
        let mut table = String::new();
        for id in self.ids().skip(1) {
            for field in [self.form(id), self.tag(id).name(), self.lemma(id)] {
                table.push_str(field);
                table.push('\t');
            }
            table.push_str(itoa::Buffer::new().format(self.counts[id as usize]));
            table.push('\n');
        }
        table
    }

    /// Adds the types and counts of `table`, which is in the format of [`TokenTypeTable::to_tsv`].
    /// Returns the mapping from type ids in `table` to type ids in `self`.
    pub fn merge_tsv(&mut self, table: &str) -> Result<Vec<u32>> {
        let mut field_start = 0;
        let mut fields = memchr::memchr2_iter(b'\t', b'\n', table.as_bytes())
            .map(|end| &table[std::mem::replace(&mut field_start, end + 1)..end]);
        let (mut id_mapping, mut rows) = (vec![0], Vec::new());
        loop {
            rows.clear();
            while rows.len() < MERGE_BATCH_ROWS
                && let Some(form) = fields.next()
            {
                let [tag, lemma, count] = [(); 3].map(|()| fields.next().unwrap_or(""));
                let to_error = |_| {
                    Error::InvalidInput(
                        "the token type table is damaged: a count is not an unsigned integer"
                            .into(),
                    )
                };
                rows.push(TableRow {
                    form,
                    tag: Tag::parse(tag),
                    lemma,
                    count: count.parse().map_err(to_error)?,
                    form_key: StringKey::new(form),
                });
            }
            if rows.is_empty() {
                return Ok(id_mapping);
            }
            // Memory latency dominates. In a separate tight loop, the cache misses overlap.
            for form_id in rows.iter().filter_map(|row| self.strings.find_by_key(row.form_key)) {
                let first_id =
                    self.first_type_ids.get(form_id as usize).map_or(0, |&id| id as usize);
                fetch(&self.entries[first_id]);
                fetch(&self.counts[first_id]);
            }
            for &TableRow { form, tag, lemma, count, .. } in &rows {
                let id = self.intern(form, tag, lemma);
                self.counts[id as usize] += count;
                id_mapping.push(id);
            }
        }
    }

    pub fn from_tsv(table: &str) -> Result<Self> {
        let mut types = Self::default();
        types.merge_tsv(table)?;
        Ok(types)
    }
}
