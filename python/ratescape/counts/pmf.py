"""The probability of the counts at two sites."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ratescape import _core, options
from ratescape.errors import InputError

#: The largest mean or xi: beyond it, their products leave the range of a double.
_LARGEST = 1e12
_PAIRS_PER_CALL = 1 << 17


def logpmf(
    n: ArrayLike,
    m: ArrayLike,
    *,
    mu: ArrayLike,
    xi: ArrayLike,
    rho: ArrayLike,
    mu_m: ArrayLike | None = None,
    threads: int | None = None,
) -> Any:
    """The logarithm of the bivariate negative binomial probability P(n, m).

    The arguments broadcast against each other, as those of a NumPy function do.

    Parameters
    ----------
    n, m
        The numbers of substitutions at two sites: whole numbers from 0 to 1,000,000.
    mu
        The mean number of substitutions at a site.
    xi
        The variance of the relative rate. At 0 the counts are Poisson.
    rho
        The correlation of the two rates, from 0 to 1.
    mu_m
        The mean of `m`, if it differs from that of `n`.
    threads
        The number of threads; by default all cores.

    Returns
    -------
    A float, or an array of the broadcast shape.

    Examples
    --------
    >>> round(float(np.exp(logpmf(2, 3, mu=0.6, xi=1.26, rho=0.73))), 9)
    0.005903254
    """
    compute = options.compute(threads)
    means = _checked("mu", mu, _LARGEST)
    arguments = [
        _checked("n", n, _core.MAX_COUNT, whole=True).astype(np.uint32),
        _checked("m", m, _core.MAX_COUNT, whole=True).astype(np.uint32),
        means,
        means if mu_m is None else _checked("mu_m", mu_m, _LARGEST),
        _checked("xi", xi, _LARGEST),
        _checked("rho", rho, 1),
    ]
    try:
        values = np.empty(np.broadcast_shapes(*(argument.shape for argument in arguments)))
    except ValueError as error:
        raise InputError(f"the arguments of logpmf do not broadcast: {error}") from error
    with np.nditer(
        [values, *arguments],
        flags=["external_loop", "buffered", "zerosize_ok"],
        op_flags=[["writeonly"], *[["readonly"]] * len(arguments)],  # type: ignore[list-item]
        buffersize=min(_PAIRS_PER_CALL, max(values.size, 1)),
    ) as pieces:
        for found, first, second, *parameters in pieces:
            found[...] = _core.log_pmf(compute, [first, second], parameters)
    return values[()]


def _checked(name: str, given: ArrayLike, most: float, *, whole: bool = False) -> NDArray[Any]:
    expected = f"{name} must be a {'whole ' if whole else ''}number from 0 to {most:,.0f}"
    try:
        values = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{expected}: {error}") from error
    valid = (values >= 0) & (values <= most)
    if whole:
        valid &= values == np.floor(values)
    if not valid.all():
        index = np.unravel_index(valid.argmin(), values.shape)
        where = f" at index {', '.join(map(str, index))}" if index else ""
        raise InputError(f"{expected}, not {values[index]:g}{where}")
    return values
