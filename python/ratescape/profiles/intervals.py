"""The paper's posterior intervals for each site's rate, under a flat prior on rates of mean 1."""

import math
from dataclasses import replace

import numpy as np

from ratescape import _core
from ratescape.arrays import Array
from ratescape.options import seed_from
from ratescape.phylo.lengths import shape
from ratescape.profiles.family import Family
from ratescape.profiles.search import Fitted, Recipe

#: The most branches that one sweep of the chain updates, and the most rates that it keeps.
_BRANCHES, MAX_SAVED = 12, 200_000_000


def direct(family: Family, shares: Array) -> Array:
    """Those quantiles of each site, by rows, on the lengths of the gamma's fit.

    A flat prior on rates with a fixed sum is that of independent exponentials, given their sum. So
    a site's posterior is its likelihood times exp(-lambda r), at the lambda that gives that sum.
    """
    from scipy import optimize

    fit = family.gamma
    top = min(family.sites, 50)
    edges = np.linspace(0, 1, 401) ** 2 * top
    rates = (edges[1:] + edges[:-1]) / 2
    of_site, values = family.curves(fit.tree, fit.numbers).on_grid(rates)
    values = values.reshape(-1, len(rates))
    masses, sites = (
        np.exp(values - values.max(1, keepdims=True)) * np.diff(edges) + 1e-300,
        np.bincount(of_site),
    )

    def excess(tilt: float) -> float:
        prior = np.exp(-tilt * rates)
        return float(sites @ (masses @ (prior * rates) / (masses @ prior))) - family.sites

    steepest = 600 / top
    bracketed = excess(-steepest) > 0 > excess(steepest)
    tilt = optimize.brentq(excess, -steepest, steepest, xtol=1e-6) if bracketed else 1.0
    below = np.cumsum(masses * np.exp(-tilt * rates), 1)
    found = np.array([np.interp(shares * row[-1], np.append([0], row), edges) for row in below])
    quantiles: Array = found[of_site].T
    return quantiles


def chain(family: Family, recipe: Recipe, fitted: Fitted, sweeps: int, seed: int) -> Array:
    """The rates after each sweep of a chain over them and the tree's lengths.

    The rates take many steps on the table of a fixed tree, and the exact likelihood then accepts
    or refuses them together (Christen & Fox 2005). A tenth as many sweeps go before.
    """
    rng, fit, compute = np.random.default_rng(seed), fitted.fit, family.compute
    curves, kernel = family.curves(fit.tree, fit.numbers), recipe.basis.kernel
    functions = (
        [kernel.function(term) for term in fitted.terms]
        if len(fitted.terms) < family.sites - 1
        else []
    )
    # The paper's own cosines do not add up to 0, and a step must keep the mean.
    functions = [(start, values - values.mean()) for start, values in functions]
    updates = 2 * len(functions) or 4 * family.sites
    rates, lengths = 0.9 * fitted.rates + 0.1, np.maximum(fit.tree.lengths, 1e-4)
    free = np.flatnonzero(np.arange(len(lengths)) != (1 if len(lengths) == 2 else -1))
    steps = 2.5 * np.sqrt((lengths + 1 / family.sites) / family.sites)

    def exact(patterns: _core.Patterns, lengths: Array) -> float:
        return float(
            patterns.log_likelihoods(
                compute, shape(replace(fit.tree, lengths=lengths)), fit.numbers
            ).sum()
        )

    patterns = _core.Patterns(family.letters, family.model.protein, rates)
    value, saved = exact(patterns, lengths), np.empty((sweeps, family.sites))
    for sweep in range(-math.ceil(sweeps / 10), sweeps):
        for _ in range(2):
            scale = lengths.sum() / fit.tree.length
            moved, change = curves.walk(functions, rates, scale, updates, seed_from(rng))
            tried = _core.Patterns(family.letters, family.model.protein, moved)
            if math.log(rng.random()) < (there := exact(tried, lengths)) - value - change:
                rates, patterns, value = moved, tried, there
        for branch in rng.permutation(free)[:_BRANCHES]:
            moved = lengths.copy()
            moved[branch] += steps[branch] * rng.uniform(-1, 1)
            if (
                0 < moved[branch] < 100
                and math.log(rng.random()) < (there := exact(patterns, moved)) - value
            ):
                lengths, value = moved, there
        saved[max(sweep, 0)] = rates
    return saved


def effective_sizes(draws: Array) -> Array:
    """Of each column, by Geyer's initial positive sequence."""
    count = len(draws)
    spectrum = np.abs(np.fft.rfft(draws - draws.mean(0), 2 * count, 0)) ** 2
    covariances = np.fft.irfft(spectrum, axis=0)[: count // 2 * 2]
    pairs = covariances[::2] + covariances[1::2]
    total = 2 * (pairs * np.cumprod(pairs > 0, 0)).sum(0) - covariances[0]
    sizes: Array = np.divide(
        count * covariances[0], total, np.ones(draws.shape[1]), where=total > 0
    )
    return np.minimum(sizes, count)
