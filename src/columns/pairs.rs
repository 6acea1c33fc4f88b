//! One pass over the pairs of columns, at known margins.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::chebyshev::{NODES, Profile};
use super::coupling::{Coupling, Neighbours};
use super::law::Law;
use super::margins::{MarginSums, SILENT, nodes, summands, terms};
use super::table::{Curves, Tabulator};
use super::{Columns, STRETCH};
use crate::inference::{ScoreSeries, block_width};
use crate::simd::{LANES, Simd};
use crate::slices::add;
use crate::{Compute, Result};

/// The change in ln mu and in ln xi by which the pairs' dependence on them is found.
pub(super) const NUDGE: f64 = 1e-3;
/// That dependence only corrects the errors. It is measured on evenly spaced runs of sites: on
/// enough to tell as much as so many exact pairs of rates would, and on at least one run in so many.
const NUDGED_RUN: u64 = 32;
const NUDGED_PAIRS: f64 = 200.0;
const MOST_THINNING: u64 = 16;

/// Everything that a fit needs of the sites. Its size does not depend on their number.
#[derive(Serialize, Deserialize)]
pub struct PairSums {
    pub(super) margins: Vec<f64>,
    /// The sites in a block of the series.
    pub(super) width: u64,
    /// For each block: the score of each margin, and then the profile of each lag.
    pub(super) series: ScoreSeries,
    pub(super) of_margins: MarginSums,
    pub(super) class_totals: Vec<[f64; 3]>,
    /// The pairs at each lag from 0; and those of them that `nudged` has seen.
    pub(super) pairs: [Vec<f64>; 2],
    /// For each lag, the profile of those pairs: at the margins, with a higher mu, a higher xi.
    pub(super) nudged: Vec<[Profile; 3]>,
    /// Sums over pairs: of both log-likelihoods, of the residuals' product, and of both residuals.
    pub(super) over_pairs: [f64; 3],
    /// The number of pairs within each class.
    pub(super) within: Vec<f64>,
    /// The sums of the first three powers of the residuals.
    pub(super) powers: [f64; 3],
}

impl PairSums {
    fn zeros(margins: &[f64], lags: usize, width: u64, blocks: Range<u64>) -> Self {
        let classes = margins.len() - 1;
        Self {
            margins: margins.to_vec(),
            width,
            series: ScoreSeries::zeros(margins.len() + lags * NODES, blocks),
            of_margins: MarginSums::zeros(classes),
            class_totals: vec![[0.0; 3]; classes],
            pairs: [vec![0.0; lags + 1], vec![0.0; lags + 1]],
            nudged: vec![[[0.0; NODES]; 3]; lags],
            over_pairs: [0.0; 3],
            within: vec![0.0; classes],
            powers: [0.0; 3],
        }
    }

    fn add(&mut self, other: Self) {
        self.series.add(other.series);
        self.of_margins.add(&other.of_margins);
        add(
            self.class_totals.as_flattened_mut(),
            other.class_totals.as_flattened(),
        );
        self.pairs
            .iter_mut()
            .zip(&other.pairs)
            .for_each(|(pairs, more)| add(pairs, more));
        add(
            self.nudged.as_flattened_mut().as_flattened_mut(),
            other.nudged.as_flattened().as_flattened(),
        );
        add(&mut self.over_pairs, &other.over_pairs);
        add(&mut self.within, &other.within);
        add(&mut self.powers, &other.powers);
    }
}

/// What is the same for all stretches of a pass.
pub(super) struct Pairing<'a> {
    tabulator: &'a Tabulator,
    margins: &'a [f64],
    lags: usize,
    width: u64,
    thinning: u64,
    law: Law,
    /// At the margins, with a higher mu, and with a higher xi. There are none with equal rates.
    couplings: Vec<Coupling>,
}

/// Sites whose pairs with earlier ones are to be added.
pub(super) struct Stretch<'a> {
    pub columns: &'a Columns<'a>,
    /// The sites that `curves` has, of which the first few are only partners.
    pub sites: Range<usize>,
    pub partners: usize,
    pub curves: &'a Curves,
    /// The number of sites before the first in the whole sequence.
    pub rank: u64,
}

