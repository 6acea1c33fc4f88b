"""The labels of a column of site classes, and their codes."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ratescape import _core
from ratescape.errors import InputError
from ratescape.io.sources import FRAME_ROWS, natural_order

#: Up to this many labels, comparing with each is quicker than hashing.
_FEW = 10


class UnknownClassError(Exception):
    """A label was not among those seen so far."""


def find_labels(columns: Iterable[pl.Series], name: str) -> list[Any]:
    """The distinct labels, in the order of their codes."""
    labels: set[Any] = set()
    for column in columns:
        labels.update(column.drop_nulls().unique().head(_core.MAX_CLASSES + 1))
        if len(labels) > _core.MAX_CLASSES:
            raise InputError(
                f"column {name!r} has more than {_core.MAX_CLASSES} site classes. "
                "For a multiplier of the mean that varies freely, use exposure"
            )
    if all(isinstance(label, int | float) for label in labels):
        return sorted(
            int(label) if isinstance(label, float) and label.is_integer() else label
            for label in labels
        )
    return sorted(labels, key=natural_order)


def encode(column: pl.Series, labels: list[Any]) -> NDArray[np.uint8]:
    """The index in `labels` of each value, none of which is null."""
    if not labels:
        raise UnknownClassError
    if _is_run(column, labels):
        values = column.to_numpy()
        if values.min() < labels[0] or values.max() > labels[-1]:
            raise UnknownClassError
        return values.astype(np.uint8) - np.uint8(labels[0] % 256)
    if len(labels) > _FEW or column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        if column.dtype.is_numeric():
            # Or the labels would be cast to the column's type, which may not hold them.
            column = column.cast(pl.Int64 if column.dtype.is_integer() else pl.Float64)
            labels = [float(label) for label in labels] if column.dtype.is_float() else labels
        found = column.replace_strict(
            labels, range(len(labels)), default=None, return_dtype=pl.UInt8
        )
        if found.has_nulls():
            raise UnknownClassError
        return found.to_numpy()
    codes, matched = _filled(0).head(len(column)), 0
    for code, label in enumerate(labels):
        equal = column == label
        matched += int(equal.sum())
        if code:
            codes = _filled(code).head(len(column)).zip_with(equal, codes)
    if matched < len(column):
        raise UnknownClassError
    return codes.to_numpy()


@functools.cache
def _filled(code: int) -> pl.Series:
    return pl.Series(np.full(FRAME_ROWS, code, np.uint8))


def _is_run(column: pl.Series, labels: list[Any]) -> bool:
    """Whether the labels are consecutive integers, whose codes are a subtraction away."""
    whole = column.dtype.is_integer() and all(isinstance(label, int) for label in labels)
    return whole and labels[-1] - labels[0] + 1 == len(labels)
