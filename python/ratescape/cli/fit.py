"""`ratescape fit`."""

import sys
import warnings
from pathlib import Path
from typing import Any, Literal

import ratescape as rs
from ratescape.cli.output import Output, check_outputs, emit, save_plot
from ratescape.io.sources import matching_files


def fit(
    counts: str,
    /,
    *,
    lags: str = "auto",
    correlation: Literal["free", "exponential", "linear"] = "free",
    site_class: str | None = None,
    variance: Literal["adaptive", "truncated"] = "adaptive",
    confidence_level: float = 0.95,
    count: str | None = None,
    position: str | None = None,
    chrom: str | None = None,
    exposure: str | None = None,
    threads: int | None = None,
    output: Output = None,
    plot: Path | None = None,
) -> None:
    """Fit correlated substitution rates to a table of per-site counts.

    Parameters
    ----------
    counts
        A TSV, CSV, Parquet or Arrow file with the column count, and optionally position, chrom and
        exposure.
    lags
        The longest distance between the sites of a pair: a number, or auto. 0 fits independent
        rates.
    correlation
        The shape of the correlogram.
    site_class
        A column whose values each get their own mean, or codon.
    variance
        The estimator of the standard errors; truncated is that of Deng & Moore.
    confidence_level
        Of the intervals.
    count
        The column of counts, if it is called otherwise.
    position
        The column of 1-based positions, if it is called otherwise.
    chrom
        The column of chromosomes, if it is called otherwise.
    exposure
        The column of known multipliers of the mean, if it is called otherwise.
    threads
        The number of threads; by default all cores.
    output
        Write the table to this .tsv, .csv, .parquet, .arrow or .json file.
    plot
        Draw the correlogram in this .png, .svg or .pdf file.
    """
    check_outputs(output, plot, matching_files(counts))
    chosen: Any = int(lags) if lags.isdecimal() else lags
    # A fit's notes repeat its warnings.
    with warnings.catch_warnings(action="ignore", category=rs.FitWarning):
        result = rs.fit(
            counts,
            lags=chosen,
            correlation=correlation,
            site_class=site_class,
            variance=variance,
            confidence_level=confidence_level,
            count=count,
            position=position,
            chrom=chrom,
            exposure=exposure,
            threads=threads,
        )
    show(result, output, plot)


def show(result: rs.Fit, output: Path | None, plot: Path | None) -> None:
    """Where only the table is written, the rest of what a terminal would show goes to the side."""
    if output is not None or not sys.stdout.isatty():
        print(result.summary(), file=sys.stderr)
    emit(result.table(), output, result.__repr__)
    if plot is not None:
        save_plot(result.plot, plot)
