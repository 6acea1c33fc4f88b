//! Stationary rates with gamma margins, of mean 1 and variance xi.
//!
//! Independent gammas of one scale add up to a gamma. So a process is a sum of components that
//! divide the shape 1 / xi between them, and its correlogram is the same mixture of theirs.

use rand::rngs::ChaCha8Rng;
use rand_distr::Distribution;

use super::counts::poisson;
use super::gammas::{Gammas, gamma};
use super::{RUN, stream};
use crate::{Compute, Result};

/// One term of a rate process.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Component {
    /// The sum of this many consecutive gammas, whose correlation falls in a line to 0 at that lag.
    MovingSum(usize),
    /// The Markov chain whose correlation is this number to the power of the lag.
    Autoregressive(f64),
}

enum State {
    /// The law of a term, and the last terms drawn: one fewer than the width.
    MovingSum(Gammas, Vec<f64>),
    /// The last rate, and the chain's one stream.
    Autoregressive {
        rho: f64,
        shape: f64,
        rate: f64,
        generator: Box<ChaCha8Rng>,
    },
}

/// Draws the rates of a sequence, from its start.
pub struct RateSimulator {
    seed: u64,
    xi: f64,
    states: Vec<State>,
    next_run: u64,
}

impl RateSimulator {
    /// The shares of the components add up to 1. With xi = 0 every rate is 1.
    pub fn new(xi: f64, components: &[(Component, f64)], seed: u64) -> Result<Self> {
        let mut states = Vec::new();
        for &(component, share) in components
            .iter()
            .filter(|(_, share)| xi > 0.0 && *share > 0.0)
        {
            let mut generator = stream(seed, states.len() as u64 + 1, 0);
            states.push(match component {
                Component::MovingSum(width) => {
                    let shape = share / (xi * width as f64);
                    let first = gamma(shape, xi)?.sample_iter(generator);
                    let first = first.take(width.saturating_sub(1)).collect();
                    State::MovingSum(Gammas::new(shape, xi)?, first)
                }
                Component::Autoregressive(rho) => {
                    let rate = gamma(share / xi, xi)?.sample(&mut generator);
                    State::Autoregressive {
                        rho,
                        shape: share / xi,
                        rate,
                        generator: Box::new(generator),
                    }
                }
            });
        }
        Ok(Self {
            seed,
            xi,
            states,
            next_run: 0,
        })
    }

    /// Writes the next rates. All calls but the last must ask for whole runs of [`RUN`] sites.
    pub fn fill(&mut self, compute: &Compute, rates: &mut [f64]) -> Result<()> {
        rates.fill(if self.states.is_empty() { 1.0 } else { 0.0 });
        for (state, kind) in self.states.iter_mut().zip(1..) {
            match state {
                State::MovingSum(law, terms) => {
                    let kept = terms.len();
                    terms.resize(kept + rates.len(), 0.0);
                    compute.map(
                        terms[kept..].chunks_mut(RUN).zip(self.next_run + 1..),
                        |(terms, run)| {
                            let mut generator = stream(self.seed, kind, run);
                            dispatch!(compute, Gammas::fill(law, terms, &mut generator));
                        },
                    );
                    compute.map(
                        rates.chunks_mut(RUN).zip((0..).step_by(RUN)),
                        |(rates, start)| {
                            add_moving_sums(&terms[start..], kept + 1, rates);
                        },
                    );
                    terms.drain(..rates.len());
                }
                State::Autoregressive {
                    rho,
                    shape,
                    rate,
                    generator,
                } => {
                    let scale = self.xi * (1.0 - *rho);
                    for total in rates.iter_mut() {
                        // Kibble's bivariate gamma as a transition. A step too small to draw is no
                        // step.
                        if let Some(kept) = poisson(*rho * *rate / scale, generator) {
                            *rate = gamma(*shape + kept, scale)?.sample(generator);
                        }
                        *total += *rate;
                    }
                }
            }
        }
        self.next_run += rates.len().div_ceil(RUN) as u64;
        Ok(())
    }
}

/// Adds to each rate the sum of the `width` terms from its own on.
///
/// Each window is the end of one stretch of `width` terms and the start of the next. A running sum
/// would subtract, and lose the tiny rates that follow a large one.
fn add_moving_sums(terms: &[f64], width: usize, rates: &mut [f64]) {
    for (rates, start) in rates.chunks_mut(width).zip((0..).step_by(width)) {
        let mut sum: f64 = terms[start + rates.len()..start + width].iter().sum();
        for (rate, term) in rates.iter_mut().zip(&terms[start..]).rev() {
            sum += term;
            *rate += sum;
        }
        sum = 0.0;
        for (rate, term) in rates[1..].iter_mut().zip(&terms[start + width..]) {
            sum += term;
            *rate += sum;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moving_sums_equal_their_definition() {
        let terms: Vec<f64> = (0..60).map(|k| f64::from(k * k % 17)).collect();
        for width in [1, 2, 7, 30] {
            let mut rates = vec![0.0; 23];
            add_moving_sums(&terms[..22 + width], width, &mut rates);
            let plain: Vec<f64> = terms
                .windows(width)
                .take(23)
                .map(|terms| terms.iter().sum())
                .collect();
            assert_eq!(rates, plain);
        }
    }

    #[test]
    fn neither_threads_nor_rounds_change_the_draws() {
        let components = [
            (Component::MovingSum(9), 0.5),
            (Component::Autoregressive(0.8), 0.5),
        ];
        let draw = |threads: usize, round: usize| {
            let compute = Compute::new(threads, crate::Kernel::best()).unwrap();
            let mut simulator = RateSimulator::new(1.3, &components, 7).unwrap();
            let mut rates = vec![0.0; 3 * RUN + 5];
            rates
                .chunks_mut(round)
                .for_each(|rates| simulator.fill(&compute, rates).unwrap());
            rates
        };
        assert_eq!(draw(1, RUN), draw(3, 4 * RUN));
    }
}
