//! Vector types, one set for each instruction set, and the choice between them at run time.
//!
//! A kernel is an `#[inline(always)]` function generic over [`Simd`], called through `dispatch!`.
//! Every set has eight lanes of doubles and none fuses a multiply with an add, so all of them give
//! the same bits. The x86 types may be named only by `dispatch!`, which is what makes their
//! intrinsics safe to call.

use std::ops::{Add, Div, Mul, Sub};

/// Implements the arithmetic operators from `$apply`, given each operator's implementation.
macro_rules! operators {
    ($type:ty, $apply:ident, $add:expr, $sub:expr, $mul:expr, $div:expr) => {
        operators!(@one $type, $apply, Add, add, $add);
        operators!(@one $type, $apply, Sub, sub, $sub);
        operators!(@one $type, $apply, Mul, mul, $mul);
        operators!(@one $type, $apply, Div, div, $div);
    };
    (@one $type:ty, $apply:ident, $operator:ident, $method:ident, $function:expr) => {
        impl std::ops::$operator for $type {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                $apply!($function, self, other)
            }
        }
        impl std::ops::$operator<f64> for $type {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                $apply!($function, self, Self::splat(other))
            }
        }
    };
}

/// Calls a kernel, compiled for the instruction set of a [`crate::Compute`]. A constant or type in
/// square brackets after its name is its second generic argument.
macro_rules! dispatch {
    ($compute:expr, $($kernel:ident)::+ $([$size:tt])? ($($argument:expr),* $(,)?)) => {
        match $compute.kernel() {
            // SAFETY: a `Compute` holds only a kernel that this processor can run.
            #[cfg(target_arch = "x86_64")]
            $crate::Kernel::Avx512 => {
                let call = $crate::simd::inlined(
                    #[inline(always)]
                    || $($kernel)::+::<$crate::simd::avx512::Avx512 $(, $size)?>($($argument),*),
                );
                unsafe { $crate::simd::avx512::run(call) }
            }
            #[cfg(target_arch = "x86_64")]
            $crate::Kernel::Avx2 => {
                let call = $crate::simd::inlined(
                    #[inline(always)]
                    || $($kernel)::+::<$crate::simd::avx2::Avx2 $(, $size)?>($($argument),*),
                );
                unsafe { $crate::simd::avx2::run(call) }
            }
            _ => $($kernel)::+::<$crate::simd::portable::Portable $(, $size)?>($($argument),*),
        }
    };
}

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
pub(crate) mod portable;

/// Lets `dispatch!` put an attribute on a closure, which stable Rust allows only on an argument.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn inlined<R, F: FnOnce() -> R>(call: F) -> F {
    call
}

/// An instruction set that the kernels are compiled for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kernel {
    /// Whatever the compiler's target guarantees: SSE2 on x86-64, NEON on Arm.
    Portable,
    /// AVX2.
    Avx2,
    /// AVX-512 with vector population count (Ice Lake, Zen 4 and later).
    Avx512,
}

impl Kernel {
    /// The sets that this processor can run, slowest first.
    pub fn available() -> &'static [Self] {
        #[cfg(target_arch = "x86_64")]
        if avx512::detected() {
            return &[Self::Portable, Self::Avx2, Self::Avx512];
        } else if avx2::detected() {
            return &[Self::Portable, Self::Avx2];
        }
        &[Self::Portable]
    }

    /// The fastest set that this processor can run.
    pub fn best() -> Self {
        let available = Self::available();
        available[available.len() - 1]
    }

    /// The name by which users ask for the set.
    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }
}

pub(crate) const LANES: usize = 8;
const TWO_TO_52: f64 = (1u64 << 52) as f64;

/// A vector in memory, on a cache line of its own.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[repr(align(64))]
pub(crate) struct Line(pub [f64; LANES]);

/// Eight doubles. The type also stands for its instruction set.
pub(crate) trait Simd:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
{
    type Bits: Bits;
    type Bytes: Bytes;
    /// Whether a table for `lookup` has a row for each code, rather than for each state.
    const BY_CODE: bool = true;

    /// Compiles `part` once, for this instruction set, rather than into each kernel that uses it.
    fn outlined<R>(part: impl FnOnce() -> R) -> R;
    fn load(values: [f64; LANES]) -> Self;
    fn store(self) -> [f64; LANES];
    /// `then` in the lanes where `self < bound`, and `otherwise` in the rest.
    fn if_below(self, bound: Self, then: Self, otherwise: Self) -> Self;
    fn any_above(self, bound: Self) -> bool;
    /// The significand in [1, 2) and the binary exponent of a positive, normal number.
    fn split(self) -> (Self, Self);
    /// One bit for each of 64 bytes, set where it equals `value`.
    fn equal_bytes(bytes: &[u8; 64], value: u8) -> u64;

