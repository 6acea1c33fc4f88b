//! The likelihoods of sites in bins of relative rate, narrow enough for the sharpest of them.

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::law::Spacing;
use super::table::Stencil;
use super::{Columns, Tabulator};
use crate::simd::{LANES, Line, Simd};
use crate::{Compute, Result};

/// A likelihood this many logarithms below its highest is taken as 0.
const NEGLIGIBLE: f64 = 60.0;

/// Observed sites in order, with either kind of evidence.
#[derive(Clone, Copy)]
pub enum Sites<'a> {
    /// Columns of an alignment.
    Columns(&'a Tabulator, Columns<'a>),
    /// Their counts alone, as Poisson draws. The letters are not read.
    Counts(Columns<'a>),
}

impl<'a> Sites<'a> {
    pub(super) fn columns(&self) -> &Columns<'a> {
        let (Self::Columns(_, columns) | Self::Counts(columns)) = self;
        columns
    }
}

/// Bins of the rate over the mean of its class. The first starts at 0, and the last has no end.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Bins {
    /// The upper edge of each. There are whole vectors of them.
    pub edges: Vec<f64>,
    /// The rate that stands for each.
    pub rates: Vec<f64>,
}

/// For each distinct site, its likelihood over the vectors of bins in which it has any.
pub(super) struct Bands {
    /// The first vector of bins, and where its values are.
    spans: Vec<(usize, Range<usize>)>,
    values: Vec<Line>,
    pub of_site: Vec<u32>,
}

impl Bins {
    /// For gammas with shapes from half to twice `alpha`, sites that expect up to `mu`
    /// substitutions at rate 1, and rates up to at least `fastest`.
    pub fn new(alpha: f64, mu: f64, fastest: f64) -> Self {
        let spacing = Spacing::new(2.0 * alpha, mu, 0.5);
        let matters = |u: f64| 0.5 * alpha * (u - u.exp_m1()) > -16.0;
        let still = (0.01 / mu.max(alpha).max(1.0)).ln();
        let edge = |step: i32| spacing.at(f64::from(step)).0;
        let first = -(0..)
            .find(|&step| edge(-step) < still || !matters(edge(-step)))
            .unwrap_or(0);
        let last = (1..)
            .find(|&step| edge(step) > fastest.ln() && !matters(edge(step)))
            .unwrap_or(0);
        let steps = (first..).take(((last - first + 1) as usize).next_multiple_of(LANES));
        let edges: Vec<f64> = steps.clone().map(|step| edge(step).exp()).collect();
        let mut rates: Vec<f64> = steps
            .map(|step| spacing.at(f64::from(step) - 0.5).0.exp())
            .collect();
        rates[0] = rates[0].min(edges[0] * alpha / (alpha + 1.0));
        Self { edges, rates }
    }

    pub fn bands(
        &self,
        compute: &Compute,
        evidence: &Sites<'_>,
        sites: Range<usize>,
        ln_means: &[f64],
    ) -> Result<Bands> {
        match evidence {
            Sites::Counts(columns) => {
                let means: Vec<f64> = ln_means.iter().map(|ln_mean| ln_mean.exp()).collect();
                Ok(self.of_counts(sites.map(|site| {
                    let mean = means[usize::from(columns.classes[site])];
                    (columns.counts[site], mean * columns.exposures[site])
                })))
            }
            Sites::Columns(tabulator, columns) => {
                let table = tabulator.tabulate(compute, columns.letters, sites.clone())?;
                let curves = table.curves(sites, columns.classes, ln_means.len());
                let stencils = ln_means.iter().map(|ln_mean| {
                    self.rates
                        .iter()
                        .map(|rate| tabulator.grid.stencil(ln_mean + rate.ln()))
                        .collect()
                });
                let (values, width) = (
                    dispatch!(
                        compute,
                        interpolated(&curves, &stencils.collect::<Vec<_>>())
                    ),
                    self.rates.len() / LANES,
                );
                let spans = (0..values.len())
                    .step_by(width)
                    .map(|start| (0, start..start + width));
                Ok(Bands {
                    spans: spans.collect(),
                    values,
                    of_site: curves.of_site,
                })
            }
        }
    }

    /// From each site's count and mean.
    pub fn of_counts(&self, sites: impl Iterator<Item = (u32, f64)>) -> Bands {
        let mut bands = Bands {
            spans: Vec::new(),
            values: Vec::new(),
            of_site: Vec::new(),
        };
        let (mut seen, ln_rates) = (
            FxHashMap::default(),
            Vec::from_iter(self.rates.iter().map(|rate| rate.ln())),
        );
        for (count, mean) in sites {
            let band = *seen.entry((count, mean.to_bits())).or_insert_with(|| {
                let count = f64::from(count);
                let value = |bin: usize| count * ln_rates[bin] - mean * self.rates[bin];
                let peak = self
                    .edges
                    .partition_point(|edge| edge * mean < count)
                    .min(self.edges.len() - 1);
                let most = value(peak).max(value(peak.saturating_sub(1)));
                // The prior can pull a rate from its peak toward 1, but not by this far.
                let faint = |bin: &usize| value(*bin) < most - NEGLIGIBLE;
                let first = (0..peak).rev().find(faint).unwrap_or(0) / LANES;
                let last = (peak..self.edges.len())
                    .find(faint)
                    .unwrap_or(self.edges.len() - 1)
                    / LANES;
                let start = bands.values.len();
                let line = |vector: usize| {
                    Line(std::array::from_fn(|lane| {
                        libm::exp((value(vector * LANES + lane) - most).max(-200.0))
                    }))
                };
                bands.values.extend((first..=last).map(line));
                bands.spans.push((first, start..bands.values.len()));
                bands.spans.len() as u32 - 1
            });
            bands.of_site.push(band);
        }
        bands
    }
}

/// For each lane of the curves in turn, its likelihood in each bin.
#[inline(always)]
fn interpolated<V: Simd>(curves: &super::table::Curves, stencils: &[Vec<Stencil>]) -> Vec<Line> {
    let (mut likelihoods, width) = (
        vec![V::zero(); stencils[0].len()],
        stencils[0].len() / LANES,
    );
    let mut values = vec![Line::default(); curves.weights.len() * LANES * width];
    for (blocks, stencils) in curves.classes.iter().zip(stencils) {
        for block in blocks.clone() {
            curves.likelihoods(block, stencils, &mut likelihoods);
            let values = &mut values[block * LANES * width..][..LANES * width];
            for (bin, likelihood) in likelihoods.iter().enumerate() {
                for (lane, value) in likelihood.store().into_iter().enumerate() {
                    values[lane * width + bin / LANES].0[bin % LANES] = value;
                }
            }
        }
    }
    values
}

impl Bands {
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// The first vector of bins, and the likelihoods from there on.
    #[inline(always)]
    pub fn get(&self, band: usize) -> (usize, &[Line]) {
        let (first, values) = &self.spans[band];
        (*first, &self.values[values.clone()])
    }
}
