//! The scores of the exchangeabilities of DNA, from the same sweep as those of the branches.
//!
//! In the basis of Q's eigenvectors, a small change G in Q changes P(t) by
//! G_kl (e^(lambda_k t) - e^(lambda_l t)) / (lambda_k - lambda_l) (Jennrich & Bright 1976). At fixed
//! frequencies G is symmetric and has no part in the stationary mode. So six sums over the branches
//! give the score of every parameter, where a difference would take an ascent for each.

use super::{Process, Spectrum};
use crate::simd::Simd;
use crate::slices::inner;

/// The entries of G off its diagonal, counting the modes that decay from 0.
const PAIRS: [[usize; 2]; 3] = [[0, 1], [0, 2], [1, 2]];
/// What a branch has carried holds no more of a mode that has decayed by so much more than another.
const WIDEST_DECAY: f64 = 18.0;

pub(super) struct Exchanges {
    /// For each mode that decays, its eigenvalue and its row of the right eigenvectors.
    modes: [(f64, [f64; 4]); 3],
    /// For each category and branch: the weight of the diagonal, and then of each pair both ways.
    factors: Vec<[f64; 7]>,
    branches: usize,
    /// For each parameter, the diagonal of G and then the pairs.
    pub directions: Vec<[f64; 6]>,
}

impl Exchanges {
    /// `nudged` are the spectra with each parameter moved by `nudge`. None if a branch is too long.
    pub fn new(centre: &Process, nudged: &[Process], nudge: f64, lengths: &[f64]) -> Option<Self> {
        let Spectrum {
            values,
            left,
            right,
            generator,
            ..
        } = &centre.spectrum;
        let modes = [1, 2, 3].map(|k| (values[k], std::array::from_fn(|i| right[4 * k + i])));
        let mut factors = Vec::with_capacity(centre.rates.len() * lengths.len());
        for time in (centre.rates.iter()).flat_map(|rate| lengths.iter().map(move |t| rate * t)) {
            let mut found = [time; 7];
            for (index, [k, l]) in PAIRS.into_iter().enumerate() {
                let gap = (modes[k].0 - modes[l].0) * time;
                if gap > WIDEST_DECAY {
                    return None;
                }
                if gap > 0.0 {
                    let growth = libm::expm1(gap);
                    found[1 + 2 * index] = time * growth / gap;
                    found[2 + 2 * index] = time * growth / gap / (1.0 + growth);
                }
            }
            factors.push(found);
        }
        let direction = |moved: &Process| {
            let change = |at: usize| (moved.spectrum.generator[at] - generator[at]) / nudge;
            [[0, 0], [1, 1], [2, 2], PAIRS[0], PAIRS[1], PAIRS[2]].map(|[k, l]| {
                let column = [0, 1, 2, 3].map(|i| {
                    (0..4)
                        .map(|j| change(4 * i + j) * left[4 * j + l + 1])
                        .sum()
                });
                inner(&modes[k].1, &column)
            })
        };
        Some(Self {
            directions: nudged.iter().map(direction).collect(),
            branches: lengths.len(),
            modes,
            factors,
        })
    }

    /// Adds a branch to `sums`, and returns the derivative in the product of its length and rate.
    #[inline(always)]
    pub fn add<V: Simd>(
        &self,
        [category, branch]: [usize; 2],
        [above, carried]: [&[V]; 2],
        sums: &mut [V; 6],
    ) -> V {
        let (factors, mut slope) = (&self.factors[category * self.branches + branch], V::zero());
        let [mut near, mut far] = [[V::zero(); 3]; 2];
        for (k, (value, row)) in self.modes.iter().enumerate() {
            (near[k], far[k]) = (projected(row, above), projected(row, carried));
            let both = near[k] * far[k];
            (sums[k], slope) = (sums[k] + both * factors[0], slope + both * *value);
        }
        for (index, [k, l]) in PAIRS.into_iter().enumerate() {
            sums[3 + index] = sums[3 + index]
                + (near[k] * far[l] * factors[1 + 2 * index]
                    + near[l] * far[k] * factors[2 + 2 * index]);
        }
        slope
    }
}

#[inline(always)]
fn projected<V: Simd>(row: &[f64; 4], values: &[V]) -> V {
    (values[0] * row[0] + values[1] * row[1]) + (values[2] * row[2] + values[3] * row[3])
}
