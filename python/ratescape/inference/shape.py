"""A law of rates that fits better than the gamma, and the intervals that allow for it."""

from typing import NamedTuple

import numpy as np

from ratescape.arrays import Array


class Shape(NamedTuple):
    """The fields of `Shape` in `src/columns/shape.rs`."""

    gain: float
    estimates: list[float]
    variances: list[list[float]]
    correlations: list[float]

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
        return (
            "Rates with invariant sites or a longer tail fit better than the gamma, by "
            f"{self.gain:,.1f} in log-likelihood. Without the gamma, mu is "
            f"{mu * self.estimates[0]:.3g} and xi is {self.estimates[1]:.3g}; the "
            "intervals cover those too."
        )
