//! The pairwise model, of counts or of columns.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1 as Column};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::PyCompute;
use crate::columns::{ColumnModel, Shape};
use crate::counts::{BlockTables, Likelihood, PairCounter};
use crate::inference::{Family, Objective, Optimum, Variability};

pub(super) type Vector<'py> = Bound<'py, PyArray1<f64>>;
pub(super) type Matrix<'py> = Bound<'py, PyArray2<f64>>;

fn square(py: Python<'_>, values: Vec<f64>) -> PyResult<Matrix<'_>> {
    let size = values.len().isqrt();
    values.into_pyarray(py).reshape([size, size])
}

pub(super) fn variability(py: Python<'_>, found: Variability) -> PyResult<(Matrix<'_>, f64)> {
    Ok((square(py, found.matrix)?, found.degrees))
}

/// The fields of `ratescape.inference.shape.Shape`.
pub(super) type ShapeFields = (f64, [f64; 2], [[f64; 2]; 2], Vec<f64>);

pub(super) fn shape_fields(found: Shape) -> ShapeFields {
    (
        found.gain,
        found.estimates,
        found.variances,
        found.correlations,
    )
}

impl FromPyObject<'_, '_> for Family {
    type Error = PyErr;

    fn extract(name: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match name.extract()? {
            "free" => Ok(Self::Free),
            "exponential" => Ok(Self::Exponential),
            "linear" => Ok(Self::Linear),
            other => Err(PyValueError::new_err(format!(
                "no family is called {other}"
            ))),
        }
    }
}

/// Parameters are those of a family where one is named, and otherwise have a rho for each lag.
#[pyclass(frozen)]
pub(super) struct PairModel(pub Evidence);

pub(super) enum Evidence {
    Counts(Box<Likelihood>, Option<BlockTables>),
    Columns(Box<ColumnModel>),
}

impl From<PairCounter> for PairModel {
    fn from(counter: PairCounter) -> Self {
        let (likelihood, blocks) = counter.finish();
        Self(Evidence::Counts(Box::new(likelihood), blocks))
    }
}

impl PairModel {
    fn objective(&self) -> &dyn Objective {
        match &self.0 {
            Evidence::Counts(likelihood, _) => &**likelihood,
            Evidence::Columns(model) => &**model,
        }
    }
}

#[pymethods]
impl PairModel {
    #[getter]
    fn sites(&self) -> u64 {
        self.objective().sites()
    }

    #[getter]
    fn head(&self) -> usize {
        self.objective().head()
    }

    #[getter]
    fn pairs<'py>(&self, py: Python<'py>) -> Vector<'py> {
        PyArray1::from_slice(py, self.objective().pairs())
    }

    #[getter]
    fn class_totals(&self) -> Vec<[f64; 3]> {
        self.objective().class_totals()
    }

    #[getter]
    fn resolution(&self) -> f64 {
        self.objective().resolution()
    }

    fn free_start<'py>(&self, py: Python<'py>) -> Vector<'py> {
        self.objective().moments().free_start().into_pyarray(py)
    }

    /// The best optimum of a two-parameter family, with `climb` to search from each start.
    fn best_of(
        &self,
        family: Family,
        free: Vec<f64>,
        climb: Bound<'_, PyAny>,
    ) -> PyResult<(Vec<f64>, f64, bool)> {
        let best = self.objective().best_of(family, &free, |start| {
            let (parameters, value, converged) =
                climb.call1((start.into_pyarray(climb.py()),))?.extract()?;
            PyResult::Ok(Optimum {
                parameters,
                value,
                converged,
            })
        })?;
        Ok((best.parameters, best.value, best.converged))
    }

    /// Newton's method from a point near the optimum.
    fn polish<'py>(
        &self,
        py: Python<'py>,
        family: Family,
        start: Vec<f64>,
    ) -> (Vector<'py>, f64, bool) {
        let found = py.detach(|| self.objective().climb(family, start));
        (
            found.parameters.into_pyarray(py),
            found.value,
            found.converged,
        )
    }

    fn bounds<'py>(
        &self,
        py: Python<'py>,
        family: Family,
        start: Column<'py, f64>,
    ) -> PyResult<[Vector<'py>; 2]> {
        Ok(family
            .bounds(start.as_slice()?, self.head())
            .map(|bound| bound.into_pyarray(py)))
    }

    fn expand<'py>(
        &self,
        py: Python<'py>,
        family: Family,
        parameters: Column<'py, f64>,
    ) -> PyResult<Vector<'py>> {
        Ok(family
            .expand(parameters.as_slice()?, self.head(), self.objective().lags())
            .into_pyarray(py))
    }

    fn jacobian(&self, family: Family, own: [f64; 2]) -> Vec<[f64; 2]> {
        family.jacobian(own, self.objective().lags())
    }

    /// The objective and its gradient.
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        family: Family,
        parameters: Column<'py, f64>,
    ) -> PyResult<(f64, Vector<'py>)> {
        let parameters = parameters.as_slice()?;
        let found = py.detach(|| self.objective().evaluate_family(family, parameters, false));
        Ok((found.value, found.gradient.into_pyarray(py)))
    }

    /// How much each lag's pairs gain from their correlation, over none.
    fn gains<'py>(&self, py: Python<'py>, parameters: Column<'py, f64>) -> PyResult<Vector<'py>> {
        let parameters = parameters.as_slice()?;
        Ok(py
            .detach(|| self.objective().gains(parameters))
            .into_pyarray(py))
    }

    /// A positive measure of the curvature along each parameter, or 0 where there is none.
    fn scales<'py>(
        &self,
        py: Python<'py>,
        family: Family,
        parameters: Column<'py, f64>,
    ) -> PyResult<Vector<'py>> {
        let parameters = parameters.as_slice()?;
        Ok(py
            .detach(|| self.objective().scales(family, parameters))
            .into_pyarray(py))
    }

    fn information<'py>(
        &self,
        py: Python<'py>,
        parameters: Column<'py, f64>,
    ) -> PyResult<Matrix<'py>> {
        let parameters = parameters.as_slice()?;
        square(
            py,
            py.detach(|| self.objective().information(parameters).dense()),
        )
    }

    fn autocorrelation(&self) -> Option<(f64, f64, f64)> {
        self.objective()
            .autocorrelation()
            .map(|found| (found.mean, found.z, found.skewness))
    }

    /// A law of rates that fits counts better than the gamma with these parameters.
    fn shape(
        &self,
        py: Python<'_>,
        compute: &PyCompute,
        parameters: Vec<f64>,
    ) -> Option<ShapeFields> {
        let Evidence::Counts(likelihood, _) = &self.0 else {
            return None;
        };
        let (sites, xi) = (
            likelihood.distinct_sites(&parameters),
            parameters[self.head() - 1],
        );
        py.detach(|| Shape::of_counts(&compute.0, &sites, xi))
            .map(shape_fields)
    }

    /// The adaptive K and its degrees of freedom, if they need no second pass.
    fn variability<'py>(
        &self,
        py: Python<'py>,
        parameters: Column<'py, f64>,
    ) -> PyResult<Option<(Matrix<'py>, f64)>> {
        let parameters = parameters.as_slice()?;
        let found = py.detach(|| match &self.0 {
            Evidence::Counts(likelihood, blocks) => blocks
                .as_ref()
                .map(|blocks| blocks.variability(likelihood, parameters)),
            Evidence::Columns(model) => Some(model.variability(parameters)),
        });
        found.map(|found| variability(py, found)).transpose()
    }
}
