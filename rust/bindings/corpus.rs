use std::{path::PathBuf, sync::Arc};

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::{
    corpus,
    text::{StringInterner, Tag, TokenTypeTable},
};

/// Merges the token type tables of separately tagged shards.
#[pyclass(module = "cpa._core")]
#[derive(Default)]
pub struct TypeTable(TokenTypeTable);

#[pymethods]
impl TypeTable {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Merges `table` into this one, and returns the merged id of each of its type ids.
    fn merge<'py>(&mut self, py: Python<'py>, table: &str) -> PyResult<Bound<'py, PyArray1<u32>>> {
        Ok(py.detach(|| self.0.merge_tsv(table))?.into_pyarray(py))
    }

    fn table(&self, py: Python) -> String {
        py.detach(|| self.0.to_tsv())
    }

    /// Returns the number of tokens that are words or untagged, which is the trainer's input size.
    fn words(&self) -> u64 {
        let word_type_ids =
            self.0.ids().filter(|&id| self.0.tag(id) == Tag::None || self.0.is_word(id));
        word_type_ids.map(|id| self.0.counts[id as usize]).sum()
    }
}

#[pyclass(frozen, module = "cpa._core")]
pub struct Corpus(pub Arc<corpus::Corpus>);

type VocabularyData<'py> = (String, Bound<'py, PyArray1<u64>>, Bound<'py, PyArray1<u32>>);

#[pymethods]
impl Corpus {
    #[new]
    fn new(py: Python, table: &str, shards: Vec<PathBuf>) -> PyResult<Self> {
        Ok(Self(Arc::new(py.detach(|| corpus::Corpus::open(table, &shards))?)))
    }

    /// Returns up to `most` words in descending order of frequency, one per line, with their counts
    /// and the row of each token type.
    fn vocabulary<'py>(&self, py: Python<'py>, most: usize) -> VocabularyData<'py> {
        let types = &self.0.types;
        let make_key = |type_id| corpus::Vocabulary::make_training_key(types, type_id);
        let (words, word_counts, type_rows) =
            py.detach(|| corpus::Vocabulary::select_most_frequent(types, most, make_key));
        (join_lines(&words), word_counts.into_pyarray(py), type_rows.into_pyarray(py))
    }
}

/// Returns `numbers[id]` for each id in `ids`.
#[pyfunction]
pub fn renumbered<'py>(
    py: Python<'py>,
    ids: PyReadonlyArray1<u32>,
    numbers: PyReadonlyArray1<u32>,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let (ids, id_map) = (ids.as_slice()?, numbers.as_slice()?);
    let mapped_ids: Vec<_> = py.detach(|| ids.iter().map(|&id| id_map[id as usize]).collect());
    Ok(mapped_ids.into_pyarray(py))
}

/// Concatenates `words`, with a newline after each.
pub fn join_lines(words: &StringInterner) -> String {
    words.iter().flat_map(|word| [word, "\n"]).collect()
}
