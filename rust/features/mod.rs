//! Feature extraction, phrase matching and near-duplicate detection for verb occurrences.

pub mod context;
pub mod cues;
pub mod duplicates;
mod occurrences;
pub mod phrases;
pub mod pooled;
#[cfg(test)]
mod tests;
mod type_hashes;

pub use occurrences::{Occurrence, OccurrenceBatch, TargetVerbs};
