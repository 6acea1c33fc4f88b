//! Where a search starts, and the size of its first steps.

use super::Likelihood;
use crate::inference::{Family, Moments};
use crate::simd::LANES;

impl Likelihood {
    /// The Poisson fit, and the first two derivatives of the objective there.
    pub fn moments(&self) -> Moments {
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

    /// Starts for a two-parameter family, given the optimum with free correlations.
    pub fn starts(&self, family: Family, free: &[f64]) -> Vec<Vec<f64>> {
        let gradient = self.evaluate(free, false).gradient;
        family.starts(&self.moments(), free, &gradient, &self.information(free))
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
