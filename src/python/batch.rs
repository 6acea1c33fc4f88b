//! Python's `Batch`, borrowed as [`Rows`].

use numpy::PyReadonlyArray1 as Column;
use pyo3::prelude::*;

use crate::counts::{Classes, Counts, Positions, Rows};

#[derive(FromPyObject)]
enum CountColumn<'py> {
    U64(Column<'py, u64>),
    U8(Column<'py, u8>),
    U32(Column<'py, u32>),
    U16(Column<'py, u16>),
}

#[derive(FromPyObject)]
enum PositionColumn<'py> {
    I64(Column<'py, i64>),
    U32(Column<'py, u32>),
}

#[derive(FromPyObject)]
pub(super) struct Batch<'py> {
    counts: CountColumn<'py>,
    origin: i64,
    positions: Option<PositionColumn<'py>>,
    classes: Option<Column<'py, u8>>,
    codon: bool,
    exposures: Option<Column<'py, f64>>,
}

impl Batch<'_> {
    pub fn rows(&self) -> PyResult<Rows<'_>> {
        Ok(Rows {
            counts: match &self.counts {
                CountColumn::U8(counts) => Counts::U8(counts.as_slice()?),
                CountColumn::U16(counts) => Counts::U16(counts.as_slice()?),
                CountColumn::U32(counts) => Counts::U32(counts.as_slice()?),
                CountColumn::U64(counts) => Counts::U64(counts.as_slice()?),
            },
            origin: self.origin,
            positions: match &self.positions {
                None => Positions::Consecutive,
                Some(PositionColumn::U32(positions)) => Positions::U32(positions.as_slice()?),
                Some(PositionColumn::I64(positions)) => Positions::I64(positions.as_slice()?),
            },
            classes: match &self.classes {
                Some(classes) => Classes::Given(classes.as_slice()?),
                None if self.codon => Classes::Codon,
                None => Classes::One,
            },
            exposures: self
                .exposures
                .as_ref()
                .map(|column| column.as_slice())
                .transpose()?,
        })
    }
}
