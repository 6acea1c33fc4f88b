//! Solving B' D B x = y, for functions B that are each 0 outside a stretch.
//!
//! With the functions in the order of their ends, those that a function meets before it are
//! consecutive. The Cholesky factor then has no entry outside those rows' spans.

use super::Function;
use super::harmonics::Harmonics;
use crate::simd::{Simd, dot};

/// The lower triangle, each row from its first function on.
pub(super) struct Envelope<'a> {
    functions: &'a [Function],
    firsts: Vec<usize>,
    rows: Vec<Vec<f64>>,
    weighted: Vec<f64>,
    harmonics: Option<Harmonics>,
}

impl<'a> Envelope<'a> {
    /// The functions must be in the order of their ends, as must any `harmonics` of them.
    pub fn new(functions: &'a [Function], harmonics: Option<Harmonics>) -> Self {
        let first =
            |function: &Function| functions.partition_point(|other| other.end() <= function.start);
        let firsts: Vec<usize> = functions.iter().map(first).collect();
        let rows = firsts
            .iter()
            .zip(1..)
            .map(|(first, end)| vec![0.0; end - first])
            .collect();
        Self {
            functions,
            firsts,
            rows,
            weighted: Vec::new(),
            harmonics,
        }
    }

    /// Factorises the matrix with these weights D and `ridge` on its diagonal, if it is positive.
    #[inline(always)]
    pub fn factorise<V: Simd>(&mut self, weights: &[f64], ridge: f64) -> bool {
        if let Some(harmonics) = &mut self.harmonics {
            harmonics.weigh(weights);
        }
        for index in 0..self.rows.len() {
            self.fill::<V>(index, weights);
            let (earlier, rest) = self.rows.split_at_mut(index);
            let (row, first) = (&mut rest[0], self.firsts[index]);
            for column in first..index {
                let (above, shared) = (&earlier[column], first.max(self.firsts[column]));
                let known = dot::<V>(
                    &row[shared - first..column - first],
                    &above[shared - self.firsts[column]..],
                );
                // The diagonal is kept as its inverse.
                row[column - first] = (row[column - first] - known) * above[above.len() - 1];
            }
            let own = row[index - first] + ridge;
            let pivot = own - dot::<V>(&row[..index - first], row);
            if pivot.is_nan() || pivot < -1e-9 * own.abs() || own <= 0.0 {
                return false;
            }
            // Near a bound, the weights are so unequal that rounding can take all of a pivot.
            row[index - first] = pivot.max(1e-15 * own).sqrt().recip();
        }
        true
    }

    /// Sets a row to that of B' D B.
    #[inline(always)]
    fn fill<V: Simd>(&mut self, index: usize, weights: &[f64]) {
        let entries = self.rows[index].iter_mut().zip(self.firsts[index]..);
        if let Some(harmonics) = &self.harmonics {
            entries.for_each(|(entry, column)| *entry = harmonics.product(index, column));
            return;
        }
        let function = &self.functions[index];
        let terms = function.values.iter().zip(&weights[function.start..]);
        self.weighted.clear();
        self.weighted.extend(terms.map(|(a, b)| a * b));
        for (entry, column) in entries {
            let other = &self.functions[column];
            let site = function.start.max(other.start);
            *entry = dot::<V>(
                &self.weighted[site - function.start..],
                &other.values[site - other.start..],
            );
        }
    }

    #[inline(always)]
    pub fn solve<V: Simd>(&self, values: &mut [f64]) {
        for (index, (row, &first)) in self.rows.iter().zip(&self.firsts).enumerate() {
            values[index] =
                (values[index] - dot::<V>(&values[first..index], row)) * row[index - first];
        }
        for (index, (row, &first)) in self.rows.iter().zip(&self.firsts).enumerate().rev() {
            let (before, rest) = values.split_at_mut(index);
            rest[0] *= row[index - first];
            before[first..]
                .iter_mut()
                .zip(row)
                .for_each(|(value, entry)| *value -= entry * rest[0]);
        }
    }
}
