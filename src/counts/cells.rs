//! The distinct pairs of a sequence, arranged for vector arithmetic.
//!
//! A cell is a pair of codes at a lag, weighted by how often it occurs. Cells with the same lag and
//! strata form a group, and share a [`super::pmf::Coupling`]. A bundle gives each lane one group,
//! or a share of a large one, and its rows give each lane that group's cells.

use std::ops::Range;
use std::sync::Arc;

use super::alphabet::MISSING;
use super::pairs::{Tally, cell, stride};
use super::tape::rows_per_tape;
use super::{Alphabet, MAX_LAGS};
use crate::Compute;
use crate::simd::LANES;

/// A group with more cells than this is dealt out to all lanes.
const LARGE_GROUP: usize = 64;
/// About the rows in one thread's task.
const TASK_ROWS: usize = 1024;

/// Sites that fit on a tape at any number of lags.
const ONE_TAPE: u64 = rows_per_tape(MAX_LAGS);

#[derive(Clone, Copy, Default)]
pub(super) struct Row {
    pub counts: [[u32; LANES]; 2],
    pub weights: [f64; LANES],
    /// The last term of the longest series.
    pub last_term: u32,
}

/// Where the derivatives of each lane belong.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Targets {
    pub lags: [u16; LANES],
    pub classes: [[u8; LANES]; 2],
}

#[derive(Clone, Default)]
pub(super) struct Bundle {
    pub targets: Targets,
    pub strata: [[u32; LANES]; 2],
    pub exposures: [[f64; LANES]; 2],
    /// Sums over each lane's pairs of 1; of n and of m; of n m; and of n (n-1) + m (m-1).
    pub pairs: [f64; LANES],
    pub counts: [[f64; LANES]; 2],
    pub products: [f64; LANES],
    pub squares: [f64; LANES],
    pub rows: Range<usize>,
}

/// A cell at a known lag. The first site is the one with the lower stratum, or else the lower
/// count.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    /// From the top: the second site's class, two strata and two counts. Sorting forms the groups,
    /// and puts those with the same classes together.
    key: u128,
    pub weight: f64,
}

impl Cell {
    #[inline(always)]
    fn new(alphabet: &Alphabet, codes: [u32; 2], weight: f64) -> Self {
        let [a, b] = codes
            .map(|code| alphabet.decode(code))
            .map(|(stratum, count)| u64::from(stratum) << 32 | u64::from(count));
        let [first, second] = [a.min(b), a.max(b)].map(|site| ((site >> 32) as u32, site as u32));
        let class = |stratum: u32| u64::from(alphabet.strata()[stratum as usize].class);
        let group = class(second.0) << 48 | u64::from(first.0) << 24 | u64::from(second.0);
        let counts = u64::from(first.1) << 32 | u64::from(second.1);
        Self {
            key: u128::from(group) << 64 | u128::from(counts),
            weight,
        }
    }

    fn group(&self) -> u64 {
        (self.key >> 64) as u64
    }

    pub fn strata(&self) -> [u32; 2] {
        [self.group() >> 24, self.group()].map(|bits| bits as u32 & 0xff_ffff)
    }

    pub fn counts(&self) -> [u32; 2] {
        [(self.key >> 32) as u32, self.key as u32]
    }
}

/// Every distinct pair. With no pairs at all, each site stands with a partner of mean zero, which
/// leaves its own negative binomial probability: the independence model.
pub(super) struct Cells {
    pub alphabet: Arc<Alphabet>,
    pub bundles: Vec<Bundle>,
    pub rows: Vec<Row>,
    /// Runs of bundles, cut in the same places whatever the number of threads.
    pub tasks: Vec<Range<usize>>,
    /// Each distinct site, as a cell with itself.
    pub sites: Vec<Cell>,
    /// The number of pairs at each lag, and at index 0 the number of sites.
    pub pairs: Vec<f64>,
}

