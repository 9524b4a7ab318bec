use std::{collections::HashMap, path::PathBuf};

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use super::{Array, occurrences::Verbs};
use crate::kwic;

const POSITIONS_PER_TASK: usize = 1024;
/// The corpus position, verb id, left context, node and right context of a concordance line.
type LineRecord = (u64, u32, String, String, String);

/// Searches for `verbs` in the corpus with the type table `table` and the shard paths `shards`.
#[pyclass(frozen, module = "cpa._core")]
pub struct Search(kwic::VerbSearch);

#[pymethods]
impl Search {
    #[new]
    fn new(py: Python, table: &str, shards: Vec<PathBuf>, verbs: &Verbs) -> PyResult<Self> {
        Ok(Self(py.detach(|| kwic::VerbSearch::open(table, &shards, &verbs.0))?))
    }

    /// Returns the corpus position of each shard's first token, followed by the total token count.
    fn starts<'py>(&self, py: Python<'py>) -> Array<'py, u64> {
        PyArray1::from_slice(py, &self.0.shard_offsets)
    }

    /// Returns the corpus frequency of each verb id. `count` is the number of verbs.
    fn frequencies(&self, count: usize) -> Vec<u64> {
        self.0.compute_frequencies(count)
    }

    /// Returns the ascending corpus positions of the verbs in shards `first..end`.
    fn positions<'py>(&self, py: Python<'py>, first: usize, end: usize) -> Array<'py, u64> {
        py.detach(|| self.0.find_positions(first..end)).into_pyarray(py)
    }

    /// Returns a line for each of `positions` that is a main verb and matches `phrase` and
    /// `collocates`. `glue` maps a shard index to its spacing bitmap. `is_wide` adds more context.
    fn lines(
        &self,
        py: Python,
        positions: PyReadonlyArray1<u64>,
        glue: HashMap<usize, PyReadonlyArray1<u8>>,
        phrase: Option<String>,
        collocates: Vec<(String, String)>,
        is_wide: bool,
    ) -> PyResult<Vec<LineRecord>> {
        let (positions, options) =
            (positions.as_slice()?, kwic::LineOptions { phrase, collocates, is_wide });
        let bitmaps =
            glue.iter().map(|(&shard_index, bitmap)| Ok((shard_index, bitmap.as_slice()?)));
        let spacing_by_shard: HashMap<_, _> = bitmaps.collect::<PyResult<_>>()?;
        let to_record =
            |kwic::ConcordanceLine { position, verb_id, texts: [left, node, right] }| {
                (position, verb_id, left, node, right)
            };
        let get_spacing = |shard_index| spacing_by_shard.get(&shard_index).copied();
        let build_chunk = |chunk| kwic::build_lines(&self.0, chunk, &options, get_spacing);
        Ok(py.detach(|| {
            positions
                .par_chunks(POSITIONS_PER_TASK)
                .flat_map_iter(build_chunk)
                .map(to_record)
                .collect()
        }))
    }
}
