"""What ratescape raises and warns of."""

import inspect
import warnings

UNCONVERGED = "The optimiser stopped short of a maximum."


class InputError(ValueError):
    """The data or an option is not valid. The message says where, and what was expected."""


class FitWarning(UserWarning):
    """A fit has a result, but one to be read with care."""


def warn(*messages: str) -> None:
    """Issues each as a `FitWarning`, at the line of the user's code that led to it."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "ratescape":
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, FitWarning, stacklevel=level)
