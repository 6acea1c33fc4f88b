//! The pairwise objective of columns.
//!
//! The margins are fitted first, and the correlations at them. Taking from each pair's score what
//! it owes to the margins' scores makes those two stages one problem with a block-diagonal J, which
//! the search and the sandwich of the counts can take as it is.

use super::chebyshev::{NODES, Profile, summit, weights};
use super::margins::SILENT;
use super::pairs::{NUDGE, PairSums};
use crate::Compute;
use crate::inference::{
    Arrow, Autocorrelation, Evaluation, Moments, Objective, ScoreSeries, Variability,
};
use crate::slices::{add, inner};

/// A lag's information is at least this share of what its pairs would give at rho = 0.
const LEAST_INFORMATION: f64 = 0.2;

/// The composite log-likelihood, with a quadratic about their own optimum for the margins.
pub struct ColumnModel {
    compute: Compute,
    sums: PairSums,
    profiles: Vec<Profile>,
    /// The number of pairs that a site is in, on average; 1 if there are none.
    partners: f64,
    /// The margins' J, with each site counted that often.
    corner: Arrow,
    /// What one pair tells of rho at rho = 0.
    per_pair: f64,
    /// The covariance that estimating the tree and model adds to ln mu and xi.
    added: [[f64; 2]; 2],
    moments: Moments,
}

impl ColumnModel {
    /// `added` is the covariance of ln mu and xi that comes of estimating the tree and model.
    pub fn new(compute: Compute, sums: PairSums, added: [[f64; 2]; 2]) -> Self {
        let (head, lags) = (sums.margins.len(), sums.nudged.len());
        let mut profiles = vec![[0.0; NODES]; lags];
        sums.series
            .rows()
            .for_each(|row| add(profiles.as_flattened_mut(), &row[head..]));
        let (xi, sites) = (
            sums.margins[head - 1],
            sums.class_totals
                .iter()
                .map(|totals| totals[0])
                .sum::<f64>(),
        );
        let pairs: f64 = sums.pairs[0].iter().sum();
        let partners = if pairs > 0.0 {
            2.0 * pairs / sites
        } else {
            1.0
        };
        let mut corner = sums.of_margins.information(xi);
        corner
            .corner
            .iter_mut()
            .for_each(|entry| *entry *= partners);
        // The share of a rate's variance that a column reveals.
        let reliability = xi * sums.of_margins.0.iter().map(|sums| sums[3]).sum::<f64>() / sites;
        let per_pair = reliability.min(1.0).powi(2);

        // Moments whose best start is the margins themselves, with each lag at its own summit.
        let mut moments = Moments {
            ln_means: sums.margins[..head - 1].to_vec(),
            slopes: vec![xi * 1e30],
            curvatures: vec![1e30],
        };
        for (profile, pairs) in profiles.iter().zip(&sums.pairs[0][1..]) {
            // A start beyond 1 is brought back to exactly 1.
            let best = summit(profile);
            moments
                .slopes
                .push(if best == 1.0 { 2.0 } else { best } * xi * pairs);
            moments.curvatures.push(*pairs);
        }
        Self {
            compute,
            sums,
            profiles,
            partners,
            corner,
            per_pair,
            added,
            moments,
        }
    }

    /// The adaptive K.
    pub fn variability(&self, parameters: &[f64]) -> Variability {
        let (sums, head, size) = (&self.sums, self.head(), parameters.len());
        let informed: Vec<bool> = (0..head)
            .map(|index| self.corner.get(index, index) > 0.0)
            .collect();
        let of_means: f64 = (0..head - 1)
            .map(|class| self.corner.get(class, class))
            .sum();
        let mut lags = Vec::with_capacity(size - head);
        for (lag, (nudged, &rho)) in sums.nudged.iter().zip(&parameters[head..]).enumerate() {
            let [_, slope] = weights(rho);
            let scale = sums.pairs[0][lag + 1] / sums.pairs[1][lag + 1].max(1.0) / NUDGE;
            let [mean, xi] = [1, 2]
                .map(|index| (inner(&slope, &nudged[0]) - inner(&slope, &nudged[index])) * scale);
            // Each class has its share of the dependence on their common mean.
            let mut cross: Vec<f64> = (0..head)
                .map(|class| mean * self.corner.get(class, class) / of_means.max(1e-300))
                .collect();
            cross[head - 1] = xi / sums.margins[head - 1].max(1e-300);
            let owed = self
                .corner
                .solve(&cross, &informed)
                .unwrap_or(vec![0.0; head]);
            lags.push((slope, owed));
        }
        // The scores of the margins, and the pairs' own, become those of the whole problem.
        let complete = |scores: &mut [f64]| {
            let (margins, pairs) = scores.split_at_mut(head);
            for (score, (_, owed)) in pairs.iter_mut().zip(&lags) {
                *score -= inner(owed, margins);
            }
        };

        let mut series = ScoreSeries::zeros(size, 0..sums.series.rows().len() as u64);
        for (scores, row) in series.rows_mut().zip(sums.series.rows()) {
            scores
                .iter_mut()
                .zip(&row[..head])
                .for_each(|(score, own)| *score = self.partners * own);
            for (lag, (slope, _)) in lags.iter().enumerate() {
                scores[head + lag] = inner(slope, &row[head + lag * NODES..]);
            }
            complete(scores);
            scores[size] = row[sums.series.parameters()];
        }
        series.centre();
        let reach = lags.len() as f64 / sums.width as f64;
        let mut found = Variability::adaptive(&self.compute, &series, head - 1, reach);

        let shifts = [0..head - 1, head - 1..head].map(|moved| {
            let mut scores = vec![0.0; size];
            for row in 0..head {
                scores[row] = moved
                    .clone()
                    .map(|column| self.corner.get(row, column))
                    .sum();
            }
            complete(&mut scores);
            scores
        });
        for (at, entry) in found.matrix.iter_mut().enumerate() {
            for (first, added) in shifts.iter().zip(self.added) {
                *entry += first[at / size]
                    * (added[0] * shifts[0][at % size] + added[1] * shifts[1][at % size]);
            }
        }
        found
    }
}

