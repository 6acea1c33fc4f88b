//! The score of any pair at the fitted parameters.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::counts::alphabet::MISSING;
use crate::counts::cells::{Row, Targets};
use crate::counts::likelihood::Point;
use crate::counts::pairs::cell;
use crate::counts::{Alphabet, Likelihood};
use crate::inference::ScoreSeries;
use crate::simd::{LANES, Simd};

/// A pair's score for the mean at its lower code, the mean at its higher code, xi and rho.
pub(super) type Score = [f64; 4];

/// A pair whose score is not in the table, and the block that it is owed to.
pub(super) struct Unlisted {
    pub codes: [u32; 2],
    pub lag: usize,
    pub times: f64,
    pub block: usize,
}

/// Scores by lag and cell for codes below a limit, and the means to compute the rest.
#[derive(Serialize, Deserialize)]
pub(super) struct ScoreTable {
    pub alphabet: Arc<Alphabet>,
    pub lags: usize,
    pub limit: u32,
    /// The class of each code below the limit.
    pub classes: Vec<u8>,
    point: Point,
    scores: Vec<Score>,
}

impl ScoreTable {
    #[inline(always)]
    pub fn new<V: Simd>(likelihood: &Likelihood, parameters: &[f64], limit: u32) -> Self {
        let (cells, alphabet) = (&likelihood.cells, &likelihood.cells.alphabet);
        let largest = cells
            .sites
            .iter()
            .map(|site| alphabet.code(site.strata()[0], site.counts()[0]))
            .max();
        let limit = limit.min(largest.unwrap_or(MISSING) + 1);
        let point = likelihood.point(parameters, 0);
        let mut scores = vec![[0.0; 4]; cell(0, limit) * cells.lags()];
        for bundle in if limit > 1 && !cells.independent() {
            &cells.bundles[..]
        } else {
            &[]
        } {
            let coupling = point.couple::<V>(point.lanes(&bundle.targets), &bundle.exposures);
            for row in &cells.rows[bundle.rows.clone()] {
                let [first, second, xi, rho] = point.score(&coupling, row);
                let (first, second, xi, rho) =
                    (first.store(), second.store(), xi.store(), rho.store());
                for lane in 0..LANES {
                    let a = alphabet.code(bundle.strata[0][lane], row.counts[0][lane]);
                    let b = alphabet.code(bundle.strata[1][lane], row.counts[1][lane]);
                    if row.weights[lane] > 0.0 && a.max(b) < limit {
                        let (low, high) = if a <= b {
                            (first[lane], second[lane])
                        } else {
                            (second[lane], first[lane])
                        };
                        let lag = usize::from(bundle.targets.lags[lane]);
                        scores[(lag - 1) * cell(0, limit) + cell(a, b)] =
                            [low, high, xi[lane], rho[lane]];
                    }
                }
            }
        }
        let class = |code: u32| alphabet.strata()[alphabet.decode(code.max(1)).0 as usize].class;
        let classes = (0..limit).map(class).collect();
        Self {
            alphabet: Arc::clone(alphabet),
            lags: cells.lags(),
            limit,
            classes,
            point,
            scores,
        }
    }

    pub fn parameters(&self) -> usize {
        self.alphabet.classes() + 1 + self.lags
    }

    /// The score of each cell at a lag: zeros for those that do not occur or have the missing code.
    #[inline(always)]
    pub fn at_lag(&self, lag: usize) -> &[Score] {
        let cells = cell(0, self.limit);
        &self.scores[(lag - 1) * cells..][..cells]
    }

    #[inline(always)]
    pub fn add_unlisted<V: Simd>(&self, unlisted: &[Unlisted], series: &mut ScoreSeries) {
        let xi = self.alphabet.classes();
        let largest_count = self.point.rising.steps.len() as u32 - 1;
        for pairs in unlisted.chunks(LANES) {
            let (mut targets, mut exposures, mut row) =
                (Targets::default(), [[0.0; LANES]; 2], Row::default());
            for (lane, pair) in pairs.iter().enumerate() {
                targets.lags[lane] = pair.lag as u16;
                for (side, &code) in pair.codes.iter().enumerate() {
                    let (stratum, count) = self.alphabet.decode(code);
                    let stratum = self.alphabet.strata()[stratum as usize];
                    (targets.classes[side][lane], exposures[side][lane]) =
                        (stratum.class, stratum.exposure);
                    // Only a source that changed between passes has a larger count than it had.
                    row.counts[side][lane] = count.min(largest_count);
                }
                row.last_term = row
                    .last_term
                    .max(row.counts[0][lane].min(row.counts[1][lane]));
            }
            let [first, second, by_xi, rho] = self.point.score(
                &self
                    .point
                    .couple::<V>(self.point.lanes(&targets), &exposures),
                &row,
            );
            let scores = [first.store(), second.store(), by_xi.store(), rho.store()];
            for (lane, pair) in pairs.iter().enumerate() {
                let sums = series.row_mut(pair.block);
                let columns = [
                    targets.classes[0][lane].into(),
                    targets.classes[1][lane].into(),
                    xi,
                    xi + pair.lag,
                ];
                for (column, score) in columns.into_iter().zip(&scores) {
                    sums[column] += pair.times * score[lane];
                }
            }
        }
    }
}
