"""The `ratescape` command. Each subcommand forwards to the library."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from ratescape import InputError, __version__

#: A command is imported only when it is run, so that `--help` need not wait for NumPy and Polars.
_COMMANDS = {
    "analyze": "Study one alignment from start to end, and write a report.",
    "demo": "Fit the example of Deng & Moore (2009), and write a sample report.",
    "fit": "Estimate how rates vary and are correlated, in an alignment or in counts.",
    "rates": "Estimate the rate of each site, and find fast and slow regions.",
    "scan": "Fit each window, region or group along a genome.",
    "profile": "Fit rates as a sum of cosines or wavelets, and test for structure.",
    "compare": "Test whether two families have the same relative rates.",
    "tree": "Estimate a tree, with errors that allow for correlated rates.",
    "bootstrap": (
        "Simulate on a tree and estimate it again, to see what correlation adds to errors."
    ),
    "count": "Count the substitutions at each site by parsimony.",
    "simulate": "Simulate per-site counts or an alignment, with the true rates.",
}

app = App(
    name="ratescape",
    help="How substitution rates vary along a sequence, and how far they are correlated.",
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
for order, (name, purpose) in enumerate(_COMMANDS.items()):
    app.command(f"ratescape.cli.{name}:{name}", name=name, help=purpose, sort_key=order)


def _tell(kind: str, message: object) -> None:
    print(f"ratescape: {kind}: {message}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell("warning", message)
            status: int | None = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        _tell("error", error)
        return 2
    except KeyboardInterrupt:
        return 130
    except SystemExit as error:
        # That is how rich, which prints the help, ends at a closed pipe.
        return 0 if isinstance(error.__context__, BrokenPipeError) else int(error.code or 0)
    except OSError as error:
        # Python flushes standard output again as it exits, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 0
        _tell("error", error)
        return 2
    return status or 0


def run() -> NoReturn:
    """The whole process. A short command would spend a fifth of it looking for garbage."""
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    sys.exit(status)
