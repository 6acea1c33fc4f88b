//! Scores summed by looking up each pair on a tape.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::table::{Score, ScoreTable, Unlisted};
use crate::counts::alphabet::MISSING;
use crate::counts::pairs::cell;
use crate::counts::tape::Tape;
use crate::inference::ScoreSeries;
use crate::simd::Simd;

/// Cells are held as offsets in doubles, which an address can scale without a separate shift.
const WORDS: u32 = 4;

/// Which of its sites, or what between them, decides the block of a pair.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Anchor {
    First,
    Middle,
    Second,
}

impl Anchor {
    /// How far it lies behind the second site.
    #[inline(always)]
    fn behind(self, lag: usize) -> usize {
        match self {
            Self::First => lag,
            Self::Middle => lag / 2,
            Self::Second => 0,
        }
    }
}

/// Buffers that are kept from tape to tape. Slots are counted from `lags` before the first owned
/// one.
#[derive(Default)]
pub(in crate::counts) struct Gatherer {
    /// The slot at which each block starts, and then the end.
    bounds: Vec<usize>,
    /// Each slot's code, as missing if it is not in the table; and its first cell with a lower
    /// code.
    codes: Vec<u32>,
    rows: Vec<u32>,
    classes: Vec<u8>,
    /// The cell of the pair anchored at each slot, for one lag.
    cells: Vec<u32>,
    /// Each block's sum over the lags so far.
    totals: Vec<Score>,
    unlisted: Vec<Unlisted>,
}

impl Gatherer {
    /// Sums the scores of a tape's pairs by blocks of `width` sites. `ranks` numbers its rows.
    #[inline(always)]
    pub(super) fn sum<V: Simd>(
        &mut self,
        table: &ScoreTable,
        tape: &Tape,
        ranks: Range<u64>,
        width: u64,
        anchor: Anchor,
    ) -> ScoreSeries {
        let (lags, origin) = (table.lags, tape.owned.start - table.lags);
        let blocks = (ranks.start - tape.earlier.len() as u64) / width..ranks.end.div_ceil(width);
        self.bounds.clear();
        self.bounds.push(0);
        self.bounds
            .extend((blocks.start + 1..blocks.end).map(|block| {
                match (block * width).checked_sub(ranks.start) {
                    Some(row) => tape.slot(row as usize) - origin,
                    None => tape.earlier[(ranks.start - block * width - 1) as usize] - origin,
                }
            }));
        self.bounds.push(tape.owned.end - origin);

        let mut series = ScoreSeries::zeros(table.parameters(), blocks);
        let codes = &tape.codes[origin..tape.owned.end];
        self.count_pairs(codes, lags, anchor, &mut series);
        if table.limit > 1 {
            self.add_listed(table, codes, anchor, &mut series);
        }
        if tape.largest >= table.limit {
            let blocks = &mut self.cells;
            for (block, bounds) in self.bounds.windows(2).enumerate() {
                blocks[bounds[0]..bounds[1]].fill(block as u32);
            }
            self.unlisted.clear();
            tape.for_each_wide_pair(table.limit, lags, |slot, lag| {
                if lag > 0 {
                    let block = blocks[slot - anchor.behind(lag) - origin] as usize;
                    let codes = [tape.codes[slot - lag], tape.codes[slot]];
                    self.unlisted.push(Unlisted {
                        codes,
                        lag,
                        times: 1.0,
                        block,
                    });
                }
            });
            table.add_unlisted::<V>(&self.unlisted, &mut series);
        }
        series
    }

    #[inline(always)]
    fn count_pairs(
        &mut self,
        codes: &[u32],
        lags: usize,
        anchor: Anchor,
        series: &mut ScoreSeries,
    ) {
        let pairs = &mut self.cells;
        pairs.clear();
        pairs.resize(codes.len(), 0);
        // Away from the ends of an unbroken tape, every slot anchors one pair at each lag.
        let unbroken =
            codes.len() > 4 * lags && codes[lags..].iter().copied().min() != Some(MISSING);
        let seconds = if unbroken {
            [lags..3 * lags, codes.len() - lags..codes.len()]
        } else {
            [lags..codes.len(), 0..0]
        };
        for lag in 1..lags + 1 {
            for seconds in seconds.iter().filter(|seconds| !seconds.is_empty()) {
                let members = codes[seconds.start - lag..]
                    .iter()
                    .zip(&codes[seconds.clone()]);
                for (pairs, (&a, &b)) in pairs[seconds.start - anchor.behind(lag)..]
                    .iter_mut()
                    .zip(members)
                {
                    *pairs += u32::from(a.min(b) != MISSING);
                }
            }
        }
        if unbroken {
            pairs[2 * lags..codes.len() - lags].fill(lags as u32);
        }
        let column = series.parameters();
        for (block, sums) in self.bounds.windows(2).zip(series.rows_mut()) {
            sums[column] = f64::from(pairs[block[0]..block[1]].iter().sum::<u32>());
        }
    }

