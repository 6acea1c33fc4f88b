"""The stretches of a stream that each get a row: windows, regions or groups.

A span holds the coordinates above its start, up to and including its end, as a BED interval holds
1-based positions. Its key says which row it is.
"""

import abc
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ratescape.errors import InputError
from ratescape.io.batches import CHROMOSOME_SPAN, Batch, Sequences
from ratescape.io.regions import Regions
from ratescape.messages import listed

Integers = NDArray[np.int64]

#: Beyond every coordinate.
ENDLESS = np.iinfo(np.int64).max


class Spans(NamedTuple):
    starts: Integers
    ends: Integers
    keys: Integers

    @classmethod
    def none(cls) -> "Spans":
        return cls(*np.zeros((3, 0), np.int64))

    def where(self, chosen: NDArray[np.bool_] | slice) -> "Spans":
        return Spans(*(column[chosen] for column in self))

    def followed_by(self, *others: "Spans") -> "Spans":
        return Spans(*(np.concatenate(columns) for columns in zip(self, *others, strict=True)))


class Plan(abc.ABC):
    """A rule for spans. It keeps no state, so that each share of a stream can apply it."""

    #: The names of the columns that it takes from the user, and the length of its longest span.
    names: Sequence[str] = ()
    longest: int = ENDLESS

    @abc.abstractmethod
    def update(self, spans: Spans, batch: Batch, previous: int) -> Spans:
        """The unfinished spans, with those that come to light in this batch.

        `previous` is the coordinate of the last site before it, or -1.
        """

    @abc.abstractmethod
    def describe(
        self, keys: Integers, sequences: Sequences
    ) -> tuple[pl.DataFrame, Integers | None]:
        """The leading columns of the result, and each row's key if there are others than `keys`."""

    @abc.abstractmethod
    def reach(self, last: int, sequences: Sequences) -> int:
        """The highest coordinate in any span that starts before `last`."""

    def frames(self, keys: Integers) -> Integers | None:
        """For each span, the classes of its three codon positions, if it has a frame of its own."""
        return None


