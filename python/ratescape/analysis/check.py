"""Whether alignments simulated from the fit look like the real one."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ratescape import executors, options
from ratescape.analysis.twins import Twins
from ratescape.arrays import Array
from ratescape.phylo.lengths import shape, with_weights
from ratescape.phylo.parsimony import parsimony
from ratescape.progress import Progress

DRAWS = 199
#: The most bars of the histogram, and the most lags, that are compared.
_BINS, _LAGS = 16, 30


class Check(NamedTuple):
    """Two summaries of the parsimony counts, in the data and in simulations of the fit."""

    #: `statistic` is "sites", for those with `first` to `last` changes, or "correlation", for that
    #: of the counts at lag `first`. Then come the `observed` value, and the `expected` one with the
    #: `lower` and `upper` ends of 95% of the simulations.
    table: pl.DataFrame
    #: The share of the simulations whose worst miss of the expected values is as bad as the data's.
    p_sites: float
    p_correlation: float


def check_fit(twins: Twins, seed: int, bar: Progress) -> Check:
    sample = twins.prepared.sample
    tree, lags = shape(with_weights(twins.tree)), min(twins.fit.lags, _LAGS)
    # Evenly spaced in the root of the count, on which scale its noise is even.
    top = np.quantile(sample.counts, 0.995, method="higher") + 1
    edges = np.unique((np.linspace(0, top**0.5, _BINS + 1) ** 2).round().astype(np.int64))[:-1]
    present = np.zeros(twins.places[-1] + 1)
    present[twins.places] = 1
    pairs = np.array([present[lag:] @ present[:-lag] for lag in range(1, lags + 1)])

    def summaries(counts: np.ndarray) -> Array:
        totals = [np.bincount(sample.classes, each) for each in (counts, sample.exposures)]
        means = totals[0][sample.classes] / totals[1][sample.classes]
        residuals = np.zeros(len(present))
        residuals[twins.places] = counts - sample.exposures * means
        products = [residuals[lag:] @ residuals[:-lag] for lag in range(1, lags + 1)]
        variance = residuals @ residuals / len(counts) or 1
        sites = np.bincount(np.searchsorted(edges, counts, "right") - 1, minlength=len(edges))
        return np.append(sites, products / np.maximum(pairs, 1) / variance)

    def replicate(rng: np.random.Generator) -> Array:
        rates = twins.rates(twins.fit.process, rng)
        # mu was fitted to these very data, so chance in the mean rate must not widen the bands.
        letters = twins.letters(rates / (rates.mean() or 1), rng)
        return summaries(parsimony(options.compute(1), letters, sample.protein, tree)[0])

    drawn = executors.replicates(replicate, DRAWS, seed, twins.threads, bar, "Checking the fit")
    rows = np.array([summaries(sample.counts), *drawn])
    spread = np.where(rows.std(0) > 0, rows.std(0), 1)
    parts = np.split(np.abs(rows - rows.mean(0)) / spread, [len(edges)], 1)
    p_sites, p_correlation = (
        float(np.mean(part.max(1, initial=0) >= part[0].max(initial=0))) for part in parts
    )
    table = {
        "statistic": ["sites"] * len(edges) + ["correlation"] * lags,
        "first": [*edges.tolist(), *range(1, lags + 1)],
        "last": [*(edges[1:] - 1).tolist(), None, *range(1, lags + 1)],
        "observed": rows[0],
        "expected": rows[1:].mean(0),
        **dict(zip(("lower", "upper"), np.quantile(rows[1:], [0.025, 0.975], 0), strict=True)),
    }
    return Check(pl.DataFrame(table), p_sites, p_correlation)
