//! Skip-gram with negative sampling (SG), and its backward-forward variant (SG-BF).

mod cache_policy;
mod fixed_point;
mod kernel;
mod matrix;
mod row_cache;
mod sampler;
mod schedule;
mod settings;
#[cfg(test)]
mod tests;
mod trainer;
mod window;

pub use settings::Settings;
pub use trainer::{LossTotals, Trainer};
