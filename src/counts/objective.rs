//! The likelihood of counts as an [`Objective`], and the moments that start its search.

use super::Likelihood;
use crate::inference::{Arrow, Autocorrelation, Evaluation, Moments, Objective};
use crate::simd::LANES;
use crate::slices::add;

impl Likelihood {
    /// The Poisson fit, and the first two derivatives of the objective there.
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
}

impl Objective for Likelihood {
    fn sites(&self) -> u64 {
        self.cells.pairs[0] as u64
    }

    fn pairs(&self) -> &[f64] {
        &self.cells.pairs[1..]
    }

    fn head(&self) -> usize {
        self.classes.len() + 1
    }

    fn class_totals(&self) -> Vec<[f64; 3]> {
        let mut totals = vec![[0.0; 3]; self.classes.len()];
        for site in &self.cells.sites {
            let stratum = self.cells.alphabet.strata()[site.strata()[0] as usize];
            let terms = [1.0, f64::from(site.counts()[0]), stratum.exposure];
            add(
                &mut totals[usize::from(stratum.class)],
                &terms.map(|term| site.weight * term),
            );
        }
        totals
    }

    fn resolution(&self) -> f64 {
        let counts: f64 = self.classes.iter().map(|class| class.count).sum();
        f64::EPSILON * (self.cells.pairs.iter().sum::<f64>() + counts + self.constant.abs())
    }

    fn moments(&self) -> &Moments {
        self.moments.get_or_init(|| self.find_moments())
    }

    fn evaluate(&self, parameters: &[f64], curvature: bool) -> Evaluation {
        self.evaluate(parameters, curvature)
    }

    fn information(&self, parameters: &[f64]) -> Arrow {
        self.information(parameters)
    }

    fn outer_products(&self, parameters: &[f64]) -> Arrow {
        self.outer_products(parameters)
    }

    fn autocorrelation(&self) -> Option<Autocorrelation> {
        self.autocorrelation()
    }
}
