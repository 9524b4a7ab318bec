//! A greedy averaged-perceptron part-of-speech tagger, distilled from a slower teacher model.

mod features;
mod learn;
mod lexicon;

use std::sync::Mutex;

use features::{
    TagHistory, WEIGHT_ROW_COUNT, WINDOW_RADIUS, WINDOW_SIZE, WordAttributes,
    extract_context_features, extract_word_features,
};
use hashbrown::HashMap;
use lexicon::Lexicon;

use super::{
    PARAGRAPH_END_ID, Tag, TokenTypeTable, Tokens,
    lemmatizer::Lemmatizer,
    sentences::TITLES,
    string_key::{StringKey, split_whitespace_with_keys},
    tokenizer::Tokenizer,
};
use crate::{
    error::{Result, ensure},
    simd::{dispatch_simd, fetch},
};

/// Number of tokens ahead of the current one for which weights are prefetched.
const PREFETCH_DISTANCE: usize = 4;
/// The number of tags, rounded up so that a row of `i16` scores fills two cache lines.
const PADDED_TAG_COUNT: usize = 64;

/// A score or weight for each tag, indexed by `Tag as usize`.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct TagScores([i16; PADDED_TAG_COUNT]);

impl TagScores {
    const ZERO: Self = Self([0; PADDED_TAG_COUNT]);

    #[inline(always)]
    fn add(&mut self, other: &Self) {
        for (sum, score) in self.0.iter_mut().zip(&other.0) {
            *sum = sum.saturating_add(*score);
        }
    }

    /// Returns the tag with the highest score, excluding `Tag::None`.
    #[inline(always)]
    fn argmax(&self) -> Tag {
        // The tag index is packed into the low 6 bits, so one vectorized maximum finds it.
        let mut max_packed = i32::MIN;
        for (tag_index, &score) in self.0.iter().enumerate() {
            let is_valid_tag = tag_index > 0 && tag_index < Tag::ALL.len();
            let packed =
                if is_valid_tag { i32::from(score) << 6 | tag_index as i32 } else { i32::MIN };
            max_packed = max_packed.max(packed);
        }
        Tag::ALL[max_packed as usize & 63]
    }
}

pub struct Tagger {
    tokenizer: Tokenizer,
    lemmatizer: Lemmatizer,
    lexicon: Lexicon,
    /// Maps `(form id, tag)` to `(count, lemma id)` of the teacher's most frequent lemma.
    teacher_lemmas: HashMap<(u32, Tag), (u64, u32)>,
    teacher_types: TokenTypeTable,
    weights: Vec<TagScores>,
    /// Caches that are not in use. The pool grows to the peak number of concurrent `tag` calls.
    cache_pool: Mutex<Vec<FormCache>>,
}

/// Values that are computed once per word form. The vectors are indexed by form id.
#[derive(Default)]
struct FormCache {
    /// Maps a form to its id, and to whether it is a single token when tokenized in isolation.
    ids: HashMap<StringKey, (u32, bool)>,
    attributes: Vec<WordAttributes>,
    /// Each form's most recent tag in the current batch, and the corresponding type id.
    last_types: Vec<(Tag, u32)>,
    /// Each form's contribution to the centre token's scores, for each window position.
    partial_scores: Vec<[TagScores; WINDOW_SIZE]>,
}

impl FormCache {
    /// Number of forms that eviction retains. The earliest forms include all the frequent ones.
    const RETAINED_FORM_COUNT: usize = 50_000;

    fn evict_newest_forms(&mut self) {
        if self.attributes.len() > Self::RETAINED_FORM_COUNT * 3 / 2 {
            self.ids.retain(|_, (id, _)| (*id as usize) < Self::RETAINED_FORM_COUNT);
            self.attributes.truncate(Self::RETAINED_FORM_COUNT);
            self.last_types.truncate(Self::RETAINED_FORM_COUNT);
            self.partial_scores.truncate(Self::RETAINED_FORM_COUNT);
        }
    }
}

impl Tagger {
    /// Trains on `sample`, which the teacher tagged, and returns the weights for [`Tagger::new`].
    pub fn train(sample: &Tokens) -> Vec<i16> {
        learn::train_weights(sample)
    }

