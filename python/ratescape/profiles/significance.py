"""Tests of a profile, with p-values that allow for how its terms were chosen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import polars as pl

from ratescape import _core, executors
from ratescape.arrays import Array
from ratescape.columns.preparation import Request
from ratescape.columns.rates import exchangeable, smooth
from ratescape.options import seed_from
from ratescape.phylo.alignment import Alignment, read_only
from ratescape.profiles.family import Family
from ratescape.profiles.search import Fitted, Recipe, fit_terms
from ratescape.progress import Progress
from ratescape.report import profiles as plots
from ratescape.report import text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

T = TypeVar("T")

NULLS = {
    "permutation": "the order of the sites means nothing",
    "cox": "rates are independent draws from a gamma",
    "lrt": "all sites have one rate",
    "wald": "all sites have one rate",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProfileTest(text.Reported):
    """A test of a profile.

    Attributes
    ----------
    method, null
        The test, and the hypothesis in words.
    statistic, p_value
        Large values of the first are evidence against it.
    degrees_of_freedom
        Of the chi-square law, if the p-value comes from one.
    null_distribution, seed
        If not, the statistic in each permutation or simulation, and their seed.
    """

    method: str
    null: str
    statistic: float
    p_value: float
    degrees_of_freedom: int | None = None
    null_distribution: Array | None = None
    seed: int | None = None

    def table(self) -> pl.DataFrame:
        """One row: `method`, `statistic` and `p_value`."""
        return pl.DataFrame(
            {"method": [self.method], "statistic": [self.statistic], "p_value": [self.p_value]}
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the null distribution and the observed statistic, and returns the axes."""
        return plots.null_distribution(
            self.statistic, self.p_value, self.null_distribution, self.degrees_of_freedom, ax
        )

    def _report(self) -> text.Report:
        law = f"Chi-square with {self.degrees_of_freedom} degrees of freedom"
        if self.null_distribution is not None:
            law = f"{len(self.null_distribution):,} draws, seed {self.seed}"
        return text.Report(f"Test of whether {self.null}", [law], self.table, ())


def chi_square(method: str, null: str, statistic: float, degrees: int) -> ProfileTest:
    from scipy import special

    p_value = float(special.chdtrc(degrees, max(statistic, 0))) if degrees else 1.0
    return ProfileTest(
        method=method, null=null, statistic=statistic, p_value=p_value, degrees_of_freedom=degrees
    )


def simulated(method: str, null: str, statistics: Array, seed: int) -> ProfileTest:
    """The first of the statistics is the observed one."""
    p_value = float(np.mean(statistics >= statistics[0] - 1e-9))
    draws = read_only(statistics[1:], np.float64)
    return ProfileTest(
        method=method,
        null=null,
        statistic=float(statistics[0]),
        p_value=p_value,
        null_distribution=draws,
        seed=seed,
    )


def replicates(
    work: Callable[[np.random.Generator], T],
    count: int,
    seed: int,
    threads: int | None,
    progress: bool | None,
) -> list[T]:
    with (bar := Progress()).shown(progress):
        return executors.replicates(work, count, seed, threads, bar, "Simulating")


def permutation(family: Family, draws: int, seed: int) -> ProfileTest:
    alphabet = "protein" if family.model.protein else "dna"
    alignment = Alignment(names=family.tree.names, letters=family.letters, alphabet=alphabet)  # type: ignore[arg-type]
    fit = family.gamma
    request = Request(
        model=fit.substitution_model,
        site_class=None,
        fixed_lengths=True,
        independent=True,
        threads=family.threads,
    )
    rows = pl.concat(smooth(alignment, fit.tree, request, Progress()).frames()).drop_nulls("rate")
    statistics = np.array(_core.structure(family.compute, exchangeable(rows), draws, seed))
    return simulated("permutation", NULLS["permutation"], statistics, seed)


def curvatures(family: Family, fitted: Fitted) -> Array:
    """Each site's observed information about its rate, or 0 where that is negative."""
    rates = np.maximum(fitted.rates, 1e-6)
    _, slope, bend = family.curves(fitted.fit.tree, fitted.fit.numbers).at(rates).reshape(-1, 3).T
    found: Array = np.maximum(slope - bend, 0) / rates**2 * (fitted.rates > 0)
    return found


def _statistic(method: str, family: Family, recipe: Recipe, fitted: Fitted) -> float:
    if method == "cox":
        # Structure shows as a good fit with few terms, so their number must count against it.
        cost = recipe.penalty() / 2 * len(fitted.terms)
        return fitted.fit.log_likelihood - cost - family.gamma.log_likelihood
    if method == "lrt":
        return 2 * (fitted.fit.log_likelihood - family.equal.log_likelihood)
    # The quadratic form of the coefficients, less their part along the constant, is one of sites.
    weights, sums = curvatures(family, fitted), fitted.rates
    if recipe.log and len(fitted.terms) < family.sites - 1:
        weights, sums = weights * sums**2, np.log(sums)
    return float(weights @ (sums - weights @ sums / (weights.sum() or 1)) ** 2)


def likelihood_test(
    method: str,
    family: Family,
    recipe: Recipe,
    fitted: Fitted,
    draws: int,
    seed: int,
    progress: bool | None,
) -> ProfileTest:
    observed = _statistic(method, family, recipe, fitted)
    # With a term for nearly every site, the chi-square law fails even for terms fixed beforehand.
    if (
        method != "cox"
        and isinstance(recipe.terms, tuple)
        and 4 * len(recipe.terms) <= family.sites
    ):
        return chi_square(method, NULLS[method], observed, len(recipe.terms))
    null = family.gamma if method == "cox" else family.equal
    categories = _core.gamma_rates(null.numbers.alpha, null.numbers.categories)

    def replicate(rng: np.random.Generator) -> float:
        drawn = family.simulated(null, rng.choice(categories, family.sites), seed_from(rng))
        return _statistic(method, drawn, recipe, fit_terms(drawn, recipe))

    found = replicates(replicate, draws, seed, family.threads, progress)
    return simulated(method, NULLS[method], np.array([observed, *found]), seed)
