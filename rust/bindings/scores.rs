use half::{f16, slice::HalfFloatSliceExt};
use numpy::{
    IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2,
    PyUntypedArrayMethods,
};
use pyo3::{prelude::*, pybacked::PyBackedStr};
use rayon::prelude::*;

use super::{Array, rows};
use crate::{
    features::pooled,
    score::{knn_similarity::compute_knn_similarity, linear, nearest},
    simd::dispatch_simd,
    text::{combine_hashes, hash},
};

/// Adds to each row of `scores` the dot products of that row of `features` with its verb's weights.
///
/// `verbs` holds each line's verb id. Verb `v` has rows `columns[v]..columns[v + 1]` of `weights`,
/// one per class.
#[pyfunction]
pub fn add_dense_scores(
    py: Python,
    mut scores: PyReadwriteArray2<f32>,
    verbs: PyReadonlyArray1<i64>,
    columns: PyReadonlyArray1<i64>,
    features: PyReadonlyArray2<f32>,
    weights: PyReadonlyArray2<f32>,
) -> PyResult<()> {
    let max_class_count = scores.shape()[1];
    let (verb_ids, label_offsets) = (verbs.as_slice()?, columns.as_slice()?);
    let (scores, features, weights) = (scores.as_slice_mut()?, rows(&features)?, rows(&weights)?);
    py.detach(|| {
        dispatch_simd(
            #[inline(always)]
            || {
                let lines = scores.chunks_mut(max_class_count).zip(verb_ids);
                for (line_index, (line_scores, &verb_id)) in lines.enumerate() {
                    let first_row = label_offsets[verb_id as usize] as usize;
                    let end_row = label_offsets[verb_id as usize + 1] as usize;
                    linear::add_dense_scores(
                        &mut line_scores[..end_row - first_row],
                        features.row(line_index),
                        weights,
                        first_row,
                    );
                }
            },
        );
    });
    Ok(())
}

/// Hashed features or their weights, in CSR form: row offsets, keys and values.
type HashedRows<'py> =
    (PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, f32>);

/// Adds to each row of `scores` the products of its hashed `features` with its verb's weights.
///
/// `verbs` holds each line's verb id. Verb `v` has `columns[v + 1] - columns[v]` classes, and its
/// row of `weights` has that many values per key.
#[pyfunction]
pub fn add_sparse_scores(
    py: Python,
    mut scores: PyReadwriteArray2<f32>,
    verbs: PyReadonlyArray1<i64>,
    columns: PyReadonlyArray1<i64>,
    features: HashedRows,
    weights: HashedRows,
) -> PyResult<()> {
    let max_class_count = scores.shape()[1];
    let (verb_ids, label_offsets) = (verbs.as_slice()?, columns.as_slice()?);
    let (feature_offsets, feature_keys, feature_values) =
        (features.0.as_slice()?, features.1.as_slice()?, features.2.as_slice()?);
    let (key_offsets, weight_keys, mut remaining_weights) =
        (weights.0.as_slice()?, weights.1.as_slice()?, weights.2.as_slice()?);
    let scores = scores.as_slice_mut()?;
    let to_range = |bounds: &[i64]| bounds[0] as usize..bounds[1] as usize;
    py.detach(|| {
        let take_verb_weights = |(key_bounds, label_bounds): (&[i64], &[i64])| {
            let keys = &weight_keys[to_range(key_bounds)];
            let class_count = to_range(label_bounds).len();
            let weights;
            (weights, remaining_weights) = remaining_weights.split_at(keys.len() * class_count);
            (linear::SparseWeights { keys, weights }, class_count)
        };
        let weights_by_verb: Vec<_> =
            key_offsets.windows(2).zip(label_offsets.windows(2)).map(take_verb_weights).collect();
        let lines =
            scores.chunks_mut(max_class_count).zip(verb_ids).zip(feature_offsets.windows(2));
        dispatch_simd(
            #[inline(always)]
            || {
                for ((line_scores, &verb_id), feature_bounds) in lines {
                    let (verb_weights, class_count) = weights_by_verb[verb_id as usize];
                    verb_weights.add_scores(
                        &mut line_scores[..class_count],
                        &feature_keys[to_range(feature_bounds)],
                        &feature_values[to_range(feature_bounds)],
                    );
                }
            },
        );
    });
    Ok(())
}

