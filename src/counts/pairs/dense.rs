//! Counts the pairs on a tape into a dense table, by whichever method is cheapest for each code.
//!
//! The lowest codes, which are the commonest, go to [`Planes`]. Sites with higher codes are sorted
//! by code and go to [`neighbours`], or are counted a pair at a time if their code is rare or very
//! high.

use super::neighbours::{self, SPAN};
use super::planes::Planes;
use super::tally::{cell, stride};
use crate::counts::alphabet::MISSING;
use crate::counts::tape::Tape;
use crate::simd::{Bits, Bytes, Simd};

/// Stands, among bytes, for this code and all higher ones.
const HIGH: u8 = u8::MAX;

// Rough costs in cycles: of a pair by itself; of starting and finishing one lag of a union of
// planes; of sorting a site; and of adding one vector of counts to the table.
const PAIR: f64 = 2.5;
const LAG: f64 = 6.0;
const SORT: f64 = 7.0;
const FLUSH: f64 = 12.0;

/// Buffers that are kept from tape to tape.
#[derive(Default)]
pub(in crate::counts) struct DenseCounter {
    bytes: Vec<u8>,
    planes: Planes,
    slots: Vec<u32>,
    sorted: Vec<u32>,
}

impl DenseCounter {
    /// Adds the tape's pairs of codes below `limit` to `table`. Its rows for the missing code take
    /// whatever is to be ignored.
    #[inline(always)]
    pub fn count<V: Simd>(&mut self, tape: &Tape, lags: usize, limit: u32, table: &mut [u32]) {
        let Some(common) = plan::<V>(tape, lags, limit) else {
            for slot in tape.owned.clone() {
                count_behind(tape, slot, lags, limit, limit, table);
            }
            return;
        };
        self.bytes.resize(tape.codes.len() + lags + SPAN, 0);
        let (bytes, padding) = self.bytes.split_at_mut(tape.codes.len());
        padding.fill(0);
        for (byte, &code) in bytes.iter_mut().zip(&tape.codes) {
            *byte = code.min(HIGH.into()) as u8;
        }
        self.planes.count::<V>(bytes, tape, common, lags, table);
        if tape.largest <= common.into() {
            return;
        }
        let ends = self.sort_sites::<V>(tape, common);
        for code in common + 1..=tape.largest.min(limit - 1).min(HIGH.into()) as u8 {
            self.count_code::<V>(tape, &ends, code, lags, limit, table);
        }
        for &slot in &tape.earlier {
            if tape.codes[slot] > common.into() {
                count_ahead(tape, slot, lags, limit, table);
            }
        }
    }

    /// Sorts the owned sites with codes above `common`, and returns where each code's sites end.
    #[inline(always)]
    fn sort_sites<V: Simd>(&mut self, tape: &Tape, common: u8) -> [u32; 256] {
        let bytes = &self.bytes[..tape.codes.len()];
        self.slots.resize(bytes.len() + 64, 0);
        let mut found = 0;
        for (bytes, first) in bytes[tape.owned.start..]
            .as_chunks()
            .0
            .iter()
            .zip((tape.owned.start as u32..).step_by(64))
        {
            let mut above = V::bytes_above(bytes, common);
            let sites = above.count_ones() as usize;
            // Writing four at a time, wanted or not, spares most mispredicted branches.
            for four in self.slots[found..][..64].as_chunks_mut::<4>().0 {
                for slot in four {
                    *slot = first + above.trailing_zeros();
                    above &= above.wrapping_sub(1);
                }
                if above == 0 {
                    break;
                }
            }
            found += sites;
        }
        let mut next = [0u32; 256];
        for &slot in &self.slots[..found] {
            next[usize::from(bytes[slot as usize])] += 1;
        }
        let mut start = 0;
        for sites in &mut next {
            start += std::mem::replace(sites, start);
        }
        self.sorted.resize(found, 0);
        for &slot in &self.slots[..found] {
            let next = &mut next[usize::from(bytes[slot as usize])];
            self.sorted[*next as usize] = slot;
            *next += 1;
        }
        next
    }

