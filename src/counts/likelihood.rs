//! The composite log-likelihood of a table of pairs (Deng & Moore 2009, equation 2.3).

use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::cells::{Bundle, Cells, Row, Targets};
use super::pmf::{Coupling, RHO, Totals, XI};
use super::rising::{Rising, ln_factorial, ln_rising};
use super::series::{Series, Slopes};
use crate::Compute;
use crate::inference::{Evaluation, Moments, Objective};
use crate::simd::{LANES, Simd};

/// Sums over the members of all pairs that are in one class.
#[derive(Clone, Copy, Default)]
pub(super) struct ClassTotals {
    pub count: f64,
    pub exposure: f64,
}

/// The objective, as a function of the logarithm of each class's mean, xi, and each lag's rho.
///
/// A class with no substitutions has mean 0 whatever its parameter, and a lag with no pairs is
/// ignored. Both then have no gradient and no curvature.
pub struct Likelihood {
    pub(super) compute: Compute,
    pub(super) cells: Cells,
    pub(super) classes: Vec<ClassTotals>,
    /// Each count above 1, rising, with the number of times that it is a member of a pair.
    margins: Vec<(u32, f64)>,
    pub(super) constant: f64,
    pub(super) moments: OnceLock<Moments>,
}

/// The parameters, in the form that the kernels use.
#[derive(Serialize, Deserialize)]
pub(super) struct Point {
    pub means: Vec<f64>,
    /// By lag, so with an unused 0 first.
    pub rho: Vec<f64>,
    pub rising: Rising,
}

impl Point {
    /// The means of the two classes in each lane, and its rho.
    #[inline(always)]
    pub fn lanes<V: Simd>(&self, targets: &Targets) -> [V; 3] {
        let mut lanes = [[0.0; LANES]; 3];
        for lane in 0..LANES {
            lanes[0][lane] = self.means[usize::from(targets.classes[0][lane])];
            lanes[1][lane] = self.means[usize::from(targets.classes[1][lane])];
            lanes[2][lane] = self.rho[usize::from(targets.lags[lane])];
        }
        [V::load(lanes[0]), V::load(lanes[1]), V::load(lanes[2])]
    }

    /// The coupling in each lane.
    #[inline(always)]
    pub fn couple<V: Simd>(
        &self,
        [first, second, rho]: [V; 3],
        exposures: &[[f64; LANES]; 2],
    ) -> Coupling<V> {
        Coupling::new(
            [
                first * V::load(exposures[0]),
                second * V::load(exposures[1]),
            ],
            self.rising.xi,
            rho,
        )
    }

    /// The score of the pair in each lane of a row.
    #[inline(always)]
    pub fn score<V: Simd>(&self, coupling: &Coupling<V>, row: &Row) -> [V; 4] {
        let counts = [V::convert(row.counts[0]), V::convert(row.counts[1])];
        let series = Series::new(
            counts[0],
            counts[1],
            coupling.u,
            row.last_term,
            &self.rising,
        );
        let mut slopes = [0.0; LANES];
        for (lane, slope) in slopes.iter_mut().enumerate() {
            let steps = &self.rising.steps;
            *slope = steps[row.counts[0][lane] as usize].slope
                + steps[row.counts[1][lane] as usize].slope;
        }
        coupling.score(counts, V::load(slopes), &series)
    }
}

/// A value with its derivatives in each lane. Only the upper triangle of `curvature` is used.
#[derive(Clone, Copy)]
pub(super) struct Terms<V> {
    pub value: V,
    pub gradient: [V; 4],
    pub curvature: [[V; 4]; 4],
}

impl<V: Simd> Terms<V> {
    #[inline(always)]
    fn zero() -> Self {
        Self {
            value: V::zero(),
            gradient: [V::zero(); 4],
            curvature: [[V::zero(); 4]; 4],
        }
    }

