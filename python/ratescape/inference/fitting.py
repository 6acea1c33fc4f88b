"""From a pairwise model to a `Fit`, whatever the evidence at each site."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from ratescape import _core, options
from ratescape.arrays import Array
from ratescape.errors import UNCONVERGED, InputError, warn
from ratescape.inference import correlation as correlograms
from ratescape.inference import optimise
from ratescape.inference.correlation import FIRST_LAGS, MOST_LAGS, SITES_PER_LAG, Correlogram
from ratescape.inference.result import Fit
from ratescape.inference.sandwich import (
    FEWEST_SITES_PER_LAG,
    Estimates,
    Solution,
    estimates,
    truncated_estimates,
)
from ratescape.inference.shape import Shape
from ratescape.simulate.processes import Independent, RateProcess

#: The mean autocorrelation of the sites, its z and its skewness, if there is a test.
_Test = tuple[float, float, float] | None


class Evidence(Protocol):
    """Sites, in whatever form, from which pairs can be drawn."""

    @property
    def name(self) -> str: ...

    @property
    def labels(self) -> Sequence[object]:
        """The name of each site class; empty if there are none."""

    def expected_sites(self) -> int | None: ...

    def model(self, lags: int) -> _core.PairModel: ...

    def variability(
        self, model: _core.PairModel, parameters: Array, *, truncated: bool
    ) -> tuple[Array, float]:
        """K and its degrees of freedom."""

    def shape(self, model: _core.PairModel, parameters: Array) -> Shape | None:
        """A law of rates that fits better than the gamma with these parameters."""


@dataclass(frozen=True)
class Settings:
    """The options of a fit, checked."""

    lags: int | Literal["auto"]
    correlation: str
    variance: str
    confidence_level: float

    def __post_init__(self) -> None:
        if not (isinstance(self.lags, str) and self.lags == "auto"):
            lags = options.whole_number("lags, unless 'auto',", self.lags, 0, _core.MAX_LAGS)
            object.__setattr__(self, "lags", lags)
        options.one_of("correlation", self.correlation, correlograms.FAMILIES)
        options.one_of("variance", self.variance, ("adaptive", "truncated"))
        options.confidence(self.confidence_level)


class _Stage:
    """One family fitted at one number of lags."""

    def __init__(
        self, evidence: Evidence, model: _core.PairModel, family: str, optimum: optimise.Optimum
    ) -> None:
        self.evidence, self.model, self.optimum = evidence, model, optimum
        self.parameters = model.expand(family, optimum.parameters)
        self.information = model.information(self.parameters)
        self.own = None
        if family != "free":
            own = optimum.parameters[-2:]
            self.own = own, np.array(model.jacobian(family, own.tolist()))
        self.solution, self.degrees = self.solve(truncated=False)
        self.estimates = estimates(self.solution)

    def solve(self, *, truncated: bool) -> tuple[Solution, float]:
        variability, degrees = None, math.inf
        if self.model.pairs.any():
            variability, degrees = self.evidence.variability(
                self.model, self.parameters, truncated=truncated
            )
        classes = np.array(self.model.class_totals)
        pairs = np.array(self.model.pairs.sum())
        return Solution(
            self.parameters, self.information, variability, classes, pairs, self.own
        ), degrees

    def correlogram(self) -> Correlogram:
        lags = slice(self.model.head, None)
        information = self.information.diagonal()[lags].copy()
        gradient = self.model.evaluate("free", self.parameters)[1][lags]
        step = np.divide(gradient, information, np.zeros_like(gradient), where=information > 0)
        rows = slice(2, 2 + len(information))
        cov = self.estimates.cov()[rows, rows]
        cov = np.where(np.isnan(cov), 0, cov)
        return Correlogram(self.parameters[lags] + step, information, cov, self.degrees)


def _fit_freely(
    evidence: Evidence, lags: int | Literal["auto"]
) -> tuple[_Stage, Correlogram, _Test]:
    """With a correlation for each lag, at the lags that were asked for or that the data need."""
    model = _first_model(evidence, lags)
    # Choosing the lags by their correlation would spoil a test on those chosen.
    test = model.autocorrelation()
    most = min(MOST_LAGS, model.sites // SITES_PER_LAG) if lags == "auto" else 0
    while True:
        stage = _Stage(evidence, model, "free", optimise.maximise_free(model))
        correlogram = stage.correlogram()
        if len(model.pairs) >= most or not correlogram.continues():
            return stage, correlogram, test
        model = evidence.model(min(2 * len(model.pairs), most))


def automatic_lags(evidence: Evidence) -> int:
    return len(_fit_freely(evidence, "auto")[0].model.pairs)


def fit_evidence(evidence: Evidence, settings: Settings) -> Fit:
    """Chooses the lags, maximises the likelihood and assembles the result."""
    free, correlogram, test = _fit_freely(evidence, settings.lags)
    model, stage = free.model, free
    sites, xi, lags = model.sites, model.head - 1, len(model.pairs)
    process: RateProcess | Correlogram = correlogram
    complexity = free.estimates.complexity
    if settings.correlation != "free" and lags:
        optimum = optimise.maximise_family(model, settings.correlation, free.optimum)
        stage = _Stage(evidence, model, settings.correlation, optimum)
        # Most of the penalty is for mu and xi. With one J and K for all families, its noise
        # cancels.
        complexity = estimates(free.solution._replace(family=stage.own)).complexity
        own = optimum.parameters[xi:].tolist()
        process = correlograms.family_process(settings.correlation, *own)
    if stage.parameters[xi] == 0:
        process = Independent(0)

    found, degrees, variance = _errors(stage, settings.variance)
    notes = list(_doubts(stage))
    if variance == "adaptive" != settings.variance:
        notes.insert(
            0,
            "The truncated estimator gave a negative variance, so the errors are the "
            "adaptive ones.",
        )
    warn(*notes)
    shape = evidence.shape(model, stage.parameters) if found.values[1] > 0 else None
    if shape and stage is not free:
        shape = shape._replace(correlations=[])
    notes += [shape.note(found.values[0])] if shape else []
    totals = np.array(model.class_totals)
    labelled = np.flatnonzero(totals[:, 0]) if evidence.labels else np.zeros(0, int)
    shared = len(found.values) - len(totals)
    rows = np.concatenate([np.arange(shared), shared + labelled])
    cov = found.cov()[rows][:, rows] * (1 if degrees else np.nan)
    np.fill_diagonal(cov, np.maximum(cov.diagonal(), 0))
    return Fit(
        lags=lags,
        reach=correlogram.reach(model.gains(free.parameters), sites),
        sites=sites,
        pairs=model.pairs.astype(np.int64),
        log_likelihood=stage.optimum.value,
        clic=-2 * stage.optimum.value + 2 * float(complexity),
        autocorrelation=test[0] if test else math.nan,
        p_correlation=float(correlograms.p_value(*test[1:])) if test else math.nan,
        converged=stage.optimum.converged,
        cov=cov,
        degrees_of_freedom=degrees,
        correlation=settings.correlation,
        variance=variance,
        confidence_level=settings.confidence_level,
        notes=(*_explain_nulls(found.values, model.pairs, len(totals), len(labelled)), *notes),
        _values=found.values[rows],
        _classes=tuple((str(evidence.labels[int(row)]), float(totals[row, 2])) for row in labelled),
        _exposure=float(totals[:, 2].sum()),
        _process=process,
        _shape=shape,
    )


def _first_model(evidence: Evidence, lags: int | Literal["auto"]) -> _core.PairModel:
    def automatic(sites: int | None) -> int:
        return FIRST_LAGS if sites is None else min(FIRST_LAGS, sites // SITES_PER_LAG)

    model = evidence.model(automatic(evidence.expected_sites()) if lags == "auto" else lags)
    if model.sites < 2:
        found = "only one observed site" if model.sites else "no observed sites"
        raise InputError(f"{evidence.name} has {found}; a fit needs at least 2")
    if lags == "auto" and automatic(model.sites) != len(model.pairs):
        return evidence.model(automatic(model.sites))
    if lags != "auto" and lags >= model.sites:
        raise InputError(
            f"lags is {lags}, but {evidence.name} has only {model.sites} observed sites; "
            f"lags must be fewer than the sites, and is best at most {model.sites // SITES_PER_LAG}"
        )
    return model


def _errors(stage: _Stage, variance: str) -> tuple[Estimates, float, str]:
    """The estimates under the variance that was asked for if it can be had, and its name."""
    if not stage.model.pairs.any():
        return stage.estimates, stage.degrees, "classical"
    if variance == "truncated":
        solution, degrees = stage.solve(truncated=True)
        found, usable = truncated_estimates(solution)
        if usable:
            return found, degrees, variance
    return stage.estimates, stage.degrees, "adaptive"


def _doubts(stage: _Stage) -> Iterator[str]:
    sites, pairs = stage.model.sites, stage.model.pairs
    if not stage.optimum.converged:
        yield (UNCONVERGED)
    if stage.degrees == 0:
        yield (
            "There are too few pairs of sites for standard errors; lags=0 gives the classical ones."
        )
    elif sites < FEWEST_SITES_PER_LAG * np.count_nonzero(pairs):
        yield (
            f"{len(pairs)} lags are too many for {sites} sites, and the errors are only rough. "
            f"Use at most {sites // SITES_PER_LAG}."
        )
    if 0 < 2 * pairs.sum() < sites:
        yield (
            f"At least {sites - 2 * pairs.sum():,.0f} of the {sites:,} sites have no other within "
            f"{len(pairs)} positions, and take no part in the estimates. lags=0 uses every site."
        )


def _explain_nulls(values: Array, pairs: Array, classes: int, labelled: int) -> list[str]:
    mu, xi = values[:2]
    notes = []
    if mu == 0:
        return ["There are no substitutions, so xi and rho cannot be estimated."]
    if math.isnan(mu):
        return ["No site with a substitution is in a pair, so nothing can be estimated."]
    if xi == 0:
        consequence = ", and rho cannot be estimated" if len(pairs) else ""
        notes.append(f"The sites vary no more than equal rates would give: xi is 0{consequence}.")
    if len(pairs) and not pairs.any():
        notes.append(f"No two sites are within {len(pairs)} positions, so sites were fitted alone.")
    elif not pairs.all():
        notes.append("rho is null at the lags that no two observed sites are apart.")
    if np.count_nonzero(~np.isnan(values[-classes:])) < labelled:
        notes.append(
            "A class whose substitutions are in no pair has a null mean, and is not in mu."
        )
    return notes
