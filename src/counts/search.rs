//! Searching for the optimum: where to start, the scale of the steps, and the search by Newton's
//! method.

use std::convert::Infallible;

use super::Likelihood;
use crate::inference::{Family, Moments, Optimum, maximise};
use crate::simd::LANES;

impl Likelihood {
    /// The Poisson fit, and the first two derivatives of the objective there.
    pub fn moments(&self) -> &Moments {
        self.moments.get_or_init(|| self.find_moments())
    }

    fn find_moments(&self) -> Moments {
        let means: Vec<f64> = self
            .classes
            .iter()
            .map(|class| {
                if class.count > 0.0 {
                    class.count / class.exposure
                } else {
                    0.0
                }
            })
            .collect();
        let (mut slopes, mut curvatures) = (vec![0.0; self.lags() + 1], vec![0.0; self.lags() + 1]);
        let (mut overdispersion, mut its_curvature) = (0.0, 0.0);
        for bundle in &self.cells.bundles {
            for lane in 0..LANES {
                let mean = |side: usize| {
                    means[usize::from(bundle.targets.classes[side][lane])]
                        * bundle.exposures[side][lane]
                };
                let (a, b, pairs) = (mean(0), mean(1), bundle.pairs[lane]);
                let (n, m) = (bundle.counts[0][lane], bundle.counts[1][lane]);
                let squared_means = 0.5 * pairs * (a * a + b * b);
                overdispersion += 0.5 * bundle.squares[lane] - a * n - b * m + squared_means;
                its_curvature += squared_means;
                let lag = usize::from(bundle.targets.lags[lane]);
                slopes[lag] += bundle.products[lane] - b * n - a * m + pairs * a * b;
                curvatures[lag] += pairs * a * b;
            }
        }
        (slopes[0], curvatures[0]) = (overdispersion, its_curvature);
        let ln_means = means
            .iter()
            .map(|&mean| if mean > 0.0 { mean.ln() } else { 0.0 })
            .collect();
        Moments {
            ln_means,
            slopes,
            curvatures,
        }
    }

    /// The best optimum that `climb` reaches from the starts for a two-parameter family. `free` is
    /// the optimum with free correlations.
    pub fn best_of<E>(
        &self,
        family: Family,
        free: &[f64],
        mut climb: impl FnMut(Vec<f64>) -> Result<Optimum, E>,
    ) -> Result<Optimum, E> {
        let gradient = self.evaluate(free, false).gradient;
        let mut starts = family.starts(self.moments(), free, &gradient, &self.information(free));
        let (mut optima, mut tried) = (Vec::new(), Vec::new());
        // A start with no correlation is another start, even at a reach that has been tried.
        let mark = |start: &[f64]| (start[self.head()] == 0.0, start[self.head() + 1]);
        loop {
            for start in starts {
                tried.push(mark(&start));
                optima.push(climb(start)?);
            }
            // Of optima that differ by no more than a search's own error, any optimiser takes the
            // first.
            let highest = optima
                .iter()
                .map(|optimum| optimum.value)
                .fold(f64::NEG_INFINITY, f64::max);
            let best = optima
                .iter()
                .position(|optimum| optimum.value > highest - 1e-7)
                .unwrap_or(0);
            let expanded = family.expand(&optima[best].parameters, self.head(), self.lags());
            let slopes = self.evaluate(&expanded, false).gradient;
            starts = family.neighbours(&optima[best].parameters, &slopes[self.head()..]);
            starts.retain(|start| !tried.contains(&mark(start)));
            if starts.is_empty() {
                return Ok(optima.swap_remove(best));
            }
        }
    }

    /// The local optimum above `start`, by Newton's method.
    pub fn climb(&self, family: Family, start: Vec<f64>) -> Optimum {
        let bounds = family.bounds(&start, self.head());
        let objective = |at: &[f64]| self.evaluate_family(family, at, true);
        maximise(objective, start, bounds, self.head() - 1, self.resolution())
    }

    /// The best optimum of a family, by Newton's method. A `rough` version of this likelihood that
    /// is much quicker to evaluate takes the first steps.
    pub fn maximise(&self, family: Family, rough: Option<&Self>) -> Optimum {
        let mut start = self.moments().free_start();
        let xi = self.head() - 1;
        if let Some(rough) = rough.filter(|_| start[xi] > 0.0) {
            let closer = rough.climb(Family::Free, start.clone());
            start = if closer.converged {
                closer.parameters
            } else {
                start
            };
        }
        let free = self.climb(Family::Free, start);
        if family == Family::Free {
            return free;
        }
        let Ok(best) = self.best_of(family, &free.parameters, |start| {
            Ok::<_, Infallible>(self.climb(family, start))
        });
        Optimum {
            converged: best.converged && free.converged,
            ..best
        }
    }

    /// A positive measure of the curvature along each parameter, or 0 where the objective is flat.
    pub fn scales(&self, family: Family, parameters: &[f64]) -> Vec<f64> {
        let (head, lags) = (self.head(), self.lags());
        let expanded = family.expand(parameters, head, lags);
        let mut at = self.evaluate(&expanded, true);
        let observed = &at.curvature;
        if (0..observed.size()).any(|i| observed.get(i, i) < 0.0) {
            let products = self.outer_products(&expanded);
            at.curvature.corner = products.corner;
            let pairs = at.curvature.diagonal.iter_mut().zip(products.diagonal);
            pairs.for_each(|(observed, product)| *observed = observed.max(product));
        }
        // With no gradient the chain rule adds no terms of either sign.
        at.gradient.fill(0.0);
        let curvature = family.contract(parameters, at).curvature;
        (0..parameters.len()).map(|i| curvature.get(i, i)).collect()
    }
}