    /// Loads a tagger from the `weights` that [`Tagger::train`] returned. `type_table` is the
    /// serialized type table of the training sample. `rules` has tab-separated rows that start with
    /// `split`, `irregular`, `ending` or `bases`.
    pub fn new(weights: &[i16], type_table: &str, rules: &str) -> Result<Self> {
        ensure(
            weights.len() == WEIGHT_ROW_COUNT * PADDED_TAG_COUNT,
            "the tagger's weights are damaged: the array has the wrong length",
        )?;
        let (mut tokenizer, mut lemmatizer) = (Tokenizer::default(), Lemmatizer::default());
        TITLES.iter().for_each(|title| tokenizer.add_exception(&[&format!("{title}.")]));
        for row in rules.split_terminator('\n') {
            match row.split('\t').collect::<Vec<_>>()[..] {
                ["split", ref tokens @ ..] if !tokens.contains(&"") => {
                    tokenizer.add_exception(tokens)
                }
                ["irregular", word_class, form, lemma] => {
                    lemmatizer.add_irregular_form(word_class, form, lemma)
                }
                ["ending", word_class, suffix, replacement] => {
                    lemmatizer.add_suffix_rule(word_class, suffix, replacement)
                }
                ["bases", word_class, ref base_forms @ ..] => {
                    lemmatizer.set_base_forms(word_class, base_forms)
                }
                _ => ensure(false, "the tagger's rules are damaged: a row has an invalid format")?,
            }
        }
        let teacher_types = TokenTypeTable::from_tsv(type_table)?;
        let mut teacher_lemmas = HashMap::with_capacity(teacher_types.entries.len());
        for (token_type, &count) in teacher_types.entries.iter().zip(&teacher_types.counts) {
            let most_frequent = teacher_lemmas
                .entry((token_type.form_id, token_type.tag))
                .or_insert((count, token_type.lemma_id));
            *most_frequent = (count, token_type.lemma_id).max(*most_frequent);
        }
        let lexicon = Lexicon::new(&teacher_types, &teacher_types.counts);
        let weights = weights.as_chunks().0.iter().map(|&row| TagScores(row)).collect();
        Ok(Self {
            tokenizer,
            lemmatizer,
            lexicon,
            teacher_lemmas,
            teacher_types,
            weights,
            cache_pool: Mutex::default(),
        })
    }

    fn lemmatize(&self, form: &str, tag: Tag) -> String {
        let form_id = self.teacher_types.strings.find(form);
        match form_id.and_then(|id| self.teacher_lemmas.get(&(id, tag))) {
            Some(&(_, lemma_id)) => self.teacher_types.strings.get(lemma_id).into(),
            None => self.lemmatizer.lemmatize(form, tag),
        }
    }

