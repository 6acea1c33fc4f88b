//! Counts pairs by comparing a site's whole neighbourhood with one code at a time.
//!
//! Each pair is counted at the site with the higher code, or at the second if they are equal. So a
//! site needs only as many comparisons as its code, and each of them covers 32 lags on both sides.

use super::tally::{cell, stride};
use crate::simd::{Bytes, Simd};

/// The lags in one vector.
pub(super) const SPAN: usize = 32;
/// The codes whose counts are held in registers together.
const CODES: usize = 4;

/// Adds the pairs that the sites in `slots`, all of which have `code`, form with codes up to
/// theirs.
///
/// `bytes` holds the tape's codes, with room for whole vectors on either side of every site.
#[inline(always)]
pub(super) fn count<V: Simd>(
    bytes: &[u8],
    slots: &[u32],
    code: u8,
    lags: usize,
    table: &mut [u32],
) {
    let stride = stride(lags);
    for nearest in (1..lags + 1).step_by(SPAN) {
        // A byte counts to 255.
        for slots in slots.chunks(255) {
            for lowest in (1..=code).step_by(CODES) {
                let (mut partners, mut counts) =
                    ([V::Bytes::splat(0); CODES], [V::Bytes::splat(0); CODES]);
                for (offset, partner) in partners.iter_mut().enumerate() {
                    *partner = V::Bytes::splat(lowest.wrapping_add(offset as u8));
                }
                for &slot in slots {
                    let (behind, ahead) =
                        (slot as usize + 1 - nearest - SPAN, slot as usize + nearest);
                    let around = V::Bytes::load(span(bytes, behind), span(bytes, ahead));
                    for (count, &partner) in counts.iter_mut().zip(&partners) {
                        *count = count.add_equal(around, partner);
                    }
                }
                for (count, partner) in counts.into_iter().zip(lowest..=code) {
                    let first = cell(code.into(), partner.into()) * stride + nearest;
                    let totals = &mut table[first..][..SPAN.min(lags + 1 - nearest)];
                    count.add_folded(partner < code, totals);
                }
            }
        }
    }
}

#[inline(always)]
fn span(bytes: &[u8], start: usize) -> &[u8; SPAN] {
    bytes[start..].first_chunk().expect("the tape is padded")
}
