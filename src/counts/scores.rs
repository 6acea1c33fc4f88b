//! The scores along the sequence, from the tables of blocks or from a second pass over the sites.

mod blocks;
mod gather;
mod table;

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::blocks::BlockScorer;
use self::gather::{Anchor, Gatherer};
use self::table::ScoreTable;
use super::pairs::{BlockTables, Shelf, TABLE_WIDTH, dense_limit};
use super::rows::aligned;
use super::tape::{Tape, rows_per_tape};
use super::{Likelihood, Rows};
use crate::inference::{Objective, ScoreSeries, Truncated, Variability, block_width};
use crate::simd::Simd;
use crate::{Compute, Error, Result};

impl BlockTables {
    /// The adaptive estimate of K at these parameters.
    pub fn variability(&self, likelihood: &Likelihood, parameters: &[f64]) -> Variability {
        let compute = &likelihood.compute;
        let limit = self.tallies.first().map_or(1, |tally| tally.limit);
        let table = dispatch!(compute, ScoreTable::new(likelihood, parameters, limit));
        let mut series = ScoreSeries::zeros(table.parameters(), 0..self.tallies.len() as u64);
        let scorer = BlockScorer::new(table);
        for part in compute.map(
            self.tallies.chunks(64).zip((0..).step_by(64)),
            |(tallies, first)| dispatch!(compute, BlockScorer::sum(&scorer, tallies, first)),
        ) {
            series.add(part);
        }
        Variability::adaptive(
            compute,
            &series,
            likelihood.head() - 1,
            likelihood.lags() as f64 / block_width(likelihood.sites()) as f64,
        )
    }
}

/// A second pass over the sites that a [`super::PairCounter`] counted.
#[derive(Serialize, Deserialize)]
pub struct ScoreCollector {
    compute: Compute,
    table: Arc<ScoreTable>,
    width: u64,
    anchor: Anchor,
    expected: u64,
    sites: u64,
    series: ScoreSeries,
    #[serde(skip)]
    truncated: Option<Truncated>,
    #[serde(skip)]
    workspaces: Shelf<(Tape, Gatherer)>,
}

impl ScoreCollector {
    /// Prepares the adaptive estimate of K, or with `truncated` the paper's.
    pub fn new(likelihood: &Likelihood, parameters: &[f64], truncated: bool) -> Self {
        let (compute, lags) = (likelihood.compute.clone(), likelihood.lags());
        // A score takes eight times the room of a count.
        let limit = dense_limit(&likelihood.cells.alphabet, 4 * lags, likelihood.sites());
        let table = dispatch!(compute, ScoreTable::new(likelihood, parameters, limit));
        let series = ScoreSeries::zeros(table.parameters(), 0..0);
        let (width, anchor) = match block_width(likelihood.sites()) {
            _ if truncated => (1, Anchor::First),
            // As in the tables of blocks, so that it does not matter whether they were kept.
            width if width >= TABLE_WIDTH => (width, Anchor::Second),
            width => (width, Anchor::Middle),
        };
        Self {
            truncated: truncated.then(|| Truncated::new(&series, lags)),
            expected: likelihood.sites(),
            sites: 0,
            workspaces: Shelf::default(),
            compute,
            table: Arc::new(table),
            width,
            anchor,
            series,
        }
    }

    /// Takes a batch, on the terms of [`super::PairCounter::add`].
    pub fn add(&mut self, rows: &Rows, repeated: usize) -> Result<()> {
        rows.check()?;
        let length = rows_per_tape(self.table.lags);
        let round = if self.truncated.is_some() {
            2 * length
        } else {
            64 * length
        };
        for (rank, round) in aligned(repeated.min(rows.len())..rows.len(), self.sites, round) {
            self.sites += round.len() as u64;
            for part in self
                .compute
                .map(aligned(round, rank, length), |(rank, piece)| {
                    self.workspaces.with(Default::default, |(tape, gatherer)| {
                        dispatch!(
                            self.compute,
                            Self::sum(self, rows, piece, rank, tape, gatherer)
                        )
                    })
                })
            {
                self.series.add(part?);
            }
            if let Some(truncated) = &mut self.truncated {
                // The last sites may yet be the first of a pair.
                let settled = self.sites.saturating_sub(self.table.lags as u64);
                truncated.add(&self.compute, &self.series.take_before(settled));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn sum<V: Simd>(
        &self,
        rows: &Rows,
        piece: Range<usize>,
        rank: u64,
        tape: &mut Tape,
        gatherer: &mut Gatherer,
    ) -> Result<ScoreSeries> {
        let ranks = rank..rank + piece.len() as u64;
        tape.lay(&self.table.alphabet, rows, piece, self.table.lags)?;
        if tape.earlier.len() as u64 > rank {
            return Err(Error::Rows("repeated rows that never came"));
        }
        Ok(gatherer.sum::<V>(&self.table, tape, ranks, self.width, self.anchor))
    }

    /// An empty collector of the adaptive estimate, for the sites from `first_rank` on.
    pub fn share(&self, first_rank: u64, compute: Compute) -> Self {
        Self {
            compute,
            table: Arc::clone(&self.table),
            sites: first_rank,
            series: ScoreSeries::zeros(self.series.parameters(), 0..0),
            truncated: None,
            workspaces: Shelf::default(),
            ..*self
        }
    }

    /// Takes in the share that follows the sites seen so far.
    pub fn merge(&mut self, other: Self) {
        self.sites = other.sites;
        self.series.add(other.series);
    }

    /// The estimate of K.
    pub fn finish(mut self) -> Result<Variability> {
        if self.sites != self.expected {
            return Err(Error::Invalid(format!(
                "the input changed during the fit: it had {} observed sites, and then {}",
                self.expected, self.sites
            )));
        }
        Ok(match self.truncated {
            Some(mut truncated) => {
                truncated.add(&self.compute, &self.series.take_before(u64::MAX));
                truncated.finish()
            }
            None => Variability::adaptive(
                &self.compute,
                &self.series,
                self.table.alphabet.classes(),
                self.table.lags as f64 / self.width as f64,
            ),
        })
    }
}
