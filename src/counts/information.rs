//! The sensitivity of the scores to the parameters: the J of the sandwich J^-1 K J^-1.

use super::Likelihood;
use super::cells::{Bundle, Row};
use super::likelihood::{Point, Summand, Terms};
use super::pmf::Coupling;
use super::series::Series;
use crate::inference::{Arrow, Objective};
use crate::simd::{LANES, Simd};

/// The probability that the expectation leaves out of each margin. Below a mean of 1 it shrinks
/// with the square of the mean, as the information about xi does.
const TAIL: f64 = 1e-5;
/// The largest count that the expectation runs to.
const LARGEST_EXPECTED: u32 = 39;
/// From this many sites the observed Hessian is steady, and it holds even where the model does not.
const LONG: u64 = 20_000;

#[inline(always)]
fn add_outer_product<V: Simd>(score: [V; 4], weight: V, terms: &mut Terms<V>) {
    for (i, row) in terms.curvature.iter_mut().enumerate() {
        let weighted = score[i] * weight;
        for j in i..4 {
            row[j] = row[j] + weighted * score[j];
        }
    }
}

/// The outer products of the observed pairs' scores.
struct OuterProducts;

impl Summand for OuterProducts {
    #[inline(always)]
    fn add<V: Simd>(
        &self,
        point: &Point,
        coupling: &Coupling<V>,
        _: &Bundle,
        rows: &[Row],
        terms: &mut Terms<V>,
    ) {
        for row in rows {
            add_outer_product(point.score(coupling, row), V::load(row.weights), terms);
        }
    }
}

/// Their expectation under the model, over counts up to `largest`.
struct Expected {
    largest: u32,
}

impl Summand for Expected {
    #[inline(always)]
    fn add<V: Simd>(
        &self,
        point: &Point,
        coupling: &Coupling<V>,
        bundle: &Bundle,
        _: &[Row],
        terms: &mut Terms<V>,
    ) {
        let rising = &point.rising;
        // Between like sites, (n, m) and (m, n) add the same to every parameter.
        let mirrored =
            bundle.strata[0] == bundle.strata[1] && bundle.exposures[0] == bundle.exposures[1];
        let (per_n, per_m) = (coupling.per_count(0), coupling.per_count(1));
        let mut margins =
            V::load(coupling.ln_empty().store().map(f64::exp)) * V::load(bundle.pairs);
        let growth = |k: u32| (1.0 + f64::from(k) * rising.xi) / f64::from(k + 1);
        for n in 0..self.largest + 1 {
            let mut weight = margins;
            for m in 0..if mirrored { n } else { self.largest } + 1 {
                let counts = [V::splat(n.into()), V::splat(m.into())];
                let series = Series::new(counts[0], counts[1], coupling.u, n.min(m), rising);
                let slopes =
                    V::splat(rising.steps[n as usize].slope + rising.steps[m as usize].slope);
                let mut expected = weight * series.sum * if mirrored && m < n { 2.0 } else { 1.0 };
                if series.ln_scale.any_above(V::zero()) {
                    expected = expected * V::load(series.ln_scale.store().map(f64::exp));
                }
                add_outer_product(coupling.score(counts, slopes, &series), expected, terms);
                weight = weight * (per_m * growth(m));
            }
            margins = margins * (per_n * growth(n));
        }
    }
}

/// The count above which a negative binomial has less than [`TAIL`], if that is in reach.
fn tail_count(mean: f64, xi: f64) -> Option<u32> {
    let mut probability = if xi > 0.0 {
        (-(xi * mean).ln_1p() / xi).exp()
    } else {
        (-mean).exp()
    };
    let mut left = 1.0;
    let tail = (TAIL * mean.min(1.0).powi(2)).max(1e-14);
    (0..=LARGEST_EXPECTED).find(|&count| {
        left -= probability;
        let count = f64::from(count);
        probability *= mean * (1.0 + count * xi) / ((1.0 + mean * xi) * (count + 1.0));
        left < tail && count >= 3.0
    })
}

impl Likelihood {
    /// The sum of the outer products of the pairs' scores: an estimate of J that is never
    /// indefinite.
    pub fn outer_products(&self, parameters: &[f64]) -> Arrow {
        self.sum(&self.point(parameters, 0), &OuterProducts)
            .curvature
    }

    /// The expected J, unless its sum would cost much more than the fit.
    pub fn expected_information(&self, parameters: &[f64]) -> Option<Arrow> {
        let point = self.point(parameters, LARGEST_EXPECTED);
        let strata = self.cells.alphabet.strata().iter();
        let means =
            strata.map(|stratum| point.means[usize::from(stratum.class)] * stratum.exposure);
        let largest = tail_count(means.fold(0.0, f64::max), point.rising.xi)?;
        let rows = self.cells.bundles.len() * (largest as usize + 1).pow(2);
        let affordable = rows
            <= (LARGEST_EXPECTED as usize + 1).pow(2) * self.lags().max(1).next_multiple_of(LANES);
        affordable.then(|| self.sum(&point, &Expected { largest }).curvature)
    }

    /// The J for standard errors. A parameter that the data cannot identify has a row of zeros.
    ///
    /// Short sequences get the expected J, which is the least noisy. Long ones, large counts and
    /// the independence model get the observed Hessian, if it is positive definite.
    pub fn information(&self, parameters: &[f64]) -> Arrow {
        let short = self.sites() < LONG && !self.cells.independent();
        let expected = || self.expected_information(parameters);
        (if short { expected() } else { None })
            .or_else(|| self.observed_information(parameters))
            .or_else(|| if short { None } else { expected() })
            .unwrap_or_else(|| self.outer_products(parameters))
    }

    fn observed_information(&self, parameters: &[f64]) -> Option<Arrow> {
        // At xi = 0 the likelihood need not be near a summit, and its curvature says little.
        if parameters[self.head() - 1] == 0.0 {
            return None;
        }
        let observed = self.evaluate(parameters, true).curvature;
        let identified: Vec<bool> = (0..observed.size())
            .map(|i| observed.get(i, i) != 0.0)
            .collect();
        observed.solve(parameters, &identified).map(|_| observed)
    }
}