    #[inline(always)]
    fn count_code<V: Simd>(
        &self,
        tape: &Tape,
        ends: &[u32; 256],
        code: u8,
        lags: usize,
        limit: u32,
        table: &mut [u32],
    ) {
        let slots =
            &self.sorted[ends[usize::from(code) - 1] as usize..ends[usize::from(code)] as usize];
        let [vector, scalar] = costs::<V>(code, slots.len() as f64, lags);
        if vector < scalar {
            table[cell(code.into(), code.into()) * stride(lags)] += slots.len() as u32;
            neighbours::count::<V>(&self.bytes, slots, code, lags, table);
            return;
        }
        for &slot in slots {
            let code = tape.codes[slot as usize];
            count_behind(
                tape,
                slot as usize,
                lags,
                limit,
                code.saturating_add(1),
                table,
            );
            count_ahead(tape, slot as usize, lags, limit, table);
        }
    }
}

/// The cycles to count the pairs of so many sites by neighbourhoods, and one at a time.
#[inline(always)]
fn costs<V: Simd>(code: u8, sites: f64, lags: usize) -> [f64; 2] {
    let vectors = lags.div_ceil(SPAN) as f64 * f64::from(code);
    let vector = if code == HIGH {
        f64::INFINITY
    } else {
        vectors * (sites * V::Bytes::CYCLES + FLUSH)
    };
    [vector, sites * (2 * lags + 4) as f64 * PAIR]
}

/// How many codes get planes, judging by a sample; `None` if it is cheapest to take every pair
/// alone.
#[inline(always)]
fn plan<V: Simd>(tape: &Tape, lags: usize, limit: u32) -> Option<u8> {
    let codes = &tape.codes[tape.owned.clone()];
    // A step with no factor of 2 or 3 sees every codon position.
    let step = codes.len() / 768 * 6 + 7;
    let mut seen = [0u16; 256];
    for &code in codes.iter().step_by(step) {
        seen[code.min(HIGH.into()) as usize] += 1;
    }
    let slots = codes.len() as f64;
    let union = stride(lags) as f64 * (slots / 512.0 * V::Bits::CYCLES + LAG) + 30.0;
    let mut cheapest = (slots * (lags + 2) as f64 * PAIR, None);
    let mut above = 0.0;
    for code in (0..=tape.largest.min(HIGH.into()) as u8).rev() {
        let planes = f64::from(code);
        let cost = above + union * planes * (planes + 1.0) / 2.0;
        if cost < cheapest.0 && u32::from(code) < limit && code < HIGH {
            cheapest = (cost, Some(code));
        }
        let sites = f64::from(seen[usize::from(code)]) * step as f64;
        let [vector, scalar] = costs::<V>(code, sites, lags);
        above += sites * SORT + vector.min(scalar);
    }
    cheapest.1
}

/// Counts the site in `slot`, and its pairs with the sites behind it whose codes are below `below`.
#[inline(always)]
fn count_behind(tape: &Tape, slot: usize, lags: usize, limit: u32, below: u32, table: &mut [u32]) {
    let (code, stride) = (tape.codes[slot], stride(lags));
    if code < limit {
        for (lag, &behind) in tape.codes[slot - lags..slot + 1].iter().rev().enumerate() {
            let pairs = &mut table
                [cell(code, if behind < below { behind } else { MISSING }) * stride + lag];
            *pairs = pairs.wrapping_add(1);
        }
    }
}

/// Counts the owned pairs of the site in `slot` with the sites ahead of it that have lower codes.
#[inline(always)]
fn count_ahead(tape: &Tape, slot: usize, lags: usize, limit: u32, table: &mut [u32]) {
    let (code, stride) = (tape.codes[slot], stride(lags));
    if code < limit {
        for lag in tape.lags_ahead(slot, lags) {
            let ahead = tape.codes[slot + lag];
            let pairs =
                &mut table[cell(code, if ahead < code { ahead } else { MISSING }) * stride + lag];
            *pairs = pairs.wrapping_add(1);
        }
    }
}
