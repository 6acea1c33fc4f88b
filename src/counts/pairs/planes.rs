//! Counts the pairs on a tape with bit planes.
//!
//! Each common code gets a plane, with one bit for each slot. The pairs of two codes at a lag are the
//! bits that the union of their planes shares with itself shifted, less each code's pairs with
//! itself. The commonest code needs no plane, since its pairs follow from the margins. Sites with
//! rare codes are counted one at a time.

use super::tally::{cell, stride};
use crate::counts::tape::Tape;
use crate::simd::{Bits, Simd};

/// Rough cycles to count one pair by itself, and to start and finish one lag of a union.
const PAIR_CYCLES: f64 = 2.5;
const LAG_CYCLES: f64 = 6.0;

/// Buffers that are kept from tape to tape.
#[derive(Default)]
pub(in crate::counts) struct Planes {
    /// The commonest code, then those with planes. Empty if every site is counted by itself.
    common: Vec<u8>,
    /// The planes, then one of the rare sites.
    bits: Vec<u64>,
    rare_slots: Vec<usize>,
    /// 1 for each code that a rare site has, and 0 for the rest.
    rare_codes: Vec<u32>,
    /// For each common code and lag, its appearances in pairs that have yet to be counted.
    unpaired: Vec<u32>,
    /// For each plane and lag, its pairs with itself; then the last union's.
    shared: Vec<u32>,
}

// Intermediate sums go below zero, so all arithmetic on the table wraps.
#[inline(always)]
fn add(totals: &mut [u32], more: &[u32]) {
    for (total, more) in totals.iter_mut().zip(more) {
        *total = total.wrapping_add(*more);
    }
}

#[inline(always)]
fn subtract(totals: &mut [u32], less: &[u32]) {
    for (total, less) in totals.iter_mut().zip(less) {
        *total = total.wrapping_sub(*less);
    }
}

#[inline(always)]
fn row(table: &mut [u32], index: usize, stride: usize) -> &mut [u32] {
    &mut table[index * stride..][..stride]
}

impl Planes {
    /// Adds the tape's pairs to `table`, with every code from `limit` up counted as `limit`.
    #[inline(always)]
    pub fn count<V: Simd>(&mut self, tape: &Tape, lags: usize, limit: u32, table: &mut [u32]) {
        self.choose(tape, lags, limit, V::Bits::CYCLES);
        if self.common.is_empty() {
            for slot in tape.owned.clone() {
                count_behind(tape, slot, lags, limit, table);
            }
            return;
        }
        self.fill::<V>(tape);
        self.find_margins(tape, lags);
        self.count_rare(tape, lags, limit, table);
        self.count_common::<V>(tape, lags, table);
    }

    /// Picks the common codes that make counting cheapest, judging by a sample of the tape.
    fn choose(&mut self, tape: &Tape, lags: usize, limit: u32, cycles: f64) {
        let codes = &tape.codes[tape.owned.clone()];
        // A step with no factor of 2 or 3 sees every codon position.
        let step = if codes.len() < 4096 {
            7
        } else {
            codes.len() / 3072 * 6 + 1
        };
        let mut seen = [0u16; 256];
        for &code in codes.iter().step_by(step) {
            seen[code.min(255) as usize] += 1;
        }
        let candidates = 0..limit.min(tape.largest + 1).min(255) as u8;
        self.common.clear();
        self.common
            .extend(candidates.filter(|&code| seen[usize::from(code)] > 0));
        self.common
            .sort_unstable_by_key(|&code| std::cmp::Reverse(seen[usize::from(code)]));

        let (slots, sample) = (codes.len() as f64, codes.len().div_ceil(step) as f64);
        let union = stride(lags) as f64 * (slots / 512.0 * cycles + LAG_CYCLES) + 30.0;
        let rare_site = (2 * lags + 8) as f64 * PAIR_CYCLES;
        let mut cheapest = (slots * (lags + 2) as f64 * PAIR_CYCLES, 0);
        let mut rare = sample;
        for (planes, &code) in self.common.iter().enumerate() {
            rare -= f64::from(seen[usize::from(code)]);
            let unions = (planes * (planes + 1) / 2) as f64;
            let cost = unions * union + rare / sample * slots * rare_site;
            if cost < cheapest.0 {
                cheapest = (cost, planes + 1);
            }
        }
        self.common.truncate(cheapest.1);
    }

