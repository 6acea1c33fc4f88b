//! Whether rates follow another law than the gamma, and what their mean and variance then are.
//!
//! A share of the sites has rate 0. For the rest, with d the logarithm of the rate less that of its
//! mode, the log-density of d is (1 - w) (d - e^d) - w d^2 / 2 over a spread. So w = 0 is a gamma,
//! and w = 1 a lognormal. The parameters are the mode, the spread, w and the share, in that order.

use rustc_hash::FxHashMap;

use super::bins::{Bands, Bins};
use super::law::{STILL, Spacing};
use super::moments::{Part, Sample};
use super::{Columns, STRETCH, Sites, Tabulator};
use crate::inference::{Evaluation, Optimum, newton};
use crate::simd::{LANES, Line, Simd};
use crate::slices::{add, inner};
use crate::{Compute, Result};

const MOST_INVARIANT: f64 = 1.0 - 1e-6;
/// Among the rates that count as 0, steps grow by a factor of e in so many.
const WIDENING: f64 = 8.0;

/// A law that fits independent sites better than the gamma does, by AIC.
pub struct Shape {
    /// Its gain in log-likelihood.
    pub gain: f64,
    /// Its mean over the gamma's, and its xi.
    pub estimates: [f64; 2],
    /// The variances of their logarithms, if sites are independent: under the gamma, and under it.
    pub variances: [[f64; 2]; 2],
    /// For columns, the rho of each lag from their moments under it.
    pub correlations: Vec<f64>,
}

/// The rates at which a law is integrated.
struct Support {
    /// The logarithm and the width of each, rising. The first `still` share the first bin, rate 0.
    steps: Vec<(f64, f64)>,
    still: usize,
    bins: Bins,
    /// Added to every spread. A law on a single rate could not move to the next.
    least_spread: f64,
}

/// For each vector of bins, the probabilities and then their derivatives in each parameter.
type Weights = Vec<[Line; 5]>;

impl Support {
    /// For sites that expect up to `mu` substitutions. `sharpest` of them set the spacing.
    fn new(mu: f64, sharpest: f64, xi: f64) -> Self {
        let spacing = Spacing::new(xi.recip(), mu.min(sharpest), 0.9);
        let at = |step: i32| spacing.at(f64::from(step));
        let matters = |&(u, _): &(f64, f64)| u - libm::expm1(u) > -40.0 * xi;
        let moves = |&(u, _): &(f64, f64)| u >= (STILL / mu.max(1.0)).ln();
        let slow = (1..).map(|step| at(-step)).take_while(matters);
        let mut steps: Vec<_> = slow.take_while(moves).collect();
        let (moving, (first, width)) = (steps.len(), at(-1 - steps.len() as i32));
        let tail = (0..).map(|step| f64::from(step) / WIDENING);
        let tail = tail.map(|t| {
            (
                first - width * WIDENING * libm::sinh(t),
                width * libm::cosh(t),
            )
        });
        steps.extend(tail.take_while(matters));
        steps.reverse();
        let still = steps.len() - moving;
        let fastest = (1.0 + 12.0 * xi.sqrt() + 40.0 * xi).ln();
        for step in (0..).map(at) {
            if step.0 > fastest && (steps.len() - still + 1).is_multiple_of(LANES) {
                break;
            }
            steps.push(step);
        }
        let moving = steps[still..].iter().map(|&(u, _)| libm::exp(u));
        let rates: Vec<f64> = [1e-3 * STILL / mu.max(1.0)]
            .into_iter()
            .chain(moving)
            .collect();
        let bins = Bins {
            edges: rates.clone(),
            rates,
        };
        Self {
            steps,
            still,
            bins,
            least_spread: (0.1 * xi).min(0.01),
        }
    }

