//! Cosines, and orthonormal wavelets for any number of sites.
//!
//! Where a level has an odd length, its last value is set against the mean of the rest, and the rest
//! go on to a periodic wavelet step. Both steps are orthogonal and keep a constant constant, so all
//! the functions add up to 0.

use std::f64::consts::PI;

use crate::simd::{Simd, dot};

/// A function of the site, which is 0 outside one stretch.
#[derive(Debug, Clone)]
pub struct Function {
    /// The first site of the stretch.
    pub start: usize,
    /// Its values there.
    pub values: Vec<f64>,
}

impl Function {
    /// The site after the stretch.
    pub fn end(&self) -> usize {
        self.start + self.values.len()
    }

    #[inline(always)]
    pub(super) fn dot<V: Simd>(&self, values: &[f64]) -> f64 {
        dot::<V>(&self.values, &values[self.start..])
    }

    #[inline(always)]
    pub(super) fn add_to(&self, totals: &mut [f64], times: f64) {
        totals[self.start..]
            .iter_mut()
            .zip(&self.values)
            .for_each(|(total, value)| *total += times * value);
    }
}

/// Functions numbered from 1 to one fewer than the sites, the broadest first. Number 0 is 1.
#[derive(Debug, Clone)]
pub enum Basis {
    /// Those of the DCT-II, which are orthonormal.
    Cosine,
    /// The paper's cos(pi i j / l), which are not quite.
    Fourier,
    /// The wavelets of this smoothing filter.
    Wavelet(Vec<f64>),
}

/// `height` times cos(pi `number` j / 2l), where j goes up by 2 from `first` at the first site.
pub(super) struct Wave {
    pub number: usize,
    pub height: f64,
    pub first: usize,
}

impl Basis {
    /// The function with this number, if the basis is of cosines.
    pub(super) fn wave(&self, sites: usize, number: usize) -> Option<Wave> {
        let (height, first) = match self {
            Self::Cosine if number == 0 => (1.0, 1),
            Self::Cosine => ((2.0 / sites as f64).sqrt(), 1),
            Self::Fourier => (1.0, 2),
            Self::Wavelet(_) => return None,
        };
        Some(Wave {
            number,
            height,
            first,
        })
    }

    /// The function with this number, on so many sites.
    pub fn function(&self, sites: usize, number: usize) -> Function {
        let values = match (self, self.wave(sites, number)) {
            (Self::Wavelet(filter), _) if number > 0 => return wavelet(filter, sites, number),
            (_, Some(Wave { height, first, .. })) => {
                let pace = 0.5 * PI * number as f64 / sites as f64;
                let turn = |by: usize| libm::sincos(pace * by as f64);
                // Adding two angles is many times quicker than a cosine.
                let run = sites.isqrt();
                let steps: Vec<_> = (0..run).map(|site| turn(2 * site)).collect();
                let mut values = Vec::with_capacity(sites + run);
                for (sin, cos) in (0..sites).step_by(run).map(|site| turn(2 * site + first)) {
                    values.extend(
                        steps
                            .iter()
                            .map(|step| height * (cos * step.1 - sin * step.0)),
                    );
                }
                values.truncate(sites);
                values
            }
            _ => vec![1.0; sites],
        };
        Function { start: 0, values }
    }
}

/// A level of n values has the wavelets from n / 2 to n - 1; if n is odd, the last is the odd one.
fn wavelet(filter: &[f64], sites: usize, number: usize) -> Function {
    let level = (0..)
        .find(|&level| sites >> level >> 1 <= number)
        .expect("the number is above 0");
    let length = sites >> level;
    let mut function = if length % 2 == 1 && number == length - 1 {
        let scale = ((length - 1) as f64 / length as f64).sqrt();
        let mut values = vec![-scale / (length - 1) as f64; length];
        values[length - 1] = scale;
        Function { start: 0, values }
    } else {
        let mirrored: Vec<f64> = (filter.iter().rev().zip([1.0, -1.0].iter().cycle()))
            .map(|(tap, sign)| tap * sign)
            .collect();
        refined(
            &Function {
                start: number - length / 2,
                values: vec![1.0],
            },
            &mirrored,
            length,
        )
    };
    for finer in (0..level).rev() {
        function = refined(&function, filter, sites >> finer);
    }
    function
}

/// The inverse of one periodic step, onto a level of this length.
fn refined(coarse: &Function, filter: &[f64], length: usize) -> Function {
    let (even, reach) = (length & !1, 2 * coarse.values.len() + filter.len() - 2);
    let wraps = 2 * coarse.start + reach > even;
    let (start, size) = if wraps {
        (0, even)
    } else {
        (2 * coarse.start, reach)
    };
    let mut values = vec![0.0; size];
    for (value, at) in coarse
        .values
        .iter()
        .zip((2 * coarse.start - start..).step_by(2))
    {
        for (tap, at) in filter.iter().zip(at..) {
            values[if at < size { at } else { at % size }] += value * tap;
        }
    }
    Function { start, values }
}
