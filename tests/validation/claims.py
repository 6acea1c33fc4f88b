"""Each function measures one claim. The tests call them with few replicates, `run.py` with many."""

import itertools

import numpy as np
import ratescape as rs
from reference import exact

ND5_LIKE = rs.MovingSum(1.26, 0.73, 27)

#: The process, mu, sites and lags of each setting, and the least coverage that it may have.
COVERAGE = {
    "Table 1 A": ((rs.MovingSquares(2), 0.7, 600, 2), 0.92),
    "Like ND5": ((ND5_LIKE, 0.444, 604, 27), 0.88),
    "Too few lags": ((rs.Autoregressive(1, 0.95), 0.7, 5000, 2), 0.92),
    "Large counts": ((rs.Autoregressive(1.7, 0.3), 300, 1273, 2), 0.92),
    "Long": ((rs.Autoregressive(1, 0.8), 0.44, 300_000, 5), 0.92),
}


def fits(process, mu, sites, lags, replicates, **options):
    for seed in range(replicates):
        counts = rs.simulate_counts(sites, process, mu=mu, rng=seed, threads=1)["count"]
        yield rs.fit(counts, lags=lags, threads=1, **options)


def logpmf_error(cases):
    """The largest error against 60 digits, relative where the value is above 1 in size."""
    random = np.random.default_rng(0)
    ends = itertools.product([0, 10_000], [0, 1, 10_000], [1e-4, 1e4], [0, 1e-9, 100], [0, 1])

    def draw():
        mu, xi = 10 ** random.uniform(-4, 4), 10 ** random.uniform(-8, 2)
        rho = random.choice([random.random(), 1 - 10 ** random.uniform(-10, 0), 1])
        # Likely counts give small values, where the absolute error is what shows.
        likely = random.poisson(mu * random.gamma(1 / xi, xi), 2)
        n, m = np.minimum(
            likely if random.random() < 0.5 else 10 ** random.uniform(-1, 4, 2), 10_000
        )
        return int(n), int(m), mu, xi, rho

    points = [*ends, *(draw() for _ in range(cases))]
    n, m, mu, xi, rho = np.transpose(points)
    expected = np.array([exact.logpmf(*point) for point in points])
    found = rs.logpmf(n, m, mu=mu, xi=xi, rho=rho)
    return np.max(np.abs(found - expected) / np.maximum(np.abs(expected), 1))


def shortfall(baseline, inputs):
    """The most by which our log-likelihood falls below a baseline's, on random inputs."""
    random, worst = np.random.default_rng(1), -np.inf
    for seed in range(inputs):
        xi, lags = 10 ** random.uniform(-2, 0.5), int(random.integers(1, 12))
        processes = [
            rs.Independent(xi),
            rs.Autoregressive(xi, random.random()),
            rs.MovingSum(xi, random.random(), 9),
        ]
        sites, mu = int(10 ** random.uniform(1.8, 3.5)), 10 ** random.uniform(-1.3, 0.6)
        counts = rs.simulate_counts(sites, processes[seed % 3], mu=mu, rng=seed)["count"].to_numpy()
        if 0 < counts.max() < 60:
            with np.errstate(all="ignore"):
                theirs = baseline(counts, lags)[2]
            worst = max(worst, theirs - rs.fit(counts, lags=lags).log_likelihood)
    return worst


def coverage(process, mu, sites, lags, replicates):
    """The share of 95% intervals that hold the truth, for mu, xi and each rho. A null misses."""
    truth = np.r_[mu, process.xi, process.correlation(np.arange(1, lags + 1))]
    hits = []
    for fit in fits(process, mu, sites, lags, replicates):
        estimate, se, lower, upper = fit.table().drop("parameter").to_numpy().T
        assert fit.converged
        assert (se[~np.isnan(estimate)] > 0).all()
        hits.append((lower <= truth) & (truth <= upper))
    return np.mean(hits, axis=0)


def reach_found(reach, replicates):
    """The share of fits of 20,000 sites at 15 lags whose `reach` is the true one."""
    process = rs.MovingSquares(reach) if reach else rs.Independent(2 / 3)
    return np.mean([fit.reach == reach for fit in fits(process, 0.7, 20_000, 15, replicates)])


def implied_error(process, lags, replicates, mu=0.444, sites=604):
    """The mean error of mu under `Fit.process`, over the true error."""

    def error(process, mu):
        distances = np.arange(1, sites)
        inflation = 1 + 2 * process.correlation(distances) @ (1 - distances / sites)
        return np.sqrt((mu + process.xi * mu**2 * inflation) / sites)

    implied = [error(fit.process, fit.mu) for fit in fits(process, mu, sites, lags, replicates)]
    return np.mean(implied) / error(process, mu)


def rejections(sites, lags, replicates):
    """The share of fits to independent rates with `p_correlation` below 0.05."""
    found = fits(rs.Independent(1.26), 0.444, sites, lags, replicates)
    return np.mean([fit.p_correlation < 0.05 for fit in found])


def tail_rates(mu, windows, levels=(0.05, 1e-3, 1e-4)):
    """How often the p-values of independent 1,000-site windows fall below each level, over it."""
    found = []
    for seed in range(windows // 20_000):
        counts = rs.simulate_counts(20_000_000, rs.Independent(1.26), mu=mu, rng=seed)["count"]
        found.append(rs.scan(counts, window=1000)["p_correlation"].to_numpy())
    return {level: np.mean(np.concatenate(found) < level) / level for level in levels}


def scan_against_fit(windows, **options):
    """The largest gaps between rows and fits: in log-likelihood, and in interior estimates."""
    gaps = np.zeros(2)
    processes = [rs.Independent(0.3), ND5_LIKE, rs.Autoregressive(1, 0.6)]
    for seed, (process, mu, sites) in enumerate(
        itertools.product(processes, [0.05, 0.44, 5], [100, 1000])
    ):
        counts = rs.simulate_counts(sites * windows, process, mu=mu, rng=seed)["count"]
        for row in rs.scan(counts, window=sites, log_likelihood=True, **options).rows(named=True):
            fit = rs.fit(counts[row["start"] : row["end"]], lags=5, **options)
            assert fit.converged
            assert row["status"] != "not_converged"
            names = ["mu", "xi", *(f"rho_{lag}" for lag in range(1, 6))]
            apart = np.array([row[name] for name in names], float) - [fit.mu, fit.xi, *fit.rho]
            interior = np.abs(apart).max() if row["status"] == "ok" else 0
            gaps = np.maximum(gaps, [abs(row["log_likelihood"] - fit.log_likelihood), interior])
    return gaps