/// Returns the k-NN similarity of each embedding in `lines` to its group's reference embeddings.
///
/// `groups` holds each line's group id. Group `g` has rows `starts[g]..starts[g + 1]` of
/// `landmarks`, which are unit vectors stored as `f16` bit patterns.
#[pyfunction]
pub fn closeness<'py>(
    lines: PyReadonlyArray2<'py, f32>,
    groups: PyReadonlyArray1<i64>,
    starts: PyReadonlyArray1<i64>,
    landmarks: PyReadonlyArray2<u16>,
) -> PyResult<Array<'py, f32>> {
    let (py, embeddings) = (lines.py(), rows(&lines)?);
    let (group_ids, group_offsets) = (groups.as_slice()?, starts.as_slice()?);
    let references = bytemuck::cast_slice::<u16, f16>(landmarks.as_slice()?);
    let mut similarities = vec![0.0; group_ids.len()];
    py.detach(|| {
        let value_offset =
            |group_id: i64| group_offsets[group_id as usize] as usize * embeddings.width;
        let mut line_indices: Vec<_> = (0..group_ids.len()).collect();
        line_indices.sort_unstable_by_key(|&line_index| group_ids[line_index]);
        for group_lines in line_indices.chunk_by(|&a, &b| group_ids[a] == group_ids[b]) {
            let group_id = group_ids[group_lines[0]];
            let group_references =
                references[value_offset(group_id)..value_offset(group_id + 1)].to_f32_vec();
            dispatch_simd(
                #[inline(always)]
                || {
                    for &line_index in group_lines {
                        similarities[line_index] =
                            compute_knn_similarity(embeddings.row(line_index), &group_references);
                    }
                },
            );
        }
    });
    Ok(similarities.into_pyarray(py))
}

/// Returns, for each of `queries`, the `k` most similar rows of `matrix` as `(row, cosine)`.
#[pyfunction]
pub fn top_k(
    py: Python,
    matrix: PyReadonlyArray2<f32>,
    queries: PyReadonlyArray2<f32>,
    k: usize,
) -> PyResult<Vec<Vec<(u32, f32)>>> {
    let (matrix, queries) = (rows(&matrix)?, rows(&queries)?);
    Ok(py.detach(|| nearest::find_top_k(matrix, queries, k)))
}

/// Converts `matrix` to `f16`, and returns the bit patterns.
#[pyfunction]
pub fn to_half<'py>(matrix: PyReadonlyArray2<'py, f32>) -> PyResult<Bound<'py, PyArray2<u16>>> {
    let bits = PyArray2::<u16>::zeros(matrix.py(), matrix.dims(), false);
    bytemuck::cast_slice_mut::<u16, f16>(bits.readwrite().as_slice_mut()?)
        .convert_from_f32_slice(rows(&matrix)?.values);
    Ok(bits)
}

/// Returns the rows of `bits`, a matrix of `f16` bit patterns, at the indices `which`, as `f32`.
/// A negative index gives a row of zeros.
#[pyfunction]
pub fn take_rows<'py>(
    bits: PyReadonlyArray2<'py, u16>,
    which: PyReadonlyArray1<i32>,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (py, width, row_indices) = (bits.py(), bits.shape()[1], which.as_slice()?);
    let half_values = bytemuck::cast_slice::<u16, f16>(bits.as_slice()?);
    let output = PyArray2::zeros(py, [row_indices.len(), width], false);
    let mut write_guard = output.readwrite();
    let output_values = write_guard.as_slice_mut()?;
    py.detach(|| {
        let row_pairs = row_indices.iter().zip(output_values.chunks_mut(width));
        for (&row, output_row) in row_pairs.filter(|(row, _)| **row >= 0) {
            half_values[row as usize * width..][..width].convert_to_f32_slice(output_row);
        }
    });
    drop(write_guard);
    Ok(output)
}

#[pyfunction]
pub fn standardize(
    py: Python,
    mut vectors: PyReadwriteArray2<f32>,
    centre: PyReadonlyArray1<f32>,
) -> PyResult<()> {
    let (vectors, centre) = (vectors.as_slice_mut()?, centre.as_slice()?);
    py.detach(|| {
        dispatch_simd(
            #[inline(always)]
            || pooled::centre_and_normalize_rows(vectors, centre),
        )
    });
    Ok(())
}

/// Returns a vector of `dim` uniform values in [-1, 1] for each of `words`, determined by the word
/// and `seed`. The empty string gets a zero vector.
#[pyfunction]
pub fn random_vectors(
    py: Python<'_>,
    words: Vec<PyBackedStr>,
    dim: usize,
    seed: u64,
) -> PyResult<Bound<'_, PyArray2<f32>>> {
    let vectors = PyArray2::<f32>::zeros(py, [words.len(), dim], false);
    let mut values = vectors.readwrite();
    values.as_slice_mut()?.par_chunks_mut(dim.max(1)).zip(&words).for_each(|(vector, word)| {
        let word_key = combine_hashes(seed, hash(word));
        let scale = f32::from(!word.is_empty()) / i32::MAX as f32;
        for (index, value) in vector.iter_mut().enumerate() {
            let random_bits = combine_hashes(combine_hashes(index as u64, word_key), word_key);
            *value = (random_bits >> 32) as i32 as f32 * scale;
        }
    });
    Ok(vectors)
}

/// Formats each row of `matrix` as a line of text that starts with its entry in `names`.
#[pyfunction]
pub fn rows_as_text(
    py: Python,
    names: Vec<String>,
    matrix: PyReadonlyArray2<f32>,
) -> PyResult<Vec<u8>> {
    let matrix = rows(&matrix)?;
    Ok(py.detach(|| matrix.to_text(&names)))
}
