//! Word sketches: the grammatical relations in a corpus, and a distributional thesaurus over them.

mod counts;
mod thesaurus;

pub use counts::format_headword;
pub use thesaurus::{AssociationMatrix, Collocate, SketchBuilder, Thesaurus};
