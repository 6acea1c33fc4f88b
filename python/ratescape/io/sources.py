"""Tables in memory, in queries and in files, all as a series of Polars frames.

This is the only user of Polars's unstable calls.
"""

import contextlib
import glob
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ratescape.errors import InputError
from ratescape.io.text import SURPLUS, TextTable

#: Rows in a frame that has to be converted: few enough to stay in the processor's cache.
FRAME_ROWS = 1 << 19


@dataclass(frozen=True)
class Source:
    """One table, which can be read any number of times."""

    table: pl.DataFrame | pl.LazyFrame
    names: list[str]
    rows: int | None
    path: Path | None = None
    text: TextTable | None = None

    @property
    def name(self) -> str:
        return "the table" if self.path is None else str(self.path)

    def place(self, row: int) -> str:
        if self.text is not None:
            return f"{self.path}, line {self.text.line_of(row)}"
        return f"{'' if self.path is None else f'{self.path}, '}row {row} (counting from 0)"

    def frames(self, columns: Sequence[str], rows: int) -> Iterator[pl.DataFrame]:
        """These columns, and a text file's surplus, in order and about `rows` at a time."""
        if isinstance(self.table, pl.DataFrame):
            whole = self.table[list(columns)]
            yield from [whole] if whole.height <= rows else whole.iter_slices(rows)
            return
        query = self.table.select(pl.col(name) for name in [*columns, *[SURPLUS] * bool(self.text)])
        with _reading(self.path):
            if self.path is not None and self.path.stat().st_size < FRAME_ROWS:
                yield from query.collect().iter_slices(rows)
            else:
                for frame in query.collect_batches(chunk_size=rows):
                    yield from frame.iter_slices(rows)


@contextlib.contextmanager
def _reading(path: Path | None) -> Iterator[None]:
    """Names the file in whatever goes wrong with it. A user's own query keeps its errors."""
    try:
        yield
    except (pl.exceptions.PolarsError, OSError, EOFError, zlib.error) as error:
        if path is None:
            raise
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"cannot read {path}: {reason}") from error


def natural_order(name: object) -> list[tuple[int, str]]:
    """A sorting key that puts chr2 before chr10."""
    pieces = re.split(r"(\d+)", str(name))
    return [(len(piece), piece) if index % 2 else (0, piece) for index, piece in enumerate(pieces)]


def matching_files(pattern: str | os.PathLike[str]) -> list[Path]:
    """The file of that name or, if there is none, those that match it as a pattern."""
    name = os.path.expanduser(pattern)  # noqa: PTH111
    matches = [name] if os.path.lexists(name) else glob.glob(name, recursive=True)  # noqa: PTH207
    if not matches or not Path(matches[0]).exists():
        raise InputError(f"cannot read {name}: there is no such file")
    return [Path(match) for match in sorted(matches, key=natural_order)]


def open_sources(data: Any, find_table: Callable[[Path], TextTable]) -> list[Source]:
    """The table, or the files that a path or pattern names."""
    if isinstance(data, str | os.PathLike):
        return [_open_file(path, find_table) for path in matching_files(data)]
    if isinstance(data, pl.LazyFrame):
        return [Source(data, data.collect_schema().names(), None)]
    table = _in_memory(data)
    return [Source(table, table.columns, table.height)]


def _open_file(path: Path, find_table: Callable[[Path], TextTable]) -> Source:
    with _reading(path):
        if not path.is_file():
            raise InputError(f"cannot read {path}: it must be a file that can be read twice")
        suffix = path.suffix.lower()
        if suffix in (".parquet", ".pq"):
            table = pl.scan_parquet(path, glob=False)
        elif suffix in (".arrow", ".ipc", ".feather"):
            table = pl.scan_ipc(path, glob=False)
        else:
            text = find_table(path)
            return Source(text.scan(), text.names, None, path, text)
        rows = table.select(pl.len()).collect().item()
        return Source(table, table.collect_schema().names(), rows, path)


def _in_memory(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame):
        return data
    if isinstance(data, pl.Series):
        return data.alias("count").to_frame()
    try:
        if isinstance(data, dict) or hasattr(data, "columns") or hasattr(data, "schema"):
            return pl.DataFrame(data, strict=False)
        if isinstance(data, np.ndarray) and data.dtype.names:
            return pl.DataFrame(data)
        if np.ndim(data) == 1:
            if isinstance(data, np.ma.MaskedArray) or getattr(data, "dtype", None) == np.object_:
                data = data.tolist()
            return pl.Series("count", data, strict=False).to_frame()
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InputError(f"cannot read the {type(data).__name__} as a table: {error}") from error
    shape = f" of shape {data.shape}" if hasattr(data, "shape") else ""
    raise InputError(
        f"expected a table, a path or a 1-D array of counts, not {type(data).__name__}{shape}"
    )
