//! Trains the tagger's weights on the tags of a teacher model.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::{
    PADDED_TAG_COUNT, TagScores,
    features::{
        CONTEXT_FEATURE_COUNT, TagHistory, WEIGHT_ROW_COUNT, WINDOW_RADIUS, WINDOW_SIZE,
        WORD_FEATURE_COUNT, extract_context_features, extract_word_features,
    },
    lexicon::Lexicon,
};
use crate::{
    simd::{dispatch_simd, prefetch},
    text::{PARAGRAPH_END_ID, Tag, Tokens},
};

const FOLD_COUNT: usize = 16;
const EPOCH_COUNT: usize = 4;
/// Number of perceptrons that are averaged. Each shuffles the examples with a different seed.
const ENSEMBLE_SIZE: u64 = 2;
/// An example causes an update unless its target tag has the highest score by this margin.
const MARGIN: i16 = 40;
/// Fixed-point scale of the stored weights: one perceptron update equals this many units.
const WEIGHT_SCALE: f32 = 16.0;

/// The target tag of a token, and the weight row index of each of its features.
type Example = (Tag, [u32; WORD_FEATURE_COUNT + CONTEXT_FEATURE_COUNT]);

/// Returns the fixed-point weight table, in row-major order, trained on the tags of `sample`.
pub fn train_weights(sample: &Tokens) -> Vec<i16> {
    let folds: Vec<_> = (0..FOLD_COUNT)
        .into_par_iter()
        .map(|fold_index| build_fold_examples(sample, fold_index))
        .collect();
    let examples: Vec<_> = folds.iter().flatten().collect();
    let ensemble: Vec<_> = (0..ENSEMBLE_SIZE)
        .into_par_iter()
        .map(|seed| {
            dispatch_simd(
                #[inline(always)]
                || train_averaged_perceptron(examples.clone(), seed),
            )
        })
        .collect();
    let compute_mean = |index: usize| {
        ensemble.iter().map(|weights| weights[index]).sum::<f32>() / ENSEMBLE_SIZE as f32
    };
    (0..WEIGHT_ROW_COUNT * PADDED_TAG_COUNT)
        .into_par_iter()
        .map(|index| (compute_mean(index) * WEIGHT_SCALE).round() as i16)
        .collect()
}

/// Returns an example for each ambiguous token in fold `fold_index`. The lexicon is built from the
/// other folds, so that rare words are out of vocabulary as often in training as at inference.
fn build_fold_examples(sample: &Tokens, fold_index: usize) -> Vec<Example> {
    let paragraphs: Vec<_> = sample.paragraphs().skip(fold_index).step_by(FOLD_COUNT).collect();
    let mut out_of_fold_counts = sample.types.counts.clone();
    for &id in paragraphs.iter().copied().flatten() {
        out_of_fold_counts[id as usize] -= 1;
    }
    let lexicon = Lexicon::new(&sample.types, &out_of_fold_counts);
    let mut words_by_id = HashMap::new();
    for &id in paragraphs.iter().copied().flatten().chain(&[PARAGRAPH_END_ID]) {
        words_by_id
            .entry(id)
            .or_insert_with(|| extract_word_features(sample.types.form(id), &lexicon));
    }
    let mut examples = Vec::new();
    for ids in paragraphs {
        let padded_ids =
            [&[PARAGRAPH_END_ID; WINDOW_RADIUS], ids, &[PARAGRAPH_END_ID; WINDOW_RADIUS]].concat();
        let padded_words: Vec<_> = padded_ids.iter().map(|id| &words_by_id[id]).collect();
        let mut history = TagHistory::EMPTY;
        for (window, &id) in padded_words.windows(WINDOW_SIZE).zip(ids) {
            let (word, word_features) = window[WINDOW_RADIUS];
            let tag = sample.types.tag(id);
            if word.unambiguous_tag == Tag::None {
                let window_attributes = std::array::from_fn(|position| &window[position].0);
                let context_rows = extract_context_features(window_attributes, history);
                // A template has the same window position for every word.
                let row_indices =
                    std::array::from_fn(|template_index| match word_features.get(template_index) {
                        Some(&(position, _)) => {
                            let (_, features) = window[position as usize];
                            features[template_index].1
                        }
                        None => context_rows[template_index - WORD_FEATURE_COUNT],
                    });
                examples.push((tag, row_indices));
            }
            history.push(tag, word);
        }
    }
    examples
}

#[inline(always)]
fn train_averaged_perceptron(mut examples: Vec<&Example>, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut weights = vec![TagScores::ZERO; WEIGHT_ROW_COUNT];
    let mut averaged_weights = vec![0.0; WEIGHT_ROW_COUNT * PADDED_TAG_COUNT];
    let step_count = EPOCH_COUNT * examples.len();
    for epoch in 0..EPOCH_COUNT {
        rng.shuffle(&mut examples);
        for (example_index, (target_tag, row_indices)) in examples.iter().enumerate() {
            if let Some((_, upcoming_rows)) = examples.get(example_index + 4) {
                (0..4).for_each(|cache_line| {
                    prefetch(upcoming_rows.as_ptr().wrapping_add(16 * cache_line))
                });
            }
            let mut scores = TagScores::ZERO;
            for &row_index in row_indices {
                scores.add(&weights[row_index as usize]);
            }
            let target_index = *target_tag as usize;
            scores.0[target_index] = scores.0[target_index].saturating_sub(MARGIN);
            let predicted_tag = scores.argmax();
            if predicted_tag != *target_tag {
                // An update contributes to the average in proportion to the remaining steps.
                let step_index = epoch * examples.len() + example_index;
                let remaining_fraction = 1.0 - step_index as f32 / step_count as f32;
                for &row_index in row_indices {
                    for (tag_index, delta) in [(target_index, 1), (predicted_tag as usize, -1)] {
                        let weight = &mut weights[row_index as usize].0[tag_index];
                        *weight = weight.saturating_add(delta);
                        averaged_weights[row_index as usize * PADDED_TAG_COUNT + tag_index] +=
                            f32::from(delta) * remaining_fraction;
                    }
                }
            }
        }
    }
    averaged_weights
}
