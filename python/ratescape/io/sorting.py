"""Putting a table's rows in order, and finding repeated positions."""

from collections.abc import Callable
from typing import NoReturn

import polars as pl

from ratescape.io.layout import group_parts
from ratescape.io.sources import natural_order

#: The column of each row's index in its input.
ROW = "row"


def sort_sites(table: pl.DataFrame, refuse: Callable[[int, int, str], NoReturn]) -> pl.DataFrame:
    """Checked columns by group (as they first appear), chromosome and position.

    `refuse` gets the rows of the first site that comes twice, and its description.
    """
    keys = {}
    if groups := group_parts(table.columns):
        keys["group"] = pl.col(ROW).min().over(groups)
    if "chrom" in table.columns:
        names = sorted(table["chrom"].unique().cast(pl.String), key=natural_order)
        keys["chrom"] = pl.col("chrom").cast(pl.String).cast(pl.Enum(names))
    table = table.with_columns(**keys)
    if "position" not in table.columns:
        return table.sort(list(keys), maintain_order=True)
    table = table.sort([*keys, "position"], maintain_order=True)
    repeats = table["position"] <= table["last" if "last" in table.columns else "position"].shift()
    for key in keys:
        repeats &= table[key] == table[key].shift()
    if repeats.any():
        index = int(repeats.arg_true()[0])
        earlier, later = sorted(table[ROW][index - 1 : index + 1])
        chrom = f" of {table['chrom'][index]!r}" if "chrom" in keys else ""
        refuse(earlier, later, f"position {table['position'][index]}{chrom}")
    if "last" in table.columns:
        return table.with_columns(start=pl.col("position") - 1, end="last").drop("position", "last")
    return table
