"""`ratescape profile`."""

import sys
from pathlib import Path
from typing import Any, Literal

import ratescape as rs
from ratescape.cli.output import Output, check_outputs, emit, save_plot
from ratescape.cli.sites import Sites
from ratescape.io.output import write_table
from ratescape.options import seed_from
from ratescape.profiles.bases import BasisName


def terms_from(text: str) -> Any:
    parts = [
        int(part) if part.strip().isdecimal() else part for part in text.rstrip(",").split(",")
    ]
    return parts if "," in text else parts[0]


def profile(
    alignment: str,
    /,
    *,
    tree: str | None = None,
    model: str | None = None,
    basis: BasisName = "haar",
    terms: str = "aic",
    search: Literal["heuristic", "forward", "backward", "reversible-jump"] = "heuristic",
    link: Literal["identity", "log"] | None = None,
    test: Literal["permutation", "cox", "lrt", "wald"] = "permutation",
    n_resamples: int | None = None,
    intervals: Literal["direct", "mcmc"] = "direct",
    sweeps: int = 2000,
    sites: Sites = Sites(),  # noqa: B008
    seed: int | None = None,
    threads: int | None = None,
    output: Output = None,
    path: Path | None = None,
    plot: Path | None = None,
    mark: str | None = None,
) -> None:
    """Fit the rates along an alignment as a sum of cosines or wavelets, and test for structure.

    Parameters
    ----------
    alignment
        A FASTA, PHYLIP, NEXUS, Clustal or Stockholm file.
    tree
        A topology, as a file or Newick text. Without one, it is searched for.
    model
        Such as JTT or HKY. By default GTR+F, or LG for protein.
    basis
        The functions: two kinds of cosine, or wavelets.
    terms
        aic, bic, all, how many to choose, or the terms themselves with commas, such as 1,2,3.
    search
        How the terms are chosen.
    link
        Whether the sum is the rate, or its logarithm.
    test
        permutation asks if neighbours are alike; cox compares with a gamma, the others with equal
        rates.
    n_resamples
        By default 999 permutations, or 199 simulations.
    intervals
        How each site's interval is found.
    sweeps
        The length of any chain.
    seed
        By default a fresh one, which is reported.
    threads
        The number of threads; by default all cores.
    output
        Write the rates to this .tsv, .csv, .parquet, .arrow or .json file.
    path
        Write the models of the search to this table.
    plot
        Draw the profile in this .png, .svg or .pdf file.
    mark
        A BED file of regions to mark in the plot.
    """
    check_outputs([alignment, tree, mark, *sites.mask], output, path, plot=plot)
    chosen = seed_from(seed)
    result = rs.fit_profile(
        alignment,
        tree,
        model=model,
        basis=basis,
        terms=terms_from(terms),
        search=search,
        link=link,
        sweeps=sweeps,
        **sites.keywords(),
        rng=chosen,
        threads=threads,
    )
    print(f"{result}\n\n{result.test(test, n_resamples=n_resamples, rng=chosen)}", file=sys.stderr)
    band = result.intervals(method=intervals, sweeps=sweeps, rng=chosen)
    emit(result.table().with_columns(band), output)
    if path is not None:
        write_table(result.path(), path)
    if plot is not None:
        save_plot(lambda ax: result.plot(ax, regions=mark, band=band), plot, width=10)
