"""`ratescape scan`."""

from pathlib import Path

import ratescape as rs
from ratescape.cli.fit import parsimony_counts
from ratescape.cli.genes import Inputs
from ratescape.cli.model import Model, for_alignment
from ratescape.cli.output import Output, check_outputs, emit, save_plot
from ratescape.cli.sites import Phylogeny
from ratescape.io.output import TABLE_SUFFIXES
from ratescape.io.tracks import TRACK_SUFFIXES, placed, read_sizes
from ratescape.phylo.sources import file_format


def scan(
    *files: str,
    window: int | None = None,
    step: int | None = None,
    regions: str | None = None,
    by: list[str] | None = None,
    lags: str = "5",
    parsimony: bool = False,
    phylogeny: Phylogeny = Phylogeny(),  # noqa: B008
    options: Model = Model(),  # noqa: B008
    log_likelihood: bool = False,
    output: Output = None,
    track: Path | None = None,
    plot: Path | None = None,
    column: str = "relative_rate",
    chrom_sizes: Path | None = None,
) -> None:
    """Fit each window, region or group of an alignment or of a table of per-site counts.

    Parameters
    ----------
    files
        An alignment; the MAF files of a genome; or a TSV, CSV, Parquet, Arrow, bedGraph or bigWig
        file of counts, or a quoted pattern for several.
    window
        The length of each window, in positions.
    step
        The distance between the starts of windows; by default their length.
    regions
        A BED file, or a table with the columns chrom, start and end.
    by
        A column whose groups each get a row. Repeat it for several.
    lags
        The longest distance between the sites of a pair: a number, or auto.
    parsimony
        Fit an alignment's parsimony counts, rather than its columns.
    log_likelihood
        Add a column with each row's composite log-likelihood.
    output
        Write the table to this .tsv, .csv, .parquet, .arrow or .json file; or just a track, to a
        .bedGraph or .bigWig file.
    track
        Write a track to this .bedGraph or .bigWig file, as well as the table.
    plot
        Draw the scan along the genome in this .png, .svg or .pdf file.
    column
        What the track and the plot show.
    chrom_sizes
        A file of chromosome names and lengths, for the track.
    """
    data = Inputs.named(files).single
    if data is None:
        raise rs.InputError("to read several tables as one, quote a pattern; a scan takes one gene")
    kind = file_format(data)
    if kind is None:
        phylogeny.refuse()
    elif by:
        raise rs.InputError("--by is for a table of counts, not for an alignment")
    inputs = [*files, regions, options.site_class, chrom_sizes, *phylogeny.inputs()]
    outputs = [(output, TABLE_SUFFIXES + TRACK_SUFFIXES), (track, TRACK_SUFFIXES)]
    check_outputs(inputs, plot=plot, others=outputs)
    only_track = output is not None and output.name.lower().endswith(TRACK_SUFFIXES)
    tracks = [path for path in (output if only_track else None, track) if path is not None]
    if by and (tracks or plot):
        raise rs.InputError("a track or a plot needs --window or --regions, and not --by")
    sizes = None if chrom_sizes is None else read_sizes(chrom_sizes)
    if tracks and window:
        options.check_named(data, sizes)
    with options.keywords(lags) as keywords:
        if (tracks or plot) and window and lags != "auto" and not column.startswith("mu_"):
            # A trial on one site finds a misspelt column before a long scan does.
            shape = {name: keywords[name] for name in ("lags", "correlation")}
            placed(rs.scan([0], window=window, log_likelihood=log_likelihood, **shape), column)
        keywords |= {
            "window": window,
            "step": step,
            "regions": regions,
            "log_likelihood": log_likelihood,
        }
        if kind and not parsimony:
            table = rs.scan_alignment(
                data, phylogeny.tree, **phylogeny.fitted(), **for_alignment(keywords)
            )
        else:
            counts = (
                parsimony_counts(data, phylogeny.tree, phylogeny, options.threads) if kind else data
            )
            table = rs.scan(counts, by=by, **keywords)
    if not only_track:
        emit(table, output)
    for path in tracks:
        rs.write_track(table, path, column=column, chrom_sizes=sizes)
    if plot is not None:
        save_plot(lambda ax: rs.plot_scan(table, column, ax=ax), plot, width=10)
