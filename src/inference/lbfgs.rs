//! A quasi-Newton search within bounds, for objectives that know their own rough curvature.
//!
//! It is L-BFGS (Nocedal 1980), started at each step from a diagonal that the objective supplies.
//! Branch lengths differ in curvature by many orders, and with a fixed diagonal take many times
//! the steps.

use std::collections::VecDeque;

use super::Optimum;
use crate::Result;
use crate::slices::inner;

const MEMORY: usize = 20;
const MOST_STEPS: usize = 2000;

/// An objective at one point.
pub(crate) struct Slope {
    pub value: f64,
    pub gradient: Vec<f64>,
    /// A positive stand-in for each diagonal entry of the negated Hessian.
    pub curvature: Vec<f64>,
    /// Any gain that the gradient hides, as it does near a saddle.
    pub hidden_gain: f64,
    /// The least and the most that one step may add to each parameter.
    pub reach: Vec<[f64; 2]>,
}

/// Climbs from `start` until a step promises less than `tolerance`.
pub(crate) fn lbfgs(
    mut objective: impl FnMut(&[f64]) -> Result<Slope>,
    start: &[f64],
    bounds: &[[f64; 2]],
    tolerance: f64,
) -> Result<Optimum> {
    let within = |index: usize, value: f64| value.clamp(bounds[index][0], bounds[index][1]);
    let mut point: Vec<f64> = (0..start.len()).map(|i| within(i, start[i])).collect();
    let mut here = objective(&point)?;
    // Each step, and the fall in the gradient over it.
    let mut history: VecDeque<[Vec<f64>; 2]> = VecDeque::new();
    let mut converged = false;
    for _ in 0..MOST_STEPS {
        let moves = |i: usize| point[i] != bounds[i][usize::from(here.gradient[i] > 0.0)];
        let free: Vec<f64> = (0..point.len()).map(|i| f64::from(moves(i))).collect();
        let step = direction(&here, &free, &history);
        let promise = 0.5 * inner(&step, &here.gradient) + here.hidden_gain;
        let resolution = 1e-13 * here.value.abs();
        converged = promise < tolerance.max(resolution);
        if converged {
            break;
        }
        let step = step.iter().zip(&here.reach);
        let step: Vec<f64> = step
            .map(|(step, [least, most])| step.clamp(*least, *most))
            .collect();
        let (mut share, mut better) = (1.0, None);
        for _ in 0..if history.is_empty() { 12 } else { 4 } {
            let next: Vec<f64> = (0..point.len())
                .map(|i| within(i, point[i] + share * step[i]))
                .collect();
            let there = objective(&next)?;
            if there.value > here.value {
                better = Some((next, there));
                break;
            }
            // The top of the parabola through both values, with the slope here.
            let rise = share * inner(&step, &here.gradient);
            share *= (0.5 * rise / (rise + here.value - there.value)).max(0.1);
        }
        match better {
            Some((next, there)) => {
                let taken = next.iter().zip(&point).map(|(to, from)| to - from);
                let fall = here
                    .gradient
                    .iter()
                    .zip(&there.gradient)
                    .map(|(from, to)| from - to);
                history.truncate(MEMORY - 1);
                history.push_front([taken.collect(), fall.collect()]);
                (point, here) = (next, there);
            }
            None if history.is_empty() => {
                converged = promise < 100.0 * tolerance.max(resolution);
                break;
            }
            None => history.clear(),
        }
    }
    Ok(Optimum {
        parameters: point,
        value: here.value,
        converged,
    })
}

/// The two-loop recursion, in the parameters for which `free` is 1.
fn direction(here: &Slope, free: &[f64], history: &VecDeque<[Vec<f64>; 2]>) -> Vec<f64> {
    let add = |step: &mut [f64], times: f64, vector: &[f64]| {
        for ((step, free), value) in step.iter_mut().zip(free).zip(vector) {
            *step += times * free * value;
        }
    };
    let mut step = vec![0.0; free.len()];
    add(&mut step, 1.0, &here.gradient);
    let mut used = Vec::with_capacity(history.len());
    for [taken, fall] in history {
        let (mut bend, mut expected) = (0.0, 0.0);
        for i in 0..free.len() {
            bend += free[i] * taken[i] * fall[i];
            expected += free[i] * taken[i] * taken[i] * here.curvature[i];
        }
        // A step over which the objective was not concave says nothing of its summit.
        if bend > 1e-8 * expected {
            let weight = inner(taken, &step) / bend;
            add(&mut step, -weight, fall);
            used.push((taken, fall, bend, weight));
        }
    }
    step.iter_mut()
        .zip(&here.curvature)
        .for_each(|(step, curvature)| *step /= curvature);
    for (taken, fall, bend, weight) in used.into_iter().rev() {
        let times = weight - inner(fall, &step) / bend;
        add(&mut step, times, taken);
    }
    step
}