impl Objective for ColumnModel {
    fn sites(&self) -> u64 {
        self.sums
            .class_totals
            .iter()
            .map(|totals| totals[0] as u64)
            .sum()
    }

    fn pairs(&self) -> &[f64] {
        &self.sums.pairs[0][1..]
    }

    fn head(&self) -> usize {
        self.sums.margins.len()
    }

    /// The count is of the substitutions that are expected, which parsimony's falls short of.
    fn class_totals(&self) -> Vec<[f64; 3]> {
        let classes = self.sums.class_totals.iter().zip(&self.sums.margins);
        let totals = classes.map(|(&[sites, _, exposure], &ln_mean)| {
            [
                sites,
                if ln_mean > SILENT {
                    ln_mean.exp() * exposure
                } else {
                    0.0
                },
                exposure,
            ]
        });
        totals.collect()
    }

    fn resolution(&self) -> f64 {
        4.0 * f64::EPSILON * (1.0 + self.sums.over_pairs[0].abs())
    }

    fn moments(&self) -> &Moments {
        &self.moments
    }

    fn evaluate(&self, parameters: &[f64], _curvature: bool) -> Evaluation {
        let (head, sums) = (self.head(), &self.sums);
        let mut found = Evaluation::zeros(head, self.profiles.len());
        found.curvature.corner.clone_from(&self.corner.corner);
        let away: Vec<f64> = parameters
            .iter()
            .zip(&sums.margins)
            .map(|(at, best)| at - best)
            .collect();
        for row in 0..head {
            found.gradient[row] = -(0..head)
                .map(|column| self.corner.get(row, column) * away[column])
                .sum::<f64>();
        }
        let alone: f64 = sums.of_margins.0.iter().map(|sums| sums[0]).sum();
        let independent = if sums.over_pairs[0] == 0.0 {
            alone
        } else {
            sums.over_pairs[0]
        };
        for (lag, (profile, &rho)) in self.profiles.iter().zip(&parameters[head..]).enumerate() {
            let [value, slope, bend] = weights(rho).map(|weights| inner(&weights, profile));
            (
                found.by_lag[lag],
                found.gradient[head + lag],
                found.curvature.diagonal[lag],
            ) = (value, slope, -bend);
        }
        found.value =
            independent + (found.by_lag.iter().sum::<f64>() - 0.5 * self.corner.along(&away));
        found
    }

    fn information(&self, parameters: &[f64]) -> Arrow {
        let mut information = self.evaluate(parameters, true).curvature;
        let lags = self
            .profiles
            .iter()
            .zip(self.pairs())
            .zip(&parameters[self.head()..]);
        for (curvature, ((profile, pairs), rho)) in information.diagonal.iter_mut().zip(lags) {
            // The mean curvature over about a standard error either way, which is what an interval
            // rests on. That at one point is noisy, and above all at 0 and 1.
            let expected = self.per_pair * pairs;
            let reach = expected.sqrt().recip().clamp(0.005, 0.49);
            let middle = rho.clamp(reach, 0.995 - reach);
            let [low, high] =
                [-reach, reach].map(|away| inner(&weights::<2>(middle + away)[1], profile));
            *curvature = ((low - high) / (2.0 * reach)).max(LEAST_INFORMATION * expected);
        }
        information
    }

    fn outer_products(&self, parameters: &[f64]) -> Arrow {
        self.information(parameters)
    }

    fn autocorrelation(&self) -> Option<Autocorrelation> {
        let PairSums {
            class_totals,
            margins,
            within,
            pairs,
            over_pairs,
            powers,
            ..
        } = &self.sums;
        let heard = || (0..within.len()).filter(|&class| margins[class] > SILENT);
        let sites: f64 = heard().map(|class| class_totals[class][0]).sum();
        let [mean, square, cube] = powers.map(|sum| sum / sites);
        let moments = [
            square - mean * mean,
            cube - 3.0 * mean * square + 2.0 * mean.powi(3),
        ];
        let products =
            over_pairs[1] - mean * over_pairs[2] + mean * mean * pairs[0].iter().sum::<f64>();
        // Estimating a class's mean makes the residuals within it a little negatively correlated.
        let bias = heard()
            .map(|class| within[class] / (class_totals[class][0] - 1.0).max(1.0))
            .sum();
        Autocorrelation::new(sites, moments, products, bias, &pairs[0])
    }
}
