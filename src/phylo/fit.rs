//! Branch lengths and model parameters on a given topology.
//!
//! The search moves the root of each length. For a Poisson count that makes the log-likelihood
//! nearly quadratic, and exactly so for a branch with no substitutions.

use super::likelihood::{Likelihood, Neighbourhood, Scores, steps_for};
use super::model::Coordinate;
use super::{LONGEST, Model, Patterns, SHORTEST, Tree};
use crate::inference::{Slope, lbfgs};
use crate::{Compute, Result};

/// The gain in log-likelihood below which a fit stops. From [`FEW_BRANCHES`] on, it is so much for
/// each so many.
pub(super) const TOLERANCE: f64 = 2e-6;
/// The same for a fit whose estimates need only be well within their errors.
pub const ROUGH: f64 = 1e-3;
/// The same for one that need only tell models that are far apart.
const SKETCHY: f64 = 0.05;
const FEW_BRANCHES: f64 = 20.0;
/// Branches start at the likeliest of these, unless the given lengths are likelier still.
const EVEN_LENGTHS: [f64; 3] = [0.002, 0.015, 0.1];
/// From this many tips on, a fitted tree is tried at these multiples of its lengths.
const MANY_TIPS: usize = 200;
const STRETCHES: [f64; 6] = [0.64, 0.74, 0.86, 1.16, 1.35, 1.57];

/// The maximum of the likelihood.
#[derive(Debug, Clone)]
pub struct TreeFit {
    /// Branches at [`SHORTEST`] have length 0.
    pub tree: Tree,
    /// The model, with its fitted values.
    pub model: Model,
    /// The log-likelihood.
    pub value: f64,
    /// Whether it is a maximum.
    pub converged: bool,
}

/// Fits the model and, unless they are `held`, the lengths. A length may start as NaN.
pub fn fit(
    compute: &Compute,
    patterns: &Patterns,
    tree: &Tree,
    model: &Model,
    held: bool,
) -> Result<TreeFit> {
    let model = model.counted(patterns);
    compute.enter(|| match held {
        true => refine(compute, patterns, tree, &model, true, TOLERANCE),
        false => finish(
            compute,
            patterns,
            &started(compute, patterns, tree, &model)?,
            &model,
        ),
    })
}

/// The first steps of [`fit`], which make nearly all of its gain.
pub fn sketch(
    compute: &Compute,
    patterns: &Patterns,
    tree: &Tree,
    model: &Model,
) -> Result<TreeFit> {
    let model = model.counted(patterns);
    compute.enter(|| {
        let start = started(compute, patterns, tree, &model)?;
        refine(compute, patterns, &start, &model, false, SKETCHY)
    })
}

fn started(compute: &Compute, patterns: &Patterns, tree: &Tree, model: &Model) -> Result<Tree> {
    let steps = steps_for(patterns, tree)?;
    let likelihood = Likelihood::new(compute, patterns, &steps);
    let given = tree.lengths.iter().all(|length| *length < LONGEST);
    let even = EVEN_LENGTHS.map(|length| vec![length; tree.branches()]);
    let starts = even.into_iter().chain(given.then(|| tree.lengths.clone()));
    let mut tree = tree.clone();
    tree.lengths = likelihood.likeliest(starts, &model.process()).1;
    Ok(tree)
}

/// The nearest maximum, or a higher one at another scale.
///
/// In a large tree each site plainly belongs to one category of the gamma. Stretching the tree
/// moves sites to the next category, and so the likelihood has several peaks along that line.
pub(super) fn finish(
    compute: &Compute,
    patterns: &Patterns,
    tree: &Tree,
    model: &Model,
) -> Result<TreeFit> {
    let mut best = refine(compute, patterns, tree, model, false, TOLERANCE)?;
    if patterns.tips < MANY_TIPS || model.gamma.categories == 1 {
        return Ok(best);
    }
    let steps = steps_for(patterns, tree)?;
    let likelihood = Likelihood::new(compute, patterns, &steps);
    loop {
        let stretched =
            STRETCHES.map(|by| best.tree.lengths.iter().map(|length| length * by).collect());
        let (value, lengths) = likelihood.likeliest(stretched, &best.model.process());
        if value < best.value {
            return Ok(best);
        }
        let mut moved = best.tree.clone();
        moved.lengths = lengths;
        match refine(compute, patterns, &moved, &best.model, false, TOLERANCE)? {
            higher if higher.value > best.value + 0.01 => best = higher,
            _ => return Ok(best),
        }
    }
}

/// The nearest maximum, to within `tolerance`.
pub fn refine(
    compute: &Compute,
    patterns: &Patterns,
    tree: &Tree,
    model: &Model,
    held: bool,
    tolerance: f64,
) -> Result<TreeFit> {
    let steps = steps_for(patterns, tree)?;
    let likelihood = Likelihood::new(compute, patterns, &steps);
    let first = model.process();
    let scores = |lengths: &[f64], moved: &Model, _: &[f64]| {
        compute.check()?;
        let near = Neighbourhood::new(moved, moved.process_near(model, &first));
        Ok(likelihood.scores(&near.at(compute, patterns, lengths)))
    };
    Ok(climb_tree(scores, tree, model, &[], held, tolerance)?.0)
}

