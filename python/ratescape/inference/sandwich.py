"""The variance J^-1 K J^-1, and the estimates that a fit reports.

Every array may have leading axes, to handle many fits at once.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratescape.arrays import Array

#: Added to J, scaled to a unit diagonal, so that parameters that stand in for each other invert.
_RIDGE = 1e-11
#: An inverse this large on that scale marks such a parameter.
_CONFOUNDED = 1e8
#: With fewer sites than this for each lag, most pairs overlap and K comes out too small.
FEWEST_SITES_PER_LAG = 5


class Solution(NamedTuple):
    """An optimum, with what its variance needs."""

    #: The logarithm of each class's mean, xi, and the correlation at each lag.
    parameters: Array
    #: J and K in those parameters. Without K the variance is the classical J^-1.
    information: Array
    variability: Array | None
    #: The sites, total count and total exposure of each class, on the last axis.
    classes: Array
    #: The number of pairs; with none, the sites were fitted alone.
    pairs: Array
    #: A correlation family's own two parameters, and the derivatives of each lag's rho in them.
    family: tuple[Array, Array] | None = None


class Estimates(NamedTuple):
    """mu, xi, each rho, a family's own parameters and each class's mean. NaN marks a null."""

    values: Array
    #: The covariance of the parameters that were searched over, and the values' derivatives in
    #: them.
    searched_cov: Array
    slopes: Array
    #: tr(J^-1 K), the effective number of parameters.
    complexity: Array

    def variances(self) -> Array:
        found = np.einsum("...ij,...ij->...i", self.slopes @ self.searched_cov, self.slopes)
        return np.where(np.isnan(self.values), np.nan, found)

    def cov(self) -> Array:
        found = self.slopes @ self.searched_cov @ self.slopes.mT
        null = np.isnan(self.values)
        return np.where(null[..., :, None] | null[..., None, :], np.nan, (found + found.mT) / 2)


def diagonal(matrices: Array) -> Array:
    """A writable view of the diagonals."""
    view: Array = np.einsum("...ii->...i", matrices)
    return view


def estimates(solution: Solution, *, guarded: bool = True) -> Estimates:
    """The reported estimates, with their covariance.

    The scores can all but vanish where an estimate is 0, as when no two substitutions are
    neighbours, or where there are very few sites. If `guarded`, such a parameter gets at least the
    variance that independent sites would give it.
    """
    parameters, information, variability, classes, pairs, family = solution
    xi = classes.shape[-2]
    sites, counts = classes[..., 0], classes[..., 1]
    lags = parameters.shape[-1] - xi - 1
    informed = diagonal(information) > 0
    searched = parameters
    # The derivatives of the parameters in those that were searched over.
    chain = np.eye(parameters.shape[-1])
    if family is not None:
        searched = np.concatenate([parameters[..., : xi + 1], family[0]], -1)
        chain = np.zeros((*parameters.shape, xi + 3))
        chain[..., : xi + 1, : xi + 1] = np.eye(xi + 1)
        chain[..., xi + 1 :, xi + 1 :] = family[1]
        information = chain.mT @ information @ chain
        variability = None if variability is None else chain.mT @ variability @ chain

    inverse, separable = inverse_information(information)
    influence = inverse @ (information if variability is None else variability)
    cov = influence @ inverse
    if guarded and variability is not None:
        total = sites.sum(-1, keepdims=True)
        # A site tells of xi in each of its pairs.
        partners = 2 * pairs[..., None] / np.maximum(total, 1)
        doubtful = searched == 0
        doubtful |= 2 * total < FEWEST_SITES_PER_LAG * partners
        curvature = diagonal(information)
        least = np.divide(1, curvature, np.zeros_like(curvature), where=doubtful & (curvature > 0))
        least[..., xi] *= partners[..., 0]
        # Correlation only adds to the variance of a mean, so half of this is beyond mere noise.
        alone = 1 / np.maximum(counts, 1) + searched[..., xi, None] / np.maximum(sites, 1)
        least[..., :xi] = alone * np.where(doubtful[..., xi, None], 1, 0.5) * informed[..., :xi]
        np.maximum(diagonal(cov), least, out=diagonal(cov), where=least > 0)

    known = informed[..., :xi] | ((counts == 0) & (sites > 0))
    means = np.where(informed[..., :xi], np.exp(parameters[..., :xi]), 0)
    shares = sites * known / np.maximum((sites * known).sum(-1, keepdims=True), 1)
    own = slice(xi + 1, None if family is not None else xi + 1)
    values = np.concatenate(
        [(shares * means).sum(-1, keepdims=True), parameters[..., xi:], searched[..., own], means],
        -1,
    )
    present = np.concatenate(
        [known.any(-1, keepdims=True), informed[..., xi:], separable[..., own], known], -1
    )
    slopes = np.zeros((*values.shape, searched.shape[-1]))
    slopes[..., 0, :xi] = shares * means
    slopes[..., 1 : lags + 2, :] = chain[..., xi:, :]
    diagonal(slopes[..., lags + 2 : -xi, own])[...] = 1
    diagonal(slopes[..., -xi:, :xi])[...] = means
    values[~present] = np.nan
    return Estimates(values, cov, slopes, diagonal(influence).sum(-1))


def truncated_estimates(solution: Solution) -> tuple[Estimates, Any]:
    """Under the paper's K, and whether each fit can use them: its variances may be negative."""
    found = estimates(solution, guarded=False)
    return found, ~(found.variances() < 0).any(-1)


def inverse_information(information: Array) -> tuple[Array, NDArray[np.bool_]]:
    """J^-1 with zeros for parameters that have no information, and which can be told apart."""
    curvature = diagonal(information)
    informed = curvature > 0
    scale = np.divide(1, np.sqrt(np.abs(curvature)), np.zeros_like(curvature), where=informed)
    scales = scale[..., :, None] * scale[..., None, :]
    unit = information * scales
    diagonal(unit)[...] = 1 + _RIDGE
    inverse = np.linalg.inv(unit)
    return inverse * scales, informed & (diagonal(inverse) < _CONFOUNDED)
