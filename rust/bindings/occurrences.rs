use std::collections::HashMap;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::{prelude::*, pybacked::PyBackedStr};
use rayon::prelude::*;

use super::{Array, rows, text::Tokens, vocabulary::Vocabulary};
use crate::{
    error::Error,
    features::{
        Occurrence, OccurrenceBatch, TargetVerbs,
        context::compute_context_vector,
        cues::extract_sparse_features,
        duplicates::{HashedContext, find_representatives},
        phrases::{FEATURES_PER_MATCH, PhraseMatcher},
        pooled,
    },
    simd::dispatch_simd,
    sketch::format_headword,
    syntax::Relation,
};

/// Occurrence indices and, optionally, the index of a token to mask for each of them.
type Selection<'py> = (PyReadonlyArray1<'py, i64>, Option<PyReadonlyArray1<'py, i64>>);

/// The verbs to search for. `names` holds their lemmas, and `forms` maps a lowercase form to its
/// lemma.
#[pyclass(frozen, module = "cpa._core")]
pub struct Verbs(pub TargetVerbs);

#[pymethods]
impl Verbs {
    #[new]
    fn new(names: Vec<String>, forms: HashMap<String, String>) -> Self {
        Self(TargetVerbs { lemmas: names.iter().collect(), lemma_by_form: forms })
    }
}

/// A phrase matcher. `phrases` holds `(phrase text, verb id)` pairs.
#[pyclass(frozen, module = "cpa._core")]
pub struct Phrases(PhraseMatcher);

#[pymethods]
impl Phrases {
    #[new]
    fn new(phrases: Vec<(PyBackedStr, usize)>) -> Self {
        Self(PhraseMatcher::new(&phrases))
    }

    /// Returns one row per candidate match: the occurrence's index in `which`, the phrase index,
    /// and the feature keys. `verbs` holds the verb id of each selected occurrence.
    fn matches<'py>(
        &self,
        uses: &Uses,
        which: Selection<'py>,
        verbs: PyReadonlyArray1<i64>,
    ) -> PyResult<Bound<'py, PyArray2<u32>>> {
        const COLUMN_COUNT: usize = 2 + FEATURES_PER_MATCH;
        let py = which.0.py();
        let (occurrences, verb_ids) = (uses.select_occurrences(&which), verbs.as_slice()?);
        let mut values = Vec::new();
        py.detach(|| {
            for (index, (&occurrence, &verb_id)) in occurrences.iter().zip(verb_ids).enumerate() {
                for candidate in self.0.find_matches(&uses.0, occurrence, verb_id as usize) {
                    let indices = [index as u32, candidate.phrase_index as u32];
                    values.extend(indices.into_iter().chain(candidate.feature_keys));
                }
            }
        });
        let shape = [values.len() / COLUMN_COUNT, COLUMN_COUNT];
        values.into_pyarray(py).reshape(shape)
    }

    /// Returns, for each occurrence in `which`, the index of its best phrase or -1, and whether
    /// that match is grammatical. `verbs` holds the verb id of each selected occurrence.
    fn find_best_matches<'py>(
        &self,
        uses: &Uses,
        which: Selection<'py>,
        verbs: PyReadonlyArray1<i64>,
    ) -> PyResult<(Array<'py, i64>, Array<'py, bool>)> {
        let py = which.0.py();
        let (occurrences, verb_ids) = (uses.select_occurrences(&which), verbs.as_slice()?);
        let find_best = |(&occurrence, &verb_id): (&Occurrence, &i64)| {
            let best = self.0.find_best_match(&uses.0, occurrence, verb_id as usize);
            best.map_or((-1, false), |best| (best.phrase_index as i64, best.is_grammatical))
        };
        let (phrase_indices, are_grammatical): (Vec<_>, Vec<_>) =
            py.detach(|| occurrences.iter().zip(verb_ids).map(find_best).unzip());
        Ok((phrase_indices.into_pyarray(py), are_grammatical.into_pyarray(py)))
    }
}

/// A batch of verb occurrences in tagged text.
#[pyclass(frozen, module = "cpa._core")]
pub struct Uses(OccurrenceBatch);

impl Uses {
    fn select_occurrences(&self, (batch_indices, masked_indices): &Selection) -> Vec<Occurrence> {
        let get_masked_index = |selection_index: usize| {
            masked_indices.as_ref().map(|indices| indices.as_array()[selection_index] as usize)
        };
        let get_occurrence = |(selection_index, &batch_index): (usize, &i64)| Occurrence {
            masked_index: get_masked_index(selection_index),
            ..self.0.occurrences[batch_index as usize]
        };
        batch_indices.as_array().iter().enumerate().map(get_occurrence).collect()
    }

