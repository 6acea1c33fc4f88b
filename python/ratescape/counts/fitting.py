"""Fitting a table of per-site counts."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any, Literal

from ratescape import _core, options
from ratescape.arrays import Array
from ratescape.forks import fork_safe
from ratescape.inference.fitting import Settings, fit_evidence
from ratescape.inference.result import Fit
from ratescape.inference.shape import Shape
from ratescape.io.count_table import CountTable
from ratescape.io.shares import SharedTable


class CountEvidence:
    """The passes over a count table that a fit needs."""

    def __init__(self, table: CountTable, shared: SharedTable, compute: _core.Compute) -> None:
        self._shared, self._table, self._compute = shared, table, compute
        self._survey = None
        if "exposure" in self._table.parts:
            self._survey = shared.feed(lambda: _core.ExposureSurvey(compute), 0, "Surveying")

    @property
    def name(self) -> str:
        return self._table.name

    @property
    def labels(self) -> Sequence[object]:
        return self._table.labels

    def expected_sites(self) -> int | None:
        return self._table.expected_sites()

    def model(self, lags: int) -> _core.PairModel:
        def counter() -> _core.PairCounter:
            classes, sites = max(len(self.labels), 1), self.expected_sites()
            return _core.PairCounter(self._compute, lags, classes, self._survey, sites)

        counted = self._shared.feed(counter, max(lags, 1), "Counting pairs")
        self._table.progress.begin("Optimising")
        return counted.finish()

    def variability(
        self, model: _core.PairModel, parameters: Array, *, truncated: bool
    ) -> tuple[Array, float]:
        if not truncated and (found := model.variability(parameters)) is not None:
            return found
        lags = len(model.pairs)
        # The truncated sum runs along the whole sequence, so it cannot be shared out.
        feed = self._table.feed if truncated else self._shared.feed
        return feed(
            lambda: _core.ScoreCollector(model, parameters, truncated), lags, "Scoring"
        ).finish()

    def shape(self, model: _core.PairModel, parameters: Array) -> Shape | None:
        if (found := model.shape(self._compute, parameters)) is None:
            return None
        # The search starts from the moments, which hold under any law.
        xi, *rho = model.free_start()[model.head - 1 :].tolist()
        return Shape(*found)._replace(estimates=[1, xi], correlations=rho)


@fork_safe
def fit(
    counts: Any,
    *,
    lags: int | Literal["auto"] = "auto",
    correlation: Literal["free", "exponential", "linear"] = "free",
    site_class: str | None = None,
    variance: Literal["adaptive", "truncated"] = "adaptive",
    confidence_level: float = 0.95,
    count: str | None = None,
    position: str | None = None,
    chrom: str | None = None,
    exposure: str | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fits correlated gamma rates to the number of substitutions at each site.

    It maximises the pairwise composite likelihood of Deng & Moore (2009). A pair is two observed
    sites on one chromosome, at most `lags` positions apart.

    Parameters
    ----------
    counts
        A Polars or pandas table, a 1-D array, or a `LazyFrame`, path or glob to stream. A table has
        the column `count`, and may have `position` (1-based), `chrom` and `exposure` (a known
        multiplier of the site's mean). A null count, or exposure 0, is a site that was not
        observed.
    lags
        The longest distance in a pair. 0 fits independent rates, with classical errors. "auto"
        starts with 30, or a tenth of the sites, and doubles while the last lags are correlated.
    correlation
        "free" fits a correlation for each lag; "exponential" an amplitude and a decay; and "linear"
        a ramp that falls to 0. Compare them by `Fit.clic`.
    site_class
        A column whose values each get their own mean, or "codon" for the three codon positions,
        the first of which is position 1.
    variance
        "adaptive" allows for correlation at any distance. "truncated" is the paper's estimator,
        which ignores whatever reaches beyond twice `lags`.
    confidence_level
        Of the intervals.
    count, position, chrom, exposure
        The names of those columns, if they are called otherwise.
    threads
        The number of threads; by default all cores. It does not change the result.
    executor
        A `concurrent.futures.Executor`, such as Dask's `client.get_executor()`, whose workers each
        read a share of the input. `threads` is then for each share, and by default 1.
    progress
        Whether long work shows a progress bar; by default, if standard error is a terminal.

    Raises
    ------
    InputError
        If a value or an option is not valid. The message names the column and row.

    Examples
    --------
    >>> import ratescape as rs
    >>> table = rs.simulate_counts(1_000_000, rs.Autoregressive(1.2, 0.8), mu=0.5, rng=1)
    >>> fit = rs.fit(table, lags=3)
    >>> round(fit.mu, 1), round(fit.xi, 1), fit.rho.round(1)
    (0.5, 1.2, array([0.8, 0.6, 0.5]))
    """
    settings = Settings(lags, correlation, variance, confidence_level)
    compute = options.compute(threads)
    columns = {"count": count, "position": position, "chrom": chrom, "exposure": exposure}
    table = CountTable(counts, {**columns, "site_class": site_class})
    with table.progress.shown(progress):
        return fit_evidence(
            CountEvidence(table, SharedTable(table, executor, threads), compute), settings
        )
