//! The `cpa._core` extension module: converts arguments, releases the GIL and maps errors.

mod corpus;
mod kwic;
mod occurrences;
mod scores;
mod sketch;
mod text;
mod trainer;
mod vocabulary;

use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::{create_exception, exceptions::PyValueError, prelude::*};

use crate::{error::Error, matrix_view::MatrixView};

// Each batch allocates large tables. With the system allocator, page faults take 25% of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs `operation` with mimalloc's purge delay set to zero, so that freed memory returns to the
/// operating system immediately instead of after one second.
fn with_immediate_purge<R>(operation: impl FnOnce() -> R) -> R {
    use libmimalloc_sys::{mi_option_get, mi_option_purge_delay, mi_option_set};
    // SAFETY: the option is an integer that only controls when freed memory is purged.
    let previous_delay = unsafe { mi_option_get(mi_option_purge_delay) };
    // SAFETY: the option is an integer that only controls when freed memory is purged.
    let set_purge_delay = |delay| unsafe { mi_option_set(mi_option_purge_delay, delay) };
    set_purge_delay(0);
    let result = operation();
    set_purge_delay(previous_delay);
    result
}

create_exception!(
    cpa,
    CpaError,
    PyValueError,
    "Raised for invalid input. The message describes how to correct it."
);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::InvalidInput(message) => CpaError::new_err(message),
            Error::Io(error) => error.into(),
        }
    }
}

type Array<'py, T> = Bound<'py, numpy::PyArray1<T>>;

/// Borrows `array` as a row-major matrix. Fails if it is not C-contiguous.
fn rows<'a>(array: &'a PyReadonlyArray2<f32>) -> PyResult<MatrixView<'a>> {
    crate::error::ensure(array.is_c_contiguous(), "the array must be C-contiguous (row-major)")?;
    Ok(MatrixView { values: array.as_slice()?, width: array.shape()[1] })
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{
        CpaError,
        corpus::{Corpus, TypeTable, renumbered},
        kwic::Search,
        occurrences::{Phrases, Uses, Verbs, copy_groups, pooled_blocks, relation_names},
        scores::{
            add_dense_scores, add_sparse_scores, closeness, random_vectors, rows_as_text,
            standardize, take_rows, to_half, top_k,
        },
        sketch::{SketchBuilder, Thesaurus},
        text::{
            Tagger, Tokens, find_capitalized_words, find_sentence_starts, get_title_abbreviations,
            penn_classes, split_paragraphs, wiki_articles,
        },
        trainer::{Trainer, has_vnni, simd_level},
        vocabulary::Vocabulary,
    };
}
