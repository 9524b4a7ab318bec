//! Linear scores for many verbs at once. Each verb has a contiguous range of classes.

use crate::{matrix_view::MatrixView, simd::dot};

/// Adds the dot product of `features` and row `first_row + i` of `weights` to each `scores[i]`.
#[inline(always)]
pub fn add_dense_scores(
    scores: &mut [f32],
    features: &[f32],
    weights: MatrixView,
    first_row: usize,
) {
    for (class_index, score) in scores.iter_mut().enumerate() {
        *score += dot(features, weights.row(first_row + class_index));
    }
}

/// One verb's weights for hashed features.
#[derive(Clone, Copy)]
pub struct SparseWeights<'a> {
    /// Feature hashes in ascending order.
    pub keys: &'a [u32],
    /// A row-major matrix with one row per key and one column per class.
    pub weights: &'a [f32],
}

impl SparseWeights<'_> {
    /// Returns the index of `key` by interpolation search, which is fast because hashes are
    /// uniformly distributed. Falls back to binary search if the estimate misses.
    #[inline(always)]
    fn find_row(self, key: u32) -> Option<usize> {
        const SCAN_WIDTH: usize = 16;
        let last_row = self.keys.len().checked_sub(1)?;
        let mut estimated_row = 0;
        let mut probed_key = 0;
        for _ in 0..3 {
            let row_delta = ((i64::from(key) - probed_key) * self.keys.len() as i64) >> 32;
            estimated_row = (estimated_row as i64 + row_delta).clamp(0, last_row as i64) as usize;
            probed_key = i64::from(self.keys[estimated_row]);
        }
        let scan_start = estimated_row
            .saturating_sub(SCAN_WIDTH / 2)
            .min(self.keys.len().saturating_sub(SCAN_WIDTH));
        let row = match self.keys[scan_start..].first_chunk::<SCAN_WIDTH>() {
            Some(window) if window[0] <= key && key <= window[SCAN_WIDTH - 1] => {
                let smaller_count: u32 = window.iter().map(|&other| u32::from(other < key)).sum();
                scan_start + smaller_count as usize
            }
            _ => self.keys.partition_point(|&other| other < key),
        };
        (self.keys.get(row) == Some(&key)).then_some(row)
    }

    /// Adds each feature's value times its row of weights to `scores`. Unknown `keys` are ignored.
    ///
    /// A batch of rows is located before any is read, so that the cache misses overlap.
    #[inline(always)]
    pub fn add_scores(self, scores: &mut [f32], keys: &[u32], values: &[f32]) {
        const BATCH_SIZE: usize = 32;
        let class_count = scores.len();
        for (batch_keys, batch_values) in keys.chunks(BATCH_SIZE).zip(values.chunks(BATCH_SIZE)) {
            let mut matches = [(0, 0.0); BATCH_SIZE];
            let mut match_count = 0;
            for (&key, &value) in batch_keys.iter().zip(batch_values) {
                let row = self.find_row(key);
                matches[match_count] = (row.unwrap_or(0) * class_count, value);
                match_count += usize::from(row.is_some());
            }
            for (class_index, score) in scores.iter_mut().enumerate() {
                let products = matches[..match_count]
                    .iter()
                    .map(|&(row_offset, value)| value * self.weights[row_offset + class_index]);
                *score += products.sum::<f32>();
            }
        }
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::make_seeded_config())]
    #[test]
    fn find_row_matches_binary_search_for_any_key_distribution(
        keys in proptest::collection::btree_set(0..u32::MAX, 0..300),
        shift in 0..32,
    ) {
        let mut keys: Vec<_> = keys.into_iter().map(|key| key >> shift).collect();
        keys.dedup();
        let weights = SparseWeights { keys: &keys, weights: &[] };
        for key in keys.iter().flat_map(|&key| [key, key + 1]).chain([0, u32::MAX]) {
            assert_eq!(weights.find_row(key), keys.binary_search(&key).ok());
        }
    }
}
