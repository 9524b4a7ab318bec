//! The k-nearest-neighbour similarity of an embedding to a set of reference embeddings.

use crate::simd::dot;

const NEIGHBOUR_COUNT: usize = 3;

/// Returns the mean cosine between `embedding` and its `NEIGHBOUR_COUNT` nearest `references`, or
/// NaN if there are none. `references` holds unit vectors in row-major order.
#[inline(always)]
pub fn compute_knn_similarity(embedding: &[f32], references: &[f32]) -> f32 {
    let mut top_products = [f32::NEG_INFINITY; NEIGHBOUR_COUNT];
    for reference in references.chunks(embedding.len()) {
        let mut product = dot(embedding, reference);
        // Branchless insertion into the descending array.
        for top_product in &mut top_products {
            (*top_product, product) = (top_product.max(product), top_product.min(product));
        }
    }
    let neighbour_count = NEIGHBOUR_COUNT.min(references.len() / embedding.len());
    let mean_product = top_products[..neighbour_count].iter().sum::<f32>() / neighbour_count as f32;
    mean_product / dot(embedding, embedding).sqrt().max(1e-20)
}
