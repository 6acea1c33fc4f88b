//! The counting, the objective and the scores, against plain loops over every pair.

use std::collections::BTreeMap;

use approx::assert_relative_eq;
use proptest::prelude::*;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::inference::{Family, Objective};
use crate::simd::LANES;
use crate::simd::tests::every_kernel;
use crate::{Compute, Kernel};

#[derive(Debug)]
struct Sample {
    counts: Vec<u32>,
    positions: Vec<i64>,
    classes: Vec<u8>,
    exposures: Option<Vec<f64>>,
    class_count: usize,
}

impl Sample {
    /// Geometric counts, with a hole after a share of the sites.
    fn new(
        seed: u64,
        sites: usize,
        mean: f64,
        holes: f64,
        class_count: usize,
        exposed: bool,
    ) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut position = 0;
        let mut next_position = |random: &mut ChaCha8Rng| {
            position += if random.random_bool(holes) {
                1 << random.random_range(1..8)
            } else {
                1
            };
            position
        };
        Self {
            counts: (0..sites)
                .map(|_| (random.random::<f64>().ln() / (mean / (1.0 + mean)).ln()) as u32)
                .collect(),
            positions: (0..sites).map(|_| next_position(&mut random)).collect(),
            classes: (0..sites)
                .map(|_| random.random_range(0..class_count) as u8)
                .collect(),
            exposures: exposed.then(|| (0..sites).map(|_| random.random_range(0.2..3.0)).collect()),
            class_count,
        }
    }

    fn rows(&self, range: std::ops::Range<usize>) -> Rows<'_> {
        Rows {
            counts: Counts::U32(&self.counts[range.clone()]),
            origin: 0,
            positions: Positions::I64(&self.positions[range.clone()]),
            classes: Classes::Given(&self.classes[range.clone()]),
            exposures: self.exposures.as_ref().map(|exposures| &exposures[range]),
        }
    }

    fn batches(&self, length: usize, lags: usize) -> impl Iterator<Item = (Rows<'_>, usize)> {
        (0..self.counts.len()).step_by(length).map(move |start| {
            let repeated = start.min(lags.max(1));
            (
                self.rows(start - repeated..self.counts.len().min(start + length)),
                repeated,
            )
        })
    }

    fn count(
        &self,
        compute: &Compute,
        lags: usize,
        batch: usize,
        expected: Option<u64>,
    ) -> (Likelihood, Option<BlockTables>) {
        let mut alphabet = Alphabet::of_classes(self.class_count);
        if self.exposures.is_some() {
            let mut survey = ExposureSurvey::default();
            survey
                .add(compute, &self.rows(0..self.counts.len()))
                .unwrap();
            alphabet = Alphabet::of_exposures(self.class_count, survey, lags).unwrap();
        }
        let mut counter = PairCounter::new(compute.clone(), alphabet, lags, expected).unwrap();
        self.batches(batch, lags)
            .for_each(|(rows, repeated)| counter.add(&rows, repeated).unwrap());
        counter.finish()
    }

    /// The lag and rows of every pair.
    fn pairs(&self, lags: usize) -> impl Iterator<Item = (usize, [usize; 2])> {
        (0..self.counts.len()).flat_map(move |first| {
            let lag = move |second: usize| {
                (
                    (self.positions[second] - self.positions[first]) as usize,
                    [first, second],
                )
            };
            (first + 1..self.counts.len())
                .map(lag)
                .take_while(move |&(lag, _)| lag <= lags)
        })
    }

    fn parameters(&self, mean: f64, xi: f64, lags: usize) -> Vec<f64> {
        let means = (0..self.class_count).map(|class| (mean * (1.0 + 0.3 * class as f64)).ln());
        means
            .chain([xi])
            .chain((1..=lags).map(|lag| 0.995 / (lag * lag) as f64))
            .collect()
    }
}

type Table = BTreeMap<(usize, (u8, u32), (u8, u32)), f64>;