impl Cells {
    pub fn new(
        compute: &Compute,
        alphabet: Arc<Alphabet>,
        lags: usize,
        tallies: &[&Tally],
    ) -> Self {
        let mut dense = vec![
            0;
            tallies
                .iter()
                .map(|tally| tally.dense().len())
                .max()
                .unwrap_or(0)
        ];
        for tally in tallies {
            for (total, &times) in dense.iter_mut().zip(tally.dense()) {
                *total += u64::from(times);
            }
        }
        let mut cells = Self {
            sites: at_lag(&alphabet, &dense, stride(lags), tallies, 0),
            alphabet,
            bundles: Vec::new(),
            rows: Vec::new(),
            tasks: Vec::new(),
            pairs: Vec::with_capacity(lags + 1),
        };
        let total = |cells: &[Cell]| cells.iter().map(|cell| cell.weight).sum::<f64>();
        cells.pairs.push(total(&cells.sites));
        // With a stratum for each site, each pair is a group: spare those lists their growing.
        let groups = (cells.alphabet.strata().len() * lags).div_ceil(LANES);
        cells.bundles.reserve(groups);
        cells.rows.reserve(groups + 32);
        let alphabet = Arc::clone(&cells.alphabet);
        let large = dense.len()
            + tallies
                .iter()
                .map(|tally| tally.wide_pairs())
                .sum::<usize>()
            > 1 << 16;
        let compute = if large {
            compute.clone()
        } else {
            compute.serial()
        };
        // A few lags at a time, so that the sorted lists never all exist at once.
        for first in (1..=lags).step_by(LANES) {
            let lists = compute.map(first..(first + LANES).min(lags + 1), |lag| {
                at_lag(&alphabet, &dense, stride(lags), tallies, lag)
            });
            cells.pairs.extend(lists.iter().map(|list| total(list)));
            cells.bundle((first..).zip(lists.iter().map(Vec::as_slice)));
        }
        if cells.bundles.is_empty() {
            let alone = cells.sites.iter().map(|site| Cell {
                key: site.key >> 32 << 32,
                ..*site
            });
            cells.bundle([(0, &alone.collect::<Vec<_>>()[..])].into_iter());
        }
        let mut first = 0;
        for (index, bundle) in cells.bundles.iter().enumerate() {
            let full = bundle.rows.end - cells.bundles[first].rows.start >= TASK_ROWS;
            if full || index + 1 == cells.bundles.len() {
                cells.tasks.push(first..index + 1);
                first = index + 1;
            }
        }
        cells
    }

    pub fn lags(&self) -> usize {
        self.pairs.len() - 1
    }

    pub fn largest_count(&self) -> u32 {
        self.sites
            .iter()
            .map(|site| site.counts()[0])
            .max()
            .unwrap_or(0)
    }

    pub fn independent(&self) -> bool {
        self.pairs[1..].iter().all(|&pairs| pairs == 0.0)
    }

