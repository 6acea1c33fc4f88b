//! One pass over the pairs of columns, at known margins.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::chebyshev::{CORRELATIONS, NODES, Profile};
use super::law::Law;
use super::margins::{MarginSums, SILENT, nodes, summands, terms};
use super::table::{Curves, Tabulator};
use super::{Columns, STRETCH};
use crate::inference::{ScoreSeries, block_width};
use crate::simd::{LANES, Line, Simd};
use crate::slices::add;
use crate::{Compute, Result};

/// No pair counts as less likely than this times its likelihood under independence. Far below it,
/// the sum over modes is all rounding error.
const LEAST_RATIO: f64 = 1e-6;
/// The change in ln mu and in ln xi by which the pairs' dependence on them is found.
pub(super) const NUDGE: f64 = 1e-3;
/// That dependence is measured on the first so many stretches, and on one in so many after them.
const THINNING: u64 = 8;
const VECTORS: usize = NODES / LANES;
/// So many pairs of one site share each load of the modes. It is the default lags of a scan.
const TOGETHER: usize = 5;

/// The joint law of two rates, as the kernels use it.
struct Coupling {
    law: Law,
    ln_means: Vec<f64>,
    /// For each four modes, their functions at each node. The last four are filled up with zeros.
    functions: Vec<[f64; 4]>,
    /// For each mode, what it is multiplied by at each correlation.
    decays: Vec<[Line; VECTORS]>,
}

impl Coupling {
    fn new(law: Law, ln_means: &[f64]) -> Self {
        let mut modes = law.modes();
        let count = modes.values.len().next_multiple_of(4);
        modes.values.resize(count, 1.0);
        modes.functions.resize(count * law.rates.len(), 0.0);
        let nodes = law.rates.len();
        let functions = modes.functions.chunks_exact(4 * nodes).flat_map(|four| {
            (0..nodes)
                .map(|node| std::array::from_fn(|mode| four[mode * nodes + node]))
                .collect::<Vec<_>>()
        });
        let logarithms = CORRELATIONS.map(libm::log);
        let decay = |value: &f64| {
            // Subnormal numbers are slow.
            std::array::from_fn(|vector| {
                Line(std::array::from_fn(|lane| {
                    libm::exp((value * logarithms[vector * LANES + lane]).max(-100.0))
                }))
            })
        };
        Self {
            law,
            ln_means: ln_means.to_vec(),
            functions: functions.collect(),
            decays: modes.values.iter().map(decay).collect(),
        }
    }

    fn faster(&self) -> Self {
        let ln_means = self.ln_means.iter().map(|&ln_mean| {
            if ln_mean > SILENT {
                ln_mean + NUDGE
            } else {
                ln_mean
            }
        });
        Self {
            law: self.law.clone(),
            ln_means: ln_means.collect(),
            functions: self.functions.clone(),
            decays: self.decays.clone(),
        }
    }

