"""Stationary processes of relative rates, with gamma margins of mean 1 and variance xi."""

import abc
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ratescape import options
from ratescape.errors import InputError

MAX_XI = 1_000_000
MAX_REACH = 1_000_000


class Components(NamedTuple):
    """Independent gamma processes that add up to a rate. Their shares of xi add up to 1."""

    #: The width and share of each moving sum. Width 1 is independent from site to site.
    moving_sums: list[tuple[int, float]]
    #: The correlation at lag 1 and the share of each autoregressive chain.
    chains: list[tuple[float, float]]


class RateProcess(abc.ABC):
    """A law for the relative rates along a sequence. Each has `xi`, the variance of a rate."""

    xi: float

    @abc.abstractmethod
    def components(self) -> Components:
        """The terms that the simulator adds up."""

    def correlation(self, lag: ArrayLike) -> Any:
        """The correlation of rates `lag` positions apart: a float, or an array like `lag`."""
        distance = np.abs(np.asarray(lag, np.float64))
        if not np.all(distance == np.floor(distance)):
            raise InputError(f"lag must be a whole number of positions, not {lag!r}")
        moving_sums, chains = self.components()
        terms = [share * np.maximum(1 - distance / width, 0) for width, share in moving_sums]
        total = sum(terms) + sum(share * rho**distance for rho, share in chains)
        return float(total) if np.ndim(total) == 0 else total

    def _set(self, **values: float) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)


def _xi(value: object) -> float:
    return options.real_number("xi", value, 0, MAX_XI)


@dataclass(frozen=True)
class Independent(RateProcess):
    """Gamma rates that are independent from site to site. With `xi` 0, all rates are 1.

    Examples
    --------
    >>> Independent(1.26).correlation(1)
    0.0
    """

    xi: float

    def __post_init__(self) -> None:
        self._set(xi=_xi(self.xi))

    def components(self) -> Components:
        return Components([(1, 1.0)], [])


@dataclass(frozen=True)
class MovingSquares(RateProcess):
    """The mean of `lags` + 1 consecutive squared normal draws (Deng & Moore 2009, section 2.3).

    With B = `lags`, xi is 2 / (B + 1) and the correlation at lag l is (B + 1 - l) / (B + 1).

    Examples
    --------
    >>> MovingSquares(3).xi, MovingSquares(3).correlation([1, 2, 3, 4])
    (0.5, array([0.75, 0.5 , 0.25, 0.  ]))
    """

    lags: int

    def __post_init__(self) -> None:
        self._set(lags=options.whole_number("lags", self.lags, 0, MAX_REACH))
        self._set(xi=2 / (self.lags + 1))

    def components(self) -> Components:
        return Components([(self.lags + 1, 1.0)], [])


@dataclass(frozen=True)
class MovingSum(RateProcess):
    """A moving sum of gammas plus an independent one (Deng & Moore 2009, section 2.4).

    With B = `lags`, the correlation at lag l is `rho_max` (B + 1 - l) / (B + 1).

    Examples
    --------
    >>> round(MovingSum(1.26, 0.73, 27).correlation(14), 3)
    0.365
    """

    xi: float
    rho_max: float
    lags: int

    def __post_init__(self) -> None:
        self._set(
            xi=_xi(self.xi),
            rho_max=options.real_number("rho_max", self.rho_max, 0, 1),
            lags=options.whole_number("lags", self.lags, 0, MAX_REACH),
        )

    def components(self) -> Components:
        return Components([(self.lags + 1, self.rho_max), (1, 1 - self.rho_max)], [])


@dataclass(frozen=True)
class Autoregressive(RateProcess):
    """A Markov chain of gamma rates whose correlation at lag l is `rho` to the power l.

    Its pairs follow exactly the law that `fit` assumes.

    Examples
    --------
    >>> Autoregressive(1.0, 0.5).correlation(3)
    0.125
    """

    xi: float
    rho: float

    def __post_init__(self) -> None:
        self._set(xi=_xi(self.xi), rho=options.real_number("rho", self.rho, 0, 1))

    def components(self) -> Components:
        return Components([], [(self.rho, 1.0)])


@dataclass(frozen=True)
class Mixture(RateProcess):
    """Moving sums and chains with given shares of xi, and an independent term for the rest."""

    xi: float
    moving_sums: tuple[tuple[int, float], ...] = ()
    chains: tuple[tuple[float, float], ...] = ()

    def components(self) -> Components:
        rest = 1 - math.fsum(share for _, share in (*self.moving_sums, *self.chains))
        return Components([*self.moving_sums, (1, max(rest, 0.0))], list(self.chains))