    /// One bit for each of 64 bytes, set where it exceeds `value`.
    #[inline(always)]
    fn bytes_above(bytes: &[u8; 64], value: u8) -> u64 {
        let mut raised = *bytes;
        for byte in &mut raised {
            *byte = value.max(*byte);
        }
        !Self::equal_bytes(&raised, value)
    }

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self::load([value; LANES])
    }

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0.0)
    }

    #[inline(always)]
    fn convert(values: [u32; LANES]) -> Self {
        let mut lanes = [0.0; LANES];
        for (lane, value) in lanes.iter_mut().zip(values) {
            // Counts are far below 2^31, and only the signed conversion is a vector instruction.
            *lane = f64::from(value as i32);
        }
        Self::load(lanes)
    }

    /// For each of `S` states, its entry at each of `codes`. The table has 16 or 24 codes.
    #[inline(always)]
    fn lookup<const S: usize>(table: &[f64], codes: [u8; LANES]) -> [Self; S] {
        let (by_code, mut found) = (table.as_chunks::<S>().0, [Self::zero(); S]);
        for (state, found) in found.iter_mut().enumerate() {
            let mut lanes = [0.0; LANES];
            for (lane, code) in lanes.iter_mut().zip(codes) {
                *lane = by_code[usize::from(code).min(by_code.len() - 1)][state];
            }
            *found = Self::load(lanes);
        }
        found
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.if_below(other, other, self)
    }

    /// 2 to the power of a whole number up to 1023. It is 0 below -1022.
    #[inline(always)]
    fn power_of_two(self) -> Self {
        // Added to 2^52, a small integer lands in the low bits.
        let mut lanes = (self.max(Self::splat(-1023.0)) + (TWO_TO_52 + 1023.0)).store();
        for lane in &mut lanes {
            *lane = f64::from_bits(lane.to_bits() << 52);
        }
        Self::load(lanes)
    }

    /// e^x as 2^n (1 + q), for x up to 700. It returns 2^n and q.
    #[inline(always)]
    fn exp_parts(self) -> (Self, Self) {
        const TAYLOR: [f64; 12] = {
            let mut terms = [0.5; 12];
            let mut k = 1;
            while k < terms.len() {
                terms[k] = terms[k - 1] / (k + 2) as f64;
                k += 1;
            }
            terms
        };
        // ln 2 in two parts, the first so short that its product with n is exact.
        const LN_2: [f64; 2] = [0.693_145_751_953_125, 1.428_606_820_309_417_3e-6];
        let x = self.max(Self::splat(-800.0));
        let n = (x * std::f64::consts::LOG2_E + 1.5 * TWO_TO_52) - 1.5 * TWO_TO_52;
        let rest = x - n * LN_2[0] - n * LN_2[1];
        (
            n.power_of_two(),
            rest + rest * rest * rest.polynomial(TAYLOR),
        )
    }

    #[inline(always)]
    fn exp(self) -> Self {
        let (power, rest) = self.exp_parts();
        power * rest + power
    }

    /// e^x - 1, which keeps its digits near 0.
    #[inline(always)]
    fn exp_m1(self) -> Self {
        let (power, rest) = self.exp_parts();
        power * rest + (power - 1.0)
    }

    #[inline(always)]
    fn negated(self) -> Self {
        Self::zero() - self
    }

    #[inline(always)]
    fn recip(self) -> Self {
        Self::splat(1.0) / self
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        let [a, b, c, d, e, f, g, h] = self.store();
        ((a + e) + (c + g)) + ((b + f) + (d + h))
    }

    /// The polynomial with these coefficients, the constant first.
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: [f64; N]) -> Self {
        // Odd and even terms are summed apart, which halves the chain of dependent steps.
        let (square, mut sums) = (
            self * self,
            [
                Self::splat(coefficients[N - 1]),
                Self::splat(coefficients[N - 2]),
            ],
        );
        for (index, &coefficient) in coefficients[..N - 2].iter().rev().enumerate() {
            sums[index % 2] = sums[index % 2] * square + coefficient;
        }
        sums[(N - 1) % 2] + sums[N % 2] * self
    }

    /// The natural logarithm of a positive, normal number, from ln m = 2 atanh((m-1)/(m+1)).
    #[inline(always)]
    fn ln(self) -> Self {
        const ATANH: [f64; 10] = {
            let mut terms = [0.0; 10];
            let mut k = 0;
            while k < terms.len() {
                terms[k] = 2.0 / (2 * k + 3) as f64;
                k += 1;
            }
            terms
        };
        let (significand, exponent) = self.split();
        let root = Self::splat(std::f64::consts::SQRT_2);
        let exponent = significand.if_below(root, exponent, exponent + 1.0);
        let significand = significand.if_below(root, significand, significand * 0.5);
        let ratio = (significand - 1.0) / (significand + 1.0);
        let square = ratio * ratio;
        exponent * std::f64::consts::LN_2
            + (ratio * 2.0 + ratio * square * square.polynomial(ATANH))
    }
}

