//! String interning, and the stable hash functions that stored models depend on.

use hashbrown::HashMap;

use super::string_key::StringKey;

/// Returns a hash of `text` that is stable across platforms and releases.
#[inline]
pub fn hash(text: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes())
}

/// Returns a stable, order-dependent hash of `first` and `second` (hashes or small integers).
#[inline(always)]
pub fn combine_hashes(first: u64, second: u64) -> u64 {
    let scrambled = (first ^ 0x2545_f491_4f6c_dd1d).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (scrambled.rotate_left(31) ^ second).wrapping_mul(0xd6e8_feb8_6659_fd93)
}

/// A string interner. Ids are assigned in insertion order, and all strings share one buffer.
#[derive(Clone, Default)]
pub struct StringInterner {
    buffer: String,
    end_offsets: Vec<usize>,
    ids_by_key: HashMap<StringKey, u32>,
}

impl StringInterner {
    pub fn len(&self) -> usize {
        self.end_offsets.len()
    }

    pub fn is_empty(&self) -> bool {
        self.end_offsets.is_empty()
    }

    #[inline]
    pub fn get(&self, id: u32) -> &str {
        let start = if id == 0 { 0 } else { self.end_offsets[id as usize - 1] };
        &self.buffer[start..self.end_offsets[id as usize]]
    }

    #[inline]
    pub fn find(&self, string: &str) -> Option<u32> {
        self.find_by_key(StringKey::new(string))
    }

    #[inline(always)]
    pub(super) fn find_by_key(&self, key: StringKey) -> Option<u32> {
        self.ids_by_key.get(&key).copied()
    }

    #[inline]
    pub fn intern(&mut self, string: &str) -> u32 {
        self.intern_with_key(string, StringKey::new(string))
    }

    #[inline(always)]
    pub(super) fn intern_with_key(&mut self, string: &str, key: StringKey) -> u32 {
        self.find_by_key(key).unwrap_or_else(|| self.push(string))
    }

    /// Appends `string` and returns its new id, even for a duplicate. `find` returns the first id.
    pub fn push(&mut self, string: &str) -> u32 {
        let id = self.end_offsets.len() as u32;
        self.buffer.push_str(string);
        self.end_offsets.push(self.buffer.len());
        self.ids_by_key.entry(StringKey::new(string)).or_insert(id);
        id
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len() as u32).map(|id| self.get(id))
    }
}

impl<S: AsRef<str>> FromIterator<S> for StringInterner {
    fn from_iter<I: IntoIterator<Item = S>>(items: I) -> Self {
        let mut strings = Self::default();
        for item in items {
            strings.push(item.as_ref());
        }
        strings
    }
}
