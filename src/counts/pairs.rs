//! One pass over the sites, which counts their pairs at every lag.

mod dense;
mod neighbours;
mod planes;
mod tally;

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use self::dense::DenseCounter;
pub(super) use self::tally::{Tally, cell, stride};
use super::cells::Cells;
use super::rows::aligned;
use super::tape::{Tape, rows_per_tape};
use super::{Alphabet, Likelihood, MAX_LAGS, Rows};
use crate::inference::{MOST_BLOCKS, block_width};
use crate::simd::Simd;
use crate::{Compute, Error, Result};

/// Narrower blocks hold too few pairs to repay a table each.
pub(super) const TABLE_WIDTH: u64 = 512;
/// Codes from this one up are listed, and not tabulated, in a block's table.
const BLOCK_LIMIT: u32 = 96;
/// The memory for all the tables of blocks, and for the table of one thread.
const BLOCK_BYTES: usize = 64 << 20;
const TABLE_BYTES: usize = 32 << 20;
/// The most pairs of large counts that are held.
const MOST_WIDE_PAIRS: usize = 200_000_000;

/// Buffers for one thread.
#[derive(Default)]
pub(super) struct Workspace {
    pub tape: Tape,
    counter: DenseCounter,
}

impl Workspace {
    /// Adds to `tally` the pairs whose second site is in `piece`.
    #[inline(always)]
    pub fn count<V: Simd>(
        &mut self,
        alphabet: &Alphabet,
        rows: &Rows,
        piece: Range<usize>,
        lags: usize,
        tally: &mut Tally,
    ) -> Result<()> {
        for (_, piece) in aligned(piece, 0, rows_per_tape(lags)) {
            self.tape.lay(alphabet, rows, piece.clone(), lags)?;
            tally.add::<V>(&self.tape, piece.len(), &mut self.counter);
        }
        Ok(())
    }
}

/// The code from which pairs are listed: a table pays while it has few more cells than there are
/// sites.
pub(super) fn dense_limit(alphabet: &Alphabet, lags: usize, sites: u64) -> u32 {
    let cells = (TABLE_BYTES / 4 / stride(lags)).min(sites.saturating_mul(4).max(64) as usize);
    let limit = (2 * cells).isqrt();
    if alphabet.strata().len() < limit {
        limit as u32
    } else {
        1
    }
}

