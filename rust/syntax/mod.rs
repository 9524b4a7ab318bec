//! Rule-based shallow parser over POS tags, used by word sketches and feature extraction.

mod clause;
mod lexical_classes;
mod parser;
mod phrasal;
mod relation;

pub use clause::Clause;
pub use parser::ShallowParser;
pub use relation::Relation;
