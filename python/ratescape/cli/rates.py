"""`ratescape rates`."""

import sys
from pathlib import Path
from typing import Any

import polars as pl

import ratescape as rs
from ratescape.cli.genes import Inputs, each_gene
from ratescape.cli.model import SiteOptions, cluster, site_classes
from ratescape.cli.output import Output, check_outputs, emit, save_plot
from ratescape.cli.sites import Phylogeny
from ratescape.columns.preparation import Request
from ratescape.columns.rates import Permutations, shown, smooth
from ratescape.io.output import write_table
from ratescape.io.tracks import TRACK_SUFFIXES, read_sizes
from ratescape.phylo.sources import file_format
from ratescape.progress import Progress


def rates(
    *files: str,
    independent: bool = False,
    phylogeny: Phylogeny = Phylogeny(),  # noqa: B008
    options: SiteOptions = SiteOptions(),  # noqa: B008
    level: float = 0.05,
    n_resamples: int = 999,
    seed: int | None = None,
    output: Output = None,
    regions: Path | None = None,
    track: Path | None = None,
    chrom_sizes: Path | None = None,
    plot: Path | None = None,
) -> int:
    """Estimate the rate of each site, and find regions that are faster or slower than the rest.

    Parameters
    ----------
    files
        An alignment, a MAF or a table of counts. Several are taken one by one; but MAFs, or tables
        named by one quoted pattern, are one genome.
    independent
        Give the usual independent-gamma rates, which borrow nothing from neighbours.
    level
        The chance of calling any region at all where there is none.
    n_resamples
        The number of permutations that regions are tested with.
    seed
        For those. By default a fresh one, which is reported.
    output
        Write the rates to this .tsv, .csv, .parquet, .arrow or .json file.
    regions
        Find regions, and write them to this table.
    track
        Write the rates to this .bedGraph or .bigWig file too.
    chrom_sizes
        A file of chromosome names and lengths, for the track.
    plot
        Draw the rates, and any regions, in this .png, .svg or .pdf file.
    """
    inputs, test = Inputs.named(files), Permutations.checked(level, n_resamples, seed)
    read = [*files, options.site_class, chrom_sizes, *phylogeny.inputs()]
    check_outputs(read, output, regions, plot=plot, others=[(track, TRACK_SUFFIXES)])
    if inputs.genes and (plot or track):
        raise rs.InputError("--plot and --track take one input, not several")
    sizes, status = None if chrom_sizes is None else read_sizes(chrom_sizes), 0
    if track:
        options.check_named(inputs.single, sizes)
    keywords = {**vars(options), **phylogeny.fitted(), "independent": independent}
    keywords["site_class"] = site_classes(options.site_class)
    with cluster(keywords.pop("scheduler")) as executor:
        keywords["executor"] = executor

        def tables(data: Any, tree: Any, threads: int | None) -> list[pl.DataFrame]:
            chosen: dict[str, Any] = keywords | {"threads": threads}
            progress = False if inputs.genes else None
            if regions is None:
                return [rs.site_rates(data, tree, **chosen, progress=progress)]
            # One pass serves both tables.
            with (bar := Progress()).shown(progress):
                rows = test.collected(smooth(data, tree, Request(**chosen), bar))
                return [shown(rows), test.regions(rows, threads)]

        if inputs.single is None:
            found, status = each_gene(
                inputs.genes, phylogeny.tree, tables, 1 + bool(regions), options.threads
            )
        elif file_format(inputs.single) == "maf" and not (regions or track or plot):
            emit(rs.site_rates(inputs.single, phylogeny.tree, **keywords, lazy=True), output)
            return 0
        else:
            found = tables(inputs.single, phylogeny.tree, options.threads)
    emit(found[0], output)
    if regions is not None:
        write_table(found[1], regions)
        if seed is None:
            print(f"Tested regions with --seed {test.seed}", file=sys.stderr)
    if track is not None:
        placed = found[0].with_columns(start=pl.col("position") - 1, end="position")
        rs.write_track(placed, track, column="rate", chrom_sizes=sizes)
    if plot is not None:
        save_plot(lambda ax: rs.plot_rates(*found, ax=ax), plot, width=10)
    return status
