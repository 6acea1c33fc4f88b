//! The product (1)(1 + xi)...(1 + (n-1) xi): a rising factorial, scaled to be 1 at xi = 0.

use serde::{Deserialize, Serialize};

/// The logarithm of the product of `n` factors.
pub(super) fn ln_rising(n: u32, xi: f64) -> f64 {
    if n <= 12 {
        let product: f64 = (1..n).map(|k| 1.0 + f64::from(k) * xi).product();
        return product.ln();
    }
    let (n, shape) = (f64::from(n), 1.0 / xi);
    if shape < 20.0 {
        libm::lgamma(shape + n) - libm::lgamma(shape) + n * xi.ln()
    } else if shape.is_finite() {
        // The difference of two Stirling series, with their large terms cancelled by algebra.
        (shape + n - 0.5) * (n * xi).ln_1p() - n + stirling_tail(shape + n) - stirling_tail(shape)
    } else {
        0.0
    }
}

pub(super) fn ln_factorial(n: u32) -> f64 {
    ln_rising(n, 1.0)
}

/// ln Gamma(x) less its Stirling approximation, to 1e-15 from x = 20.
fn stirling_tail(x: f64) -> f64 {
    let square = 1.0 / (x * x);
    (1.0 / 12.0 - square * (1.0 / 360.0 - square * (1.0 / 1260.0 - square / 1680.0))) / x
}

/// What the series and the scores need of the product with `k` factors.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Step {
    /// 1 / ((1 + k xi) (k + 1)), which takes the series from term k to term k + 1.
    pub ratio: f64,
    /// The derivative of its logarithm in xi.
    pub slope: f64,
    /// The second derivative, negated.
    pub bend: f64,
}

/// The [`Step`] for every number of factors up to a limit.
#[derive(Serialize, Deserialize)]
pub(super) struct Rising {
    pub xi: f64,
    pub steps: Vec<Step>,
}

impl Rising {
    pub fn new(xi: f64, largest: u32) -> Self {
        let (mut slope, mut bend) = (0.0, 0.0);
        let steps = (0..largest + 1).map(|k| {
            let k = f64::from(k);
            let ratio = 1.0 / ((1.0 + k * xi) * (k + 1.0));
            let step = Step { ratio, slope, bend };
            let share = k * (k + 1.0) * ratio;
            slope += share;
            bend += share * share;
            step
        });
        Self {
            xi,
            steps: steps.collect(),
        }
    }
}
