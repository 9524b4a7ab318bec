//! Spacing bitmaps: one bit per token, set if there is no space before the token.

use crate::text::{Tag, Tokens};

/// Returns the spacing bitmap of `tokens`. `texts` holds the source text of each paragraph.
pub fn compute_spacing_bitmap(tokens: &Tokens, texts: &[impl AsRef<str>]) -> Vec<u8> {
    let mut bitmap = vec![0; tokens.ids.len().div_ceil(8)];
    let mut index = 0;
    for (ids, text) in tokens.paragraphs().zip(texts) {
        let mut previous_end = usize::MAX;
        for byte_range in tokens.find_byte_ranges(ids, text.as_ref()) {
            bitmap[index / 8] |= u8::from(byte_range.start == previous_end) << (index % 8);
            previous_end = byte_range.end;
            index += 1;
        }
        // Skip the paragraph end.
        index += 1;
    }
    bitmap
}

pub fn is_bit_set(bitmap: &[u8], index: usize) -> bool {
    bitmap.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 == 1)
}

/// Returns whether typographic convention puts no space before a token with `tag` and `form`. This
/// is the fallback for a shard without a spacing bitmap.
pub fn infer_no_space_before(previous_tag: Tag, tag: Tag, form: &str) -> bool {
    let is_clitic = form.starts_with(['\'', '’']) && tag != Tag::OpenQuote
        || matches!(form, "n't" | "n’t" | "%");
    let attaches_left =
        matches!(tag, Tag::Comma | Tag::Stop | Tag::CloseQuote | Tag::CloseBracket | Tag::HYPH);
    let previous_attaches_right =
        matches!(previous_tag, Tag::OpenQuote | Tag::OpenBracket | Tag::Dollar | Tag::HYPH);
    is_clitic || attaches_left || previous_attaches_right || matches!(form, ";" | ":")
}
