//! The derivatives of a pairwise objective.

use crate::slices::{add, inner};

/// A symmetric matrix that is diagonal beyond its first rows and columns: no pair has two lags.
#[derive(Debug, Clone, PartialEq)]
pub struct Arrow {
    /// The number of full rows.
    pub head: usize,
    /// Their square, by rows.
    pub corner: Vec<f64>,
    /// The first `head` entries of each later row.
    pub edge: Vec<f64>,
    /// The diagonal of the later rows.
    pub diagonal: Vec<f64>,
}

impl Arrow {
    /// A matrix of zeros.
    pub fn zeros(head: usize, tail: usize) -> Self {
        Self {
            head,
            corner: vec![0.0; head * head],
            edge: vec![0.0; head * tail],
            diagonal: vec![0.0; tail],
        }
    }

    /// The number of rows.
    pub fn size(&self) -> usize {
        self.head + self.diagonal.len()
    }

    /// The entry in row `i` and column `j`.
    pub fn get(&self, i: usize, j: usize) -> f64 {
        let (low, high) = (i.min(j), i.max(j));
        match (low < self.head, high < self.head) {
            (_, true) => self.corner[low * self.head + high],
            (true, false) => self.edge[(high - self.head) * self.head + low],
            _ if low == high => self.diagonal[low - self.head],
            _ => 0.0,
        }
    }

    /// Every entry, by rows.
    pub fn dense(&self) -> Vec<f64> {
        let size = self.size();
        (0..size)
            .flat_map(|i| (0..size).map(move |j| self.get(i, j)))
            .collect()
    }

    /// The quadratic form of a vector.
    pub fn along(&self, vector: &[f64]) -> f64 {
        let (head, tail) = vector.split_at(self.head);
        let with_head = |row: &[f64]| inner(row, head);
        let corner = self
            .corner
            .chunks_exact(self.head)
            .zip(head)
            .map(|(row, x)| x * with_head(row));
        let rows = self
            .edge
            .chunks_exact(self.head)
            .zip(&self.diagonal)
            .zip(tail);
        corner
            .chain(rows.map(|((edge, own), x)| x * (2.0 * with_head(edge) + own * x)))
            .sum()
    }

    /// Solves for the parameters that are `free`, and leaves the rest zero. `None` unless the
    /// matrix of those parameters is positive definite, by a margin above rounding.
    pub fn solve(&self, right: &[f64], free: &[bool]) -> Option<Vec<f64>> {
        let head = self.head;
        let mut solution: Vec<f64> = right
            .iter()
            .zip(free)
            .map(|(&x, &free)| if free { x } else { 0.0 })
            .collect();
        let mut corner = self.corner.clone();
        let tail = || {
            self.edge
                .chunks_exact(head)
                .zip(&self.diagonal)
                .zip(head..)
                .filter(|&(_, row)| free[row])
        };
        for ((edge, &pivot), row) in tail() {
            if pivot.is_nan() || pivot <= 0.0 {
                return None;
            }
            for i in 0..head {
                let factor = edge[i] / pivot;
                solution[i] -= factor * solution[row];
                for j in i..head {
                    corner[i * head + j] -= factor * edge[j];
                }
            }
        }
        for k in (0..head).filter(|&k| free[k]) {
            let pivot = corner[k * head + k];
            if pivot.is_nan() || pivot <= 1e-10 * self.corner[k * head + k].abs() {
                return None;
            }
            for i in k + 1..head {
                let factor = corner[k * head + i] / pivot;
                solution[i] -= factor * solution[k];
                for j in i..head {
                    corner[i * head + j] -= factor * corner[k * head + j];
                }
            }
        }
        for k in (0..head).rev() {
            let known: f64 = (k + 1..head)
                .map(|j| corner[k * head + j] * solution[j])
                .sum();
            solution[k] = if free[k] {
                (solution[k] - known) / corner[k * head + k]
            } else {
                0.0
            };
        }
        for ((edge, &pivot), row) in tail() {
            solution[row] = (solution[row] - inner(edge, &solution)) / pivot;
        }
        Some(solution)
    }
}

/// An objective at one point.
#[derive(Debug, Clone, PartialEq)]
pub struct Evaluation {
    /// The composite log-likelihood.
    pub value: f64,
    /// Each lag's part of it, less terms that do not depend on that lag's correlation.
    pub by_lag: Vec<f64>,
    /// Its gradient.
    pub gradient: Vec<f64>,
    /// Its Hessian, negated; zeros if that was not asked for.
    pub curvature: Arrow,
}

impl Evaluation {
    pub(crate) fn zeros(head: usize, lags: usize) -> Self {
        Self {
            value: 0.0,
            by_lag: vec![0.0; lags],
            gradient: vec![0.0; head + lags],
            curvature: Arrow::zeros(head, lags),
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.value += other.value;
        for (totals, more) in [
            (&mut self.by_lag, &other.by_lag),
            (&mut self.gradient, &other.gradient),
            (&mut self.curvature.corner, &other.curvature.corner),
            (&mut self.curvature.edge, &other.curvature.edge),
            (&mut self.curvature.diagonal, &other.curvature.diagonal),
        ] {
            add(totals, more);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn example() -> Arrow {
        Arrow {
            head: 2,
            corner: vec![9.0, 1.0, 1.0, 7.0],
            edge: vec![1.0, 2.0, -1.0, 0.5, 0.3, 1.0],
            diagonal: vec![2.0, 3.0, 1.0],
        }
    }

    #[test]
    fn solves_the_free_rows_of_any_subset() {
        let (matrix, right) = (example(), [1.0, -2.0, 0.5, 4.0, 3.0]);
        for subset in 0..32 {
            let free: Vec<bool> = (0..5).map(|row| subset >> row & 1 == 1).collect();
            let solution = matrix.solve(&right, &free).unwrap();
            for row in 0..5 {
                let product: f64 = (0..5)
                    .map(|column| matrix.get(row, column) * solution[column])
                    .sum();
                assert!(if free[row] {
                    (product - right[row]).abs() < 1e-12
                } else {
                    solution[row] == 0.0
                });
            }
        }
    }

    #[test]
    fn the_quadratic_form_is_that_of_the_dense_matrix() {
        let x = [1.0, -2.0, 0.5, 4.0, 3.0];
        let plain: f64 = example()
            .dense()
            .iter()
            .enumerate()
            .map(|(at, a)| x[at / 5] * a * x[at % 5])
            .sum();
        assert!((example().along(&x) - plain).abs() < 1e-12);
    }

    #[test]
    fn refuses_an_indefinite_matrix() {
        let matrix = Arrow {
            diagonal: vec![0.1, 3.0, 1.0],
            ..example()
        };
        assert_eq!(matrix.solve(&[1.0; 5], &[true; 5]), None);
        assert!(
            matrix
                .solve(&[1.0; 5], &[true, true, false, true, true])
                .is_some()
        );
    }
}
