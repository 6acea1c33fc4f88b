//! The mean of each class and xi, by the likelihood of independent columns.
//!
//! Margins are the logarithm of each class's mean, and then xi.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::law::{LEAST_XI, Law, MOST_XI, Nodes};
use super::table::{Curves, Tabulator};
use super::{Columns, STRETCH};
use crate::inference::{Arrow, Optimum};
use crate::simd::{Line, Simd};
use crate::slices::add;
use crate::{Compute, Result};

/// The logarithm of the mean of a class with no substitutions.
pub(super) const SILENT: f64 = -40.0;
/// A step this short is the last: what is left after it is of the order of its square.
const LAST_STEP: f64 = 3e-3;
/// So is one that gains this little, being a small part of a standard error.
const LAST_GAIN: f64 = 5e-4;
/// Below this xi, second derivatives in it are lost in the error of interpolation.
const SMOOTH_XI: f64 = 0.02;

/// For each class, sums over its sites: the log-likelihood; the scores m and xi; and mm, m xi and
/// xi xi, as products of scores and then as curvatures.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct MarginSums(pub Vec<[f64; 9]>);

/// The nodes for these margins.
pub(super) fn nodes(tabulator: &Tabulator, margins: &[f64]) -> Nodes {
    let (xi, ln_means) = margins.split_last().expect("margins end in xi");
    Nodes::new(
        tabulator,
        ln_means.iter().copied().fold(SILENT, f64::max).exp(),
        *xi,
    )
}

/// For each block, the log-likelihood, the two scores and the three curvatures.
#[inline(always)]
pub(super) fn terms<V: Simd>(
    tabulator: &Tabulator,
    law: &Law,
    margins: &[f64],
    curves: &Curves,
) -> Vec<[Line; 6]> {
    let (mut likelihoods, mut terms) = (
        vec![V::zero(); law.rates.len()],
        Vec::with_capacity(curves.weights.len()),
    );
    for (blocks, &ln_mean) in curves.classes.iter().zip(margins) {
        let (stencils, heard) = (
            law.stencils(tabulator, ln_mean),
            f64::from(ln_mean > SILENT),
        );
        for block in blocks.clone() {
            let (most, mut sums) = (
                curves.likelihoods(block, &stencils, &mut likelihoods),
                [V::zero(); 6],
            );
            for (&likelihood, weights) in likelihoods.iter().zip(&law.weights) {
                for index in 0..6 {
                    sums[index] = sums[index] + likelihood * weights[index];
                }
            }
            let inverse = sums[0].recip() * heard;
            let (m, xi) = (sums[1] * inverse, sums[2] * inverse);
            let found = [
                most + sums[0].ln(),
                m,
                xi,
                m * m - sums[3] * inverse,
                m * xi - sums[4] * inverse,
                xi * xi - sums[5] * inverse,
            ];
            let mut lines = [Line::default(); 6];
            for index in 0..6 {
                lines[index].0 = found[index].store();
            }
            terms.push(lines);
        }
    }
    terms
}

/// What one site adds to the sums of its class.
#[inline(always)]
pub(super) fn summands<T: Copy + std::ops::Mul<Output = T>>(
    [value, m, xi, mm, mx, xx]: [T; 6],
) -> [T; 9] {
    [value, m, xi, m * m, m * xi, xi * xi, mm, mx, xx]
}

#[inline(always)]
fn sums<V: Simd>(tabulator: &Tabulator, law: &Law, margins: &[f64], curves: &Curves) -> MarginSums {
    let terms = terms::<V>(tabulator, law, margins, curves);
    let mut found = MarginSums::zeros(curves.classes.len());
    for (blocks, found) in curves.classes.iter().zip(&mut found.0) {
        let mut totals = [V::zero(); 9];
        for block in blocks.clone() {
            let mut lanes = [V::zero(); 6];
            for index in 0..6 {
                lanes[index] = V::load(terms[block][index].0);
            }
            for (total, term) in totals.iter_mut().zip(summands(lanes)) {
                *total = *total + term * V::load(curves.weights[block].0);
            }
        }
        for index in 0..9 {
            found[index] = totals[index].sum();
        }
    }
    found
}

impl MarginSums {
    pub fn zeros(classes: usize) -> Self {
        Self(vec![[0.0; 9]; classes])
    }

    pub fn add(&mut self, other: &Self) {
        add(self.0.as_flattened_mut(), other.0.as_flattened());
    }

    fn total(&self, index: usize) -> f64 {
        self.0.iter().map(|sums| sums[index]).sum()
    }

    fn gradient(&self) -> Vec<f64> {
        self.0
            .iter()
            .map(|sums| sums[1])
            .chain([self.total(2)])
            .collect()
    }

