//! What a branch does to the likelihoods at its far end.
//!
//! P(t) = I + U expm1(lambda t) U^-1 keeps its digits on short branches. The model is reversible,
//! so the same operation carries likelihoods up a branch and down it.

use super::alphabet::table_width;
use super::{Patterns, Process, SHORTEST, Spectrum};
use crate::Compute;
use crate::simd::{LANES, Simd, prefetch};

/// Slower sites count as this fast, so that no column is impossible.
pub(super) const SLOWEST: f64 = 1e-12;
/// Rounding may leave a probability of the second order at or below 0.
const LEAST_LIKELY: f64 = 1e-40;
/// Likelihoods that add up to less than this are scaled up.
const UNDERFLOW: f64 = 1e-60;
/// The tables of fewer branches stay in the cache, even for proteins.
const CACHED_BRANCHES: usize = 200;

/// The transition probabilities of some branches, in each rate category.
pub(super) struct Transitions<'a> {
    pub process: &'a Process,
    pub lengths: Vec<f64>,
    /// For each category and branch, the probability of each code from each state. Patterns with
    /// rates of their own share no matrix, and there is then one alone, of no length.
    tables: Vec<f64>,
}

impl<'a> Transitions<'a> {
    pub fn new(
        compute: &Compute,
        patterns: &Patterns,
        process: &'a Process,
        lengths: &[f64],
    ) -> Self {
        let lengths: Vec<f64> = lengths.iter().map(|length| length.max(SHORTEST)).collect();
        let mut times = Vec::with_capacity(process.rates.len() * lengths.len());
        match patterns.rates.is_empty() {
            true => {
                for rate in &process.rates {
                    times.extend(lengths.iter().map(|length| length * rate.max(SLOWEST)));
                }
            }
            false => times.push(0.0),
        }
        let tables = by_states!(
            compute,
            patterns.alphabet,
            tables(patterns, &process.spectrum, &times)
        );
        Self {
            process,
            lengths,
            tables,
        }
    }

    /// The branches as one block of patterns sees them in one category.
    #[inline(always)]
    pub fn view<V: Simd, const S: usize>(
        &self,
        patterns: &Patterns,
        block: usize,
        category: usize,
    ) -> Branches<'_, V, S> {
        let (rate, own) = site_rate(patterns, block, self.process.rates[category]);
        let first = if own {
            0
        } else {
            category * self.lengths.len() * S * table_width(S)
        };
        Branches {
            spectrum: &self.process.spectrum,
            lengths: &self.lengths,
            tables: &self.tables[first..],
            rate,
            own,
        }
    }
}

/// The rate in each lane of a block, and whether the patterns have rates of their own.
#[inline(always)]
pub(super) fn site_rate<V: Simd>(
    patterns: &Patterns,
    block: usize,
    category_rate: f64,
) -> (V, bool) {
    match patterns.rates.get(block) {
        Some(&rates) => (
            (V::load(rates) * category_rate).max(V::splat(SLOWEST)),
            true,
        ),
        None => (V::splat(category_rate.max(SLOWEST)), false),
    }
}

/// expm1(lambda t) for each eigenvalue.
#[inline(always)]
pub(super) fn decays<V: Simd, const S: usize>(spectrum: &Spectrum, time: f64) -> [f64; S] {
    let mut decays = [0.0; S];
    for (decays, values) in decays
        .chunks_mut(LANES)
        .zip(spectrum.values[..S].chunks(LANES))
    {
        let mut lanes = [0.0; LANES];
        lanes[..values.len()].copy_from_slice(values);
        decays.copy_from_slice(&(V::load(lanes) * time).exp_m1().store()[..values.len()]);
    }
    decays
}

/// Where a table holds the probability of a code from a state.
#[inline(always)]
fn entry<V: Simd, const S: usize>(state: usize, code: usize) -> usize {
    if V::BY_CODE {
        code * S + state
    } else {
        state * table_width(S) + code
    }
}

