//! Exact top-k cosine search over a borrowed matrix.

use rayon::prelude::*;

use crate::{
    matrix_view::MatrixView,
    simd::{dispatch_simd, dot},
};

/// Queries that are scored in one pass over the matrix.
const QUERY_BATCH_SIZE: usize = 32;

/// Returns, for each query, the `k` most similar rows of `matrix` as `(row, cosine)`, best first.
pub fn find_top_k(matrix: MatrixView, queries: MatrixView, k: usize) -> Vec<Vec<(u32, f32)>> {
    let batches = queries.values.par_chunks(QUERY_BATCH_SIZE * queries.width);
    batches
        .flat_map_iter(|batch| {
            dispatch_simd(
                #[inline(always)]
                || search_batch(matrix, batch, k),
            )
        })
        .collect()
}

#[inline(always)]
fn search_batch(matrix: MatrixView, queries: &[f32], k: usize) -> Vec<Vec<(u32, f32)>> {
    let inverse_norm = |vector: &[f32]| dot(vector, vector).sqrt().max(f32::MIN_POSITIVE).recip();
    let queries: Vec<_> =
        queries.chunks(matrix.width).map(|query| (query, inverse_norm(query))).collect();
    let mut neighbour_lists = vec![Vec::<(u32, f32)>::new(); queries.len()];
    for (vector, row) in matrix.values.chunks(matrix.width).zip(0..) {
        let row_scale = inverse_norm(vector);
        for (&(query, query_scale), neighbours) in queries.iter().zip(&mut neighbour_lists) {
            let cosine = dot(vector, query) * row_scale * query_scale;
            if neighbours.len() < k
                || neighbours.last().is_some_and(|&(_, min_cosine)| cosine > min_cosine)
            {
                let rank = neighbours.partition_point(|&(_, other_cosine)| other_cosine >= cosine);
                neighbours.insert(rank, (row, cosine));
                neighbours.truncate(k);
            }
        }
    }
    neighbour_lists
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::make_seeded_config())]
    #[test]
    fn find_top_k_matches_full_sort(width in 2usize..40, seed: u64, k in 1usize..30) {
        const ROW_COUNT: usize = 20;
        let mut rng = fastrand::Rng::with_seed(seed);
        let values: Vec<_> = (0..(ROW_COUNT + 1) * width).map(|_| rng.f32() - 0.5).collect();
        let (query, matrix) = values.split_at(width);
        let scalar_dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        let compute_cosine = |row: &[f32]| {
            scalar_dot(row, query) / (scalar_dot(row, row) * scalar_dot(query, query)).sqrt()
        };
        let mut expected_cosines: Vec<_> = matrix.chunks(width).map(compute_cosine).collect();
        expected_cosines.sort_by(|a, b| b.total_cmp(a));
        let neighbours =
            &find_top_k(MatrixView { values: matrix, width }, MatrixView { values: query, width }, k)[0];
        proptest::prop_assert_eq!(neighbours.len(), k.min(ROW_COUNT));
        for (&(_, actual), expected) in neighbours.iter().zip(expected_cosines) {
            proptest::prop_assert!((actual - expected).abs() < 1e-5);
        }
    }
}
