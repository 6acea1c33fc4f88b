"""Whether two families with corresponding columns share a profile of rates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import polars as pl

from ratescape import _core, options
from ratescape.arrays import Array
from ratescape.errors import InputError
from ratescape.forks import fork_safe
from ratescape.options import Rng, seed_from
from ratescape.profiles import significance
from ratescape.profiles.bases import BasisName
from ratescape.profiles.family import Family
from ratescape.profiles.search import Fitted, Recipe, fit_terms
from ratescape.profiles.significance import ProfileTest
from ratescape.report import profiles as plots
from ratescape.report import text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NULL = "the two families have the same relative rates"
#: The shares of sites with unrelated rates that the test of scattered change tries.
_CHANGED = np.array([0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85, 1])
#: The shapes that the rates' gamma is chosen among, and the edges of its bins.
_SHAPES, _EDGES = np.geomspace(0.05, 20, 25), np.linspace(0, 1, 65) ** 3 * 60
_GRID = np.linspace(0, 1, 129)[1::2] ** 3 * 60


class _Posteriors(NamedTuple):
    """Of each site's rate, on the grid, under the gamma that fits best if rates are shared."""

    shared: Array
    #: Each family's posterior mean rates.
    rates: Array
    #: How much likelier each site is with two unrelated rates than with one.
    ratios: Array
    #: The root of twice the gain in log-likelihood from letting a share of the sites differ.
    scattered: float

    @classmethod
    def of(cls, families: Sequence[Family]) -> "_Posteriors":
        from scipy import special

        def on_grid(family: Family) -> Array:
            of_site, values = family.curves(family.gamma.tree, family.gamma.numbers, 1).on_grid(
                _GRID
            )
            values = values.reshape(-1, len(_GRID))
            found: Array = np.exp(np.maximum(values - values.max(1, keepdims=True), -200))[of_site]
            return found

        likelihoods = np.array([on_grid(family) for family in families])
        priors = -np.diff(special.gammaincc(_SHAPES, np.outer(_EDGES, _SHAPES)), axis=0)
        alone, both = likelihoods @ priors, likelihoods.prod(0) @ priors
        # The shape is fitted to both families, since one with few changes says little of it.
        fits = np.array(
            [np.log((1 - share) * both + share * alone.prod(0)).sum(0) for share in _CHANGED]
        )
        best = fits[0].argmax()
        return cls(
            likelihoods.prod(0) * priors[:, best] / both[:, best, None],
            likelihoods @ (priors[:, best] * _GRID) / alone[..., best],
            alone[..., best].prod(0) / both[:, best],
            math.sqrt(2 * (fits.max() - fits[0, best])),
        )

    def differences(self, seen: Any) -> Array:
        found: Array = np.log(self.rates[0] / self.rates[1])[seen]
        found -= found.mean()
        found /= found.std() or 1
        return found


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProfileComparison(text.Reported):
    """A test of whether two families share their relative rates, and where they do not.

    Attributes
    ----------
    p_value
        For there being no difference.
    test
        Its statistic and null distribution.
    p_scattered, p_regional
        For the bootstrap, the p-values of its two parts alone: some sites changed anywhere, and
        some stretch changed as a whole. Otherwise None.
    seed, version
        How it was made.
    """

    test: ProfileTest
    p_scattered: float | None
    p_regional: float | None
    version: str = field(default=_core.__version__)
    _table: pl.DataFrame
    _regions: pl.DataFrame | None

    @property
    def p_value(self) -> float:
        return self.test.p_value

    @property
    def seed(self) -> int | None:
        return self.test.seed

    def table(self) -> pl.DataFrame:
        """Each site's `position`, its `first` and `second` rates, and their `log_ratio`.

        For the bootstrap they are posterior means, null where a family has fewer than two
        sequences, and `log_bayes_factor` is the evidence that they are unrelated.
        """
        return self._table.clone()

    def regions(self) -> pl.DataFrame:
        """The stretches that differ: `start`, `end`, which family is `faster`, and a `p_value`."""
        if self._regions is None:
            raise InputError("regions come from method='bootstrap'")
        return self._regions.clone()

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        labels: Sequence[str] = ("first", "second"),
        regions: Any = None,
    ) -> "Axes":
        """Draws both families' rates, and marks `regions` or else those that differ."""
        return plots.two_profiles(
            self._table, labels, self._regions if regions is None else regions, ax
        )

    def _report(self) -> text.Report:
        report = self.test._report()
        if self._regions is None:
            return report
        parts = f"p: {self.p_scattered:.3g} for scattered change, {self.p_regional:.3g} regional"
        return report._replace(
            facts=[*report.facts, parts, f"Regions that differ: {self._regions.height}"]
        )