impl<'a> Pairing<'a> {
    #[inline(always)]
    pub fn new<V: Simd>(
        tabulator: &'a Tabulator,
        margins: &'a [f64],
        lags: usize,
        sites: u64,
    ) -> Self {
        let (&xi, ln_means) = margins.split_last().expect("margins end in xi");
        let nodes = nodes(tabulator, margins);
        let (law, mut couplings) = (nodes.law(xi), Vec::new());
        if xi > 0.0 && lags > 0 {
            couplings = vec![Coupling::new::<V>(law.clone(), ln_means); 2];
            let heard = couplings[1]
                .ln_means
                .iter_mut()
                .filter(|each| **each > SILENT);
            heard.for_each(|ln_mean| *ln_mean += NUDGE);
            couplings.push(Coupling::new::<V>(nodes.law(xi * (1.0 + NUDGE)), ln_means));
        }
        // About the share of a rate's variance that a column reveals.
        let spread =
            xi * ln_means.iter().map(|each| each.exp()).sum::<f64>() / ln_means.len() as f64;
        let told = sites as f64 * (spread / (1.0 + spread)).powi(2);
        Self {
            tabulator,
            margins,
            lags,
            width: block_width(sites),
            thinning: ((told / NUDGED_PAIRS) as u64).clamp(1, MOST_THINNING),
            law,
            couplings,
        }
    }

    #[inline(always)]
    pub fn sums<V: Simd>(&self, stretch: &Stretch<'_>) -> PairSums {
        let Stretch {
            columns,
            curves,
            partners,
            rank,
            ..
        } = *stretch;
        let (sites, head) = (stretch.sites.clone(), self.margins.len());
        let blocks = rank / self.width..(rank + sites.len() as u64).div_ceil(self.width);
        let mut sums = PairSums::zeros(self.margins, self.lags, self.width, blocks.clone());
        let (shift, first_block) = (self.width.ilog2(), blocks.start);
        let block_of = |site: usize| (((rank + site as u64) >> shift) - first_block) as usize;
        sums.class_totals = columns.class_totals(sites.start + partners..sites.end, head - 1);

        let (positions, classes) = (
            &columns.positions[sites.clone()],
            &columns.classes[sites.clone()],
        );
        let found = terms::<V>(self.tabulator, &self.law, self.margins, curves);
        let means: Vec<f64> = self
            .margins
            .iter()
            .map(|&ln_mean| libm::exp(ln_mean))
            .collect();
        let mut seen: Vec<[f64; 2]> = Vec::with_capacity(sites.len());
        let mut paired = vec![0; sites.len()];
        let runs = (rank..).take(sites.len()).map(|rank| rank / NUDGED_RUN);
        let is_nudged = Vec::from_iter(runs.map(|run| run.is_multiple_of(self.thinning)));
        let mut seconds = [Vec::from_iter(partners..sites.len()), Vec::new()];
        for (site, (&lane, exposure)) in curves
            .of_site
            .iter()
            .zip(&columns.exposures[sites])
            .enumerate()
        {
            let (class, terms) = (
                usize::from(classes[site]),
                found[lane as usize / LANES]
                    .each_ref()
                    .map(|line| line.0[lane as usize % LANES]),
            );
            // The score of the mean has expectation 0 whatever the gaps, and about this variance.
            let mean = means[class] * exposure;
            let residual = terms[1] * (mean.recip() + self.margins[head - 1]).sqrt();
            if site >= partners {
                add(&mut sums.of_margins.0[class], &summands(terms));
                add(
                    &mut sums.powers,
                    &[
                        residual,
                        residual * residual,
                        residual * residual * residual,
                    ],
                );
                let row = sums.series.row_mut(block_of(site));
                row[class] += terms[1];
                row[head - 1] += terms[2];
                row[head + self.lags * NODES] += 1.0;
                let (mut count, mut alike, mut totals) = (0.0, 0.0, [0.0; 2]);
                let nudged = is_nudged[site];
                seconds[1].extend(nudged.then_some(site));
                for other in (0..site).rev() {
                    let lag = positions[site].abs_diff(positions[other]) as usize;
                    if !(1..=self.lags).contains(&lag) {
                        break;
                    }
                    sums.pairs[0][lag] += 1.0;
                    sums.pairs[1][lag] += f64::from(nudged);
                    (count, alike) = (
                        count + 1.0,
                        alike + f64::from(classes[other] == classes[site]),
                    );
                    totals = [totals[0] + seen[other][0], totals[1] + seen[other][1]];
                }
                sums.within[class] += alike;
                paired[site] = count as u16;
                add(
                    &mut sums.over_pairs,
                    &[
                        totals[0] + count * terms[0],
                        totals[1] * residual,
                        totals[1] + count * residual,
                    ],
                );
            }
            seen.push([terms[0], residual]);
        }

        let neighbours = Neighbours {
            curves,
            positions,
            partners: &paired,
        };
        for (index, coupling) in self.couplings.iter().enumerate() {
            // Only the profiles at the margins themselves are wanted for all pairs, and by block.
            coupling.profiles::<V>(
                self.tabulator,
                &neighbours,
                (&seconds[index.min(1)], self.lags),
                #[inline(always)]
                |first, second| match index {
                    0 => 2 * block_of((first + second) / 2) + usize::from(is_nudged[second]),
                    _ => 1,
                },
                #[inline(always)]
                |group, lag, profile| {
                    if index == 0 {
                        let row = sums.series.row_mut(group / 2);
                        add(&mut row[head + (lag - 1) * NODES..], profile);
                    }
                    if group % 2 == 1 {
                        add(&mut sums.nudged[lag - 1][index], profile);
                    }
                },
            );
        }
        sums
    }
}

