//! The score of any pair at the fitted parameters, and its sums over blocks.

use std::ops::Range;
use std::sync::Arc;

use crate::counts::alphabet::MISSING;
use crate::counts::cells::{Row, Targets};
use crate::counts::likelihood::Point;
use crate::counts::pairs::{Tally, cell, stride};
use crate::counts::tape::Tape;
use crate::counts::{Alphabet, Likelihood};
use crate::inference::ScoreSeries;
use crate::simd::{LANES, Simd};

/// A pair's score for the mean at its lower code, the mean at its higher code, xi and rho.
type Score = [f64; 4];

#[inline(always)]
fn plus(first: Score, second: Score) -> Score {
    [
        first[0] + second[0],
        first[1] + second[1],
        first[2] + second[2],
        first[3] + second[3],
    ]
}

/// Which of its sites, or what between them, decides the block of a pair.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::counts) enum Anchor {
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

/// A pair whose score is not in the table, and the block that it is owed to.
struct Unlisted {
    codes: [u32; 2],
    lag: usize,
    times: f64,
    block: usize,
}

/// Buffers that are kept from tape to tape.
#[derive(Default)]
pub(in crate::counts) struct Buffers {
    /// Where each block starts on the tape, counted from `lags` before its first owned slot.
    bounds: Vec<usize>,
    entries: Vec<u32>,
    pairs: Vec<u32>,
    classes: Vec<u8>,
    unlisted: Vec<Unlisted>,
}

/// Scores by cell and lag for codes below a limit, and the means to compute the rest.
pub(in crate::counts) struct ScoreTable {
    pub alphabet: Arc<Alphabet>,
    pub lags: usize,
    point: Point,
    limit: u32,
    /// The entries for a cell. It is odd, so that the entries for one lag use all of the cache.
    stride: usize,
    scores: Vec<Score>,
    /// The class of each code below the limit.
    classes: Vec<u8>,
}

impl ScoreTable {
    #[inline(always)]
    pub fn new<V: Simd>(likelihood: &Likelihood, parameters: &[f64], limit: u32) -> Self {
        let (cells, alphabet) = (&likelihood.cells, &likelihood.cells.alphabet);
        let largest = cells
            .sites
            .iter()
            .map(|site| alphabet.code(site.strata()[0], site.counts()[0]))
            .max();
        let limit = limit.min(largest.unwrap_or(MISSING) + 1);
        let (point, stride) = (likelihood.point(parameters, 0), cells.lags() | 1);
        let mut scores = vec![[0.0; 4]; cell(0, limit) * stride];
        for bundle in if limit > 1 && !cells.independent() {
            &cells.bundles[..]
        } else {
            &[]
        } {
            let coupling = point.couple::<V>(&bundle.targets, &bundle.exposures);
            for row in &cells.rows[bundle.rows.clone()] {
                let [first, second, xi, rho] = point.score(&coupling, row);
                let (first, second, xi, rho) =
                    (first.store(), second.store(), xi.store(), rho.store());
                for lane in 0..LANES {
                    let a = alphabet.code(bundle.strata[0][lane], row.counts[0][lane]);
                    let b = alphabet.code(bundle.strata[1][lane], row.counts[1][lane]);
                    if row.weights[lane] > 0.0 && a.max(b) < limit {
                        let (low, high) = if a <= b {
                            (first[lane], second[lane])
                        } else {
                            (second[lane], first[lane])
                        };
                        let lag = usize::from(bundle.targets.lags[lane]);
                        scores[cell(a, b) * stride + lag - 1] = [low, high, xi[lane], rho[lane]];
                    }
                }
            }
        }
        let class = |code: u32| alphabet.strata()[alphabet.decode(code.max(1)).0 as usize].class;
        let classes = (0..limit).map(class).collect();
        Self {
            alphabet: Arc::clone(alphabet),
            lags: cells.lags(),
            point,
            limit,
            stride,
            scores,
            classes,
        }
    }

    pub fn parameters(&self) -> usize {
        self.alphabet.classes() + 1 + self.lags
    }

