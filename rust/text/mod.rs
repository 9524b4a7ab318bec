//! Text processing: markup removal, sentence splitting, tokenization and part-of-speech tagging.

pub mod capitals;
mod interner;
mod lemmatizer;
pub mod sentences;
mod string_key;
mod tag;
mod tagger;
mod tokenizer;
mod tokens;
mod type_table;
pub mod wiki;

pub use interner::{StringInterner, combine_hashes, hash};
pub use tag::Tag;
pub use tagger::Tagger;
pub use tokens::{PARAGRAPH_END_ID, Tokens};
pub use type_table::{TokenType, TokenTypeTable};
