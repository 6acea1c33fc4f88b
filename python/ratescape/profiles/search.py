"""Choosing a profile's terms, and fitting them together with the tree's lengths."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ratescape import _core, options
from ratescape.arrays import Array
from ratescape.errors import InputError
from ratescape.phylo.fitting import TreeFit
from ratescape.profiles.bases import BASES, Basis
from ratescape.profiles.family import Family

SEARCHES = ("heuristic", "forward", "backward", "reversible-jump")
#: Up to so many sites, a search visits every number of terms. Beyond, it visits so many
#: numbers in geometric steps, and then looks more closely around the best.
_EVERY, _STEPS, _CLEAR_RISE = 128, 24, 30
#: Forward selection fits so many of the candidates, where there are more sites than that.
_CANDIDATES = 16
#: The log-likelihood to within which a model on the path, and the last one, is fitted.
_ROUGH, _EXACT = 1e-2, 1e-6
_MOST_ROUNDS = 30


@dataclass(frozen=True)
class Recipe:
    """The options of a profile, checked."""

    basis: Basis
    #: A criterion, "all", a number of terms to choose, or the terms themselves.
    terms: str | int | tuple[int, ...]
    search: str
    log: bool

    @classmethod
    def checked(cls, basis: str, sites: int, terms: Any, search: str, link: str | None) -> "Recipe":
        options.one_of("basis", basis, BASES)
        options.one_of("search", search, SEARCHES)
        jumps, functions = search == "reversible-jump", Basis(basis, sites)
        link = link or ("log" if jumps else "identity")
        options.one_of("link", link, ("log",) if jumps else ("identity", "log"))
        if isinstance(terms, str):
            options.one_of("terms, unless numbers,", terms, ("aic", "bic", "all"))
        elif np.ndim(terms) == 0:
            count = options.whole_number("terms", terms, 0, sites - 1)
            terms = "all" if count == sites - 1 else count or ()
        else:
            terms = tuple(
                dict.fromkeys(
                    options.whole_number("each term", each, 1, sites - 1) for each in terms
                )
            )
        if (
            not isinstance(terms, str)
            and (terms if isinstance(terms, int) else len(terms)) > functions.most
        ):
            raise InputError(
                f"a model of {sites:,} sites has at most {functions.most} cosines, or 'all'"
            )
        if jumps and (terms != "aic" or basis == "fourier"):
            raise InputError(
                "the reversible-jump search takes no terms, and needs an orthonormal basis"
            )
        if search == "backward" and functions.most < sites - 1:
            raise InputError(
                f"backward elimination of cosines takes at most {functions.most + 1} sites"
            )
        return cls(functions, terms, search, link == "log")

    def penalty(self) -> float:
        """What each term must add to twice the log-likelihood."""
        return math.log(self.basis.sites) if self.terms == "bic" else 2


class Step(NamedTuple):
    """A model, fitted on the lengths of equal rates."""

    terms: Sequence[int]
    rates: Array
    coefficients: Array
    value: float
    converged: bool


class Fitted(NamedTuple):
    terms: Sequence[int]
    #: With mean 1, and whether each is at the cap.
    rates: Array
    capped: Any
    #: Those of the terms, for rates of that mean.
    coefficients: Array
    #: The exact fit at these rates.
    fit: TreeFit
    #: The number of terms and the log-likelihood of each model that was visited.
    path: list[tuple[int, float]]
    converged: bool


def solve(
    family: Family,
    curves: _core.Curves,
    recipe: Recipe,
    sets: Sequence[Sequence[int]],
    tolerance: float = _ROUGH,
) -> list[Step]:
    """A model with every term is solved site by site, which no basis changes."""
    basis = recipe.basis
    partial = [terms for terms in sets if len(terms) < basis.sites - 1]
    solved = iter(basis.kernel.solve(family.compute, [(curves, 1)], partial, recipe.log, tolerance))

    def unrestricted(terms: Sequence[int]) -> Step:
        rates = curves.unrestricted()
        coefficients = np.append(rates.mean(), basis.coefficients(rates)[np.array(terms) - 1])
        return Step(terms, rates, coefficients, float(curves.at(rates)[::3].sum()), True)

    return [
        Step(terms, *next(solved)) if len(terms) < basis.sites - 1 else unrestricted(terms)
        for terms in sets
    ]


def _profile_of_counts(family: Family) -> Array:
    counts, exposures = family.counts
    expected = exposures * counts.sum() / exposures.sum()
    found: Array = 1 + (counts - expected) / (expected.mean() or 1)
    return found


def _by_size(coefficients: Array) -> list[int]:
    # Rounding must not order terms that are tied, as those of small counts often are.
    order: list[int] = (np.argsort(-np.abs(coefficients).round(9), kind="stable") + 1).tolist()
    return order


def _sizes(basis: Basis) -> list[int]:
    if basis.sites <= _EVERY:
        return list(range(basis.most + 1))
    return [0, *np.unique(np.geomspace(1, basis.most, _STEPS).round().astype(int)).tolist()]


def _loss(recipe: Recipe, size: int, value: float) -> float:
    return recipe.penalty() * size - 2 * value


def _heuristic(
    family: Family, curves: _core.Curves, recipe: Recipe
) -> tuple[Sequence[int], dict[int, float]]:
    """The paper's: terms in the order of their size in the profile of parsimony counts."""
    order = _by_size(recipe.basis.coefficients(_profile_of_counts(family)))
    path: dict[int, float] = {}

    def visit(sizes: list[int]) -> int:
        # A few at a time, since each model's rates are returned.
        for start in range(0, len(sizes), 32):
            sets = [order[:size] for size in sizes[start : start + 32] if size not in path]
            path.update(
                (len(step.terms), step.value) for step in solve(family, curves, recipe, sets)
            )
        return min(sorted(path), key=lambda size: _loss(recipe, size, path[size]))

    if isinstance(recipe.terms, int):
        return order[: recipe.terms], path
    sizes = _sizes(recipe.basis)
    if recipe.basis.sites <= _EVERY:
        return order[: visit(sizes)], path
    # The largest models cost the most, and are left out once the criterion is clearly rising.
    for start in range(0, len(sizes), 2):
        best, last = visit(sizes[start : start + 2]), sizes[start]
        rise = _loss(recipe, last, path[last]) - _loss(recipe, best, path[best])
        if best < last and rise > _CLEAR_RISE + 2 * math.sqrt(last):
            break
    ratio = recipe.basis.most ** (1 / (_STEPS - 1))
    near = np.linspace(best / ratio, min(best * ratio, recipe.basis.most), 11).round().astype(int)
    return order[: visit(np.unique(near).tolist())], path