    /// The observed information where it can be trusted, and else the products of the scores.
    pub fn information(&self, xi: f64) -> Arrow {
        let size = self.0.len() + 1;
        let matrix = |of_mean: usize, of_xi: usize| {
            let mut matrix = Arrow::zeros(size, 0);
            for (class, sums) in self.0.iter().enumerate() {
                // With equal rates the scores of the mean show only its curvature's noise.
                matrix.corner[class * size + class] = if sums[of_mean] > 0.0 {
                    sums[of_mean]
                } else {
                    sums[3]
                };
                matrix.corner[class * size + size - 1] = sums[of_xi + 1];
                matrix.corner[(size - 1) * size + class] = sums[of_xi + 1];
            }
            matrix.corner[size * size - 1] = self.total(of_xi + 2);
            matrix
        };
        let (observed, mut products) = (matrix(6, 6), matrix(3, 3));
        // The products of very few distinct columns are singular.
        products
            .corner
            .iter_mut()
            .step_by(size + 1)
            .for_each(|entry| *entry *= 1.0 + 1e-6);
        let informed: Vec<bool> = (0..size)
            .map(|index| products.get(index, index) > 0.0)
            .collect();
        let sound = xi >= SMOOTH_XI && observed.solve(&self.gradient(), &informed).is_some();
        if sound { observed } else { products }
    }

    /// The margins after a step of Newton's method from these, and whether it is the last.
    fn step(&self, margins: &[f64]) -> (Vec<f64>, bool) {
        let (last, gradient) = (margins.len() - 1, self.gradient());
        let xi = margins[last].max(LEAST_XI);
        let information = self.information(xi);
        let mut free: Vec<bool> = (0..=last)
            .map(|index| information.get(index, index) > 0.0)
            .collect();
        let solve = |pull: &[f64], free: &[bool]| {
            information
                .solve(pull, free)
                .unwrap_or(vec![0.0; free.len()])
        };
        let mut step = solve(&gradient, &free);
        let allowed =
            (xi + step[last]).clamp((xi / 6.0).max(LEAST_XI), (4.0 * xi + 0.1).min(MOST_XI)) - xi;
        if (allowed - step[last]).abs() > 1e-12 {
            free[last] = false;
            let pull: Vec<f64> = (0..=last)
                .map(|index| gradient[index] - information.get(index, last) * allowed)
                .collect();
            step = solve(&pull, &free);
        }
        let mut next: Vec<f64> = margins
            .iter()
            .zip(&step)
            .map(|(now, step)| now + step.clamp(-1.0, 1.0))
            .collect();
        next[last] = if xi + allowed <= LEAST_XI * (1.0 + 1e-9) {
            0.0
        } else {
            xi + allowed
        };
        let short = step[..last].iter().all(|step| step.abs() < LAST_STEP)
            && allowed.abs() < LAST_STEP * xi;
        step[last] = allowed;
        let idle = information.along(&step) < 2.0 * LAST_GAIN;
        if idle && !free[last] && allowed < 0.0 {
            // It was held back from 0 only in case the quadratic was wrong on the way.
            next[last] = 0.0;
        }
        (next, short || idle)
    }
}

/// From the moments of the parsimony counts, which understate both.
fn start(columns: &Columns<'_>, sites: Range<usize>, classes: usize) -> Vec<f64> {
    let totals = columns.class_totals(sites.clone(), classes);
    let means: Vec<f64> = totals
        .iter()
        .map(|[_, count, exposure]| count / exposure)
        .collect();
    let (mut excess, mut squares) = (0.0, 0.0);
    for site in sites {
        let mean = means[usize::from(columns.classes[site])] * columns.exposures[site];
        let count = f64::from(columns.counts[site]);
        excess += (count - mean).powi(2) - count;
        squares += mean * mean;
    }
    let xi = if squares > 0.0 {
        (0.2 + 1.4 * excess / squares).clamp(0.1, 10.0)
    } else {
        0.0
    };
    let ln_means = means.iter().map(|&mean| {
        if mean > 0.0 {
            (1.15 * mean).ln()
        } else {
            SILENT
        }
    });
    ln_means.chain([xi]).collect()
}

