//! A prepared corpus, and the vocabulary of word vectors.

mod shards;
mod vocabulary;

pub use shards::{Corpus, Shard};
pub use vocabulary::{UNKNOWN_ROW, Vocabulary, word_tag};
