"""What a fitted correlogram says: whether there is correlation, how far, and a process like it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ratescape.arrays import Array
from ratescape.inference.intervals import critical_value
from ratescape.simulate.processes import Independent, Mixture, MovingSum, RateProcess

FAMILIES = {"free": (), "exponential": ("amplitude", "decay"), "linear": ("rho_max", "ramp_lags")}

#: `lags="auto"` starts with up to the first, doubles up to the second, and wants this many sites a
#: lag.
FIRST_LAGS, MOST_LAGS, SITES_PER_LAG = 30, 240, 10
#: The share of ln N that a lag must gain to be within reach. BIC's whole ln N misses weak last
#: lags.
_REACH_PENALTY = 0.6
#: The most ramps that a fitted process chooses among.
_RAMPS = 100


def p_value(z: ArrayLike, skewness: ArrayLike) -> Array:
    """The upper tail of a Pearson III law with mean 0, variance 1 and this skewness."""
    # scipy.stats has it too, but takes half a second more to import.
    from scipy import special

    z, skewness = np.asarray(z, np.float64), np.asarray(skewness, np.float64)
    # At this skewness the law is normal to well within the test's own approximation.
    shape = 4 / np.maximum(skewness, 1e-3) ** 2
    tail: Array = special.gammaincc(shape, np.maximum(shape + z * np.sqrt(shape), 0))
    return tail


class Correlogram(NamedTuple):
    """The free correlations of a fit. All are zero at a lag that is not identified."""

    #: One Newton step past the bounds, so that noise around 0 cancels between lags.
    unbounded: Array
    #: Each lag's diagonal entry of J.
    information: Array
    cov: Array
    degrees: float

    def continues(self) -> bool:
        """Whether the last third of the lags are together positive, at the one-sided 1% level."""
        last = slice(-math.ceil(len(self.unbounded) / 3), None)
        weights = self.information[last]
        variance = float(weights @ self.cov[last, last] @ weights)
        margin = critical_value(self.degrees, 0.98) * math.sqrt(max(variance, 0))
        return bool(weights @ self.unbounded[last] > margin)

    def reach(self, gains: Array, sites: int) -> int:
        """The last correlated lag, from each lag's gain in log-likelihood over no correlation."""
        penalty = _REACH_PENALTY * math.log(sites) * self.information * self.cov.diagonal()
        return int(np.argmax([0, *np.cumsum(np.where(penalty > 0, 2 * gains - penalty, 0))]))

    def process(self, xi: float) -> RateProcess:
        """Moving sums whose correlogram is the convex, falling one closest to this."""
        from scipy import optimize

        lags = np.flatnonzero(self.information) + 1
        if not len(lags):
            return Independent(xi)
        # Correlation that is still there at the last lag is allowed to die away beyond it.
        widest = 3 * lags[-1] // 2 + 1
        widths = np.arange(1, widest + 1)
        if widest > _RAMPS:
            widths = np.unique(np.geomspace(1, widest, _RAMPS).round().astype(int))
        weights = np.sqrt(self.information[lags - 1] / self.information.max())
        ramps = np.maximum(1 - lags[:, None] / widths, 0) * weights[:, None]
        # A heavy last row makes the shares add up to 1.
        shares, _ = optimize.nnls(
            np.vstack([ramps, np.full(len(widths), 1e3)]),
            np.append(self.unbounded[lags - 1] * weights, 1e3),
            maxiter=100 * len(widths),
        )
        terms = zip(widths.tolist(), (shares / shares.sum()).tolist(), strict=True)
        moving_sums = tuple((width, share) for width, share in terms if width > 1 and share > 0)
        return Mixture(xi, moving_sums) if moving_sums else Independent(xi)


def family_process(family: str, xi: float, amplitude: float, decay_or_lags: float) -> RateProcess:
    """The process that has exactly a two-parameter family's correlogram."""
    if xi == 0 or amplitude == 0:
        return Independent(xi)
    if family == "linear":
        return MovingSum(xi, amplitude, int(decay_or_lags))
    return Mixture(xi, chains=((decay_or_lags, amplitude),))