    /// Returns a matrix with one row per occurrence in `selection`. `fill_row` receives each row
    /// zero-initialized.
    #[inline(always)]
    fn build_matrix<'py>(
        &self,
        selection: Selection<'py>,
        width: usize,
        fill_row: impl Fn(Occurrence, &mut [f32]) + Sync,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let py = selection.0.py();
        let occurrences = self.select_occurrences(&selection);
        let mut values = vec![0.0; occurrences.len() * width];
        py.detach(|| {
            dispatch_simd(
                #[inline(always)]
                || {
                    for (&occurrence, row) in
                        occurrences.iter().zip(values.chunks_mut(width.max(1)))
                    {
                        fill_row(occurrence, row);
                    }
                },
            );
        });
        values.into_pyarray(py).reshape([occurrences.len(), width])
    }
}

#[pymethods]
impl Uses {
    /// Creates one occurrence per text, at the character span given in `nodes`.
    #[staticmethod]
    fn at_spans(
        py: Python,
        tokens: &Tokens,
        texts: Vec<PyBackedStr>,
        nodes: Vec<(u32, u32)>,
    ) -> Self {
        Self(py.detach(|| OccurrenceBatch::from_node_spans(tokens.0.clone(), &texts, &nodes)))
    }

    /// Finds the occurrences of `verbs` in `texts`. Also returns one row per occurrence: the text
    /// index, the node's start and end in characters, and the verb id.
    #[staticmethod]
    fn of_verbs<'py>(
        py: Python<'py>,
        tokens: &Tokens,
        texts: Vec<PyBackedStr>,
        verbs: &Verbs,
    ) -> PyResult<(Self, Bound<'py, PyArray2<u32>>)> {
        let (batch, text_and_verb_ids) =
            py.detach(|| OccurrenceBatch::from_running_text(tokens.0.clone(), &texts, &verbs.0));
        let node_spans =
            batch.occurrences.iter().map(|occurrence| batch.token_spans[occurrence.node_index]);
        let values = text_and_verb_ids
            .iter()
            .zip(node_spans)
            .flat_map(|(&(text_index, verb_id), (start, end))| [text_index, start, end, verb_id]);
        let table = PyArray1::from_iter(py, values).reshape([text_and_verb_ids.len(), 4])?;
        Ok((Self(batch), table))
    }

    /// Returns the lemma and count of each verb type that `of_verbs` skipped as not a target.
    fn skipped(&self) -> Vec<(String, u32)> {
        self.0.skipped_verbs.clone()
    }

    /// Returns whether each node in `which` is a function word, such as an auxiliary.
    fn are_function_words<'py>(&self, py: Python<'py>, which: Selection) -> Array<'py, bool> {
        let sequence = self.0.parser.view_tokens(&self.0.tokens.ids);
        let occurrences = self.select_occurrences(&which);
        let flags =
            occurrences.iter().map(|occurrence| sequence.is_function_word(occurrence.node_index));
        PyArray1::from_iter(py, flags)
    }

    /// Returns the form, Penn tag and lemma of each type.
    fn types(&self) -> Vec<(&str, &str, &str)> {
        let types = self.0.types();
        types.ids().map(|id| (types.form(id), types.tag(id).name(), types.lemma(id))).collect()
    }

    /// Returns the row index of each type in `vocabulary`, or -1 if it is out of vocabulary.
    fn type_rows<'py>(&self, py: Python<'py>, vocabulary: &Vocabulary) -> Array<'py, i32> {
        let row_indices = py.detach(|| vocabulary.0.rows(self.0.types()));
        PyArray1::from_iter(py, row_indices.into_iter().map(u32::cast_signed))
    }

    /// Returns the Penn tag of each node in `which`.
    fn node_tags(&self, which: Selection) -> Vec<&str> {
        let occurrences = self.select_occurrences(&which);
        occurrences.iter().map(|occurrence| self.0.tag(occurrence.node_index).name()).collect()
    }

    /// Returns the character start and end, within its text, of each token index in `positions`.
    fn spans<'py>(
        &self,
        positions: PyReadonlyArray1<'py, i64>,
    ) -> PyResult<Bound<'py, PyArray2<u32>>> {
        let token_indices = positions.as_array();
        let bounds = token_indices
            .iter()
            .flat_map(|&index| <[u32; 2]>::from(self.0.token_spans[index as usize]));
        PyArray1::from_iter(positions.py(), bounds).reshape([token_indices.len(), 2])
    }

    /// Returns, for each argument, the occurrence's index in `which`, the token index, the relation
    /// and the headword. `with_guesses` includes uncertain arguments.
    fn arguments(
        &self,
        which: Selection,
        with_guesses: bool,
    ) -> Vec<(usize, usize, String, String)> {
        let batch = &self.0;
        let mut records = Vec::new();
        for (index, occurrence) in self.select_occurrences(&which).into_iter().enumerate() {
            let arguments = match with_guesses {
                true => batch.clause_with_uncertain_arguments(occurrence).arguments.clone(),
                false => batch.parse_clause(occurrence).arguments,
            };
            for (relation, token_index) in arguments {
                let type_id = batch.masked_type_id(occurrence, token_index);
                let headword = format_headword(batch.types(), type_id);
                records.extend(headword.map(|word| (index, token_index, relation.name(), word)));
            }
        }
        records
    }

    /// Returns `(is_passive, is_intransitive, is_attributive)` for each occurrence in `which`.
    fn voices(&self, which: Selection) -> Vec<(bool, bool, bool)> {
        self.select_occurrences(&which)
            .into_iter()
            .map(|occurrence| self.0.parse_clause(occurrence))
            .map(|clause| (clause.is_passive, clause.is_intransitive, clause.is_attributive))
            .collect()
    }

    /// Returns the form and Penn tag of each token index in `positions`.
    fn tokens_at(&self, positions: Vec<usize>) -> Vec<(&str, &str)> {
        let get_form_and_tag =
            |index: usize| (self.0.types().form(self.0.type_id(index)), self.0.tag(index).name());
        positions.into_iter().map(get_form_and_tag).collect()
    }

    /// Returns, for each informative word within `reach` words of a node, the occurrence's index in
    /// `which`, the token index and the form.
    fn telling_words(&self, which: Selection, reach: usize) -> Vec<(usize, usize, &str)> {
        let batch = &self.0;
        let mut records = Vec::new();
        for (index, occurrence) in self.select_occurrences(&which).into_iter().enumerate() {
            let token_indices = batch.iter_informative_words(occurrence, reach);
            records.extend(token_indices.map(|token_index| {
                (index, token_index, batch.types().form(batch.type_id(token_index)))
            }));
        }
        records
    }

    /// Returns the context vector of each occurrence in `which`, over `reach` words on each side.
    /// `vectors` has one row per type. If `crossed`, each side fills only its half of the result.
    fn contexts<'py>(
        &self,
        which: Selection<'py>,
        vectors: PyReadonlyArray2<f32>,
        reach: usize,
        crossed: bool,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let vectors = rows(&vectors)?;
        self.build_matrix(
            which,
            vectors.width,
            #[inline(always)]
            |occurrence, row| {
                compute_context_vector(&self.0, occurrence, vectors, reach, crossed, row)
            },
        )
    }

    /// Returns the concatenation of the pooled blocks in `names` for each occurrence in `which`.
    /// `vectors` and `rarity` are indexed by type id.
    fn pooled<'py>(
        &self,
        which: Selection<'py>,
        names: Vec<PyBackedStr>,
        vectors: PyReadonlyArray2<f32>,
        rarity: PyReadonlyArray1<f32>,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let find_block = |name: &PyBackedStr| {
            let block = pooled::FEATURE_BLOCKS.into_iter().find(|block| block.name == &**name);
            block.ok_or_else(|| Error::InvalidInput(format!("unknown feature block '{name}'")))
        };
        let blocks: Vec<_> = names.iter().map(find_block).collect::<Result<_, _>>()?;
        let word_vectors =
            pooled::WordVectors { vectors: rows(&vectors)?, rarity: rarity.as_slice()? };
        self.build_matrix(
            which,
            blocks.len() * word_vectors.vectors.width,
            #[inline(always)]
            |occurrence, row| {
                pooled::compute_features(&self.0, occurrence, &blocks, word_vectors, row)
            },
        )
    }

    /// Returns the sparse features of the occurrences in `which` as CSR offsets, keys and values.
    fn cues<'py>(
        &self,
        py: Python<'py>,
        which: Selection,
    ) -> (Array<'py, i64>, Array<'py, u32>, Array<'py, f32>) {
        let occurrences = self.select_occurrences(&which);
        let mut offsets = vec![0];
        let mut keys = Vec::new();
        let mut values = Vec::new();
        py.detach(|| {
            let mut features = Vec::new();
            for occurrence in occurrences {
                extract_sparse_features(&self.0, occurrence, &mut features);
                keys.extend(features.iter().map(|feature| feature.0));
                values.extend(features.iter().map(|feature| feature.1));
                offsets.push(keys.len() as i64);
            }
        });
        (offsets.into_pyarray(py), keys.into_pyarray(py), values.into_pyarray(py))
    }
}

/// Returns the name of each word sketch relation, followed by the name of its inverse.
#[pyfunction]
pub fn relation_names() -> Vec<String> {
    Relation::iter_all().flat_map(|relation| [relation.name(), relation.inverse().name()]).collect()
}

/// Returns the names of all pooled feature blocks.
#[pyfunction]
pub fn pooled_blocks() -> Vec<&'static str> {
    pooled::FEATURE_BLOCKS.iter().map(|block| block.name).collect()
}

/// Returns, for each `(verb, left, node, right)` in `lines`, the index of the representative of its
/// near-duplicate group. A line without duplicates is its own representative.
#[pyfunction]
pub fn copy_groups(py: Python<'_>, lines: Vec<[PyBackedStr; 4]>) -> Array<'_, i64> {
    let representatives = py.detach(|| {
        let hash_line = |[verb, left, node, right]: &[PyBackedStr; 4]| {
            HashedContext::new(verb, left, node, right)
        };
        find_representatives(&lines.par_iter().map(hash_line).collect::<Vec<_>>())
    });
    PyArray1::from_iter(py, representatives.into_iter().map(|index| index as i64))
}
