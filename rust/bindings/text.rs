use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::{prelude::*, pybacked::PyBackedStr};

use crate::{
    error::{Error, Result},
    text::{self, Tag, capitals, sentences},
};

#[pyclass(frozen, module = "cpa._core")]
pub struct Tokens(pub text::Tokens);

#[pymethods]
impl Tokens {
    #[staticmethod]
    fn from_split(py: Python, text: &[u8]) -> Result<Self> {
        py.detach(|| Ok(Self(text::Tokens::from_pretokenized(decode_utf8(text)?))))
    }

    #[staticmethod]
    fn from_tagged(py: Python, rows: &str) -> Self {
        Self(py.detach(|| text::Tokens::from_tagged(rows)))
    }

    fn ids<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<u32>> {
        PyArray1::from_slice(py, &self.0.ids)
    }

    fn table(&self, py: Python) -> String {
        py.detach(|| self.0.types.to_tsv())
    }

    /// Returns a bitset with one bit per token, set if the token directly follows the previous one
    /// in its paragraph. `texts` has one text per paragraph.
    fn glue<'py>(&self, py: Python<'py>, texts: Vec<PyBackedStr>) -> Bound<'py, PyArray1<u8>> {
        py.detach(|| crate::kwic::compute_spacing_bitmap(&self.0, &texts)).into_pyarray(py)
    }

    /// Returns the start and end of each token in characters, and its Penn tag. `texts` has one
    /// text per paragraph. A paragraph end has an empty tag.
    fn spans(&self, texts: Vec<PyBackedStr>) -> Vec<(u32, u32, &'static str)> {
        let tags = self.0.ids.iter().map(|&id| self.0.types.tag(id).name());
        self.0
            .spans(&texts)
            .into_iter()
            .zip(tags)
            .map(|((start, end), tag)| (start, end, tag))
            .collect()
    }
}

#[pyclass(frozen, module = "cpa._core")]
pub struct Tagger(text::Tagger);

#[pymethods]
impl Tagger {
    #[new]
    fn new(
        py: Python,
        weights: PyReadonlyArray1<i16>,
        taught: &str,
        rules: &str,
    ) -> PyResult<Self> {
        let weights = weights.as_slice()?;
        Ok(Self(py.detach(|| text::Tagger::new(weights, taught, rules))?))
    }

    #[staticmethod]
    fn learn<'py>(py: Python<'py>, sample: &Tokens) -> Bound<'py, PyArray1<i16>> {
        py.detach(|| text::Tagger::train(&sample.0)).into_pyarray(py)
    }

    fn tag(&self, py: Python, paragraphs: Vec<PyBackedStr>) -> Tokens {
        Tokens(py.detach(|| self.0.tag(paragraphs.iter().map(|paragraph| &**paragraph))))
    }
}

/// Returns a mapping from each Penn tag to its word class, the suffix of a `word-tag` key.
#[pyfunction]
pub fn penn_classes() -> std::collections::HashMap<&'static str, &'static str> {
    Tag::ALL[1..].iter().map(|tag| (tag.name(), tag.class())).collect()
}

/// Returns the character offset of each sentence of `text` after the first.
#[pyfunction]
pub fn find_sentence_starts(text: &str) -> Vec<usize> {
    sentences::find_sentence_char_starts(text)
}

#[pyfunction]
pub fn split_paragraphs(text: &str) -> Vec<&str> {
    sentences::split_paragraphs(text)
}

#[pyfunction]
pub fn get_title_abbreviations() -> Vec<&'static str> {
    sentences::TITLES.to_vec()
}

/// Returns `(text_index, start, end, is_sentence_initial, is_isolated)` for each word of `texts`
/// in typographic capitals. `start` and `end` are character offsets.
#[pyfunction]
pub fn find_capitalized_words(
    py: Python,
    texts: Vec<PyBackedStr>,
) -> Vec<(usize, usize, usize, bool, bool)> {
    py.detach(|| {
        let mut rows = Vec::new();
        for (text_index, text) in texts.iter().enumerate() {
            let (mut previous_end, mut end) = (0, 0);
            for word in capitals::find_capitalized_words(text) {
                let start = end + text[previous_end..word.range.start].chars().count();
                previous_end = word.range.end;
                end = start + text[word.range].chars().count();
                rows.push((text_index, start, end, word.is_sentence_initial, word.is_isolated));
            }
        }
        rows
    })
}

#[pyfunction]
pub fn wiki_articles(py: Python, xml: &[u8], title_mark: &str) -> PyResult<String> {
    Ok(py.detach(|| text::wiki::extract_articles(decode_utf8(xml)?, title_mark))?)
}

/// Validates `bytes` as UTF-8. Decoding in Python would hold the GIL and block other threads.
fn decode_utf8(bytes: &[u8]) -> Result<&str> {
    simdutf8::basic::from_utf8(bytes)
        .map_err(|_| Error::InvalidInput("the text is not UTF-8".into()))
}
