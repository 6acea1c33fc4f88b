//! The test for no correlation, from standardised counts.

use super::Likelihood;
use crate::inference::{Autocorrelation, Objective};
use crate::simd::LANES;

impl Likelihood {
    /// `None` if there are no pairs, or the counts do not vary.
    pub fn autocorrelation(&self) -> Option<Autocorrelation> {
        let (cells, totals) = (&self.cells, self.class_totals());
        // Where means differ, xi weighs the sites. Its moment estimate leaves the test free of the
        // fit.
        let moments = (cells.alphabet.strata().len() > 1).then(|| self.moments());
        let xi = moments.map_or(0.0, |moments| {
            (moments.slopes[0] / moments.curvatures[0]).max(0.0)
        });
        // A stratum's standardised count is `scale * count - offset`. With mean 0 it has none.
        let standards: Vec<(f64, f64)> = (cells.alphabet.strata().iter())
            .map(|stratum| {
                let [_, count, exposure] = totals[usize::from(stratum.class)];
                let mean = count / exposure * stratum.exposure;
                let scale = (mean * (1.0 + xi * mean)).sqrt().recip();
                if count > 0.0 {
                    (scale, scale * mean)
                } else {
                    (0.0, 0.0)
                }
            })
            .collect();
        let residuals = cells.sites.iter().filter_map(|site| {
            let (scale, offset) = standards[site.strata()[0] as usize];
            (scale > 0.0).then(|| (scale * f64::from(site.counts()[0]) - offset, site.weight))
        });
        let sites: f64 = residuals.clone().map(|(_, times)| times).sum();
        let moment = |centre: f64, power: i32| {
            residuals
                .clone()
                .map(|(residual, times)| times * (residual - centre).powi(power))
                .sum::<f64>()
                / sites
        };
        let centre = moment(0.0, 1);

        let mut by_lag = vec![0.0; self.lags() + 1];
        let (mut products, mut bias) = (0.0, 0.0);
        for bundle in &cells.bundles {
            for lane in 0..LANES {
                let [first, second] =
                    [0, 1].map(|side| standards[bundle.strata[side][lane] as usize]);
                let (lag, pairs) = (usize::from(bundle.targets.lags[lane]), bundle.pairs[lane]);
                if lag == 0 || pairs == 0.0 || first.0 == 0.0 || second.0 == 0.0 {
                    continue;
                }
                let (a, b) = (first.1 + centre, second.1 + centre);
                products += first.0 * second.0 * bundle.products[lane] + a * b * pairs
                    - b * first.0 * bundle.counts[0][lane]
                    - a * second.0 * bundle.counts[1][lane];
                by_lag[lag] += pairs;
                // Estimating a class's mean makes the residuals within it a little negatively
                // correlated.
                let class = bundle.targets.classes[0][lane];
                if class == bundle.targets.classes[1][lane] {
                    bias += pairs / (totals[usize::from(class)][0] - 1.0);
                }
            }
        }
        Autocorrelation::new(
            sites,
            [2, 3].map(|power| moment(centre, power)),
            products,
            bias,
            &by_lag,
        )
    }
}
