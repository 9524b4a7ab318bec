//! The training loop: threads claim blocks from a shared counter as the learning rate decays.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use fastrand::Rng;
use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use super::{
    cache_policy::RowCachePolicy,
    fixed_point::WEIGHT_SCALE,
    matrix::Matrix,
    row_cache::LocalRowCache,
    sampler::NegativeSampler,
    schedule::BlockSchedule,
    settings::Settings,
    window::{self, SignTable, TrainingBlock, Window},
};
use crate::{
    corpus::{Corpus, UNKNOWN_ROW},
    error::{Result, ensure},
    simd::SIMD_LEVEL,
    text::{PARAGRAPH_END_ID, combine_hashes},
};

/// The final loss is measured over this many steps at the end of training.
const FINAL_LOSS_STEPS: usize = 64;
/// Lower bound on the magnitude limit of the random initial weights, in fixed-point units. A
/// narrower range would have too few distinct values.
const MIN_INIT_BOUND: f32 = 8.0;

/// The summed loss of some training steps, and their number of positive pairs.
#[derive(Clone, Copy, Default)]
pub struct LossTotals {
    pub loss: f64,
    pub pair_count: u64,
}

/// The read-only state that all threads share.
struct TrainingContext {
    settings: Settings,
    corpus: Arc<Corpus>,
    /// For each token type: its row, and its probability of surviving subsampling, scaled to 2^32.
    type_entries: Vec<(u32, u32)>,
    schedule: BlockSchedule,
    cache_policy: RowCachePolicy,
    sampler: NegativeSampler,
    sign_table: SignTable,
}

pub struct Trainer {
    context: TrainingContext,
    input_matrix: Matrix,
    output_matrix: Matrix,
    /// Storage for each thread's two row caches, which are flushed before `train_for` returns.
    local_matrices: Vec<[Matrix; 2]>,
    /// Blocks trained, over all epochs. This and the two matrices are the entire training state.
    pub completed_steps: usize,
}

impl Trainer {
    /// Creates a trainer. `type_rows` maps each token type to its index in `word_counts`.
    pub fn new(
        corpus: Arc<Corpus>,
        type_rows: &[u32],
        word_counts: &[u64],
        settings: Settings,
        thread_count: usize,
    ) -> Result<Self> {
        let Settings { dim, window_size, negative_count, subsample_threshold, .. } = settings;
        let segment_count = 1 + usize::from(settings.is_backward_forward);
        ensure(
            dim > 0
                && dim % segment_count == 0
                && window_size > 0
                && negative_count > 0
                && thread_count > 0,
            &format!(
                "dim, window, negative and threads must be positive, and dim must be even for \
                 sg-bf: got dim={dim}, window={window_size}, negative={negative_count}, \
                 threads={thread_count}"
            ),
        )?;
        let count_threshold = subsample_threshold * word_counts.iter().sum::<u64>() as f64;
        let compute_keep_threshold = |word_count: u64| match count_threshold / word_count as f64 {
            ratio if subsample_threshold > 0.0 => {
                ((ratio.sqrt() + ratio) * f64::from(u32::MAX)) as u32
            }
            _ => u32::MAX,
        };
        let type_entries = type_rows
            .iter()
            .map(|&row| {
                let word_count = word_counts.get(row as usize);
                (row, word_count.map_or(0, |&count| compute_keep_threshold(count)))
            })
            .collect();

        // A block takes a few milliseconds, and a small corpus still has enough blocks to shuffle.
        let shard_lengths: Vec<_> = corpus.shards.iter().map(|shard| shard.ids().len()).collect();
        let token_count: usize = shard_lengths.iter().sum();
        let cost_per_token = dim * window_size * (negative_count + 1);
        let block_size = (token_count / 256).min((1 << 26) / cost_per_token).clamp(256, 8192);

        let allocate_matrix =
            |row_count| Matrix::zeros(row_count, segment_count, dim / segment_count);
        let mut input_matrix = allocate_matrix(word_counts.len())?;
        let init_bound = (WEIGHT_SCALE / dim as f32).max(MIN_INIT_BOUND) as i16;
        input_matrix.segments_mut().enumerate().for_each(|(index, segment)| {
            let mut rng = Rng::with_seed(combine_hashes(settings.seed, index as u64));
            segment.fill_with(|| rng.i16(-init_bound..=init_bound));
        });
        let schedule = BlockSchedule::new(shard_lengths, block_size, settings.seed);
        let cache_policy =
            RowCachePolicy::new(word_counts, settings, schedule.blocks_per_epoch(), thread_count);
        let local_row_count = LocalRowCache::local_row_count(cache_policy.cached_row_count());
        let local_matrices = (0..thread_count)
            .map(|_| Ok([allocate_matrix(local_row_count)?, allocate_matrix(local_row_count)?]))
            .collect::<Result<_>>()?;
        let context = TrainingContext {
            settings,
            corpus,
            type_entries,
            schedule,
            cache_policy,
            sampler: NegativeSampler::new(word_counts),
            sign_table: SignTable::new(),
        };
        let output_matrix = allocate_matrix(word_counts.len())?;
        Ok(Self { context, input_matrix, output_matrix, local_matrices, completed_steps: 0 })
    }

