//! Sequences evolved along a tree, each site at its own rate.
//!
//! With continuous rates no two sites share a transition matrix. So a branch draws its
//! substitutions themselves, by uniformisation, and costs time only at the sites that they hit.

use rand::rngs::ChaCha8Rng;
use rand::{Rng, RngExt};

use super::alias::Alias;
use super::counts::poisson;
use super::{SEQUENCES, stream};
use crate::phylo::{Alphabet, Spectrum, Tree};
use crate::{Compute, Error, Result};

/// The sites that share a stream.
const TILE: usize = 2048;

/// Draws alignments.
pub struct SequenceSimulator<'a> {
    tree: &'a Tree,
    alphabet: Alphabet,
    spectrum: Spectrum,
    /// The rate of events, some of which change nothing.
    pace: f64,
    /// For each state and then for the root, the draws above which each next state is passed over.
    thresholds: Vec<u32>,
}

impl<'a> SequenceSimulator<'a> {
    /// The tree's lengths must be known, and not negative.
    pub fn new(tree: &'a Tree, alphabet: Alphabet, spectrum: Spectrum) -> Self {
        let states = alphabet.states();
        let pace = -spectrum
            .generator
            .iter()
            .fold(0.0, |least: f64, &rate| least.min(rate));
        let mut chances: Vec<f64> = spectrum.generator.iter().map(|rate| rate / pace).collect();
        chances
            .iter_mut()
            .step_by(states + 1)
            .for_each(|stay| *stay += 1.0);
        chances.extend(&spectrum.frequencies);
        let thresholds = chances.chunks_exact(states).flat_map(|row| {
            row.iter().scan(0.0, |sum, chance| {
                *sum += chance;
                Some((*sum * f64::from(u32::MAX)) as u32)
            })
        });
        Self {
            tree,
            alphabet,
            pace,
            thresholds: thresholds.collect(),
            spectrum,
        }
    }

    /// Writes one sequence after another, with a site for each rate.
    pub fn fill(&self, compute: &Compute, seed: u64, rates: &[f64], text: &mut [u8]) -> Result<()> {
        if rates.is_empty() || text.len() != rates.len() * self.tree.tips() {
            return Err(Error::Invalid(
                "an alignment needs a site, and room for each tip".into(),
            ));
        }
        let mut rows: Vec<_> = text
            .chunks_mut(rates.len())
            .map(|row| row.chunks_mut(TILE))
            .collect();
        let tiles = rates.chunks(TILE).zip(0..).map(|(rates, run)| {
            let tips: Vec<&mut [u8]> = rows.iter_mut().filter_map(Iterator::next).collect();
            (rates, tips, run)
        });
        let drawn = compute.map(tiles, |(rates, tips, run)| {
            compute.check()?;
            self.tile(rates, tips, &mut stream(seed, SEQUENCES, run));
            Ok(())
        });
        drawn.into_iter().collect()
    }

    fn tile(&self, rates: &[f64], tips: Vec<&mut [u8]>, generator: &mut ChaCha8Rng) {
        let (tree, states) = (self.tree, self.alphabet.states());
        let mut inner = vec![0; (tree.branches() + 1 - tree.tips()) * rates.len()];
        let mut rows: Vec<&mut [u8]> = tips
            .into_iter()
            .chain(inner.chunks_mut(rates.len()))
            .collect();
        rows[tree.branches()].fill_with(|| self.next(states, generator.next_u32()));
        let (sites, total) = (Alias::new(rates), rates.iter().sum::<f64>());
        let mut draws = Vec::new();
        for (node, (&parent, &length)) in tree.parents().iter().zip(&tree.lengths).enumerate().rev()
        {
            let (below, above) = rows.split_at_mut(parent);
            let row = &mut *below[node];
            row.copy_from_slice(above[0]);
            let expected = self.pace * length * total;
            if expected < (states * rates.len()) as f64 {
                draws.resize(
                    3 * poisson(expected, generator).unwrap_or(0.0) as usize,
                    0u32,
                );
                generator.fill(&mut draws[..]);
                for &[slot, side, jump] in draws.as_chunks().0 {
                    let letter = &mut row[sites.pick(slot, side)];
                    *letter = self.next(self.state(*letter), jump);
                }
            } else {
                for (letter, rate) in row.iter_mut().zip(rates) {
                    *letter = self.after(self.state(*letter), rate * length, generator.random());
                }
            }
        }
    }

    fn state(&self, letter: u8) -> usize {
        usize::from(self.alphabet.codes()[usize::from(letter)])
    }

    /// The letter after one event.
    fn next(&self, state: usize, draw: u32) -> u8 {
        let passed = |thresholds: &[u32]| {
            thresholds
                .iter()
                .map(|&threshold| usize::from(threshold < draw))
                .sum::<usize>()
        };
        // Constant lengths let the compiler unroll the comparisons.
        self.alphabet.letters()[match self.alphabet {
            Alphabet::Dna => passed(&self.thresholds[state * 4..][..3]),
            Alphabet::Protein => passed(&self.thresholds[state * 20..][..19]),
        }]
    }

    /// The letter after a time in which there would be too many events to draw.
    fn after(&self, state: usize, time: f64, mut uniform: f64) -> u8 {
        let (
            letters,
            Spectrum {
                values,
                left,
                right,
                ..
            },
        ) = (self.alphabet.letters(), &self.spectrum);
        let (states, mut weights) = (letters.len(), [0.0; 20]);
        for mode in 1..states {
            weights[mode] = left[state * states + mode] * libm::expm1(values[mode] * time);
        }
        let reached = (0..states).find(|&to| {
            let change: f64 = (1..states)
                .map(|mode| weights[mode] * right[mode * states + to])
                .sum();
            uniform -= change + f64::from(to == state);
            uniform < 0.0
        });
        letters[reached.unwrap_or(state)]
    }
}