/// Sums the pairs of a stream.
#[derive(Serialize, Deserialize)]
pub struct PairPass {
    compute: Compute,
    tabulator: Tabulator,
    /// The sites in the whole stream, and those before the next batch.
    sites: u64,
    rank: u64,
    sums: PairSums,
}

impl PairPass {
    /// For a stream of so many sites.
    pub fn new(
        compute: Compute,
        tabulator: Tabulator,
        margins: Vec<f64>,
        lags: usize,
        sites: u64,
    ) -> Self {
        Self {
            compute,
            tabulator,
            sites,
            rank: 0,
            sums: PairSums::zeros(&margins, lags, block_width(sites), 0..0),
        }
    }

    /// Adds the pairs that end after the first `repeated` sites.
    pub fn add(&mut self, columns: &Columns<'_>, repeated: usize) -> Result<()> {
        self.add_within(columns, 0..columns.positions.len(), repeated)
    }

    pub(super) fn add_within(
        &mut self,
        columns: &Columns<'_>,
        sites: Range<usize>,
        repeated: usize,
    ) -> Result<()> {
        let (compute, lags, first) = (
            &self.compute,
            self.sums.nudged.len(),
            sites.start + repeated,
        );
        let pairing = dispatch!(
            compute,
            Pairing::new(&self.tabulator, &self.sums.margins, lags, self.sites)
        );
        // Stretches start at round ranks, so that batches do not change them.
        let early = (self.rank % STRETCH as u64) as usize;
        let parts = compute.map((0..sites.end - first + early).step_by(STRETCH), |offset| {
            let (start, end) = (
                first + offset.saturating_sub(early),
                sites.end.min(first + offset + STRETCH - early),
            );
            let partners = lags.min(start - sites.start);
            let some = start - partners..end;
            let table = self
                .tabulator
                .tabulate(compute, columns.letters, some.clone())?;
            let curves = &table.curves(some.clone(), columns.classes, self.sums.within.len());
            let rank = self.rank + (start - first) as u64 - partners as u64;
            let stretch = Stretch {
                columns,
                sites: some,
                partners,
                curves,
                rank,
            };
            Ok(dispatch!(compute, Pairing::sums(&pairing, &stretch)))
        });
        for part in parts.into_iter().collect::<Result<Vec<_>>>()? {
            self.sums.add(part);
        }
        self.rank += (sites.end - first) as u64;
        Ok(())
    }

    /// An empty pass like this one, for the part of the stream after so many sites.
    pub fn share(&self, first_rank: u64, compute: Compute) -> Self {
        let (margins, lags) = (self.sums.margins.clone(), self.sums.nudged.len());
        Self {
            rank: first_rank,
            ..Self::new(compute, self.tabulator.clone(), margins, lags, self.sites)
        }
    }

    /// Adds such a part.
    pub fn merge(&mut self, other: Self) {
        self.sums.add(other.sums);
    }

    /// The sums, and where they were computed.
    pub fn finish(self) -> (Compute, PairSums) {
        (self.compute, self.sums)
    }
}
