//! The series that couples the two counts of a pair.
//!
//! S(n, m) is the sum over k = 0..min(n, m) of `n!/(n-k)! m!/(m-k)! u^k / (R_k k!)`, where R_k is
//! the product of [`super::rising`]. It is a terminating 2F1 whose terms are all positive and rise
//! to one peak, so it can be summed in doubles for any counts. The alternating sum that Deng &
//! Moore print cannot.

use super::rising::{Rising, ln_factorial, ln_rising};
use crate::simd::{LANES, Simd};

/// A series that peaks by this term cannot overflow when it is summed from its first.
const EARLY_PEAK: u32 = 32;
/// Terms this far below the sum are dropped.
const NEGLIGIBLE: f64 = 1e-18;

/// The derivatives of ln S in u and, at fixed u, in xi.
#[derive(Clone, Copy)]
pub(super) struct Slopes<V> {
    pub u: V,
    pub xi: V,
    pub u_u: V,
    pub u_xi: V,
    pub xi_xi: V,
}

impl<V: Simd> Slopes<V> {
    #[inline(always)]
    pub fn zero() -> Self {
        Self::from_array([V::zero(); 5])
    }

    #[inline(always)]
    fn from_array([u, xi, u_u, u_xi, xi_xi]: [V; 5]) -> Self {
        Self {
            u,
            xi,
            u_u,
            u_xi,
            xi_xi,
        }
    }

    #[inline(always)]
    fn to_array(self) -> [V; 5] {
        [self.u, self.xi, self.u_u, self.u_xi, self.xi_xi]
    }

    #[inline(always)]
    pub fn add_weighted(&mut self, other: &Self, weight: V) {
        self.u = self.u + other.u * weight;
        self.xi = self.xi + other.xi * weight;
        self.u_u = self.u_u + other.u_u * weight;
        self.u_xi = self.u_xi + other.u_xi * weight;
        self.xi_xi = self.xi_xi + other.xi_xi * weight;
    }
}

/// S = `sum` exp(`ln_scale`), with its slopes.
#[derive(Clone, Copy)]
pub(super) struct Series<V> {
    pub sum: V,
    pub ln_scale: V,
    pub slopes: Slopes<V>,
}

impl<V: Simd> Series<V> {
    /// Sums one series in each lane. `last` is the largest min(n, m) among them.
    #[inline(always)]
    pub fn new(n: V, m: V, u: V, last: u32, rising: &Rising) -> Self {
        if last == 0 {
            return Self {
                sum: V::splat(1.0),
                ln_scale: V::zero(),
                slopes: Slopes::zero(),
            };
        }
        let mut growth = V::zero();
        if last > EARLY_PEAK {
            let k = f64::from(EARLY_PEAK);
            let ratio = (n - k) * (m - k) * u * rising.steps[EARLY_PEAK as usize].ratio;
            growth = n.if_below(V::splat(k), V::zero(), ratio);
        }
        let one = V::splat(1.0);
        let early_n = one.if_below(growth, V::zero(), n);
        let linear = early_n * m;
        let second = linear * (n - 1.0) * (m - 1.0) * rising.steps[1].ratio;
        let mut series = Self::sum_from(2..last + 1, [one, linear, second], [n, m, u], rising);
        if growth.any_above(one) {
            let (n, m, u) = (n.store(), m.store(), u.store());
            for (lane, growth) in growth.store().into_iter().enumerate() {
                if growth > 1.0 {
                    series.set_lane(lane, &Self::around_peak(n[lane], m[lane], u[lane], rising));
                }
            }
        }
        series
    }

    #[inline(always)]
    pub fn ln(&self) -> V {
        self.sum.ln() + self.ln_scale
    }