@fork_safe
def compare_profiles(
    first: Any,
    second: Any,
    *,
    trees: Sequence[Any] | None = None,
    model: str | None = None,
    method: Literal["bootstrap", "wald", "lrt"] = "bootstrap",
    basis: BasisName = "haar",
    terms: Sequence[int] | None = None,
    n_resamples: int = 199,
    level: float = 0.05,
    mask: Any = None,
    first_position: int = 1,
    rng: Rng = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> ProfileComparison:
    """Tests whether two alignments, whose columns correspond, have the same relative rates.

    Parameters
    ----------
    first, second, trees
        The alignments, and a topology for each. Without one, it is searched for.
    model, mask, first_position, threads, progress
        As in `fit_tree`. Each family has its own lengths and parameters.
    method
        "bootstrap" simulates both families from shared rates. "wald" is the paper's equation 10,
        and "lrt" its likelihood-ratio twin; they need `terms`.
    basis, terms
        For those two: a list of terms that was fixed before the data were seen.
    n_resamples, rng
        The number of simulations, and their seed.
    level
        The chance of calling any region where there is none.

    Examples
    --------
    >>> import ratescape as rs
    >>> tree, rates = "((a:0.3,b:0.3):0.2,c:0.4,d:0.4);", [0.2] * 64 + [1.8] * 64
    >>> first = rs.simulate_alignment(tree, 128, rates, model="LG", rng=1)
    >>> second = rs.simulate_alignment(tree, 128, rates[::-1], model="LG", rng=2)
    >>> rs.compare_profiles(first, second, n_resamples=19, rng=1).p_value
    0.05
    """
    options.one_of("method", method, ("bootstrap", "wald", "lrt"))
    if trees is not None and not (isinstance(trees, list | tuple) and len(trees) == 2):
        raise InputError("trees must be a pair, with a tree or None for each alignment")
    if (terms is None) != (method == "bootstrap") or (
        terms is not None and (np.ndim(terms) != 1 or not len(terms))
    ):
        raise InputError("terms is a list of the terms to compare, and goes with 'wald' or 'lrt'")
    families = []
    for name, alignment, tree in zip(
        ("first", "second"), (first, second), trees or (None, None), strict=True
    ):
        try:
            families.append(
                Family.read(alignment, tree, model, threads, mask, None, first_position)
            )
        except InputError as error:
            raise InputError(f"in the {name} family: {error}") from None
    if families[0].sites != families[1].sites:
        raise InputError(
            f"the families have {families[0].sites:,} and {families[1].sites:,} columns, which "
            "must correspond; align them together, and then part them"
        )
    if families[0].model.protein != families[1].model.protein:
        raise InputError("one family is of DNA and the other of protein")
    if terms is not None:
        return _with_terms(
            method, families, Recipe.checked(basis, families[0].sites, terms, "heuristic", None)
        )
    draws = options.whole_number("n_resamples", n_resamples, 1, 1_000_000)
    level = options.real_number("level", level, 0, 0.5)
    return _bootstrap(
        families
        if model and "+G" in model.upper()
        else [replace(each, categories=4) for each in families],
        draws,
        level,
        seed_from(rng),
        progress,
    )


def _rates_table(family: Family, rates: Array) -> pl.DataFrame:
    table = pl.DataFrame(
        {"position": family.positions, "first": rates[0], "second": rates[1]}, nan_to_null=True
    )
    return table.with_columns(
        log_ratio=pl.when(pl.col("first") * pl.col("second") > 0).then(
            (pl.col("first") / pl.col("second")).log()
        )
    )


def _bootstrap(
    families: list[Family], draws: int, level: float, seed: int, progress: bool | None
) -> ProfileComparison:
    observed, present = (
        _Posteriors.of(families),
        np.array([each.counts[1] > 0 for each in families]),
    )
    if (seen := present.all(0)).sum() < 2:
        raise InputError("fewer than two columns have two sequences in both families")
    below = np.cumsum(observed.shared, 1)

    def replicate(rng: np.random.Generator) -> tuple[float, Array]:
        rates = _GRID[(below[:, :-1] < rng.random((len(below), 1))).sum(1)]
        found = _Posteriors.of(
            [each.simulated(each.gamma, rates, seed_from(rng)) for each in families]
        )
        return found.scattered, found.differences(seen)

    rows = [
        (observed.scattered, observed.differences(seen)),
        *significance.replicates(replicate, draws, seed, families[0].threads, progress),
    ]
    scattered, positions = np.array([row[0] for row in rows]), families[0].positions[seen]
    scans, found = _core.replicate_regions(
        families[0].compute, np.array([row[1] for row in rows]), positions, level
    )
    # Too short an alignment has no windows to scan.
    parts = np.array([scattered, np.maximum(scans, -1e3)])
    scaled = (parts - parts.mean(1, keepdims=True)) / np.maximum(parts.std(1, keepdims=True), 0.25)
    p_scattered, p_regional = (float(np.mean(part >= part[0] - 1e-9)) for part in parts)
    schema = {"start": pl.Int64, "end": pl.Int64, "faster": pl.String, "p_value": pl.Float64}
    regions = [
        (positions[start] - 1, positions[end - 1], "first" if higher else "second", p)
        for start, end, higher, p in found
    ]
    table = _rates_table(families[0], np.where(present, observed.rates, np.nan))
    return ProfileComparison(
        test=significance.simulated("bootstrap", _NULL, scaled.max(0), seed),
        p_scattered=p_scattered,
        p_regional=p_regional,
        _table=table.with_columns(
            log_bayes_factor=pl.when(pl.Series(np.asarray(seen))).then(
                pl.Series(np.log(observed.ratios))
            )
        ),
        _regions=pl.DataFrame(regions, schema, orient="row"),
    )


def _with_terms(method: str, families: list[Family], recipe: Recipe) -> ProfileComparison:
    fits = [fit_terms(family, recipe) for family in families]
    terms = fits[0].terms
    if 4 * len(terms) > families[0].sites:
        raise InputError("the chi-square law needs at least four sites for each term")
    statistic = (_wald if method == "wald" else _likelihood_ratio)(families, fits, recipe)
    return ProfileComparison(
        test=significance.chi_square(method, _NULL, statistic, len(terms)),
        p_scattered=None,
        p_regional=None,
        _table=_rates_table(families[0], np.array([fit.rates for fit in fits])),
        _regions=None,
    )


def _wald(families: list[Family], fits: list[Fitted], recipe: Recipe) -> float:
    functions = recipe.basis.matrix(fits[0].terms)
    functions -= functions.mean(1, keepdims=True)
    design, covariance = np.vstack([np.ones(recipe.basis.sites), functions]), 0
    for family, fit in zip(families, fits, strict=True):
        # The coefficients are those of rates over their mean, which the constant's carries.
        slopes = np.column_stack([-fit.coefficients, np.eye(len(functions))])
        information = design * significance.curvatures(family, fit) @ design.T
        covariance += slopes @ np.linalg.inv(information + 1e-8 * np.eye(len(design))) @ slopes.T
    difference = fits[0].coefficients - fits[1].coefficients
    return float(difference @ np.linalg.solve(covariance, difference))


def _likelihood_ratio(families: list[Family], fits: list[Fitted], recipe: Recipe) -> float:
    """Each tree keeps its proportions, and has a length of its own under both hypotheses."""
    from scipy import optimize

    curves = [
        family.curves(fit.fit.tree, fit.fit.numbers)
        for family, fit in zip(families, fits, strict=True)
    ]

    def best(*scaled: tuple[_core.Curves, float]) -> float:
        return recipe.basis.kernel.solve(families[0].compute, scaled, [fits[0].terms], False, 1e-6)[
            0
        ][2]

    def loss(shift: float) -> float:
        return -best((curves[0], 1), (curves[1], math.exp(shift)))

    shared = optimize.fminbound(
        loss,
        -3,
        3,
        xtol=1e-3,
    )
    return 2 * (best((curves[0], 1)) + best((curves[1], 1)) + loss(float(shared)))
