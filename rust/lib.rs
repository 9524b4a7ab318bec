//! The native core of the `cpa` Python package: token processing and vector arithmetic.
//!
//! Each module depends only on those declared before it, and only `bindings` depends on PyO3.

pub mod error;

pub mod matrix_view;

pub mod simd;

pub mod text;

pub mod corpus;

pub mod skipgram;

pub mod syntax;

pub mod sketch;

pub mod features;
pub mod kwic;

pub mod score;

#[cfg(feature = "python")]
mod bindings;

/// Returns a proptest configuration with a fixed seed, so that every run tests the same cases.
#[cfg(test)]
fn make_seeded_config() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
