//! A stretch of rows laid out by position, so that a lag is a difference of indices.

use std::ops::Range;

use super::alphabet::MISSING;
use super::{Alphabet, Positions, Rows};
use crate::{Error, Result};

/// Tapes are padded to whole vectors of bits.
const SLOT_GROUP: usize = 512;

/// The most rows on one tape: few enough to stay in cache, even if no two are neighbours.
pub(super) const fn rows_per_tape(lags: usize) -> u64 {
    if lags < 128 {
        1 << 14
    } else {
        (1 << 21) / (lags as u64 + 1).next_power_of_two()
    }
}

/// One code for each position, with holes cut down to just over the longest lag.
///
/// A tape owns the pairs whose second site is in `owned`. The slots before those hold the earlier
/// sites that are within reach.
#[derive(Default)]
pub(super) struct Tape {
    pub codes: Vec<u32>,
    pub owned: Range<usize>,
    pub largest: u32,
    /// The slots of the earlier sites, nearest first.
    pub earlier: Vec<usize>,
    /// The addresses of the counts that the next tape is likely to have.
    pub coming: Range<usize>,
    /// The slot of each owned row; empty if they are consecutive.
    slots: Vec<u32>,
    packed: Vec<u32>,
}

impl Tape {
    /// Lays out `piece`, which is not empty, and whichever rows before it are within `lags`.
    #[inline(always)]
    pub fn lay(
        &mut self,
        alphabet: &Alphabet,
        rows: &Rows,
        piece: Range<usize>,
        lags: usize,
    ) -> Result<()> {
        let start = (lags + 128).next_multiple_of(SLOT_GROUP);
        let reach = lags as u64 + 1;
        let length = match rows.positions {
            Positions::Consecutive => piece.len(),
            Positions::U32(positions) => self.place(&positions[piece.clone()], start, reach)?,
            Positions::I64(positions) => self.place(&positions[piece.clone()], start, reach)?,
        };
        self.owned = start..start + length;
        self.coming = rows.addresses(piece.end..piece.end + piece.len());
        self.codes
            .resize(self.owned.end.next_multiple_of(SLOT_GROUP), MISSING);
        if length == piece.len() {
            self.slots.clear();
            self.codes[..start].fill(MISSING);
            self.codes[self.owned.end..].fill(MISSING);
            self.largest =
                alphabet.encode(rows, piece.clone(), &mut self.codes[self.owned.clone()])?;
        } else {
            self.codes.fill(MISSING);
            self.packed.resize(piece.len(), MISSING);
            self.largest = alphabet.encode(rows, piece.clone(), &mut self.packed)?;
            for (&slot, &code) in self.slots.iter().zip(&self.packed) {
                self.codes[slot as usize] = code;
            }
        }
        self.lay_earlier(alphabet, rows, piece.start, lags)
    }

    /// Finds the slot of each position, and returns the number of slots spanned.
    #[inline(always)]
    fn place<P: Copy + Into<i64>>(
        &mut self,
        positions: &[P],
        start: usize,
        reach: u64,
    ) -> Result<usize> {
        let gaps = || {
            positions
                .iter()
                .zip(&positions[1..])
                .map(|(&a, &b)| b.into().wrapping_sub(a.into()))
        };
        let (mut narrowest, mut widest) = (1, 1);
        for gap in gaps() {
            (narrowest, widest) = (narrowest.min(gap), widest.max(gap));
        }
        if narrowest < 1 {
            return Err(Error::Rows("positions out of order"));
        }
        if widest == 1 || reach == 1 {
            return Ok(positions.len());
        }
        self.slots.resize(positions.len(), 0);
        self.slots[0] = start as u32;
        if widest as u64 <= reach {
            let shift = (start as u32).wrapping_sub(positions[0].into() as u32);
            for (slot, &position) in self.slots.iter_mut().zip(positions) {
                *slot = (position.into() as u32).wrapping_add(shift);
            }
        } else {
            let mut next = start as u32;
            for (slot, gap) in self.slots[1..].iter_mut().zip(gaps()) {
                next += (gap as u64).min(reach) as u32;
                *slot = next;
            }
        }
        Ok(self.slots[positions.len() - 1] as usize + 1 - start)
    }

    fn lay_earlier(
        &mut self,
        alphabet: &Alphabet,
        rows: &Rows,
        first: usize,
        lags: usize,
    ) -> Result<()> {
        self.earlier.clear();
        let mut previous = 0;
        for row in (0..first).rev() {
            let distance = rows.coordinate(first).wrapping_sub(rows.coordinate(row));
            if distance <= previous {
                return Err(Error::Rows("positions out of order"));
            }
            if distance > lags as i64 {
                break;
            }
            self.earlier.push(self.owned.start - distance as usize);
            previous = distance;
        }
        if !self.earlier.is_empty() {
            self.packed.resize(self.earlier.len(), MISSING);
            let largest =
                alphabet.encode(rows, first - self.earlier.len()..first, &mut self.packed)?;
            self.largest = self.largest.max(largest);
            for (&slot, &code) in self.earlier.iter().rev().zip(&self.packed) {
                self.codes[slot] = code;
            }
        }
        Ok(())
    }

    /// The slot of a row, counted from the first owned one.
    #[inline(always)]
    pub fn slot(&self, row: usize) -> usize {
        self.slots
            .get(row)
            .map_or(self.owned.start + row, |&slot| slot as usize)
    }

    /// The lags at which the site in `slot` is the first of an owned pair.
    #[inline(always)]
    pub fn lags_ahead(&self, slot: usize, lags: usize) -> Range<usize> {
        let first = self.owned.start.saturating_sub(slot).max(1);
        first..(self.owned.end - slot).min(lags + 1).max(first)
    }

    /// Calls `visit(second slot, lag)` for each owned pair of observed sites that has a code of at
    /// least `limit`. A site with itself counts as lag 0.
    #[inline(always)]
    pub fn for_each_wide_pair(&self, limit: u32, lags: usize, mut visit: impl FnMut(usize, usize)) {
        if self.largest < limit {
            return;
        }
        for slot in self.owned.start - lags..self.owned.end {
            if self.codes[slot] < limit {
                continue;
            }
            if slot >= self.owned.start {
                for lag in 0..lags + 1 {
                    if self.codes[slot - lag] != MISSING {
                        visit(slot, lag);
                    }
                }
            }
            for lag in self.lags_ahead(slot, lags) {
                if (MISSING + 1..limit).contains(&self.codes[slot + lag]) {
                    visit(slot + lag, lag);
                }
            }
        }
    }
}
