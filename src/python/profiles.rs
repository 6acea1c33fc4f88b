//! Rate profiles.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1 as Column, PyReadonlyArray2};
use pyo3::prelude::*;

use super::columns::{Found, regions};
use super::model::Vector;
use super::phylo::{Numbers, Shape, letters};
use super::{PyCompute, interruptible};
use crate::profiles::{self, Basis, CAP, Curves, Function, Link};
use crate::slices::inner;

#[pyclass(name = "Basis", frozen)]
pub(super) struct PyBasis(Basis, usize);

impl PyBasis {
    fn functions(&self, numbers: impl IntoIterator<Item = usize>) -> Vec<Function> {
        numbers
            .into_iter()
            .map(|number| self.0.function(self.1, number))
            .collect()
    }
}

#[pymethods]
impl PyBasis {
    #[new]
    fn new(name: &str, filter: Vec<f64>, sites: usize) -> Self {
        let basis = match name {
            "cosine" => Basis::Cosine,
            "fourier" => Basis::Fourier,
            _ => Basis::Wavelet(filter),
        };
        Self(basis, sites)
    }

    /// The first site at which a function is not 0, and its values from there.
    fn function<'py>(&self, py: Python<'py>, number: usize) -> (usize, Vector<'py>) {
        let function = self.0.function(self.1, number);
        (function.start, function.values.into_pyarray(py))
    }

    /// The product of some values with each function from 1 on.
    fn products<'py>(&self, py: Python<'py>, values: Vec<f64>) -> Vector<'py> {
        let product = |number: usize| {
            let function = self.0.function(self.1, number);
            inner(&function.values, &values[function.start..])
        };
        py.detach(|| (1..self.1).map(product).collect::<Vec<f64>>())
            .into_pyarray(py)
    }

    /// For each set of functions: the rates, the coefficients, the log-likelihood and convergence.
    fn solve<'py>(
        &self,
        py: Python<'py>,
        compute: &PyCompute,
        families: Vec<(PyRef<'_, PyCurves>, f64)>,
        sets: Vec<Vec<usize>>,
        log: bool,
        tolerance: f64,
    ) -> PyResult<Vec<(Vector<'py>, Vector<'py>, f64, bool)>> {
        let families: Vec<(&Curves, f64)> = families
            .iter()
            .map(|(curves, scale)| (&curves.0, scale.ln()))
            .collect();
        let link = if log { Link::Log } else { Link::Identity };
        let found = interruptible(py, compute, |compute| {
            let solved = compute.map(&sets, |numbers| {
                profiles::solve(compute, &families, &self.0, numbers, link, tolerance)
            });
            solved.into_iter().collect::<crate::Result<Vec<_>>>()
        })?;
        Ok(found
            .into_iter()
            .map(|each| {
                (
                    each.rates.into_pyarray(py),
                    each.coefficients.into_pyarray(py),
                    each.value,
                    each.converged,
                )
            })
            .collect())
    }

    /// Mean rates; each function's mean coefficient and inclusion; each sweep's terms and value.
    fn jump<'py>(
        &self,
        py: Python<'py>,
        compute: &PyCompute,
        curves: &PyCurves,
        functions: usize,
        sweeps: usize,
        seed: u64,
    ) -> PyResult<[Vector<'py>; 3]> {
        let found = interruptible(py, compute, |compute| {
            profiles::jump(
                compute,
                &curves.0,
                &self.functions(1..=functions),
                sweeps,
                seed,
            )
        })?;
        Ok([
            found.rates,
            found.coefficients.into_flattened(),
            found.trace.into_flattened(),
        ]
        .map(|values| values.into_pyarray(py)))
    }
}

#[pyclass(name = "Curves", frozen)]
pub(super) struct PyCurves(Curves);

#[pymethods]
impl PyCurves {
    #[classattr]
    const CAP: f64 = CAP;

    #[new]
    fn new(
        py: Python<'_>,
        compute: &PyCompute,
        text: PyReadonlyArray2<'_, u8>,
        tree: Shape,
        model: Numbers,
        fineness: f64,
    ) -> PyResult<Self> {
        let (letters, tree) = (
            letters(&text, model.alphabet() == crate::phylo::Alphabet::Protein)?,
            tree.tree()?,
        );
        let model = model.model();
        interruptible(py, compute, |compute| {
            Curves::new(compute, letters, &tree, model, fineness)
        })
        .map(Self)
    }

    fn unrestricted<'py>(&self, py: Python<'py>) -> Vector<'py> {
        py.detach(|| self.0.unrestricted(CAP)).into_pyarray(py)
    }

    /// For each site in turn, its log-likelihood at its rate, and two derivatives in the logarithm.
    fn at<'py>(&self, py: Python<'py>, rates: Vec<f64>) -> Vector<'py> {
        let terms = (0..self.0.sites())
            .zip(rates)
            .flat_map(|(site, rate)| self.0.at(site, rate.max(1e-12).ln()));
        PyArray1::from_iter(py, terms)
    }

    /// The pattern of each site; and for each pattern in turn, its log-likelihood at each rate.
    fn on_grid<'py>(
        &self,
        py: Python<'py>,
        rates: Vec<f64>,
    ) -> (Bound<'py, PyArray1<u32>>, Vector<'py>) {
        let (ln_rates, patterns) = (
            Vec::from_iter(rates.iter().map(|rate| rate.ln())),
            self.0.patterns(),
        );
        let row = |pattern: u32| {
            ln_rates
                .iter()
                .map(move |&ln_rate| self.0.of_pattern(pattern, ln_rate)[0])
        };
        let values: Vec<f64> = py.detach(|| {
            (0..patterns.iter().max().map_or(0, |last| last + 1))
                .flat_map(row)
                .collect()
        });
        (PyArray1::from_slice(py, patterns), values.into_pyarray(py))
    }

    /// The rates after some updates along these functions, and their change in log-likelihood.
    fn walk<'py>(
        &self,
        py: Python<'py>,
        functions: Vec<(usize, Vec<f64>)>,
        rates: Vec<f64>,
        scale: f64,
        updates: usize,
        seed: u64,
    ) -> (Vector<'py>, f64) {
        let functions: Vec<Function> = functions
            .into_iter()
            .map(|(start, values)| Function { start, values })
            .collect();
        let (rates, change) =
            py.detach(|| profiles::walk(&self.0, &functions, rates, scale, updates, seed));
        (rates.into_pyarray(py), change)
    }
}

/// The statistic of the observed order and of each random one.
#[pyfunction]
pub(super) fn structure(
    py: Python<'_>,
    compute: &PyCompute,
    sites: (Column<'_, f64>, Column<'_, i64>, Column<'_, u32>),
    draws: u64,
    seed: u64,
) -> PyResult<Vec<f64>> {
    let (scores, positions, strata) = (
        sites.0.as_slice()?,
        sites.1.as_slice()?,
        sites.2.as_slice()?,
    );
    interruptible(py, compute, |compute| {
        profiles::structure(compute, scores, positions, strata, draws, seed)
    })
}

#[pyfunction]
pub(super) fn replicate_regions(
    py: Python<'_>,
    compute: &PyCompute,
    scores: PyReadonlyArray2<'_, f64>,
    positions: Column<'_, i64>,
    level: f64,
) -> PyResult<(Vec<f64>, Found)> {
    let (scores, positions) = (scores.as_slice()?, positions.as_slice()?);
    let (largest, found) =
        py.detach(|| profiles::replicate_regions(&compute.0, scores, positions, level));
    Ok((largest, regions(found)))
}
