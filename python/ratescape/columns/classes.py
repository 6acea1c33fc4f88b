"""The site classes of an alignment: none, its codon positions, or a user's."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ratescape.arrays import Array
from ratescape.errors import InputError
from ratescape.io import classes
from ratescape.io.batches import CHROMOSOME_SPAN, MAX_POSITION
from ratescape.io.columns import columns_listed, find_column
from ratescape.io.opening import open_sources
from ratescape.io.sources import FRAME_ROWS
from ratescape.io.text import TextTable, is_number
from ratescape.io.values import Piece, complete_rows

Coordinates = NDArray[np.int64]

#: Period three is plain if chance would show as much this seldom, and the means differ this much.
_CHANCE, _RATIO = 1e-3, 1.15
#: The class of a position that a user's table lacks.
_UNLISTED = "other"


@dataclass(frozen=True)
class SiteClasses:
    """With no labels, all sites are alike."""

    labels: Sequence[object] = ()
    #: The position of the first base of a codon, if the classes are codon positions.
    frame: int | None = None
    #: Otherwise the coordinates that have a class, rising, and the code of each.
    table: tuple[Coordinates, NDArray[np.uint8]] | None = None

    @classmethod
    def codon(cls, frame: int) -> "SiteClasses":
        return cls((1, 2, 3), frame)

    def of(self, coordinates: Coordinates) -> NDArray[np.uint8] | None:
        if self.frame is not None:
            return ((coordinates - self.frame) % 3).astype(np.uint8)
        if self.table is None:
            return None
        known, codes = self.table
        rows = np.minimum(np.searchsorted(known, coordinates), len(known) - 1)
        return np.where(known[rows] == coordinates, codes[rows], np.uint8(len(self.labels) - 1))


def has_period_three(positions: Coordinates, counts: NDArray[np.uint32], exposures: Array) -> bool:
    """By the spectrum of the counts at that period, against their variance between neighbours."""
    phases = positions.astype(np.int64) % 3
    rates = np.bincount(phases, counts, 3) / np.maximum(np.bincount(phases, exposures, 3), 1e-9)
    if len(np.unique(phases)) < 3 or rates.max() <= _RATIO * rates.min():
        return False
    residuals = counts - exposures * counts.sum() / exposures.sum()
    totals = np.bincount(phases, residuals, 3)
    # Correlation that changes slowly along the sequence is no part of this variance.
    variance = np.mean(np.diff(counts - exposures * rates[phases]) ** 2) / 2
    return bool(totals @ totals > -2 * math.log(_CHANCE) * variance * len(positions) / 3)


def read_classes(data: Any, chroms: tuple[str, ...], positions: Coordinates | None) -> SiteClasses:
    """From a table of positions and classes, or a class for each of an alignment's `positions`."""
    if positions is not None and (
        isinstance(data, pl.Series)
        or (not hasattr(data, "columns") and np.asarray(data, object).ndim == 1)
    ):
        if len(data) != len(positions):
            raise InputError(f"site_class has {len(data):,} classes for {len(positions):,} sites")
        data = pl.DataFrame({"position": positions, "class": pl.Series(data, strict=False)})
    table = _read_table(data)
    if len(chroms) > 1 and "chrom" not in table.columns:
        raise InputError("the sites lie on several chromosomes, but site_class has no 'chrom'")
    coordinates = table["position"].cast(pl.Int64)
    if chroms and "chrom" in table.columns:
        origins = [index * CHROMOSOME_SPAN for index in range(len(chroms))]
        coordinates += table["chrom"].replace_strict(
            chroms, origins, default=None, return_dtype=pl.Int64
        )
    table = table.with_columns(position=coordinates).drop_nulls("position").sort("position")
    if table.is_empty() or (
        positions is not None and not np.isin(positions, table["position"]).any()
    ):
        raise InputError("none of the sites in site_class is in the alignment")
    if len(repeated := table.filter(pl.col("position").is_duplicated())):
        raise InputError(
            f"site_class has position {repeated['position'][0] % CHROMOSOME_SPAN:,} twice"
        )
    labels = classes.find_labels([table["class"]], "site_class")
    codes = np.concatenate(
        [classes.encode(part["class"], labels) for part in table.iter_slices(FRAME_ROWS)]
    )
    known = table["position"].to_numpy()
    if positions is None or not np.isin(positions, known).all():
        if _UNLISTED in labels or len(labels) > 255:
            raise InputError(
                f"site_class must list every site, or leave {_UNLISTED!r} for the rest"
            )
        labels.append(_UNLISTED)
    return SiteClasses(labels, table=(known, codes))


def _checked(names: dict[str, str], piece: Piece) -> dict[str, pl.Series]:
    position, label, *chrom = names.values()
    return {
        position: piece.whole_numbers(position, 1, MAX_POSITION, "a position from 1"),
        label: piece.labels(label),
        **{name: piece.chromosomes(name).cast(pl.String) for name in chrom},
    }


def _read_table(data: Any) -> pl.DataFrame:
    def known(fields: list[str]) -> int:
        return 2 * (find_column("position", None, fields, "the header") is not None)

    def unnamed(fields: list[str]) -> list[str] | None:
        return ["position", "class"] if len(fields) == 2 and is_number(fields[0]) else None

    frames = []
    for source in open_sources(
        data, lambda path, label: TextTable.find(path, label, known, unnamed)
    ):
        where = source.label or "site_class"
        position, chrom = (
            find_column(part, None, source.names, where) for part in ("position", "chrom")
        )
        others = [name for name in source.names if name not in (position, chrom) and name.strip()]
        label = find_column("site_class", None, others, where) or find_column(
            "class", None, others, where
        )
        if position is None or (label is None and len(others) != 1):
            raise InputError(
                f"{where} needs the columns 'position' and 'class'; {columns_listed(source.names)}"
            )
        names = {"position": position, "class": label or others[0]} | (
            {"chrom": chrom} if chrom else {}
        )
        for frame in complete_rows(source, functools.partial(_checked, names)):
            frames.append(pl.DataFrame({part: frame[name] for part, name in names.items()}))
    if not frames:
        raise InputError("site_class has no rows")
    return pl.concat(frames, how="vertical_relaxed")
