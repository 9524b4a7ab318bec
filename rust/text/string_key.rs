//! Fixed-size string keys, which a hash table can compare without dereferencing the string.

use std::hash::{Hash, Hasher};

/// Longer strings are hashed, because the last of the 16 bytes holds the length.
const MAX_INLINE_BYTES: usize = 15;
/// 0x01 in every byte. Multiplying a byte by this broadcasts it.
const BYTE_LOW_BITS: u128 = u128::MAX / 255;

/// The bytes and length of a string of up to `MAX_INLINE_BYTES`, or a 120-bit hash of a longer one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct StringKey([u32; 4]);

impl StringKey {
    #[inline]
    pub fn new(text: &str) -> Self {
        if text.len() > MAX_INLINE_BYTES {
            let hash = xxhash_rust::xxh3::xxh3_128(text.as_bytes()) >> 8;
            return Self::from_parts(hash, MAX_INLINE_BYTES + 1);
        }
        let (bytes, length) = (text.as_bytes(), text.len());
        // Two overlapping loads are several times faster than a bytewise copy.
        let (head, tail, load_size) = match (bytes.first_chunk(), bytes.last_chunk()) {
            (Some(&head), Some(&tail)) => (u64::from_le_bytes(head), u64::from_le_bytes(tail), 8),
            _ => {
                let head =
                    bytes.iter().rev().fold(0, |packed, &byte| packed << 8 | u64::from(byte));
                (head, 0, length)
            }
        };
        let payload = u128::from(head) | u128::from(tail) << (8 * (length - load_size));
        Self::from_parts(payload, length)
    }

    #[inline(always)]
    fn from_parts(payload: u128, length: usize) -> Self {
        Self(bytemuck::cast(payload | (length as u128) << 120))
    }
}

impl Hash for StringKey {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u128(bytemuck::cast(self.0));
    }
}

/// Returns the same substrings as `str::split_whitespace`, each with its key.
#[inline(always)]
pub fn split_whitespace_with_keys(text: &str) -> impl Iterator<Item = (&str, StringKey)> {
    let mut remaining = text;
    std::iter::from_fn(
        #[inline(always)]
        move || {
            // Fast path (SWAR): one load finds a short ASCII chunk that is followed by a space.
            if let Some(&prefix) = remaining.as_bytes().first_chunk::<16>() {
                let bytes = u128::from_le_bytes(prefix);
                // The lowest set bit is in the first byte outside 0x21..=0x7f.
                let stop_mask =
                    (bytes.wrapping_sub(BYTE_LOW_BITS * 0x21) | bytes) & (BYTE_LOW_BITS * 0x80);
                let length = stop_mask.trailing_zeros() as usize / 8;
                if length > 0 && prefix.get(length) == Some(&b' ') {
                    let chunk = &remaining[..length];
                    remaining = &remaining[length + 1..];
                    let payload = bytes & ((1 << (8 * length)) - 1);
                    return Some((chunk, StringKey::from_parts(payload, length)));
                }
            }
            let trimmed = remaining.trim_start();
            let (chunk, tail) = trimmed.split_once(char::is_whitespace).unwrap_or((trimmed, ""));
            remaining = tail;
            (!chunk.is_empty()).then(|| (chunk, StringKey::new(chunk)))
        },
    )
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::make_seeded_config())]
    #[test]
    fn split_whitespace_with_keys_matches_std_without_key_collisions(
        text in "([ab]{1,18} |[ab\0é!\u{a0}\u{2003}\t ]){0,40}",
    ) {
        let keyed_chunks: Vec<_> = split_whitespace_with_keys(&text).collect();
        let chunks = keyed_chunks.iter().map(|&(chunk, _)| chunk);
        proptest::prop_assert!(chunks.eq(text.split_whitespace()));
        for (chunk, key) in &keyed_chunks {
            for (other_chunk, _) in &keyed_chunks {
                let is_same_key = StringKey::new(other_chunk) == *key;
                proptest::prop_assert_eq!(is_same_key, other_chunk == chunk);
            }
        }
    }
}
