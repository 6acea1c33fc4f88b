"""Where a command's results go."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import polars as pl
from cyclopts import Parameter

from ratescape.errors import InputError
from ratescape.io import bigwig
from ratescape.io.opening import files_among
from ratescape.io.output import (
    FIGURE_SUFFIXES,
    TABLE_SUFFIXES,
    refuse_inputs,
    replacing,
    suffix_of,
    write_delimited,
    write_table,
)
from ratescape.report.figures import rendered
from ratescape.report.text import Reported, aligned

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Output = Annotated[Path | None, Parameter(name=("--output", "-o"))]

#: A longer table goes even to a terminal as TSV, which needs no pass to measure its columns.
_READABLE_ROWS = 10_000


def check_outputs(
    inputs: Iterable[str | Path | None],
    *tables: Path | None,
    plot: Path | None = None,
    others: Iterable[tuple[Path | None, tuple[str, ...]]] = (),
) -> None:
    """Refuses, before any work is done, a file that could not or should not be written.

    `inputs` are the arguments that may name files, and `others` further outputs with their
    suffixes.
    """
    asked = [*((path, TABLE_SUFFIXES) for path in tables), (plot, FIGURE_SUFFIXES), *others]
    outputs = [path for path, suffixes in asked if path is not None and suffix_of(path, suffixes)]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("two outputs have the same name, and one would replace the other")
    if any(path.suffix.lower() in bigwig.SUFFIXES for path in outputs):
        bigwig.library()
    refuse_inputs(outputs, files_among(*(str(each) for each in inputs if each is not None)))


def emit(
    table: pl.DataFrame | pl.LazyFrame,
    output: Path | None,
    readable: Callable[[], str] | None = None,
) -> None:
    """To the file; or else to standard output, readably at a terminal and as TSV in a pipe."""
    if output is not None:
        write_table(table, output)
    elif sys.stdout.isatty() and isinstance(table, pl.DataFrame) and table.height <= _READABLE_ROWS:
        print(aligned(table) if readable is None else readable())
    else:
        write_delimited(table, sys.stdout.buffer)


def tell_summary(result: Reported) -> None:
    print(result.summary(), file=sys.stderr)


def emit_result(result: Reported, table: pl.DataFrame, output: Path | None) -> None:
    """Where only the table is written, the rest of what a terminal would show goes to the side."""
    if output is not None or not sys.stdout.isatty():
        tell_summary(result)
    emit(table, output, result.__repr__)


def save_plot(
    draw: "Callable[[Axes], Axes]", path: Path, width: float = 6.4, height: float = 3.8
) -> None:
    content = rendered(draw, suffix_of(path, FIGURE_SUFFIXES), width, height)
    with replacing(path) as scratch:
        scratch.write_bytes(content)
