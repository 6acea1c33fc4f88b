"""A count table from any source, as checked batches of observed sites in order."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn, Protocol, TypeVar

import numpy as np
import polars as pl

from ratescape import _core, options
from ratescape.errors import InputError
from ratescape.io import checks, classes, sorting
from ratescape.io.batches import CHROMOSOME_SPAN, Batch, Sequences, overlapped
from ratescape.io.columns import count_columns, known_count_names, name_count_columns
from ratescape.io.layout import (
    Columns,
    DisorderError,
    Layout,
    UncheckedError,
    group_parts,
    observed,
)
from ratescape.io.opening import in_memory, open_sources
from ratescape.io.sources import FRAME_ROWS, Source, TableSource, TextSource
from ratescape.io.text import TextTable
from ratescape.io.values import BORROWED, Piece
from ratescape.progress import Progress

#: A table of up to this many sites is converted once, however often it is read.
_KEPT_SITES = 1 << 20
#: The most rows of a file or query that are taken into memory to be sorted.
MAX_SORTED_ROWS = 10_000_000
#: Each source's rows are numbered from a multiple of this.
_SOURCE_ROWS = 1 << 42


class Consumer(Protocol):
    def add(self, batch: Batch, repeated: int, /) -> None: ...


C = TypeVar("C", bound=Consumer)


def _find_table(count: str | None, path: Path, label: str) -> TextTable:
    table = TextTable.find(
        path, label, lambda fields: known_count_names(fields, count), name_count_columns
    )
    if path.name.lower().endswith((".bed", ".bed.gz")) and table.names == [
        "chrom",
        "position",
        "count",
    ]:
        raise InputError(
            f"{label} is a BED file of three columns, which has no counts; is it the regions?"
        )
    return table


def _with_integers(source: Source, columns: Mapping[str, str]) -> Source:
    """Tells a text file which of its columns are used only as whole numbers."""
    whole = {part for part in columns if part in ("count", "position", "start", "end")}
    integers = {columns[part] for part in whole} - {
        columns[part] for part in columns.keys() - whole
    }
    return replace(source, integers=integers) if isinstance(source, TextSource) else source


class CountTable:
    """Reads its sources once for each pass, and holds only a frame at a time.

    The first try assumes a clean, sorted table whose classes all appear early and, unless `strict`,
    leaves the checks of integer columns to the kernels. Whatever proves wrong is put right, and the
    pass starts again.
    """

    def __init__(
        self,
        data: Any,
        asked: Mapping[str, str | None],
        by: Sequence[str] = (),
        *,
        strict: bool = False,
    ) -> None:
        """`asked` names the column, or has None, for each part; `site_class` may be "codon"."""
        self.sources = open_sources(data, functools.partial(_find_table, asked["count"]))
        self.name = self.sources[0].name if len(self.sources) == 1 else "the files"
        word = options.class_word(asked["site_class"])
        # A table may have a column that is called as one of the words is.
        if word and asked["site_class"] != "codon" and asked["site_class"] in self.sources[0].names:
            word = None
        self.codon, asked = word == "codon", {**asked, "site_class": None} if word else asked
        self._columns = [count_columns(each.names, asked, by, each.name) for each in self.sources]
        self.sources = list(map(_with_integers, self.sources, self._columns))
        #: The column of the first source for each part that the table has.
        self.parts = self._columns[0]
        for source, columns in zip(self.sources, self._columns, strict=True):
            if columns.keys() != self.parts.keys():
                raise InputError(
                    f"{source.name} has columns for {', '.join(columns)}, "
                    f"but {self.sources[0].name} for {', '.join(self.parts)}"
                )
        #: The labels whose type differs between the sources, and which are therefore read as text.
        self._mixed = [
            part
            for part in self.parts.keys() & {"site_class", *group_parts(self.parts)}
            if len(
                {
                    each.dtype(names[part])
                    for each, names in zip(self.sources, self._columns, strict=True)
                }
            )
            > 1
        ]
        self.progress = Progress()
        self._strict, self._may_sort = strict, True
        self._kept: list[Batch] | None = None
        #: The number of observed sites, and the sequences, once a pass has seen them all.
        self.sites: int | None = None
        self.sequences = Sequences()
        #: The name of each class; empty if there are none.
        self.labels: list[Any] = [1, 2, 3] if self.codon else []

    def expected_sites(self) -> int | None:
        """The number of observed sites if that is known, and else a guess if there is one."""
        if self.sites is not None or "start" in self.parts or (rows := self.rows()) is None:
            return self.sites
        table = self._in_memory()
        return rows - (0 if table is None else table[self._columns[0]["count"]].null_count())

    def rows(self) -> int | None:
        rows = [source.rows for source in self.sources]
        return None if None in rows else sum(filter(None, rows))

    def group_schema(self) -> pl.Schema:
        """The names and types of the columns that group the rows."""
        parts = group_parts(self.parts)
        types = {part: self.sources[0].dtype(self._columns[0][part]) for part in parts}
        types.update((part, pl.String()) for part in parts if part in self._mixed)
        return pl.Schema({self.parts[part]: types[part] for part in parts})

    def copy(self) -> "CountTable":
        return copy.copy(self)

    def check_strictly(self) -> None:
        """Makes later passes check every value, and the order of every row, here."""
        self._strict, self._kept = True, None

    def shares(self, rows: Callable[[int], int]) -> list["CountTable"]:
        """Consecutive parts of the table, of a length that `rows` chooses from the whole."""
        sources = [source.counted() for source in self.sources]
        length = rows(sum(source.rows or 0 for source in sources))
        shares = []
        for source, columns in zip(sources, self._columns, strict=True):
            for part in source.split(length):
                share = self.copy()
                share.sources, share._columns, share.progress = [part], [columns], Progress()
                share._strict, share._may_sort, share._kept = True, False, None
                shares.append(share)
        return shares

    def feed(self, make: Callable[[], C], overlap: int, task: str = "Reading") -> C:
        """Passes every site to a new consumer, in batches that repeat `overlap` earlier ones."""
        if "site_class" in self.parts and not self.labels:
            self._find_labels(early=True)
        while True:
            consumer = make()
            self.progress.begin(task, self.rows())
            try:
                for batch, repeated in overlapped(self._pass(), overlap):
                    consumer.add(batch, repeated)
            except (_core.RowsError, UncheckedError) as error:
                if self._strict:
                    raise InputError(f"{self.name} changed while it was read: {error}") from error
                self.check_strictly()
            except DisorderError as error:
                if not self._may_sort:
                    raise
                self._sort(error.args[0])
            except classes.UnknownClassError:
                self._find_labels(early=False)
            else:
                return consumer

    def _pass(self) -> Iterator[Batch]:
        if self._kept is not None:
            yield from self._kept
            return
        sequences, sites = Sequences(), 0
        kept: list[Batch] = []
        for batch in self.batches_after(sequences):
            sites += batch.size
            kept = [*kept, batch] if sites <= _KEPT_SITES else []
            yield batch
        self.sites, self.sequences = sites, sequences
        self._kept = kept if sites <= _KEPT_SITES else None

    def batches_after(self, sequences: Sequences, *following: "CountTable") -> Iterator[Batch]:
        """Those of this table and then of others, for rows that follow on from these sequences."""
        layout = Layout(sequences, self.labels, codon=self.codon, check_order=self._strict)
        return itertools.chain.from_iterable(each._batches(layout) for each in (self, *following))

    def described(self) -> Iterator[tuple[Batch, pl.DataFrame]]:
        """Each batch, with a row for each of its sites that says whether it was `observed`.

        An earlier pass must have put the table in order.
        """
        sequences, missing = Sequences(), np.zeros(0, np.int64)
        layout = Layout(sequences, self.labels, codon=self.codon, check_order=True, missing=[])
        chroms = pl.Series([name[-1] for name in self.sequences.names], dtype=pl.String)
        nothing = Batch(np.zeros(0, np.uint32), 0, None, None, False, None)
        for batch in itertools.chain(self._batches(layout), [nothing]):
            missing = np.concatenate([missing, *layout.take_missing()])
            due = np.searchsorted(missing, batch.end) if batch.size else len(missing)
            coordinates, missing = np.append(batch.coordinates(), missing[:due]), missing[due:]
            order = np.argsort(coordinates, kind="stable")
            indices, positions = np.divmod(coordinates[order], CHROMOSOME_SPAN)
            rows = pl.DataFrame({"position": positions, "observed": order < batch.size})
            yield (
                batch,
                rows.with_columns(chrom=chroms.gather(indices)) if "chrom" in self.parts else rows,
            )

    def _batches(self, layout: Layout) -> Iterator[Batch]:
        for columns, rows in self._frames():
            try:
                yield from layout.batches(columns)
            except DisorderError as error:
                raise DisorderError(rows[error.args[0]]) from None
            self.progress.advance(len(rows))

    def _frames(self) -> Iterator[tuple[Columns, range | pl.Series]]:
        """Checked columns that have some rows, with the numbers by which `_place` names them."""
        for index, (source, names) in enumerate(zip(self.sources, self._columns, strict=True)):
            offset, blank = index * _SOURCE_ROWS, None
            for first_row, frame in source.frames(
                list(dict.fromkeys(names.values())), self._frame_rows()
            ):
                if frame.is_empty():
                    continue
                piece, first = Piece(frame, source, first_row), offset + first_row
                columns = checks.checked(piece, names, strict=self._strict)
                columns.update((part, columns[part].cast(pl.String)) for part in self._mixed)
                rows: range | pl.Series = range(first, first + frame.height)
                if (empty := checks.empty_rows(piece, columns, names)) is not None:
                    if "position" not in columns and blank is None:
                        blank = first + int(empty.arg_true()[0])
                    columns = {part: column.filter(~empty) for part, column in columns.items()}
                    rows = (~empty).arg_true().cast(pl.Int64) + first
                if blank is not None and len(rows) and rows[-1] > blank:
                    raise InputError(
                        f"{self._place(blank)} is empty. With no position column it could be a "
                        "missing site or a spacer: write NA for a missing site, or remove it"
                    )
                if len(rows):
                    yield columns, rows

    def _in_memory(self) -> pl.DataFrame | None:
        table = self.sources[0].table if isinstance(self.sources[0], TableSource) else None
        return table if isinstance(table, pl.DataFrame) else None

    def _frame_rows(self) -> int:
        """Integers in one piece of memory are borrowed, not copied, so more can go at a time."""
        if (table := self._in_memory()) is not None and len(self.parts) == 1:
            counts = table[self._columns[0]["count"]]
            if counts.dtype in BORROWED and counts.n_chunks() == 1 and not counts.has_nulls():
                return (4 if self._strict else 16) * FRAME_ROWS
        return FRAME_ROWS

    def _find_labels(self, *, early: bool) -> None:
        def seen(columns: Columns) -> pl.Series:
            keep = observed(columns)
            labels = columns["site_class"] if keep is None else columns["site_class"].filter(keep)
            return labels.head(1 << 14) if early else labels

        frames = itertools.islice(self._frames(), 1 if early else None)
        found = classes.find_labels(
            (seen(columns) for columns, _ in frames), self.parts["site_class"]
        )
        if found == self.labels and not early:
            raise InputError(f"{self.name} changed while it was read: it has a new site class")
        self.labels = found

    def _place(self, row: int) -> str:
        return self.sources[row // _SOURCE_ROWS].place(row % _SOURCE_ROWS)

    def _sort(self, disordered: int) -> None:
        """Replaces the sources with one in memory that is in order."""
        self.check_strictly()
        limit = MAX_SORTED_ROWS if self._in_memory() is None else float("inf")
        frames, total = [], self.rows() or 0
        for columns, rows in self._frames() if total <= limit else ():
            numbers = (
                pl.int_range(rows.start, rows.stop, eager=True) if isinstance(rows, range) else rows
            )
            frames.append(pl.DataFrame({**columns, sorting.ROW: numbers}))
            if (total := sum(map(len, frames))) > limit:
                break
        if total > limit:
            raise InputError(
                f"{self._place(disordered)} is out of order or repeats a position. A file or query "
                f"of more than {MAX_SORTED_ROWS:,} rows must have the rows of each chromosome (and "
                "group) together, by rising position"
            )
        table = sorting.sort_sites(pl.concat(frames, how="vertical_relaxed"), self._refuse_repeat)
        self.sources, self._columns = [in_memory(table)], [{part: part for part in self.parts}]
        self._may_sort = False

    def _refuse_repeat(self, earlier: int, later: int, site: str) -> NoReturn:
        column = self.parts.get("position") or self.parts["start"]
        hint = (
            ""
            if "chrom" in self.parts
            else ". If there are several sequences, name their column with chrom"
        )
        raise InputError(
            f"{self._place(later)}, column {column.strip()!r}: {site} is repeated from "
            f"{self._place(earlier)}; expected one row for each site{hint}"
        )
