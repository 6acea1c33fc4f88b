"""Observed sites as NumPy arrays, in the form that the Rust kernels borrow."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

#: Chromosomes start this far apart on one axis. A multiple of 3 keeps each one's codon frame.
CHROMOSOME_SPAN = 3 << 37
MAX_POSITION = 10**11
MAX_CHROMOSOMES = 20_000_000


class Batch(NamedTuple):
    """Sites in rising order. A site's coordinate is `origin` plus its position, or its index."""

    counts: NDArray[np.unsignedinteger[Any]]
    origin: int
    positions: NDArray[np.int64] | NDArray[np.uint32] | None
    classes: NDArray[np.uint8] | None
    codon: bool
    exposures: NDArray[np.float64] | None

    @property
    def size(self) -> int:
        return len(self.counts)

    def coordinates(self) -> NDArray[np.int64]:
        offsets = np.arange(self.size) if self.positions is None else self.positions
        return np.add(offsets, self.origin, dtype=np.int64)

    def rows(self, start: int, end: int) -> "Batch":
        """A view of some rows."""

        def cut(column: NDArray[Any] | None) -> Any:
            return None if column is None else column[start:end]

        origin = self.origin + (start if self.positions is None else 0)
        return Batch(
            self.counts[start:end],
            origin,
            cut(self.positions),
            cut(self.classes),
            self.codon,
            cut(self.exposures),
        )

    def last(self, rows: int) -> "Batch":
        return self.rows(max(self.size - rows, 0), self.size)


def joined(batches: list[Batch]) -> Batch:
    """A copy of consecutive batches as one."""

    def column(name: str) -> Any:
        columns = [getattr(batch, name) for batch in batches]
        return None if columns[0] is None else np.concatenate(columns)

    positions = np.concatenate([batch.coordinates() for batch in batches])
    codon = batches[0].codon
    return Batch(column("counts"), 0, positions, column("classes"), codon, column("exposures"))


def overlapped(batches: Iterable[Batch], rows: int) -> Iterator[tuple[Batch, int]]:
    """Batches that each repeat the `rows` sites before them, with the number that they repeat.

    Only the seams are copied.
    """
    before = None
    for batch in batches:
        if before is None or rows == 0:
            yield batch, 0
        else:
            seam = joined([before, batch.rows(0, rows)])
            yield seam, before.size
            if batch.size <= rows:
                batch = seam
            else:
                yield batch, rows
        before = batch.last(rows)
