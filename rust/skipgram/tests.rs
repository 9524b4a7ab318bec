//! Tests the kernels against a scalar reference, at every SIMD level that this CPU supports.

use fastrand::Rng;
use fearless_simd::{Level, dispatch};
use proptest::prelude::*;
use rayon::prelude::*;

use super::{
    cache_policy::RowCachePolicy,
    fixed_point::WEIGHT_SCALE,
    matrix::Matrix,
    row_cache::LocalRowCache,
    settings::Settings,
    trainer::train_block,
    window::{SignTable, TrainingBlock, Window},
};
use crate::simd::detect_levels;

const VOCABULARY_SIZE: usize = 40;
const FLUSH_THRESHOLD: u64 = 3;
/// The input and output matrices, each as a list of segments in row-major order.
type Weights = [Vec<Vec<f32>>; 2];

fn make_random_weights(segment_count: usize, segment_width: usize, rng: &mut Rng) -> Weights {
    let mut make_segment = |_| {
        (0..segment_width)
            .map(|_| {
                let weight = (rng.f32() - 0.5) * 4.0 / (segment_width as f32).powf(0.25);
                (weight * WEIGHT_SCALE).round() / WEIGHT_SCALE
            })
            .collect()
    };
    [(); 2].map(|()| (0..VOCABULARY_SIZE * segment_count).map(&mut make_segment).collect())
}

fn make_random_block(
    window_count: usize,
    window_size: usize,
    negative_count: usize,
    rng: &mut Rng,
) -> TrainingBlock {
    let windows = (0..window_count).map(|index| {
        let sampled_size = rng.usize(1..=window_size);
        Window {
            centre_word: rng.u32(..VOCABULARY_SIZE as u32),
            left_size: sampled_size.min(index) as u16,
            right_size: sampled_size.min(window_count - 1 - index) as u16,
        }
    });
    let mut block = TrainingBlock {
        windows: windows.collect(),
        negative_samples: Vec::new(),
        negative_count,
        negative_stride: 2 * window_size + 1,
        dither_seed: rng.u64(..),
    };
    block.negative_samples =
        (0..block.required_sample_count()).map(|_| rng.u32(..VOCABULARY_SIZE as u32)).collect();
    block
}

fn quantize_matrix(segments: &[Vec<f32>]) -> Matrix {
    let segment_count = segments.len() / VOCABULARY_SIZE;
    let mut matrix = Matrix::zeros(VOCABULARY_SIZE, segment_count, segments[0].len()).unwrap();
    matrix.segments_mut().zip(segments).for_each(|(weights, values)| {
        for (weight, value) in weights.iter_mut().zip(values) {
            *weight = (value * WEIGHT_SCALE) as i16;
        }
    });
    matrix
}

fn dequantize_matrix(matrix: &mut Matrix) -> Vec<Vec<f32>> {
    matrix
        .segments_mut()
        .map(|weights| weights.iter().map(|&weight| f32::from(weight) / WEIGHT_SCALE).collect())
        .collect()
}

/// Trains on `blocks` and flushes all cached rows. Returns the trained weights and the total loss.
fn train_blocks(
    level: Level,
    initial_weights: &Weights,
    blocks: &[&TrainingBlock],
    learning_rate: f32,
    cached_row_count: usize,
) -> (Weights, f64) {
    let segment_count = initial_weights[0].len() / VOCABULARY_SIZE;
    let segment_width = initial_weights[0][0].len();
    let local_row_count = LocalRowCache::local_row_count(cached_row_count);
    let mut matrices = initial_weights.each_ref().map(|segments| {
        let local = Matrix::zeros(local_row_count, segment_count, segment_width).unwrap();
        (quantize_matrix(segments), local)
    });
    let mut caches = matrices.each_mut().map(|(shared, local)| {
        LocalRowCache::new(shared.as_shared(), local.as_shared(), cached_row_count, FLUSH_THRESHOLD)
    });
    let mut loss = 0.0;
    for block in blocks {
        let (block_loss, _) = dispatch!(level, simd => {
            train_block(simd, &mut caches, &SignTable::new(), block, learning_rate)
        });
        loss += block_loss;
        for cache in &mut caches {
            dispatch!(level, simd => cache.flush_updates(simd, |_| 1.0));
        }
    }
    for mut cache in caches {
        cache.mark_all_for_flush();
        dispatch!(level, simd => cache.flush_updates(simd, |_| 1.0));
    }
    (matrices.map(|(mut shared, _)| dequantize_matrix(&mut shared)), loss)
}

/// Returns a window's centre word if `output_index` is 0, or else one of its negatives.
fn get_output_word(block: &TrainingBlock, window_index: usize, output_index: usize) -> u32 {
    if output_index == 0 {
        block.windows[window_index].centre_word
    } else {
        block.negative_samples[block.sample_index(window_index, output_index)]
    }
}

