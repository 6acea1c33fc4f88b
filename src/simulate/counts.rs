//! Poisson counts at given rates.

use rand::{Rng, RngExt};
use rand_distr::{Distribution, Poisson};

use super::{RUN, stream};
use crate::{Compute, Error, Result};

/// A Poisson draw for any mean from 0 up to [`Poisson::MAX_LAMBDA`].
pub(super) fn poisson(mean: f64, generator: &mut impl Rng) -> Option<f64> {
    if !(0.0..12.0).contains(&mean) {
        return Poisson::new(mean).ok().map(|law| law.sample(generator));
    }
    // Inversion takes one uniform draw, and is content with the mean of 0 that tiny shapes give.
    let (mut left, mut probability, mut count) = (generator.random::<f64>(), (-mean).exp(), 0.0);
    while left >= probability && probability > 0.0 {
        left -= probability;
        count += 1.0;
        probability *= mean / count;
    }
    Some(count)
}

/// Draws each count with mean `mu` times its rate. The rates start at run number `first_run`.
pub fn fill_counts(
    compute: &Compute,
    seed: u64,
    first_run: u64,
    mu: f64,
    rates: &[f64],
    counts: &mut [i64],
) -> Result<()> {
    let runs = rates
        .chunks(RUN)
        .zip(counts.chunks_mut(RUN))
        .zip(first_run..);
    let drawn = compute.map(runs, |((rates, counts), run)| {
        let mut generator = stream(seed, 0, run);
        for (count, rate) in counts.iter_mut().zip(rates) {
            *count = poisson(mu * rate, &mut generator)? as i64;
        }
        Some(())
    });
    let drawn: Option<()> = drawn.into_iter().collect();
    drawn.ok_or_else(|| {
        Error::Invalid("mu times each rate must be a finite number, 0 or more".into())
    })
}