    #[inline(always)]
    fn add_listed(
        &mut self,
        table: &ScoreTable,
        codes: &[u32],
        anchor: Anchor,
        series: &mut ScoreSeries,
    ) {
        let (lags, xi) = (table.lags, table.alphabet.classes());
        self.codes.clear();
        self.codes.extend(
            codes
                .iter()
                .map(|&code| if code < table.limit { code } else { MISSING }),
        );
        self.rows.clear();
        self.rows.extend(
            self.codes
                .iter()
                .map(|&code| WORDS * cell(MISSING, code) as u32),
        );
        self.classes.clear();
        if xi > 1 {
            self.classes
                .extend(self.codes.iter().map(|&code| table.classes[code as usize]));
        }
        let Self {
            bounds,
            codes,
            rows,
            classes,
            cells,
            totals,
            ..
        } = self;
        let mut by_site = [(); 2].map(|()| vec![0.0; classes.len()]);
        totals.clear();
        totals.resize(bounds.len() - 1, [0.0; 4]);
        for lag in 1..lags + 1 {
            let anchors = lags - anchor.behind(lag)..codes.len() - anchor.behind(lag);
            cells[..anchors.start].fill(0);
            cells[anchors.end..].fill(0);
            let firsts = codes[lags - lag..].iter().zip(&rows[lags - lag..]);
            let seconds = codes[lags..].iter().zip(&rows[lags..]);
            for (cell, (first, second)) in
                cells[anchors.clone()].iter_mut().zip(firsts.zip(seconds))
            {
                // Of the two sums, the one with the higher code's row is the larger.
                *cell = (first.1 + WORDS * second.0).max(second.1 + WORDS * first.0);
            }
            let scores = table.at_lag(lag);
            for ((block, sums), totals) in
                bounds.windows(2).zip(series.rows_mut()).zip(&mut *totals)
            {
                // SAFETY: every cell is 0 or made of two codes below the limit, so in `scores`.
                let total = unsafe { sum_cells(scores, &cells[block[0]..block[1]]) };
                *totals = plus(*totals, total);
                sums[xi + lag] = total[3];
            }
            for (block, sums) in bounds
                .windows(2)
                .zip(series.rows_mut())
                .take_while(|_| xi > 1)
            {
                let (start, end) = (block[0].max(anchors.start), block[1].min(anchors.end));
                let (ahead, behind) = (anchor.behind(lag), lag - anchor.behind(lag));
                // A site's scores wait for those of its other pairs, unless it is in another block.
                let inside = (block[0] + behind).clamp(start, end.max(start));
                let inside = inside
                    ..block[1]
                        .saturating_sub(ahead)
                        .clamp(inside, end.max(inside));
                if !inside.is_empty() {
                    let [firsts, seconds] = [inside.start - behind, inside.start + ahead];
                    let members = codes[firsts..].iter().zip(&codes[seconds..]);
                    let [of_firsts, of_seconds] = &mut by_site;
                    let owed = of_firsts[firsts..]
                        .iter_mut()
                        .zip(&mut of_seconds[seconds..]);
                    for ((&cell, (a, b)), (first, second)) in
                        cells[inside.clone()].iter().zip(members).zip(owed)
                    {
                        let score = &scores[(cell / WORDS) as usize];
                        *first += score[usize::from(a > b)];
                        *second += score[usize::from(a <= b)];
                    }
                }
                for slot in (start..inside.start).chain(inside.end..end) {
                    let (first, second, score) = (
                        slot - behind,
                        slot + ahead,
                        &scores[(cells[slot] / WORDS) as usize],
                    );
                    sums[usize::from(classes[first])] +=
                        score[usize::from(codes[first] > codes[second])];
                    sums[usize::from(classes[second])] +=
                        score[usize::from(codes[first] <= codes[second])];
                }
            }
        }
        for (block, sums) in bounds
            .windows(2)
            .zip(series.rows_mut())
            .take_while(|_| xi > 1)
        {
            for slot in block[0]..block[1] {
                sums[usize::from(classes[slot])] += by_site[0][slot] + by_site[1][slot];
            }
        }
        for (sums, total) in series.rows_mut().zip(totals) {
            sums[xi] = total[2];
            if xi == 1 {
                sums[0] = total[0] + total[1];
            }
        }
    }
}

#[inline(always)]
fn plus(first: Score, second: Score) -> Score {
    [
        first[0] + second[0],
        first[1] + second[1],
        first[2] + second[2],
        first[3] + second[3],
    ]
}

/// # Safety
/// Every cell must index `scores`. Checking that here would cost as much as the sum.
#[inline(always)]
unsafe fn sum_cells(scores: &[Score], cells: &[u32]) -> Score {
    debug_assert!(
        cells
            .iter()
            .all(|&cell| ((cell / WORDS) as usize) < scores.len())
    );
    let score = |cell: u32| unsafe {
        scores
            .as_ptr()
            .cast::<f64>()
            .add(cell as usize)
            .cast::<Score>()
            .read()
    };
    let four = |[a, b, c, d]: [u32; 4]| plus(plus(score(a), score(b)), plus(score(c), score(d)));
    let eight = |[a, b, c, d, e, f, g, h]: [u32; 8]| plus(four([a, b, c, d]), four([e, f, g, h]));
    if let Ok(cells) = cells.try_into() {
        return eight(cells);
    }
    let (eights, rest) = cells.as_chunks();
    let total = eights
        .iter()
        .fold([0.0; 4], |total, &cells| plus(total, eight(cells)));
    rest.iter()
        .fold(total, |total, &cell| plus(total, score(cell)))
}
