//! The least number of substitutions that explains each site (Fitch 1971; Hartigan 1973).

use std::ops::{BitAnd, BitOr};

use super::{Alphabet, Letters, Tree};
use crate::simd::Simd;
use crate::{Compute, Error, Result};

const TILE: usize = 256;
const TASK: usize = 64 * TILE;

/// A bit for each state. The narrower it is, the more sites a vector holds.
trait Mask:
    Copy
    + Default
    + Eq
    + From<u8>
    + TryFrom<u32>
    + Into<u32>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
{
    #[inline(always)]
    fn of(bits: u32) -> Self {
        Self::try_from(bits).unwrap_or_default()
    }
}

impl Mask for u8 {}
impl Mask for u32 {}

type Row<T> = [T; TILE];

/// A tree, and the states of each letter.
struct Counter<'a> {
    letters: Letters<'a>,
    masks: [u32; 256],
    tree: &'a Tree,
    children: Vec<Vec<usize>>,
    /// For each eight branches, the length of each set of them.
    lengths: Vec<[f64; 256]>,
}

/// Writes each site's count, and the share of the tree's length that joins the tips with a letter.
pub fn count_substitutions(
    compute: &Compute,
    letters: Letters<'_>,
    tree: &Tree,
    counts: &mut [u32],
    exposures: &mut [f64],
) -> Result<()> {
    if tree.tips() != letters.tips
        || counts.len() != letters.sites()
        || exposures.len() != counts.len()
    {
        return Err(Error::Invalid(
            "the alignment needs a sequence for each tip".into(),
        ));
    }
    let alphabet = letters.alphabet;
    let masks = alphabet.codes().map(|code| {
        alphabet
            .states_of(code)
            .fold(0, |mask, state| mask | 1 << state)
    });
    let of_sets = |eight: &[f64]| {
        let mut sums = [0.0; 256];
        for set in 1..1usize << eight.len() {
            sums[set] = sums[set & (set - 1)] + eight[set.trailing_zeros() as usize];
        }
        sums
    };
    let counter = Counter {
        letters,
        masks,
        tree,
        children: tree.children(),
        lengths: tree.lengths.chunks(8).map(of_sets).collect(),
    };
    let tasks = counts
        .chunks_mut(TASK)
        .zip(exposures.chunks_mut(TASK))
        .zip((0..).step_by(TASK));
    compute.map(tasks, |((counts, exposures), start)| match alphabet {
        Alphabet::Dna => dispatch!(compute, count[u8](&counter, start, counts, exposures)),
        Alphabet::Protein => dispatch!(compute, count[u32](&counter, start, counts, exposures)),
    });
    Ok(())
}

#[inline(always)]
#[allow(
    clippy::extra_unused_type_parameters,
    reason = "the compiler vectorises it for V"
)]
fn count<V: Simd, M: Mask>(
    counter: &Counter<'_>,
    start: usize,
    counts: &mut [u32],
    exposures: &mut [f64],
) {
    let Counter {
        letters,
        tree,
        children,
        ..
    } = counter;
    let (states, tips) = (letters.alphabet.states(), tree.tips());
    let (any, masks) = (M::of((1 << states) - 1), counter.masks.map(M::of));
    let mut rows: Vec<Row<M>> = vec![[any; TILE]; children.len()];
    let mut present = vec![[0; TILE]; children.len()];
    let tiles = counts
        .chunks_mut(TILE)
        .zip(exposures.chunks_mut(TILE))
        .zip((start..).step_by(TILE));
    for ((counts, exposures), start) in tiles {
        let (sites, mut gapped) = (start..start + counts.len(), 0);
        for (tip, (row, present)) in rows[..tips].iter_mut().zip(&mut present).enumerate() {
            let letters = letters.row(tip, sites.clone());
            if states != 4 || !plain_nucleotides(letters, row) {
                for (mask, &letter) in row.iter_mut().zip(letters) {
                    *mask = masks[usize::from(letter)];
                }
            }
            for (present, &mask) in present.iter_mut().zip(&row[..counts.len()]) {
                *present = u8::from(mask != any);
                gapped |= *present ^ 1;
            }
        }
        let (mut total, mut changes) = ([0; TILE], [0; TILE]);
        for node in tips..rows.len() {
            let (below, rest) = rows.split_at_mut(node);
            match children[node][..] {
                [first, second] => {
                    join_two(&below[first], &below[second], &mut rest[0], &mut changes)
                }
                // Three branches at the root cost the same however they are paired.
                [first, second, third] if rest.len() == 1 => {
                    join_two(&below[first], &below[second], &mut rest[0], &mut changes);
                    join_two(&rest[0], &below[third], &mut [any; TILE], &mut changes);
                }
                _ => join_many(below, &children[node], states, &mut rest[0], &mut total),
            }
            if (node - tips) % 250 == 249 || rest.len() == 1 {
                for (total, changes) in total.iter_mut().zip(&mut changes) {
                    *total += u32::from(std::mem::take(changes));
                }
            }
        }
        counts.copy_from_slice(&total[..counts.len()]);
        exposures.fill(1.0);
        if gapped != 0 {
            exposures.copy_from_slice(&counter.joining_share(&mut present)[..counts.len()]);
        }
    }
}

