//! The parametric bootstrap: simulate an alignment, and estimate the tree again.

use std::ops::Range;

use rand::Rng;
use rand::seq::SliceRandom;
use rustc_hash::FxHashMap;

use super::{Alphabet, Letters, Model, Patterns, Tree, fit, search};
use crate::simulate::{Component, REPLICATES, RateSimulator, SequenceSimulator, stream};
use crate::{Compute, Result};

/// What to simulate, and how to fit it.
pub struct Bootstrap<'a> {
    /// The true tree.
    pub tree: &'a Tree,
    /// The length of each alignment.
    pub sites: usize,
    /// Its letters.
    pub alphabet: Alphabet,
    /// The true model. Its gamma is not used.
    pub model: &'a Model,
    /// The variance of the rates.
    pub xi: f64,
    /// The terms of their process, and the share of each.
    pub components: &'a [(Component, f64)],
    /// The model that is fitted.
    pub refit: &'a Model,
    /// Whether the topology is searched for, or known.
    pub searched: bool,
    /// A replicate depends on this and on its number alone.
    pub seed: u64,
}

/// One tree that was estimated.
pub struct Replicate {
    /// The length of each branch of the true tree; NaN if its split was not found.
    pub lengths: Vec<f64>,
    /// Whether the fit reached a maximum.
    pub converged: bool,
}

impl Bootstrap<'_> {
    /// The replicates with these numbers, each on one thread.
    pub fn run(&self, compute: &Compute, numbers: Range<u64>) -> Result<Vec<Replicate>> {
        let simulator = SequenceSimulator::new(self.tree, self.alphabet, self.model.spectrum());
        let (serial, splits) = (compute.serial(), self.tree.split_keys());
        let replicates = compute.map(numbers, |number| {
            self.replicate(&serial, &simulator, &splits, number)
        });
        replicates.into_iter().collect()
    }

    fn replicate(
        &self,
        compute: &Compute,
        simulator: &SequenceSimulator<'_>,
        splits: &[u128],
        number: u64,
    ) -> Result<Replicate> {
        let (tips, mut generator) = (self.tree.tips(), stream(self.seed, REPLICATES, number));
        let seed = generator.next_u64();
        let (mut rates, mut text) = (vec![0.0; self.sites], vec![0; self.sites * tips]);
        RateSimulator::new(self.xi, self.components, seed)?.fill(compute, &mut rates)?;
        simulator.fill(compute, seed, &rates, &mut text)?;
        let patterns = |text| {
            Patterns::new(
                Letters {
                    alphabet: self.alphabet,
                    text,
                    tips,
                },
                None,
            )
        };
        // Three tips have one topology, and the two branches of two tips one split.
        if !self.searched || tips <= 3 {
            let fitted = fit(compute, &patterns(&text)?, self.tree, self.refit, false)?;
            return Ok(Replicate {
                lengths: fitted.tree.lengths,
                converged: fitted.converged,
            });
        }
        // Relatives tend to be listed together, and ties would otherwise be settled in their favour.
        let mut order: Vec<usize> = (0..tips).collect();
        order.shuffle(&mut generator);
        let shuffled: Vec<&[u8]> = order
            .iter()
            .map(|tip| &text[tip * self.sites..][..self.sites])
            .collect();
        let (fitted, _) = search(compute, &patterns(&shuffled.concat())?, self.refit)?;
        let tree = fitted.tree.with_tips(&order);
        let found: FxHashMap<u128, f64> = tree.split_keys().into_iter().zip(tree.lengths).collect();
        let lengths = splits
            .iter()
            .map(|split| found.get(split).copied().unwrap_or(f64::NAN));
        Ok(Replicate {
            lengths: lengths.collect(),
            converged: fitted.converged,
        })
    }
}
