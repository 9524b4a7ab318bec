//! Concordance lines from a prepared corpus.

mod lines;
mod search;
mod spacing;

pub use lines::{ConcordanceLine, LineOptions, build_lines};
pub use search::VerbSearch;
pub use spacing::compute_spacing_bitmap;
