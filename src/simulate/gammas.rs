//! Many independent draws from one gamma.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand_distr::{Distribution, Gamma, Open01};

use crate::simd::{LANES, Simd};
use crate::{Error, Result};

/// The draws whose powers are taken together.
const BATCH: usize = 8 * LANES;

pub(super) fn gamma(shape: f64, scale: f64) -> Result<Gamma<f64>> {
    Gamma::new(shape, scale)
        .map_err(|_| Error::Invalid(format!("no gamma has shape {shape} and scale {scale}")))
}

/// Below shape 1, a draw is one of that shape plus 1, times a uniform to the power of 1 / shape.
/// That power is half the work, unless vectors take it.
pub(super) struct Gammas {
    law: Gamma<f64>,
    power: Option<f64>,
}

impl Gammas {
    pub fn new(shape: f64, scale: f64) -> Result<Self> {
        let small = shape > 0.0 && shape < 1.0;
        Ok(Self {
            law: gamma(shape + f64::from(small), scale)?,
            power: small.then(|| shape.recip()),
        })
    }

    #[inline(always)]
    pub fn fill<V: Simd>(&self, draws: &mut [f64], generator: &mut ChaCha8Rng) {
        let Some(power) = self.power else {
            return draws.fill_with(|| self.law.sample(generator));
        };
        for draws in draws.chunks_mut(BATCH) {
            let mut factors = [1.0; BATCH];
            for (draw, factor) in draws.iter_mut().zip(&mut factors) {
                *factor = generator.sample(Open01);
                *draw = self.law.sample(generator);
            }
            for factors in factors.as_chunks_mut().0 {
                *factors = (V::load(*factors).ln() * power).exp().store();
            }
            for (draw, factor) in draws.iter_mut().zip(factors) {
                *draw *= factor;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::tests::every_kernel;
    use crate::simulate::stream;

    #[test]
    fn draws_equal_those_made_one_at_a_time() {
        for compute in every_kernel() {
            for shape in [1e-4, 0.05, 0.9, 1.0, 3.0] {
                let (law, mut draws) = (Gammas::new(shape, 2.0).unwrap(), [0.0; 1001]);
                dispatch!(
                    compute,
                    Gammas::fill(&law, &mut draws, &mut stream(1, 0, 0))
                );
                let plain = gamma(shape, 2.0).unwrap().sample_iter(stream(1, 0, 0));
                for (draw, plain) in draws.into_iter().zip(plain) {
                    approx::assert_relative_eq!(
                        draw,
                        plain,
                        max_relative = 1e-12,
                        epsilon = 1e-300
                    );
                }
            }
        }
    }
}