    fn weights(&self, parameters: &[f64]) -> Weights {
        let [mode, spread, w, share] = [0, 1, 2, 3].map(|index| parameters[index]);
        let spread = spread + self.least_spread;
        let mut bins = vec![[0.0; 4]; self.bins.rates.len()];
        let mut totals = [0.0; 4];
        for (index, &(u, width)) in self.steps.iter().enumerate() {
            let (d, excess) = (u - mode, libm::expm1(u - mode));
            let (gamma, lognormal) = ((d - excess) / spread, -0.5 * d * d / spread);
            let ln_density = gamma + w * (lognormal - gamma);
            let slopes = [
                1.0,
                (excess + w * (d - excess)) / spread,
                -ln_density / spread,
                lognormal - gamma,
            ];
            let mass = width * libm::exp(ln_density.max(-400.0));
            let terms = slopes.map(|slope| mass * slope);
            add(&mut bins[(index + 1).saturating_sub(self.still)], &terms);
            add(&mut totals, &terms);
        }
        let mut weights = vec![[Line::default(); 5]; bins.len() / LANES];
        for (bin, sums) in bins.iter().enumerate() {
            let (mass, atom) = (sums[0] / totals[0], f64::from(bin == 0));
            let slope = |i: usize| (1.0 - share) * (sums[i] - mass * totals[i]) / totals[0];
            let whole = mass + share * (atom - mass);
            let found = [whole, slope(1), slope(2), slope(3), atom - mass];
            for (line, value) in weights[bin / LANES].iter_mut().zip(found) {
                line.0[bin % LANES] = value;
            }
        }
        weights
    }

    /// A law's mean and its xi, each with the variance of its logarithm.
    fn moments(&self, parameters: &[f64], here: &Evaluation) -> Option<[[f64; 2]; 2]> {
        let (weights, mut sums) = (self.weights(parameters), [[0.0; 5]; 2]);
        for (bin, rate) in self.bins.rates.iter().enumerate() {
            let terms = weights[bin / LANES].map(|line| line.0[bin % LANES] * rate);
            add(&mut sums[0], &terms);
            add(&mut sums[1], &terms.map(|term| term * rate));
        }
        let [first, second] = sums;
        let xi = second[0] / (first[0] * first[0]) - 1.0;
        let of_mean = [1, 2, 3, 4].map(|i| first[i] / first[0]);
        let of_xi = [1, 2, 3, 4]
            .map(|i| (second[i] / second[0] - 2.0 * first[i] / first[0]) * (1.0 + xi) / xi);
        let free =
            [0, 1, 2, 3].map(|i| (i == 0 || parameters[i] > 0.0) && here.curvature.get(i, i) > 0.0);
        // Parameters that stand in for each other may still agree on the moments.
        let mut curvature = here.curvature.clone();
        (0..4).for_each(|i| curvature.corner[5 * i] *= 1.0 + 1e-8);
        let variance = |slopes: [f64; 4]| {
            let solved = curvature.solve(&slopes, &free)?;
            Some(inner(&solved, &slopes))
        };
        Some([[first[0], variance(of_mean)?], [xi, variance(of_xi)?]])
    }

    /// The better law, and its probability of each bin.
    fn fit(&self, compute: &Compute, parts: &[Part], xi: f64) -> Option<(Shape, Vec<f64>)> {
        let objective = |parameters: &[f64]| {
            let (weights, mut total) = (self.weights(parameters), Evaluation::zeros(4, 0));
            let each = compute.map(parts, |(bands, times)| {
                dispatch!(compute, sums(bands, times, &weights))
            });
            each.iter().for_each(|part| total.add(part));
            total
        };
        let climb = |start: Vec<f64>, most: [f64; 2]| -> Optimum {
            let bounds = [vec![0.0; 4], vec![0.0, 0.0, most[0], most[1]]];
            newton(objective, start, bounds, 1, 1e-3)
        };
        let gamma = climb(vec![0.0, xi, 0.0, 0.0], [0.0; 2]);
        let mut other = climb(gamma.parameters.clone(), [1.0, MOST_INVARIANT]);
        // A gamma that is mostly at 0 is a poor start for a law whose other sites are much alike.
        let still = self.weights(&gamma.parameters)[0][0].0[0].min(MOST_INVARIANT);
        if still > 0.5 {
            let second = climb(
                vec![-(1.0 - still).ln(), 1.0, 0.0, still],
                [1.0, MOST_INVARIANT],
            );
            other = if second.value > other.value {
                second
            } else {
                other
            };
        }
        let (gain, own) = (other.value - gamma.value, &other.parameters[2..]);
        if gain <= own.iter().filter(|&&value| value > 0.0).count().max(1) as f64 {
            return None;
        }
        let moments =
            |found: &Optimum| self.moments(&found.parameters, &objective(&found.parameters));
        let (before, after) = (moments(&gamma)?, moments(&other)?);
        let shape = Shape {
            gain,
            estimates: after.map(|[value, _]| value),
            variances: [before, after].map(|law| law.map(|[_, variance]| variance)),
            correlations: Vec::new(),
        };
        let weights = self.weights(&other.parameters);
        Some((shape, weights.iter().flat_map(|lines| lines[0].0).collect()))
    }
}

