//! A gamma of mean 1 on a few rates, and the joint law of two such.
//!
//! The rates are evenly spaced in their logarithm where few substitutions are expected, and in
//! their root where many are, as the width of a site's likelihood is. The trapezoid rule on such
//! nodes converges geometrically.

use nalgebra::DMatrix;

use super::table::{Stencil, Tabulator};
use crate::slices::add;

/// A smaller xi cannot be told from the error of interpolation, and is taken as 0.
pub(super) const LEAST_XI: f64 = 1e-3;
pub(super) const MOST_XI: f64 = 100.0;
/// Rates whose density is this many logarithms below the highest are left out.
const NEGLIGIBLE: f64 = 22.0;
/// Rates with so few substitutions expected are taken together.
pub(super) const STILL: f64 = 0.003;

/// A map from even steps to relative rates.
#[derive(Clone, Copy)]
pub(super) struct Spacing {
    /// The step in the logarithm of low rates.
    step: f64,
    /// The rate at which the steps turn to even ones in the root.
    bend: f64,
}

impl Spacing {
    /// Steps of `width` standard deviations of a site's rate, given its substitutions.
    pub fn new(alpha: f64, mu: f64, width: f64) -> Self {
        Self {
            step: width / (1.3 + alpha).sqrt(),
            bend: (1.3 + alpha) / mu.max(1e-3),
        }
    }

    /// The logarithm of the rate so many steps from 1, and its derivative in them.
    pub fn at(&self, steps: f64) -> (f64, f64) {
        let root = self.bend.sqrt().recip();
        let y = root + libm::log(-libm::expm1(-root)) + 0.5 * self.step * steps;
        if y < -36.0 {
            return (self.bend.ln() + 2.0 * y, self.step);
        }
        let softplus = y.max(0.0) + libm::log1p(libm::exp(-y.abs()));
        (
            self.bend.ln() + 2.0 * libm::log(softplus),
            -self.step * libm::expm1(-softplus) / softplus,
        )
    }
}

/// The rates at which the gamma is integrated.
pub(super) struct Nodes {
    /// The logarithm and the width of each, rising.
    steps: Vec<(f64, f64)>,
    /// So many of the first count as one.
    still: usize,
}

/// The gamma on those nodes.
#[derive(Clone)]
pub(super) struct Law {
    pub rates: Vec<f64>,
    /// Each one's probability, and its derivatives in m = ln mu and xi: m, xi, mm, m xi, xi xi.
    pub weights: Vec<[f64; 6]>,
}

/// The modes of a birth-death chain that has a law as its stationary one.
///
/// The correlation of its rates after time -ln rho is exactly rho, and on finer nodes they tend to
/// the bivariate gamma of Deng & Moore. A pair's likelihood over that of independence is the sum of
/// rho^value times the posterior means of the function at each site.
pub(super) struct Modes {
    /// Near 1, 2, 3, ... The constant mode is left out.
    pub values: Vec<f64>,
    /// For each mode, its function times the probability at each node.
    pub functions: Vec<f64>,
}

impl Nodes {
    /// `mu` is the highest mean of any class.
    pub fn new(tabulator: &Tabulator, mu: f64, xi: f64) -> Self {
        let (alpha, fineness) = (xi.max(LEAST_XI).recip(), tabulator.fineness);
        // A site cannot show many more substitutions than there are tips.
        let spacing = Spacing::new(
            alpha,
            mu.min(0.5 * tabulator.tips() as f64),
            1.15 / fineness,
        );
        let matters = |&(u, _): &(f64, f64)| alpha * (u - libm::expm1(u)) > -NEGLIGIBLE;
        let side = |sign: f64, first: u32| {
            (first..)
                .map(move |step| spacing.at(sign * f64::from(step)))
                .take_while(matters)
        };
        let mut steps: Vec<_> = side(-1.0, 1).collect();
        steps.reverse();
        steps.extend(side(1.0, 0));
        let still = (STILL / fineness / mu.max(alpha).max(1.0)).ln();
        Self {
            still: steps.partition_point(|&(u, _)| u < still).max(1),
            steps,
        }
    }

