"""`ratescape demo`."""

import shlex
import sys
from importlib import resources
from pathlib import Path

import ratescape as rs
from ratescape.cli.fit import show
from ratescape.cli.output import Output, check_outputs

_INTRODUCTION = """\
Substitutions at the second codon positions of ND5 in ten primates, counted by parsimony:
the example of Deng & Moore (2009), Table 2. To repeat this fit, run

    ratescape fit {path} --lags 27
"""


def demo(*, output: Output = None, plot: Path | None = None) -> None:
    """Fit the example of Deng & Moore (2009): the gene ND5 in ten primates.

    Parameters
    ----------
    output
        Write the table to this .tsv, .csv, .parquet, .arrow or .json file.
    plot
        Draw the correlogram in this .png, .svg or .pdf file.
    """
    with resources.as_file(resources.files(rs) / "data/primate_nd5_pos2_counts.tsv") as path:
        check_outputs(output, plot, [path])
        print(_INTRODUCTION.format(path=shlex.quote(str(path))), file=sys.stderr)
        correlated, independent = rs.fit(path, lags=27), rs.fit(path, lags=0)
    show(correlated, output, plot)
    sys.stdout.flush()
    honest, naive = correlated.table()["se"][0], independent.table()["se"][0]
    print(
        f"\nTaking the sites as independent would put the error of mu at {naive:.3f}. "
        f"It is {honest:.3f}, {honest / naive:.1f} times that.",
        file=sys.stderr,
    )
