"""The table of a scan, from the rows of all its spans."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ratescape.arrays import Array
from ratescape.errors import InputError
from ratescape.io.batches import Sequences
from ratescape.scanning.rows import RELATIVE, STATUSES
from ratescape.scanning.spans import Plan


def q_values(p: Array) -> Array:
    """Benjamini and Hochberg's adjustment, over the values that are not NaN.

    scipy.stats has it too, but takes half a second to import.
    """
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q


def with_every_key(rows: pl.DataFrame, keys: np.ndarray) -> pl.DataFrame:
    """A row for each key, in their order. Those that the stream never reached have no sites."""
    if not np.array_equal(rows["key"].to_numpy(), keys):
        rows = pl.DataFrame({"key": keys}).join(rows, on="key", how="left", maintain_order="left")
    return rows.with_columns(pl.col("sites", "status").fill_null(0))


def named_status(rows: pl.DataFrame) -> pl.Series:
    return pl.Series("status", STATUSES).gather(rows["status"])


def check_names(leading: Sequence[str], results: list[str]) -> None:
    own = [*results, "sites", "q_correlation", "status"]
    for name in leading:
        if name in own:
            raise InputError(f"the column {name!r} has the name of one of a scan's own; rename it")


def assemble(
    rows: pl.DataFrame, plan: Plan, sequences: Sequences, overall_mu: float, *, log_likelihood: bool
) -> pl.DataFrame:
    leading, keys = plan.describe(rows["key"].to_numpy(), sequences)
    if keys is not None:
        rows = with_every_key(rows, keys)
    q = pl.Series("q_correlation", q_values(rows["p_correlation"].to_numpy()), nan_to_null=True)
    columns = leading.get_columns()
    for column in rows.drop("key", "log_likelihood", "status"):
        columns.append(column / (overall_mu or None) if column.name in RELATIVE else column)
    columns += [q, named_status(rows), *[rows["log_likelihood"]] * log_likelihood]
    return pl.DataFrame(columns)
