//! The likeliest rates that some functions and a constant can make.
//!
//! Rates are held between 0 and a cap by a primal-dual logarithmic barrier, with Newton's method.

use super::envelope::Envelope;
use super::harmonics::Harmonics;
use super::{Basis, Curves, Function};
use crate::simd::{Simd, dot};
use crate::{Compute, Result};

/// The highest rate, over the mean under equal rates. A saturated site has no likeliest rate.
pub const CAP: f64 = 20.0;
/// The penalty on squared coefficients under the log link, without which a constant site's run off.
const RIDGE: f64 = 0.05;
const MOST_STEPS: usize = 300;

/// What the sum of functions is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// The rate.
    Identity,
    /// Its logarithm.
    Log,
}

/// A maximum.
pub struct Solution {
    /// Relative to the tree that the curves were made on.
    pub rates: Vec<f64>,
    /// That of the constant, and then of each function.
    pub coefficients: Vec<f64>,
    /// The log-likelihood, with no penalty.
    pub value: f64,
    /// Whether it is a maximum.
    pub converged: bool,
}

struct Problem<'a> {
    compute: &'a Compute,
    /// Each family's curves, and the logarithm of what its rates are multiplied by.
    families: &'a [(&'a Curves, f64)],
    functions: Vec<Function>,
    /// Where the constant is among them.
    constant: usize,
    link: Link,
    tolerance: f64,
}

/// Fits the functions with these numbers, until the log-likelihood is within about `tolerance`.
pub fn solve(
    compute: &Compute,
    families: &[(&Curves, f64)],
    basis: &Basis,
    numbers: &[usize],
    link: Link,
    tolerance: f64,
) -> Result<Solution> {
    let sites = families[0].0.sites();
    let numbers = [&[0], numbers].concat();
    let all = numbers.iter().map(|&number| basis.function(sites, number));
    let mut numbered: Vec<(usize, Function)> = all.enumerate().collect();
    numbered.sort_by_key(|(_, function)| (function.end(), function.values.len()));
    let (order, functions): (Vec<usize>, Vec<Function>) = numbered.into_iter().unzip();
    let constant = order.iter().position(|&index| index == 0).unwrap_or(0);
    let in_order: Vec<usize> = order.iter().map(|&index| numbers[index]).collect();
    let harmonics = Harmonics::new(basis, sites, &in_order);
    let problem = Problem {
        compute,
        families,
        functions,
        constant,
        link,
        tolerance,
    };
    let mut found = dispatch!(compute, Problem::climb(&problem, harmonics))?;
    let sorted = found.coefficients.clone();
    order
        .iter()
        .zip(sorted)
        .for_each(|(&index, value)| found.coefficients[index] = value);
    Ok(found)
}

