"""Simulated count tables, and the check that a scan's row is the fit of its sites."""

import warnings

import numpy as np
import polars as pl
import pytest
import ratescape as rs


def genome(sites=6000, mu=1.0, seed=1, *, chroms=("chr1", "chr2", "chr10"), missing=0.1):
    """With holes, nulls, one long gap, and columns for classes, exposure and genes."""
    random, index = np.random.default_rng(seed), np.arange(sites)
    length = sites // len(chroms)
    table = rs.simulate_counts(sites, rs.Autoregressive(1.2, 0.7), mu=mu, rng=seed).select(
        chrom=pl.Series(chroms).gather(np.minimum(index // length, len(chroms) - 1)),
        position=index - np.minimum(index // length, len(chroms) - 1) * length + 1,
        count=pl.when(pl.Series(random.random(sites) >= missing / 2)).then("count"),
        kind=pl.Series(["x", "y", "z"]).gather(
            random.integers(2, size=sites) + (index > sites - 99)
        ),
        depth=random.uniform(0.5, 2, sites),
        gene=index // 450,
    )
    gap = (index > length // 3) & (index < length // 3 + 700 * (missing > 0))
    return table.filter((random.random(sites) >= missing / 2) & ~gap)


def within(table, row):
    inside = pl.col("position").is_between(row["start"] + 1, row["end"])
    return table.filter(inside & (pl.col("chrom") == row["chrom"]) if "chrom" in table else inside)


def assert_is_fit(row, sites, **options):
    """Two optimisers reach the same maximum, so they agree to the digits that they converge to."""
    try:
        with warnings.catch_warnings(action="ignore", category=rs.FitWarning):
            fit = rs.fit(sites, **{"lags": 5, **options})
    except rs.InputError:
        assert row["status"] in ("no_sites", "too_few_sites")
        assert row["mu"] is None
        return
    assert row["sites"] == fit.sites
    assert row["log_likelihood"] == pytest.approx(fit.log_likelihood, abs=1e-6, rel=0)
    for name in ("autocorrelation", "p_correlation"):
        assert np.array(row[name], float) == pytest.approx(
            getattr(fit, name), rel=1e-6, nan_ok=True
        )
    for name, estimate, se, _, _ in fit.table().rows():
        assert row[name] == (estimate and pytest.approx(estimate, abs=1e-4)), name
        assert row[f"{name}_se"] == (se and pytest.approx(se, rel=1e-3, abs=1e-6)), name
