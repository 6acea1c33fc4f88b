//! The likelihood of patterns on a topology, with its derivatives.

use std::ops::Range;

use super::exchanges::Exchanges;
use super::pruning::{Pruning, Scaled, mix};
use super::transitions::{SLOWEST, Transitions};
use super::tree::Step;
use super::{Frequencies, Model, Patterns, Process, Tree, gamma_rates};
use crate::simd::{LANES, Simd, dot};
use crate::{Compute, Error, Result};

/// About so many products make a task for a thread.
const TASK: usize = 1 << 20;
/// The step, in its unit, by which a model's parameter is differenced.
const NUDGE: f64 = 1e-6;

/// Patterns on a topology.
pub struct Likelihood<'a> {
    pub(super) compute: &'a Compute,
    pub(super) patterns: &'a Patterns,
    pub(super) steps: &'a [Step],
}

/// The log-likelihood, and sums over the sites of their scores.
pub(super) struct Scores {
    pub value: f64,
    /// For each branch's length, and then for each of the model's coordinates.
    pub sums: Vec<f64>,
    /// The sums of their squares.
    pub squares: Vec<f64>,
}

/// A model, and what its coordinates do to it.
pub(super) struct Neighbourhood {
    centre: Process,
    /// With each coordinate of the rate matrix nudged in turn.
    nudged: Vec<Process>,
    /// Whether those are several exchangeabilities of DNA, and nothing else.
    exchanged: bool,
    /// The slope of the logarithm of each category's rate in the gamma's coordinate, if it has one.
    stretches: Vec<f64>,
}

/// A neighbourhood on branches of given lengths.
pub(super) struct Point<'a> {
    centre: Transitions<'a>,
    /// The rate matrix has its scores from one of these two.
    exchanges: Option<Exchanges>,
    nudged: Vec<Transitions<'a>>,
    stretches: &'a [f64],
    /// For each block and category, its probability, where a site's neighbours have a say in that.
    pub posterior: Option<&'a [[f64; LANES]]>,
}

impl Neighbourhood {
    /// `centre` is the model's own process.
    pub fn new(model: &Model, centre: Process) -> Self {
        let coordinates = model.coordinates();
        let values: Vec<f64> = coordinates.iter().map(|each| each.value).collect();
        let moved = |index: usize| {
            let mut moved = values.clone();
            moved[index] += NUDGE * coordinates[index].unit;
            model.at(&moved)
        };
        let of_matrix = coordinates.len() - usize::from(model.gamma.fitted);
        let nudged = (0..of_matrix).map(|index| Process {
            spectrum: moved(index).spectrum(),
            rates: centre.rates.clone(),
        });
        let stretches = coordinates.get(of_matrix).map_or(Vec::new(), |shape| {
            let rates = gamma_rates(moved(of_matrix).gamma.alpha, centre.rates.len());
            let ratios = rates
                .iter()
                .zip(&centre.rates)
                .map(|(to, from)| to.max(SLOWEST) / from.max(SLOWEST));
            ratios
                .map(|ratio| ratio.ln() / (NUDGE * shape.unit))
                .collect()
        });
        Self {
            nudged: nudged.collect(),
            exchanged: of_matrix > 1
                && model.frequencies.len() == 4
                && model.source != Frequencies::Fitted,
            stretches,
            centre,
        }
    }

    pub fn at(&self, compute: &Compute, patterns: &Patterns, lengths: &[f64]) -> Point<'_> {
        let transitions = |process| Transitions::new(compute, patterns, process, lengths);
        let centre = transitions(&self.centre);
        let exchanges = (self.exchanged && patterns.rates.is_empty())
            .then(|| Exchanges::new(&self.centre, &self.nudged, NUDGE, &centre.lengths))
            .flatten();
        let nudged = self.nudged.iter().filter(|_| exchanges.is_none());
        Point {
            nudged: nudged.map(transitions).collect(),
            centre,
            exchanges,
            stretches: &self.stretches,
            posterior: None,
        }
    }
}

impl<'a> Likelihood<'a> {
    pub(super) fn new(compute: &'a Compute, patterns: &'a Patterns, steps: &'a [Step]) -> Self {
        Self {
            compute,
            patterns,
            steps,
        }
    }

    /// The log-likelihood of each site.
    pub fn of_sites(
        compute: &Compute,
        patterns: &Patterns,
        tree: &Tree,
        process: &Process,
    ) -> Result<Vec<f64>> {
        let steps = steps_for(patterns, tree)?;
        let found = Likelihood::new(compute, patterns, &steps).of_patterns(&tree.lengths, process);
        Ok(patterns
            .of_site
            .iter()
            .map(|&pattern| found[pattern as usize])
            .collect())
    }

