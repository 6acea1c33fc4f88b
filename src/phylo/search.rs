//! The search for the likeliest topology: a BIONJ tree, then NNI and SPR moves until none gains.

mod joining;
mod moves;
mod partials;
mod unrooted;

use self::moves::Climber;
use self::unrooted::Unrooted;
use super::fit::{ROUGH, finish, refine};
use super::{Model, Patterns, Tree, TreeFit, fit};
use crate::{Compute, Result};

/// The most bytes of partial likelihoods. Beyond it, the moves see evenly spaced sites.
const MEMORY: usize = 2 << 30;
const MOST_ROUNDS: usize = 100;

/// The likeliest tree that is found, and the number of sites that chose its topology.
pub fn search(compute: &Compute, patterns: &Patterns, model: &Model) -> Result<(TreeFit, usize)> {
    let tips = patterns.tips;
    if tips <= 3 {
        let star = Tree::new(tips, vec![tips; tips], vec![f64::NAN; tips])?;
        return Ok((
            fit(compute, patterns, &star, model, false)?,
            patterns.sites(),
        ));
    }
    let per_block = 64 * tips * (model.gamma.categories * patterns.alphabet.states() + 1);
    let (affordable, sites) = ((MEMORY / per_block).max(1), patterns.sites());
    let sample = (patterns.blocks() > affordable).then(|| {
        // A stride that 3 divides would take one codon position alone.
        let stride = sites.div_ceil(8 * affordable);
        patterns.of_sites((0..sites).step_by(stride + usize::from(stride % 3 == 0)))
    });
    let (seen, model) = (sample.as_ref().unwrap_or(patterns), model.counted(patterns));
    compute.enter(|| {
        let (found, ended) = climb(compute, seen, joining::bionj(compute, seen)?, &model)?;
        let mut best = finish(compute, patterns, &found.tree, &found.model)?;
        best.converged &= ended;
        Ok((best, seen.sites()))
    })
}

/// Interchanges until they gain no more, then regrafts, with all parameters refitted in between.
/// It also says whether the moves came to an end.
fn climb(
    compute: &Compute,
    patterns: &Patterns,
    mut shape: Unrooted,
    model: &Model,
) -> Result<(TreeFit, bool)> {
    let mut model = model.clone();
    let mut settled = moves::Settled::new(shape.nodes());
    let mut rounds = 0;
    loop {
        let (tree, edges) = shape.tree();
        let fitted = refine(compute, patterns, &tree, &model, false, ROUGH)?;
        rounds += 1;
        if settled.everywhere(patterns.tips) || rounds > MOST_ROUNDS {
            return Ok((fitted, rounds <= MOST_ROUNDS));
        }
        for (&edge, &length) in edges.iter().zip(&fitted.tree.lengths) {
            shape.set_length(edge, length);
        }
        let process = fitted.model.process();
        let mut climber = Climber::new(
            compute,
            patterns,
            &process,
            &mut shape,
            &mut settled,
            fitted.value,
        );
        if !climber.interchange()? && !climber.regraft()? {
            return Ok((fitted, true));
        }
        model = fitted.model;
    }
}