/// The log-likelihood and its gradient, with the products of the scores as its curvature.
#[inline(always)]
fn sums<V: Simd>(bands: &Bands, times: &[f64], weights: &Weights) -> Evaluation {
    let mut total = Evaluation::zeros(4, 0);
    let (mut value, mut gradient, mut products) = (V::zero(), [V::zero(); 4], [V::zero(); 16]);
    for (times, first) in times.chunks(LANES).zip((0..).step_by(LANES)) {
        let (mut found, mut often) = ([[1.0; LANES]; 5], [0.0; LANES]);
        often[..times.len()].copy_from_slice(times);
        for lane in 0..times.len() {
            let ((start, likelihoods), mut sums) = (bands.get(first + lane), [V::zero(); 5]);
            for (likelihood, weights) in likelihoods.iter().zip(&weights[start..]) {
                for i in 0..5 {
                    sums[i] = sums[i] + V::load(likelihood.0) * V::load(weights[i].0);
                }
            }
            for i in 0..5 {
                found[i][lane] = sums[i].sum();
            }
        }
        let (often, inverse) = (V::load(often), V::load(found[0]).recip());
        value = value + V::load(found[0]).ln() * often;
        for i in 0..4 {
            // A site that the law all but rules out must not overflow the products.
            let score = V::load(found[i + 1]) * inverse;
            let score = score.if_below(V::splat(1e6), score, V::splat(1e6));
            found[i + 1] = score.store();
            gradient[i] = gradient[i] + score * often;
            for j in 0..=i {
                products[4 * i + j] = products[4 * i + j] + score * often * V::load(found[j + 1]);
            }
        }
    }
    total.value = value.sum();
    for i in 0..4 {
        total.gradient[i] = gradient[i].sum();
        for j in 0..4 {
            total.curvature.corner[4 * i + j] = products[4 * i.max(j) + i.min(j)].sum();
        }
    }
    total
}

impl Shape {
    /// From columns, and the logarithm of each class's mean and then xi, under the gamma.
    pub fn of_columns(
        compute: &Compute,
        tabulator: &Tabulator,
        columns: &Columns<'_>,
        margins: &[f64],
        lags: usize,
    ) -> Result<Option<Self>> {
        let (&xi, ln_means) = margins.split_last().expect("margins end in xi");
        let mu = ln_means.iter().copied().fold(f64::MIN, f64::max).exp();
        let support = Support::new(mu, 0.5 * tabulator.tips() as f64, xi);
        let (evidence, sites) = (Sites::Columns(tabulator, *columns), columns.positions.len());
        let parts = compute.map((0..sites).step_by(STRETCH), |start| {
            let some = start..sites.min(start + STRETCH);
            let bands = support.bins.bands(compute, &evidence, some, ln_means)?;
            let mut times = vec![0.0; bands.len()];
            for &band in &bands.of_site {
                times[band as usize] += 1.0;
            }
            Ok((bands, times))
        });
        let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(support.fit(compute, &parts, xi).map(|(shape, prior)| {
            let sample = Sample {
                columns,
                ln_means,
                parts: &parts,
                rates: &support.bins.rates,
                prior,
            };
            Self {
                correlations: dispatch!(compute, Sample::correlations(&sample, lags)),
                ..shape
            }
        }))
    }

    /// From the count and the mean of each kind of site, and how often it occurs.
    pub fn of_counts(compute: &Compute, sites: &[(u32, f64, f64)], xi: f64) -> Option<Self> {
        // Close means are taken as one, which adds about a thousandth of the Poisson variance.
        let (mut kinds, mut index) = (Vec::new(), FxHashMap::default());
        for &(count, mean, times) in sites.iter().filter(|site| site.1 > 0.0) {
            let level = mean.to_bits() >> (49 - (mean as u32).max(1).ilog2().div_ceil(2));
            let kind = *index.entry((count, level)).or_insert_with(|| {
                kinds.push((count, 0.0, 0.0));
                kinds.len() - 1
            });
            kinds[kind].1 += times * mean;
            kinds[kind].2 += times;
        }
        let sites = || {
            kinds
                .iter()
                .map(|&(count, sum, times)| (count, sum / times))
        };
        let mu = sites().map(|site| site.1).fold(0.0, f64::max);
        // Sharper likelihoods only sort their sites into the nearest bins.
        let support = Support::new(mu, 100.0, xi);
        let times = kinds.iter().map(|kind| kind.2).collect();
        let parts = [(support.bins.of_counts(sites()), times)];
        Some(support.fit(compute, &parts, xi)?.0)
    }
}