    /// For each rate, the log-likelihood of each pattern.
    pub(crate) fn at_rates(
        compute: &Compute,
        patterns: &Patterns,
        tree: &Tree,
        process: &Process,
    ) -> Result<Vec<Vec<f64>>> {
        let (steps, serial) = (steps_for(patterns, tree)?, compute.serial());
        let found = compute.map(&process.rates, |&rate| {
            serial.check()?;
            let alone = Process {
                spectrum: process.spectrum.clone(),
                rates: vec![rate],
            };
            Ok(Likelihood::new(&serial, patterns, &steps).of_patterns(&tree.lengths, &alone))
        });
        found.into_iter().collect()
    }

    /// Ranges of blocks. They depend on the sizes alone, so that threads change no sum.
    pub(super) fn tasks(&self, categories: usize) -> impl Iterator<Item = Range<usize>> {
        let work = self.steps.len() * categories * self.patterns.alphabet.states().pow(2);
        let (blocks, each) = (self.patterns.blocks(), (TASK / work).max(2));
        (0..blocks)
            .step_by(each)
            .map(move |start| start..blocks.min(start + each))
    }

    fn of_patterns(&self, lengths: &[f64], process: &Process) -> Vec<f64> {
        let transitions = Transitions::new(self.compute, self.patterns, process, lengths);
        let parts = self.compute.map(self.tasks(process.rates.len()), |blocks| {
            by_states!(
                self.compute,
                self.patterns.alphabet,
                values(self, &transitions, None, blocks)
            )
        });
        parts.concat()
    }

    /// The log-likelihood.
    pub(super) fn value(&self, lengths: &[f64], process: &Process) -> f64 {
        let found = self.of_patterns(lengths, process);
        found
            .iter()
            .zip(self.patterns.weights.as_flattened())
            .map(|(value, weight)| value * weight)
            .sum()
    }

    /// The best of some sets of lengths, after its log-likelihood.
    pub(super) fn likeliest(
        &self,
        candidates: impl IntoIterator<Item = Vec<f64>>,
        process: &Process,
    ) -> (f64, Vec<f64>) {
        let valued = candidates
            .into_iter()
            .map(|lengths| (self.value(&lengths, process), lengths));
        valued
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .expect("there is a candidate")
    }

    /// One sweep gives the scores of all branches and of the gamma. Each coordinate of the rate
    /// matrix takes an ascent more, unless [`Exchanges`] has them.
    pub(super) fn scores(&self, point: &Point<'_>) -> Scores {
        let parts = self
            .compute
            .map(self.tasks(point.centre.process.rates.len()), |blocks| {
                by_states!(
                    self.compute,
                    self.patterns.alphabet,
                    scores(self, point, blocks)
                )
            });
        let total = parts.into_iter().reduce(|mut total, part| {
            total.value += part.value;
            for index in 0..part.sums.len() {
                total.sums[index] += part.sums[index];
                total.squares[index] += part.squares[index];
            }
            total
        });
        total.expect("an alignment has a site")
    }
}

/// The steps of a tree, if it suits the patterns.
pub(super) fn steps_for(patterns: &Patterns, tree: &Tree) -> Result<Vec<Step>> {
    match tree.tips() == patterns.tips && patterns.sites() > 0 {
        true => Ok(tree.steps()),
        false => Err(Error::Invalid(
            "the alignment needs a site, and a sequence for each tip".into(),
        )),
    }
}

#[inline(always)]
fn values<V: Simd, const S: usize>(
    likelihood: &Likelihood<'_>,
    transitions: &Transitions<'_>,
    posterior: Option<&[[f64; LANES]]>,
    blocks: Range<usize>,
) -> Vec<f64> {
    let (patterns, count) = (likelihood.patterns, transitions.process.rates.len());
    let mut pruning = Pruning::<V, S>::new(likelihood.steps);
    let (mut categories, mut shares) = (
        Vec::<Scaled<V>>::with_capacity(count),
        vec![V::zero(); count],
    );
    let mut found = Vec::with_capacity(blocks.len() * LANES);
    for block in blocks {
        categories.clear();
        for category in 0..count {
            let branches = transitions.view(patterns, block, category);
            categories.push(pruning.ascend(&branches, patterns.block(block)));
        }
        found.extend(weigh(&categories, posterior, block, &mut shares).store());
    }
    found
}

