//! Rates from columns.

use numpy::{IntoPyArray, PyReadonlyArray1 as Column, PyReadonlyArray2};
use pyo3::prelude::*;

use super::model::{ShapeFields, Vector, shape_fields};
use super::phylo::{Fitted, Numbers, PyPatterns, Shape, fitted, letters};
use super::pickling::{Pickled, reduce, restore};
use super::{PyCompute, interruptible};
use crate::Error;
use crate::columns::{self, Columns, Sites, Smoother, Tabulator};
use crate::phylo::{self, ChainKind};

/// The fields of `ratescape.columns.arrays.ColumnArrays`.
#[derive(FromPyObject)]
pub(super) struct ColumnBatch<'py> {
    letters: PyReadonlyArray2<'py, u8>,
    protein: bool,
    positions: Column<'py, i64>,
    classes: Column<'py, u8>,
    counts: Column<'py, u32>,
    exposures: Column<'py, f64>,
}

impl ColumnBatch<'_> {
    pub(super) fn rows(&self) -> PyResult<Columns<'_>> {
        let columns = Columns {
            letters: letters(&self.letters, self.protein)?,
            positions: self.positions.as_slice()?,
            classes: self.classes.as_slice()?,
            counts: self.counts.as_slice()?,
            exposures: self.exposures.as_slice()?,
        };
        match [
            columns.classes.len(),
            columns.counts.len(),
            columns.exposures.len(),
        ] == [columns.positions.len(); 3]
        {
            true => Ok(columns),
            false => Err(Error::Rows("columns of different lengths").into()),
        }
    }

    fn sites<'a>(&'a self, tabulator: Option<&'a PyTabulator>) -> PyResult<Sites<'a>> {
        let columns = self.rows()?;
        Ok(tabulator.map_or(Sites::Counts(columns), |tabulator| {
            Sites::Columns(&tabulator.0, columns)
        }))
    }
}

/// A frozen class around a value that can be pickled to a worker.
macro_rules! portable {
    ($class:ident, $name:literal, $inner:ty, $($methods:tt)*) => {
        #[pyclass(name = $name, module = "ratescape._core", frozen)]
        pub(super) struct $class(pub $inner);

        #[pymethods]
        impl $class {
            fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Pickled<'py>> {
                reduce(this, &this.get().0)
            }

            #[classmethod]
            fn restore(_class: &Bound<'_, pyo3::types::PyType>, bytes: &[u8]) -> PyResult<Self> {
                restore(bytes).map(Self)
            }

            $($methods)*
        }
    };
}

portable! {
    PyTabulator, "Tabulator", Tabulator,

    #[new]
    fn new(tree: Shape, model: Numbers, fineness: f64) -> PyResult<Self> {
        Ok(Self(Tabulator::new(&tree.tree()?, model.model(), fineness)))
    }

    /// The logarithm of each class's mean, and xi; and whether they are a maximum.
    fn margins(&self, py: Python<'_>, compute: &PyCompute, batch: ColumnBatch<'_>, classes: usize) -> PyResult<(Vec<f64>, bool)> {
        let rows = batch.rows()?;
        let found = interruptible(py, compute, |compute| columns::fit_margins(compute, &self.0, &rows, classes))?;
        Ok((found.parameters, found.converged))
    }

    /// A law of rates that fits better than the gamma with these margins.
    fn shape(&self, py: Python<'_>, compute: &PyCompute, batch: ColumnBatch<'_>, margins: Vec<f64>, lags: usize) -> PyResult<Option<ShapeFields>> {
        let rows = batch.rows()?;
        let job = |compute: &_| columns::Shape::of_columns(compute, &self.0, &rows, &margins, lags);
        Ok(interruptible(py, compute, job)?.map(shape_fields))
    }
}

portable! {
    PySmoother, "Smoother", Smoother,

    #[classattr]
    const MARGIN: usize = Smoother::MARGIN;

    /// `gamma` is the logarithm of each class's mean, and the shape.
    #[new]
    fn new(
        py: Python<'_>,
        compute: &PyCompute,
        tabulator: Option<&PyTabulator>,
        sample: ColumnBatch<'_>,
        gamma: (Vec<f64>, f64),
        scale: [f64; 2],
        kept: f64,
    ) -> PyResult<Self> {
        let sample = sample.sites(tabulator)?;
        let job = |compute: &_| Smoother::new(compute, &sample, gamma.0, gamma.1, scale, kept);
        interruptible(py, compute, job).map(Self)
    }

    /// The five numbers of each wanted site in turn.
    fn rates<'py>(
        &self,
        py: Python<'py>,
        compute: &PyCompute,
        tabulator: Option<&PyTabulator>,
        batch: ColumnBatch<'_>,
        wanted: (usize, usize),
        level: f64,
    ) -> PyResult<Vector<'py>> {
        let sites = batch.sites(tabulator)?;
        let job = |compute: &_| self.0.rates(compute, &sites, wanted.0..wanted.1, level);
        Ok(interruptible(py, compute, job)?.into_flattened().into_pyarray(py))
    }
}

/// The first site of each region, the one after its last, whether it is faster, and its p-value.
pub(super) type Found = Vec<(usize, usize, bool, f64)>;

pub(super) fn regions(found: Vec<columns::Region>) -> Found {
    found
        .into_iter()
        .map(|each| (each.sites.start, each.sites.end, each.faster, each.p_value))
        .collect()
}

#[pyfunction]
pub(super) fn rate_regions(
    py: Python<'_>,
    compute: &PyCompute,
    sites: (Column<'_, f64>, Column<'_, i64>, Column<'_, u32>),
    level: f64,
    draws: u64,
    seed: u64,
) -> PyResult<Found> {
    let (scores, positions, strata) = (
        sites.0.as_slice()?,
        sites.1.as_slice()?,
        sites.2.as_slice()?,
    );
    let found = interruptible(py, compute, |compute| {
        columns::rate_regions(compute, scores, positions, strata, level, draws, seed)
    })?;
    Ok(regions(found))
}

/// The fit, rho, and the information in some directions.
#[pyfunction]
pub(super) fn fit_chain(
    py: Python<'_>,
    compute: &PyCompute,
    patterns: &PyPatterns,
    tree: Shape,
    model: Numbers,
    yang: bool,
) -> PyResult<(Fitted, f64, Vec<Vec<f64>>)> {
    let kind = if yang {
        ChainKind::Yang
    } else {
        ChainKind::FelsensteinChurchill
    };
    let (tree, model) = (tree.tree()?, model.model());
    let found = interruptible(py, compute, |compute| {
        phylo::fit_chain(compute, &patterns.0, &tree, &model, kind)
    })?;
    Ok((fitted(found.fit), found.rho, found.information))
}