impl Problem<'_> {
    /// The log-likelihood and the barrier. `terms` gets each site's slope and curvature.
    fn evaluate(&self, sums: &[f64], terms: &mut [[f64; 2]]) -> [f64; 2] {
        let (mut value, mut barrier) = (0.0, 0.0);
        for (site, (&sum, terms)) in sums.iter().zip(terms).enumerate() {
            let (ln_rate, mut slope, mut bend) = (
                if self.link == Link::Log {
                    sum
                } else {
                    libm::log(sum)
                },
                0.0,
                0.0,
            );
            for (curves, ln_scale) in self.families {
                let found = curves.at(site, ln_rate + ln_scale);
                (value, slope, bend) = (value + found[0], slope + found[1], bend + found[2]);
            }
            *terms = [slope, -bend];
            if self.link == Link::Identity {
                *terms = [slope / sum, (slope - bend) / (sum * sum)];
                barrier += ln_rate + libm::log(CAP - sum);
            }
        }
        [value, barrier]
    }

    #[inline(always)]
    fn climb<V: Simd>(&self, harmonics: Option<Harmonics>) -> Result<Solution> {
        let (sites, bounded) = (self.families[0].0.sites(), self.link == Link::Identity);
        let (ridge, start) = if bounded {
            (0.0, 1.0)
        } else {
            (2.0 * RIDGE, 0.0)
        };
        let mut envelope = Envelope::new(&self.functions, harmonics);
        let mut coefficients = vec![0.0; self.functions.len()];
        coefficients[self.constant] = start;
        // The weight of the barrier. At its centre, each site is short by at most that much.
        let (mut weight, least) = if bounded {
            (0.1, self.tolerance / sites as f64)
        } else {
            (0.0, 0.0)
        };
        let (mut sums, mut multipliers) = (
            vec![start; sites],
            vec![[weight, weight / (CAP - 1.0)]; sites],
        );
        let (mut terms, mut next) = (vec![[0.0; 2]; sites], sums.clone());
        let (mut pulls, mut curvatures, mut moves) = (sums.clone(), sums.clone(), sums.clone());
        let penalty = |coefficients: &[f64]| {
            0.5 * ridge
                * (coefficients.iter().map(|each| each * each).sum::<f64>()
                    - coefficients[self.constant].powi(2))
        };
        let (mut here, mut converged) = (self.evaluate(&sums, &mut terms), false);
        for _ in 0..MOST_STEPS {
            self.compute.check()?;
            let mut factorised = false;
            for floor in [f64::MIN, 1e-6] {
                for (site, [_, curvature]) in terms.iter().enumerate() {
                    let ([low, high], rate) = (multipliers[site], sums[site]);
                    curvatures[site] = curvature.max(floor)
                        + if bounded {
                            low / rate + high / (CAP - rate)
                        } else {
                            0.0
                        };
                }
                factorised = envelope.factorise::<V>(&curvatures, ridge);
                if factorised {
                    break;
                }
            }
            if !factorised {
                break;
            }
            // One factorisation serves each weight, until one is found that leaves a step to take.
            let (step, promise) = loop {
                for (site, [slope, _]) in terms.iter().enumerate() {
                    pulls[site] = slope
                        + if bounded {
                            weight / sums[site] - weight / (CAP - sums[site])
                        } else {
                            0.0
                        };
                }
                let mut gradient = Vec::with_capacity(coefficients.len());
                for (index, function) in self.functions.iter().enumerate() {
                    gradient.push(
                        function.dot::<V>(&pulls)
                            - if index == self.constant {
                                0.0
                            } else {
                                ridge * coefficients[index]
                            },
                    );
                }
                let mut step = gradient.clone();
                envelope.solve::<V>(&mut step);
                let promise = dot::<V>(&step, &gradient);
                if weight <= least || promise > weight * (sites as f64).max(100.0) * 0.1 {
                    break (step, promise);
                }
                weight = (0.1 * weight).max(least);
            };
            converged = weight <= least && promise < self.tolerance;
            if converged {
                break;
            }
            moves.fill(0.0);
            for (function, &times) in self.functions.iter().zip(&step) {
                function.add_to(&mut moves, times);
            }
            let room = |(sum, change): (&f64, &f64)| match bounded {
                true => 0.995 * if *change < 0.0 { *sum } else { CAP - sum } / change.abs(),
                false => 3.0 / change.abs(),
            };
            let mut share = sums.iter().zip(&moves).map(room).fold(1.0, f64::min);
            let before = here[0] + weight * here[1] - penalty(&coefficients);
            let moved = (0..30).find_map(|_| {
                let tried: Vec<f64> = coefficients
                    .iter()
                    .zip(&step)
                    .map(|(now, step)| now + share * step)
                    .collect();
                next.iter_mut()
                    .zip(sums.iter().zip(&moves))
                    .for_each(|(next, (sum, change))| *next = sum + share * change);
                let there = self.evaluate(&next, &mut terms);
                share *= 0.5;
                (there[0] + weight * there[1] - penalty(&tried) > before - 1e-13 * before.abs())
                    .then_some((tried, there))
            });
            let Some(found) = moved else {
                converged = promise < 1e-4;
                break;
            };
            (coefficients, here) = found;
            for site in 0..if bounded { sites } else { 0 } {
                let sides = [
                    (sums[site], next[site], moves[site]),
                    (CAP - sums[site], CAP - next[site], -moves[site]),
                ];
                for (multiplier, (old, new, change)) in multipliers[site].iter_mut().zip(sides) {
                    let newton = (weight - *multiplier * change) / old;
                    *multiplier = newton
                        .max(0.01 * *multiplier)
                        .clamp(1e-4 * weight / new, 1e4 * weight / new);
                }
            }
            std::mem::swap(&mut sums, &mut next);
        }
        let rates = if bounded {
            sums
        } else {
            sums.into_iter().map(libm::exp).collect()
        };
        Ok(Solution {
            rates,
            coefficients,
            value: here[0],
            converged,
        })
    }
}
