//! Borrowed columns of a count table.

use std::ops::Range;

use crate::{Error, Result};

/// A column of counts, in the width it was stored in.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Counts<'a> {
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
    U64(&'a [u64]),
}

/// Runs `$body` with `$column` bound to the slice inside a [`Counts`].
macro_rules! with_counts {
    ($counts:expr, $column:ident => $body:expr) => {
        match $counts {
            $crate::counts::Counts::U8($column) => $body,
            $crate::counts::Counts::U16($column) => $body,
            $crate::counts::Counts::U32($column) => $body,
            $crate::counts::Counts::U64($column) => $body,
        }
    };
}
pub(super) use with_counts;

/// Each row's distance from the origin of its batch.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Positions<'a> {
    /// Row i is i past the origin.
    Consecutive,
    U32(&'a [u32]),
    I64(&'a [i64]),
}

/// Which mean each row has.
#[derive(Clone, Copy)]
pub enum Classes<'a> {
    /// All rows have the same.
    One,
    /// Three classes in turn, the first at coordinate 1.
    Codon,
    /// The index of each row's class.
    Given(&'a [u8]),
}

/// Observed sites, in rising order of coordinate.
///
/// Chromosomes lie far apart on one axis of coordinates, so that no pair joins two of them.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// The count at each site.
    pub counts: Counts<'a>,
    /// Added to `positions`, it gives the coordinates.
    pub origin: i64,
    /// Where each site lies.
    pub positions: Positions<'a>,
    /// The class of each site.
    pub classes: Classes<'a>,
    /// A positive multiplier of each site's mean.
    pub exposures: Option<&'a [f64]>,
}

impl<'a> Rows<'a> {
    /// Consecutive sites of one class.
    #[cfg(test)]
    pub fn plain(counts: Counts<'a>) -> Self {
        Self {
            counts,
            origin: 1,
            positions: Positions::Consecutive,
            classes: Classes::One,
            exposures: None,
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        with_counts!(self.counts, counts => counts.len())
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Some of the rows.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let counts = match self.counts {
            Counts::U8(counts) => Counts::U8(&counts[rows.clone()]),
            Counts::U16(counts) => Counts::U16(&counts[rows.clone()]),
            Counts::U32(counts) => Counts::U32(&counts[rows.clone()]),
            Counts::U64(counts) => Counts::U64(&counts[rows.clone()]),
        };
        let (origin, positions) = match self.positions {
            Positions::Consecutive => (self.coordinate(rows.start), Positions::Consecutive),
            Positions::U32(positions) => (self.origin, Positions::U32(&positions[rows.clone()])),
            Positions::I64(positions) => (self.origin, Positions::I64(&positions[rows.clone()])),
        };
        let classes = match self.classes {
            Classes::Given(classes) => Classes::Given(&classes[rows.clone()]),
            other => other,
        };
        Self {
            counts,
            origin,
            positions,
            classes,
            exposures: self.exposures.map(|exposures| &exposures[rows]),
        }
    }

    /// The addresses of the counts of these rows, or of those of them that there are.
    pub(super) fn addresses(&self, rows: Range<usize>) -> Range<usize> {
        with_counts!(self.counts, counts => {
            let span = counts[rows.start..rows.end.min(counts.len())].as_ptr_range();
            span.start.addr()..span.end.addr()
        })
    }

    /// Checks that all columns have one length.
    pub(crate) fn check(&self) -> Result<()> {
        let positions = match self.positions {
            Positions::Consecutive => None,
            Positions::U32(positions) => Some(positions.len()),
            Positions::I64(positions) => Some(positions.len()),
        };
        let classes = match self.classes {
            Classes::Given(classes) => Some(classes.len()),
            _ => None,
        };
        let lengths = [positions, classes, self.exposures.map(<[f64]>::len)];
        match lengths
            .into_iter()
            .flatten()
            .all(|length| length == self.len())
        {
            true => Ok(()),
            false => Err(Error::Rows("columns of unequal length")),
        }
    }

    #[inline(always)]
    pub(crate) fn coordinate(&self, row: usize) -> i64 {
        self.origin.wrapping_add(match self.positions {
            Positions::Consecutive => row as i64,
            Positions::U32(positions) => i64::from(positions[row]),
            Positions::I64(positions) => positions[row],
        })
    }

    #[inline(always)]
    pub(super) fn class(&self, row: usize) -> u8 {
        match self.classes {
            Classes::One => 0,
            Classes::Codon => self.coordinate(row).wrapping_sub(1).rem_euclid(3) as u8,
            Classes::Given(classes) => classes[row],
        }
    }
}

/// Cuts `rows` wherever the rank of a row, `first_rank` for the first, is a multiple of `width`.
pub(super) fn aligned(
    rows: Range<usize>,
    first_rank: u64,
    width: u64,
) -> impl Iterator<Item = (u64, Range<usize>)> {
    let (mut row, mut rank) = (rows.start, first_rank);
    std::iter::from_fn(move || {
        let length = (width - rank % width).min((rows.end - row) as u64);
        let piece = (rank, row..row + length as usize);
        (row, rank) = (piece.1.end, rank + length);
        (length > 0).then_some(piece)
    })
}
