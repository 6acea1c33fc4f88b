"""Estimates and errors, against a plain reference and against known truths."""

import multiprocessing
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import ratescape as rs
from ratescape import _core
from reference.pairwise import Pairs
from scipy import optimize, stats
from validation import claims

CHAIN = rs.Autoregressive(1.2, 0.7)


def ragged(sites, seed=1):
    """Two classes, three exposures, holes and three chromosomes."""
    random = np.random.default_rng(seed)
    kind, exposure = random.integers(2, size=sites), random.choice([0.3, 1, 1.7], sites)
    means = rs.simulate_rates(sites, CHAIN, rng=seed) * exposure * (0.6 + kind)
    index = np.arange(sites)
    columns = {"chrom": index * 3 // sites, "position": index % (sites // 3) + 1}
    table = pl.DataFrame(
        {**columns, "kind": kind, "exposure": exposure, "count": random.poisson(means)}
    )
    return table.filter(random.random(sites) < 0.8)


def parameters(fit):
    """The means of the classes, xi and rho, and their rows in the table."""
    table = fit.table().with_row_index()
    means = table.filter(pl.col("parameter").str.starts_with("mu_"))["index"].to_list() or [0]
    rows = [*means, *range(1, fit.lags + 2)]
    return table["estimate"].to_numpy()[rows], rows


@pytest.mark.parametrize("continuous", [False, True])
def test_reaches_the_summit_of_the_plain_likelihood(continuous):
    table = ragged(1500)
    if continuous:
        table = table.with_columns(pl.col("exposure") * np.linspace(0.8, 1.2, len(table)))
    fit, pairs = rs.fit(table, lags=3, site_class="kind"), Pairs(table, 3)
    found, _ = parameters(fit)
    assert fit.log_likelihood == pytest.approx(pairs.terms(found).sum(), abs=1e-7)
    assert np.abs(pairs.scores(found).sum(0)).max() < 0.01
    assert fit.pairs.tolist() == np.bincount(pairs.lag)[1:].tolist()
    assert fit.mu == pytest.approx(found[table["kind"]].mean())


def test_errors_are_the_plain_sandwich():
    table = ragged(27_000)
    pairs = Pairs(table, 2)
    fits = [rs.fit(table, lags=2, site_class="kind", variance=v) for v in ("truncated", "adaptive")]
    found, rows = parameters(fits[0])
    bread = np.linalg.inv(pairs.curvature(found))
    truncated, adaptive = (fit.cov[np.ix_(rows, rows)] for fit in fits)
    np.testing.assert_allclose(
        truncated, bread @ pairs.truncated(found) @ bread, rtol=2e-3, atol=1e-7
    )
    filling = pairs.cosine(found, int(fits[1].degrees_of_freedom))
    # Blocks blur the highest cosines, and the fit adds a little for their bias.
    np.testing.assert_allclose(adaptive.diagonal(), (bread @ filling @ bread).diagonal(), rtol=0.15)
    penalty = 2 * np.trace(bread @ filling)
    assert fits[1].clic + 2 * fits[1].log_likelihood == pytest.approx(penalty, rel=0.15)


def test_independence_is_scipys_negative_binomial():
    counts = rs.simulate_counts(2000, rs.Independent(0.7), mu=40, rng=2)["count"].to_numpy()
    fit = rs.fit(counts, lags=0)
    plain = stats.nbinom.logpmf(counts, fit.alpha, 1 / (1 + fit.xi * fit.mu)).sum()
    assert (fit.mu, fit.log_likelihood) == pytest.approx((counts.mean(), plain))
    assert fit.table()["se"][0] == pytest.approx(np.sqrt(fit.mu * (1 + fit.xi * fit.mu) / 2000))


def test_is_never_below_the_benchmarks_baseline():
    baseline = runpy.run_path(str(Path(__file__).parents[1] / "benches/baseline.py"))["fit"]
    assert claims.shortfall(baseline, 150) < 1e-6


def test_is_never_below_an_outside_baseline(external):
    baseline = runpy.run_path(str(external("reference/baseline.py")))["fit"]
    assert claims.shortfall(baseline, 150) < 1e-6


@pytest.mark.parametrize("mu", [0.05, 3, 3000])
def test_recovers_the_truth(mu):
    sites = 30_000 if mu > 10 else 1_000_000
    table = rs.fit(rs.simulate_counts(sites, CHAIN, mu=mu, rng=3), lags=3).table()
    distance = (table["estimate"] - np.array([mu, 1.2, 0.7, 0.49, 0.343])) / table["se"]
    assert distance.abs().max() < 3.5
    assert (table["se"] / table["estimate"]).max() < 0.1


def test_counts_of_a_million():
    counts = rs.simulate_counts(400, rs.Autoregressive(0.01, 0.9), mu=6e5, rng=1)["count"]
    fit = rs.fit(counts.scatter(7, 10**6), lags=2)
    assert fit.converged
    assert fit.rho[0] > 0.5


def test_rounding_long_continuous_exposure_barely_matters():
    random = np.random.default_rng(4)
    exposure = random.uniform(0.2, 2, 150_000)
    rates = rs.simulate_rates(len(exposure), CHAIN, rng=4)
    table = pl.DataFrame({"exposure": exposure, "count": random.poisson(0.5 * rates * exposure)})
    # Sites times lags decides whether exposure is rounded. The second fit has the same pairs.
    exact = rs.fit(table.with_columns(position=pl.row_index() + 1), lags=1)
    rounded = rs.fit(table.with_columns(position=(pl.row_index() + 1) * 10), lags=10)
    assert rounded.log_likelihood != exact.log_likelihood
    assert (rounded.mu, rounded.xi, rounded.rho[9]) == pytest.approx(
        (exact.mu, exact.xi, exact.rho[0]), abs=3e-3
    )


@pytest.mark.parametrize("pattern", ["codon", "exposure"])
def test_declared_means_leave_no_correlation(pattern):
    sites, random = 60_000, np.random.default_rng(5)
    runs = np.repeat(random.choice([0.15, 1], sites // 50), 50)
    means = np.tile([0.8, 0.44, 2], sites // 3) if pattern == "codon" else runs
    counts = random.poisson(means * rs.simulate_rates(sites, rs.Independent(0.5), rng=5))
    assert rs.fit(counts, lags=3).rho[2] > 0.25
    if pattern == "codon":
        fit = rs.fit(counts, lags=3, site_class="codon")
        assert fit.table()["estimate"][-3:].to_list() == pytest.approx([0.8, 0.44, 2], rel=0.04)
    else:
        fit = rs.fit({"count": counts, "exposure": runs}, lags=3)
    assert (fit.rho < 2.5 * fit.table()["se"][2:5].to_numpy()).all()
    assert fit.xi == pytest.approx(0.5, abs=0.04)
    assert fit.p_correlation > 0.01


@pytest.mark.parametrize(
    ("family", "process", "own"),
    [("exponential", CHAIN, [1, 0.7]), ("linear", rs.MovingSum(1.26, 0.73, 7), [0.73, 7])],
)
def test_clic_picks_the_true_family(family, process, own):
    table = rs.simulate_counts(300_000, process, mu=0.7, rng=6)
    fits = {
        name: rs.fit(table, lags=12, correlation=name) for name in ("free", "exponential", "linear")
    }
    assert min(fits, key=lambda name: fits[name].clic) == family
    assert max(fits, key=lambda name: fits[name].log_likelihood) == "free"
    assert fits[family].table()["estimate"][-2:].to_list() == pytest.approx(own, abs=0.03)
    assert fits[family].process.correlation(np.arange(1, 13)) == pytest.approx(fits[family].rho)


@pytest.mark.parametrize("seed", range(12))
def test_families_find_their_best_mode(seed):
    process = [CHAIN, rs.Independent(1), rs.MovingSum(1, 0.4, 12)][seed % 3]
    table = rs.simulate_counts(300, process, mu=0.8, rng=seed).select("count")
    pairs, lags = Pairs(table, 8), np.arange(1, 9)
    shapes = {
        "exponential": [decay**lags for decay in (0.2, 0.5, 0.7, 0.85, 0.95, 1)],
        "linear": [np.maximum(1 - lags / (reach + 1), 0) for reach in lags],
    }
    for family, candidates in shapes.items():
        found = rs.fit(table, lags=8, correlation=family).log_likelihood
        for shape in candidates:
            best = optimize.minimize(
                lambda x, shape=shape: -pairs.terms(np.r_[x[:2], x[2] * shape]).sum(),
                [0.8, 1, 0.5],
                bounds=[(0.01, 9), (0.01, 9), (0, 1)],
            )
            assert found > -best.fun - 1e-6


@pytest.mark.parametrize(
    ("sites", "process", "lags"),
    [
        (9, CHAIN, 0),
        (120, CHAIN, 12),
        (50_000, CHAIN, 30),
        (50_000, rs.MovingSum(1, 0.9, 70), 120),
        (100_000, rs.Autoregressive(1, 0.998), 240),
    ],
)
def test_automatic_lags(sites, process, lags):
    table = rs.simulate_counts(sites, process, mu=1, rng=7)
    fit = rs.fit(table.lazy())
    assert fit.lags == len(fit.rho) == lags
    assert fit.table().equals(rs.fit(table, lags=lags).table())
    if lags:
        assert fit.p_correlation == rs.fit(table, lags=min(lags, 30)).p_correlation


def test_a_negative_truncated_variance_gives_way_to_the_adaptive():
    table = rs.simulate_counts(604, rs.Independent(1), mu=0.5, rng=0)
    with pytest.warns(rs.FitWarning, match="negative variance"):
        fit = rs.fit(table, lags=60, variance="truncated")
    assert fit.variance == "adaptive"
    assert fit.table().equals(rs.fit(table, lags=60).table())


def test_scattered_sites_do_not_shrink_the_errors_of_a_dense_stretch():
    dense = rs.simulate_counts(1000, CHAIN, mu=1, rng=8).select("position", "count")
    scattered = pl.DataFrame({"position": np.arange(2, 3000) * 1000, "count": 1}, dense.schema)
    alone, together = (rs.fit(table, lags=5) for table in (dense, pl.concat([dense, scattered])))
    assert together.mu == alone.mu
    assert together.table()["se"][0] == pytest.approx(alone.table()["se"][0], rel=0.25)


@pytest.mark.parametrize("mu", [0.4, 30])
def test_threads_and_kernels_change_nothing(mu, monkeypatch):
    table = rs.simulate_counts(700_000, CHAIN, mu=mu, rng=9)
    expected = rs.fit(table, lags=9, threads=1).table()
    assert rs.fit(table, lags=9, threads=3).table().equals(expected)
    for kernel in _core.kernels():
        monkeypatch.setenv("RATESCAPE_KERNEL", kernel)
        assert rs.fit(table, lags=9).table().equals(expected)


def fitted_xi(counts):
    return rs.fit(counts, lags=4, threads=2).xi


def test_works_from_threads_and_spawned_processes():
    counts = rs.simulate_counts(200_000, CHAIN, mu=1, rng=1)["count"].to_numpy()
    expected = fitted_xi(counts)
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(fitted_xi, [counts] * 6)) == [expected] * 6
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply_async(fitted_xi, [counts]).get(60) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_works_in_a_forked_process():
    counts = rs.simulate_counts(200_000, CHAIN, mu=1, rng=1)["count"].to_numpy()
    expected = fitted_xi(counts)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fitted_xi, [counts]).get(60) == expected
