"""One column of a scan as a track for a genome browser."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from ratescape.errors import InputError
from ratescape.forks import fork_safe
from ratescape.io import bigwig
from ratescape.io.batches import MAX_POSITION
from ratescape.io.columns import columns_listed, find_column
from ratescape.io.opening import open_sources
from ratescape.io.output import opened, replacing, suffix_of
from ratescape.io.text import TextTable, is_number
from ratescape.io.values import Piece, complete_rows

_BEDGRAPH = (".bedgraph", ".bdg", ".bg")
TRACK_SUFFIXES = (*_BEDGRAPH, *(f"{suffix}.gz" for suffix in _BEDGRAPH), *bigwig.SUFFIXES)
#: The last coordinate that a bigWig can hold.
_LONGEST = (1 << 32) - 1


def placed(scan: pl.DataFrame, column: str) -> pl.DataFrame:
    """A scan's `chrom`, `start` and `end`, and one of its columns as `value`."""
    if not isinstance(scan, pl.DataFrame):
        raise InputError(f"expected the Polars table that scan returns, not {type(scan).__name__}")
    chrom, start, end = (
        find_column(part, None, scan.columns, "the scan") for part in ("chrom", "start", "end")
    )
    if start is None or end is None:
        raise InputError("the scan must be of windows or regions, which have a start and an end")
    if column not in scan.columns or not scan[column].dtype.is_numeric():
        raise InputError(
            f"the scan has no numeric column {column!r}; {columns_listed(scan.columns)}"
        )
    return scan.select(
        chrom=(pl.lit(None) if chrom is None else pl.col(chrom)).cast(pl.String),
        start=pl.col(start).cast(pl.Int64),
        end=pl.col(end).cast(pl.Int64),
        value=pl.col(column).cast(pl.Float64),
    )


def read_sizes(path: Path) -> dict[str, int]:
    """From the first two columns of a chrom.sizes file or a FASTA index."""

    def unnamed(fields: list[str]) -> list[str] | None:
        # A FASTA index has five fields, or six. Three may be a length with a space in it.
        fits = len(fields) > 1 and is_number(fields[1])
        more = ["offset", "bases", "width", "qualities"] if len(fields) > 4 else []
        return ["chrom", "length", *more][: len(fields)] if fits else None

    def read(piece: Piece) -> dict[str, pl.Series]:
        chrom, length = piece.source.names[:2]
        return {
            chrom: piece.chromosomes(chrom),
            length: piece.whole_numbers(length, 1, MAX_POSITION, "a length"),
        }

    source = open_sources(
        path, lambda path, label: TextTable.find(path, label, lambda _: 0, unnamed)
    )[0]
    if len(source.names) < 2:
        raise InputError(f"{path}: expected a chromosome's name and length on each line")
    return {str(row[0]): row[1] for frame in complete_rows(source, read) for row in frame.rows()}


def only_name(chrom_sizes: Mapping[str, int] | None) -> str:
    """The name for a sequence that has none."""
    if chrom_sizes is None or len(chrom_sizes) != 1:
        raise InputError(
            "a track needs chromosome names: give a table the column 'chrom', "
            "or give chrom_sizes (--chrom-sizes) with the one sequence's name and length"
        )
    return next(iter(chrom_sizes))


