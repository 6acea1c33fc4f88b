//! Arithmetic on slices that are too short, or too seldom used, to need a kernel.

#[inline(always)]
pub(crate) fn add(totals: &mut [f64], terms: &[f64]) {
    for (total, term) in totals.iter_mut().zip(terms) {
        *total += term;
    }
}

/// The sum of the products, over the length of the shorter.
#[inline(always)]
pub(crate) fn inner(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}
