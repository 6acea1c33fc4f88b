//! A pairwise objective, and the search for its optimum, whatever the evidence at each site.

use std::convert::Infallible;

use super::{Arrow, Autocorrelation, Evaluation, Family, Moments, Optimum, newton};

/// A composite log-likelihood in the logarithm of each class's mean, xi, and each lag's rho.
pub trait Objective: Sync {
    /// The number of observed sites.
    fn sites(&self) -> u64;
    /// The number of pairs at each lag.
    fn pairs(&self) -> &[f64];
    /// The number of parameters before the correlations: a mean for each class, and xi.
    fn head(&self) -> usize;
    /// For each class, its number of sites, their total count and their total exposure.
    fn class_totals(&self) -> Vec<[f64; 3]>;
    /// Roughly the rounding error of the objective, below which no search can see a gain.
    fn resolution(&self) -> f64;
    /// A quadratic from which to choose starts.
    fn moments(&self) -> &Moments;
    /// The objective and its gradient, with the Hessian if `curvature` is set.
    fn evaluate(&self, parameters: &[f64], curvature: bool) -> Evaluation;
    /// The J of the sandwich.
    fn information(&self, parameters: &[f64]) -> Arrow;
    /// A stand-in for the curvature that is never negative.
    fn outer_products(&self, parameters: &[f64]) -> Arrow;
    /// The test for no correlation; `None` if there are no pairs, or the sites do not vary.
    fn autocorrelation(&self) -> Option<Autocorrelation>;
}

impl dyn Objective + '_ {
    /// The longest lag.
    pub fn lags(&self) -> usize {
        self.pairs().len()
    }

    /// As [`Objective::evaluate`], in the parameters of a family.
    pub fn evaluate_family(
        &self,
        family: Family,
        parameters: &[f64],
        curvature: bool,
    ) -> Evaluation {
        let expanded = family.expand(parameters, self.head(), self.lags());
        family.contract(parameters, self.evaluate(&expanded, curvature))
    }

    /// How much each lag's part of the objective exceeds what it would be with no correlation.
    pub fn gains(&self, parameters: &[f64]) -> Vec<f64> {
        let mut uncorrelated = parameters.to_vec();
        uncorrelated[self.head()..].fill(0.0);
        let [with, without] = [parameters, &uncorrelated].map(|at| self.evaluate(at, false).by_lag);
        with.iter()
            .zip(without)
            .map(|(with, without)| with - without)
            .collect()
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
        newton(objective, start, bounds, self.head() - 1, self.resolution())
    }

    /// The best optimum of a family, by Newton's method. A `rough` version of this likelihood that
    /// is much quicker to evaluate takes the first steps.
    pub fn maximise(&self, family: Family, rough: Option<&dyn Objective>) -> Optimum {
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
