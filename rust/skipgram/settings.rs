//! Training hyperparameters.

#[derive(Clone, Copy)]
pub struct Settings {
    /// Selects SG-BF, which splits each vector into a left and a right half.
    pub is_backward_forward: bool,
    pub dim: usize,
    /// Maximum number of context words on each side of the centre word.
    pub window_size: usize,
    /// Negative samples per window.
    pub negative_count: usize,
    /// Initial learning rate, which decays linearly.
    pub learning_rate: f32,
    pub epoch_count: usize,
    /// Relative frequency threshold for subsampling frequent words. Zero disables subsampling.
    pub subsample_threshold: f64,
    pub seed: u64,
}
