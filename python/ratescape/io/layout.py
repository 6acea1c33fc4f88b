"""From checked columns to batches: chromosomes on one axis, missing sites out, runs spread."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ratescape.errors import InputError
from ratescape.io import classes
from ratescape.io.batches import CHROMOSOME_SPAN, MAX_CHROMOSOMES, MAX_POSITION, Batch
from ratescape.io.sources import FRAME_ROWS

#: A frame's columns by the part that they play. A run of sites goes from `position` to `last`.
Columns = dict[str, pl.Series]


class DisorderError(Exception):
    """A row, given by its index in its frame, does not come after the one before."""


class UncheckedError(Exception):
    """A frame that was not fully checked has a bad value."""


@functools.cache
def _indices() -> pl.Series:
    return pl.int_range(FRAME_ROWS, dtype=pl.UInt32, eager=True)


def observed(columns: Columns) -> pl.Series | None:
    """Which rows are sites with a count and some exposure; None if all are."""
    present = columns["count"].is_not_null() if columns["count"].has_nulls() else None
    if "exposure" in columns and (columns["exposure"] == 0).any():
        exposed = (columns["exposure"] != 0).fill_null(True)
        return exposed if present is None else present & exposed
    return present


class Layout:
    """One pass over the frames of a table."""

    def __init__(self, labels: list[Any], *, codon: bool, check_order: bool) -> None:
        self._labels = labels
        self._codon = codon
        self._check_order = check_order
        #: The chromosomes so far, each with its index. A table without them has one, called None.
        self.chromosomes: dict[Any, int] = {}
        self._last = 0

    def batches(self, columns: Columns) -> Iterator[Batch]:
        """The observed sites of the next frame, which has some rows."""
        keep = observed(columns)
        origin, positions = self._place(columns, check=self._check_order or keep is not None)
        if "last" in columns:
            columns = {**columns, "length": columns["last"] - columns["position"] + 1}
        if keep is not None:
            if positions is None:
                positions = _indices().head(len(keep))
            positions = positions.filter(keep)
            parts = columns.keys() - {"chrom", "position", "last"}
            columns = {part: columns[part].filter(keep) for part in parts}
        if columns["count"].is_empty():
            return
        counts = columns["count"].to_numpy()
        labelled = "site_class" in columns
        batch = Batch(
            # A negative count looks enormous when unsigned, and is refused as that.
            counts.view(f"u{counts.itemsize}"),
            origin,
            None if positions is None else positions.to_numpy(),
            classes.encode(columns["site_class"], self._labels) if labelled else None,
            self._codon,
            columns["exposure"].to_numpy() if "exposure" in columns else None,
        )
        if "length" in columns and columns["length"].max() != 1:
            yield from _spread(batch, columns["length"].to_numpy())
        else:
            yield batch

    def _place(self, columns: Columns, *, check: bool) -> tuple[int, pl.Series | None]:
        """The origin and positions of a frame's rows. Unless asked, Rust checks their order."""
        rows = len(columns["count"])
        starts, origins = self._chromosome_runs(columns.get("chrom"))
        lengths = np.diff(starts, append=rows) if len(starts) > 1 else rows
        if "position" not in columns:
            firsts = [max(self._last, origins[0]) + 1, *(origin + 1 for origin in origins[1:])]
            self._last = firsts[-1] + rows - starts[-1] - 1
            if len(starts) == 1:
                return firsts[0], None
            return 0, pl.Series(np.repeat(np.subtract(firsts, starts), lengths) + np.arange(rows))

        positions = columns["position"]
        if positions.dtype not in (pl.Int64, pl.UInt32):
            positions = positions.cast(pl.Int64)
        first = positions.rechunk().to_numpy()
        last = columns["last"].to_numpy() if "last" in columns else first
        # If the rows are in order, which is checked, the ends of each chromosome bound the rest.
        if first[starts].min() < 1 or last[np.subtract(starts, 1)].max() > MAX_POSITION:
            raise UncheckedError
        origin = origins[0]
        if len(starts) > 1:
            offsets, origin = np.repeat(origins, lengths), 0
            first, last = first + offsets, last + offsets
        if origin + int(first[0]) <= self._last:
            raise DisorderError(0)
        if (check or "last" in columns) and not (rising := first[1:] > last[:-1]).all():
            raise DisorderError(int(rising.argmin()) + 1)
        self._last = origin + int(last[-1])
        return origin, pl.Series(first)

    def _chromosome_runs(self, chrom: pl.Series | None) -> tuple[list[int], list[int]]:
        """The row at which each run of one chromosome starts, and that chromosome's origin."""
        if chrom is None:
            starts, names = [0], [None]
        elif chrom[0] == chrom[-1] and (chrom == chrom[:1]).all():
            starts, names = [0], chrom[:1].cast(pl.String).to_list()
        else:
            starts = [0, *((chrom[1:] != chrom[:-1]).arg_true() + 1)]
            names = chrom.gather(starts).cast(pl.String).to_list()
        origins = []
        for row, name in zip(starts, names, strict=True):
            index = self.chromosomes.setdefault(name, len(self.chromosomes))
            if index < len(self.chromosomes) - 1:
                raise DisorderError(row)
            origins.append(index * CHROMOSOME_SPAN)
        if len(self.chromosomes) > MAX_CHROMOSOMES:
            raise InputError(f"a table may have at most {MAX_CHROMOSOMES:,} chromosomes")
        return starts, origins


def _spread(runs: Batch, lengths: NDArray[np.int64]) -> Iterator[Batch]:
    """A row for each site of each run, a bounded number at a time."""
    ends = np.cumsum(lengths)
    shifts = runs.coordinates() - (ends - lengths)
    for start in range(0, int(ends[-1]), FRAME_ROWS):
        end = min(start + FRAME_ROWS, int(ends[-1]))
        first, last = map(int, np.searchsorted(ends, [start, end - 1], side="right"))
        times = np.diff(np.minimum(ends[first : last + 1], end), prepend=start)
        part, shift = runs.rows(first, last + 1), shifts[first : last + 1]
        unbroken = shift[0] == shift[-1]
        yield Batch(
            np.repeat(part.counts, times),
            start + (int(shift[0]) if unbroken else 0),
            None if unbroken else np.repeat(shift, times) + np.arange(end - start),
            None if part.classes is None else np.repeat(part.classes, times),
            part.codon,
            None if part.exposures is None else np.repeat(part.exposures, times),
        )
