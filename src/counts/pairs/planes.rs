//! Counts pairs of common codes with bit planes.
//!
//! A code's plane has one bit for each slot of the tape. The pairs of two codes at a lag are the
//! bits that the union of their planes shares with itself shifted, less each code's pairs with
//! itself.

use std::ops::Range;

use super::tally::{cell, stride};
use crate::counts::tape::Tape;
use crate::simd::{Bits, Simd, prefetch};

/// Buffers that are kept from tape to tape.
#[derive(Default)]
pub(super) struct Planes {
    bits: Vec<u64>,
    /// For each plane and lag, its pairs with itself; then the last union's.
    shared: Vec<u32>,
}

impl Planes {
    /// Adds to `table` the pairs among codes 1 to `codes` that a tape owns.
    #[inline(always)]
    pub fn count<V: Simd>(
        &mut self,
        bytes: &[u8],
        tape: &Tape,
        codes: u8,
        lags: usize,
        table: &mut [u32],
    ) {
        let (start, mut coming) = (tape.owned.start, tape.coming.clone());
        let (words, stride) = (bytes.len() / 64, stride(lags));
        self.bits.resize(usize::from(codes) * words, 0);
        for (plane, code) in self.bits.chunks_exact_mut(words).zip(1..=codes) {
            for (word, bytes) in plane.iter_mut().zip(bytes.as_chunks().0) {
                *word = V::equal_bytes(bytes, code);
            }
        }
        let plane = |index: usize| &self.bits[index * words..][..words];
        self.shared.resize((usize::from(codes) + 1) * stride, 0);
        let (alone, union) = self.shared.split_at_mut(usize::from(codes) * stride);
        for a in 0..usize::from(codes) {
            for b in (0..a + 1).rev() {
                shared_by_lag::<V::Bits>(plane(a), plane(b), start / 64, union, &mut coming);
                if a == b {
                    alone[a * stride..][..stride].copy_from_slice(union);
                } else {
                    for ((union, first), second) in union
                        .iter_mut()
                        .zip(&alone[a * stride..])
                        .zip(&alone[b * stride..])
                    {
                        *union -= first + second;
                    }
                }
                let totals = &mut table[cell(a as u32 + 1, b as u32 + 1) * stride..];
                for (total, pairs) in totals.iter_mut().zip(&union[..lags + 1]) {
                    *total += pairs;
                }
            }
        }
    }
}

/// For each lag, the bits from word `start` on that the union of two planes shares with itself
/// moved up by that lag.
#[inline(always)]
fn shared_by_lag<B: Bits>(
    first: &[u64],
    second: &[u64],
    start: usize,
    shared: &mut [u32],
    coming: &mut Range<usize>,
) {
    let (eights, rest) = shared.as_chunks_mut::<8>();
    for (group, eight) in eights.iter_mut().enumerate() {
        *eight = shared_from_lag::<B, 8>(first, second, start, 8 * group, coming);
    }
    if !rest.is_empty() {
        rest.copy_from_slice(&shared_from_lag::<B, 4>(
            first,
            second,
            start,
            8 * eights.len(),
            coming,
        ));
    }
}

#[inline(always)]
fn shared_from_lag<B: Bits, const N: usize>(
    first: &[u64],
    second: &[u64],
    start: usize,
    lag: usize,
    coming: &mut Range<usize>,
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
        // This loop leaves the memory idle, which a tape would otherwise wait for.
        for _ in 0..B::WORDS / 2 {
            prefetch(coming.start);
            coming.start = coming.end.min(coming.start + 64);
        }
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
