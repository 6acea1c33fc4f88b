//! Deng & Moore's estimate of K: the products of the scores of all sites up to 2B apart.

use super::variability::add_products;
use super::{ScoreSeries, Variability};
use crate::Compute;
use crate::simd::Simd;
use crate::slices::add;

/// Takes the scores of single sites in order, and holds only the last 2B of them.
pub(crate) struct Truncated {
    parameters: usize,
    stride: usize,
    reach: usize,
    recent: Vec<f64>,
    /// The products of each site with half of itself and all of the 2B before: half of K.
    half: Vec<f64>,
}

impl Truncated {
    pub fn new(series: &ScoreSeries, lags: usize) -> Self {
        let (parameters, stride) = (series.parameters(), series.stride());
        Self {
            parameters,
            stride,
            reach: 2 * lags,
            recent: vec![0.0; 2 * lags * stride],
            half: vec![0.0; parameters * stride],
        }
    }

    pub fn add(&mut self, compute: &Compute, rows: &[f64]) {
        self.recent.extend(rows);
        let (stride, before) = (self.stride, self.reach * self.stride);
        let starts = (before..self.recent.len()).step_by(4096 * stride);
        let parts = compute.map(starts, |start| {
            let rows = &self.recent[start - before..self.recent.len().min(start + 4096 * stride)];
            dispatch!(compute, products(rows, before, self.parameters, stride))
        });
        for part in parts {
            add(&mut self.half, &part);
        }
        self.recent.drain(..rows.len());
    }

    pub fn finish(self) -> Variability {
        let half = |i: usize, j: usize| self.half[i * self.stride + j];
        let matrix = (0..self.parameters)
            .flat_map(|i| (0..self.parameters).map(move |j| half(i, j) + half(j, i)));
        Variability {
            matrix: matrix.collect(),
            degrees: f64::INFINITY,
        }
    }
}

/// Half of K's terms for the rows after the first `before` values.
#[inline(always)]
fn products<V: Simd>(rows: &[f64], before: usize, parameters: usize, stride: usize) -> Vec<f64> {
    let mut window = vec![0.0; stride];
    for row in rows[..before].chunks_exact(stride) {
        add(&mut window, row);
    }
    let mut partners = vec![0.0; rows.len() - before];
    let moves = rows[before..]
        .chunks_exact(stride)
        .zip(rows.chunks_exact(stride));
    for (partner, (entering, leaving)) in partners.chunks_exact_mut(stride).zip(moves) {
        for (((partner, sum), entering), leaving) in partner
            .iter_mut()
            .zip(&mut window)
            .zip(entering)
            .zip(leaving)
        {
            *partner = *sum + 0.5 * entering;
            *sum += entering - leaving;
        }
    }
    let mut half = vec![0.0; parameters * stride];
    add_products::<V>(&mut half, &rows[before..], &partners, stride);
    half
}
