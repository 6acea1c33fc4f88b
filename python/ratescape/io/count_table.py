"""A count table from any source, as checked batches of observed sites in order."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol, TypeVar

import polars as pl

from ratescape import _core
from ratescape.errors import InputError
from ratescape.io import classes
from ratescape.io.batches import MAX_POSITION, Batch, overlapped
from ratescape.io.columns import count_columns, is_count_header, name_count_columns
from ratescape.io.layout import Columns, DisorderError, Layout, UncheckedError, observed
from ratescape.io.sources import FRAME_ROWS, natural_order, open_sources
from ratescape.io.text import SURPLUS, TextTable
from ratescape.io.values import Piece

#: A table of up to this many sites is converted once, however often it is read.
_KEPT_SITES = 1 << 20
#: The most rows of a file or query that are taken into memory to be sorted.
MAX_SORTED_ROWS = 20_000_000
#: Exposures outside this range would overflow the products of means.
_EXPOSURES = (1e-30, 1e30)
#: The column of each row's index among the rows of all sources.
_ROW = "row"


class Consumer(Protocol):
    def add(self, batch: Batch, repeated: int, /) -> None: ...


C = TypeVar("C", bound=Consumer)


class CountTable:
    """Reads its sources once for each pass, and holds only a frame at a time.

    The first try assumes a clean, sorted table whose classes all appear early, and leaves the
    checks of integer columns to the kernels. Whatever proves wrong is put right and the pass starts
    again.
    """

    def __init__(self, data: Any, asked: Mapping[str, str | None]) -> None:
        """`asked` names the column, or has None, for each part; `site_class` may be "codon"."""
        self.sources = open_sources(
            data,
            lambda path: TextTable.find(
                path, lambda fields: is_count_header(fields, asked["count"]), name_count_columns
            ),
        )
        self.codon = isinstance(asked["site_class"], str) and asked["site_class"] == "codon"
        asked = {**asked, "site_class": None} if self.codon else asked
        self._columns = [count_columns(each.names, asked, each.name) for each in self.sources]
        self.parts = self._columns[0].keys()
        for source, columns in zip(self.sources, self._columns, strict=True):
            if columns.keys() != self.parts:
                raise InputError(
                    f"{source.name} has columns for {', '.join(columns)}, "
                    f"but {self.sources[0].name} for {', '.join(self.parts)}"
                )
        self._strict = False
        self._sorted: pl.DataFrame | None = None
        self._kept: list[Batch] | None = None
        #: The index of each source's first row, as far as they have been read.
        self._first_rows: list[int] = []
        #: The name of each class; empty if there are none.
        self.labels: list[Any] = [1, 2, 3] if self.codon else []
        if "site_class" in self.parts:
            self._find_labels(early=True)
        #: The number of observed sites, once a pass has counted them.
        self.sites: int | None = None

    @property
    def name(self) -> str:
        return self.sources[0].name if len(self.sources) == 1 else "the files"

    def expected_sites(self) -> int | None:
        """The number of observed sites if that is known, and else a guess if there is one."""
        rows = [source.rows for source in self.sources]
        if self.sites is not None or None in rows or "start" in self.parts:
            return self.sites
        table = self.sources[0].table
        nulls = (
            table[self._columns[0]["count"]].null_count() if isinstance(table, pl.DataFrame) else 0
        )
        return sum(filter(None, rows)) - nulls

    def feed(self, make: Callable[[], C], overlap: int) -> C:
        """Passes every site to a new consumer, in batches that repeat `overlap` earlier ones."""
        while True:
            consumer = make()
            try:
                for batch, repeated in overlapped(self._batches(), overlap):
                    consumer.add(batch, repeated)
            except (_core.RowsError, UncheckedError) as error:
                if self._strict:
                    raise InputError(f"{self.name} changed while it was read: {error}") from error
                self._strict, self._kept = True, None
            except DisorderError as error:
                self._sort(error.args[0])
            except classes.UnknownClassError:
                self._find_labels(early=False)
            else:
                return consumer

    def _batches(self) -> Iterator[Batch]:
        if self._kept is not None:
            yield from self._kept
            return
        layout = Layout(self.labels, codon=self.codon, check_order=self._strict)
        kept: list[Batch] = []
        sites = 0
        for columns, rows in self._frames():
            try:
                for batch in layout.batches(columns):
                    sites += batch.size
                    kept = [*kept, batch] if sites <= _KEPT_SITES else []
                    yield batch
            except DisorderError as error:
                raise DisorderError(rows[error.args[0]]) from None
        self.sites, self._kept = sites, kept if sites <= _KEPT_SITES else None

    def _frames(self) -> Iterator[tuple[Columns, range | pl.Series]]:
        """Checked columns that have some rows, with each row's index among those of all sources."""
        if self._sorted is not None:
            for frame in self._sorted.iter_slices(FRAME_ROWS):
                yield frame.drop(_ROW).to_dict(), frame[_ROW]
            return
        self._first_rows, total = [], 0
        for source, names in zip(self.sources, self._columns, strict=True):
            self._first_rows.append(total)
            first_row, blank = 0, None
            for frame in source.frames(list(dict.fromkeys(names.values())), self._frame_rows()):
                if frame.is_empty():
                    continue
                piece = Piece(frame, source, first_row)
                columns = _checked(piece, names, strict=self._strict)
                rows: range | pl.Series = range(total, total + frame.height)
                if (empty := _empty_rows(piece, columns, names)) is not None:
                    if "position" not in columns and blank is None:
                        blank = first_row + int(empty.arg_true()[0])
                    columns = {part: column.filter(~empty) for part, column in columns.items()}
                    rows = (~empty).arg_true().cast(pl.Int64) + total
                if blank is not None and len(rows) and rows[-1] - self._first_rows[-1] > blank:
                    raise InputError(
                        f"{source.place(blank)} is empty. With no position column it could be a "
                        "missing site or a spacer: write NA for a missing site, or remove it"
                    )
                if len(rows):
                    yield columns, rows
                first_row += frame.height
                total += frame.height

    def _frame_rows(self) -> int:
        """Integers in one piece of memory are borrowed, not copied, so more can go at a time."""
        table = self.sources[0].table
        if isinstance(table, pl.DataFrame) and len(self.parts) == 1:
            counts = table[self._columns[0]["count"]]
            borrowed = counts.dtype in (pl.Int64, pl.Int32, pl.UInt32, pl.UInt16, pl.UInt8)
            if borrowed and counts.n_chunks() == 1 and not counts.has_nulls():
                return 16 * FRAME_ROWS
        return FRAME_ROWS

    def _find_labels(self, *, early: bool) -> None:
        def seen(columns: Columns) -> pl.Series:
            keep = observed(columns)
            labels = columns["site_class"] if keep is None else columns["site_class"].filter(keep)
            return labels.head(1 << 14) if early else labels

        frames = itertools.islice(self._frames(), 1 if early else None)
        labels = (seen(columns) for columns, _ in frames)
        found = classes.find_labels(labels, self._columns[0]["site_class"])
        if found == self.labels and not early:
            raise InputError(f"{self.name} changed while it was read: it has a new site class")
        self.labels = found

    def _place(self, row: int) -> str:
        index = bisect.bisect_right(self._first_rows, row) - 1
        return self.sources[index].place(row - self._first_rows[index])

    def _sort(self, disordered: int) -> None:
        """Takes the table into memory, in order of chromosome and position."""
        self._strict, self._kept = True, None
        in_memory = isinstance(self.sources[0].table, pl.DataFrame)
        frames, total = [], 0
        for columns, rows in self._frames():
            total += len(rows)
            if total > MAX_SORTED_ROWS and not in_memory:
                self._first_rows = self._first_rows or [0]
                raise InputError(
                    f"{self._place(disordered)} is out of order or repeats a position. Input of "
                    f"more than {MAX_SORTED_ROWS:,} rows must be sorted by chromosome and position"
                )
            frames.append(pl.DataFrame({**columns, _ROW: pl.Series(rows, dtype=pl.Int64)}))
        table = pl.concat(frames, how="vertical_relaxed")
        keys = [pl.col("position")] if "position" in table.columns else []
        if "chrom" in table.columns:
            names = sorted(table["chrom"].unique().cast(pl.String), key=natural_order)
            table = table.with_columns(pl.col("chrom").cast(pl.String).cast(pl.Enum(names)))
            keys.insert(0, pl.col("chrom"))
        self._sorted = table.sort(keys, maintain_order=True)
        if "position" in table.columns:
            self._refuse_repeats(self._sorted)

    def _refuse_repeats(self, table: pl.DataFrame) -> None:
        repeats = (
            table["position"] <= table["last" if "last" in table.columns else "position"].shift()
        )
        if "chrom" in table.columns:
            repeats &= table["chrom"] == table["chrom"].shift()
        if not repeats.any():
            return
        index = int(repeats.arg_true()[0])
        earlier, later = sorted(table[_ROW][index - 1 : index + 1])
        column = self._columns[0].get("position") or self._columns[0]["start"]
        chrom = f" of {table['chrom'][index]!r}" if "chrom" in table.columns else ""
        hint = "" if chrom else ". If the table has several sequences, name their column with chrom"
        raise InputError(
            f"{self._place(later)}, column {column.strip()!r}: position {table['position'][index]}"
            f"{chrom} is repeated from {self._place(earlier)}; expected one row for each site{hint}"
        )


