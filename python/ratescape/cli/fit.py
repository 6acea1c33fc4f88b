"""`ratescape fit`."""

import warnings
from pathlib import Path
from typing import Any

import polars as pl

import ratescape as rs
from ratescape.cli.genes import Inputs, each_gene
from ratescape.cli.model import Model, for_alignment
from ratescape.cli.output import Output, check_outputs, emit, emit_result, save_plot
from ratescape.cli.sites import Phylogeny
from ratescape.columns.classes import has_period_three
from ratescape.errors import warn
from ratescape.phylo.sources import file_format, is_alignment

_PERIOD_THREE = (
    "The counts have period three, which will look like correlation: try --site-class codon."
)


def fit(
    *files: str,
    lags: str = "auto",
    parsimony: bool = False,
    phylogeny: Phylogeny = Phylogeny(),  # noqa: B008
    options: Model = Model(),  # noqa: B008
    output: Output = None,
    plot: Path | None = None,
) -> int:
    """Fit correlated substitution rates to an alignment, or to a table of per-site counts.

    Parameters
    ----------
    files
        An alignment, a MAF, or a TSV, CSV, Parquet, Arrow, bedGraph or bigWig file of counts.
        Several are fitted one by one; but MAFs, or tables named by one quoted pattern, are one
        genome.
    lags
        The longest distance between the sites of a pair: a number, or auto. 0 fits independent
        rates.
    parsimony
        Fit an alignment's parsimony counts, as Deng & Moore did, rather than its columns.
    output
        Write the table to this .tsv, .csv, .parquet, .arrow or .json file.
    plot
        Draw the correlogram in this .png, .svg or .pdf file.
    """
    inputs = Inputs.named(files)
    check_outputs([*files, options.site_class, *phylogeny.inputs()], output, plot=plot)
    if inputs.genes and plot:
        raise rs.InputError("--plot takes one input, not several")
    # A fit's notes repeat its warnings.
    with options.keywords(lags) as keywords, warnings.catch_warnings():
        if inputs.genes or not parsimony:
            warnings.simplefilter("ignore", rs.FitWarning)

        def fit_one(data: Any, tree: Any, threads: int | None) -> rs.Fit:
            chosen: dict[str, Any] = keywords | {
                "threads": threads,
                "progress": False if inputs.genes else None,
            }
            if not is_alignment(data):
                phylogeny.refuse()
            elif parsimony:
                data = parsimony_counts(data, tree, phylogeny, threads)
                if (
                    isinstance(data, pl.DataFrame)
                    and options.site_class is None
                    and has_period_three(*data.drop_nulls().to_numpy().T)
                ):
                    warn(_PERIOD_THREE)
            else:
                return rs.fit_alignment(data, tree, **phylogeny.fitted(), **for_alignment(chosen))
            return rs.fit(data, **chosen)

        if inputs.single is not None:
            result = fit_one(inputs.single, phylogeny.tree, options.threads)
            emit_result(result, result.table(), output)
            if plot is not None:
                save_plot(result.plot, plot)
            return 0
        (table,), status = each_gene(
            inputs.genes, phylogeny.tree, lambda *gene: [_noted(fit_one(*gene))], 1, options.threads
        )
    emit(table, output)
    return status


def _noted(result: rs.Fit) -> pl.DataFrame:
    """Among many genes, what a summary would say goes in the table."""
    facts = {"sites": result.sites, "p_correlation": result.p_correlation}
    return (
        result.table()
        .with_columns(**facts, notes=pl.lit(" ".join(result.notes) or None, pl.String))
        .fill_nan(None)
    )


def parsimony_counts(alignment: Any, tree: Any, phylogeny: Phylogeny, threads: int | None) -> Any:
    if tree is not None:
        if phylogeny.model or phylogeny.fixed_lengths:
            raise rs.InputError("--parsimony on a given tree takes no --model or --fixed-lengths")
    else:
        if file_format(alignment) == "maf":
            raise rs.InputError("the parsimony counts of a MAF need --tree")
        tree = rs.fit_tree(alignment, **phylogeny.fitted(), threads=threads).tree
    return rs.count_substitutions(alignment, tree, **phylogeny.keywords(), threads=threads)
