//! The tagger's features, hashed to row indices of its weight table.
//! Stored taggers depend on them: a change needs a new format version.

use super::lexicon::Lexicon;
use crate::text::{Tag, combine_hashes, hash};

const ROW_INDEX_BITS: u32 = 17;
pub const WEIGHT_ROW_COUNT: usize = 1 << ROW_INDEX_BITS;
/// Number of context tokens on each side of the token that is tagged.
pub const WINDOW_RADIUS: usize = 2;
pub const WINDOW_SIZE: usize = 2 * WINDOW_RADIUS + 1;
pub const WORD_FEATURE_COUNT: usize = 35;
pub const CONTEXT_FEATURE_COUNT: usize = 15;

/// Returns the weight row index of the feature template `template_index` with `value`.
#[inline(always)]
fn hash_feature(template_index: usize, value: u64) -> u32 {
    (combine_hashes(template_index as u64, value) >> (64 - ROW_INDEX_BITS)) as u32
}

/// The attributes of a word form that context features use.
pub struct WordAttributes {
    lowercase_hash: u32,
    ambiguity_class: u32,
    shape_hash: u32,
    pub majority_tag: Tag,
    /// The word's tag if it is independent of context, otherwise `Tag::None`.
    pub unambiguous_tag: Tag,
}

/// Returns the attributes of `form`, and the features that depend only on `form`. Each feature is
/// `(window position, weight row index)`, and is active when `form` is at that position.
pub fn extract_word_features(
    form: &str,
    lexicon: &Lexicon,
) -> (WordAttributes, [(u8, u32); WORD_FEATURE_COUNT]) {
    let lowercase = form.to_lowercase();
    let hash_suffix = |char_count: usize| {
        let start = lowercase.char_indices().nth_back(char_count - 1).map_or(0, |(index, _)| index);
        hash(&lowercase[start..])
    };
    let hash_prefix = |char_count: usize| {
        let end =
            lowercase.char_indices().nth(char_count).map_or(lowercase.len(), |(index, _)| index);
        hash(&lowercase[..end])
    };
    let exact_entry = lexicon.lookup_exact(form);
    let caseless_entry = lexicon.lookup_caseless(&lowercase);
    let lowercase_hash = hash(&lowercase);
    let shape_hash = hash_shape(form);
    let suffix3_hash = hash_suffix(3);
    let best_entry =
        if exact_entry.majority_tag == Tag::None { caseless_entry } else { exact_entry };
    let majority_tag = best_entry.majority_tag as u64;
    let ambiguity_class = match exact_entry.majority_tag {
        Tag::None if caseless_entry.majority_tag == Tag::None => {
            combine_hashes(shape_hash, hash_suffix(2))
        }
        Tag::None => combine_hashes(shape_hash, caseless_entry.ambiguity_class),
        _ => exact_entry.ambiguity_class,
    };
    let morphology_hash = hash_morphology(&lowercase, lexicon);
    let centre_values = [
        0, // The bias feature.
        hash(form),
        lowercase_hash,
        hash_suffix(1),
        hash_suffix(2),
        suffix3_hash,
        hash_suffix(4),
        hash_suffix(5),
        hash_prefix(1),
        hash_prefix(3),
        hash_prefix(4),
        shape_hash,
        combine_hashes(shape_hash, suffix3_hash),
        ambiguity_class,
        combine_hashes(shape_hash, caseless_entry.ambiguity_class),
        combine_hashes(shape_hash, majority_tag),
        morphology_hash,
        combine_hashes(morphology_hash, majority_tag),
        combine_hashes(shape_hash, lowercase.len().min(12) as u64),
    ];
    let adjacent_values = [lowercase_hash, suffix3_hash, shape_hash, ambiguity_class, majority_tag];
    let outer_values = [lowercase_hash, shape_hash, majority_tag];
    let values_by_position =
        [&outer_values[..], &adjacent_values, &centre_values, &adjacent_values, &outer_values];
    let mut positioned_values = values_by_position
        .into_iter()
        .zip(0..)
        .flat_map(|(values, position)| values.iter().map(move |&value| (position, value)));
    let features = std::array::from_fn(|template_index| {
        let (position, value) = positioned_values.next().unwrap_or_default();
        (position, hash_feature(template_index, value))
    });
    let attributes = WordAttributes {
        lowercase_hash: (lowercase_hash >> 32) as u32,
        ambiguity_class: (ambiguity_class >> 32) as u32,
        shape_hash: (shape_hash >> 32) as u32,
        majority_tag: best_entry.majority_tag,
        unambiguous_tag: if exact_entry.is_unambiguous {
            exact_entry.majority_tag
        } else {
            Tag::None
        },
    };
    (attributes, features)
}