    /// Tokenizes, tags and lemmatizes `paragraphs`.
    pub fn tag<'a>(&self, paragraphs: impl Iterator<Item = &'a str>) -> Tokens {
        let lock_pool =
            || self.cache_pool.lock().expect("the cache pool mutex should not be poisoned");
        let mut cache = lock_pool().pop().unwrap_or_default();
        let (mut tokens, mut type_ids) = (Tokens::default(), HashMap::new());
        let (mut forms, mut padded_ids, mut tags) = (Vec::new(), Vec::new(), Vec::new());
        let (mut chunks, mut used_form_ids) = (Vec::new(), Vec::new());
        let padding_id = self.intern_form(&mut cache, "");
        for paragraph in paragraphs {
            forms.clear();
            padded_ids.clear();
            padded_ids.extend([padding_id; WINDOW_RADIUS]);
            // The lookups have a separate loop so that their cache misses overlap.
            chunks.clear();
            chunks.extend(
                split_whitespace_with_keys(paragraph).map(|(chunk, key)| (chunk, key, None)),
            );
            for (_, key, cache_entry) in &mut chunks {
                *cache_entry = cache.ids.get(key).copied();
            }
            for &(chunk, _, cache_entry) in &chunks {
                if let Some((form_id, true)) = cache_entry {
                    forms.push(chunk);
                    padded_ids.push(form_id);
                } else {
                    let first_new_index = forms.len();
                    self.tokenizer.tokenize(chunk, &mut forms);
                    padded_ids.extend(
                        forms[first_new_index..]
                            .iter()
                            .map(|form| self.intern_form(&mut cache, form)),
                    );
                }
            }
            padded_ids.extend([padding_id; WINDOW_RADIUS]);
            dispatch_simd(
                #[inline(always)]
                || self.predict_tags(&cache, &padded_ids, &mut tags),
            );
            for ((form, &form_id), &tag) in
                forms.iter().zip(&padded_ids[WINDOW_RADIUS..]).zip(&tags)
            {
                let (last_tag, type_id) = &mut cache.last_types[form_id as usize];
                if *last_tag != tag {
                    let key = u64::from(form_id) << 8 | tag as u64;
                    *last_tag = tag;
                    *type_id = *type_ids.entry(key).or_insert_with(|| {
                        used_form_ids.push(form_id);
                        tokens.types.intern(form, tag, &self.lemmatize(form, tag))
                    });
                }
                tokens.ids.push(*type_id);
            }
            tokens.ids.push(PARAGRAPH_END_ID);
        }
        tokens.accumulate_counts();
        used_form_ids
            .into_iter()
            .for_each(|form_id| cache.last_types[form_id as usize].0 = Tag::None);
        cache.evict_newest_forms();
        lock_pool().push(cache);
        tokens
    }

    /// Returns the id of `form` in `cache`, and computes its entry on a cache miss.
    #[inline]
    fn intern_form(&self, cache: &mut FormCache, form: &str) -> u32 {
        let (id, _) = cache.ids.entry(StringKey::new(form)).or_insert_with(|| {
            let (word, word_features) = extract_word_features(form, &self.lexicon);
            let mut partial_scores = [TagScores::ZERO; WINDOW_SIZE];
            dispatch_simd(
                #[inline(always)]
                || {
                    for (position, row_index) in word_features {
                        partial_scores[position as usize].add(&self.weights[row_index as usize]);
                    }
                },
            );
            cache.attributes.push(word);
            cache.last_types.push((Tag::None, 0));
            cache.partial_scores.push(partial_scores);
            let mut isolated_tokens = Vec::new();
            self.tokenizer.tokenize(form, &mut isolated_tokens);
            let is_single_token = isolated_tokens == [form];
            (cache.attributes.len() as u32 - 1, is_single_token)
        });
        *id
    }

    /// Prefetches the weights for the centre token of `window_ids`, assuming that the tokens before
    /// it get their majority tags.
    #[inline(always)]
    fn prefetch_weights(&self, cache: &FormCache, window_ids: &[u32], mut history: TagHistory) {
        let window: [_; WINDOW_SIZE] =
            std::array::from_fn(|position| &cache.attributes[window_ids[position] as usize]);
        if window[WINDOW_RADIUS].unambiguous_tag == Tag::None {
            window[..WINDOW_RADIUS].iter().for_each(|word| history.push(word.majority_tag, word));
            let context_weights = extract_context_features(window, history)
                .map(|row_index| &self.weights[row_index as usize]);
            let partial_scores = window_ids
                .iter()
                .enumerate()
                .map(|(position, &form_id)| &cache.partial_scores[form_id as usize][position]);
            for scores in context_weights.into_iter().chain(partial_scores) {
                fetch(&scores.0[0]);
                fetch(&scores.0[32]);
            }
        }
    }

    /// Replaces the contents of `tags` with a tag for each token of `padded_ids`, which has
    /// `WINDOW_RADIUS` padding ids at each end.
    #[inline(always)]
    fn predict_tags(&self, cache: &FormCache, padded_ids: &[u32], tags: &mut Vec<Tag>) {
        tags.clear();
        let mut history = TagHistory::EMPTY;
        for (token_index, window_ids) in padded_ids.windows(WINDOW_SIZE).enumerate() {
            if let Some(upcoming_window_ids) = padded_ids
                .get(token_index + PREFETCH_DISTANCE..token_index + PREFETCH_DISTANCE + WINDOW_SIZE)
            {
                self.prefetch_weights(cache, upcoming_window_ids, history);
            }
            let window =
                std::array::from_fn(|position| &cache.attributes[window_ids[position] as usize]);
            let mut tag = window[WINDOW_RADIUS].unambiguous_tag;
            if tag == Tag::None {
                let mut scores = TagScores::ZERO;
                for row_index in extract_context_features(window, history) {
                    scores.add(&self.weights[row_index as usize]);
                }
                for (position, &form_id) in window_ids.iter().enumerate() {
                    scores.add(&cache.partial_scores[form_id as usize][position]);
                }
                tag = scores.argmax();
            }
            history.push(tag, window[WINDOW_RADIUS]);
            tags.push(tag);
        }
    }
}

#[test]
fn tag_disambiguates_noun_and_verb_by_context() {
    let rows = "the\tDT\tthe\nfires\tNNS\tfire\nburn\tVBP\tburn\n\nshe\tPRP\tshe\nfires\tVBZ\tfire\nthem\tPRP\tthey\n\n";
    let sample = Tokens::from_tagged(&rows.repeat(40));
    let tagger = Tagger::new(&Tagger::train(&sample), &sample.types.to_tsv(), "").unwrap();
    let tokens = tagger.tag(["she fires them", "", "the fires burn"].into_iter());
    let tags: Vec<_> = tokens.ids.iter().map(|&id| tokens.types.tag(id).name()).collect();
    assert_eq!(tags, ["PRP", "VBZ", "PRP", "", "", "DT", "NNS", "VBP", ""]);
    assert_eq!(tokens.types.lemma(tokens.ids[2]), "they");
}
