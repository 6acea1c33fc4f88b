//! How many times each pair of codes occurs at each lag.

use serde::{Deserialize, Serialize};

use super::dense::DenseCounter;
use crate::counts::tape::Tape;
use crate::simd::Simd;

/// The row of the dense table for two codes. The law is the same in either order, so one row serves
/// both; and rows for small codes come first, so a table is as short as its largest code allows.
#[inline(always)]
pub(in crate::counts) fn cell(first: u32, second: u32) -> usize {
    let (low, high) = (first.min(second), first.max(second));
    (high * (high + 1) / 2 + low) as usize
}

/// The entries in a row of the dense table: lag 0, which counts sites, then each lag.
pub(in crate::counts) fn stride(lags: usize) -> usize {
    (lags + 1).next_multiple_of(4)
}

/// A pair of codes too large for the dense table.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(in crate::counts) struct WidePair {
    pub codes: [u32; 2],
    pub times: u32,
}

/// The pairs of fewer than 2^32 sites.
#[derive(Serialize, Deserialize)]
pub(in crate::counts) struct Tally {
    lags: usize,
    /// Codes below this go in `dense`. Pairs with any other are listed in `wide`.
    pub limit: u32,
    dense: Vec<u32>,
    /// One list for each lag, once there is any.
    pub wide: Vec<Vec<WidePair>>,
    wide_when_compacted: usize,
    pub sites: u64,
}

impl Tally {
    pub fn new(lags: usize, limit: u32) -> Self {
        Self {
            lags,
            limit,
            dense: Vec::new(),
            wide: Vec::new(),
            wide_when_compacted: 0,
            sites: 0,
        }
    }

    /// The rows for the missing code hold nothing of use.
    pub fn dense(&self) -> &[u32] {
        &self.dense
    }

    pub fn wide_pairs(&self) -> usize {
        self.wide.iter().map(Vec::len).sum()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.dense[..]) + size_of::<WidePair>() * self.wide_pairs()
    }

    /// Counts the pairs that a tape of `sites` rows owns.
    #[inline(always)]
    pub fn add<V: Simd>(&mut self, tape: &Tape, sites: usize, counter: &mut DenseCounter) {
        self.sites += sites as u64;
        if self.limit > 1 {
            self.grow(cell(0, self.limit.min(tape.largest + 1)) * stride(self.lags));
            counter.count::<V>(tape, self.lags, self.limit, &mut self.dense);
        }
        if tape.largest >= self.limit {
            self.wide.resize_with(self.lags + 1, Vec::new);
            tape.for_each_wide_pair(self.limit, self.lags, |slot, lag| {
                let (a, b) = (tape.codes[slot - lag], tape.codes[slot]);
                self.wide[lag].push(WidePair {
                    codes: [a.min(b), a.max(b)],
                    times: 1,
                });
            });
            self.compact();
        }
    }

    /// Takes in a tally with the same limit.
    pub fn merge(&mut self, other: Self) {
        if self.sites == 0 {
            *self = other;
            return;
        }
        self.sites += other.sites;
        self.grow(other.dense.len());
        for (total, times) in self.dense.iter_mut().zip(other.dense) {
            *total = total.wrapping_add(times);
        }
        if !other.wide.is_empty() {
            self.wide.resize_with(self.lags + 1, Vec::new);
            for (list, more) in self.wide.iter_mut().zip(other.wide) {
                list.extend(more);
            }
            self.compact();
        }
    }

    fn grow(&mut self, length: usize) {
        if length > self.dense.len() {
            self.dense.reserve_exact(length - self.dense.len());
            self.dense.resize(length, 0);
        }
    }

    /// Joins repeats whenever the lists have doubled, so that memory follows the distinct pairs.
    fn compact(&mut self) {
        if self.wide_pairs() < (2 * self.wide_when_compacted).max(1 << 21) {
            return;
        }
        for list in &mut self.wide {
            list.sort_unstable_by_key(|pair| {
                u64::from(pair.codes[0]) << 32 | u64::from(pair.codes[1])
            });
            list.dedup_by(|repeat, kept| {
                let same = repeat.codes == kept.codes;
                kept.times += if same { repeat.times } else { 0 };
                same
            });
        }
        self.wide_when_compacted = self.wide_pairs();
    }
}
