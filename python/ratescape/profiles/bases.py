"""The functions that a profile is made of."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from ratescape import _core
from ratescape.arrays import Array

#: The vanishing moments of each wavelet, which are half its taps.
_MOMENTS = {"haar": 1, "d4": 2, "d12": 6, "d20": 10}
BasisName = Literal["cosine", "fourier", "haar", "d4", "d12", "d20"]
BASES = get_args(BasisName)
#: Every cosine has a value at every site. A model has at most so many, and so many values.
_MOST_COSINES, _MOST_VALUES = 400, 20_000_000


@functools.cache
def daubechies(moments: int) -> list[float]:
    """The smoothing filter of least phase, by spectral factorisation (Daubechies 1988)."""
    roots = np.roots([math.comb(moments - 1 + k, k) for k in reversed(range(moments))]) + 0j
    middles = 1 - 2 * roots
    zeros = middles - np.sqrt(middles**2 - 1)
    taps = np.poly([*[-1] * moments, *np.where(np.abs(zeros) < 1, zeros, 1 / zeros)]).real
    found: list[float] = (taps * math.sqrt(2) / taps.sum()).tolist()
    return found


@dataclass(frozen=True)
class Basis:
    """Terms are numbered from 1 to one fewer than the sites, the broadest first."""

    name: str
    sites: int

    @property
    def kernel(self) -> _core.Basis:
        taps = daubechies(_MOMENTS[self.name]) if self.name in _MOMENTS else []
        return _core.Basis(self.name, taps, self.sites)

    @property
    def most(self) -> int:
        """The most terms in a model, other than all of them."""
        dense = min(_MOST_COSINES, max(_MOST_VALUES // self.sites, 10))
        return self.sites - 1 if self.name in _MOMENTS else min(self.sites - 1, dense)

    def coefficients(self, values: Array) -> Array:
        """Those of all the terms, which with a constant add up to the values."""
        if self.name in _MOMENTS:
            return self.kernel.products(values)
        from scipy import fft

        if self.name == "cosine":
            return np.asarray(fft.dct(values, norm="ortho")[1:], np.float64)
        # A DCT-I has one more site, 0, and one more term. That site's value cancels that term.
        terms = np.asarray(fft.dct(np.append([0], values), 1), np.float64) / self.sites
        found: Array = terms[1:-1] - terms[-1]
        return found

    def matrix(self, terms: Sequence[int]) -> Array:
        """A row for each term."""
        rows, kernel = np.zeros((len(terms), self.sites)), self.kernel
        for row, term in zip(rows, terms, strict=True):
            start, values = kernel.function(term)
            row[start : start + len(values)] = values
        return rows