/// The masks of the usual letters by comparisons, which vectorise where a table does not. It says
/// whether there were no others.
#[inline(always)]
fn plain_nucleotides<M: Mask>(letters: &[u8], row: &mut Row<M>) -> bool {
    let (mut masks, mut least) = ([0u8; TILE], u8::MAX);
    for (mask, &letter) in masks.iter_mut().zip(letters) {
        let is = |wanted: u8, mask: u8| if letter | 0x20 == wanted { mask } else { 0 };
        *mask = is(b'a', 1) | is(b'c', 2) | is(b'g', 4) | is(b't', 8) | is(b'n', 15) | is(b'-', 15);
        least = least.min(*mask);
    }
    for (wide, mask) in row.iter_mut().zip(masks) {
        *wide = M::from(mask);
    }
    least > 0
}

#[inline(always)]
fn join_two<M: Mask>(first: &Row<M>, second: &Row<M>, best: &mut Row<M>, changes: &mut Row<u8>) {
    for site in 0..TILE {
        let shared = first[site] & second[site];
        best[site] = if shared == M::default() {
            first[site] | second[site]
        } else {
            shared
        };
        changes[site] += u8::from(shared == M::default());
    }
}

/// The best states are those that the most children allow, and each other child has a change.
#[inline(always)]
fn join_many<M: Mask>(
    rows: &[Row<M>],
    children: &[usize],
    states: usize,
    joined: &mut Row<M>,
    changes: &mut Row<u32>,
) {
    let [mut most, mut best] = [[0; TILE]; 2];
    for state in 0..states {
        let mut votes = [0; TILE];
        for children in children.chunks(u8::MAX.into()) {
            let mut some = [0u8; TILE];
            for &child in children {
                for (votes, &mask) in some.iter_mut().zip(&rows[child]) {
                    *votes += u8::from(mask & M::of(1 << state) != M::default());
                }
            }
            for (votes, some) in votes.iter_mut().zip(some) {
                *votes += u32::from(some);
            }
        }
        for site in 0..TILE {
            let kept = if votes[site] > most[site] {
                0
            } else {
                best[site]
            };
            best[site] = kept | u32::from(votes[site] >= most[site]) << state;
            most[site] = most[site].max(votes[site]);
        }
    }
    *joined = best.map(M::of);
    for (changes, most) in changes.iter_mut().zip(most) {
        *changes += children.len() as u32 - most;
    }
}

impl Counter<'_> {
    /// A branch joins the tips that are present if it has some of them on each side. The tips' rows
    /// are 1 where they are present, and all rows are overwritten.
    #[inline(always)]
    fn joining_share(&self, rows: &mut [Row<u8>]) -> [f64; TILE] {
        // First the number of a node's children that have any tip present, up to 2.
        rows[self.tree.tips()..].as_flattened_mut().fill(0);
        for (node, &parent) in self.tree.parents().iter().enumerate() {
            let (below, rest) = rows.split_at_mut(parent);
            for (total, &own) in rest[0].iter_mut().zip(&below[node]) {
                *total = (*total + own.min(1)).min(2);
            }
        }
        // Then 2 for the nodes at and below the first at which tips are joined.
        let (mut joining, mut sets) = ([0.0; TILE], [0u8; TILE]);
        for (node, &parent) in self.tree.parents().iter().enumerate().rev() {
            let (below, rest) = rows.split_at_mut(parent);
            for ((set, own), &above) in sets.iter_mut().zip(&mut below[node]).zip(&rest[0]) {
                let joins = (*own).min(above >> 1);
                (*set, *own) = (*set << 1 | joins, (*own).max(2 * joins));
            }
            if node % 8 == 0 {
                for (length, set) in joining.iter_mut().zip(&mut sets) {
                    *length += self.lengths[node / 8][usize::from(std::mem::take(set))];
                }
            }
        }
        // Summed in the same order, so that a site with every tip has exactly 1.
        let eights = self.lengths.iter().zip(self.tree.lengths.chunks(8)).rev();
        let total: f64 = eights
            .map(|(sums, eight)| sums[(1 << eight.len()) - 1])
            .sum();
        for share in &mut joining {
            *share /= total;
        }
        joining
    }
}
