//! Scoring kernels: linear pattern scores, k-NN similarity and nearest-neighbour search.

pub mod knn_similarity;
pub mod linear;
pub mod nearest;
