"""The rate of each site, and the regions that are faster or slower than the rest."""

import functools
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ratescape import _core, executors, options
from ratescape.columns import smoothing
from ratescape.columns.preparation import Prepared, Request, prepare
from ratescape.columns.smoothing import RATES, Smoothing
from ratescape.errors import InputError, warn
from ratescape.forks import fork_safe
from ratescape.io.batches import CHROMOSOME_SPAN
from ratescape.io.count_table import CountTable
from ratescape.io.sources import lazy_frame
from ratescape.options import Rng, seed_from
from ratescape.phylo.sources import is_alignment
from ratescape.progress import Progress

#: Every permutation shuffles all sites, and each thread holds one.
MAX_PERMUTED_SITES = 20_000_000
_ORDER = ("chrom", "position", "column", "residue", *RATES, "sequences")


_OF_ALIGNMENTS = ("model", "fixed_lengths", "mask", "reference", "first_position")
_OF_COUNTS = ("count", "position", "chrom", "exposure")


def smooth(data: Any, tree: Any, request: Request, bar: Progress) -> Smoothing:
    aligned, asked = tree is not None or is_alignment(data), vars(request)
    for name in _OF_COUNTS if aligned else _OF_ALIGNMENTS:
        value = asked[name]
        if not (
            value is None
            or (isinstance(value, int | tuple) and value in (getattr(Request, name), ()))
        ):
            raise InputError(
                f"{name} is not an option for {'an alignment' if aligned else 'a table of counts'}"
            )
    level, executor = (
        options.confidence(request.confidence_level),
        executors.usable(request.executor),
    )
    independent = options.flag("independent", request.independent)
    if aligned:
        prepared = prepare(data, tree, request, bar)
        warn(*prepared.warnings)
        return smooth_columns(prepared, request)
    columns = {name: asked[name] for name in _OF_COUNTS}
    table = CountTable(data, {**columns, "site_class": request.site_class}, strict=True)
    table.progress = bar
    posterior = smoothing.of_counts(
        table, request.threads, executor, independent=independent, level=level
    )
    bar.begin("Estimating rates", table.rows())
    return Smoothing(posterior, table.described, request.threads, executor)


def smooth_columns(prepared: Prepared, request: Request) -> Smoothing:
    table, level = prepared.table, request.confidence_level
    posterior = smoothing.of_columns(prepared, independent=request.independent, level=level)
    table.progress.begin("Estimating rates", table.source.size)
    read = functools.partial(table.described, residues=request.reference is not None)
    return Smoothing(posterior, read, request.threads, executors.usable(request.executor))


def normalised(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col(*RATES) / pl.mean("rate"))