    fn bundle<'a>(&mut self, lists: impl Iterator<Item = (usize, &'a [Cell])>) {
        let mut waiting = Vec::with_capacity(LANES);
        for (lag, list) in lists {
            for group in list.chunk_by(|a, b| a.group() == b.group()) {
                if group.len() > LARGE_GROUP {
                    for share in group.chunks(LANES * TASK_ROWS / 4) {
                        let lanes = (0..LANES.min(share.len())).map(|lane| (lag, &share[lane..]));
                        self.push::<LANES>(&lanes.collect::<Vec<_>>());
                    }
                    continue;
                }
                waiting.push((lag, group));
                if waiting.len() == LANES {
                    self.push::<1>(&waiting);
                    waiting.clear();
                }
            }
        }
        if !waiting.is_empty() {
            self.push::<1>(&waiting);
        }
    }

    /// Adds a bundle whose lanes take every `STEP`th cell of their lists.
    fn push<const STEP: usize>(&mut self, lanes: &[(usize, &[Cell])]) {
        let length = lanes
            .iter()
            .map(|(_, cells)| cells.len().div_ceil(STEP))
            .max()
            .unwrap_or(0);
        let mut bundle = Bundle {
            rows: self.rows.len()..self.rows.len() + length,
            ..Bundle::default()
        };
        self.rows.resize(bundle.rows.end, Row::default());
        for lane in 0..LANES {
            // Spare lanes repeat the last group, with no weight.
            let (lag, cells) = lanes[lane.min(lanes.len() - 1)];
            bundle.targets.lags[lane] = lag as u16;
            for (side, index) in cells[0].strata().into_iter().enumerate() {
                let stratum = self.alphabet.strata()[index as usize];
                bundle.strata[side][lane] = index;
                bundle.targets.classes[side][lane] = stratum.class;
                bundle.exposures[side][lane] = if lag == 0 && side == 1 {
                    0.0
                } else {
                    stratum.exposure
                };
            }
        }
        for (lane, (_, cells)) in lanes.iter().enumerate() {
            let mut totals = [0.0; 5];
            for (row, cell) in self.rows[bundle.rows.clone()]
                .iter_mut()
                .zip(cells.iter().step_by(STEP))
            {
                let [n, m] = cell.counts();
                (row.counts[0][lane], row.counts[1][lane], row.weights[lane]) = (n, m, cell.weight);
                row.last_term = row.last_term.max(n.min(m));
                let (n, m) = (f64::from(n), f64::from(m));
                for (total, term) in
                    totals
                        .iter_mut()
                        .zip([1.0, n, m, n * m, n * (n - 1.0) + m * (m - 1.0)])
                {
                    *total += cell.weight * term;
                }
            }
            let [pairs, first, second, products, squares] = totals;
            (
                bundle.pairs[lane],
                bundle.counts[0][lane],
                bundle.counts[1][lane],
            ) = (pairs, first, second);
            (bundle.products[lane], bundle.squares[lane]) = (products, squares);
        }
        self.bundles.push(bundle);
    }
}

/// The cells at one lag, each once, with each group together.
fn at_lag(
    alphabet: &Alphabet,
    dense: &[u64],
    stride: usize,
    tallies: &[&Tally],
    lag: usize,
) -> Vec<Cell> {
    let codes = (2 * dense.len() / stride).isqrt() as u32;
    let wide = tallies.iter().filter_map(|tally| tally.wide.get(lag));
    let mut cells = Vec::with_capacity(
        wide.clone().map(Vec::len).sum::<usize>() + (dense.len() / stride).min(512),
    );
    for low in MISSING + 1..codes {
        for high in low..if lag == 0 { low + 1 } else { codes } {
            let times = dense[cell(low, high) * stride + lag];
            if times > 0 {
                cells.push(Cell::new(alphabet, [low, high], times as f64));
            }
        }
    }
    cells.extend(
        wide.flatten()
            .map(|pair| Cell::new(alphabet, pair.codes, pair.times.into())),
    );
    // If every site on one tape has its own stratum, no cell repeats and their order is already
    // fixed.
    let strata = alphabet.strata().len() as u64;
    let all_distinct = matches!(tallies, [only] if only.sites == strata);
    if all_distinct && strata <= ONE_TAPE && alphabet.classes() == 1 {
        return cells;
    }
    sort(alphabet, &mut cells);
    cells.dedup_by(|repeat, kept| {
        let same = repeat.key == kept.key;
        kept.weight += if same { repeat.weight } else { 0.0 };
        same
    });
    cells
}

fn sort(alphabet: &Alphabet, cells: &mut [Cell]) {
    // With many strata, dealing the cells out by their leading fields leaves little to sort.
    let strata = alphabet.strata().len();
    let pile = |cell: &Cell| (cell.group() >> 48) as usize * strata + cell.strata()[0] as usize;
    if strata < 16 || alphabet.classes() * strata > 8 * cells.len() {
        cells.sort_unstable_by_key(|cell| cell.key);
        return;
    }
    let mut next = vec![0u32; alphabet.classes() * strata];
    cells.iter().for_each(|cell| next[pile(cell)] += 1);
    let mut start = 0;
    for cells in &mut next {
        start += std::mem::replace(cells, start);
    }
    let unsorted = cells.to_vec();
    for cell in unsorted {
        cells[next[pile(&cell)] as usize] = cell;
        next[pile(&cell)] += 1;
    }
    for cells in cells.chunk_by_mut(|a, b| a.group() >> 24 == b.group() >> 24) {
        cells.sort_unstable_by_key(|cell| cell.key);
    }
}
