"""Maximising the composite likelihood with SciPy."""

from typing import NamedTuple

import numpy as np

from ratescape import _core
from ratescape.arrays import Array

#: A search is done when no parameter is further than this from the optimum, in units of the step
#: that would lose half a unit of log-likelihood.
_TOLERANCE = 1e-3
#: How far one search may move the logarithm of a mean or of xi.
_LOG_RANGE = 12.0
_SEARCHES = 3


class Optimum(NamedTuple):
    parameters: Array
    value: float
    converged: bool


def maximise_free(model: _core.PairModel) -> Optimum:
    """The optimum with a correlation for each lag."""
    return climb(model, "free", model.free_start())


def maximise_family(model: _core.PairModel, family: str, free: Optimum) -> Optimum:
    """The best optimum of a family. One with two parameters may have several."""
    if family == "free":
        return free
    best = model.best_of(family, free.parameters, lambda start: climb(model, family, start))
    return Optimum(np.array(best[0]), *best[1:])


def climb(model: _core.PairModel, family: str, start: Array) -> Optimum:
    """The local optimum above `start`. A start with xi = 0 is one already.

    L-BFGS-B finds it, and a step of Newton's method then gives the digits that a search by
    differences of a large sum cannot see.
    """
    if start[model.head - 1] == 0:
        return Optimum(start, model.evaluate(family, start)[0], True)
    tolerance = max(_TOLERANCE, 4 * model.resolution**0.5)
    for _ in range(_SEARCHES):
        start, slope = _search(model, family, start, tolerance)
        start, value, converged = model.polish(family, start)
        if converged:
            break
    # Newton's method fails on a ridge, such as that of two parameters for one lag.
    return Optimum(start, value, converged or slope <= 10 * tolerance)


def _search(
    model: _core.PairModel, family: str, start: Array, tolerance: float
) -> tuple[Array, float]:
    """One run of L-BFGS-B: where it stops, and the steepest slope left.

    It works in ln xi, because at xi = 0 the correlations have no gradient and a search would stay.
    Each coordinate is scaled by its curvature, so the first steps are nearly Newton's.
    """
    from scipy import optimize

    xi = model.head - 1
    lower, upper = model.bounds(family, start)
    curvature = model.scales(family, start)
    origin = start.copy()
    origin[xi] = np.log(start[xi])
    curvature[xi] *= start[xi] ** 2
    lower[: xi + 1], upper[: xi + 1] = origin[: xi + 1] - _LOG_RANGE, origin[: xi + 1] + _LOG_RANGE
    # Where the objective is almost flat, a unit step spans the parameter's range.
    unit = np.maximum(curvature, 1e-2) ** -0.5
    least, most = (lower - origin) / unit, (upper - origin) / unit

    def parameters(steps: Array) -> Array:
        moved: Array = np.minimum(np.maximum(origin + unit * steps, lower), upper)
        moved[xi] = np.exp(moved[xi])
        return moved

    def loss(steps: Array) -> tuple[float, Array]:
        moved = parameters(steps)
        value, gradient = model.evaluate(family, moved)
        gradient[xi] *= moved[xi]
        return -value, gradient * -unit

    steps, _, report = optimize.fmin_l_bfgs_b(
        loss,
        np.zeros(len(start)),
        bounds=list(zip(least.tolist(), most.tolist(), strict=True)),
        m=20,
        factr=0,
        pgtol=tolerance,
        maxiter=200,
        maxls=10,
    )
    found = parameters(steps)
    # Scaling leaves a bound a rounding error away, and only the correlations' bounds are real.
    at_least, at_most = steps <= least, steps >= most
    at_least[: xi + 1] = at_most[: xi + 1] = False
    found[at_least], found[at_most] = lower[at_least], upper[at_most]
    gradient = report["grad"]
    held = (at_least & (gradient > 0)) | (at_most & (gradient < 0))
    return found, float(np.abs(gradient[~held]).max())
