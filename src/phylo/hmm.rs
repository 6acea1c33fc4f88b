//! Hidden Markov models of rate categories, fitted together with the tree's lengths.

use std::f64::consts::TAU;

use super::fit::{TOLERANCE, climb_tree};
use super::likelihood::{Likelihood, Neighbourhood, Scores, steps_for};
use super::model::Coordinate;
use super::{Model, Patterns, Tree, TreeFit};
use crate::inference::{Chain, Observations, lines, normal};
use crate::simd::{LANES, Line};
use crate::{Compute, Result};

/// The step in atanh rho for its derivatives.
const STEP: f64 = 1e-3;
/// atanh of the highest rho.
const STRONGEST: f64 = 5.0;

/// How a site's category depends on that of the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChainKind {
    /// By a Gaussian copula with correlation rho (Yang 1995).
    Yang,
    /// It is kept with probability rho, or else drawn afresh (Felsenstein & Churchill 1996).
    FelsensteinChurchill,
}

/// The maximum of a chain's likelihood.
pub struct ChainFit {
    /// The lengths and the model.
    pub fit: TreeFit,
    /// The chain's parameter.
    pub rho: f64,
    /// The observed information times each of some directions: that which stretches the whole tree,
    /// then each of the model's coordinates, and atanh rho. It is empty for one at a bound.
    pub information: Vec<Vec<f64>>,
}

/// The probability that two standard normals with correlation `rho` are below these points.
fn both_below(first: f64, second: f64, rho: f64) -> f64 {
    const PANELS: usize = 200;
    let apart = normal::below(first) * normal::below(second);
    if first.is_infinite() || second.is_infinite() {
        return apart;
    }
    // Simpson's rule on Plackett's integral, which is smooth in the angle.
    let step = libm::asin(rho) / PANELS as f64;
    let terms = (0..=PANELS).map(|index| {
        let (sine, cosine) = libm::sincos(index as f64 * step);
        let weight = if index % PANELS == 0 {
            1.0
        } else {
            2.0 + 2.0 * (index % 2) as f64
        };
        weight
            * libm::exp(
                (first * second * sine - 0.5 * (first * first + second * second))
                    / (cosine * cosine),
            )
    });
    apart + terms.sum::<f64>() * step / (3.0 * TAU)
}

impl ChainKind {
    fn chain(self, categories: usize, rho: f64) -> Chain {
        let (count, shares) = (categories as f64, vec![1.0 / categories as f64; categories]);
        if self == Self::FelsensteinChurchill {
            return Chain::jumping(&shares, rho.max(0.0), false);
        }
        let edges: Vec<f64> = (0..=categories)
            .map(|edge| normal::quantile(edge as f64 / count))
            .collect();
        let below: Vec<Vec<f64>> = (edges.iter())
            .map(|&first| {
                edges
                    .iter()
                    .map(|&second| both_below(first, second, rho))
                    .collect()
            })
            .collect();
        let cell = |i: usize, j: usize| {
            below[i + 1][j + 1] - below[i][j + 1] - below[i + 1][j] + below[i][j]
        };
        Chain::new(&shares, |i, j| (count * cell(i, j)).max(1e-14), false)
    }
}

struct Hmm<'a> {
    likelihood: Likelihood<'a>,
    tree: &'a Tree,
    kind: ChainKind,
}