    /// Sums the scores in the tables of consecutive blocks, the first of which is number `first`.
    #[inline(always)]
    pub fn sum_tables<V: Simd>(&self, tallies: &[Tally], first: u64) -> ScoreSeries {
        let (xi, parameters) = (self.alphabet.classes(), self.parameters());
        let mut series = ScoreSeries::zeros(parameters, first..first + tallies.len() as u64);
        let mut unlisted = Vec::new();
        for ((block, tally), sums) in tallies.iter().enumerate().zip(series.rows_mut()) {
            let mut rows = tally.dense().chunks_exact(stride(self.lags)).enumerate();
            let codes =
                (0..self.limit as usize).flat_map(|high| (0..high + 1).map(move |low| (low, high)));
            for ((low, high), (cell, times)) in codes.zip(&mut rows) {
                let times = &times[1..self.lags + 1];
                let pairs: u64 = times.iter().map(|&times| u64::from(times)).sum();
                if low == MISSING as usize || pairs == 0 {
                    continue;
                }
                let mut total = [0.0; 4];
                let scores = &self.scores[cell * self.stride..];
                for ((&times, score), rho) in times.iter().zip(scores).zip(&mut sums[xi + 1..]) {
                    let weighted = score.map(|score| score * f64::from(times));
                    total = plus(total, weighted);
                    *rho += weighted[3];
                }
                sums[usize::from(self.classes[low])] += total[0];
                sums[usize::from(self.classes[high])] += total[1];
                sums[xi] += total[2];
                sums[parameters] += pairs as f64;
            }
            for (lag, list) in tally.wide.iter().enumerate().skip(1) {
                sums[parameters] += list.iter().map(|pair| f64::from(pair.times)).sum::<f64>();
                unlisted.extend(list.iter().map(|pair| Unlisted {
                    codes: pair.codes,
                    lag,
                    times: pair.times.into(),
                    block,
                }));
            }
        }
        self.add_unlisted::<V>(&unlisted, &mut series);
        series
    }

    /// Sums the scores of a tape's pairs by blocks of `width` sites. `ranks` numbers its rows.
    #[inline(always)]
    pub fn sum_tape<V: Simd>(
        &self,
        tape: &Tape,
        ranks: Range<u64>,
        width: u64,
        anchor: Anchor,
        buffers: &mut Buffers,
    ) -> ScoreSeries {
        let Buffers {
            bounds,
            entries,
            pairs,
            classes,
            unlisted,
        } = buffers;
        let (lags, owned) = (self.lags, tape.owned.len());
        let origin = tape.owned.start - lags;
        let blocks = (ranks.start - tape.earlier.len() as u64) / width..ranks.end.div_ceil(width);
        bounds.clear();
        bounds.push(0);
        bounds.extend((blocks.start + 1..blocks.end).map(|block| {
            match (block * width).checked_sub(ranks.start) {
                Some(row) => tape.slot(row as usize) - origin,
                None => tape.earlier[(ranks.start - block * width - 1) as usize] - origin,
            }
        }));
        bounds.push(lags + owned);

        let (xi, parameters) = (self.alphabet.classes(), self.parameters());
        let mut series = ScoreSeries::zeros(parameters, blocks);
        let codes = &tape.codes[origin..tape.owned.end];
        entries.resize(codes.len(), 0);
        pairs.clear();
        pairs.resize(codes.len(), 0);
        if xi > 1 {
            classes.clear();
            classes.extend(
                codes
                    .iter()
                    .map(|&code| self.classes.get(code as usize).copied().unwrap_or(0)),
            );
        }
        for lag in 1..lags + 1 {
            // Entries are laid at their pairs' anchors. The rest point to a score of zero.
            let anchors = lags - anchor.behind(lag)..codes.len() - anchor.behind(lag);
            entries[..anchors.start].fill(0);
            entries[anchors.end..].fill(0);
            let members = codes[lags - lag..].iter().zip(&codes[lags..]);
            let (limit, stride) = (self.limit, self.stride as u32);
            for ((entry, pairs), (&a, &b)) in entries[anchors.clone()]
                .iter_mut()
                .zip(&mut pairs[anchors.clone()])
                .zip(members)
            {
                *entry = if a.max(b) < limit {
                    cell(a, b) as u32 * stride
                } else {
                    0
                };
                *pairs += u32::from(a.min(b) != MISSING);
            }
            let scores = &self.scores[lag - 1..];
            for (block, sums) in bounds
                .windows(2)
                .zip(series.rows_mut())
                .take_while(|_| limit > 1)
            {
                let total = sum_entries(scores, &entries[block[0]..block[1]]);
                sums[xi] += total[2];
                sums[xi + lag] = total[3];
                if xi == 1 {
                    sums[0] += total[0] + total[1];
                    continue;
                }
                for slot in block[0].max(anchors.start)..block[1].min(anchors.end) {
                    let (second, score) =
                        (slot + anchor.behind(lag), &scores[entries[slot] as usize]);
                    let first_is_high = codes[second - lag] > codes[second];
                    sums[usize::from(classes[second - lag])] += score[usize::from(first_is_high)];
                    sums[usize::from(classes[second])] += score[usize::from(!first_is_high)];
                }
            }
        }
        for (block, sums) in bounds.windows(2).zip(series.rows_mut()) {
            sums[parameters] = f64::from(pairs[block[0]..block[1]].iter().sum::<u32>());
        }

        if tape.largest >= self.limit {
            // The counts of pairs are spent, so their buffer can hold each slot's block.
            for (block, bounds) in bounds.windows(2).enumerate() {
                pairs[bounds[0]..bounds[1]].fill(block as u32);
            }
            unlisted.clear();
            tape.for_each_wide_pair(self.limit, lags, |slot, lag| {
                if lag > 0 {
                    let block = pairs[slot - anchor.behind(lag) - origin] as usize;
                    unlisted.push(Unlisted {
                        codes: [tape.codes[slot - lag], tape.codes[slot]],
                        lag,
                        times: 1.0,
                        block,
                    });
                }
            });
            self.add_unlisted::<V>(unlisted, &mut series);
        }
        series
    }