    /// For each lane of the curves, the posterior mean of each mode's function.
    #[inline(always)]
    fn means<V: Simd>(&self, tabulator: &Tabulator, curves: &Curves) -> Vec<f64> {
        let (nodes, modes) = (self.law.rates.len(), self.decays.len());
        let (mut likelihoods, mut means) = (
            vec![V::zero(); nodes],
            vec![0.0; curves.weights.len() * LANES * modes],
        );
        for (blocks, &ln_mean) in curves
            .classes
            .iter()
            .zip(&self.ln_means)
            .filter(|(_, ln_mean)| **ln_mean > SILENT)
        {
            let stencils = self.law.stencils(tabulator, ln_mean);
            for block in blocks.clone() {
                curves.likelihoods(block, &stencils, &mut likelihoods);
                let mut total = V::zero();
                for (&likelihood, weights) in likelihoods.iter().zip(&self.law.weights) {
                    total = total + likelihood * weights[0];
                }
                let (inverse, means) = (
                    total.recip(),
                    &mut means[block * LANES * modes..][..LANES * modes],
                );
                for (functions, first) in self.functions.chunks_exact(nodes).zip((0..).step_by(4)) {
                    let mut sums = [V::zero(); 4];
                    for (&likelihood, functions) in likelihoods.iter().zip(functions) {
                        for mode in 0..4 {
                            sums[mode] = sums[mode] + likelihood * functions[mode];
                        }
                    }
                    let mut lanes = [[0.0; LANES]; 4];
                    for mode in 0..4 {
                        lanes[mode] = (sums[mode] * inverse).store();
                    }
                    for (lane, means) in means.chunks_exact_mut(modes).enumerate() {
                        means[first..first + 4].copy_from_slice(&lanes.map(|lanes| lanes[lane]));
                    }
                }
            }
        }
        means
    }
}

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
    pub fn new(tabulator: &'a Tabulator, margins: &'a [f64], lags: usize, sites: u64) -> Self {
        let ((&xi, ln_means), nodes) = (
            margins.split_last().expect("margins end in xi"),
            nodes(tabulator, margins),
        );
        let mut couplings = Vec::new();
        if xi > 0.0 && lags > 0 {
            let centre = Coupling::new(nodes.law(xi), ln_means);
            let faster = centre.faster();
            couplings = vec![
                centre,
                faster,
                Coupling::new(nodes.law(xi * (1.0 + NUDGE)), ln_means),
            ];
        }
        Self {
            tabulator,
            margins,
            lags,
            width: block_width(sites),
            law: nodes.law(xi),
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
                for (other, lag) in self.partners(positions, site) {
                    sums.pairs[0][lag] += 1.0;
                    (count, alike) = (
                        count + 1.0,
                        alike + f64::from(classes[other] == classes[site]),
                    );
                    totals = [totals[0] + seen[other][0], totals[1] + seen[other][1]];
                }
                sums.within[class] += alike;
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

        let stretch_number = (rank + partners as u64) / STRETCH as u64;
        let nudged = stretch_number < THINNING || stretch_number.is_multiple_of(THINNING);
        if nudged {
            sums.pairs[1] = sums.pairs[0].clone();
        }
        for (index, coupling) in self
            .couplings
            .iter()
            .enumerate()
            .take(if nudged { 3 } else { 1 })
        {
            // Only the profiles at the margins themselves are wanted block by block.
            let group = |site: usize| if index == 0 { block_of(site) } else { 0 };
            self.profiles::<V>(
                coupling,
                stretch,
                group,
                #[inline(always)]
                |block, lag, profile| {
                    if index == 0 {
                        add(
                            &mut sums.series.row_mut(block)[head + (lag - 1) * NODES..][..NODES],
                            profile,
                        );
                    }
                    if nudged {
                        add(&mut sums.nudged[lag - 1][index], profile);
                    }
                },
            );
        }
        sums
    }

    /// The earlier sites that make a pair with this one, and their lags.
    #[inline(always)]
    fn partners(&self, positions: &[i64], site: usize) -> impl Iterator<Item = (usize, usize)> {
        let lags = (0..site)
            .rev()
            .map(move |other| (other, positions[site].abs_diff(positions[other]) as usize));
        lags.take_while(|&(_, lag)| (1..=self.lags).contains(&lag))
    }

    /// Hands over the profiles of runs of pairs, with the group of their midpoints and their lag.
    #[inline(always)]
    fn profiles<V: Simd>(
        &self,
        coupling: &Coupling,
        stretch: &Stretch<'_>,
        group: impl Fn(usize) -> usize,
        mut take: impl FnMut(usize, usize, &[f64]),
    ) {
        let (means, modes) = (
            coupling.means::<V>(self.tabulator, stretch.curves),
            coupling.decays.len(),
        );
        let means_of =
            |site: usize| &means[stretch.curves.of_site[site] as usize * modes..][..modes];
        let positions = &stretch.columns.positions[stretch.sites.clone()];
        // Ratios are multiplied up, a few at a time, so that they share one logarithm.
        let mut runs = vec![([V::splat(1.0); VECTORS], 0, 0); self.lags + 1];
        let mut pairs = Vec::with_capacity(self.lags);
        for site in stretch.partners..positions.len() {
            pairs.clear();
            pairs.extend(self.partners(positions, site));
            let mut excesses = [[V::zero(); VECTORS]; TOGETHER];
            for (index, &(other, lag)) in pairs.iter().enumerate() {
                if index % TOGETHER == 0 {
                    let others = std::array::from_fn(|next| {
                        means_of(pairs.get(index + next).map_or(other, |pair| pair.0))
                    });
                    excesses = coupled::<V>(&coupling.decays, means_of(site), others);
                }
                let ((product, count, current), wanted) =
                    (&mut runs[lag], group((site + other) / 2));
                if *count == 16 || (*current != wanted && *count > 0) {
                    take(*current, lag, logarithms(product).as_flattened());
                    (*product, *count) = ([V::splat(1.0); VECTORS], 0);
                }
                (*count, *current) = (*count + 1, wanted);
                for vector in 0..VECTORS {
                    let excess = excesses[index % TOGETHER][vector].max(V::splat(-1.0));
                    product[vector] = product[vector] * (excess * (1.0 - LEAST_RATIO) + 1.0);
                }
            }
        }
        for (lag, (product, _, current)) in runs.iter().enumerate().skip(1) {
            take(*current, lag, logarithms(product).as_flattened());
        }
    }
}

/// How much the likelihood of a site with each of some others exceeds that of independence.
#[inline(always)]
fn coupled<V: Simd>(
    decays: &[[Line; VECTORS]],
    own: &[f64],
    others: [&[f64]; TOGETHER],
) -> [[V; VECTORS]; TOGETHER] {
    let (mut sums, modes) = ([[V::zero(); VECTORS]; TOGETHER], decays.len());
    assert!(own.len() == modes && others.iter().all(|other| other.len() == modes));
    // As many sums at once as the registers hold.
    let at_once = if V::REGISTERS > VECTORS * TOGETHER {
        VECTORS
    } else {
        1
    };
    for first in (0..VECTORS).step_by(at_once) {
        let mut some = [[V::zero(); VECTORS]; TOGETHER];
        for mode in 0..modes {
            for vector in 0..at_once {
                let shared = V::load(decays[mode][first + vector].0) * own[mode];
                for pair in 0..TOGETHER {
                    some[pair][vector] = some[pair][vector] + shared * others[pair][mode];
                }
            }
        }
        for pair in 0..TOGETHER {
            sums[pair][first..first + at_once].copy_from_slice(&some[pair][..at_once]);
        }
    }
    sums
}

#[inline(always)]
fn logarithms<V: Simd>(values: &[V; VECTORS]) -> [[f64; LANES]; VECTORS] {
    let mut found = [[0.0; LANES]; VECTORS];
    for vector in 0..VECTORS {
        found[vector] = values[vector].ln().store();
    }
    found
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
        let pairing = Pairing::new(&self.tabulator, &self.sums.margins, lags, self.sites);
        // Stretches start at round ranks, so that batches do not change which are nudged.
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