    /// Adds each lane to the parameters that it belongs to.
    #[inline(always)]
    fn scatter(&self, targets: &Targets, total: &mut Evaluation) {
        let head = total.curvature.head;
        let value = self.value.store();
        let (mut gradient, mut curvature) = ([[0.0; LANES]; 4], [[[0.0; LANES]; 4]; 4]);
        for i in 0..4 {
            gradient[i] = self.gradient[i].store();
            for j in i..4 {
                curvature[i][j] = self.curvature[i][j].store();
            }
        }
        for lane in 0..LANES {
            let index = [
                targets.classes[0][lane].into(),
                targets.classes[1][lane].into(),
                head - 1,
            ];
            total.value += value[lane];
            for i in 0..=XI {
                total.gradient[index[i]] += gradient[i][lane];
                for j in 0..=XI {
                    total.curvature.corner[index[i] * head + index[j]] +=
                        curvature[i.min(j)][i.max(j)][lane];
                }
            }
            if let Some(lag) = usize::from(targets.lags[lane]).checked_sub(1) {
                total.by_lag[lag] += value[lane];
                total.gradient[head + lag] += gradient[RHO][lane];
                total.curvature.diagonal[lag] += curvature[RHO][RHO][lane];
                for i in 0..=XI {
                    total.curvature.edge[lag * head + index[i]] += curvature[i][RHO][lane];
                }
            }
        }
    }
}

/// Something to be summed over all bundles.
pub(super) trait Summand: Sync {
    fn add<V: Simd>(
        &self,
        point: &Point,
        coupling: &Coupling<V>,
        bundle: &Bundle,
        rows: &[Row],
        terms: &mut Terms<V>,
    );
}

/// The coupling terms of the objective.
struct Coupled {
    curvature: bool,
}

impl Summand for Coupled {
    #[inline(always)]
    fn add<V: Simd>(
        &self,
        point: &Point,
        coupling: &Coupling<V>,
        bundle: &Bundle,
        rows: &[Row],
        terms: &mut Terms<V>,
    ) {
        let (pairs, counts) = (
            V::load(bundle.pairs),
            [V::load(bundle.counts[0]), V::load(bundle.counts[1])],
        );
        let mut value = coupling.value(pairs, counts);
        let mut totals = Totals {
            pairs,
            counts,
            series: Slopes::zero(),
        };
        for row in rows {
            if row.last_term > 0 {
                let (n, m) = (V::convert(row.counts[0]), V::convert(row.counts[1]));
                let series = Series::new(n, m, coupling.u, row.last_term, &point.rising);
                value = value + series.ln() * V::load(row.weights);
                totals
                    .series
                    .add_weighted(&series.slopes, V::load(row.weights));
            }
        }
        terms.value = terms.value + value;
        for (total, more) in terms.gradient.iter_mut().zip(coupling.gradient(&totals)) {
            *total = *total + more;
        }
        if self.curvature {
            let hessian = coupling.hessian(&totals);
            for (i, row) in terms.curvature.iter_mut().enumerate() {
                for j in i..4 {
                    row[j] = row[j] - hessian[i][j];
                }
            }
        }
    }
}

impl Likelihood {
    pub(super) fn new(compute: Compute, cells: Cells) -> Self {
        let mut classes = vec![ClassTotals::default(); cells.alphabet.classes()];
        let mut constant = 0.0;
        let ln_exposures: Vec<f64> = cells
            .alphabet
            .strata()
            .iter()
            .map(|stratum| stratum.exposure.ln())
            .collect();
        for run in cells.bundles.chunk_by(|a, b| a.targets == b.targets) {
            for side in 0..2 {
                let mut sums = [[0.0; LANES]; 3];
                for bundle in run {
                    for lane in 0..LANES {
                        sums[0][lane] += bundle.counts[side][lane];
                        sums[1][lane] += bundle.exposures[side][lane] * bundle.pairs[lane];
                        sums[2][lane] += bundle.counts[side][lane]
                            * ln_exposures[bundle.strata[side][lane] as usize];
                    }
                }
                for (lane, &class) in run[0].targets.classes[side].iter().enumerate() {
                    classes[usize::from(class)].count += sums[0][lane];
                    classes[usize::from(class)].exposure += sums[1][lane];
                    constant += sums[2][lane];
                }
            }
        }
        let mut times = vec![0.0; cells.largest_count() as usize + 1 + LANES];
        for row in &cells.rows {
            for counts in &row.counts {
                for ((&count, weight), lane) in counts.iter().zip(row.weights).zip(0..) {
                    // Counts of 0 and 1 are not wanted, and go to a spare sum for each lane.
                    times[if count > 1 {
                        count as usize + LANES
                    } else {
                        lane
                    }] += weight;
                }
            }
        }
        let margins: Vec<(u32, f64)> = (0..)
            .zip(times.drain(LANES..))
            .filter(|&(_, times)| times > 0.0)
            .collect();
        constant -= margins
            .iter()
            .map(|&(count, times)| times * ln_factorial(count))
            .sum::<f64>();
        Self {
            compute,
            cells,
            classes,
            margins,
            constant,
            moments: OnceLock::new(),
        }
    }

