"""Confidence intervals from an estimate, its standard error and a critical value."""

import numpy as np
from numpy.typing import ArrayLike

from ratescape.arrays import Array


def critical_value(degrees: ArrayLike, confidence_level: float) -> Array:
    """The two-sided point of Student's t; of the normal law for infinite degrees of freedom."""
    from scipy import special

    points = special.stdtrit(np.asarray(degrees, np.float64), (1 + confidence_level) / 2)
    return np.asarray(points, np.float64)


def for_mean(
    mean: Array, se: Array, critical: Array, exposure: Array, confidence_level: float
) -> tuple[Array, Array]:
    """On the log scale. With no substitutions in all the `exposure`, the Poisson limit."""
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        factor = np.exp(critical * se / mean)
        unseen = -np.log((1 - confidence_level) / 2) / exposure
        return np.where(mean == 0, 0, mean / factor), np.where(mean == 0, unseen, mean * factor)


def for_xi(xi: Array, se: Array, critical: Array) -> tuple[Array, Array]:
    """On the log scale, shifted for an xi within two errors of 0 so that 0 can be inside."""

    def end(shift: Array, sign: int) -> Array:
        spread = critical * se / np.maximum(xi + shift, np.finfo(float).tiny)
        return (xi + shift) * np.exp(sign * spread) - shift

    shift = np.maximum(2 * se - xi, 0)
    # The lower end's larger shift leaves 0 out for 5% of estimates when it is the truth.
    return np.maximum(end(10 * shift, -1), 0), end(shift, 1)


def within(value: Array, se: Array, critical: Array, most: float = 1) -> tuple[Array, Array]:
    """Symmetric, and cut off at 0 and `most`."""
    return np.maximum(value - critical * se, 0), np.minimum(value + critical * se, most)


def for_length(length: Array, se: Array, critical: Array) -> tuple[Array, Array]:
    """A score interval: as for a count, the variance grows with the length, even from 0."""
    with np.errstate(invalid="ignore", divide="ignore"):
        # What each unit of length adds to the variance: about the length of one substitution.
        growth = np.fmin(se**2 / length, se)
    middle = length + critical**2 * growth / 2
    margin = critical * np.sqrt(se**2 + (critical * growth) ** 2 / 4)
    return np.where(length == 0, 0 * se, np.maximum(middle - margin, 0)), middle + margin
