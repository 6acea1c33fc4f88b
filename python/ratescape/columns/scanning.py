"""Fitting each window or region of an alignment."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from ratescape import _core
from ratescape.columns.arrays import ColumnArrays
from ratescape.columns.fitting import ColumnEvidence
from ratescape.columns.preparation import Prepared, Request, prepare
from ratescape.errors import InputError, warn
from ratescape.forks import fork_safe
from ratescape.inference.fitting import Settings
from ratescape.io.regions import read_regions
from ratescape.io.shares import SharedTable
from ratescape.progress import Progress
from ratescape.scanning.driver import scan_table, window_plan
from ratescape.scanning.rows import Fits
from ratescape.scanning.scanner import Part, overall_mean
from ratescape.scanning.spans import GivenRegions, Plan


@dataclass(frozen=True)
class _FitColumns:
    tabulator: _core.Tabulator
    protein: bool

    def __call__(self, fitter: _core.WindowFitter, part: Part, family: str) -> Fits:
        first, last = int(part.starts.min()), int(part.ends.max())
        arrays = ColumnArrays.of(part.batch.rows(first, last), protein=self.protein)
        lists = fitter.fit_columns(self.tabulator, arrays, part.starts - first, part.ends - first)
        return Fits.shaped(lists, len(part.keys))


@fork_safe
def scan_alignment(
    alignment: Any,
    tree: Any = None,
    *,
    window: int | None = None,
    step: int | None = None,
    regions: Any = None,
    model: str | None = None,
    lags: int | Literal["auto"] = 5,
    correlation: Literal["free", "exponential", "linear"] = "free",
    site_class: Any = "auto",
    fixed_lengths: bool = False,
    mask: Any = None,
    reference: str | None = None,
    first_position: int = 1,
    confidence_level: float = 0.95,
    log_likelihood: bool = False,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> pl.DataFrame:
    """Fits each window or region of an alignment or a MAF, from the likelihood of its columns.

    All rows share one tree and model, and each has its own mu, xi and rho. The table, `window`,
    `step`, `regions`, `lags` and `log_likelihood` are those of `scan`, and the other options those
    of `fit_alignment`. `exposure` is the mean share of the tree that a row's sites are seen on.

    Examples
    --------
    >>> import ratescape as rs
    >>> tree, process = "((a:0.2,b:0.3):0.1,c:0.3,d:0.2);", rs.Autoregressive(1.0, 0.8)
    >>> alignment = rs.simulate_alignment(tree, 2500, process, model="JC", rng=1)
    >>> rs.scan_alignment(alignment, tree, window=1000).select("start", "end", "sites").rows()
    [(0, 1000, 1000), (1000, 2000, 1000), (2000, 2500, 500)]
    """
    request, bar = Request.among(locals()), Progress()
    settings = Settings(lags, correlation, "adaptive", confidence_level)
    if (window is None) == (regions is None):
        raise InputError("a scan of an alignment needs exactly one of window and regions")
    plan: Plan | None = window_plan(window, step, settings)
    # Bad regions are refused before the tree is fitted.
    given = None if regions is None else read_regions(regions, stranded=False)
    with bar.shown(progress):
        # Regions are each read in their own frame, from that of the positions.
        prepared = prepare(alignment, tree, request, bar, frame=None if given is None else 1)
        warn(*prepared.warnings)
        if given is not None:
            if prepared.table.codon:
                given = read_regions(regions, stranded=True)
            plan = GivenRegions(given, named=bool(prepared.table.source.chroms))
        assert plan is not None
        shared = SharedTable(prepared.table, executor, threads)
        return scan_table(
            shared,
            plan,
            settings,
            _FitColumns(prepared.tabulator, prepared.sample.protein),
            lambda: ColumnEvidence(prepared, shared),
            threads,
            log_likelihood=log_likelihood,
            mean=lambda totals: overall_mean(totals) * _over_parsimony(prepared),
        )


def _over_parsimony(prepared: Prepared) -> float:
    """The sample's mu over its rate by parsimony, which turns the whole input's into its mu."""
    sample = prepared.sample
    weights = (None, sample.counts, sample.exposures)
    totals = np.array([np.bincount(sample.classes, each, prepared.classes) for each in weights])
    mu = np.average(np.exp(prepared.margins[0][:-1]), weights=totals[0])
    return float(mu / (overall_mean(totals) or mu))