    #[inline(always)]
    fn fill<V: Simd>(&mut self, tape: &Tape) {
        let words = tape.codes.len() / 64;
        self.bits.resize(self.common.len() * words, 0);
        let (planes, rare) = self.bits.split_at_mut((self.common.len() - 1) * words);
        for (word, codes) in tape.codes.as_chunks::<64>().0.iter().enumerate() {
            let mut bytes = [0; 64];
            for (byte, &code) in bytes.iter_mut().zip(codes) {
                *byte = code.min(255) as u8;
            }
            let mut common = V::equal_bytes(&bytes, self.common[0]);
            for (plane, &code) in self.common[1..].iter().enumerate() {
                let equal = V::equal_bytes(&bytes, code);
                planes[plane * words + word] = equal;
                common |= equal;
            }
            rare[word] = !common;
        }
        // The padding holds the code for missing, and is no part of the tape.
        let (last, used) = (tape.owned.end / 64, tape.owned.end % 64);
        for plane in self.bits.chunks_exact_mut(words) {
            if let Some((partial, rest)) = plane[last..].split_first_mut() {
                *partial &= (1 << used) - 1;
                rest.fill(0);
            }
        }
    }

    /// Starts `unpaired` at how often each common code is the first or second site of a pair.
    #[inline(always)]
    fn find_margins(&mut self, tape: &Tape, lags: usize) {
        let (words, stride) = (tape.codes.len() / 64, stride(lags));
        self.unpaired.clear();
        self.unpaired.resize(self.common.len() * stride, 0);
        let mut commonest = tape.owned.len() as u32;
        for (index, plane) in self.bits.chunks_exact(words).enumerate() {
            let owned: u32 = plane[tape.owned.start / 64..]
                .iter()
                .map(|word| word.count_ones())
                .sum();
            commonest -= owned;
            if let Some(sites) = self.unpaired.get_mut((index + 1) * stride) {
                *sites = 2 * owned;
            }
        }
        self.unpaired[0] = 2 * commonest;
        for (margins, &code) in self.unpaired.chunks_exact_mut(stride).zip(&self.common) {
            let is_code = |slot: usize| u32::from(tape.codes[slot] == u32::from(code));
            for lag in 1..lags + 1 {
                margins[lag] = margins[lag - 1] + is_code(tape.owned.start - lag)
                    - is_code(tape.owned.end - lag);
            }
        }
    }

