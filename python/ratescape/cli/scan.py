"""`ratescape scan`."""

from pathlib import Path

import ratescape as rs
from ratescape.cli.model import Model
from ratescape.cli.output import Output, check_outputs, emit, save_plot
from ratescape.io import bigwig
from ratescape.io.count_table import CountTable
from ratescape.io.opening import matching_files
from ratescape.io.output import TABLE_SUFFIXES
from ratescape.io.tracks import TRACK_SUFFIXES, only_name, placed, read_sizes


def scan(
    counts: str,
    /,
    *,
    window: int | None = None,
    step: int | None = None,
    regions: str | None = None,
    by: list[str] | None = None,
    lags: str = "5",
    model: Model = Model(),  # noqa: B008
    log_likelihood: bool = False,
    output: Output = None,
    track: Path | None = None,
    plot: Path | None = None,
    column: str = "relative_rate",
    chrom_sizes: Path | None = None,
) -> None:
    """Fit each window, region or group of a table of per-site counts.

    Parameters
    ----------
    counts
        A TSV, CSV, Parquet, Arrow, bedGraph or bigWig file, or a quoted pattern for several.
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
    inputs = [*matching_files(counts), *(matching_files(regions) if regions else [])]
    check_outputs(output, plot, inputs, (*TABLE_SUFFIXES, *TRACK_SUFFIXES))
    check_outputs(track, None, inputs, TRACK_SUFFIXES)
    only_track = output is not None and output.name.lower().endswith(TRACK_SUFFIXES)
    tracks = [path for path in (output if only_track else None, track) if path is not None]
    if any(path.suffix.lower() in bigwig.SUFFIXES for path in tracks):
        bigwig.library()
    if by and (tracks or plot):
        raise rs.InputError("a track or a plot needs --window or --regions, and not --by")
    sizes = None if chrom_sizes is None else read_sizes(chrom_sizes)
    if tracks and window:
        asked = {
            "count": model.count,
            "chrom": model.chrom,
            "position": model.position,
            "site_class": None,
        }
        if "chrom" not in CountTable(counts, asked).parts:
            only_name(sizes)
    with model.keywords(lags) as keywords:
        if (tracks or plot) and window and lags != "auto" and not column.startswith("mu_"):
            # A trial on one site finds a misspelt column before a long scan does.
            shape = {name: keywords[name] for name in ("lags", "correlation")}
            placed(rs.scan([0], window=window, log_likelihood=log_likelihood, **shape), column)
        table = rs.scan(
            counts,
            window=window,
            step=step,
            regions=regions,
            by=by,
            log_likelihood=log_likelihood,
            **keywords,
        )
    if not only_track:
        emit(table, output)
    for path in tracks:
        rs.write_track(table, path, column=column, chrom_sizes=sizes)
    if plot is not None:
        save_plot(lambda ax: rs.plot_scan(table, column, ax=ax), plot, width=10)
