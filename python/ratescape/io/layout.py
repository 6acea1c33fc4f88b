"""From checked columns to batches: chromosomes on one axis, missing sites out, runs spread."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ratescape.errors import InputError
from ratescape.io import classes
from ratescape.io.batches import (
    CHROMOSOME_SPAN,
    MAX_CHROMOSOMES,
    MAX_POSITION,
    Batch,
    Name,
    Sequences,
)
from ratescape.io.columns import GROUP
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


def group_parts(parts: Iterable[str]) -> list[str]:
    return [part for part in parts if part.startswith(GROUP)]


class Layout:
    """One pass over the frames of a table."""

    def __init__(
        self,
        sequences: Sequences,
        labels: list[Any],
        *,
        codon: bool,
        check_order: bool,
        missing: list[NDArray[np.int64]] | None = None,
    ) -> None:
        """`missing` gathers the coordinates of the rows that were not observed."""
        self._sequences, self._missing = sequences, missing
        self._labels = labels
        self._codon = codon
        self._check_order = check_order

    def batches(self, columns: Columns) -> Iterator[Batch]:
        """The observed sites of the next frame, which has some rows."""
        keep = observed(columns)
        origin, positions = self._place(columns, check=self._check_order or keep is not None)
        if "last" in columns:
            columns = {**columns, "length": columns["last"] - columns["position"] + 1}
        if keep is not None:
            if positions is None:
                positions = _indices().head(len(keep))
            # A missing run has no rows, like a stretch that the runs leave out.
            if self._missing is not None and "length" not in columns:
                self._missing.append(positions.filter(~keep).cast(pl.Int64).to_numpy() + origin)
            positions = positions.filter(keep)
            parts = columns.keys() - {"chrom", "position", "last", *group_parts(columns)}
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
            self._sequences,
        )
        if "length" in columns and columns["length"].max() != 1:
            yield from _spread(batch, columns["length"].to_numpy())
        else:
            yield batch

    def take_missing(self) -> Iterator[NDArray[np.int64]]:
        while self._missing:
            yield self._missing.pop(0)

    def _place(self, columns: Columns, *, check: bool) -> tuple[int, pl.Series | None]:
        """The origin and positions of a frame's rows. Unless asked, Rust checks their order."""
        sequences, rows = self._sequences, len(columns["count"])
        starts, names = _runs(columns)
        lengths = np.diff(starts, append=rows) if len(starts) > 1 else np.array([rows])
        continues, previous = sequences.names[-1:] == names[:1], sequences.last
        origin = (sequences.first + len(sequences.names) - continues) * CHROMOSOME_SPAN
        if "position" in columns:
            first = _integers(columns["position"])
            last = _integers(columns["last"]) if "last" in columns else first
            openings, ends = first[starts], last[starts + lengths - 1]
            # If the rows are in order, which is checked, the ends of each run bound the rest.
            if openings.min() < 1 or ends.max() > MAX_POSITION:
                raise UncheckedError
        else:
            openings = np.ones(len(starts), np.int64)
            openings[0] += sequences.ends[-1] if continues else 0
            ends = openings + lengths - 1
        sequences.opening = sequences.opening or int(openings[0])
        if (run := sequences.extend(names, ends.tolist())) is not None:
            raise DisorderError(int(starts[run]))
        if len(sequences.names) > MAX_CHROMOSOMES:
            raise InputError(f"a table may have at most {MAX_CHROMOSOMES:,} chromosomes or groups")

        offsets = np.arange(len(starts)) * CHROMOSOME_SPAN
        if "position" not in columns:
            if len(starts) == 1:
                return origin + int(openings[0]), None
            # Steps of one, with a jump at the start of each run.
            steps = np.ones(rows, np.int64)
            steps[starts] = np.diff(offsets + ends, prepend=0) - lengths + 1
            return origin, pl.Series(np.cumsum(steps, out=steps))
        if len(starts) > 1:
            shifts = np.repeat(offsets, lengths)
            first, last = (
                (first + shifts,) * 2 if last is first else (first + shifts, last + shifts)
            )
        if origin + int(first[0]) <= previous:
            raise DisorderError(0)
        if (check or "last" in columns) and not (rising := first[1:] > last[:-1]).all():
            raise DisorderError(int(rising.argmin()) + 1)
        return origin, pl.Series(first)


def _integers(column: pl.Series) -> NDArray[Any]:
    return (column if column.dtype == pl.UInt32 else column.cast(pl.Int64)).to_numpy()


def _runs(columns: Columns) -> tuple[NDArray[np.int64], list[Name]]:
    """The row at which each run of one group and chromosome starts, and its name."""
    keys = [columns[part] for part in group_parts(columns)]
    chrom = columns.get("chrom")
    starts = np.zeros(1, np.int64)
    for key in keys if chrom is None else [*keys, chrom]:
        if key[0] != key[-1] or not key.eq_missing(key[:1]).all():
            changes = key[1:].ne_missing(key[:-1]).arg_true().to_numpy()
            starts = (
                np.union1d(starts, changes + 1) if len(starts) > 1 else np.append([0], changes + 1)
            )
    chroms = (
        [None] * len(starts) if chrom is None else chrom.gather(starts).cast(pl.String).to_list()
    )
    return starts, list(zip(*(key.gather(starts).to_list() for key in keys), chroms, strict=True))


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
            part.sequences,
        )
