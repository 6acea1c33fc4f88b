//! Scores summed from the tables of blocks.

use super::table::{ScoreTable, Unlisted};
use crate::counts::alphabet::MISSING;
use crate::counts::pairs::{Tally, cell, stride};
use crate::inference::ScoreSeries;
use crate::simd::{LANES, Simd};

/// A [`ScoreTable`] laid out as tallies are, with lags in the lanes.
pub(super) struct BlockScorer {
    table: ScoreTable,
    /// By cell and group of lags, each of the four scores.
    scores: Vec<[[f64; LANES]; 4]>,
}

impl BlockScorer {
    pub fn new(table: ScoreTable) -> Self {
        let groups = (table.lags + 1).div_ceil(LANES);
        let mut scores = vec![[[0.0; LANES]; 4]; cell(0, table.limit) * groups];
        for lag in 1..=table.lags {
            for (cell, score) in table.at_lag(lag).iter().enumerate() {
                for (lanes, &score) in scores[cell * groups + lag / LANES].iter_mut().zip(score) {
                    lanes[lag % LANES] = score;
                }
            }
        }
        Self { table, scores }
    }

    /// Sums the scores of consecutive blocks, the first of which is number `first`.
    #[inline(always)]
    pub fn sum<V: Simd>(&self, tallies: &[Tally], first: u64) -> ScoreSeries {
        let table = &self.table;
        let (xi, parameters, lags) = (table.alphabet.classes(), table.parameters(), table.lags);
        let groups = (lags + 1).div_ceil(LANES);
        let mut series = ScoreSeries::zeros(parameters, first..first + tallies.len() as u64);
        let mut unlisted = Vec::new();
        let mut totals = vec![[0.0; LANES]; xi + 1 + groups];
        for ((block, tally), sums) in tallies.iter().enumerate().zip(series.rows_mut()) {
            totals.fill([0.0; LANES]);
            let (heads, rho) = totals.split_at_mut(xi + 1);
            let mut pairs = 0;
            let codes = (0..table.limit as usize)
                .flat_map(|high| (0..high + 1).map(move |low| (low, high)));
            let rows = tally
                .dense()
                .chunks_exact(stride(lags))
                .zip(self.scores.chunks_exact(groups));
            for ((low, high), (times, scores)) in codes.zip(rows) {
                let in_cell =
                    times.iter().map(|&times| u64::from(times)).sum::<u64>() - u64::from(times[0]);
                if low == MISSING as usize || in_cell == 0 {
                    continue;
                }
                pairs += in_cell;
                let (eights, rest) = times.as_chunks::<LANES>();
                let mut last = [0; LANES];
                if let Some(four) = rest.first_chunk::<4>() {
                    last[..4].copy_from_slice(four);
                }
                let mut total = [V::zero(); 3];
                for ((times, scores), rho) in
                    eights.iter().chain([&last]).zip(scores).zip(&mut *rho)
                {
                    let times = V::convert(*times);
                    for (total, &scores) in total.iter_mut().zip(scores) {
                        *total = *total + V::load(scores) * times;
                    }
                    *rho = (V::load(*rho) + V::load(scores[3]) * times).store();
                }
                for (total, index) in total.into_iter().zip([
                    table.classes[low].into(),
                    table.classes[high].into(),
                    xi,
                ]) {
                    heads[index] = (V::load(heads[index]) + total).store();
                }
            }
            for (sum, &head) in sums.iter_mut().zip(&*heads) {
                *sum = V::load(head).sum();
            }
            sums[xi + 1..parameters].copy_from_slice(&rho.as_flattened()[1..lags + 1]);
            for (lag, list) in tally.wide.iter().enumerate().skip(1) {
                pairs += list.iter().map(|pair| u64::from(pair.times)).sum::<u64>();
                unlisted.extend(list.iter().map(|pair| Unlisted {
                    codes: pair.codes,
                    lag,
                    times: pair.times.into(),
                    block,
                }));
            }
            sums[parameters] = pairs as f64;
        }
        table.add_unlisted::<V>(&unlisted, &mut series);
        series
    }
}
