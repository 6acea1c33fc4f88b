//! What a pass over the sites accumulates. Each can be shared out, pickled to a worker, and merged.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use super::PyCompute;
use super::batch::Batch;
use super::columns::{ColumnBatch, PyTabulator};
use super::model::{Evidence, Matrix, PairModel, variability};
use super::pickling::{Pickled, reduce, restore};
use crate::Compute;
use crate::columns::{ColumnModel, MarginPass, PairPass};
use crate::counts::{Alphabet, ExposureSurvey, PairCounter, ScoreCollector};

fn spent() -> PyErr {
    PyRuntimeError::new_err("this pass has been finished or merged")
}

/// A survey, with where it runs, so that it has the shape of the other passes.
#[derive(serde::Serialize, serde::Deserialize)]
struct Surveyor(Compute, ExposureSurvey);

impl Surveyor {
    fn add(&mut self, rows: &crate::counts::Rows, _repeated: usize) -> crate::Result<()> {
        self.1.add(&self.0, rows)
    }

    fn share(&self, _first_rank: u64, compute: Compute) -> Self {
        Self(compute, ExposureSurvey::default())
    }

    fn merge(&mut self, other: Self) {
        self.1.merge(other.1);
    }
}

macro_rules! pass {
    ($class:ident, $name:literal, $inner:ty, $batch:ident, $($methods:tt)*) => {
        #[pyclass(name = $name, module = "ratescape._core")]
        pub(super) struct $class(Option<$inner>);

        #[pymethods]
        impl $class {
            fn add(&mut self, py: Python<'_>, batch: $batch<'_>, repeated: usize) -> PyResult<()> {
                let (pass, rows) = (self.0.as_mut().ok_or_else(spent)?, batch.rows()?);
                Ok(py.detach(|| pass.add(&rows, repeated))?)
            }

            fn share(&self, first_rank: u64, compute: &PyCompute) -> PyResult<Self> {
                let whole = self.0.as_ref().ok_or_else(spent)?;
                Ok(Self(Some(whole.share(first_rank, compute.0.clone()))))
            }

            fn merge(&mut self, other: &mut Self) -> PyResult<()> {
                self.0.as_mut().ok_or_else(spent)?.merge(other.0.take().ok_or_else(spent)?);
                Ok(())
            }

            fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Pickled<'py>> {
                reduce(this, &this.borrow().0)
            }

            #[classmethod]
            fn restore(_class: &Bound<'_, pyo3::types::PyType>, bytes: &[u8]) -> PyResult<Self> {
                restore(bytes).map(Self)
            }

            $($methods)*
        }
    };
}

pass! {
    PyExposureSurvey, "ExposureSurvey", Surveyor, Batch,

    #[new]
    fn new(compute: &PyCompute) -> Self {
        Self(Some(Surveyor(compute.0.clone(), ExposureSurvey::default())))
    }
}

pass! {
    PyPairCounter, "PairCounter", PairCounter, Batch,

    #[new]
    fn new(
        compute: &PyCompute,
        lags: usize,
        classes: usize,
        survey: Option<&PyExposureSurvey>,
        expected: Option<u64>,
    ) -> PyResult<Self> {
        let alphabet = match survey.and_then(|survey| survey.0.as_ref()) {
            Some(survey) => Alphabet::of_exposures(classes, survey.1.clone(), lags)?,
            None => Alphabet::of_classes(classes),
        };
        Ok(Self(Some(PairCounter::new(compute.0.clone(), alphabet, lags, expected)?)))
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<PairModel> {
        let counter = self.0.take().ok_or_else(spent)?;
        Ok(py.detach(|| counter.into()))
    }
}

pass! {
    PyScoreCollector, "ScoreCollector", ScoreCollector, Batch,

    #[new]
    fn new(py: Python<'_>, model: &PairModel, parameters: Vec<f64>, truncated: bool) -> PyResult<Self> {
        let Evidence::Counts(likelihood, _) = &model.0 else {
            return Err(PyRuntimeError::new_err("only counts are scored in a second pass"));
        };
        Ok(Self(Some(py.detach(|| ScoreCollector::new(likelihood, &parameters, truncated)))))
    }

    fn finish<'py>(&mut self, py: Python<'py>) -> PyResult<(Matrix<'py>, f64)> {
        let collector = self.0.take().ok_or_else(spent)?;
        variability(py, py.detach(|| collector.finish())?)
    }
}

pass! {
    PyMarginPass, "MarginPass", MarginPass, ColumnBatch,

    #[new]
    fn new(compute: &PyCompute, tabulator: &PyTabulator, margins: Vec<f64>) -> Self {
        Self(Some(MarginPass::new(compute.0.clone(), tabulator.0.clone(), margins)))
    }

    /// The margins after a step of Newton's method, whether it is the last, and the sites seen.
    fn finish(&mut self) -> PyResult<(Vec<f64>, bool, u64)> {
        Ok(self.0.take().ok_or_else(spent)?.finish())
    }
}

pass! {
    PyPairPass, "PairPass", PairPass, ColumnBatch,

    #[new]
    fn new(compute: &PyCompute, tabulator: &PyTabulator, margins: Vec<f64>, lags: usize, sites: u64) -> Self {
        Self(Some(PairPass::new(compute.0.clone(), tabulator.0.clone(), margins, lags, sites)))
    }

    /// `added` is the covariance of ln mu and xi that comes of estimating the tree and model.
    fn finish(&mut self, added: [[f64; 2]; 2]) -> PyResult<PairModel> {
        let (compute, sums) = self.0.take().ok_or_else(spent)?.finish();
        Ok(PairModel(Evidence::Columns(Box::new(ColumnModel::new(compute, sums, added)))))
    }
}