def _forward(
    family: Family, curves: _core.Curves, recipe: Recipe
) -> tuple[Sequence[int], dict[int, float]]:
    """Adds the best term, or on a long alignment the best few, for as long as that pays."""
    basis, target = recipe.basis, _profile_of_counts(family)
    (here,) = solve(family, curves, recipe, [[]])
    path, most = {0: here.value}, recipe.terms if isinstance(recipe.terms, int) else basis.most
    while len(here.terms) < most:
        batch = min(1 + len(here.terms) // 8 * (basis.sites > _EVERY), most - len(here.terms))
        held = set(here.terms)
        rest = [
            term
            for term in _by_size(basis.coefficients(target - here.rates / here.rates.mean()))
            if term not in held
        ]
        rest = rest if basis.sites <= _EVERY else rest[: _CANDIDATES * batch]
        sets = [[*here.terms, *rest[at : at + batch]] for at in range(0, len(rest), batch)]
        best = min(
            solve(family, curves, recipe, sets),
            key=lambda step: _loss(recipe, len(step.terms), step.value),
        )
        path[len(best.terms)] = best.value
        if isinstance(recipe.terms, str) and _loss(recipe, len(best.terms), best.value) >= _loss(
            recipe, len(held), here.value
        ):
            break
        here = best
    return here.terms, path


def _backward(
    family: Family, curves: _core.Curves, recipe: Recipe
) -> tuple[Sequence[int], dict[int, float]]:
    """Drops the smallest coefficients and refits, all the way down, and keeps the best model."""
    fewest = recipe.terms if isinstance(recipe.terms, int) else 0
    (here,) = solve(family, curves, recipe, [range(1, recipe.basis.sites)])
    best, path = here, {len(here.terms): here.value}
    for size in sorted(
        {fewest, *(size for size in _sizes(recipe.basis)[:-1] if size > fewest)}, reverse=True
    ):
        kept = [here.terms[rank - 1] for rank in _by_size(here.coefficients[1:])[:size]]
        (here,) = solve(family, curves, recipe, [kept])
        path[size] = here.value
        if fewest or _loss(recipe, size, here.value) <= _loss(recipe, len(best.terms), best.value):
            best = here
    return best.terms, path


def fit_terms(family: Family, recipe: Recipe) -> Fitted:
    """Chooses the terms on the lengths of equal rates, and then fits both in turn."""
    start, sites = family.equal, family.sites
    curves, tree = family.curves(start.tree, start.numbers), start.tree
    terms: Sequence[int] = recipe.terms if isinstance(recipe.terms, tuple) else range(1, sites)
    path: dict[int, float] = {}
    if not isinstance(recipe.terms, tuple) and recipe.terms != "all":
        searches = {"heuristic": _heuristic, "forward": _forward, "backward": _backward}
        terms, path = searches[recipe.search](family, curves, recipe)
    if not len(terms) or not start.tree.length:
        return Fitted(
            (),
            np.ones(sites),
            np.zeros(sites, bool),
            np.zeros(0),
            start,
            sorted(path.items()),
            start.converged,
        )
    before, fit = -math.inf, start
    for _ in range(_MOST_ROUNDS):
        (step,) = solve(family, curves, recipe, [terms], _EXACT)
        if settled := step.value < before + 1e-3:
            break
        before, fit = step.value, family.fit(tree, family.model, step.rates)
        # Left free, the total would drift, and take the cap with it.
        tree = replace(fit.tree, lengths=fit.tree.lengths * start.tree.length / fit.tree.length)
        curves = family.curves(tree, fit.numbers)
    # The barrier leaves a rate of 0 a hair above it.
    mean = step.rates.mean()
    rates = np.where(step.rates < 1e-6 * (not recipe.log), 0, step.rates)
    rates /= rates.mean()
    exact = family.fit(replace(tree, lengths=tree.lengths * mean), fit.estimates, rates, held=True)
    coefficients = step.coefficients[1:] / (1 if recipe.log and len(terms) < sites - 1 else mean)
    capped = step.rates > _core.Curves.CAP * 0.999
    return Fitted(
        terms, rates, capped, coefficients, exact, sorted(path.items()), settled and step.converged
    )


def sample_terms(family: Family, recipe: Recipe, sweeps: int, seed: int) -> tuple[Fitted, Array]:
    """The reversible-jump search: the posterior mean profile, and each term's probability."""
    start = family.gamma
    curves, count = family.curves(start.tree, start.numbers), recipe.basis.most
    rates, terms, trace = recipe.basis.kernel.jump(family.compute, curves, count, sweeps, seed)
    (coefficients, included), (sizes, values) = terms.reshape(-1, 2).T, trace.reshape(-1, 2).T
    rates = rates / rates.mean()
    fit = family.fit(start.tree, family.model, rates)
    path = [(int(size), float(values[sizes == size].max())) for size in np.unique(sizes)]
    return Fitted(
        range(1, count + 1), rates, rates > _core.Curves.CAP, coefficients, fit, path, fit.converged
    ), included
