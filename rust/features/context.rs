//! The feature block `context`: the context vectors of Do and Pustejovsky, section 5.2.

use super::occurrences::{Occurrence, OccurrenceBatch};
use crate::{matrix_view::MatrixView, simd::add_scaled};

/// Writes to `output` the sum of the vectors of the node and of `window_size` words on each side.
///
/// `vectors` has one row per type. If `is_crossed`, a word left of the node adds only the right
/// half of its vector, to the left half of `output`, and vice versa.
#[inline(always)]
pub fn compute_context_vector(
    batch: &OccurrenceBatch,
    occurrence: Occurrence,
    vectors: MatrixView,
    window_size: usize,
    is_crossed: bool,
    output: &mut [f32],
) {
    let (width, half_width) = (vectors.width, vectors.width / 2);
    let (left_columns, right_columns) =
        if is_crossed { (0..half_width, half_width..width) } else { (0..width, 0..width) };
    output.copy_from_slice(vectors.row(occurrence.verb_type_id as usize));
    for index in batch.take_words(batch.iter_left(occurrence), window_size) {
        let vector = vectors.row(batch.masked_type_id(occurrence, index) as usize);
        add_scaled(&mut output[left_columns.clone()], 1.0, &vector[right_columns.clone()]);
    }
    for index in batch.take_words(batch.iter_right(occurrence), window_size) {
        let vector = vectors.row(batch.masked_type_id(occurrence, index) as usize);
        add_scaled(&mut output[right_columns.clone()], 1.0, &vector[left_columns.clone()]);
    }
}