/// Returns the gradient of the log-likelihood and the loss, summed pair by pair at fixed weights.
fn compute_reference_gradient(
    [inputs, outputs]: &Weights,
    block: &TrainingBlock,
) -> (Weights, f64) {
    let segment_count = inputs.len() / VOCABULARY_SIZE;
    let mut gradient = [(); 2].map(|()| vec![vec![0.0; inputs[0].len()]; inputs.len()]);
    let mut loss = 0.0;
    for (window_index, window) in block.windows.iter().enumerate() {
        let positions =
            window_index - window.left_size as usize..=window_index + window.right_size as usize;
        for position in positions.filter(|&position| position != window_index) {
            // In SG-BF, a word's right half is paired with the left halves of the following words.
            let input_segment = usize::from(segment_count == 2 && position < window_index);
            let output_segment = segment_count - 1 - input_segment;
            let input =
                block.windows[position].centre_word as usize * segment_count + input_segment;
            for output_index in 0..=block.negative_count {
                let output_word = get_output_word(block, window_index, output_index);
                if output_index != 0 && output_word == window.centre_word {
                    continue;
                }
                let output = output_word as usize * segment_count + output_segment;
                let sign = if output_index == 0 { 1.0 } else { -1.0 };
                let dot_product: f32 =
                    inputs[input].iter().zip(&outputs[output]).map(|(a, b)| a * b).sum();
                loss += f64::from(-sign * dot_product).exp().ln_1p();
                let step = sign / (1.0 + (sign * dot_product).exp());
                for column in 0..inputs[0].len() {
                    gradient[0][input][column] += step * outputs[output][column];
                    gradient[1][output][column] += step * inputs[input][column];
                }
            }
        }
    }
    (gradient, loss)
}

fn flatten_weights(weights: &Weights) -> impl Iterator<Item = f32> {
    weights.iter().flatten().flatten().copied()
}

/// Returns `input_segment` of each SG-BF input row, and the other segment of each output row.
fn select_half([inputs, outputs]: &Weights, input_segment: usize) -> Weights {
    [(inputs, input_segment), (outputs, 1 - input_segment)]
        .map(|(segments, first)| segments.iter().skip(first).step_by(2).cloned().collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..crate::make_seeded_config() })]

    #[test]
    fn updates_and_loss_match_reference(
        seed: u64,
        segment_count in 1usize..=2,
        segment_width in 1usize..70,
        window_size in 1usize..8,
        negative_count in 1usize..16,
        cached_row_count in 0usize..20,
    ) {
        // At this learning rate the order of the updates is negligible. Each is about one
        // fixed-point unit, so their mean is correct only if the rounding is unbiased.
        const LEARNING_RATE: f32 = 5e-4;
        const REPEAT_COUNT: usize = 60;
        const ROUNDING_VARIANCE: f32 = 0.002;
        let rng = &mut Rng::with_seed(seed);
        let initial = make_random_weights(segment_count, segment_width, rng);
        let mut block = make_random_block(12, window_size, negative_count, rng);
        let (expected_gradient, expected_loss) = compute_reference_gradient(&initial, &block);
        for (level_name, level) in detect_levels() {
            let mut mean_gradient = vec![0.0; flatten_weights(&initial).count()];
            for _ in 0..REPEAT_COUNT {
                block.dither_seed = rng.u64(..);
                let (trained, loss) =
                    train_blocks(level, &initial, &[&block], LEARNING_RATE, cached_row_count);
                prop_assert!(
                    (loss / expected_loss - 1.0).abs() < 0.01,
                    "{level_name}: expected loss {expected_loss}, got {loss}"
                );
                let weight_pairs = flatten_weights(&trained).zip(flatten_weights(&initial));
                for (mean, (after, before)) in mean_gradient.iter_mut().zip(weight_pairs) {
                    *mean += (after - before) / LEARNING_RATE / REPEAT_COUNT as f32;
                }
            }
            let squared_error: f32 = mean_gradient
                .iter()
                .zip(flatten_weights(&expected_gradient))
                .map(|(actual, expected)| (actual - expected).powi(2))
                .sum();
            let squared_norm: f32 =
                flatten_weights(&expected_gradient).map(|value| value.powi(2)).sum();
            let tolerance =
                0.04f32.powi(2) * squared_norm + ROUNDING_VARIANCE * mean_gradient.len() as f32;
            prop_assert!(
                squared_error < tolerance,
                "{level_name}: squared error {squared_error}, squared norm {squared_norm}"
            );
        }
    }

    #[test]
    fn row_cache_does_not_change_single_thread_result(
        seed: u64,
        segment_count in 1usize..=2,
        segment_width in 1usize..40,
        cached_row_count in 1..=VOCABULARY_SIZE,
    ) {
        let rng = &mut Rng::with_seed(seed);
        let blocks: Vec<_> = (0..8).map(|_| make_random_block(10, 2, 2, rng)).collect();
        let blocks: Vec<_> = blocks.iter().collect();
        let initial = make_random_weights(segment_count, segment_width, rng);
        for (_, level) in detect_levels() {
            let cached = train_blocks(level, &initial, &blocks, 0.025, cached_row_count);
            let uncached = train_blocks(level, &initial, &blocks, 0.025, 0);
            prop_assert_eq!(cached, uncached);
        }
    }

    #[test]
    fn backward_forward_half_equals_one_sided_skip_gram(
        seed: u64,
        segment_width in 1usize..40,
        window_size in 1usize..8,
        negative_count in 1usize..9,
    ) {
        let rng = &mut Rng::with_seed(seed);
        let initial = make_random_weights(2, segment_width, rng);
        let two_sided_block = make_random_block(30, window_size, negative_count, rng);
        for (_, level) in detect_levels() {
            let (trained, _) = train_blocks(level, &initial, &[&two_sided_block], 0.025, 0);
            for input_segment in [0, 1] {
                let to_one_sided = |&window: &Window| match input_segment {
                    1 => Window { right_size: 0, ..window },
                    _ => Window { left_size: 0, ..window },
                };
                let one_sided_block = TrainingBlock {
                    windows: two_sided_block.windows.iter().map(to_one_sided).collect(),
                    negative_samples: two_sided_block.negative_samples.clone(),
                    ..two_sided_block
                };
                let initial_half = select_half(&initial, input_segment);
                let (trained_half, _) =
                    train_blocks(level, &initial_half, &[&one_sided_block], 0.025, 0);
                prop_assert_eq!(trained_half, select_half(&trained, input_segment));
            }
        }
    }
}

