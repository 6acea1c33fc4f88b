"""`ratescape analyze`."""

import sys
import warnings
from pathlib import Path
from typing import Any

import ratescape as rs
from ratescape.analysis.study import check_folder
from ratescape.cli.genes import Inputs
from ratescape.cli.model import lags_from
from ratescape.cli.output import Output
from ratescape.cli.sites import Sites
from ratescape.io.opening import files_among


def analyze(
    *files: str,
    output: Output = None,
    tree: str | None = None,
    model: str | None = None,
    lags: str = "auto",
    site_class: str = "auto",
    sites: Sites = Sites(),  # noqa: B008
    n_resamples: int | None = None,
    confidence_level: float = 0.95,
    seed: int | None = None,
    threads: int | None = None,
) -> None:
    """Study one alignment from start to end, and write a report with its tables and figures.

    Parameters
    ----------
    files
        A FASTA, PHYLIP, NEXUS, Clustal or Stockholm file; or a MAF of up to 5 million sites.
    output
        The folder for report.html and the rest, made if need be. By default NAME-report.
    tree
        A topology, as a file or Newick text. Without one, it is searched for.
    model
        Such as HKY or LG+F. By default GTR+F; for protein, LG unless another fits far better.
    lags
        The longest distance at which correlation is estimated: a number, or auto.
    site_class
        Sites that each get their own mean: auto, codon, none, or a table of positions and classes.
    n_resamples
        The replicates of the bootstrap. By default 1,000, or as few as 30 for a large alignment.
    confidence_level
        Of the intervals.
    seed
        By default a fresh one, which is recorded.
    threads
        The number of threads; by default all cores.
    """
    if not files or (alignment := Inputs.named(files).single) is None:
        raise rs.InputError(
            "analyze takes one alignment, and any tree after --tree; fit and rates take many genes"
        )
    output = output or Path(f"{files_among(*files)[0].name.partition('.')[0]}-report")
    check_folder(output, files_among(*files, tree, site_class, *sites.mask))
    report(
        output,
        alignment,
        tree,
        model=model,
        lags=lags_from(lags),
        site_class=site_class,
        **sites.keywords(),
        n_resamples=n_resamples,
        confidence_level=confidence_level,
        rng=seed,
        threads=threads,
    )


def report(folder: Path, *arguments: Any, **keywords: Any) -> None:
    # Its notes repeat its warnings.
    with warnings.catch_warnings(action="ignore", category=rs.FitWarning):
        analysis = rs.analyze(*arguments, **keywords)
    path = analysis.write(folder)
    print(analysis, flush=True)
    print(f"\nOpen {path} in a browser. Its tables and figures are beside it.", file=sys.stderr)
