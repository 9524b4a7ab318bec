//! A thread's view of a matrix, with thread-local copies of the most frequent words' rows.
//!
//! Without the copies, cores would contend for those rows' cache lines. A row is loaded before the
//! first block that uses it, and flushed after the block in which it reaches the flush threshold.

use fearless_simd::prelude::*;

use super::{
    fixed_point::{Q15_SCALE, mul_q15},
    matrix::{RowPtr, SharedMatrix},
};

/// Prefetch distance, in rows, when loading and flushing.
const PREFETCH_DISTANCE: usize = 4;

/// A write-back cache of the first `cached_row_count` rows of a shared matrix.
pub struct LocalRowCache<'a> {
    pub shared: SharedMatrix<'a>,
    /// The working copies, then their snapshots from load time, then one scratch row.
    local: SharedMatrix<'a>,
    cached_row_count: u32,
    /// Uses of each cached row since it was loaded. The last entry counts all uncached rows.
    use_counts: Vec<u64>,
    flush_threshold: u64,
    /// The rows that the next call to `flush_updates` writes back.
    flush_queue: Vec<u32>,
}

impl<'a> LocalRowCache<'a> {
    /// Returns the row count that the `local` matrix needs to cache `cached_row_count` rows.
    pub fn local_row_count(cached_row_count: usize) -> usize {
        2 * cached_row_count + 1
    }

    pub fn new(
        shared: SharedMatrix<'a>,
        local: SharedMatrix<'a>,
        cached_row_count: usize,
        flush_threshold: u64,
    ) -> Self {
        assert!(shared.padded_width == local.padded_width);
        let mut use_counts = vec![0; cached_row_count];
        // Starting at the threshold, the uncached rows' counter never triggers a load or a flush.
        use_counts.push(flush_threshold);
        Self {
            shared,
            local,
            cached_row_count: cached_row_count as u32,
            use_counts,
            flush_threshold,
            flush_queue: Vec::new(),
        }
    }

    /// Returns a pointer to the working copy of `row` if it is cached, or else to the shared row.
    #[inline(always)]
    pub fn row_ptr(&self, row: u32) -> RowPtr<'a> {
        let is_cached = row < self.cached_row_count;
        let working_copy = self.local.segment_ptr(row.min(self.cached_row_count), 0);
        std::hint::select_unpredictable(is_cached, working_copy, self.shared.segment_ptr(row, 0))
    }

    /// Returns a pointer to a placeholder row for padding and masked outputs.
    #[inline(always)]
    pub fn scratch_row_ptr(&self) -> RowPtr<'a> {
        self.local.segment_ptr(2 * self.cached_row_count, 0)
    }

    /// Counts one use for each item of `used_rows`, and loads the cached rows that are not loaded.
    #[inline(always)]
    pub fn load_rows<S: Simd>(&mut self, simd: S, used_rows: impl Iterator<Item = u32>) {
        let mut rows_to_load = Vec::new();
        used_rows.for_each(|row| {
            let use_count = &mut self.use_counts[row.min(self.cached_row_count) as usize];
            *use_count += 1;
            if *use_count == 1 {
                rows_to_load.push(row);
            }
            if *use_count == self.flush_threshold {
                self.flush_queue.push(row);
            }
        });
        for (index, &row) in rows_to_load.iter().enumerate() {
            let prefetch_row = rows_to_load.get(index + PREFETCH_DISTANCE);
            for ([shared, working_copy, snapshot], prefetch_ptrs) in
                self.segment_ptrs(row, prefetch_row)
            {
                for offset in (0..self.local.padded_width).step_by(S::i16s::LEN) {
                    prefetch_ptrs.iter().for_each(|ptr| ptr.prefetch(offset));
                    // SAFETY: both matrices have this padded width, a multiple of the lane count.
                    unsafe {
                        let weights = shared.load(simd, offset);
                        working_copy.store::<S>(offset, weights);
                        snapshot.store::<S>(offset, weights);
                    }
                }
            }
        }
    }

    /// Queues every loaded row for the next flush, even if it is below the flush threshold.
    pub fn mark_all_for_flush(&mut self) {
        self.flush_queue =
            (0..self.cached_row_count).filter(|&row| self.use_counts[row as usize] > 0).collect();
    }

    /// Writes back each queued row: `shared += update_scale(row) × (working_copy - snapshot)`.
    #[inline(always)]
    pub fn flush_updates<S: Simd>(&mut self, simd: S, update_scale: impl Fn(usize) -> f32) {
        let rows_to_flush = std::mem::take(&mut self.flush_queue);
        for (index, &row) in rows_to_flush.iter().enumerate() {
            self.use_counts[row as usize] = 0;
            // A scale of 1 saturates to 32767 / 32768, which the product's rounding absorbs.
            let scale_q15 = S::i16s::splat(simd, (update_scale(row as usize) * Q15_SCALE) as i16);
            let prefetch_row = rows_to_flush.get(index + PREFETCH_DISTANCE);
            for ([shared, working_copy, snapshot], prefetch_ptrs) in
                self.segment_ptrs(row, prefetch_row)
            {
                for offset in (0..self.local.padded_width).step_by(S::i16s::LEN) {
                    prefetch_ptrs.iter().for_each(|ptr| ptr.prefetch(offset));
                    // SAFETY: both matrices have this padded width, a multiple of the lane count.
                    unsafe {
                        let delta = working_copy
                            .load(simd, offset)
                            .saturating_sub(snapshot.load(simd, offset));
                        let scaled_delta = mul_q15(simd, delta, scale_q15);
                        let updated = shared.load(simd, offset).saturating_add(scaled_delta);
                        shared.store::<S>(offset, updated);
                    }
                }
            }
        }
    }

    /// Yields, for each segment, the `[shared, working_copy, snapshot]` pointers of `row` and of
    /// `prefetch_row`, which defaults to `row`.
    #[inline(always)]
    fn segment_ptrs(
        &self,
        row: u32,
        prefetch_row: Option<&u32>,
    ) -> impl Iterator<Item = ([RowPtr<'a>; 3], [RowPtr<'a>; 3])> {
        let &Self { shared, local, cached_row_count, .. } = self;
        let prefetch_row = *prefetch_row.unwrap_or(&row);
        (0..local.segment_count).map(move |segment| {
            let get_ptrs = |row| {
                [
                    shared.segment_ptr(row, segment),
                    local.segment_ptr(row, segment),
                    local.segment_ptr(cached_row_count + row, segment),
                ]
            };
            (get_ptrs(row), get_ptrs(prefetch_row))
        })
    }
}
