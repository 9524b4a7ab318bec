use std::{
    fs::File,
    io::{Read, Write},
    path::PathBuf,
    time::Duration,
};

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::corpus::Corpus;
use crate::{
    error::{Error, Result},
    skipgram,
};

/// The hyperparameters, read by attribute name from the Python settings object.
#[derive(FromPyObject)]
struct PySettings {
    arch: String,
    dim: usize,
    window: usize,
    negative: usize,
    rate: f32,
    epochs: usize,
    sample: f64,
    seed: u64,
}

/// A skip-gram trainer. It cannot be used after `take_vectors`.
#[pyclass(module = "cpa._core")]
pub struct Trainer(Option<skipgram::Trainer>);

impl Trainer {
    fn inner_mut(&mut self) -> Result<&mut skipgram::Trainer> {
        self.0.as_mut().ok_or_else(|| {
            Error::InvalidInput("the trainer cannot be used after take_vectors()".into())
        })
    }
}

#[pymethods]
impl Trainer {
    #[new]
    fn new(
        py: Python,
        corpus: &Corpus,
        rows: PyReadonlyArray1<u32>,
        counts: PyReadonlyArray1<u64>,
        settings: PySettings,
        threads: usize,
    ) -> PyResult<Self> {
        let settings = skipgram::Settings {
            is_backward_forward: settings.arch == "sg-bf",
            dim: settings.dim,
            window_size: settings.window,
            negative_count: settings.negative,
            learning_rate: settings.rate,
            epoch_count: settings.epochs,
            subsample_threshold: settings.sample,
            seed: settings.seed,
        };
        let (type_rows, word_counts) = (rows.as_slice()?, counts.as_slice()?);
        Ok(Self(Some(py.detach(|| {
            skipgram::Trainer::new(corpus.0.clone(), type_rows, word_counts, settings, threads)
        })?)))
    }

    /// Returns the completed fraction of training, from 0 to 1.
    fn progress(&mut self) -> Result<f64> {
        self.inner_mut()
            .map(|trainer| trainer.completed_steps as f64 / trainer.total_steps() as f64)
    }

    /// Returns the number of rows that each thread caches, and the uses after which it flushes one.
    fn sharing(&mut self) -> Result<(usize, u64)> {
        self.inner_mut().map(|trainer| trainer.row_cache_parameters())
    }

    /// Trains for about `seconds`, and returns the total loss and the number of positive pairs.
    fn run(&mut self, py: Python, seconds: f64) -> Result<(f64, u64)> {
        let trainer = self.inner_mut()?;
        let totals = py.detach(|| trainer.train_for(Duration::from_secs_f64(seconds)));
        Ok((totals.loss, totals.pair_count))
    }

    /// Writes a checkpoint to `path`: both matrices, the completed step count, and a checksum of
    /// those and of `identity`, the hash of the run's inputs.
    fn save(&mut self, py: Python, path: PathBuf, identity: u64) -> Result<()> {
        py.detach(|| {
            let (trainer, mut file) = (self.inner_mut()?, File::create(path)?);
            let completed_steps = trainer.completed_steps as u64;
            let mut checksum = identity ^ completed_steps;
            for matrix_bytes in trainer.matrix_bytes_mut() {
                file.write_all(matrix_bytes)?;
                checksum = xxh3_64_with_seed(matrix_bytes, checksum);
            }
            Ok(file.write_all(&[completed_steps, checksum].map(u64::to_le_bytes).concat())?)
        })
    }

    /// Loads the checkpoint at `path`, and returns whether it is complete and matches `identity`.
    /// If not, the trainer's state is invalid and the trainer must be discarded.
    fn restore(&mut self, py: Python, path: PathBuf, identity: u64) -> Result<bool> {
        py.detach(|| {
            let (trainer, mut file) = (self.inner_mut()?, File::open(path)?);
            let [input_bytes, output_bytes] = trainer.matrix_bytes_mut();
            let (mut step_bytes, mut checksum_bytes) = ([0; 8], [0; 8]);
            let is_complete =
                [&mut *input_bytes, &mut *output_bytes, &mut step_bytes, &mut checksum_bytes]
                    .into_iter()
                    .all(|buffer| file.read_exact(buffer).is_ok());
            let [completed_steps, expected_checksum] =
                [step_bytes, checksum_bytes].map(u64::from_le_bytes);
            let input_checksum = xxh3_64_with_seed(input_bytes, identity ^ completed_steps);
            let actual_checksum = xxh3_64_with_seed(output_bytes, input_checksum);
            trainer.completed_steps = completed_steps as usize;
            Ok(is_complete && actual_checksum == expected_checksum)
        })
    }

    fn take_vectors<'py>(&mut self, py: Python<'py>) -> Bound<'py, PyArray1<f32>> {
        py.detach(|| self.0.take().map(skipgram::Trainer::into_vectors).unwrap_or_default())
            .into_pyarray(py)
    }
}

#[pyfunction]
pub fn simd_level() -> &'static str {
    crate::simd::SIMD_LEVEL.0
}

#[pyfunction]
pub fn has_vnni() -> bool {
    crate::simd::has_vnni()
}