    #[inline(always)]
    fn add_unlisted<V: Simd>(&self, unlisted: &[Unlisted], series: &mut ScoreSeries) {
        let xi = self.alphabet.classes();
        let largest_count = self.point.rising.steps.len() as u32 - 1;
        for pairs in unlisted.chunks(LANES) {
            let (mut targets, mut exposures, mut row) =
                (Targets::default(), [[0.0; LANES]; 2], Row::default());
            for (lane, pair) in pairs.iter().enumerate() {
                targets.lags[lane] = pair.lag as u16;
                for (side, &code) in pair.codes.iter().enumerate() {
                    let (stratum, count) = self.alphabet.decode(code);
                    let stratum = self.alphabet.strata()[stratum as usize];
                    (targets.classes[side][lane], exposures[side][lane]) =
                        (stratum.class, stratum.exposure);
                    // Only a source that changed between passes has a larger count than it had.
                    row.counts[side][lane] = count.min(largest_count);
                }
                row.last_term = row
                    .last_term
                    .max(row.counts[0][lane].min(row.counts[1][lane]));
            }
            let [first, second, by_xi, rho] = self
                .point
                .score(&self.point.couple::<V>(&targets, &exposures), &row);
            let scores = [first.store(), second.store(), by_xi.store(), rho.store()];
            for (lane, pair) in pairs.iter().enumerate() {
                let sums = series.row_mut(pair.block);
                let columns = [
                    targets.classes[0][lane].into(),
                    targets.classes[1][lane].into(),
                    xi,
                    xi + pair.lag,
                ];
                for (column, score) in columns.into_iter().zip(&scores) {
                    sums[column] += pair.times * score[lane];
                }
            }
        }
    }
}

#[inline(always)]
fn sum_entries(scores: &[Score], entries: &[u32]) -> Score {
    let score = |entry: u32| scores[entry as usize];
    let four = |[a, b, c, d]: [u32; 4]| plus(plus(score(a), score(b)), plus(score(c), score(d)));
    if let Ok(entries) = entries.try_into() {
        return four(entries);
    }
    let (fours, rest) = entries.as_chunks();
    let total = fours
        .iter()
        .fold([0.0; 4], |total, &entries| plus(total, four(entries)));
    rest.iter()
        .fold(total, |total, &entry| plus(total, score(entry)))
}
