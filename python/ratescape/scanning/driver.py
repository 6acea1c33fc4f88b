"""A scan from start to end, whatever the evidence at each site."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from ratescape import _core, options
from ratescape.errors import InputError
from ratescape.inference.correlation import SITES_PER_LAG
from ratescape.inference.fitting import Evidence, Settings, automatic_lags
from ratescape.io.batches import MAX_POSITION
from ratescape.io.shares import Share, SharedTable, Table
from ratescape.scanning import result
from ratescape.scanning.rows import Fits, RowFormat
from ratescape.scanning.scanner import Part, Scanner, Workers, overall_mean, workers
from ratescape.scanning.spans import ENDLESS, Plan, Windows

#: Fits the spans of one part under a correlation family. Workers must be able to unpickle it.
PartFitter = Callable[[_core.WindowFitter, Part, str], Fits]


@dataclass(frozen=True)
class RowSolver:
    """From spans to their rows."""

    plan: Plan
    format: RowFormat
    fit_part: PartFitter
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
        found = [self.fit_part(fitter, part, form.family) for part in parts]
        fits = found[0] if len(found) == 1 else Fits(*map(np.concatenate, zip(*found, strict=True)))
        keys = np.concatenate([part.keys for part in parts])
        return form.rows(keys, fits, self.plan.frames(keys) if self.codon else None)

    def scanner(self, running: Workers, owned: tuple[int, int] = (0, ENDLESS)) -> Scanner:
        return Scanner(self.plan, self, running, len(self.format.parameters), owned)


def window_plan(window: int | None, step: int | None, settings: Settings) -> Windows | None:
    if window is None:
        if step is not None:
            raise InputError("step goes with window")
        return None
    window = options.whole_number("window", window, 1, MAX_POSITION)
    step = window if step is None else options.whole_number("step", step, 1, MAX_POSITION)
    if settings.lags != "auto" and window <= max(settings.lags, 1):
        raise InputError(f"window is {window}, but must be longer than lags, and than 1")
    return Windows(window, step)


def scan_table(
    shared: SharedTable,
    plan: Plan,
    settings: Settings,
    fit_part: PartFitter,
    evidence: Callable[[], Evidence],
    threads: int | None,
    *,
    log_likelihood: bool,
    mean: Callable[[np.ndarray], float] = overall_mean,
) -> pl.DataFrame:
    """`evidence` chooses automatic lags, and `mean` gives the whole input's mu from its totals."""
    table, log_likelihood = shared.table, options.flag("log_likelihood", log_likelihood)
    if (lags := settings.lags) == "auto":
        lags = min(automatic_lags(evidence()), plan.longest // SITES_PER_LAG)
    result.check_names(plan.names, RowFormat(settings, lags, table.labels).numbers)
    rows, totals = scan_rows(shared, plan, settings, lags, fit_part, threads)
    if not table.sites:
        raise InputError(f"{table.name} has no observed sites")
    # The labels of the classes are known only now.
    result.check_names(plan.names, rows.drop("key").columns)
    return result.assemble(rows, plan, table.sequences, mean(totals), log_likelihood=log_likelihood)


def scan_rows(
    shared: SharedTable,
    plan: Plan,
    settings: Settings,
    lags: int,
    fit_part: PartFitter,
    threads: int | None,
) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows of all spans, and the totals of each class."""
    table = shared.table

    def solver(threads: int | None) -> RowSolver:
        return RowSolver(
            plan, RowFormat(settings, lags, table.labels), fit_part, table.codon, threads
        )

    if shared.shares and table.sites:
        calls = [
            (
                share,
                shared.following(index, plan.reach(share.last, table.sequences)),
                solver(shared.threads),
            )
            for index, share in enumerate(shared.shares)
        ]
        frames, parts = zip(*shared.map("Scanning", _scan_share, calls), strict=True)
        rows, totals = pl.concat(frames, rechunk=False), np.sum(parts, axis=0)
    else:
        with workers(options.compute(threads).threads) as running:
            scanner = table.feed(lambda: solver(threads).scanner(running()), 0, "Scanning")
            rows = pl.concat([solver(threads).format.empty(), *scanner.finish()], rechunk=False)
            totals = scanner.totals
    return rows, totals


def _scan_share(
    share: Share, following: list[Table], solver: RowSolver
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