    /// Counts every pair that has a rare site, and takes those pairs out of the margins.
    #[inline(always)]
    fn count_rare(&mut self, tape: &Tape, lags: usize, limit: u32, table: &mut [u32]) {
        let (words, stride) = (tape.codes.len() / 64, stride(lags));
        let rare = &self.bits[self.bits.len() - words..];
        let first = tape.owned.start - lags;
        self.rare_slots.clear();
        for (word, &bits) in rare.iter().enumerate().skip(first / 64) {
            let mut bits = if word == first / 64 {
                bits >> (first % 64) << (first % 64)
            } else {
                bits
            };
            while bits != 0 {
                self.rare_slots
                    .push(64 * word + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
        self.rare_codes.clear();
        self.rare_codes
            .resize(tape.largest.min(limit) as usize + 1, 0);
        for &slot in &self.rare_slots {
            self.rare_codes[tape.codes[slot].min(limit) as usize] = 1;
        }

        // What the rare sites take from a margin is the growth of their cells with that code.
        for before in [true, false] {
            for code in (0..)
                .zip(&self.rare_codes)
                .filter(|(_, present)| **present == 1)
            {
                for (unpaired, &common) in self.unpaired.chunks_exact_mut(stride).zip(&self.common)
                {
                    let pairs = row(table, cell(code.0, common.into()), stride);
                    if before {
                        add(unpaired, pairs)
                    } else {
                        subtract(unpaired, pairs)
                    }
                }
            }
            if !before {
                break;
            }
            for &slot in &self.rare_slots {
                if slot >= tape.owned.start {
                    count_behind(tape, slot, lags, limit, table);
                }
                let code = tape.codes[slot].min(limit);
                for lag in tape.lags_ahead(slot, lags) {
                    // A rare site ahead counts this pair itself.
                    let ahead = tape.codes[slot + lag].min(limit);
                    let pairs = &mut table[cell(code, ahead) * stride + lag];
                    *pairs = pairs.wrapping_add(1 - self.rare_codes[ahead as usize]);
                }
            }
        }
    }

    #[inline(always)]
    fn count_common<V: Simd>(&mut self, tape: &Tape, lags: usize, table: &mut [u32]) {
        let (words, stride) = (tape.codes.len() / 64, stride(lags));
        let planes = self.common.len() - 1;
        let plane = |index: usize| &self.bits[index * words..][..words];
        let code = |plane: usize| u32::from(self.common[plane + 1]);
        self.shared.resize((planes + 1) * stride, 0);
        let (alone, union) = self.shared.split_at_mut(planes * stride);
        let (of_commonest, unpaired) = self.unpaired.split_at_mut(stride);
        for a in 0..planes {
            for b in (0..a + 1).rev() {
                shared_by_lag::<V::Bits>(plane(a), plane(b), tape.owned.start / 64, union);
                if a == b {
                    row(alone, a, stride).copy_from_slice(union);
                } else {
                    subtract(union, row(alone, a, stride));
                    subtract(union, row(alone, b, stride));
                }
                add(row(table, cell(code(a), code(b)), stride), union);
                subtract(row(unpaired, a, stride), union);
                subtract(row(unpaired, b, stride), union);
            }
        }
        let commonest = u32::from(self.common[0]);
        for a in 0..planes {
            add(
                row(table, cell(code(a), commonest), stride),
                row(unpaired, a, stride),
            );
            subtract(of_commonest, row(unpaired, a, stride));
        }
        of_commonest
            .iter_mut()
            .for_each(|appearances| *appearances /= 2);
        add(row(table, cell(commonest, commonest), stride), of_commonest);
    }
}

/// Counts the site in `slot`, and its pair with each site behind it.
#[inline(always)]
fn count_behind(tape: &Tape, slot: usize, lags: usize, limit: u32, table: &mut [u32]) {
    let (code, stride) = (tape.codes[slot].min(limit), stride(lags));
    for (lag, &behind) in tape.codes[slot - lags..slot + 1].iter().rev().enumerate() {
        let pairs = &mut table[cell(code, behind.min(limit)) * stride + lag];
        *pairs = pairs.wrapping_add(1);
    }
}

/// For each lag, the bits from word `start` on that the union of two planes shares with itself
/// moved up by that lag.
#[inline(always)]
fn shared_by_lag<B: Bits>(first: &[u64], second: &[u64], start: usize, shared: &mut [u32]) {
    let (eights, rest) = shared.as_chunks_mut::<8>();
    for (group, eight) in eights.iter_mut().enumerate() {
        *eight = shared_from_lag::<B, 8>(first, second, start, 8 * group);
    }
    if !rest.is_empty() {
        rest.copy_from_slice(&shared_from_lag::<B, 4>(
            first,
            second,
            start,
            8 * eights.len(),
        ));
    }
}

#[inline(always)]
fn shared_from_lag<B: Bits, const N: usize>(
    first: &[u64],
    second: &[u64],
    start: usize,
    lag: usize,
) -> [u32; N] {
    let (mut sums, mut shifts) = ([B::splat(0); N], [B::splat(0); N]);
    for (offset, shift) in shifts.iter_mut().enumerate() {
        *shift = B::splat(((lag + offset) % 64) as u64);
    }
    let from = |back: usize| {
        let first = first[start - back..].chunks_exact(B::WORDS);
        first.zip(second[start - back..].chunks_exact(B::WORDS))
    };
    for ((here, behind), below) in from(0).zip(from(lag / 64)).zip(from(lag / 64 + 1)) {
        let here = B::union(here.0, here.1);
        let (behind, below) = (B::union(behind.0, behind.1), B::union(below.0, below.1));
        for (sum, &shift) in sums.iter_mut().zip(&shifts) {
            *sum = sum.add_shared(here, behind.shifted(below, shift));
        }
    }
    let mut shared = [0; N];
    for (shared, sum) in shared.iter_mut().zip(sums) {
        *shared = sum.total() as u32;
    }
    shared
}
