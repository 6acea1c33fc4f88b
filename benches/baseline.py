"""The pairwise fit in plain NumPy and SciPy, as a yardstick for speed.

It handles one unbroken sequence with one mean, free correlations and counts below 170.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft, optimize

Array = NDArray[np.float64]


class PairLaw:
    """ln P(n, m) and its gradient for every lag at once, over a square of counts."""

    def __init__(self, size: int) -> None:
        self.counts = np.arange(size, dtype=float)
        factors = np.maximum(self.counts[:, None] - self.counts[:-1], 0)
        #: n! / (n - k)!, by n and k.
        self.falling = np.cumprod(np.column_stack([np.ones(size), factors]), axis=1)
        self.sums = self.counts[:, None] + self.counts

    def __call__(self, mu: float, xi: float, rho: Array) -> tuple[Array, Array]:
        k = self.counts
        rho = rho[:, None, None]
        spread = xi * mu
        side = 1 + spread * (1 - rho)
        delta = 1 + spread * (1 + side)
        u = xi * rho / side**2

        factors = 1 + xi * k[:-1]
        ln_margin = np.concatenate([[0], np.cumsum(np.log(factors / k[1:]))])
        slope = np.concatenate([[0], np.cumsum(k[:-1] / factors)])
        # The series is F diag(t) F', and so are its derivatives.
        terms = np.ones((3, len(rho), 1, len(k)))
        terms[0, ..., 1:] = np.cumprod(u / (factors * k[1:]), axis=-1)
        terms[1, ..., 1:] = terms[0, ..., :-1] / factors
        terms[1, ..., 0] = 0
        terms[2] = terms[0] * slope
        series, by_u, by_slope = (self.falling * terms) @ self.falling.T
        by_u /= series

        ln_p = self.sums * np.log(mu * side / delta) - np.log(delta) / xi + np.log(series)
        ln_p += ln_margin[:, None] + ln_margin
        by_delta = (self.sums + 1 / xi) / -delta
        by_side = (self.sums - 2 * u * by_u) / side
        by_spread = 2 * side * by_delta + (1 - rho) * by_side
        direct = slope[:, None] + slope - by_slope / series + np.log(delta) / xi**2
        gradient = [
            self.sums / mu + xi * by_spread,
            direct + mu * by_spread + by_u * (rho / side**2),
            by_u * (xi / side**2) - spread * (by_side + spread * by_delta),
        ]
        return ln_p, np.reshape(gradient, (3, len(rho), -1))


def fit(counts: ArrayLike, lags: int) -> tuple[Array, Array, float]:
    """The estimates and errors of mu, xi and each rho, and the composite log-likelihood."""
    values = np.asarray(counts, np.intp)
    sites, size = len(values), int(values.max()) + 1
    width = max(4, -(-sites // 1024))
    blocks = -(-sites // width)
    rows = (np.arange(sites) // width * size + values) * size
    tables, cells = np.empty((lags, blocks, size * size)), np.empty_like(rows)
    for lag in range(1, lags + 1):
        np.add(rows[:-lag], values[lag:], out=cells[:-lag])
        found = np.bincount(cells[:-lag], minlength=tables[0].size)
        tables[lag - 1] = found.reshape(blocks, -1)
    shares = tables.sum(axis=1) / sites
    law = PairLaw(size)

    def loss(point: Array) -> tuple[float, Array]:
        ln_p, gradient = law(point[0], point[1], point[2:])
        by_lag = np.einsum("plc,lc->pl", gradient, shares)
        return -np.vdot(ln_p, shares), -np.concatenate([by_lag[:2].sum(axis=1), by_lag[2]])

    mean = values.mean()
    start = [mean, max(values.var() / mean**2 - 1 / mean, 0.1), *[0.3] * lags]
    bounds = [(1e-8, None), (1e-4, None), *[(0, 1)] * lags]
    point, least, _ = optimize.fmin_l_bfgs_b(loss, start, bounds=bounds, factr=50, pgtol=1e-7)

    ln_p, gradient = law(point[0], point[1], point[2:])
    gradient = gradient.transpose(1, 0, 2)
    # Which of all the parameters each lag's three scores belong to.
    places = np.zeros((lags, 3, lags + 2))
    places[:, 0, 0] = places[:, 1, 1] = 1
    places[np.arange(lags), 2, np.arange(lags) + 2] = 1
    expected = np.exp(ln_p).reshape(lags, 1, -1) * (sites - np.arange(1, lags + 1))[:, None, None]
    information = (places.mT @ ((gradient * expected) @ gradient.mT) @ places).sum(axis=0)
    scores = np.tensordot(tables @ gradient.mT, places, ([0, 2], [0, 1]))
    terms = int(max(4, min(sites / (3 * lags), 0.4 * sites ** (2 / 3), blocks / 4)))
    cosines = fft.dct(scores, axis=0, norm="ortho")[1 : terms + 1]
    influence = cosines @ np.linalg.pinv(information, hermitian=True)
    return point, np.sqrt(blocks * np.mean(influence**2, axis=0)), -least * sites


def scan(counts: NDArray[np.int64], window: int, lags: int) -> list[tuple[Array, Array, float]]:
    """A fit of each whole window."""
    return [
        fit(piece, lags) for piece in counts[: len(counts) // window * window].reshape(-1, window)
    ]
