"""Fitting a profile of rates to an alignment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
import polars as pl

from ratescape import _core, options
from ratescape.arrays import Array
from ratescape.errors import UNCONVERGED, InputError, warn
from ratescape.forks import fork_safe
from ratescape.options import Rng, seed_from
from ratescape.phylo.alignment import read_only
from ratescape.phylo.tree import Tree
from ratescape.profiles import intervals, significance
from ratescape.profiles.bases import BasisName
from ratescape.profiles.family import Family
from ratescape.profiles.search import Fitted, Recipe, fit_terms, sample_terms
from ratescape.profiles.significance import ProfileTest
from ratescape.progress import Progress
from ratescape.report import profiles as plots
from ratescape.report import text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

N = TypeVar("N", float, pl.Expr)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Profile(text.Reported):
    """Rates along an alignment, as a sum of cosines or wavelets.

    It describes the data. That terms were chosen, or beat a gamma by AIC, is no evidence of
    structure: both happen with independent rates too. `test()` is.

    Attributes
    ----------
    rates
        Of each site, with mean 1.
    terms
        The number of functions in the profile; after a reversible-jump search, its posterior mean.
    log_likelihood, aic, bic
        With the tree's lengths fitted too. A smaller criterion is better.
    tree, model
        With their estimates.
    basis, converged, notes, seed, version
        How the fit was made, and anything to beware of.
    """

    terms: int
    notes: tuple[str, ...]
    seed: int | None
    version: str = field(default=_core.__version__)
    _family: Family
    _recipe: Recipe
    _fitted: Fitted
    #: The posterior probability of each term, if they were sampled.
    _included: Array | None

    @property
    def rates(self) -> Array:
        return read_only(self._fitted.rates, np.float64)

    @property
    def log_likelihood(self) -> float:
        return self._fitted.fit.log_likelihood

    @property
    def aic(self) -> float:
        return self._criterion(2, self.terms, self.log_likelihood)

    @property
    def bic(self) -> float:
        return self._criterion(math.log(self._family.sites), self.terms, self.log_likelihood)

    def _criterion(self, cost: float, terms: N, log_likelihood: N) -> N:
        return (terms + self._family.parameters) * cost - log_likelihood * 2

    @property
    def tree(self) -> Tree:
        return self._fitted.fit.tree

    @property
    def model(self) -> str:
        return self._fitted.fit.model

    @property
    def basis(self) -> str:
        return self._recipe.basis.name

    @property
    def converged(self) -> bool:
        return self._fitted.converged

    def table(self) -> pl.DataFrame:
        """Each site's `position` and `rate`; whether it is `capped`; and whether it is `observed`.

        A capped site is saturated, and has no likeliest rate. One that is not observed has fewer
        than two sequences, and takes its rate from the terms alone.
        """
        flags = {"capped": self._fitted.capped, "observed": self._family.counts[1] > 0}
        return pl.DataFrame({"position": self._family.positions, "rate": self.rates, **flags})

    def coefficients(self) -> pl.DataFrame:
        """Each `term`'s number and `coefficient`, and its `probability` if terms were sampled."""
        columns = {
            "term": np.array(self._fitted.terms, np.int64),
            "coefficient": self._fitted.coefficients,
        }
        return pl.DataFrame(
            columns if self._included is None else {**columns, "probability": self._included}
        )

    @fork_safe
    def path(self) -> pl.DataFrame:
        """The models of the search, beside those of equal rates and of a discrete gamma.

        `model` is "equal", "gamma", "search" or "chosen". The search holds the proportions of the
        tree's lengths, so the chosen model, which fits them, is a little likelier than on it.
        """
        family = self._family
        rows = [
            ("equal", 0, 0, family.equal.log_likelihood),
            ("gamma", None, 1, family.gamma.log_likelihood),
        ]
        rows += [("search", size, size, value) for size, value in self._fitted.path]
        rows += [("chosen", self.terms, self.terms, self.log_likelihood)]
        table = pl.DataFrame(rows, ["model", "terms", "parameters", "log_likelihood"], orient="row")
        own = pl.col("parameters"), pl.col("log_likelihood")
        return table.with_columns(
            parameters=own[0] + family.parameters,
            aic=self._criterion(2, *own),
            bic=self._criterion(math.log(family.sites), *own),
        )

    def intervals(
        self,
        *,
        method: Literal["direct", "mcmc"] = "direct",
        confidence_level: float = 0.95,
        sweeps: int = 2000,
        rng: Rng = None,
    ) -> pl.DataFrame:
        """The paper's posterior intervals: `position`, the `median` rate, `lower` and `upper`.

        Parameters
        ----------
        method
            "direct" integrates the unrestricted model on a fixed tree, whatever this profile's
            terms. "mcmc" samples this profile's own model and the tree's lengths, and adds each
            site's effective sample size, `ess`.
        sweeps, rng
            The length and the seed of the chain.
        """
        options.one_of("method", method, ("direct", "mcmc"))
        level, extra = options.confidence(confidence_level), {}
        shares = np.array([0.5, (1 - level) / 2, (1 + level) / 2])
        if method == "direct":
            quantiles = intervals.direct(self._family, shares)
        elif not self.terms or (self._recipe.log and self.terms < self._family.sites - 1):
            raise InputError("the chain needs a profile with some terms, and the identity link")
        else:
            sweeps = options.whole_number(
                "sweeps", sweeps, 10, intervals.MAX_SAVED // self._family.sites
            )
            draws = intervals.chain(
                self._family, self._recipe, self._fitted, sweeps, seed_from(rng)
            )
            quantiles, extra = (
                np.quantile(draws, shares, 0),
                {"ess": intervals.effective_sizes(draws)},
            )
        columns = dict(zip(("median", "lower", "upper"), quantiles, strict=True))
        return pl.DataFrame({"position": self._family.positions, **columns, **extra})

    @fork_safe
    def test(
        self,
        method: Literal["permutation", "cox", "lrt", "wald"] = "permutation",
        *,
        n_resamples: int | None = None,
        rng: Rng = None,
        progress: bool | None = None,
    ) -> ProfileTest:
        """Tests the profile against a simpler account of the rates.

        Parameters
        ----------
        method
            "permutation" asks whether neighbouring sites are alike at all. "cox" compares the
            profile with the discrete gamma, by simulating that and choosing the terms again. "lrt"
            and "wald" compare it with equal rates, and reject for any variation, ordered or not.
            They use the chi-square law if the terms were given as a list of at most a quarter of
            the sites, and otherwise simulate too.
        n_resamples
            By default 999 permutations, or 199 simulations.
        rng
            A seed or a NumPy `Generator`; by default a fresh seed.
        """
        options.one_of("method", method, significance.NULLS)
        usual, seed = 999 if method == "permutation" else 199, seed_from(rng)
        draws = options.whole_number(
            "n_resamples", usual if n_resamples is None else n_resamples, 1, 10_000_000
        )
        if method == "permutation":
            return significance.permutation(self._family, draws, seed)
        if self._included is not None:
            raise InputError(
                "a reversible-jump profile is no maximum, and has only the permutation test"
            )
        return significance.likelihood_test(
            method, self._family, self._recipe, self._fitted, draws, seed, progress
        )

    def plot(
        self, ax: "Axes | None" = None, *, regions: Any = None, band: pl.DataFrame | None = None
    ) -> "Axes":
        """Draws the profile over a `band` from `intervals()`, and returns the axes.

        `regions` is a table or BED file of stretches to mark, with any `name` that they have.
        """
        band = self.intervals() if band is None else band
        return plots.profile(self.table(), band, f"{self.basis}, {self.terms} terms", regions, ax)

    def plot_path(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the criterion against the number of terms, and returns the axes."""
        return plots.path(self.path(), "bic" if self._recipe.terms == "bic" else "aic", ax)

    def _report(self) -> text.Report:
        facts = [
            f"{self._family.sites:,} sites, {self.terms:,} {self.basis} terms, model {self.model}"
        ]
        return text.Report(
            "Rate profile",
            facts,
            lambda: self.path().filter(pl.col("model") != "search"),
            self.notes,
        )


@fork_safe
def fit_profile(
    alignment: Any,
    tree: Any = None,
    *,
    model: str | None = None,
    basis: BasisName = "haar",
    terms: Literal["aic", "bic", "all"] | int | Sequence[int] = "aic",
    search: Literal["heuristic", "forward", "backward", "reversible-jump"] = "heuristic",
    link: Literal["identity", "log"] | None = None,
    sweeps: int = 2000,
    mask: Any = None,
    reference: str | None = None,
    first_position: int = 1,
    rng: Rng = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Profile:
    """Fits the rates along an alignment as a sum of cosines or wavelets (Morozov et al. 2000).

    Parameters
    ----------
    alignment, tree, model, mask, reference, first_position, threads, progress
        As in `fit_tree`. A `+G` in the model sets only the gamma that the profile is compared with.
    basis
        "cosine" is orthonormal, and "fourier" the paper's own cosines. The rest are the wavelets of
        Haar and Daubechies.
    terms
        "aic" or "bic" chooses them by that criterion. A number chooses so many: 0 is equal rates.
        "all" gives each site a rate of its own. A list names terms, which are numbered from 1, the
        broadest first.
    search
        "heuristic" adds terms in the order of their size in the parsimony counts. "forward" adds
        the best at each step, and "backward" drops the smallest. "reversible-jump" samples them,
        and gives the posterior mean profile.
    link
        Whether the sum is the rate, as by default, or its logarithm, as for "reversible-jump".
    sweeps, rng
        The length and the seed of the reversible-jump chain.

    Examples
    --------
    >>> import ratescape as rs
    >>> tree, rates = "((a:0.3,b:0.3):0.2,c:0.4,d:0.4);", [0.2] * 256 + [1.8] * 256
    >>> alignment = rs.simulate_alignment(tree, 512, rates, model="LG", rng=1)
    >>> profile = rs.fit_profile(alignment, tree, terms=1)
    >>> profile.rates[[0, -1]].round(1), profile.test(rng=1).p_value
    (array([0.2, 1.8]), 0.001)
    """
    bar = Progress()
    bar.begin("Fitting the profile")
    with bar.shown(progress):
        family = Family.read(alignment, tree, model, threads, mask, reference, first_position)
        recipe = Recipe.checked(basis, family.sites, terms, search, link)
        included, seed = None, None
        if search == "reversible-jump":
            seed, sweeps = seed_from(rng), options.whole_number("sweeps", sweeps, 10, 10_000_000)
            fitted, included = sample_terms(family, recipe, sweeps, seed)
        else:
            fitted = fit_terms(family, recipe)
    notes = [
        *family.equal.notes,
        *[UNCONVERGED] * (not fitted.converged),
    ]
    warn(*notes)
    count = len(fitted.terms) if included is None else round(included.sum())
    if capped := np.count_nonzero(fitted.capped):
        notes.append(f"{capped:,} of the sites are saturated, and marked as capped in table().")
    if (
        included is None
        and recipe.terms in ("aic", "bic")
        and count == recipe.basis.most < family.sites - 1
    ):
        notes.append(f"The search stopped at the limit of {count} cosines; wavelets have none.")
    return Profile(
        terms=count,
        notes=tuple(dict.fromkeys(notes)),
        seed=seed,
        _family=family,
        _recipe=recipe,
        _fitted=fitted,
        _included=included,
    )