/// Returns the final loss per pair of `thread_count` simulated threads in lockstep: each flushes
/// its updates only after every other thread has started a block, as on a machine with that many
/// cores.
fn simulate_lockstep_loss(thread_count: usize, should_scale_updates: bool) -> f64 {
    const BLOCK_COUNT: usize = 1000;
    const WINDOWS_PER_BLOCK: usize = 200;
    let settings = Settings {
        is_backward_forward: false,
        dim: 32,
        window_size: 4,
        negative_count: 5,
        learning_rate: 0.025,
        epoch_count: 1,
        subsample_threshold: 0.0,
        seed: 1,
    };
    let Settings { dim, window_size, negative_count, learning_rate, .. } = settings;
    let policy = RowCachePolicy::new(
        &[(BLOCK_COUNT * WINDOWS_PER_BLOCK / VOCABULARY_SIZE) as u64; VOCABULARY_SIZE],
        Settings { epoch_count: 1000, ..settings },
        BLOCK_COUNT,
        thread_count.max(2),
    );
    assert_eq!(policy.cached_row_count(), VOCABULARY_SIZE);
    let (level, sign_table, rng) = (Level::new(), SignTable::new(), &mut Rng::with_seed(1));
    let mut matrices = make_random_weights(1, dim, rng).map(|segments| quantize_matrix(&segments));
    let shared_matrices = matrices.each_mut().map(Matrix::as_shared);
    let local_row_count = LocalRowCache::local_row_count(VOCABULARY_SIZE);
    let mut local_matrices: Vec<_> =
        (0..2 * thread_count).map(|_| Matrix::zeros(local_row_count, 1, dim).unwrap()).collect();
    let mut caches: Vec<_> = (local_matrices.iter_mut().zip(shared_matrices.iter().cycle()))
        .map(|(local, &shared)| {
            LocalRowCache::new(shared, local.as_shared(), VOCABULARY_SIZE, policy.flush_threshold())
        })
        .collect();
    let mut losses = Vec::new();
    for step in 0..BLOCK_COUNT {
        let thread_caches = &mut caches.as_chunks_mut().0[step % thread_count];
        let update_scale =
            |row| if should_scale_updates { policy.update_scale(row, learning_rate) } else { 1.0 };
        thread_caches
            .iter_mut()
            .for_each(|cache| dispatch!(level, simd => cache.flush_updates(simd, update_scale)));
        let block = make_random_block(WINDOWS_PER_BLOCK, window_size, negative_count, rng);
        let (loss, pair_count) = dispatch!(level, simd => {
            train_block(simd, thread_caches, &sign_table, &block, learning_rate)
        });
        losses.push(loss / pair_count as f64);
    }
    losses[BLOCK_COUNT - 100..].iter().sum::<f64>() / 100.0
}

#[test]
fn update_scaling_keeps_multithreaded_loss_near_single_thread_loss() {
    let single_thread_loss = simulate_lockstep_loss(1, false);
    for thread_count in [2, 16, 64] {
        let scaled_loss = simulate_lockstep_loss(thread_count, true);
        assert!(
            scaled_loss < 1.1 * single_thread_loss,
            "loss is {scaled_loss} on {thread_count} threads and {single_thread_loss} on one"
        );
    }
    let unscaled_loss = simulate_lockstep_loss(16, false);
    assert!(unscaled_loss > 2.0 * single_thread_loss);
}
