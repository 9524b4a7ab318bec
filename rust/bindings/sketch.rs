use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use super::{
    Array,
    corpus::{Corpus, join_lines},
    with_immediate_purge,
};
use crate::sketch;

/// Counts the grammatical relations in `corpus`, and computes their association scores.
#[pyclass(module = "cpa._core")]
pub struct SketchBuilder(sketch::SketchBuilder);

#[pymethods]
impl SketchBuilder {
    #[new]
    fn new(py: Python, corpus: &Corpus) -> Self {
        Self(py.detach(|| sketch::SketchBuilder::new(corpus.0.clone())))
    }

    /// Counts the relations in the shards whose indices are in `shards`.
    fn add(&mut self, py: Python, shards: Vec<usize>) {
        py.detach(|| self.0.add_shards(&shards));
    }

    /// Returns the newline-terminated headwords, and the CSR offsets, contexts, scores and counts.
    fn finish<'py>(
        &mut self,
        py: Python<'py>,
    ) -> (String, Array<'py, u64>, Array<'py, u32>, Array<'py, f32>, Array<'py, u32>) {
        let sketch::AssociationMatrix { offsets, contexts, scores, counts } =
            py.detach(|| with_immediate_purge(|| self.0.finish()));
        (
            join_lines(&self.0.headwords),
            offsets.into_pyarray(py),
            contexts.into_pyarray(py),
            scores.into_pyarray(py),
            counts.into_pyarray(py),
        )
    }
}

/// Queries the arrays from `SketchBuilder.finish`. `starts` holds the CSR offsets.
#[pyclass(frozen, module = "cpa._core")]
pub struct Thesaurus {
    offsets: Py<PyArray1<u64>>,
    contexts: Py<PyArray1<u32>>,
    scores: Py<PyArray1<f32>>,
}

impl Thesaurus {
    /// Borrows the arrays as a thesaurus, and runs `query` on it with the GIL released.
    fn run_query<R: Send>(
        &self,
        py: Python,
        query: impl FnOnce(sketch::Thesaurus) -> R + Send,
    ) -> PyResult<R> {
        let (offsets, contexts, scores) = (
            self.offsets.bind(py).readonly(),
            self.contexts.bind(py).readonly(),
            self.scores.bind(py).readonly(),
        );
        let thesaurus = sketch::Thesaurus {
            offsets: offsets.as_slice()?,
            contexts: contexts.as_slice()?,
            scores: scores.as_slice()?,
        };
        Ok(py.detach(|| query(thesaurus)))
    }
}

#[pymethods]
impl Thesaurus {
    #[new]
    fn new(
        starts: Py<PyArray1<u64>>,
        contexts: Py<PyArray1<u32>>,
        scores: Py<PyArray1<f32>>,
    ) -> Self {
        Self { offsets: starts, contexts, scores }
    }

    /// Returns the relation, word id and entry index of each collocate of the word id `word`.
    fn collocates(&self, py: Python, word: u32) -> PyResult<Vec<(String, u32, usize)>> {
        self.run_query(py, |thesaurus| {
            thesaurus
                .iter_collocates(word)
                .map(|collocate| {
                    (collocate.relation.name(), collocate.word_id, collocate.entry_index)
                })
                .collect()
        })
    }

    /// Returns the similarity of each pair of word ids in `firsts` and `seconds`. It is fastest
    /// when equal values in `firsts` are adjacent.
    fn similarities<'py>(
        &self,
        py: Python<'py>,
        firsts: PyReadonlyArray1<u32>,
        seconds: PyReadonlyArray1<u32>,
    ) -> PyResult<Array<'py, f32>> {
        let pairs: Vec<_> = firsts.as_slice()?.iter().zip(seconds.as_slice()?).collect();
        let similarities: Vec<_> = self.run_query(py, |thesaurus| {
            let score_group = |group: &[(&u32, &u32)]| {
                let compute_similarity = thesaurus.build_similarity_fn(*group[0].0);
                group.par_iter().map(|pair| compute_similarity(*pair.1)).collect::<Vec<_>>()
            };
            pairs.par_chunk_by(|a, b| a.0 == b.0).flat_map_iter(score_group).collect()
        })?;
        Ok(similarities.into_pyarray(py))
    }
}
