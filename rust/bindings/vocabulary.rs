use pyo3::prelude::*;

use crate::{corpus, text::Tag};

#[pyclass(frozen, module = "cpa._core")]
pub struct Vocabulary(pub corpus::Vocabulary);

#[pymethods]
impl Vocabulary {
    #[new]
    fn new(py: Python, words: &str, is_tagged: bool) -> Self {
        Self(
            py.detach(|| {
                corpus::Vocabulary::new(words.split_terminator('\n').collect(), is_tagged)
            }),
        )
    }

    /// Returns the row of `word` with the Penn tag `tag`, falling back to its most frequent entry.
    #[pyo3(signature = (word, tag = ""))]
    fn row(&self, word: &str, tag: &str) -> Option<u32> {
        self.0.find_row(word, Tag::parse(tag))
    }

    fn word(&self, row: u32) -> &str {
        self.0.words.get(row)
    }
}
