"""Fitting each window, region or group of a table of per-site counts."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from ratescape import _core, options
from ratescape.counts.fitting import CountEvidence
from ratescape.errors import InputError
from ratescape.inference import optimise
from ratescape.inference.correlation import SITES_PER_LAG
from ratescape.inference.fitting import Settings, automatic_lags
from ratescape.io.batches import MAX_POSITION
from ratescape.io.count_table import CountTable
from ratescape.io.regions import read_regions
from ratescape.io.shares import Share, SharedTable
from ratescape.scanning import result
from ratescape.scanning.rows import Fits, RowFormat
from ratescape.scanning.scanner import Part, Scanner, Workers, overall_mean, workers
from ratescape.scanning.spans import ENDLESS, GivenRegions, Groups, Plan, Windows


@dataclass(frozen=True)
class CountSolver:
    """Fits spans of counts: by Newton's method in Rust, and with SciPy where that stops short."""

    plan: Plan
    format: RowFormat
    codon: bool
    threads: int | None

    def __call__(self, parts: list[Part]) -> pl.DataFrame:
        form = self.format
        fitter = _core.WindowFitter(
            options.compute(self.threads),
            form.lags,
            max(len(form.labels), 1),
            form.family,
            form.settings.variance == "truncated",
        )
        found = [self._fit(fitter, part) for part in parts]
        fits = found[0] if len(found) == 1 else Fits(*map(np.concatenate, zip(*found, strict=True)))
        keys = np.concatenate([part.keys for part in parts])
        return form.rows(keys, fits, self.plan.frames(keys) if self.codon else None)

    def _fit(self, fitter: _core.WindowFitter, part: Part) -> Fits:
        fits = Fits.shaped(fitter.fit(part.batch, part.starts, part.ends), len(part.keys))
        for index in fits.unconverged():
            rows = part.batch.rows(part.starts[index], part.ends[index])
            model = fitter.model(rows)
            optimum = optimise.maximise_family(
                model, self.format.family, optimise.maximise_free(model)
            )
            for column, found in zip(
                fits, Fits.shaped(fitter.assess(rows, optimum), 1), strict=True
            ):
                column[index] = found[0]
        return fits

    def scanner(self, running: Workers, owned: tuple[int, int] = (0, ENDLESS)) -> Scanner:
        return Scanner(self.plan, self, running, len(self.format.parameters), owned)


