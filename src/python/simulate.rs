//! The simulators.

use numpy::PyReadwriteArray1;
use pyo3::prelude::*;

use super::PyCompute;
use crate::simulate::{Component, RUN, RateSimulator, fill_counts};

/// The sites drawn between checks for Ctrl-C.
const ROUND: usize = 32 * RUN;

/// xi, the width and share of each moving sum, and the rho and share of each chain.
type Process = (f64, Vec<(usize, f64)>, Vec<(f64, f64)>);

/// Fills `rates` and, given a mean and an array, the counts.
#[pyfunction]
pub(super) fn simulate(
    py: Python<'_>,
    compute: &PyCompute,
    seed: u64,
    process: Process,
    mut rates: PyReadwriteArray1<'_, f64>,
    mut counts: Option<(f64, PyReadwriteArray1<'_, i64>)>,
) -> PyResult<()> {
    let (xi, moving_sums, chains) = process;
    let moving_sums = moving_sums
        .into_iter()
        .map(|(width, share)| (Component::MovingSum(width), share));
    let chains = chains
        .into_iter()
        .map(|(rho, share)| (Component::Autoregressive(rho), share));
    let mut simulator =
        RateSimulator::new(xi, &moving_sums.chain(chains).collect::<Vec<_>>(), seed)?;
    for (rates, start) in rates
        .as_slice_mut()?
        .chunks_mut(ROUND)
        .zip((0..).step_by(ROUND))
    {
        py.detach(|| simulator.fill(&compute.0, rates))?;
        if let Some((mu, counts)) = &mut counts {
            let counts = &mut counts.as_slice_mut()?[start..];
            py.detach(|| fill_counts(&compute.0, seed, (start / RUN) as u64, *mu, rates, counts))?;
        }
        py.check_signals()?;
    }
    Ok(())
}