/// For each time, the probability of each code from each state.
#[inline(always)]
pub(super) fn tables<V: Simd, const S: usize>(
    patterns: &Patterns,
    spectrum: &Spectrum,
    times: &[f64],
) -> Vec<f64> {
    let (width, alphabet) = (table_width(S), patterns.alphabet);
    let (left, right) = (
        &spectrum.left.as_chunks::<S>().0[..S],
        &spectrum.right.as_chunks::<S>().0[..S],
    );
    let mut tables = vec![1.0; times.len() * S * width];
    for (table, &time) in tables.chunks_exact_mut(S * width).zip(times) {
        let decays = decays::<V, S>(spectrum, time);
        for state in 0..S {
            let mut sums = [0.0; S];
            for k in 1..S {
                let weight = left[state][k] * decays[k];
                for to in 0..S {
                    sums[to] += weight * right[k][to];
                }
            }
            for to in 0..S {
                sums[to] = (sums[to] + if to == state { 1.0 } else { 0.0 }).max(LEAST_LIKELY);
                table[entry::<V, S>(state, to)] = sums[to];
            }
            for &code in &patterns.ambiguous {
                table[entry::<V, S>(state, usize::from(code))] =
                    alphabet.states_of(code).map(|to| sums[to]).sum();
            }
        }
    }
    tables
}

/// The branches, for eight patterns in one category.
pub(super) struct Branches<'a, V, const S: usize> {
    pub spectrum: &'a Spectrum,
    lengths: &'a [f64],
    tables: &'a [f64],
    rate: V,
    own: bool,
}

impl<V: Simd, const S: usize> Branches<'_, V, S> {
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.lengths.len()
    }

    /// Starts to fetch the tables of some slots, which would otherwise take half of the time.
    #[inline(always)]
    pub fn expect(&self, slots: impl IntoIterator<Item = usize>) {
        if S == 4 || self.own || self.count() < CACHED_BRANCHES {
            return;
        }
        let size = S * table_width(S);
        for slot in slots.into_iter().filter(|&slot| slot < self.count()) {
            let start = self.tables[slot * size..].as_ptr().addr();
            (0..size / LANES).for_each(|line| prefetch(start + line * size_of::<[f64; LANES]>()));
        }
    }

    /// The likelihoods at one end of a branch, from those at the other.
    #[inline(always)]
    pub fn carry(&self, branch: usize, far: &[V; S]) -> [V; S] {
        if !self.own {
            let table = &self.tables[branch * S * table_width(S)..];
            return transform(
                #[inline(always)]
                |state, to| table[..S * table_width(S)][entry::<V, S>(state, to)],
                far,
            );
        }
        // Copies both ways, so that the usual case can keep its values in registers.
        let far = *far;
        scaled(
            &V::outlined(
                #[inline(always)]
                || self.carry_each(branch, &far),
            ),
            V::splat(1.0),
        )
    }

    /// The same where each lane has its own rate.
    #[inline(always)]
    fn carry_each(&self, branch: usize, far: &[V; S]) -> [V; S] {
        let mut modes = multiply(&self.spectrum.right, far);
        for (mode, value) in modes.iter_mut().zip(&self.spectrum.values) {
            *mode = *mode * (self.rate * (value * self.lengths[branch])).exp_m1();
        }
        let mut near = multiply(&self.spectrum.left, &modes);
        for (near, &far) in near.iter_mut().zip(far) {
            *near = *near + far;
        }
        near
    }

    /// The same from a tip.
    #[inline(always)]
    pub fn carry_tip(&self, branch: usize, codes: [u8; LANES]) -> [V; S] {
        match self.own {
            true => self.carry(branch, &lookup(self.tables, codes)),
            false => lookup(&self.tables[branch * S * table_width(S)..], codes),
        }
    }

    /// The derivative, in a branch's length, of what it has carried.
    #[inline(always)]
    pub fn slope(&self, carried: &[V; S]) -> [V; S] {
        scaled(&multiply(&self.spectrum.generator, carried), self.rate)
    }

    /// The likelihood of the whole tree, from those of the two sides of a point in it.
    #[inline(always)]
    pub fn meet(&self, first: &[V; S], second: &[V; S]) -> V {
        stationary(self.spectrum, &product(first, second))
    }
}