/// A vector of 64-bit words, for counting coincidences between strings of bits.
pub(crate) trait Bits: Copy {
    /// Words in a vector: a divisor of eight.
    const WORDS: usize;
    /// Roughly the cycles that 512 bits take to shift, mask and count.
    const CYCLES: f64;

    fn splat(word: u64) -> Self;
    /// The union of the first `WORDS` words of two slices.
    fn union(first: &[u64], second: &[u64]) -> Self;
    /// Each word shifted up by `by` (below 64), and filled from the top of `below`.
    fn shifted(self, below: Self, by: Self) -> Self;
    /// Adds the number of bits that `first` and `second` share, word by word.
    fn add_shared(self, first: Self, second: Self) -> Self;
    fn total(self) -> u64;
}

/// Two halves of 32 bytes: what lies behind a site, and what lies ahead of it.
pub(crate) trait Bytes: Copy {
    /// Roughly the cycles to compare and count all of them.
    const CYCLES: f64;

    fn splat(byte: u8) -> Self;
    fn load(behind: &[u8; 32], ahead: &[u8; 32]) -> Self;
    fn store(self) -> [[u8; 32]; 2];
    /// Adds 1 wherever `first` equals `second`.
    fn add_equal(self, first: Self, second: Self) -> Self;

    /// Adds to up to 32 totals the first half in reverse and, if `ahead` is set, the second half.
    #[inline(always)]
    fn add_folded(self, ahead: bool, totals: &mut [u32]) {
        let [first, second] = self.store();
        let mut folded = [0; 32];
        for (index, sum) in folded.iter_mut().enumerate() {
            *sum = u16::from(first[31 - index]) + u16::from(second[index]) * u16::from(ahead);
        }
        for (total, sum) in totals.iter_mut().zip(folded) {
            *total += u32::from(sum);
        }
    }
}

/// Asks for the cache line at an address, where stable Rust can.
#[inline(always)]
pub(crate) fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault, and every x86-64 processor has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address));
    }
    let _ = address;
}

/// The dot product of two slices, over the length of the shorter.
#[inline(always)]
pub(crate) fn dot<V: Simd>(first: &[f64], second: &[f64]) -> f64 {
    let length = first.len().min(second.len());
    let (first, first_rest) = first[..length].as_chunks::<LANES>();
    let (second, second_rest) = second[..length].as_chunks::<LANES>();
    let mut sum = V::zero();
    for (a, b) in first.iter().zip(second) {
        sum = sum + V::load(*a) * V::load(*b);
    }
    let rest: f64 = first_rest.iter().zip(second_rest).map(|(a, b)| a * b).sum();
    sum.sum() + rest
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::Compute;

    pub(crate) fn every_kernel() -> impl Iterator<Item = Compute> {
        let kernels = Kernel::available().iter();
        kernels.map(|&kernel| Compute::new(1, kernel).unwrap())
    }

    #[inline(always)]
    fn logarithm<V: Simd>(x: f64) -> f64 {
        V::splat(x).ln().store()[3]
    }

    #[inline(always)]
    fn exponential<V: Simd>(x: f64) -> f64 {
        V::splat(x).exp_m1().store()[5]
    }

    #[test]
    fn exponential_is_right_to_the_last_places() {
        for x in (-400..100).map(|k| -(f64::from(k) * 0.0931).exp()) {
            for compute in every_kernel() {
                let found = dispatch!(compute, exponential(x));
                assert!(
                    (found / x.exp_m1() - 1.0).abs() <= 3.0 * f64::EPSILON,
                    "{x}"
                );
            }
        }
    }

    #[test]
    fn logarithm_is_right_to_the_last_places() {
        let near_one = (1..50).flat_map(|k| [1.0 + 0.5f64.powi(k), 1.0 - 0.5f64.powi(k)]);
        let spread = (-4000..4000).map(|k| (f64::from(k) * 0.1731).exp());
        for x in near_one.chain(spread) {
            for compute in every_kernel() {
                let found = dispatch!(compute, logarithm(x));
                assert!(
                    (found - x.ln()).abs() <= 3.0 * f64::EPSILON * x.ln().abs(),
                    "{x}"
                );
            }
        }
    }
}