def shown(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(name for name in _ORDER if name in rows.columns)


@fork_safe
def site_rates(
    alignment_or_counts: Any,
    tree: Any = None,
    *,
    model: str | None = None,
    site_class: Any = "auto",
    fixed_lengths: bool = False,
    mask: Any = None,
    reference: str | None = None,
    first_position: int = 1,
    count: str | None = None,
    position: str | None = None,
    chrom: str | None = None,
    exposure: str | None = None,
    independent: bool = False,
    lazy: bool = False,
    confidence_level: float = 0.95,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Any:
    """Estimates the relative rate of each site, with an interval.

    A site borrows from its neighbours as far as the data show their rates to be alike.

    Parameters
    ----------
    alignment_or_counts
        An alignment, a MAF, or a table of counts.
    tree
        For an alignment. Without one, it is searched for.
    independent
        Whether to give the usual posterior means under independent gamma rates, with no borrowing.
    lazy
        Whether to return a `LazyFrame`, so that a genome's rates can be filtered or sunk to a file
        without all being held. Their mean is then near 1, rather than exactly 1.
    model, site_class, fixed_lengths, mask, reference, first_position
        For an alignment, as in `fit_alignment`.
    site_class, count, position, chrom, exposure
        For a table of counts, as in `fit`.
    confidence_level, threads, executor, progress
        As in `fit`.

    Returns
    -------
    A row for each site: `position`; its posterior mean `rate`, scaled so that the rates average 1;
    the `lower` and `upper` ends of its interval; and `regional_rate`, the part that it shares with
    its neighbours. These are null at a site that is missing or masked. An alignment adds the
    number of `sequences` present, a `reference` the `column` and `residue`, and a genome `chrom`.

    Examples
    --------
    >>> import ratescape as rs
    >>> rates = rs.site_rates([0, 1, 0, 0, 1, 0, 9, 7, None, 12, 8, 0, 1, 0, 0])
    >>> rates["rate"].arg_max(), rates["rate"].null_count()
    (9, 1)
    """
    request, bar = Request.among(locals()), Progress()
    with bar.shown(progress):
        found = smooth(alignment_or_counts, tree, request, bar)
        if lazy:
            return lazy_frame(lambda: map(shown, found.frames()))
        return normalised(pl.concat(map(shown, found.frames()), rechunk=False))


@fork_safe
def rate_regions(
    alignment_or_counts: Any,
    tree: Any = None,
    *,
    model: str | None = None,
    site_class: Any = "auto",
    fixed_lengths: bool = False,
    mask: Any = None,
    reference: str | None = None,
    first_position: int = 1,
    count: str | None = None,
    position: str | None = None,
    chrom: str | None = None,
    exposure: str | None = None,
    level: float = 0.05,
    n_resamples: int = 999,
    rng: Rng = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> pl.DataFrame:
    """Finds stretches that are faster or slower than any that chance would make.

    Windows of 4 to 4,096 sites are compared with those of the same sites in random orders.

    Parameters
    ----------
    level
        The chance of calling any region at all if the order of the sites means nothing.
    n_resamples
        The number of random orders.
    rng
        A seed or a NumPy `Generator`; by default a fresh seed. The other options are those of
        `site_rates`.

    Returns
    -------
    A row for each region: `start` and `end` (0-based, half-open, and approximate); `direction`,
    "faster" or "slower"; the mean `rate` that `site_rates` gives it; and a `p_value` that allows
    for all the windows tried. A genome adds `chrom`.

    Examples
    --------
    >>> import ratescape as rs
    >>> counts = [1, 0, 2, 1] * 16 + [7, 5, 9, 6] * 4 + [1, 2, 0, 1] * 16
    >>> rs.rate_regions(counts, rng=1).select("start", "end", "direction").rows()
    [(64, 80, 'faster')]
    """
    request, bar, test = (
        Request.among(locals()),
        Progress(),
        Permutations.checked(level, n_resamples, rng),
    )
    with bar.shown(progress):
        rows = test.collected(smooth(alignment_or_counts, tree, request, bar))
        bar.begin("Permuting")
        return test.regions(rows, request.threads)


def exchangeable(rows: pl.DataFrame) -> tuple[Any, Any, Any]:
    """The scores, coordinates and strata of observed sites, as the permutation tests take them."""
    origins = rows["chrom"].rle_id().cast(pl.Int64) * CHROMOSOME_SPAN if "chrom" in rows else 0
    coordinates = rows["position"] + origins
    return rows["score"].to_numpy(), coordinates.to_numpy(), rows["stratum"].to_numpy()


class Permutations(NamedTuple):
    level: float
    draws: int
    seed: int

    @classmethod
    def checked(cls, level: float, n_resamples: int, rng: Rng) -> "Permutations":
        draws = options.whole_number("n_resamples", n_resamples, 1, 10_000_000)
        return cls(options.real_number("level", level, 1 / (draws + 1), 0.5), draws, seed_from(rng))

    @staticmethod
    def collected(found: Smoothing) -> pl.DataFrame:
        frames, sites = [], 0
        for frame in found.frames():
            frames.append(frame)
            if (sites := sites + frame.height) > MAX_PERMUTED_SITES:
                raise InputError(
                    f"regions are found among at most {MAX_PERMUTED_SITES:,} sites; "
                    "take a part at a time, or use a scan"
                )
        return normalised(pl.concat(frames))

    def regions(self, rows: pl.DataFrame, threads: int | None) -> pl.DataFrame:
        rows, named = rows.drop_nulls("rate"), "chrom" in rows.columns
        schema = {"first": pl.Int64, "after": pl.Int64, "faster": pl.Boolean, "p_value": pl.Float64}
        found = pl.DataFrame(
            _core.rate_regions(options.compute(threads), exchangeable(rows), *self),
            schema,
            orient="row",
        )
        first, after, sums = found["first"], found["after"], np.append([0], rows["rate"].cum_sum())
        return found.select(
            *([rows["chrom"].gather(first)] if named else []),
            start=rows["position"].gather(first) - 1,
            end=rows["position"].gather(after - 1),
            direction=pl.when("faster").then(pl.lit("faster")).otherwise(pl.lit("slower")),
            rate=pl.Series(sums[after] - sums[first]) / (after - first),
            p_value="p_value",
        )