fn tabulated(likelihood: &Likelihood) -> Table {
    let mut table = Table::new();
    for bundle in &likelihood.cells.bundles {
        for row in &likelihood.cells.rows[bundle.rows.clone()] {
            for lane in
                (0..LANES).filter(|&lane| row.weights[lane] > 0.0 && bundle.targets.lags[lane] > 0)
            {
                let [a, b] =
                    [0, 1].map(|side| (bundle.targets.classes[side][lane], row.counts[side][lane]));
                *table
                    .entry((bundle.targets.lags[lane].into(), a, b))
                    .or_default() += row.weights[lane];
            }
        }
    }
    table
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 120,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_kernel_counts_every_pair_once(
        seed: u64,
        sites in prop_oneof![1..200usize, 200..5000usize, 16_000..18_000usize],
        mean in prop::sample::select(vec![0.02, 0.5, 5.0, 40.0, 900.0]),
        holes in prop::sample::select(vec![0.0, 0.02, 0.9]),
        classes in 1..4usize,
        lags in prop::sample::select(vec![0, 1, 3, 5, 27, 32, 33, 64, 70]),
        batch in prop_oneof![1..100usize, 100..20_000usize],
    ) {
        let sample = Sample::new(seed, sites, mean, holes, classes, false);
        let mut plain = Table::new();
        for (lag, rows) in sample.pairs(lags) {
            let [a, b] = rows.map(|row| (sample.classes[row], sample.counts[row]));
            *plain.entry((lag, a.min(b), a.max(b))).or_default() += 1.0;
        }
        for compute in every_kernel() {
            let expected = (seed % 4 > 0).then_some(sites as u64);
            let (likelihood, _) = sample.count(&compute, lags, batch, expected);
            prop_assert_eq!(likelihood.sites(), sites as u64);
            prop_assert!(tabulated(&likelihood) == plain);
        }
    }
}

fn cases() -> impl Iterator<Item = (Sample, Vec<f64>)> {
    let settings = [
        (0.4, 1.3, 1, false),
        (6.0, 0.003, 3, false),
        (2.0, 0.7, 2, true),
        (700.0, 0.05, 1, true),
    ];
    settings.into_iter().map(|(mean, xi, classes, exposed)| {
        let sample = Sample::new(5, 400, mean, 0.1, classes, exposed);
        let parameters = sample.parameters(mean, xi, 4);
        (sample, parameters)
    })
}

#[test]
fn the_objective_is_the_sum_over_pairs_in_every_kernel() {
    for (sample, parameters) in cases() {
        let exposure = |row: usize| {
            sample
                .exposures
                .as_ref()
                .map_or(1.0, |exposures| exposures[row])
        };
        let pairs = sample.pairs(4).map(|(lag, rows)| Pair {
            counts: rows.map(|row| sample.counts[row]),
            means: rows
                .map(|row| parameters[usize::from(sample.classes[row])].exp() * exposure(row)),
            xi: parameters[sample.class_count],
            rho: parameters[sample.class_count + lag],
        });
        let plain: f64 = log_pmf(&Compute::default(), &pairs.collect::<Vec<_>>())
            .unwrap()
            .iter()
            .sum();
        let found: Vec<_> = every_kernel()
            .map(|compute| {
                sample
                    .count(&compute, 4, 400, None)
                    .0
                    .evaluate(&parameters, true)
            })
            .collect();
        assert_relative_eq!(found[0].value, plain, max_relative = 1e-11);
        assert!(found.iter().all(|each| each == &found[0]));
    }
}

#[test]
fn derivatives_match_finite_differences() {
    for (sample, free) in cases() {
        let (likelihood, _) = sample.count(&Compute::default(), 4, 400, None);
        let own = |last: f64| [&free[..likelihood.head()], &[0.8, last]].concat();
        for (family, at) in [
            (Family::Free, free.clone()),
            (Family::Exponential, own(0.7)),
            (Family::Linear, own(2.5)),
        ] {
            let found = (&likelihood as &dyn crate::inference::Objective)
                .evaluate_family(family, &at, true);
            for i in 0..at.len() {
                let step = 1e-6 * at[i].abs().max(0.1);
                let [down, up] = [-step, step].map(|step| {
                    let mut moved = at.clone();
                    moved[i] += step;
                    (&likelihood as &dyn crate::inference::Objective)
                        .evaluate_family(family, &moved, false)
                });
                // Differences keep about half the digits of a double.
                let slope = (up.value - down.value) / (2.0 * step);
                assert_relative_eq!(
                    found.gradient[i],
                    slope,
                    max_relative = 1e-5,
                    epsilon = 10.0 * likelihood.resolution() / step
                );
                for j in 0..at.len() {
                    let bend = (down.gradient[j] - up.gradient[j]) / (2.0 * step);
                    let scale = (found.curvature.get(i, i) * found.curvature.get(j, j))
                        .abs()
                        .sqrt();
                    assert_relative_eq!(
                        found.curvature.get(i, j),
                        bend,
                        max_relative = 1e-5,
                        epsilon = 1e-5 * scale
                    );
                }
            }
        }
    }
}

