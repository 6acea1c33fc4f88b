//! A function of rho, held as its values at a few correlations.
//!
//! What the pairs at a lag say of their correlation is such a function, so one pass over a genome
//! serves every later search. The nodes are Chebyshev's, in a coordinate that opens out both ends,
//! where the logarithm of a rare pair's likelihood turns sharply.

use crate::slices::inner;
use std::f64::consts::PI;
use std::sync::LazyLock;

/// The nodes above rho = 0, where every profile is 0.
pub(super) const NODES: usize = 16;
/// How far beyond 0 and 1 the coordinate becomes infinite.
const MARGINS: [f64; 2] = [0.05, 0.02];

pub(super) type Profile = [f64; NODES];

fn logit(rho: f64) -> f64 {
    libm::log((rho + MARGINS[0]) / (1.0 + MARGINS[1] - rho))
}

/// The middle and the half width of the coordinate's range.
static RANGE: LazyLock<(f64, f64)> = LazyLock::new(|| {
    (
        0.5 * (logit(1.0) + logit(0.0)),
        0.5 * (logit(1.0) - logit(0.0)),
    )
});

/// The correlation at each node, falling from 1.
pub(super) static CORRELATIONS: LazyLock<Profile> = LazyLock::new(|| {
    std::array::from_fn(|node| {
        if node == 0 {
            return 1.0;
        }
        let odds = libm::exp(RANGE.0 + RANGE.1 * libm::cos(PI * node as f64 / NODES as f64));
        (odds * (1.0 + MARGINS[1]) - MARGINS[0]) / (1.0 + odds)
    })
});

/// For each Chebyshev polynomial, its coefficient's weight on each node.
static TRANSFORM: LazyLock<[Profile; NODES + 1]> = LazyLock::new(|| {
    let halved = |index: usize| {
        if index.is_multiple_of(NODES) {
            0.5
        } else {
            1.0
        }
    };
    std::array::from_fn(|degree| {
        std::array::from_fn(|node| {
            let cosine = libm::cos(PI * (degree * node) as f64 / NODES as f64);
            2.0 / NODES as f64 * halved(degree) * halved(node) * cosine
        })
    })
});

/// The weights on the nodes of a profile's value, and of its first N - 1 derivatives, at `rho`.
pub(super) fn weights<const N: usize>(rho: f64) -> [Profile; N] {
    let (low, high) = ((rho + MARGINS[0]).recip(), (1.0 + MARGINS[1] - rho).recip());
    let (x, slope, bend) = (
        (logit(rho) - RANGE.0) / RANGE.1,
        (low + high) / RANGE.1,
        (high * high - low * low) / RANGE.1,
    );
    let (mut here, mut next) = ([1.0, 0.0, 0.0], [x, 1.0, 0.0]);
    let mut weights = [[0.0; NODES]; N];
    for coefficients in TRANSFORM.iter() {
        let terms = [
            here[0],
            here[1] * slope,
            here[2] * slope * slope + here[1] * bend,
        ];
        for (weights, term) in weights.iter_mut().zip(terms) {
            weights
                .iter_mut()
                .zip(coefficients)
                .for_each(|(weight, each)| *weight += term * each);
        }
        let after = [
            2.0 * x * next[0] - here[0],
            2.0 * (x * next[1] + next[0]) - here[1],
            2.0 * (x * next[2] + 2.0 * next[1]) - here[2],
        ];
        (here, next) = (next, after);
    }
    weights
}

/// Where a profile is highest: between the neighbours of its highest node, or at a bound.
pub(super) fn summit(profile: &Profile) -> f64 {
    let rho = |node: usize| CORRELATIONS.get(node).copied().unwrap_or(0.0);
    let value = |node: usize| profile.get(node).copied().unwrap_or(0.0);
    let best = (0..=NODES)
        .max_by(|&a, &b| value(a).total_cmp(&value(b)))
        .unwrap_or(NODES);
    let (mut low, mut here, mut high) = (rho(best + 1), rho(best), rho(best.saturating_sub(1)));
    for _ in 0..30 {
        let [_, slope, bend] = weights::<3>(here).map(|weights| inner(&weights, profile));
        *if slope > 0.0 { &mut low } else { &mut high } = here;
        let newton = here - slope / bend;
        let next = if bend < 0.0 && (low..=high).contains(&newton) {
            newton
        } else {
            0.5 * (low + high)
        };
        if (next - std::mem::replace(&mut here, next)).abs() < 1e-5 {
            break;
        }
    }
    here
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_logarithm_with_a_pole_near_each_end_is_reproduced() {
        let function = |rho: f64| (1.0 + 12.0 * rho).ln() + (1.0 - 0.97 * rho).ln();
        for rho in [0.0, 0.01, 0.3, 0.8, 0.99, 1.0] {
            let found =
                weights::<3>(rho).map(|weights| inner(&weights, &CORRELATIONS.map(function)));
            let [up, down] = [12.0 / (1.0 + 12.0 * rho), 0.97 / (1.0 - 0.97 * rho)];
            approx::assert_relative_eq!(found[0], function(rho), epsilon = 1e-5);
            approx::assert_relative_eq!(found[1], up - down, max_relative = 1e-3);
            approx::assert_relative_eq!(found[2], -up * up - down * down, max_relative = 2e-2);
        }
    }
}