    /// Sums `constant + linear u + u^2 (term + ...)`. Taking u^2 out leaves slopes at u = 0.
    #[inline(always)]
    fn sum_from(
        terms: std::ops::Range<u32>,
        [constant, linear, mut term]: [V; 3],
        [n, m, u]: [V; 3],
        rising: &Rising,
    ) -> Self {
        let mut plain = V::zero();
        let mut by = Slopes::<V>::zero();
        let mut k = f64::from(terms.start);
        let steps = rising.steps.get(terms.start as usize..terms.end as usize);
        for (index, step) in steps.unwrap_or_default().iter().enumerate() {
            let weighted = term * k;
            plain = plain + term;
            by.u = by.u + weighted;
            by.xi = by.xi + term * step.slope;
            by.u_u = by.u_u + weighted * (k - 1.0);
            by.u_xi = by.u_xi + weighted * step.slope;
            by.xi_xi = by.xi_xi + term * (step.slope * step.slope + step.bend);
            term = term * ((n - k) * (m - k) * (u * step.ratio));
            k += 1.0;
            if index % 4 == 3 && !term.any_above(plain * NEGLIGIBLE) {
                break;
            }
        }
        let sum = constant + u * (linear + u * plain);
        let inverse = sum.recip();
        let once = u * inverse;
        let slope_u = linear * inverse + by.u * once;
        let slope_xi = (by.xi * once * u).negated();
        Self {
            sum,
            ln_scale: V::zero(),
            slopes: Slopes {
                u: slope_u,
                xi: slope_xi,
                u_u: by.u_u * inverse - slope_u * slope_u,
                u_xi: (by.u_xi * once + slope_u * slope_xi).negated(),
                xi_xi: by.xi_xi * once * u - slope_xi * slope_xi,
            },
        }
    }

    /// Sums only the terms that matter, which for large counts lie far from the first.
    #[inline(always)]
    fn around_peak(n: f64, m: f64, u: f64, rising: &Rising) -> Self {
        let (first, ln_scale) = first_term(n, m, u, rising);
        let leading = [V::zero(), V::zero(), V::splat(1.0 / (u * u))];
        let pair = [V::splat(n), V::splat(m), V::splat(u)];
        Self {
            ln_scale: V::splat(ln_scale),
            ..Self::sum_from(first..n.min(m) as u32 + 1, leading, pair, rising)
        }
    }

    #[inline(always)]
    fn set_lane(&mut self, lane: usize, from: &Self) {
        let mut flags = [0.0; LANES];
        flags[lane] = 1.0;
        let (flags, half) = (V::load(flags), V::splat(0.5));
        self.sum = flags.if_below(half, self.sum, from.sum);
        self.ln_scale = flags.if_below(half, self.ln_scale, from.ln_scale);
        let mut slopes = self.slopes.to_array();
        for (slope, new) in slopes.iter_mut().zip(from.slopes.to_array()) {
            *slope = flags.if_below(half, *slope, new);
        }
        self.slopes = Slopes::from_array(slopes);
    }
}

/// The index and logarithm of the first term that is not negligible beside the peak.
fn first_term(n: f64, m: f64, u: f64, rising: &Rising) -> (u32, f64) {
    // The peak is the smaller root of (n - k)(m - k) u = (1 + k xi)(k + 1).
    let xi = rising.xi;
    let (square, linear, constant) = (u - xi, (n + m) * u + 1.0 + xi, n * m * u - 1.0);
    let root = (linear * linear - 4.0 * square * constant).max(0.0).sqrt();
    let mut k = (2.0 * constant / (linear + root)).min(n.min(m)) as u32;
    let mut fall = 1.0;
    while k > 0 && fall < 1.0 / NEGLIGIBLE {
        k -= 1;
        fall *= (n - f64::from(k)) * (m - f64::from(k)) * u * rising.steps[k as usize].ratio;
    }
    let falling = |count: f64| ln_factorial(count as u32) - ln_factorial(count as u32 - k);
    let ln_term =
        falling(n) + falling(m) + f64::from(k) * u.ln() - ln_rising(k, xi) - ln_factorial(k);
    (k, ln_term)
}