def _checked(piece: Piece, names: Mapping[str, str], *, strict: bool) -> Columns:
    """The columns with their proper types. Runs in BED's terms become first and last positions."""
    if SURPLUS in piece.frame.columns:
        extra = piece.frame[SURPLUS]
        if extra.null_count() < len(extra) and (extra := extra.str.strip_chars() != "").any():
            place = piece.source.place(piece.first_row + int(extra.arg_true()[0]))
            raise InputError(f"{place} has more fields than the {len(piece.source.names)} expected")

    def whole(part: str, least: int, most: int, *, check: bool) -> pl.Series:
        expected = f"a whole number from {least} to {most:,}"
        return piece.whole_numbers(names[part], least, most, expected, check_range=check)

    # The kernels never see the count of a site with no exposure.
    columns = {"count": whole("count", 0, _core.MAX_COUNT, check=strict or "exposure" in names)}
    if "position" in names:
        columns["position"] = whole("position", 1, MAX_POSITION, check=strict)
    elif "start" in names:
        columns["position"] = whole("start", 0, MAX_POSITION, check=True).cast(pl.Int64) + 1
        columns["last"] = whole("end", 1, MAX_POSITION, check=True).cast(pl.Int64)
        piece.refuse(names["end"], columns["last"] < columns["position"], "an end after the start")
    if "exposure" in names:
        least, most = _EXPOSURES
        expected = f"0, or a number from {least} to {most}"
        exposure = piece.numbers(names["exposure"], expected).cast(pl.Float64)
        outside = (exposure != 0) & ((exposure < least) | (exposure > most))
        piece.refuse(names["exposure"], outside, expected)
        columns["exposure"] = exposure
    for part in ("chrom", "site_class"):
        if part in names:
            columns[part] = piece.labels(names[part])
    return columns


def _empty_rows(piece: Piece, columns: Columns, names: Mapping[str, str]) -> pl.Series | None:
    """The rows that are no site at all, if there are any. A site that lacks a value is an error."""
    if not any(column.has_nulls() for column in columns.values()):
        return None
    counted, keep = columns["count"].is_not_null(), observed(columns)
    for part in ("exposure", "site_class"):
        if part in columns and columns[part].has_nulls():
            absent = columns[part].is_null() if keep is None else columns[part].is_null() & keep
            piece.refuse(names[part], absent, "a value, or else a missing count")
    empty = None
    for part, alias in (("chrom", "chrom"), ("position", "start"), ("last", "end")):
        if part in columns and columns[part].has_nulls():
            absent = columns[part].is_null()
            piece.refuse(names.get(part) or names[alias], absent & counted, "a value")
            empty = absent if empty is None else empty | absent
    if piece.source.text is not None and not names.keys() & {"position", "start", "chrom"}:
        fields = pl.all().str.strip_chars().fill_null("") == ""
        blank = piece.frame.select(pl.all_horizontal(fields)).to_series()
        empty = blank if blank.any() else None
    return empty
