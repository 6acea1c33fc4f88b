//! AVX-512. Every `unsafe` block here relies on being reached only through [`run`].

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Bits, Bytes, LANES, Simd};

pub(super) fn detected() -> bool {
    super::avx2::detected()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("avx512vpopcntdq")
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi2,avx512vpopcntdq")]
#[inline(never)]
pub(crate) fn run<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

#[derive(Clone, Copy)]
pub(crate) struct Avx512(__m512d);

macro_rules! whole {
    ($function:expr, $first:expr, $second:expr) => {
        Avx512(unsafe { $function($first.0, $second.0) })
    };
}
operators!(
    Avx512,
    whole,
    _mm512_add_pd,
    _mm512_sub_pd,
    _mm512_mul_pd,
    _mm512_div_pd
);

impl Simd for Avx512 {
    type Bits = Words;
    type Bytes = Words;
    const BY_CODE: bool = false;

    #[inline(always)]
    fn outlined<R>(part: impl FnOnce() -> R) -> R {
        unsafe { run(part) }
    }

    #[inline(always)]
    fn load(values: [f64; LANES]) -> Self {
        Self(unsafe { _mm512_loadu_pd(values.as_ptr()) })
    }

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self(unsafe { _mm512_set1_pd(value) })
    }

    #[inline(always)]
    fn convert(values: [u32; LANES]) -> Self {
        Self(unsafe { _mm512_cvtepi32_pd(_mm256_loadu_si256(values.as_ptr().cast())) })
    }

    #[inline(always)]
    fn lookup<const S: usize>(table: &[f64], codes: [u8; LANES]) -> [Self; S] {
        let codes = unsafe { _mm512_cvtepu8_epi64(_mm_cvtsi64_si128(i64::from_le_bytes(codes))) };
        let mut found = [Self::zero(); S];
        for (found, row) in found.iter_mut().zip(table.chunks_exact(table.len() / S)) {
            let rows = row.as_chunks::<LANES>().0;
            unsafe {
                found.0 =
                    _mm512_permutex2var_pd(Self::load(rows[0]).0, codes, Self::load(rows[1]).0);
                if let Some(&third) = rows.get(2) {
                    let late = _mm512_test_epi64_mask(codes, _mm512_set1_epi64(16));
                    found.0 = _mm512_mask_permutexvar_pd(found.0, late, codes, Self::load(third).0);
                }
            }
        }
        found
    }

    #[inline(always)]
    fn store(self) -> [f64; LANES] {
        unsafe { transmute(self.0) }
    }

    #[inline(always)]
    fn if_below(self, bound: Self, then: Self, otherwise: Self) -> Self {
        unsafe {
            let below = _mm512_cmp_pd_mask::<_CMP_LT_OQ>(self.0, bound.0);
            Self(_mm512_mask_blend_pd(below, otherwise.0, then.0))
        }
    }

    #[inline(always)]
    fn any_above(self, bound: Self) -> bool {
        unsafe { _mm512_cmp_pd_mask::<_CMP_GT_OQ>(self.0, bound.0) != 0 }
    }

    #[inline(always)]
    fn split(self) -> (Self, Self) {
        unsafe {
            let significand = _mm512_getmant_pd::<_MM_MANT_NORM_1_2, _MM_MANT_SIGN_ZERO>(self.0);
            (Self(significand), Self(_mm512_getexp_pd(self.0)))
        }
    }

    #[inline(always)]
    fn equal_bytes(bytes: &[u8; 64], value: u8) -> u64 {
        unsafe {
            let bytes = _mm512_loadu_si512(bytes.as_ptr().cast());
            _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(value as i8))
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Words(__m512i);

impl Bits for Words {
    const WORDS: usize = 8;
    const CYCLES: f64 = 2.2;

    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self(unsafe { _mm512_set1_epi64(word as i64) })
    }

    #[inline(always)]
    fn union(first: &[u64], second: &[u64]) -> Self {
        unsafe {
            let first = _mm512_loadu_si512(first[..8].as_ptr().cast());
            let second = _mm512_loadu_si512(second[..8].as_ptr().cast());
            Self(_mm512_or_si512(first, second))
        }
    }

    #[inline(always)]
    fn shifted(self, below: Self, by: Self) -> Self {
        Self(unsafe { _mm512_shldv_epi64(self.0, below.0, by.0) })
    }

    #[inline(always)]
    fn add_shared(self, first: Self, second: Self) -> Self {
        unsafe {
            let shared = _mm512_popcnt_epi64(_mm512_and_si512(first.0, second.0));
            Self(_mm512_add_epi64(self.0, shared))
        }
    }

    #[inline(always)]
    fn total(self) -> u64 {
        unsafe { _mm512_reduce_add_epi64(self.0) as u64 }
    }
}

impl Bytes for Words {
    const CYCLES: f64 = 1.3;

    #[inline(always)]
    fn splat(byte: u8) -> Self {
        Self(unsafe { _mm512_set1_epi8(byte as i8) })
    }

    #[inline(always)]
    fn load(behind: &[u8; 32], ahead: &[u8; 32]) -> Self {
        unsafe {
            let behind = _mm512_castsi256_si512(_mm256_loadu_si256(behind.as_ptr().cast()));
            Self(_mm512_inserti64x4::<1>(
                behind,
                _mm256_loadu_si256(ahead.as_ptr().cast()),
            ))
        }
    }

    #[inline(always)]
    fn store(self) -> [[u8; 32]; 2] {
        unsafe { transmute(self.0) }
    }

    #[inline(always)]
    fn add_equal(self, first: Self, second: Self) -> Self {
        unsafe {
            let equal = _mm512_cmpeq_epi8_mask(first.0, second.0);
            Self(_mm512_mask_add_epi8(
                self.0,
                equal,
                self.0,
                _mm512_set1_epi8(1),
            ))
        }
    }

    #[inline(always)]
    fn add_folded(self, ahead: bool, totals: &mut [u32]) {
        let wanted = ((1u64 << totals.len().min(32)) - 1) as u32;
        // SAFETY: the masks keep the loads and stores within `totals`.
        unsafe {
            let reverse =
                transmute::<[u16; 32], __m512i>(std::array::from_fn(|index| 31 - index as u16));
            let behind = _mm512_permutexvar_epi16(
                reverse,
                _mm512_cvtepu8_epi16(_mm512_castsi512_si256(self.0)),
            );
            let second = _mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64::<1>(self.0));
            let sums =
                _mm512_mask_add_epi16(behind, if ahead { u32::MAX } else { 0 }, behind, second);
            let halves = [
                _mm512_castsi512_si256(sums),
                _mm512_extracti64x4_epi64::<1>(sums),
            ];
            for (half, sums) in halves
                .into_iter()
                .enumerate()
                .take(totals.len().div_ceil(16))
            {
                let (mask, at) = (
                    (wanted >> (16 * half)) as u16,
                    totals.as_mut_ptr().add(16 * half).cast::<i32>(),
                );
                let sums = _mm512_add_epi32(
                    _mm512_maskz_loadu_epi32(mask, at),
                    _mm512_cvtepu16_epi32(sums),
                );
                _mm512_mask_storeu_epi32(at, mask, sums);
            }
        }
    }
}
