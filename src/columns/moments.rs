//! The correlations of rates from moments, which need no joint law.
//!
//! Each column gives a guess whose expectation is nearly a line in its rate. The covariance of two
//! guesses is then that of the rates, times both slopes. A posterior mean is shrunk more at some
//! rates than at others, so its function of the rate is corrected a few times by what it is
//! expected to fall short (Landweber's iteration).

use rustc_hash::FxHashMap;

use super::Columns;
use super::bins::Bands;
use crate::simd::{LANES, Simd};
use crate::slices::{add, inner};

/// More would take out little more bias, and add noise.
const CORRECTIONS: usize = 11;

/// The likelihoods of some distinct sites, and how often each occurs.
pub(super) type Part = (Bands, Vec<f64>);

/// Columns, in parts, and the law of their rates.
pub(super) struct Sample<'a> {
    pub columns: &'a Columns<'a>,
    pub ln_means: &'a [f64],
    pub parts: &'a [Part],
    /// The rate of each bin, and its probability.
    pub rates: &'a [f64],
    pub prior: Vec<f64>,
}

impl Sample<'_> {
    /// The rho of each lag, or NaN where no pair tells of it.
    #[inline(always)]
    pub fn correlations<V: Simd>(&self, lags: usize) -> Vec<f64> {
        let mean = inner(&self.prior, self.rates);
        let away: Vec<f64> = self.rates.iter().map(|rate| rate - mean).collect();
        let variance: f64 = self.prior.iter().zip(&away).map(|(p, d)| p * d * d).sum();
        let totals = self.integrals::<V>(&vec![1.0; away.len()]);
        let posterior = |integrals: Vec<f64>| -> Vec<f64> {
            integrals.iter().zip(&totals).map(|(a, b)| a / b).collect()
        };
        let shares = posterior(vec![1.0; totals.len()]);
        let masses = self.by_bin::<V>(&shares);
        let means = posterior(self.integrals::<V>(&away));
        let (mut function, mut guesses) = (away.clone(), means.clone());
        for _ in 0..CORRECTIONS {
            let expected = self.by_bin::<V>(&posterior(guesses));
            for bin in 0..away.len() {
                function[bin] += away[bin] - expected[bin] / masses[bin].max(f64::MIN_POSITIVE);
            }
            guesses = posterior(self.integrals::<V>(&function));
        }

        let (mut sites, mut first) = (Vec::new(), 0);
        for (bands, _) in self.parts {
            let each = bands.of_site.iter().map(|&band| first + band as usize);
            sites.extend(each.map(|at| [guesses[at], guesses[at] * means[at] / variance]));
            first += bands.len();
        }
        self.pool_slopes(&mut sites);
        let (positions, mut sums) = (self.columns.positions, vec![[0.0; 2]; lags + 1]);
        for (site, (own, position)) in sites.iter().zip(positions).enumerate() {
            for (other, later) in sites[site..].iter().zip(&positions[site..]) {
                let Some(sums) = sums.get_mut(later.abs_diff(*position) as usize) else {
                    break;
                };
                add(sums, &[own[0] * other[0], own[1] * other[1]]);
            }
        }
        let rho = |[guesses, slopes]: &[f64; 2]| (guesses / (slopes * variance)).clamp(0.0, 1.0);
        sums[1..].iter().map(rho).collect()
    }

    /// Sites that expect as many substitutions, within a factor of 2, get their mean slope.
    fn pool_slopes(&self, sites: &mut [[f64; 2]]) {
        let each = self.columns.classes.iter().zip(self.columns.exposures);
        let means: Vec<f64> = self.ln_means.iter().copied().map(libm::exp).collect();
        let levels =
            each.map(|(&class, exposure)| libm::ilogb(means[usize::from(class)] * exposure));
        let mut pools = FxHashMap::<i32, [f64; 2]>::default();
        for (level, [_, slope]) in levels.clone().zip(&*sites) {
            add(pools.entry(level).or_default(), &[*slope, 1.0]);
        }
        for (level, [_, slope]) in levels.zip(sites) {
            *slope = pools[&level][0] / pools[&level][1];
        }
    }

    /// For each distinct site, the mean under the prior of its likelihood times a function.
    #[inline(always)]
    fn integrals<V: Simd>(&self, function: &[f64]) -> Vec<f64> {
        let weighted = function.iter().zip(&self.prior).map(|(a, b)| a * b);
        let (weighted, mut found): (Vec<f64>, _) = (weighted.collect(), Vec::new());
        for (bands, _) in self.parts {
            for band in 0..bands.len() {
                let ((start, lines), mut sum) = (bands.get(band), V::zero());
                for (line, &weights) in lines.iter().zip(&weighted.as_chunks().0[start..]) {
                    sum = sum + V::load(line.0) * V::load(weights);
                }
                found.push(sum.sum());
            }
        }
        found
    }

    /// For each bin, the sum over sites of their likelihood times each distinct site's value.
    #[inline(always)]
    fn by_bin<V: Simd>(&self, values: &[f64]) -> Vec<f64> {
        let (mut sums, mut values) = (vec![V::zero(); self.rates.len() / LANES], values.iter());
        for (bands, times) in self.parts {
            for (band, (times, value)) in times.iter().zip(&mut values).enumerate() {
                let (start, lines) = bands.get(band);
                for (line, sum) in lines.iter().zip(&mut sums[start..]) {
                    *sum = *sum + V::load(line.0) * (times * value);
                }
            }
        }
        sums.into_iter().flat_map(V::store).collect()
    }
}