/// The maximum for some sites, whose `curves` may be in several parts.
pub(super) fn maximise(
    compute: &Compute,
    tabulator: &Tabulator,
    columns: &Columns<'_>,
    sites: Range<usize>,
    curves: &[Curves],
) -> Optimum {
    let classes = curves[0].classes.len();
    let at = |margins: &[f64]| {
        let (law, mut total) = (
            nodes(tabulator, margins).law(margins[classes]),
            MarginSums::zeros(classes),
        );
        let parts = compute.map(curves, |curves| {
            dispatch!(compute, sums(tabulator, &law, margins, curves))
        });
        parts.iter().for_each(|part| total.add(part));
        total
    };
    // Nodes move with the margins, which leaves this much roughness in the value.
    let slack = 1e-3 + 2e-5 * sites.len() as f64;
    let mut margins = start(columns, sites, classes);
    let (mut here, mut share) = (at(&margins), 1.0f64);
    let mut former = vec![0.0; margins.len()];
    for _ in 0..60 {
        let (mut next, last) = here.step(&margins);
        if last {
            return Optimum {
                parameters: next,
                value: here.total(0),
                converged: true,
            };
        }
        // Two unrelated sequences fit ever better as their rate grows.
        if next[..classes]
            .iter()
            .any(|&ln_mean| ln_mean > tabulator.grid.highest())
        {
            break;
        }
        // The products of scores can understate the curvature, and the steps then swing.
        let turn: f64 = (0..next.len())
            .map(|i| (next[i] - margins[i]) * former[i])
            .sum();
        share = if turn < 0.0 && former.iter().map(|step| step * step).sum::<f64>() < -2.0 * turn {
            0.5 * share
        } else {
            (1.5 * share).min(1.0)
        };
        for attempt in 0..6 {
            let share = if attempt == 0 { share } else { 0.4 };
            if share < 1.0 {
                next.iter_mut()
                    .zip(&margins)
                    .for_each(|(next, now)| *next = now + share * (*next - now));
            }
            let there = at(&next);
            if there.total(0) > here.total(0) - slack || attempt == 5 {
                here = there;
                break;
            }
        }
        former = next
            .iter()
            .zip(&margins)
            .map(|(next, now)| next - now)
            .collect();
        margins = next;
    }
    Optimum {
        parameters: margins,
        value: here.total(0),
        converged: false,
    }
}

/// The curves of these sites, a stretch at a time.
pub(super) fn stretches<T: Send>(
    compute: &Compute,
    tabulator: &Tabulator,
    columns: &Columns<'_>,
    sites: Range<usize>,
    classes: usize,
    work: impl Fn(Curves) -> T + Send + Sync,
) -> Result<Vec<T>> {
    let parts = compute.map(sites.clone().step_by(STRETCH), |start| {
        let some = start..sites.end.min(start + STRETCH);
        let table = tabulator.tabulate(compute, columns.letters, some.clone())?;
        Ok(work(table.curves(some, columns.classes, classes)))
    });
    parts.into_iter().collect()
}

/// The margins of sites that are few enough to hold.
pub fn fit_margins(
    compute: &Compute,
    tabulator: &Tabulator,
    columns: &Columns<'_>,
    classes: usize,
) -> Result<Optimum> {
    let sites = 0..columns.positions.len();
    let curves = stretches(
        compute,
        tabulator,
        columns,
        sites.clone(),
        classes,
        |curves| curves,
    )?;
    Ok(maximise(compute, tabulator, columns, sites, &curves))
}

/// One step toward the margins of a stream.
#[derive(Serialize, Deserialize)]
pub struct MarginPass {
    compute: Compute,
    tabulator: Tabulator,
    margins: Vec<f64>,
    sums: MarginSums,
    totals: Vec<[f64; 3]>,
}

impl MarginPass {
    /// A pass at these margins.
    pub fn new(compute: Compute, tabulator: Tabulator, margins: Vec<f64>) -> Self {
        let classes = margins.len() - 1;
        Self {
            compute,
            tabulator,
            margins,
            sums: MarginSums::zeros(classes),
            totals: vec![[0.0; 3]; classes],
        }
    }

    /// Adds all but the first `repeated` sites.
    pub fn add(&mut self, columns: &Columns<'_>, repeated: usize) -> Result<()> {
        let Self {
            compute,
            tabulator,
            margins,
            ..
        } = &*self;
        let (classes, sites) = (margins.len() - 1, repeated..columns.positions.len());
        let law = nodes(tabulator, margins).law(margins[classes]);
        let work = |curves: Curves| dispatch!(compute, sums(tabulator, &law, margins, &curves));
        let parts = stretches(compute, tabulator, columns, sites.clone(), classes, work)?;
        parts.iter().for_each(|part| self.sums.add(part));
        add(
            self.totals.as_flattened_mut(),
            columns.class_totals(sites, classes).as_flattened(),
        );
        Ok(())
    }

    /// An empty pass like this one, for a part of the stream.
    pub fn share(&self, _first_rank: u64, compute: Compute) -> Self {
        Self::new(compute, self.tabulator.clone(), self.margins.clone())
    }

    /// Adds such a part.
    pub fn merge(&mut self, other: Self) {
        self.sums.add(&other.sums);
        add(self.totals.as_flattened_mut(), other.totals.as_flattened());
    }

    /// The next margins, whether they are the last, and the number of sites.
    pub fn finish(self) -> (Vec<f64>, bool, u64) {
        let (mut next, mut last) = self.sums.step(&self.margins);
        for (ln_mean, [_, count, exposure]) in next.iter_mut().zip(&self.totals) {
            // The sample that gave the start may have had none of a class's substitutions.
            if *ln_mean <= SILENT && *count > 0.0 {
                (*ln_mean, last) = ((count / exposure).ln(), false);
            }
        }
        (
            next,
            last,
            self.totals.iter().map(|totals| totals[0] as u64).sum(),
        )
    }
}
