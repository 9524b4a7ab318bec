//! Decides which rows each thread caches, when it flushes them, and how it scales their updates.

use super::settings::Settings;

/// Cached weights per matrix, summed over all threads. The limit keeps them in the CPU cache.
const TOTAL_CACHED_WEIGHT_BUDGET: usize = 5_000_000;
/// Lower bound on a thread's budget: the most frequent rows are worth caching at any thread count.
const MIN_CACHED_WEIGHT_BUDGET_PER_THREAD: usize = 300_000;
/// Uses of a row that trigger a flush, summed over all threads.
const TOTAL_FLUSH_THRESHOLD: usize = 32;
/// Minimum effective uses (uses in the run × update scale) of a cached row. Caching delays updates,
/// which measurably harms rows with fewer.
const MIN_EFFECTIVE_USES: f32 = 1000.0;
/// Raises the minimum effective uses by this value × (1 - update scale)².
const UPDATE_SCALE_PENALTY: f32 = 15_000.0;
/// Approximate fraction of the distance to its optimum that one pair moves a row, divided by the
/// learning rate.
const CURVATURE: f32 = 0.4;
/// Upper bound on the sum of all threads' updates to a row, as a multiple of the row's distance
/// from its optimum. Delayed updates diverge above π/2.
const MAX_COMBINED_STEP: f32 = 1.5;

pub struct RowCachePolicy {
    /// Corpus frequencies of the words whose rows are cached, which are the most frequent words.
    cached_word_counts: Vec<u64>,
    /// Approximate training pairs per block that involve a word, per occurrence in the corpus.
    pairs_per_occurrence: f32,
    thread_count: usize,
}

impl RowCachePolicy {
    /// Creates the policy for `word_counts`, which must be in descending order.
    pub fn new(
        word_counts: &[u64],
        settings: Settings,
        blocks_per_epoch: usize,
        thread_count: usize,
    ) -> Self {
        let pairs_per_window = (settings.window_size + 1) * (settings.negative_count + 1);
        let mut policy = Self {
            cached_word_counts: Vec::new(),
            pairs_per_occurrence: pairs_per_window as f32 / blocks_per_epoch as f32,
            thread_count,
        };
        let should_cache = |&word_count: &u64| {
            let use_count = word_count as f32 * settings.epoch_count as f32;
            let update_scale = policy.compute_update_scale(word_count, settings.learning_rate);
            let penalty = UPDATE_SCALE_PENALTY * (1.0 - update_scale).powi(2);
            thread_count > 1 && use_count * update_scale >= MIN_EFFECTIVE_USES + penalty
        };
        let weight_budget =
            (TOTAL_CACHED_WEIGHT_BUDGET / thread_count).max(MIN_CACHED_WEIGHT_BUDGET_PER_THREAD);
        let max_cached_rows = weight_budget / settings.dim;
        policy.cached_word_counts =
            word_counts.iter().copied().take(max_cached_rows).take_while(should_cache).collect();
        policy
    }

    pub fn cached_row_count(&self) -> usize {
        self.cached_word_counts.len()
    }

    /// Returns the number of uses after which a thread flushes a cached row.
    pub fn flush_threshold(&self) -> u64 {
        TOTAL_FLUSH_THRESHOLD.div_ceil(self.thread_count) as u64
    }

    /// Returns the factor, in (0, 1], by which a thread scales its update to `row` when flushing.
    ///
    /// Small updates are additive. A row that is in many pairs nearly reaches its optimum on each
    /// thread, so the unscaled sum would overshoot.
    pub fn update_scale(&self, row: usize, learning_rate: f32) -> f32 {
        self.compute_update_scale(self.cached_word_counts[row], learning_rate)
    }

    fn compute_update_scale(&self, word_count: u64, learning_rate: f32) -> f32 {
        let pairs_per_block = word_count as f32 * self.pairs_per_occurrence;
        let step_fraction = (pairs_per_block * learning_rate * CURVATURE).min(1.0);
        (MAX_COMBINED_STEP / (self.thread_count as f32 * step_fraction)).min(1.0)
    }
}
