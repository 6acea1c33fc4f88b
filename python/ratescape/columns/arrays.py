"""Observed sites in the form that the kernels for columns take."""

from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from ratescape import _core
from ratescape.arrays import Array
from ratescape.formats.letters import Letters
from ratescape.io.batches import Batch

#: Sites stay in runs of this many in a sample, so that it shows how their rates are correlated.
_RUN = 512

P = TypeVar("P", _core.MarginPass, _core.PairPass)


class ColumnArrays(NamedTuple):
    #: Sequences by sites. Sites from a count table have one sequence of no letters.
    letters: Letters
    protein: bool
    positions: NDArray[np.int64]
    classes: NDArray[np.uint8]
    counts: NDArray[np.uint32]
    exposures: Array

    @classmethod
    def of(cls, batch: Batch, *, protein: bool = False) -> "ColumnArrays":
        positions = batch.coordinates()
        classes: NDArray[Any] | None = batch.classes
        if classes is None:
            classes = (positions - 1) % 3 if batch.codon else np.zeros(batch.size, np.uint8)
        return cls(
            np.zeros((1, 0), np.uint8)
            if batch.letters is None
            else np.ascontiguousarray(batch.letters),
            protein,
            positions,
            np.ascontiguousarray(classes, np.uint8),
            np.ascontiguousarray(batch.counts, np.uint32),
            np.ones(batch.size)
            if batch.exposures is None
            else np.ascontiguousarray(batch.exposures, np.float64),
        )

    def take(self, sites: NDArray[Any]) -> "ColumnArrays":
        letters = self.letters.take(sites, 1) if self.letters.size else self.letters
        return ColumnArrays(letters, self.protein, *(each[sites] for each in self[2:]))


class ColumnPass(Generic[P]):
    """A pass of the kernels, as a consumer of batches."""

    def __init__(self, kernel: P, *, protein: bool) -> None:
        self.kernel: P = kernel
        self._protein = protein

    def add(self, batch: Batch, repeated: int, /) -> None:
        self.kernel.add(ColumnArrays.of(batch, protein=self._protein), repeated)

    def share(self, first_rank: int, compute: _core.Compute, /) -> Self:
        return type(self)(self.kernel.share(first_rank, compute), protein=self._protein)

    def merge(self, other: Self, /) -> None:
        self.kernel.merge(other.kernel)


class Sampler:
    """Keeps evenly spaced runs of a stream of unknown length: all of it, or over half of `most`."""

    def __init__(self, most: int) -> None:
        self._most, self._stride, self.seen = most, 1, 0
        #: For each piece, the number of each site's run and then its arrays, with sites last.
        self._pieces: list[list[NDArray[Any]]] = []

    @property
    def complete(self) -> bool:
        return self._stride == 1

    def add(self, sites: NDArray[np.intp], *arrays: NDArray[Any]) -> None:
        """Takes these sites of the arrays as the next of the stream."""
        runs = np.arange(self.seen, self.seen + len(sites)) // _RUN
        self.seen += len(sites)
        stride = self._stride
        while self.seen > self._most * self._stride:
            self._stride *= 2
        if self._stride > stride and self._pieces:
            held = [np.concatenate(each, -1) for each in zip(*self._pieces, strict=True)]
            self._pieces = [[each[..., held[0] % self._stride == 0] for each in held]]
        kept = runs & (self._stride - 1) == 0
        self._pieces.append([runs[kept], *(each.take(sites[kept], -1) for each in arrays)])

    def arrays(self) -> list[NDArray[Any]]:
        return [
            np.ascontiguousarray(np.concatenate(each, -1))
            for each in zip(*self._pieces, strict=True)
        ][1:]