/// Things that threads borrow for one task and hand back.
#[derive(Serialize, Deserialize)]
pub(super) struct Shelf<T>(Mutex<Vec<T>>);

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Shelf<T> {
    pub fn with<R>(&self, make: impl FnOnce() -> T, task: impl FnOnce(&mut T) -> R) -> R {
        let shelf = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let borrowed = shelf().pop();
        let mut item = borrowed.unwrap_or_else(make);
        let result = task(&mut item);
        shelf().push(item);
        result
    }

    fn items(&mut self) -> &mut Vec<T> {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The pairs of each block along the sequence, which spare the standard errors a second pass.
#[derive(Serialize, Deserialize)]
pub struct BlockTables {
    pub(super) tallies: Vec<Tally>,
    width: u64,
    /// The number of the first block, which is not 0 in a share of a sequence.
    first: u64,
}

impl BlockTables {
    /// Adds to the last block, or starts the next.
    fn add(&mut self, block: u64, tally: Tally) {
        match self.tallies.get_mut((block - self.first) as usize) {
            Some(block) => block.merge(tally),
            None => self.tallies.push(tally),
        }
    }

    /// Doubles the blocks until they are at least `width` wide.
    fn widen(&mut self, width: u64) {
        while self.width < width {
            let mut halves = std::mem::take(&mut self.tallies).into_iter();
            while let Some(mut first) = halves.next() {
                halves
                    .next()
                    .into_iter()
                    .for_each(|second| first.merge(second));
                self.tallies.push(first);
            }
            self.width *= 2;
        }
    }
}

/// Counts the pairs of a sequence that arrives in batches.
#[derive(Serialize, Deserialize)]
pub struct PairCounter {
    compute: Compute,
    alphabet: Arc<Alphabet>,
    lags: usize,
    /// A guess at the number of sites, which affects only the speed.
    expected: Option<u64>,
    /// The rank of the next site.
    sites: u64,
    blocks: Option<BlockTables>,
    /// The tallies that threads add to once blocks are given up, and those that are full.
    open: Shelf<Tally>,
    closed: Vec<Tally>,
    #[serde(skip)]
    workspaces: Shelf<Workspace>,
}

impl PairCounter {
    /// Starts a count. `expected` is the number of sites to come, if it is known.
    pub fn new(
        compute: Compute,
        alphabet: Alphabet,
        lags: usize,
        expected: Option<u64>,
    ) -> Result<Self> {
        if lags > MAX_LAGS {
            return Err(Error::Invalid(format!("lags must be at most {MAX_LAGS}")));
        }
        let width = expected.map_or(TABLE_WIDTH, block_width);
        let tabulate =
            lags > 0 && width >= TABLE_WIDTH && alphabet.strata().len() < BLOCK_LIMIT as usize / 4;
        Ok(Self {
            compute,
            alphabet: Arc::new(alphabet),
            lags,
            expected,
            sites: 0,
            blocks: tabulate.then(|| BlockTables {
                tallies: Vec::new(),
                width,
                first: 0,
            }),
            open: Shelf::default(),
            closed: Vec::new(),
            workspaces: Shelf::default(),
        })
    }

    /// Counts a batch. Its first `repeated` rows ended the batch before, and are here to be paired
    /// with the rest: they must be all the earlier sites within `lags` of it, and at least one.
    pub fn add(&mut self, rows: &Rows, repeated: usize) -> Result<()> {
        rows.check()?;
        let mut next = repeated;
        while next < rows.len() {
            // Rounds start short, so that tables too large to keep are noticed early.
            let length = (3 * self.sites).clamp(1 << 13, 1 << 22) as usize;
            let length = match &self.blocks {
                Some(blocks) => length.min(128 * blocks.width as usize),
                None => 1 << 22,
            };
            let round = next..rows.len().min(next + length);
            match self.blocks.take() {
                Some(blocks) => self.add_to_blocks(blocks, rows, round.clone())?,
                None => self.add_to_totals(rows, round.clone())?,
            }
            self.sites += round.len() as u64;
            next = round.end;
        }
        Ok(())
    }

    /// An empty counter for the sites from `first_rank` on. The expected number must be the true
    /// one.
    pub fn share(&self, first_rank: u64, compute: Compute) -> Self {
        let blocks = self
            .blocks
            .as_ref()
            .map(|&BlockTables { width, .. }| BlockTables {
                tallies: Vec::new(),
                width,
                first: first_rank / width,
            });
        Self {
            compute,
            alphabet: Arc::clone(&self.alphabet),
            sites: first_rank,
            blocks,
            open: Shelf::default(),
            closed: Vec::new(),
            workspaces: Shelf::default(),
            ..*self
        }
    }

    /// Takes in the share that follows the sites counted so far.
    pub fn merge(&mut self, mut other: Self) {
        self.sites = other.sites;
        if let (Some(blocks), Some(more)) = (&mut self.blocks, &mut other.blocks) {
            more.tallies
                .drain(..)
                .zip(more.first..)
                .for_each(|(tally, block)| blocks.add(block, tally));
            return;
        }
        let blocks = [self.blocks.take(), other.blocks].into_iter().flatten();
        for tally in blocks
            .flat_map(|blocks| blocks.tallies)
            .chain(other.closed)
            .chain(other.open.items().drain(..))
        {
            self.close(tally);
        }
    }

    /// Sets a tally aside, as part of another if one has room.
    fn close(&mut self, tally: Tally) {
        let has_room = |closed: &&mut Tally| {
            closed.limit == tally.limit && closed.sites + tally.sites < 1 << 32
        };
        match self.closed.iter_mut().find(has_room) {
            Some(closed) => closed.merge(tally),
            None => self.closed.push(tally),
        }
    }

    fn count(&self, rows: &Rows, piece: Range<usize>, tally: &mut Tally) -> Result<()> {
        self.workspaces.with(Workspace::default, |workspace| {
            dispatch!(
                self.compute,
                Workspace::count(workspace, &self.alphabet, rows, piece, self.lags, tally)
            )
        })
    }

    fn add_to_blocks(
        &mut self,
        mut blocks: BlockTables,
        rows: &Rows,
        round: Range<usize>,
    ) -> Result<()> {
        let sites = self.sites + round.len() as u64;
        blocks.widen(block_width(sites));
        let pieces = aligned(round, self.sites, blocks.width.min(1 << 17));
        for counted in self.compute.map(pieces, |(rank, piece)| {
            let mut tally = Tally::new(self.lags, BLOCK_LIMIT);
            self.count(rows, piece, &mut tally).map(|()| (rank, tally))
        }) {
            let (rank, tally) = counted?;
            blocks.add(rank / blocks.width, tally);
        }
        let bytes: usize = blocks.tallies.iter().map(Tally::bytes).sum();
        let each = bytes / blocks.tallies.len();
        let outweigh_pairs =
            self.expected.is_some() && each as u64 > 2 * blocks.width * stride(self.lags) as u64;
        if each > BLOCK_BYTES / MOST_BLOCKS as usize || outweigh_pairs {
            blocks
                .tallies
                .into_iter()
                .for_each(|tally| self.close(tally));
        } else {
            self.blocks = Some(blocks);
        }
        Ok(())
    }

    fn add_to_totals(&mut self, rows: &Rows, round: Range<usize>) -> Result<()> {
        let limit = dense_limit(&self.alphabet, self.lags, self.expected.unwrap_or(u64::MAX));
        for (_, round) in aligned(round, 0, 64 * rows_per_tape(self.lags)) {
            let pieces = aligned(round, 0, rows_per_tape(self.lags));
            let counted = self.compute.map(pieces, |(_, piece)| {
                self.open.with(
                    || Tally::new(self.lags, limit),
                    |tally| self.count(rows, piece, tally),
                )
            });
            counted.into_iter().collect::<Result<()>>()?;
            let open = self.open.items();
            self.closed
                .extend(open.extract_if(.., |tally| tally.sites > 1 << 31));
            if open
                .iter()
                .chain(&self.closed)
                .map(Tally::wide_pairs)
                .sum::<usize>()
                > MOST_WIDE_PAIRS
            {
                return Err(Error::TooManyPairs(MOST_WIDE_PAIRS / 2));
            }
        }
        Ok(())
    }

    /// The likelihood of all the pairs and, if they were worth keeping, the tables of the blocks.
    pub fn finish(mut self) -> (Likelihood, Option<BlockTables>) {
        self.closed.append(self.open.items());
        let kept = self.blocks.iter().flat_map(|blocks| &blocks.tallies);
        let tallies: Vec<&Tally> = kept.chain(&self.closed).collect();
        let cells = Cells::new(&self.compute, self.alphabet, self.lags, &tallies);
        // A guess that was too high leaves blocks wider than these sites should have.
        let blocks = self
            .blocks
            .filter(|blocks| blocks.width == block_width(self.sites));
        (Likelihood::new(self.compute, cells), blocks)
    }
}