/// The mean over the stationary law.
#[inline(always)]
pub(super) fn stationary<V: Simd, const S: usize>(spectrum: &Spectrum, values: &[V; S]) -> V {
    large::<V, S, _>(
        #[inline(always)]
        || {
            let frequencies = &spectrum.frequencies[..S];
            let mut sums = [values[0] * frequencies[0], values[1] * frequencies[1]];
            for state in 2..S {
                sums[state % 2] = sums[state % 2] + values[state] * frequencies[state];
            }
            sums[0] + sums[1]
        },
    )
}

#[inline(always)]
pub(super) fn lookup<V: Simd, const S: usize>(table: &[f64], codes: [u8; LANES]) -> [V; S] {
    large::<V, S, _>(
        #[inline(always)]
        || V::lookup(&table[..S * table_width(S)], codes),
    )
}

/// A matrix that is stored by rows, times a vector in each lane.
#[inline(always)]
pub(super) fn multiply<V: Simd, const S: usize>(matrix: &[f64], vector: &[V; S]) -> [V; S] {
    transform(
        #[inline(always)]
        |row, column| matrix[..S * S][row * S + column],
        vector,
    )
}

/// Protein kernels gain nothing by inlining their parts, and take minutes to compile with it.
#[inline(always)]
fn large<V: Simd, const S: usize, R>(part: impl FnOnce() -> R) -> R {
    if S > 4 { V::outlined(part) } else { part() }
}

#[inline(always)]
fn transform<V: Simd, const S: usize>(
    matrix: impl Fn(usize, usize) -> f64,
    vector: &[V; S],
) -> [V; S] {
    large::<V, S, _>(
        #[inline(always)]
        || {
            let mut result = [V::zero(); S];
            // Four rows at a time fill the processor's pipelines, and stay within its registers.
            for (group, result) in result.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let mut sums = [V::zero(); 4];
                for row in 0..4 {
                    sums[row] = vector[0] * matrix(4 * group + row, 0);
                }
                for column in 1..S {
                    for row in 0..4 {
                        sums[row] = sums[row] + vector[column] * matrix(4 * group + row, column);
                    }
                }
                *result = sums;
            }
            result
        },
    )
}

#[inline(always)]
pub(super) fn product<V: Simd, const S: usize>(first: &[V; S], second: &[V; S]) -> [V; S] {
    large::<V, S, _>(
        #[inline(always)]
        || {
            let mut result = [V::zero(); S];
            for state in 0..S {
                result[state] = first[state] * second[state];
            }
            result
        },
    )
}

#[inline(always)]
pub(super) fn scaled<V: Simd, const S: usize>(values: &[V; S], factor: V) -> [V; S] {
    large::<V, S, _>(
        #[inline(always)]
        || {
            let mut result = [V::zero(); S];
            for state in 0..S {
                result[state] = values[state] * factor;
            }
            result
        },
    )
}

#[inline(always)]
pub(super) fn total<V: Simd, const S: usize>(values: &[V; S]) -> V {
    large::<V, S, _>(
        #[inline(always)]
        || {
            let mut sums = [values[0], values[1]];
            for state in 2..S {
                sums[state % 2] = sums[state % 2] + values[state];
            }
            sums[0] + sums[1]
        },
    )
}

/// If any lane is near underflow, the binary exponent to take out of each. That loses no digit.
#[inline(always)]
pub(super) fn underflow<V: Simd>(total: V) -> Option<V> {
    match V::splat(UNDERFLOW).any_above(total) {
        true => Some(total.split().1),
        false => None,
    }
}