    /// Returns the number of blocks to train, over all epochs.
    pub fn total_steps(&self) -> usize {
        self.context.schedule.blocks_per_epoch() * self.context.settings.epoch_count
    }

    /// Returns the number of rows that each thread caches, and the uses after which it flushes one.
    pub fn row_cache_parameters(&self) -> (usize, u64) {
        let policy = &self.context.cache_policy;
        (policy.cached_row_count(), policy.flush_threshold())
    }

    /// Trains for about `duration`, and returns the totals of the steps in this call.
    pub fn train_for(&mut self, duration: Duration) -> LossTotals {
        let (context, total_steps) = (&self.context, self.total_steps());
        let deadline = Instant::now() + duration;
        if self.completed_steps >= total_steps {
            return LossTotals::default();
        }
        // The final steps always run in one call, so that the final loss does not depend on timing.
        let final_start = total_steps - context.schedule.blocks_per_epoch().min(FINAL_LOSS_STEPS);
        let is_final_call = self.completed_steps >= final_start;
        let end_step = if is_final_call { total_steps } else { final_start };
        let shared_inputs = &self.input_matrix.as_shared();
        let shared_outputs = &self.output_matrix.as_shared();
        // Incremented once per block. Threads write no other shared memory outside the matrices.
        let next_step = AtomicUsize::new(self.completed_steps);
        let run_worker = |[local_inputs, local_outputs]: &mut [Matrix; 2]| {
            let policy = &context.cache_policy;
            let matrices = [(shared_inputs, local_inputs), (shared_outputs, local_outputs)];
            let mut caches = matrices.map(|(shared, local)| {
                LocalRowCache::new(
                    *shared,
                    local.as_shared(),
                    policy.cached_row_count(),
                    policy.flush_threshold(),
                )
            });
            let (mut block, mut totals) = (TrainingBlock::default(), LossTotals::default());
            let mut step = next_step.fetch_add(1, Ordering::Relaxed);
            while step < end_step {
                context.sample_block(step, &mut block);
                let decay = (1.0 - step as f64 / total_steps as f64).max(1e-4) as f32;
                let learning_rate = context.settings.learning_rate * decay;
                let (loss, pair_count) = dispatch!(SIMD_LEVEL.1, simd => {
                    train_block(simd, &mut caches, &context.sign_table, &block, learning_rate)
                });
                totals.loss += loss;
                totals.pair_count += pair_count;
                let should_continue = is_final_call || Instant::now() < deadline;
                step = if should_continue {
                    next_step.fetch_add(1, Ordering::Relaxed)
                } else {
                    end_step
                };
                for cache in &mut caches {
                    if step >= end_step {
                        cache.mark_all_for_flush();
                    }
                    dispatch!(SIMD_LEVEL.1, simd => {
                        cache.flush_updates(simd, |row| policy.update_scale(row, learning_rate))
                    });
                }
            }
            totals
        };
        let worker_totals: Vec<_> = std::thread::scope(|scope| {
            let workers: Vec<_> = self
                .local_matrices
                .iter_mut()
                .map(|local| scope.spawn(|| run_worker(local)))
                .collect();
            workers
                .into_iter()
                .map(|worker| worker.join().expect("a training thread panicked"))
                .collect()
        });
        self.completed_steps = next_step.into_inner().min(end_step);
        LossTotals {
            loss: worker_totals.iter().map(|totals| totals.loss).sum(),
            pair_count: worker_totals.iter().map(|totals| totals.pair_count).sum(),
        }
    }