#[inline(always)]
fn scores<V: Simd, const S: usize>(
    likelihood: &Likelihood<'_>,
    point: &Point<'_>,
    blocks: Range<usize>,
) -> Scores {
    let (patterns, centre) = (likelihood.patterns, &point.centre);
    let count = centre.process.rates.len();
    let branches = centre.lengths.len();
    let mut pruning = Pruning::<V, S>::new(likelihood.steps);
    let (mut categories, mut shares) = (
        Vec::<Scaled<V>>::with_capacity(count),
        vec![V::zero(); count],
    );
    let mut slopes = vec![V::zero(); branches * count];
    let exchanges = point.exchanges.as_ref().filter(|_| S == 4);
    let directions = exchanges.map_or(&[][..], |exchanges| &exchanges.directions);
    let mut by_mode = vec![[V::zero(); 6]; count];
    let mut totals = vec![[V::zero(); 2]; branches + directions.len() + 1];
    let mut found = Vec::with_capacity(blocks.len() * LANES);
    for block in blocks.clone() {
        categories.clear();
        for category in 0..count {
            let view = centre.view(patterns, block, category);
            categories.push(pruning.ascend(&view, patterns.block(block)));
            let (mut sums, rate) = ([V::zero(); 6], centre.process.rates[category].max(SLOWEST));
            pruning.descend(
                &view,
                patterns.block(block),
                #[inline(always)]
                |slot, above, carried| {
                    if slot < branches {
                        slopes[slot * count + category] = match exchanges {
                            Some(all) => {
                                all.add([category, slot], [above, carried], &mut sums) * rate
                            }
                            None => view.meet(above, &view.slope(carried)),
                        };
                    }
                },
            );
            by_mode[category] = sums;
        }
        found.extend(weigh(&categories, point.posterior, block, &mut shares).store());
        let weights = V::load(patterns.weights[block]);
        for (branch, slopes) in slopes.chunks_exact(count).enumerate() {
            let mut score = V::zero();
            for (&slope, &share) in slopes.iter().zip(&shares) {
                score = score + slope * share;
            }
            tally(&mut totals[branch], score, weights);
        }
        for (direction, total) in directions.iter().zip(&mut totals[branches..]) {
            let mut score = V::zero();
            for (sums, &share) in by_mode.iter().zip(&shares) {
                let mut whole = V::zero();
                for (&sum, &entry) in sums.iter().zip(direction) {
                    whole = whole + sum * entry;
                }
                score = score + whole * share;
            }
            tally(total, score, weights);
        }
        // A category's rate stretches all its branches alike.
        let mut score = V::zero();
        for (category, &stretch) in point.stretches.iter().enumerate() {
            let mut whole = V::zero();
            for (slopes, &length) in slopes.chunks_exact(count).zip(&centre.lengths) {
                whole = whole + slopes[category] * length;
            }
            score = score + whole * shares[category] * stretch;
        }
        tally(&mut totals[branches + directions.len()], score, weights);
    }
    let weights = patterns.weights[blocks.clone()].as_flattened();
    let mut scores = Scores {
        value: dot::<V>(&found, weights),
        sums: Vec::new(),
        squares: Vec::new(),
    };
    for [sum, square] in &totals[..branches + directions.len() + point.stretches.len().min(1)] {
        scores.sums.push(sum.sum());
        scores.squares.push(square.sum());
    }
    for (index, nudged) in (branches..).zip(&point.nudged) {
        let mut slopes = values::<V, S>(likelihood, nudged, point.posterior, blocks.clone());
        slopes
            .iter_mut()
            .zip(&found)
            .for_each(|(slope, value)| *slope = (*slope - value) / NUDGE);
        scores.sums.insert(index, dot::<V>(&slopes, weights));
        slopes.iter_mut().for_each(|slope| *slope *= *slope);
        scores.squares.insert(index, dot::<V>(&slopes, weights));
    }
    scores
}

#[inline(always)]
fn tally<V: Simd>([sum, square]: &mut [V; 2], score: V, weights: V) {
    *sum = *sum + score * weights;
    *square = *square + score * weights * score;
}

/// The log-likelihood of a mixture. Given a posterior, it is the expectation under that, which has
/// the slopes of the chain's likelihood (Fisher's identity).
#[inline(always)]
fn weigh<V: Simd>(
    categories: &[Scaled<V>],
    posterior: Option<&[[f64; LANES]]>,
    block: usize,
    shares: &mut [V],
) -> V {
    let Some(posterior) = posterior else {
        return mix(categories, shares).ln();
    };
    let mut expected = V::zero();
    for ((share, known), category) in shares
        .iter_mut()
        .zip(&posterior[block * categories.len()..])
        .zip(categories)
    {
        *share = V::load(*known);
        expected = expected + *share * category.ln();
    }
    expected
}
