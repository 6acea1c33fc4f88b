//! The weighted products of many cosines, from one Fourier transform.
//!
//! The product of two cosines is the mean of those of their sum and of their difference.

use std::sync::Arc;

use rustfft::num_complex::Complex64;
use rustfft::{Fft, FftPlannerScalar};

use super::Basis;
use super::basis::Wave;

/// The products of fewer cosines are quicker to add up site by site.
const FEWEST: usize = 48;

/// Some cosines, and the weighted sum of the cosine of every number.
pub(super) struct Harmonics {
    waves: Vec<Wave>,
    transform: Arc<dyn Fft<f64>>,
    sums: Vec<Complex64>,
    scratch: Vec<Complex64>,
}

impl Harmonics {
    /// If the functions with these numbers are cosines, and enough to repay it.
    pub fn new(basis: &Basis, sites: usize, numbers: &[usize]) -> Option<Self> {
        let waves = numbers.iter().map(|&number| basis.wave(sites, number));
        let waves = waves.collect::<Option<Vec<Wave>>>()?;
        (waves.len() >= FEWEST).then(|| {
            // The vector planners fuse multiplies with adds, so processors would differ.
            let transform = FftPlannerScalar::new().plan_fft_forward(4 * sites);
            Self {
                waves,
                sums: vec![Complex64::default(); transform.len()],
                scratch: vec![Complex64::default(); transform.get_inplace_scratch_len()],
                transform,
            }
        })
    }

    pub fn weigh(&mut self, weights: &[f64]) {
        self.sums.fill(Complex64::default());
        let places = self.sums[self.waves[0].first..].iter_mut().step_by(2);
        places
            .zip(weights)
            .for_each(|(place, &weight)| place.re = weight);
        self.transform
            .process_with_scratch(&mut self.sums, &mut self.scratch);
    }

    /// The weighted product of two of the cosines.
    #[inline(always)]
    pub fn product(&self, first: usize, second: usize) -> f64 {
        let (a, b) = (&self.waves[first], &self.waves[second]);
        let both = self.sums[a.number + b.number].re + self.sums[a.number.abs_diff(b.number)].re;
        0.5 * a.height * b.height * both
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_equal_the_sums_over_sites() {
        for (basis, sites) in [(Basis::Cosine, 101), (Basis::Fourier, 96)] {
            let numbers: Vec<usize> = (0..sites).filter(|number| number % 3 != 1).collect();
            let weights: Vec<f64> = (0..sites).map(|site| (site * site % 17) as f64).collect();
            let mut harmonics = Harmonics::new(&basis, sites, &numbers).unwrap();
            harmonics.weigh(&weights);
            let values = |index: usize| basis.function(sites, numbers[index]).values;
            for first in 0..numbers.len() {
                for second in 0..=first {
                    let (a, b) = (values(first), values(second));
                    let plain: f64 = (0..sites).map(|at| a[at] * b[at] * weights[at]).sum();
                    assert!((harmonics.product(first, second) - plain).abs() < 1e-10);
                }
            }
        }
    }
}