/// Hashes the character classes of `form`, with each run truncated to two: `Xxx`, `dd-xx`.
fn hash_shape(form: &str) -> u64 {
    let (mut shape_hash, mut previous_classes) = (0, [' '; 2]);
    for c in form.chars() {
        let char_class = match c {
            _ if c.is_uppercase() => 'X',
            _ if c.is_alphabetic() => 'x',
            _ if c.is_numeric() => 'd',
            _ => c,
        };
        if previous_classes != [char_class; 2] {
            shape_hash = combine_hashes(shape_hash, char_class as u64);
        }
        previous_classes = [previous_classes[1], char_class];
    }
    shape_hash
}

/// Hashes the suffix of `lowercase` with the lexicon's evidence on its stem and other inflections,
/// which predicts the tag of a rare word.
fn hash_morphology(lowercase: &str, lexicon: &Lexicon) -> u64 {
    let lookup_tag = |stem: &str, suffix: &str| {
        lexicon.lookup_caseless(&[stem, suffix].concat()).majority_tag as u64
    };
    let stem_and_suffix = ["ing", "ed", "ly", "s"]
        .into_iter()
        .find_map(|suffix| Some((lowercase.strip_suffix(suffix)?, suffix)));
    let (stem, suffix) = stem_and_suffix.unwrap_or((lowercase, ""));
    let related_form_tag = if suffix.is_empty() {
        lookup_tag(stem, "s")
    } else {
        lookup_tag(stem, "").max(lookup_tag(stem, "e"))
    };
    let verb_stem = stem.strip_suffix('e').unwrap_or(stem);
    let has_verb_inflection = ["ed", "ing"]
        .into_iter()
        .any(|verb_suffix| verb_suffix != suffix && lookup_tag(verb_stem, verb_suffix) != 0);
    combine_hashes(hash(suffix), related_form_tag << 1 | u64::from(has_verb_inflection))
}

/// The decoder's state: the tags assigned to the preceding tokens.
#[derive(Clone, Copy)]
pub struct TagHistory {
    /// The last three tags, most recent first.
    previous_tags: [Tag; 3],
    /// The tag and lowercase hash of the last verb or modal in the current sentence.
    last_verb: (Tag, u32),
}

impl TagHistory {
    pub const EMPTY: Self = Self { previous_tags: [Tag::None; 3], last_verb: (Tag::None, 0) };

    #[inline(always)]
    pub fn push(&mut self, tag: Tag, word: &WordAttributes) {
        self.previous_tags = [tag, self.previous_tags[0], self.previous_tags[1]];
        if tag.is_verb() || tag == Tag::MD {
            self.last_verb = (tag, word.lowercase_hash);
        } else if tag == Tag::Stop {
            self.last_verb = Self::EMPTY.last_verb;
        }
    }
}

/// Returns the weight row indices of the features that combine the centre word of `window` with
/// its neighbours or with `history`.
#[inline(always)]
pub fn extract_context_features(
    window: [&WordAttributes; WINDOW_SIZE],
    history: TagHistory,
) -> [u32; CONTEXT_FEATURE_COUNT] {
    let [_, previous, word, next, after_next] = window;
    // `tag_N` is the tag N tokens before the centre.
    let [tag_1, tag_2, tag_3] = history.previous_tags.map(|tag| tag as u32);
    let next_tag = next.majority_tag as u32;
    let (verb_tag, verb_hash) = history.last_verb;
    let value_pairs = [
        (tag_1, 0),
        (tag_1, tag_2),
        (tag_1 << 16 | tag_2 << 8 | tag_3, word.majority_tag as u32),
        (tag_1, word.lowercase_hash),
        (tag_1, word.ambiguity_class),
        (tag_1 << 8 | next_tag, word.shape_hash),
        (tag_1 << 8 | next_tag, word.ambiguity_class),
        (next_tag, word.lowercase_hash),
        (previous.lowercase_hash, word.lowercase_hash),
        (word.lowercase_hash, next.lowercase_hash),
        (word.ambiguity_class, next.ambiguity_class),
        (next_tag << 8 | after_next.majority_tag as u32, word.ambiguity_class),
        (previous.shape_hash.rotate_left(11) ^ next.shape_hash, word.shape_hash),
        ((verb_tag as u32) << 8 | tag_1, word.majority_tag as u32),
        (verb_hash, word.majority_tag as u32),
    ];
    std::array::from_fn(|index| {
        let (high, low) = value_pairs[index];
        hash_feature(WORD_FEATURE_COUNT + index, u64::from(high) << 32 | u64::from(low))
    })
}