@fork_safe
def write_track(
    scan: pl.DataFrame,
    path: str | os.PathLike[str],
    *,
    column: str = "relative_rate",
    chrom_sizes: Mapping[str, int] | str | os.PathLike[str] | None = None,
) -> None:
    """Writes one column of a scan as a bedGraph or bigWig track, whole or not at all.

    Rows where the column is null are left out. A track cannot overlap itself, so windows or regions
    that overlap meet in the middle, and a region inside another is drawn over it.

    Parameters
    ----------
    scan
        What `scan` returned for windows or regions.
    path
        Its suffix names the format: .bedGraph, .bdg or .bg, with or without .gz; or .bw or .bigWig,
        which need the extra `bigwig`.
    column
        The values of the track.
    chrom_sizes
        The length of each chromosome, at which rows are cut off: a mapping, or a file of names and
        lengths. By default a chromosome ends with its last row. A single entry also names the
        sequence of counts that had no `chrom`.

    Examples
    --------
    >>> import ratescape as rs, tempfile
    >>> counts = rs.simulate_counts(3000, rs.Independent(1), mu=1, rng=1)
    >>> scan = rs.scan(counts.with_columns(chrom=pl.lit("chr1")), window=1000)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     rs.write_track(scan, f"{folder}/sites.bedGraph", column="sites")
    ...     Path(folder, "sites.bedGraph").read_text().splitlines()[1]
    'chr1\\t0\\t1000\\t1000.0'
    """
    path = Path(path).expanduser()
    suffix, rows = suffix_of(path, TRACK_SUFFIXES), placed(scan, column)
    if isinstance(chrom_sizes, str | os.PathLike):
        chrom_sizes = read_sizes(Path(chrom_sizes).expanduser())
    if rows["chrom"].has_nulls():
        rows = rows.with_columns(pl.col("chrom").fill_null(only_name(chrom_sizes)))
    sizes = dict(rows.group_by("chrom").agg(pl.max("end")).rows())
    for name in sizes:
        if len(name.split()) != 1 or not name.isprintable():
            raise InputError(f"a track cannot have spaces in a chromosome's name, as {name!r} has")
        if chrom_sizes is not None and name not in chrom_sizes:
            raise InputError(f"chrom_sizes has no length for {name!r}")
    if chrom_sizes is not None:
        sizes = {name: int(chrom_sizes[name]) for name in sizes}
        rows = rows.with_columns(
            pl.col("end").clip(upper_bound=pl.col("chrom").replace_strict(sizes))
        )
    rows = rows.filter(pl.col("value").is_finite(), pl.col("start") < pl.col("end"))
    rows = rows.sort("chrom", "start", "end")
    pieces = [_flattened(part) for part in rows.partition_by("chrom", maintain_order=True)]
    with replacing(path) as scratch:
        if suffix in bigwig.SUFFIXES:
            if not pieces:
                raise InputError(f"cannot write {path}: {column!r} is null in every row")
            if max(sizes.values()) > _LONGEST:
                raise InputError(f"cannot write {path}: a bigWig ends at position {_LONGEST:,}")
            bigwig.write(scratch, sizes, pieces)
            return
        with opened(scratch, zipped=suffix.endswith(".gz")) as file:
            name = "".join(c if c.isalnum() else "_" for c in column)
            file.write(f'track type=bedGraph name="{name}"\n'.encode())
            for piece in pieces:
                # Browsers hold single precision, and some refuse a number too small for it.
                piece = piece.with_columns(pl.col("value").cast(pl.Float32))
                file.write(
                    piece.write_csv(
                        separator="\t", include_header=False, quote_style="never"
                    ).encode()
                )


def _flattened(rows: pl.DataFrame) -> pl.DataFrame:
    """One chromosome's sorted intervals, cut so that none overlaps another."""
    starts, ends = rows["start"].to_numpy(), rows["end"].to_numpy()
    steps, growth = np.diff(starts), np.diff(ends)
    # Sliding windows share an end only where the chromosome cuts them off.
    cut_off = (len(rows) > 2) & (ends[1:] == ends[-1]) & (steps == steps.min(initial=1 << 62))
    if ((steps > 0) & (growth >= 0) & ((growth > 0) | cut_off)).all():
        middles = (starts[1:] + ends[:-1]) // 2
        starts = np.append(starts[0], np.maximum(starts[1:], middles))
        ends = np.append(np.minimum(ends[:-1], middles), ends[-1])
        return rows.with_columns(start=starts, end=ends).filter(starts < ends)
    bounds = np.union1d(starts, ends)
    firsts, lasts = np.searchsorted(bounds, [starts, ends])
    owners = np.full(len(bounds) - 1, -1)
    for row in np.argsort(starts - ends, kind="stable"):
        owners[firsts[row] : lasts[row]] = row
    covered = owners >= 0
    return rows[owners[covered]].with_columns(start=bounds[:-1][covered], end=bounds[1:][covered])
