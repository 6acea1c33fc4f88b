//! A first tree, from distances, by BIONJ (Gascuel 1997).

use super::unrooted::Unrooted;
use crate::phylo::{Patterns, Tree};
use crate::simd::Simd;
use crate::{Compute, Result};

/// No branch starts shorter, so that the first fit can tell which way to move it.
const SHORTEST_START: f64 = 1e-4;

/// The sites at which both sequences have a state, and those at which they differ.
#[inline(always)]
#[allow(
    clippy::extra_unused_type_parameters,
    reason = "the compiler vectorises it for V"
)]
fn compare<V: Simd>(first: &[u8], second: &[u8], weights: &[u32], states: u8) -> [u32; 2] {
    let (mut shared, mut different) = (0, 0);
    for ((&a, &b), &weight) in first.iter().zip(second).zip(weights) {
        let weight = if a.max(b) < states { weight } else { 0 };
        shared += weight;
        different += if a == b { 0 } else { weight };
    }
    [shared, different]
}

/// The lower triangle of distances, corrected as if all substitutions were equally likely.
fn distances(compute: &Compute, patterns: &Patterns) -> Result<Vec<Vec<f64>>> {
    let (tips, states) = (patterns.tips, patterns.alphabet.states() as u8);
    let weights: Vec<u32> = patterns
        .weights
        .as_flattened()
        .iter()
        .map(|&weight| weight as u32)
        .collect();
    let rows: Vec<Vec<u8>> = (0..tips)
        .map(|tip| {
            (0..patterns.blocks())
                .flat_map(|block| patterns.block(block)[tip])
                .collect()
        })
        .collect();
    let saturated = 1.0 - 1.0 / f64::from(states);
    let found = compute.map(0..tips, |tip| {
        compute.check()?;
        let pairs = rows[..tip].iter().map(|other| {
            let [shared, different] =
                dispatch!(compute, compare(&rows[tip], other, &weights, states));
            let share = f64::from(different) / f64::from(shared) / saturated;
            -saturated * (-share.clamp(0.0, 0.98)).ln_1p()
        });
        Ok(pairs.collect::<Vec<f64>>())
    });
    let mut distances = found.into_iter().collect::<Result<Vec<_>>>()?;
    // Sequences that share no site are put at the mean distance.
    let known = || {
        distances
            .iter()
            .flatten()
            .filter(|distance| !distance.is_nan())
    };
    let mean = known().sum::<f64>() / known().count().max(1) as f64;
    distances
        .iter_mut()
        .flatten()
        .filter(|distance| distance.is_nan())
        .for_each(|distance| *distance = mean);
    Ok(distances)
}

pub(super) fn bionj(compute: &Compute, patterns: &Patterns) -> Result<Unrooted> {
    let tips = patterns.tips;
    let mut distances = distances(compute, patterns)?;
    let mut variances = distances.clone();
    let get = |matrix: &[Vec<f64>], i: usize, j: usize| {
        if i == j {
            0.0
        } else {
            matrix[i.max(j)][i.min(j)]
        }
    };
    let mut sums: Vec<f64> = (0..tips)
        .map(|i| (0..tips).map(|j| get(&distances, i, j)).sum())
        .collect();
    let mut nodes: Vec<usize> = (0..tips).collect();
    let root = 2 * tips - 3;
    let (mut parents, mut lengths) = (vec![root; root], vec![0.0; root]);
    for joined in tips..root {
        compute.check()?;
        let (count, others) = (nodes.len(), nodes.len() as f64 - 2.0);
        let (mut lowest, mut i, mut j) = (f64::INFINITY, 1, 0);
        for row in 1..count {
            for (column, (distance, sum)) in distances[row].iter().zip(&sums).enumerate() {
                let criterion = others * distance - sum - sums[row];
                if criterion < lowest {
                    (lowest, i, j) = (criterion, row, column);
                }
            }
        }
        let (between, variance) = (distances[i][j], variances[i][j]);
        let first = 0.5 * (between + (sums[i] - sums[j]) / others);
        for (index, length) in [(i, first), (j, between - first)] {
            (parents[nodes[index]], lengths[nodes[index]]) = (joined, length);
        }
        let rest = || (0..count).filter(|&k| k != i && k != j);
        let skew: f64 = rest()
            .map(|k| get(&variances, j, k) - get(&variances, i, k))
            .sum();
        let weight = if variance > 0.0 {
            (0.5 + skew / (2.0 * others * variance)).clamp(0.0, 1.0)
        } else {
            0.5
        };
        // The new node takes the place of j, and the last that of i.
        (nodes[j], sums[j]) = (joined, 0.0);
        for k in rest() {
            let [near, far] = [i, j].map(|from| get(&distances, from, k));
            let distance = weight * (near - first) + (1.0 - weight) * (far - between + first);
            let spread = get(&variances, j, k) - weight * variance;
            variances[j.max(k)][j.min(k)] =
                weight * get(&variances, i, k) + (1.0 - weight) * spread;
            distances[j.max(k)][j.min(k)] = distance;
            sums[k] += distance - near - far;
            sums[j] += distance;
        }
        for matrix in [&mut distances, &mut variances] {
            let last = matrix.pop().expect("four nodes are left");
            for k in (0..count - 1).filter(|&k| k != i && i < count - 1) {
                matrix[i.max(k)][i.min(k)] = last[k];
            }
        }
        nodes.swap_remove(i);
        sums.swap_remove(i);
    }
    for (index, &node) in nodes.iter().enumerate() {
        lengths[node] = 0.5 * sums[index] - 0.5 * get(&distances, (index + 1) % 3, (index + 2) % 3);
    }
    let lengths = lengths
        .iter()
        .map(|length| length.max(SHORTEST_START))
        .collect();
    Ok(Unrooted::new(&Tree::new(tips, parents, lengths)?))
}
