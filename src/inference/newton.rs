//! Newton's method within bounds.

use super::{Arrow, Evaluation};

const MOST_STEPS: usize = 40;
/// A step this short that promises this little is taken without being checked, and is the last:
/// what is left after it is of the order of its square.
const LAST_STEP: f64 = 1.5e-3;
const LAST_GAIN: f64 = 1.2e-4;
/// xi may fall to no less than this share of itself in a step, since at 0 a search would stay.
const XI_SHRINK: f64 = 0.25;

/// Where a search ended.
#[derive(Debug, Clone, PartialEq)]
pub struct Optimum {
    /// The parameters.
    pub parameters: Vec<f64>,
    /// The objective.
    pub value: f64,
    /// Whether it is a maximum.
    pub converged: bool,
}

/// Climbs from `start` within `bounds`. The parameter at index `xi` is xi, and those before it are
/// logarithms of means. `resolution` is the rounding error of the objective.
pub fn newton(
    objective: impl Fn(&[f64]) -> Evaluation,
    start: Vec<f64>,
    [mut lower, mut upper]: [Vec<f64>; 2],
    xi: usize,
    resolution: f64,
) -> Optimum {
    let (mut parameters, mut here) = (start.clone(), objective(&start));
    let mut converged = parameters[xi] == 0.0;
    for _ in 0..if converged { 0 } else { MOST_STEPS } {
        for mean in 0..xi {
            (lower[mean], upper[mean]) = (parameters[mean] - 1.0, parameters[mean] + 1.0);
        }
        (lower[xi], upper[xi]) = (
            parameters[xi] * XI_SHRINK,
            parameters[xi] / XI_SHRINK.powi(2),
        );
        let Some((mut next, damped)) = damped_target(&here, &parameters, [&lower, &upper]) else {
            break;
        };
        let slope: f64 = (0..next.len())
            .map(|i| here.gradient[i] * (next[i] - parameters[i]))
            .sum();
        let length =
            |i: usize| (next[i] - parameters[i]).abs() / if i == xi { parameters[xi] } else { 1.0 };
        if slope.abs() < (if damped { 0.0 } else { LAST_GAIN }).max(resolution)
            && (0..next.len()).all(|i| length(i) < LAST_STEP)
        {
            let step: Vec<f64> = next
                .iter()
                .zip(&parameters)
                .map(|(next, now)| next - now)
                .collect();
            here.value += slope - 0.5 * here.curvature.along(&step);
            (parameters, converged) = (next, !damped);
            break;
        }
        let better = (0..12).find_map(|_| {
            let there = objective(&next);
            if there.value >= here.value - 4.0 * resolution {
                return Some(there);
            }
            next.iter_mut()
                .zip(&parameters)
                .for_each(|(next, now)| *next = now + 0.3 * (*next - now));
            None
        });
        let Some(there) = better else { break };
        (parameters, here) = (next, there);
    }
    Optimum {
        parameters,
        value: here.value,
        converged,
    }
}

/// The next point, and whether the curvature had to be raised to find one uphill.
fn damped_target(
    here: &Evaluation,
    parameters: &[f64],
    bounds: [&[f64]; 2],
) -> Option<(Vec<f64>, bool)> {
    if let Some(next) = target(&here.curvature, &here.gradient, parameters, bounds) {
        return Some((next, false));
    }
    [0.0, 0.3, 1.5, 8.0, 100.0, 1e4, 1e8]
        .into_iter()
        .find_map(|damping: f64| {
            let mut raised = here.curvature.clone();
            let diagonal = raised
                .corner
                .iter_mut()
                .step_by(raised.head + 1)
                .chain(&mut raised.diagonal);
            for (entry, slope) in diagonal.zip(&here.gradient) {
                *entry = entry.abs().max(0.1 * slope.abs()) * (1.0 + damping);
            }
            target(&raised, &here.gradient, parameters, bounds).map(|next| (next, true))
        })
}

/// The summit of the quadratic, with each parameter that would leave the bounds held at its bound.
fn target(
    curvature: &Arrow,
    gradient: &[f64],
    parameters: &[f64],
    [lower, upper]: [&[f64]; 2],
) -> Option<Vec<f64>> {
    let blocked = |i: usize| {
        let flat = gradient[i] == 0.0 && curvature.get(i, i) == 0.0;
        flat || (parameters[i] <= lower[i] && gradient[i] <= 0.0)
            || (parameters[i] >= upper[i] && gradient[i] >= 0.0)
    };
    let mut free: Vec<bool> = (0..parameters.len()).map(|i| !blocked(i)).collect();
    let (mut next, mut pull) = (parameters.to_vec(), gradient.to_vec());
    loop {
        let step = curvature.solve(&pull, &free)?;
        let wall = |i: usize| if step[i] > 0.0 { upper[i] } else { lower[i] };
        let room = (0..step.len())
            .filter(|&i| step[i] != 0.0)
            .map(|i| ((wall(i) - next[i]) / step[i], i));
        // Go as far as the first bound, which always gains, and carry on with the others.
        let first = room
            .filter(|&(share, _)| share < 1.0)
            .min_by(|a, b| a.0.total_cmp(&b.0));
        let share = first.map_or(1.0, |(share, _)| share);
        for i in 0..next.len() {
            next[i] = (next[i] + share * step[i]).clamp(lower[i], upper[i]);
            pull[i] *= 1.0 - share;
        }
        let Some((_, held)) = first else {
            return Some(next);
        };
        (next[held], free[held]) = (wall(held), false);
    }
}
