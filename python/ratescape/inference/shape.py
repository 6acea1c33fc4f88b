"""A law of rates that fits better than the gamma, and the intervals that allow for it."""

from typing import NamedTuple

import numpy as np

from ratescape.arrays import Array


class Shape(NamedTuple):
    """All but the last are the fields of `Shape` in `src/columns/shape.rs`."""

    gain: float
    lognormal: float
    invariant: float
    estimates: list[float]
    variances: list[list[float]]
    #: Each lag's rho by a method that assumes no law, where there is one.
    correlations: tuple[float, ...] = ()

    def beside(self, values: Array, se: Array, means: list[int]) -> tuple[Array, Array]:
        """The rows of a fit's table and their errors, as this law has them."""
        values, se, (mean, xi) = values.copy(), se.copy(), self.estimates
        gamma, own = np.sqrt(self.variances)
        # Correlation widens its errors as much as it does the gamma's.
        widened = own * np.maximum(se[:2] / values[:2] / gamma, 1)
        values[means] *= mean
        se[means] = np.maximum(se[means] * mean, values[means] * widened[0])
        values[1], se[1] = xi, xi * widened[1]
        values[2 : 2 + len(self.correlations)] = self.correlations
        return values, se

    def note(self, mu: float) -> str:
        features = []
        if self.lognormal:
            features.append("a longer tail of fast sites")
        if self.invariant:
            features.append(f"{100 * self.invariant:.2g}% of sites invariant")
        return (
            f"Rates with {' and '.join(features)} fit better than the gamma, by {self.gain:,.1f} "
            f"in log-likelihood, and give mu {mu * self.estimates[0]:.3g} and xi "
            f"{self.estimates[1]:.3g}. The intervals cover those too."
        )
