//! The least number of substitutions that explains each site (Fitch 1971; Hartigan 1973).

use super::{Letters, Tree};
use crate::simd::Simd;
use crate::{Compute, Error, Result};

const TILE: usize = 256;
const TASK: usize = 64 * TILE;

/// A bit for each state, or a count, at each site of a tile.
type Row = [u32; TILE];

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
    let children = tree.children();
    let tasks = counts
        .chunks_mut(TASK)
        .zip(exposures.chunks_mut(TASK))
        .zip((0..).step_by(TASK));
    compute.map(tasks, |((counts, exposures), start)| {
        dispatch!(
            compute,
            count(letters, &masks, tree, &children, start, counts, exposures)
        )
    });
    Ok(())
}

#[inline(always)]
#[allow(
    clippy::extra_unused_type_parameters,
    reason = "the compiler vectorises it for V"
)]
fn count<V: Simd>(
    letters: Letters<'_>,
    masks: &[u32; 256],
    tree: &Tree,
    children: &[Vec<usize>],
    start: usize,
    counts: &mut [u32],
    exposures: &mut [f64],
) {
    let (states, tips) = (letters.alphabet.states(), tree.tips());
    let any = (1 << states) - 1;
    let mut rows: Vec<Row> = vec![[any; TILE]; children.len()];
    let tiles = counts
        .chunks_mut(TILE)
        .zip(exposures.chunks_mut(TILE))
        .zip((start..).step_by(TILE));
    for ((counts, exposures), start) in tiles {
        let (sites, mut gapped) = (start..start + counts.len(), false);
        for (tip, row) in rows[..tips].iter_mut().enumerate() {
            let letters = letters.row(tip, sites.clone());
            if states != 4 || !plain_nucleotides(letters, row) {
                for (mask, &letter) in row.iter_mut().zip(letters) {
                    *mask = masks[usize::from(letter)];
                }
            }
            gapped |= row[..counts.len()]
                .iter()
                .fold(false, |gapped, &mask| gapped | (mask == any));
        }
        let mut changes = [0; TILE];
        for node in tips..rows.len() {
            let (below, rest) = rows.split_at_mut(node);
            match children[node][..] {
                [first, second] => {
                    join_two(&below[first], &below[second], &mut rest[0], &mut changes)
                }
                // Three branches at the root cost the same however they are paired.
                [first, second, third] if rest.len() == 1 => {
                    join_two(&below[first], &below[second], &mut rest[0], &mut changes);
                    join_two(&rest[0], &below[third], &mut [0; TILE], &mut changes);
                }
                _ => join_many(below, &children[node], states, &mut rest[0], &mut changes),
            }
        }
        counts.copy_from_slice(&changes[..counts.len()]);
        exposures.fill(1.0);
        if gapped {
            exposures.copy_from_slice(&joining_share(tree, any, &mut rows)[..counts.len()]);
        }
    }
}

/// The masks of the usual letters by comparisons, which vectorise where a table does not. It says
/// whether there were no others.
#[inline(always)]
fn plain_nucleotides(letters: &[u8], row: &mut Row) -> bool {
    let (mut masks, mut least) = ([0u8; TILE], u8::MAX);
    for (mask, &letter) in masks.iter_mut().zip(letters) {
        let is = |wanted: u8, mask: u8| if letter | 0x20 == wanted { mask } else { 0 };
        *mask = is(b'a', 1) | is(b'c', 2) | is(b'g', 4) | is(b't', 8) | is(b'n', 15) | is(b'-', 15);
        least = least.min(*mask);
    }
    for (wide, mask) in row.iter_mut().zip(masks) {
        *wide = u32::from(mask);
    }
    least > 0
}

#[inline(always)]
fn join_two(first: &Row, second: &Row, best: &mut Row, changes: &mut Row) {
    for site in 0..TILE {
        let shared = first[site] & second[site];
        best[site] = if shared == 0 {
            first[site] | second[site]
        } else {
            shared
        };
        changes[site] += u32::from(shared == 0);
    }
}

/// The best states are those that the most children allow, and each other child has a change.
#[inline(always)]
fn join_many(rows: &[Row], children: &[usize], states: usize, best: &mut Row, changes: &mut Row) {
    let mut most = [0; TILE];
    best.fill(0);
    for state in 0..states {
        let mut votes = [0; TILE];
        for &child in children {
            for (votes, mask) in votes.iter_mut().zip(&rows[child]) {
                *votes += mask >> state & 1;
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
    for (changes, most) in changes.iter_mut().zip(most) {
        *changes += children.len() as u32 - most;
    }
}

/// A branch joins the tips that are present if it has some of them on each side. The tips' `rows`
/// hold their states, and all are overwritten.
#[inline(always)]
fn joining_share(tree: &Tree, any: u32, rows: &mut [Row]) -> [f64; TILE] {
    let (tips, inner) = rows.split_at_mut(tree.tips());
    for mask in tips.as_flattened_mut() {
        *mask = u32::from(*mask != any);
    }
    inner.as_flattened_mut().fill(0);
    for (node, &parent) in tree.parents().iter().enumerate() {
        let (below, rest) = rows.split_at_mut(parent);
        for (total, present) in rest[0].iter_mut().zip(&below[node]) {
            *total += present;
        }
    }
    let (mut joining, all) = ([0.0; TILE], &rows[tree.branches()]);
    for (below, &length) in rows.iter().zip(&tree.lengths) {
        for site in 0..TILE {
            joining[site] += if (below[site] > 0) & (below[site] < all[site]) {
                length
            } else {
                0.0
            };
        }
    }
    let total: f64 = tree.lengths.iter().sum();
    for share in &mut joining {
        *share /= total;
    }
    joining
}