/// Maximises whatever `scores` gives for some lengths, a model and `more` coordinates, and returns
/// those too.
pub(super) fn climb_tree(
    scores: impl Fn(&[f64], &Model, &[f64]) -> Result<Scores>,
    tree: &Tree,
    model: &Model,
    more: &[Coordinate],
    held: bool,
    tolerance: f64,
) -> Result<(TreeFit, Vec<f64>)> {
    let branches = tree.branches();
    let mut start: Vec<f64> = tree
        .lengths
        .iter()
        .map(|length| length.max(SHORTEST).sqrt())
        .collect();
    let mut bounds = match held {
        true => start.iter().map(|&root| [root; 2]).collect(),
        false => vec![[SHORTEST.sqrt(), LONGEST.sqrt()]; branches],
    };
    if branches == 2 && !held {
        // Two sequences tell only the sum of their branches.
        bounds[1][1] = bounds[1][0];
    }
    let own = branches..branches + model.coordinates().len();
    for coordinate in model.coordinates().iter().chain(more) {
        start.push(coordinate.value);
        bounds.push(coordinate.bounds);
    }

    let (mut best, mut vanishing) = (f64::NEG_INFINITY, vec![false; branches]);
    let objective = |point: &[f64]| {
        let lengths: Vec<f64> = point[..branches].iter().map(|root| root * root).collect();
        let moved = model.at(&point[own.clone()]);
        let scores = scores(&lengths, &moved, &point[own.end..])?;
        if scores.value > best {
            let falls = |branch: usize| {
                -scores.sums[branch] > 10.0 * lengths[branch] * scores.squares[branch]
            };
            best = scores.value;
            vanishing = (0..branches)
                .map(|branch| lengths[branch] < 1e-4 && falls(branch))
                .collect();
        }
        Ok(in_roots(
            scores,
            &point[..branches],
            &bounds,
            &[&moved.coordinates(), more].concat(),
        ))
    };
    let tolerance = tolerance * (branches as f64 / FEW_BRANCHES).max(1.0);
    let optimum = lbfgs(objective, &start, &bounds, tolerance)?;

    let mut fitted = TreeFit {
        tree: tree.clone(),
        model: model.at(&optimum.parameters[own.clone()]),
        value: optimum.value,
        converged: optimum.converged,
    };
    if !held {
        for (branch, root) in optimum.parameters[..branches].iter().enumerate() {
            let zero = vanishing[branch] || *root == bounds[branch][0];
            fitted.tree.lengths[branch] = if zero { 0.0 } else { root * root };
        }
        if vanishing.contains(&true) {
            fitted.value = scores(
                &fitted.tree.lengths,
                &fitted.model,
                &optimum.parameters[own.end..],
            )?
            .value;
        }
    }
    Ok((fitted, optimum.parameters[own.end..].to_vec()))
}

/// The length at which a Poisson count with this score and sum of squares would be likeliest.
pub(super) fn summit(length: f64, score: f64, squares: f64) -> f64 {
    let newton = length + score / squares;
    let poisson = length / (1.0 - score / (length * squares)).max(0.1);
    newton.max(poisson).min(LONGEST)
}

/// The scores, for the roots of the lengths.
fn in_roots(scores: Scores, roots: &[f64], bounds: &[[f64; 2]], others: &[Coordinate]) -> Slope {
    let (mut gradient, mut curvature, mut hidden_gain) = (scores.sums, scores.squares, 0.0);
    let mut reach = Vec::with_capacity(gradient.len());
    for (branch, &root) in roots.iter().enumerate() {
        let (length, score) = (root * root, gradient[branch]);
        // A branch that no site can see has rounding errors for scores.
        let squares = curvature[branch].max(1e-6);
        let target = summit(length, score, squares);
        // The curvature that makes a lone step land on the summit.
        let mean = if (target - length).abs() > 1e-6 * length {
            score / (target - length)
        } else {
            squares
        };
        // Near 0 that curvature vanishes, and the other branches' steps would throw this one far.
        let vanishes = root < 0.05 && target <= 0.1 * length;
        let fall = if vanishes { root } else { 0.5 * root };
        reach.push([-fall, (root + 0.003).max(target.sqrt() - root)]);
        gradient[branch] = 2.0 * root * score;
        curvature[branch] = 2.0 * root * (root + target.sqrt()) * mean;
        if target > 4.0 * length && root < bounds[branch][1] {
            hidden_gain += 0.5 * score * (target - length);
        }
    }
    for (index, coordinate) in (roots.len()..).zip(others) {
        reach.push([-coordinate.unit, coordinate.unit]);
        // The second term keeps a step within the unit, where sites say little.
        curvature[index] += gradient[index].abs() / coordinate.unit + 1e-6;
    }
    Slope {
        value: scores.value,
        gradient,
        curvature,
        hidden_gain,
        reach,
    }
}
