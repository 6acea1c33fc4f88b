"""The result of a fit."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ratescape import _core, options
from ratescape.arrays import Array
from ratescape.errors import InputError
from ratescape.inference import intervals
from ratescape.inference.correlation import FAMILIES, Correlogram
from ratescape.inference.shape import Shape
from ratescape.report import plots, text
from ratescape.simulate.processes import RateProcess

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ratescape.phylo.tree import Tree


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(text.Reported):
    """Estimates of the mean, the variation and the correlation of substitution rates.

    What the data cannot identify is null in `table()`, and NaN in the numbers and arrays here.
    `notes` then says why.

    Attributes
    ----------
    mu, xi, alpha, rho
        The estimates. `rho[0]` is the correlation at lag 1.
    lags
        The longest lag fitted.
    reach
        The longest lag at which there is correlation: the B of Deng & Moore. It comes out low on
        short genes, and nothing else rests on it.
    sites, pairs
        The number of observed sites, and of pairs of them at each lag.
    log_likelihood, clic
        The composite log-likelihood, and its information criterion. A smaller `clic` is better;
        it compares only fits of the same data at the same `lags`.
    autocorrelation, p_correlation
        The mean correlation of the sites over the lags, and the p-value for there being none.
    converged
        Whether the optimiser reached a maximum.
    cov
        The covariance of the estimates, in the order of the rows of `table()`.
    degrees_of_freedom
        Of the Student's t that the intervals use; infinite for normal intervals.
    correlation, variance, confidence_level, version
        How the fit was made.
    process
        A rate process like the fitted one, for the simulators and `bootstrap`.
    tree, model
        For an alignment, the tree with length `mu`, and the substitution model with its estimates.
    """

    lags: int
    reach: int
    sites: int
    pairs: np.ndarray[Any, np.dtype[np.int64]]
    log_likelihood: float
    clic: float
    autocorrelation: float
    p_correlation: float
    converged: bool
    cov: Array
    degrees_of_freedom: float
    correlation: str
    variance: str
    confidence_level: float
    notes: tuple[str, ...]
    version: str = field(default=_core.__version__)
    tree: "Tree | None" = None
    model: str | None = None
    _values: Array
    #: The label and total exposure of each site class; none if there are no classes.
    _classes: tuple[tuple[str, float], ...]
    _exposure: float
    #: A process, or the correlogram to make one from when it is first asked for.
    _process: RateProcess | Correlogram
    #: A law of rates that fits better than the gamma, for the intervals to cover too.
    _shape: Shape | None

    def __post_init__(self) -> None:
        for array in (self.pairs, self.cov, self._values):
            array.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def mu(self) -> float:
        """The mean number of substitutions per site, at exposure 1 and over all site classes."""
        return float(self._values[0])

    @property
    def xi(self) -> float:
        """The variance of the relative rate."""
        return float(self._values[1])

    @property
    def alpha(self) -> float:
        """The shape of the gamma, 1 / `xi`: infinite for equal rates."""
        return math.inf if self.xi == 0 else 1 / self.xi

    @property
    def rho(self) -> Array:
        """The correlation of rates at lags 1 to `lags`."""
        return self._values[2 : 2 + self.lags]

    @cached_property
    def process(self) -> RateProcess:
        if isinstance(self._process, Correlogram):
            return self._process.process(self.xi)
        return self._process

    def table(self, *, confidence_level: float | None = None) -> pl.DataFrame:
        """Each parameter's `estimate`, `se`, and the `lower` and `upper` ends of its interval.

        The rows are `mu`, `xi`, `rho_1` and so on; then a correlation family's own parameters;
        then `mu_<class>` for each site class. If another law of rates fits better than the gamma,
        as `notes` then says, the intervals cover its estimates too.
        """
        level = options.confidence(confidence_level, self.confidence_level)
        own = FAMILIES[self.correlation] if self.lags else ()
        names = ["mu", "xi", *(f"rho_{lag}" for lag in range(1, self.lags + 1)), *own]
        names += [f"mu_{label}" for label, _ in self._classes]
        values, se = self._values, np.sqrt(self.cov.diagonal())
        critical = intervals.critical_value(self.degrees_of_freedom, level)
        means = [0, *range(len(names) - len(self._classes), len(names))]
        exposures = np.array([self._exposure, *(exposure for _, exposure in self._classes)])

        def ends(values: Array, se: Array) -> tuple[Array, Array]:
            lower, upper = intervals.within(values, se, critical)
            lower[1], upper[1] = intervals.for_xi(values[1], se[1], critical)
            lower[means], upper[means] = intervals.for_mean(
                values[means], se[means], critical, exposures, level
            )
            return lower, upper

        lower, upper = ends(values, se)
        if self._shape:
            other, its_se = self._shape.beside(values, se, means)
            low, high = ends(other, its_se)
            lower = np.minimum(lower, np.where(other < values, low, lower))
            upper = np.maximum(upper, np.where(other > values, high, upper))
        if "ramp_lags" in own:
            row = names.index("ramp_lags")
            lower[row], upper[row] = intervals.within(values[row], se[row], critical, math.inf)
        columns = {"estimate": values, "se": se, "lower": lower, "upper": upper}
        return pl.DataFrame({"parameter": names, **columns}, nan_to_null=True)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the correlogram: rho against lag, with intervals and the curve of `process`.

        It goes on `ax`, or on a new figure, and the axes are returned.
        """
        if self.lags == 0:
            raise InputError("a fit with lags=0 has no correlations to plot")
        return plots.correlogram(
            self.table()[2 : 2 + self.lags],
            self.process.correlation(np.arange(1, self.lags + 1)),
            self.confidence_level,
            ax,
        )

    def _report(self) -> text.Report:
        facts = [f"{self.sites:,} sites", f"log-likelihood {self.log_likelihood:.3f}"]
        if self.lags:
            title = f"Correlated rates: {self.correlation} correlation over {self.lags} lags"
            facts += [f"CLIC {text.number(self.clic, '.1f')}", f"reach {self.reach}"]
            facts += [f"p for no correlation {text.number(self.p_correlation, '.2g')}"]
        else:
            title = "Independent rates"
        facts += [f"model {self.model}"] if self.model else []
        errors = f"{100 * self.confidence_level:g}% intervals from {self.variance} standard errors"
        return text.Report(title, [", ".join(facts), errors], self.table, self.notes)
