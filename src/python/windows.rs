//! Fits of many windows in one call.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1 as Column};
use pyo3::prelude::*;

use super::PyCompute;
use super::batch::Batch;
use super::counts::CountModel;
use crate::counts::{WindowFits, WindowModel};
use crate::inference::{Family, Optimum};

type Lists<'py> = [Bound<'py, PyArray1<f64>>; 6];

fn lists(py: Python<'_>, fits: WindowFits) -> Lists<'_> {
    let WindowFits {
        summaries,
        classes,
        parameters,
        family,
        information,
        variability,
    } = fits;
    [
        summaries,
        classes,
        parameters,
        family,
        information,
        variability,
    ]
    .map(|list| list.into_pyarray(py))
}

#[pyclass(frozen)]
pub(super) struct WindowFitter(crate::Compute, WindowModel);

#[pymethods]
impl WindowFitter {
    #[new]
    fn new(
        compute: &PyCompute,
        lags: usize,
        classes: usize,
        family: Family,
        truncated: bool,
    ) -> Self {
        Self(
            compute.0.clone(),
            WindowModel {
                lags,
                classes,
                family,
                truncated,
            },
        )
    }

    fn fit<'py>(
        &self,
        py: Python<'py>,
        batch: Batch<'py>,
        starts: Column<'py, i64>,
        ends: Column<'py, i64>,
    ) -> PyResult<Lists<'py>> {
        let (rows, starts, ends) = (batch.rows()?, starts.as_array(), ends.as_array());
        let windows: Vec<_> = starts
            .iter()
            .zip(ends)
            .map(|(&start, &end)| start as usize..end as usize)
            .collect();
        Ok(lists(
            py,
            py.detach(|| self.1.fit(&self.0, &rows, &windows))?,
        ))
    }

    fn model(&self, py: Python<'_>, batch: Batch<'_>) -> PyResult<CountModel> {
        let rows = batch.rows()?;
        Ok(py.detach(|| self.1.count(&self.0, &rows).map(CountModel::from))?)
    }

    fn assess<'py>(
        &self,
        py: Python<'py>,
        batch: Batch<'py>,
        optimum: (Vec<f64>, f64, bool),
    ) -> PyResult<Lists<'py>> {
        let (rows, (parameters, value, converged)) = (batch.rows()?, optimum);
        let optimum = Optimum {
            parameters,
            value,
            converged,
        };
        Ok(lists(
            py,
            py.detach(|| self.1.assess(&self.0, &rows, optimum))?,
        ))
    }
}