    pub fn law(&self, xi: f64) -> Law {
        let alpha = xi.max(LEAST_XI).recip();
        // The density is exp(alpha t), so its derivatives are moments of t and of the rate x.
        let mut points: Vec<[f64; 3]> = (self.steps.iter())
            .map(|&(u, width)| {
                let excess = libm::expm1(u);
                [
                    width * libm::exp(alpha * (u - excess)),
                    libm::exp(u),
                    u - excess,
                ]
            })
            .collect();
        let total: f64 = points.iter().map(|point| point[0]).sum();
        points.iter_mut().for_each(|point| point[0] /= total);
        let mean = |of: &dyn Fn(f64, f64) -> f64| {
            points.iter().map(|&[w, x, t]| w * of(x, t)).sum::<f64>()
        };
        let (mean_x, mean_t) = (mean(&|x, _| x), mean(&|_, t| t));
        let scores = |x: f64, t: f64| (alpha * (x - mean_x), -alpha * alpha * (t - mean_t));
        let (mm, mx, xx) = (
            mean(&|x, t| scores(x, t).0.powi(2)),
            mean(&|x, t| scores(x, t).0 * scores(x, t).1),
            mean(&|x, t| scores(x, t).1.powi(2)),
        );
        let nodes = self.steps.len() - self.still + 1;
        let mut law = Law {
            rates: vec![0.0; nodes],
            weights: vec![[0.0; 6]; nodes],
        };
        for (index, &[w, x, t]) in points.iter().enumerate() {
            let (node, (m, xi)) = ((index + 1).saturating_sub(self.still), scores(x, t));
            let terms = [
                1.0,
                m,
                xi,
                m * m - m - mm,
                m * xi - alpha * m - mx,
                xi * xi - 2.0 * alpha * xi - xx,
            ];
            add(&mut law.weights[node], &terms.map(|term| w * term));
            law.rates[node] += w * x;
        }
        law.rates
            .iter_mut()
            .zip(&law.weights)
            .for_each(|(rate, weights)| *rate /= weights[0]);
        law
    }
}

impl Law {
    /// Where a class with this mean reads the table.
    pub fn stencils(&self, tabulator: &Tabulator, ln_mean: f64) -> Vec<Stencil> {
        self.rates
            .iter()
            .map(|&rate| tabulator.grid.stencil(ln_mean + libm::log(rate)))
            .collect()
    }

    pub fn modes(&self) -> Modes {
        let (rates, nodes) = (&self.rates, self.rates.len());
        let weights: Vec<f64> = self.weights.iter().map(|weights| weights[0]).collect();
        let mean: f64 = rates
            .iter()
            .zip(&weights)
            .map(|(rate, weight)| rate * weight)
            .sum();
        let pull = |node: usize| weights[node] * (mean - rates[node]);
        let mut generator = DMatrix::zeros(nodes, nodes);
        for node in 0..nodes - 1 {
            // The pulls add up to 0. Summing from the nearer end keeps the digits of a tail.
            let below = if rates[node] < mean {
                (0..=node).map(pull).sum()
            } else {
                -(node + 1..nodes).map(pull).sum::<f64>()
            };
            let flow = below / (rates[node + 1] - rates[node]);
            generator[(node, node)] += flow / weights[node];
            generator[(node + 1, node + 1)] += flow / weights[node + 1];
            generator[(node + 1, node)] = -flow / (weights[node] * weights[node + 1]).sqrt();
        }
        let eigen = generator.symmetric_eigen();
        let mut order = Vec::from_iter(0..nodes);
        order.sort_by(|&a, &b| eigen.eigenvalues[a].total_cmp(&eigen.eigenvalues[b]));
        let kept = || order[1..].iter().copied();
        let function = |mode| {
            eigen
                .eigenvectors
                .column(mode)
                .into_iter()
                .zip(&weights)
                .map(|(value, weight)| value * weight.sqrt())
        };
        Modes {
            values: kept().map(|mode| eigen.eigenvalues[mode]).collect(),
            functions: kept().flat_map(function).collect(),
        }
    }
}
