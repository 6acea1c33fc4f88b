//! The MAF reader.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::pickling::{Pickled, reduce, restore};
use crate::Error;
use crate::maf::{self, Columns, Index, Source, Watch};

/// The time between checks for Ctrl-C.
const ROUND: Duration = Duration::from_millis(50);

/// The index, each species with its number of rows, the reference's place, and the tally.
type Surveyed = (
    Option<MafIndex>,
    Vec<(String, u64)>,
    usize,
    HashMap<&'static str, u64>,
);
/// A chromosome, positions, and the letters row by row.
type Batch<'py> = (String, Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<u8>>);

/// Works without the interpreter, but returns to it for signals and to report the bytes read.
fn watched<T: Send>(
    py: Python<'_>,
    advance: Option<&Py<PyAny>>,
    work: impl FnOnce(Watch) -> crate::Result<T> + Send,
) -> PyResult<T> {
    let report = |py: Python<'_>, bytes: u64| {
        py.check_signals()?;
        advance.map_or(Ok(()), |advance| advance.call1(py, (bytes,)).map(drop))
    };
    let (mut raised, mut unreported, mut since) = (None, 0, Instant::now());
    let result = py.detach(|| {
        work(&mut |bytes| {
            unreported += bytes;
            if since.elapsed() >= ROUND {
                raised = Python::attach(|py| report(py, unreported)).err();
                (unreported, since) = (0, Instant::now());
            }
            raised.as_ref().map_or(Ok(()), |_| Err(Error::Interrupted))
        })
    });
    raised.map_or_else(|| report(py, unreported), Err)?;
    Ok(result?)
}

/// Surveys files, each given as its path and what to call it.
#[pyfunction]
pub(super) fn survey_maf(
    py: Python<'_>,
    files: Vec<(PathBuf, String)>,
    species: Option<Vec<String>>,
    reference: Option<&str>,
    advance: Py<PyAny>,
) -> PyResult<Surveyed> {
    let survey = watched(py, Some(&advance), |watch| {
        let sources = files
            .into_iter()
            .map(|(path, label)| Source::new(path, label));
        maf::survey(
            sources.collect::<Result<_, _>>()?,
            species.as_deref(),
            reference,
            watch,
        )
    })?;
    let tally = HashMap::from([
        ("empty_files", survey.tally.empty_files),
        ("unplaced_blocks", survey.tally.unplaced_blocks),
        ("unsorted_blocks", survey.tally.unsorted_blocks),
        ("reversed_blocks", survey.tally.reversed_blocks),
        ("unstranded_blocks", survey.tally.unstranded_blocks),
        ("inserted_columns", survey.tally.inserted_columns),
        ("repeated_positions", survey.tally.repeated_positions),
        ("reference_copies", survey.tally.reference_copies),
        ("other_copies", survey.tally.other_copies),
    ]);
    Ok((
        survey.index.map(MafIndex::from),
        survey.species,
        survey.reference,
        tally,
    ))
}

#[pyclass(frozen, module = "ratescape._core")]
pub(super) struct MafIndex(Arc<Index>);

impl From<Index> for MafIndex {
    fn from(index: Index) -> Self {
        Self(Arc::new(index))
    }
}

#[pymethods]
impl MafIndex {
    #[classmethod]
    fn restore(_class: &Bound<'_, pyo3::types::PyType>, bytes: &[u8]) -> PyResult<Self> {
        restore(bytes).map(Self)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Pickled<'py>> {
        reduce(this, &this.get().0)
    }

    #[getter]
    fn sites(&self) -> u64 {
        self.0.sites()
    }

    #[getter]
    fn first(&self) -> (&str, u64) {
        self.0.first()
    }

    #[getter]
    fn last(&self) -> (&str, u64) {
        self.0.last()
    }

    fn chroms(&self) -> Vec<&str> {
        self.0.chroms().iter().map(|chrom| &*chrom.name).collect()
    }

    fn shares(&self, sites: u64) -> Vec<Self> {
        self.0.shares(sites).into_iter().map(Self::from).collect()
    }
}

#[pyclass]
pub(super) struct MafColumns(Columns);

#[pymethods]
impl MafColumns {
    #[new]
    fn new(index: &MafIndex, size: usize) -> Self {
        Self(Columns::new(index.0.clone(), size))
    }

    fn read<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Batch<'py>>> {
        let batch = watched(py, None, |watch| self.0.read(watch))?;
        Ok(batch.map(|batch| {
            (
                batch.chrom,
                batch.positions.into_pyarray(py),
                batch.letters.into_pyarray(py),
            )
        }))
    }
}