def _entered(batch: Batch, previous: int) -> range:
    """The indices of the sequences that a stream enters in a batch."""
    return range(previous // CHROMOSOME_SPAN + 1, batch.end // CHROMOSOME_SPAN + 1)


class Windows(Plan):
    """Windows that start at multiples of `step` on each chromosome, and hold some site."""

    def __init__(self, window: int, step: int) -> None:
        self._window, self._step, self.longest = window, step, window

    def update(self, spans: Spans, batch: Batch, previous: int) -> Spans:
        # Every window that overlaps a stretch with no gap longer than itself holds a site.
        firsts, lasts = np.array([batch.start]), np.array([batch.end])
        if batch.positions is not None and batch.end - batch.start >= batch.size:
            gaps = np.flatnonzero(np.diff(batch.positions) > self._window)
            firsts = np.append(firsts, batch.positions[gaps + 1].astype(np.int64) + batch.origin)
            lasts = np.append(batch.positions[gaps].astype(np.int64) + batch.origin, lasts)
        origins = firsts // CHROMOSOME_SPAN * CHROMOSOME_SPAN
        # Those that start before the previous site have been seen.
        earliest = np.maximum(firsts - self._window, np.append(previous, lasts[:-1]))
        lowest = np.maximum(-((origins - earliest) // self._step), 0)
        numbers = np.maximum((lasts - 1 - origins) // self._step - lowest + 1, 0)
        steps = np.arange(numbers.sum()) + np.repeat(
            lowest - (np.cumsum(numbers) - numbers), numbers
        )
        starts = np.repeat(origins, numbers) + steps * self._step
        return spans.followed_by(Spans(starts, starts + self._window, starts))

    def reach(self, last: int, sequences: Sequences) -> int:
        return last + self._window

    def describe(self, keys: Integers, sequences: Sequences) -> tuple[pl.DataFrame, None]:
        indices, starts = np.divmod(keys, CHROMOSOME_SPAN)
        chroms = pl.Series([name[-1] for name in sequences.names], dtype=pl.String).gather(indices)
        ends = np.minimum(starts + self._window, np.array(sequences.ends, np.int64)[indices])
        return pl.DataFrame({"chrom": chroms, "start": starts, "end": ends}), None


class Groups(Plan):
    """A span for each group, over all its sequences. Its key is the index of the first."""

    def __init__(self, schema: pl.Schema) -> None:
        self._schema, self.names = schema, schema.names()

    def update(self, spans: Spans, batch: Batch, previous: int) -> Spans:
        assert batch.sequences is not None
        keys = np.array(batch.sequences.group_openers(_entered(batch, previous)), np.int64)
        if not len(keys):
            return spans
        starts = keys * CHROMOSOME_SPAN
        closed = spans._replace(ends=np.minimum(spans.ends, starts[0]))
        return closed.followed_by(Spans(starts, np.append(starts[1:], ENDLESS), keys))

    def reach(self, last: int, sequences: Sequences) -> int:
        names, index = sequences.names, last // CHROMOSOME_SPAN
        while index + 1 < len(names) and names[index + 1][:-1] == names[index][:-1]:
            index += 1
        return index * CHROMOSOME_SPAN + sequences.ends[index]

    def describe(self, keys: Integers, sequences: Sequences) -> tuple[pl.DataFrame, Integers]:
        openers = sequences.group_openers(range(len(sequences.names)))
        rows = [sequences.names[index][:-1] for index in openers]
        return pl.DataFrame(rows, self._schema, orient="row"), np.array(openers, np.int64)


class GivenRegions(Plan):
    """A span for each row of a table of regions."""

    def __init__(self, regions: Regions, *, named: bool) -> None:
        """Without chromosome names in both the regions and the sites, there is only one."""
        self._regions, self.names = regions, regions.table.columns
        self._named = named and regions.chroms is not None
        rows = pl.DataFrame({"row": np.arange(len(regions.starts))})
        rows = rows.with_columns(chrom=regions.chroms if self._named else None)
        grouped = rows.group_by("chrom", maintain_order=True).agg("row")
        self._rows = {name: each.to_numpy() for name, each in zip(*grouped, strict=True)}
        if not named and regions.chroms is not None and regions.chroms.n_unique() > 1:
            chroms = regions.chroms.unique(maintain_order=True)
            raise InputError(
                f"the regions lie on several chromosomes ({listed(chroms)}), "
                "but the sites have no chromosomes"
            )

    def update(self, spans: Spans, batch: Batch, previous: int) -> Spans:
        assert batch.sequences is not None
        more = []
        for index in _entered(batch, previous):
            if index > 0 and not self._named:
                self._refuse_several()
            rows = self._rows.get(batch.sequences.name(index)[-1] if self._named else None)
            if rows is not None:
                origin = index * CHROMOSOME_SPAN
                more.append(
                    Spans(
                        self._regions.starts[rows] + origin, self._regions.ends[rows] + origin, rows
                    )
                )
        return spans.followed_by(*more) if more else spans

    def reach(self, last: int, sequences: Sequences) -> int:
        index, position = divmod(last, CHROMOSOME_SPAN)
        rows = self._rows.get(sequences.name(index)[-1] if self._named else None, [])
        ends = self._regions.ends[rows][self._regions.starts[rows] < position]
        return index * CHROMOSOME_SPAN + int(ends.max(initial=0))

    def _refuse_several(self) -> None:
        raise InputError(
            "the sites lie on several chromosomes, but the regions have no column 'chrom'"
        )

    def describe(self, keys: Integers, sequences: Sequences) -> tuple[pl.DataFrame, Integers]:
        chroms = [name[-1] for name in sequences.names]
        if self._named and self._rows.keys().isdisjoint(chroms):
            raise InputError(
                f"none of the regions' chromosomes ({listed(self._rows)}) is among those of the "
                f"counts ({listed(chroms)}); spell them alike"
            )
        return self._regions.table, np.arange(len(self._regions.starts))

    def frames(self, keys: Integers) -> Integers:
        regions, offsets = self._regions, np.arange(3)
        forward, backward = (
            regions.starts[keys, None] + offsets,
            regions.ends[keys, None] - 1 - offsets,
        )
        return np.where(regions.reverse[keys, None], backward, forward) % 3