    /// The longest lag.
    pub fn lags(&self) -> usize {
        self.cells.lags()
    }

    /// For each distinct site: its count, its mean at these parameters, and how often it occurs.
    pub fn distinct_sites(&self, parameters: &[f64]) -> Vec<(u32, f64, f64)> {
        let means = self.point(parameters, 0).means;
        let sites = self.cells.sites.iter().map(|site| {
            let stratum = self.cells.alphabet.strata()[site.strata()[0] as usize];
            let mean = means[usize::from(stratum.class)] * stratum.exposure;
            (site.counts()[0], mean, site.weight)
        });
        sites.collect()
    }

    /// `largest_count` is the largest that the point must serve beyond those observed.
    pub(super) fn point(&self, parameters: &[f64], largest_count: u32) -> Point {
        assert_eq!(parameters.len(), self.head() + self.lags());
        let means = self.classes.iter().zip(parameters);
        let observed = self.margins.last().map_or(1, |&(count, _)| count);
        Point {
            means: means
                .map(|(class, ln_mean)| {
                    if class.count > 0.0 {
                        ln_mean.exp()
                    } else {
                        0.0
                    }
                })
                .collect(),
            rho: [&[0.0], &parameters[self.head()..]].concat(),
            rising: Rising::new(parameters[self.head() - 1], observed.max(largest_count)),
        }
    }

    /// The objective and its gradient, with the Hessian if `curvature` is set.
    pub fn evaluate(&self, parameters: &[f64], curvature: bool) -> Evaluation {
        let point = self.point(parameters, 0);
        let mut total = self.sum(&point, &Coupled { curvature });
        total.value += self.constant;
        for ((class, ln_mean), gradient) in
            self.classes.iter().zip(parameters).zip(&mut total.gradient)
        {
            total.value += class.count * ln_mean;
            *gradient += class.count;
        }
        let (mut value, mut slope, mut bend) = (0.0, 0.0, 0.0);
        for &(count, times) in &self.margins {
            let step = point.rising.steps[count as usize];
            value += times * ln_rising(count, point.rising.xi);
            slope += times * step.slope;
            bend += times * step.bend;
        }
        let head = self.head();
        total.value += value;
        total.gradient[head - 1] += slope;
        total.curvature.corner[head * head - 1] += if curvature { bend } else { 0.0 };
        total
    }

    pub(super) fn sum(&self, point: &Point, summand: &impl Summand) -> Evaluation {
        let task = |bundles: &Range<usize>| {
            dispatch!(
                self.compute,
                sum_bundles(self, bundles.clone(), point, summand)
            )
        };
        if let [only] = &self.cells.tasks[..] {
            return task(only);
        }
        let mut total = Evaluation::zeros(self.head(), self.lags());
        for round in self.cells.tasks.chunks(256) {
            for part in self.compute.map(round, task) {
                total.add(&part);
            }
        }
        total
    }
}

#[inline(always)]
fn sum_bundles<V: Simd>(
    likelihood: &Likelihood,
    bundles: Range<usize>,
    point: &Point,
    summand: &impl Summand,
) -> Evaluation {
    let cells = &likelihood.cells;
    let mut total = Evaluation::zeros(likelihood.head(), likelihood.lags());
    for run in cells.bundles[bundles].chunk_by(|a, b| a.targets == b.targets) {
        let mut terms = Terms::<V>::zero();
        let lanes = point.lanes::<V>(&run[0].targets);
        for bundle in run {
            let coupling = point.couple(lanes, &bundle.exposures);
            summand.add(
                point,
                &coupling,
                bundle,
                &cells.rows[bundle.rows.clone()],
                &mut terms,
            );
        }
        terms.scatter(&run[0].targets, &mut total);
    }
    total
}
