//! Scores summed over blocks of neighbouring sites.

use serde::{Deserialize, Serialize};

use crate::simd::LANES;
use crate::slices::add;

/// The most blocks that a sequence is cut into.
pub const MOST_BLOCKS: u64 = 512;

/// The observed sites in each block.
///
/// It is a power of two, so that a stream of unknown length reaches the same blocks by merging
/// neighbours. Blocks of eight lose nothing to single sites, unless there are very few.
pub fn block_width(sites: u64) -> u64 {
    let narrowest = 1 << (sites / 64).clamp(1, 8).ilog2();
    sites
        .div_ceil(MOST_BLOCKS)
        .next_power_of_two()
        .max(narrowest)
}

/// For each of a run of blocks, the sum of its pairs' scores and then the number of those pairs.
#[derive(Clone, Serialize, Deserialize)]
pub struct ScoreSeries {
    parameters: usize,
    /// The length of a block's row, in whole vectors.
    stride: usize,
    first: u64,
    values: Vec<f64>,
}

impl ScoreSeries {
    /// Zeros for these blocks.
    pub fn zeros(parameters: usize, blocks: std::ops::Range<u64>) -> Self {
        let stride = (parameters + 1).next_multiple_of(LANES);
        let values = vec![0.0; stride * (blocks.end - blocks.start) as usize];
        Self {
            parameters,
            stride,
            first: blocks.start,
            values,
        }
    }

    /// The number of scores in a row.
    pub fn parameters(&self) -> usize {
        self.parameters
    }

    pub(crate) fn stride(&self) -> usize {
        self.stride
    }

    /// The row of each block.
    pub fn rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values.chunks_exact(self.stride)
    }

    pub(crate) fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f64> {
        self.values.chunks_exact_mut(self.stride)
    }

    /// The row of a block, counted from the first in this series.
    pub(crate) fn row_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.values[index * self.stride..][..self.stride]
    }

    /// Makes each score add up to 0, as that of a parameter at its bound does not.
    pub(crate) fn centre(&mut self) {
        let (parameters, mut totals) = (self.parameters, vec![0.0; self.stride]);
        for row in self.rows() {
            add(&mut totals, row);
        }
        for row in self.rows_mut() {
            let share = row[parameters] / totals[parameters];
            row[..parameters]
                .iter_mut()
                .zip(&totals)
                .for_each(|(score, total)| *score -= share * total);
        }
    }

    /// Adds a series that starts no earlier, and grows to hold it.
    pub fn add(&mut self, other: Self) {
        if self.values.is_empty() && self.first == other.first {
            *self = other;
            return;
        }
        let start = (other.first - self.first) as usize * self.stride;
        self.values
            .resize(self.values.len().max(start + other.values.len()), 0.0);
        add(&mut self.values[start..], &other.values);
    }

    /// Removes the blocks before `end`, and returns their rows.
    pub(crate) fn take_before(&mut self, end: u64) -> Vec<f64> {
        let blocks = (end.saturating_sub(self.first) as usize).min(self.rows().len());
        self.first += blocks as u64;
        let kept = self.values.split_off(blocks * self.stride);
        std::mem::replace(&mut self.values, kept)
    }
}