#[test]
fn the_moments_are_the_slopes_at_equal_rates() {
    for (sample, _) in cases() {
        let (likelihood, _) = sample.count(&Compute::default(), 4, 400, None);
        let moments = likelihood.moments();
        let at = [&moments.ln_means[..], &[0.0, 0.0, 1.0, 0.0, 0.0]].concat();
        let gradient = likelihood.evaluate(&at, false).gradient;
        assert!(
            gradient[..sample.class_count]
                .iter()
                .all(|slope| slope.abs() < 1e-6)
        );
        assert_relative_eq!(
            gradient[sample.class_count],
            moments.slopes[0] + moments.slopes[2],
            max_relative = 1e-9
        );
    }
}

#[test]
fn the_expected_information_is_the_limit_of_the_observed() {
    // Independent geometric counts follow the model with xi = 1 and rho = 0.
    let sample = Sample::new(9, 1_000_000, 0.6, 0.0, 2, false);
    let (likelihood, _) = sample.count(&Compute::default(), 2, usize::MAX / 2, None);
    let truth = [0.6f64.ln(), 0.6f64.ln(), 1.0, 0.0, 0.0];
    let expected = likelihood.expected_information(&truth).unwrap();
    for other in [
        likelihood.evaluate(&truth, true).curvature,
        likelihood.outer_products(&truth),
    ] {
        for (i, j) in (0..5).flat_map(|i| (0..5).map(move |j| (i, j))) {
            let scale = (expected.get(i, i) * expected.get(j, j)).sqrt();
            assert!(
                (other.get(i, j) - expected.get(i, j)).abs() < 0.03 * scale,
                "{i} {j}"
            );
        }
    }
}

#[test]
fn block_tables_and_a_second_pass_agree_on_any_number_of_threads() {
    for classes in [1, 3] {
        let mut sample = Sample::new(3, 600_000, 0.3, 0.01, classes, false);
        sample.counts[77_777] = 5000;
        let parameters = sample.parameters(0.3, 1.0, 6);
        let mut found = Vec::new();
        for (threads, batch) in [(1, 600_000), (3, 600_000), (2, 70_001)] {
            let (likelihood, blocks) = sample.count(
                &Compute::new(threads, Kernel::best()).unwrap(),
                6,
                batch,
                None,
            );
            let mut collector = ScoreCollector::new(&likelihood, &parameters, false);
            sample
                .batches(batch, 6)
                .for_each(|(rows, repeated)| collector.add(&rows, repeated).unwrap());
            found.push([
                blocks.unwrap().variability(&likelihood, &parameters),
                collector.finish().unwrap(),
            ]);
        }
        assert_eq!(found[0], found[1]);
        for other in found.as_flattened() {
            assert_eq!(other.degrees, found[0][0].degrees);
            for (a, b) in other.matrix.iter().zip(&found[0][0].matrix) {
                assert_relative_eq!(a, b, max_relative = 1e-8);
            }
        }
    }
}

#[test]
fn bad_rows_are_errors() {
    let count = |rows: Rows| {
        PairCounter::new(Compute::default(), Alphabet::of_classes(2), 3, None)?.add(&rows, 0)
    };
    let plain = Rows::plain(Counts::U8(&[1, 0, 2]));
    assert!(count(plain).is_ok());
    assert!(count(Rows::plain(Counts::U64(&[1, 1 << 32]))).is_err());
    assert!(count(Rows::plain(Counts::U32(&[MAX_COUNT + 1]))).is_err());
    assert!(
        count(Rows {
            positions: Positions::I64(&[1, 5, 5]),
            ..plain
        })
        .is_err()
    );
    assert!(
        count(Rows {
            positions: Positions::I64(&[1, 5]),
            ..plain
        })
        .is_err()
    );
    assert!(
        count(Rows {
            classes: Classes::Given(&[0, 1, 2]),
            ..plain
        })
        .is_err()
    );
}