impl Hmm<'_> {
    /// For the lengths, the model's coordinates, and `strength`, which is atanh rho.
    fn scores(&self, lengths: &[f64], model: &Model, strength: f64) -> Result<Scores> {
        let Likelihood {
            compute, patterns, ..
        } = self.likelihood;
        let (count, process) = (model.gamma.categories, model.process());
        let mut tree = self.tree.clone();
        tree.lengths.copy_from_slice(lengths);
        let by_rate = Likelihood::at_rates(compute, patterns, &tree, &process)?;
        let (mut emissions, mut scale) = (Vec::new(), 0.0);
        for (pattern, weight) in patterns.weights.as_flattened().iter().enumerate() {
            let most = by_rate
                .iter()
                .map(|values| values[pattern])
                .fold(f64::MIN, f64::max);
            emissions.extend(lines(
                by_rate
                    .iter()
                    .map(|values| libm::exp((values[pattern] - most).max(-100.0))),
            ));
            scale += weight * most;
        }
        let seen = Observations {
            emissions: &emissions,
            of_site: &patterns.of_site,
            positions: None,
        };
        let chain = |strength: f64| self.kind.chain(count, strength.tanh());
        let centre = chain(strength);
        let (width, mut cavities) = (
            centre.width(),
            vec![Line::default(); centre.width() * patterns.sites()],
        );
        let value = dispatch!(
            compute,
            Chain::add_cavities(&centre, &seen, 1.0, &mut cavities)
        );

        let mut posterior = vec![[0.0; LANES]; patterns.blocks() * count];
        for (cavity, &pattern) in cavities.chunks_exact(width).zip(&patterns.of_site) {
            let (block, lane) = (pattern as usize / LANES, pattern as usize % LANES);
            let emission = &emissions[pattern as usize * width..];
            for category in 0..count {
                let [cavity, emission] =
                    [cavity, emission].map(|lines| lines[category / LANES].0[category % LANES]);
                posterior[block * count + category][lane] +=
                    cavity * emission / patterns.weights[block][lane];
            }
        }
        let near = Neighbourhood::new(model, process);
        let mut point = near.at(compute, patterns, lengths);
        point.posterior = Some(&posterior);
        let mut scores = self.likelihood.scores(&point);

        // At rho = 0 one of the chains has no lower side.
        let middle = if self.kind == ChainKind::Yang {
            strength
        } else {
            strength.max(STEP)
        };
        let at = |strength: f64| dispatch!(compute, Chain::log_likelihood(&chain(strength), &seen));
        let (less, here, more) = (
            at(middle - STEP),
            if middle == strength {
                value
            } else {
                at(middle)
            },
            at(middle + STEP),
        );
        let curvature = (2.0 * here - less - more) / (STEP * STEP);
        scores
            .sums
            .push((more - less) / (2.0 * STEP) + curvature * (middle - strength));
        scores.squares.push(curvature.abs());
        scores.value = value + scale;
        Ok(scores)
    }
}

/// Climbs from the fit of `tree` and `model` with independent categories.
pub fn fit_chain(
    compute: &Compute,
    patterns: &Patterns,
    tree: &Tree,
    model: &Model,
    kind: ChainKind,
) -> Result<ChainFit> {
    let steps = steps_for(patterns, tree)?;
    let hmm = Hmm {
        likelihood: Likelihood::new(compute, patterns, &steps),
        tree,
        kind,
    };
    let scores = |lengths: &[f64], model: &Model, more: &[f64]| hmm.scores(lengths, model, more[0]);
    let bounds = [
        if kind == ChainKind::Yang {
            -STRONGEST
        } else {
            0.0
        },
        STRONGEST,
    ];
    compute.enter(|| {
        // Weak correlation between neighbours and a slow drift can each have a maximum.
        let starts = [0.1, 0.6, 1.3, 2.2, 3.2]
            .map(|start| Ok((hmm.scores(&tree.lengths, model, start)?.value, start)));
        let starts = starts.into_iter().collect::<Result<Vec<_>>>()?;
        let (_, value) = starts.iter().fold(
            starts[0],
            |best, &each| if each.0 > best.0 { each } else { best },
        );
        let strength = Coordinate {
            value,
            bounds,
            unit: 1.0,
        };
        let (fit, found) = climb_tree(scores, tree, model, &[strength], false, TOLERANCE)?;

        let mut coordinates = fit.model.coordinates();
        coordinates.push(Coordinate {
            value: found[0],
            ..strength
        });
        let own = coordinates.len() - 1;
        let mut information = Vec::new();
        for direction in 0..=coordinates.len() {
            let coordinate = direction.checked_sub(1).map(|index| coordinates[index]);
            if coordinate.is_some_and(|coordinate| !coordinate.is_inside()) {
                information.push(Vec::new());
                continue;
            }
            let step = coordinate.map_or(Coordinate::STEP, |coordinate| coordinate.step());
            let [less, more] = [-step, step].map(|step| {
                let (mut lengths, mut values) = (
                    fit.tree.lengths.clone(),
                    Vec::from_iter(coordinates.iter().map(|each| each.value)),
                );
                match direction.checked_sub(1) {
                    Some(index) => values[index] += step,
                    None => lengths.iter_mut().for_each(|length| *length *= 1.0 + step),
                }
                hmm.scores(&lengths, &fit.model.at(&values[..own]), values[own])
            });
            information.push(
                less?
                    .sums
                    .iter()
                    .zip(more?.sums)
                    .map(|(less, more)| (less - more) / (2.0 * step))
                    .collect(),
            );
        }
        Ok(ChainFit {
            fit,
            rho: found[0].tanh(),
            information,
        })
    })
}
