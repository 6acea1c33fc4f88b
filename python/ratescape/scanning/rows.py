"""From the fits of many windows to the columns of a scan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ratescape.arrays import Array
from ratescape.errors import InputError
from ratescape.inference import intervals
from ratescape.inference.correlation import FAMILIES, p_value
from ratescape.inference.fitting import Settings
from ratescape.inference.sandwich import Solution, estimates, truncated_estimates

#: Each row gets the first of these that is true of it.
STATUSES = (
    *("no_sites", "too_few_sites", "no_substitutions", "no_pairs", "not_converged"),
    *("no_overdispersion", "boundary", "ok"),
)
RELATIVE = ("relative_rate", "relative_rate_lower", "relative_rate_upper")


class Fits(NamedTuple):
    """What the kernels return for some windows, each array with a row for each."""

    summaries: Array
    classes: Array
    parameters: Array
    family: Array
    information: Array
    variability: Array

    @classmethod
    def shaped(cls, lists: Sequence[Array], windows: int) -> "Fits":
        summaries, classes, parameters, family, information, variability = lists
        size = len(parameters) // windows
        return cls(
            summaries.reshape(windows, -1),
            classes.reshape(windows, -1, 3),
            parameters.reshape(windows, size),
            family.reshape(windows, len(family) // windows // 2, 2),
            information.reshape(windows, size, size),
            variability.reshape(windows, -1, size, size),
        )

    def unconverged(self) -> NDArray[np.intp]:
        """The windows that were fitted, but not to a maximum."""
        return np.flatnonzero((self.summaries[:, 2] == 0) & (self.summaries[:, 1] < 0))


@dataclass(frozen=True)
class RowFormat:
    """The columns that the fits of a scan fill."""

    settings: Settings
    lags: int
    labels: Sequence[object]

    def __post_init__(self) -> None:
        for label in self.labels:
            if self.numbers.count(f"mu_{label}") > 1:
                raise InputError(
                    f"the site class {label!r} would be named like the error of a mean; rename it"
                )

    @property
    def family(self) -> str:
        return self.settings.correlation if self.lags else "free"

    @property
    def parameters(self) -> list[str]:
        rho = [f"rho_{lag}" for lag in range(1, self.lags + 1)]
        return ["mu", "xi", *rho, *FAMILIES[self.family], *(f"mu_{label}" for label in self.labels)]

    @property
    def numbers(self) -> list[str]:
        """The relative rates hold mu and its interval, until the whole input's rate is known."""
        mu, mu_se, *rest = (name + suffix for name in self.parameters for suffix in ("", "_se"))
        return [
            "exposure",
            mu,
            mu_se,
            *RELATIVE,
            *rest,
            "autocorrelation",
            "p_correlation",
            "log_likelihood",
        ]

    def empty(self) -> pl.DataFrame:
        numbers = dict.fromkeys(self.numbers, pl.Float64)
        return pl.DataFrame(
            schema={"key": pl.Int64, "sites": pl.Int64, **numbers, "status": pl.UInt8}
        )

    def rows(
        self, keys: NDArray[np.int64], fits: Fits, frames: NDArray[np.int64] | None
    ) -> pl.DataFrame:
        """`frames` gives, for each window, the class that each label stands for."""
        pairs, value, converged, degrees, autocorrelation, z, skewness = fits.summaries.T
        sites, _, exposure = fits.classes.sum(1).T
        unfitted = sites <= max(self.lags, 1)
        values, se, degrees = self._estimates(fits, pairs, degrees)
        values[unfitted] = se[unfitted] = np.nan
        if frames is not None:
            for column in (values, se):
                column[:, -3:] = np.take_along_axis(column[:, -3:], frames, 1)

        # Student's t is slow to invert, and there are few degrees of freedom to invert it for.
        distinct, which = np.unique(degrees, return_inverse=True)
        level = self.settings.confidence_level
        critical = intervals.critical_value(distinct, level)[which]
        mu, xi, rho = values[:, 0], values[:, 1], values[:, 2 : 2 + self.lags]
        shown = len(self.parameters)
        numbers = np.empty((len(self.numbers), len(keys)))
        numbers[0] = np.divide(exposure, sites, np.full(len(keys), np.nan), where=sites > 0)
        numbers[1:6] = (
            mu,
            se[:, 0],
            mu,
            *intervals.for_mean(mu, se[:, 0], critical, exposure, level),
        )
        numbers[6:-3:2], numbers[7:-3:2] = values[:, 1:shown].T, se[:, 1:shown].T
        numbers[-3:] = autocorrelation, p_value(z, skewness), value
        numbers[-3:, unfitted] = np.nan

        bounded = fits.family[:, 0] if self.family != "free" else rho
        bounded = bounded[:, :1] if self.family == "linear" else bounded
        reasons = [
            sites == 0,
            unfitted | (degrees == 0),
            mu == 0,
            np.isnan(mu) | ((pairs == 0) & (self.lags > 0)),
            converged == 0,
            xi == 0,
            ((bounded == 0) | (bounded == 1)).any(1),
            np.ones(len(keys), bool),
        ]
        columns = {
            "key": keys,
            "sites": sites.astype(np.int64),
            **dict(zip(self.numbers, numbers, strict=True)),
        }
        return pl.DataFrame(
            {**columns, "status": np.argmax(reasons, 0).astype(np.uint8)}, nan_to_null=True
        )

    def _estimates(self, fits: Fits, pairs: Array, degrees: Array) -> tuple[Array, Array, Array]:
        family = None if self.family == "free" else (fits.family[:, 0], fits.family[:, 1:])
        solution = Solution(
            fits.parameters, fits.information, fits.variability[:, 0], fits.classes, pairs, family
        )
        found = estimates(solution)
        variances = found.variances()
        if self.settings.variance == "truncated":
            solution = solution._replace(variability=fits.variability[:, 1])
            truncated, usable = truncated_estimates(solution)
            variances = np.where(usable[:, None], truncated.variances(), variances)
            degrees = np.where(usable, np.inf, degrees)
        se = np.sqrt(np.maximum(variances, 0))
        se[degrees == 0] = np.nan
        return found.values, se, degrees