def _scan_share(
    share: Share, following: list[CountTable], solver: CountSolver
) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows of the spans that start in a share. It reads on until they are complete."""
    with workers(options.compute(solver.threads).threads) as running:
        scanner = solver.scanner(running(), (share.before.last, share.last))
        scanner.resume(share.before)
        for batch in share.batches(*following):
            scanner.add(batch)
            if scanner.done:
                break
        return pl.concat([solver.format.empty(), *scanner.finish()]), scanner.totals


def scan(
    counts: Any,
    *,
    window: int | None = None,
    step: int | None = None,
    regions: Any = None,
    by: str | Sequence[str] | None = None,
    lags: int | Literal["auto"] = 5,
    correlation: Literal["free", "exponential", "linear"] = "free",
    site_class: str | None = None,
    variance: Literal["adaptive", "truncated"] = "adaptive",
    confidence_level: float = 0.95,
    count: str | None = None,
    position: str | None = None,
    chrom: str | None = None,
    exposure: str | None = None,
    log_likelihood: bool = False,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> pl.DataFrame:
    """Fits each window, region or group, as `fit` would fit it alone.

    Give one of `window`, `regions` and `by`. The options not described here are those of `fit`.

    Parameters
    ----------
    counts
        A count table, a `LazyFrame`, a path or a glob. The last three are streamed.
    window, step
        The length of a window in positions, and the distance between starts (by default the
        length). Windows start at multiples of `step`; those with no sites are left out.
    regions
        A table or BED file with `chrom`, `start` and `end` (0-based, half-open). Regions may
        overlap, and each gets a row. With `site_class="codon"`, each is read in its own frame, from
        its end if its `strand` is "-".
    by
        One or more columns. Each group gets a row, in the order in which they first appear.
    lags
        The longest distance in a pair. "auto" takes what `fit` chooses for the whole input, up to a
        tenth of the window.
    log_likelihood
        Whether to add a last column with each row's composite log-likelihood.

    Returns
    -------
    The window, region or group; `sites` and their mean `exposure`; each estimate with its error;
    `relative_rate`, which is mu over that of the whole input, with its interval; `autocorrelation`,
    `p_correlation` and `q_correlation`; and a `status` that says why any estimate is null.

    Examples
    --------
    >>> import ratescape as rs
    >>> table = rs.simulate_counts(2500, rs.Autoregressive(1.2, 0.8), mu=0.5, rng=1)
    >>> table.pipe(rs.scan, window=1000).select("start", "end", "sites").rows()
    [(0, 1000, 1000), (1000, 2000, 1000), (2000, 2500, 500)]
    """
    settings = Settings(lags, correlation, variance, confidence_level)
    compute = options.compute(threads)
    if isinstance(by, Sequence) and not isinstance(by, str):
        keys = list(by)
    else:
        keys = [] if by is None else [by]
    if (window is not None) + (regions is not None) + bool(keys) != 1:
        raise InputError("a scan needs exactly one of window, regions and by")
    if step is not None and window is None:
        raise InputError("step goes with window")
    columns = {"count": count, "position": position, "chrom": chrom, "exposure": exposure}
    table = CountTable(counts, {**columns, "site_class": site_class}, keys, strict=True)

    plan: Plan
    leading: list[str] = []
    if window is not None:
        window = options.whole_number("window", window, 1, MAX_POSITION)
        plan = Windows(
            window, window if step is None else options.whole_number("step", step, 1, MAX_POSITION)
        )
        if settings.lags != "auto" and window <= max(settings.lags, 1):
            raise InputError(f"window is {window}, but must be longer than lags, and than 1")
    elif regions is not None:
        given = read_regions(regions, stranded=table.codon)
        plan, leading = GivenRegions(given, named="chrom" in table.parts), given.table.columns
    else:
        schema = table.group_schema()
        plan, leading = Groups(schema), schema.names()

    with table.progress.shown(progress):
        shared = SharedTable(table, executor, threads)
        if (chosen := settings.lags) == "auto":
            chosen = automatic_lags(CountEvidence(shared, compute))
            chosen = chosen if window is None else min(chosen, window // SITES_PER_LAG)
        result.check_names(leading, RowFormat(settings, chosen, table.labels).numbers)
        rows, totals = scan_table(shared, plan, settings, chosen, threads)
        if not table.sites:
            raise InputError(f"{table.name} has no observed sites")
        # The labels of the classes are known only now.
        result.check_names(leading, rows.drop("key").columns)
        return result.assemble(
            rows, plan, table.sequences, overall_mean(totals), log_likelihood=log_likelihood
        )


def scan_table(
    shared: SharedTable, plan: Plan, settings: Settings, lags: int, threads: int | None
) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows of all spans, and the totals of each class."""
    table = shared.table

    def solver(threads: int | None) -> CountSolver:
        return CountSolver(plan, RowFormat(settings, lags, table.labels), table.codon, threads)

    if shared.shares and table.sites:
        calls = [
            (
                share,
                shared.following(index, plan.reach(share.last, table.sequences)),
                solver(shared.threads),
            )
            for index, share in enumerate(shared.shares)
        ]
        frames, totals = zip(*shared.map("Scanning", _scan_share, calls), strict=True)
        return pl.concat(frames, rechunk=False), np.sum(totals, axis=0)
    with workers(options.compute(threads).threads) as running:
        scanner = table.feed(lambda: solver(threads).scanner(running()), 0, "Scanning")
        return pl.concat(
            [solver(threads).format.empty(), *scanner.finish()], rechunk=False
        ), scanner.totals
