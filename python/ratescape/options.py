"""Checks of the options that public functions share."""

import math
import numbers
import os
import secrets
from collections.abc import Collection

import numpy as np

from ratescape import _core
from ratescape.errors import InputError

Rng = int | np.random.Generator | None
MAX_THREADS = 1024


def whole_number(name: str, value: object, least: int, most: int) -> int:
    """The value as an int. A float such as 1e6 passes if it is whole."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number: float = value  # type: ignore[assignment]
        if least <= number <= most and number == int(number):
            return int(number)
    raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")


def real_number(name: str, value: object, least: float, most: float = math.inf) -> float:
    """The value as a finite float, with both ends allowed."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if least <= number <= most and math.isfinite(number):
            return number
    span = f"of {least:,} or more" if most == math.inf else f"from {least:,} to {most:,}"
    raise InputError(f"{name} must be a number {span}, not {value!r}")


def one_of(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def confidence(value: object, default: float | None = None) -> float:
    value = default if value is None else value
    if isinstance(value, numbers.Real) and 0 < float(value) < 1:
        return float(value)
    raise InputError(f"confidence_level must lie between 0 and 1, such as 0.95, not {value!r}")


def compute(threads: int | None) -> _core.Compute:
    """Where the kernels run. With no number, `RAYON_NUM_THREADS` decides, or else all cores."""
    if threads is None:
        asked = os.environ.get("RAYON_NUM_THREADS", "")
        threads = min(int(asked), MAX_THREADS) if asked.isdecimal() else 0
    else:
        threads = whole_number("threads", threads, 1, MAX_THREADS)
    return _core.Compute(threads, os.environ.get("RATESCAPE_KERNEL") or None)


def seed_from(rng: Rng) -> int:
    """The seed itself, the next that a generator gives, or a fresh one."""
    if rng is None:
        return secrets.randbits(63)
    if isinstance(rng, np.random.Generator):
        return int(rng.integers(1 << 63))
    return whole_number("rng, unless a NumPy Generator or None,", rng, 0, (1 << 64) - 1)


def class_word(site_class: object) -> str | None:
    """Which of "auto", "codon" and "none" it is, in any letter case, if it is one."""
    word = site_class.lower() if isinstance(site_class, str) else None
    return word if word in ("auto", "codon", "none") else None