    /// Returns the raw bytes of the input and output matrices, to save or restore a checkpoint.
    pub fn matrix_bytes_mut(&mut self) -> [&mut [u8]; 2] {
        [self.input_matrix.as_bytes_mut(), self.output_matrix.as_bytes_mut()]
    }

    /// Returns the input vectors in row-major order.
    pub fn into_vectors(self) -> Vec<f32> {
        let Self { mut input_matrix, output_matrix, local_matrices, context, .. } = self;
        drop((output_matrix, local_matrices));
        let segment_count = 1 + usize::from(context.settings.is_backward_forward);
        let segment_width = context.settings.dim / segment_count;
        let mut vectors = vec![0.0; input_matrix.segments_mut().len() * segment_width];
        let segment_pairs = vectors.par_chunks_mut(segment_width).zip(input_matrix.segments_mut());
        segment_pairs.for_each(|(values, weights)| {
            values
                .iter_mut()
                .zip(weights)
                .for_each(|(value, weight)| *value = f32::from(*weight) / WEIGHT_SCALE);
        });
        vectors
    }
}

/// Loads the cached rows that `block` uses, and trains on it. Returns the total loss and the number
/// of positive pairs.
#[inline(always)]
pub(super) fn train_block<S: Simd>(
    simd: S,
    caches: &mut [LocalRowCache; 2],
    sign_table: &SignTable,
    block: &TrainingBlock,
    learning_rate: f32,
) -> (f64, u64) {
    let centre_words = || block.windows.iter().map(|window| window.centre_word);
    let [input_cache, output_cache] = caches;
    input_cache.load_rows(simd, centre_words());
    output_cache.load_rows(simd, centre_words().chain(block.negative_samples.iter().copied()));
    window::train_windows(simd, caches, sign_table, block, learning_rate)
}

impl TrainingContext {
    /// Fills `block` for `step`: subsamples the tokens, and samples window sizes and negatives.
    fn sample_block(&self, step: usize, block: &mut TrainingBlock) {
        let (shard_index, token_range) = self.schedule.locate_block(step);
        let Settings { window_size, negative_count, seed, .. } = self.settings;
        let mut rng = Rng::with_seed(combine_hashes(!seed, step as u64));
        let type_ids = &self.corpus.shards[shard_index].ids()[token_range];
        // The table exceeds the CPU cache. In a separate loop, the cache misses overlap.
        let entries: Vec<_> = type_ids
            .iter()
            .map(|&type_id| *self.type_entries.get(type_id as usize).unwrap_or(&(UNKNOWN_ROW, 0)))
            .collect();
        block.windows.resize(type_ids.len() + 1, Window::default());
        let (mut kept_count, mut paragraph_start) = (0, 0);
        let tokens = type_ids.iter().zip(&entries).chain([(&PARAGRAPH_END_ID, &(UNKNOWN_ROW, 0))]);
        for (&type_id, &(centre_word, keep_threshold)) in tokens {
            let [subsample_bits, size_bits] = split_u64(rng.u64(..));
            let sampled_size = 1 + ((u64::from(size_bits) * window_size as u64) >> 32) as usize;
            block.windows[kept_count] = Window {
                centre_word,
                left_size: sampled_size.min(kept_count - paragraph_start) as u16,
                right_size: sampled_size as u16,
            };
            if type_id == PARAGRAPH_END_ID {
                let reversed_windows = block.windows[paragraph_start..kept_count].iter_mut().rev();
                for (window, following_words) in reversed_windows.zip(0..window_size as u16) {
                    window.right_size = window.right_size.min(following_words);
                }
                paragraph_start = kept_count;
            } else {
                kept_count += usize::from(subsample_bits < keep_threshold);
            }
        }
        block.windows.truncate(kept_count);
        block.negative_count = negative_count;
        block.negative_stride = 2 * window_size + 1;
        block.dither_seed = rng.u64(..);
        let sample_count = block.required_sample_count();
        block.negative_samples.clear();
        block
            .negative_samples
            .extend((0..sample_count).map(|_| self.sampler.sample_word(rng.u64(..))));
    }
}

/// Returns the low and the high 32 bits.
fn split_u64(bits: u64) -> [u32; 2] {
    [bits as u32, (bits >> 32) as u32]
}
