import numpy as np
import pytest
import ratescape as rs
from ratescape.simulate.processes import Mixture
from scipy import stats

PROCESSES = [
    rs.Independent(1.26),
    rs.MovingSquares(5),
    rs.MovingSum(1.26, 0.73, 27),
    rs.Autoregressive(0.4, 0.8),
    Mixture(2.0, ((3, 0.3), (10, 0.2)), ((0.6, 0.4),)),
]


@pytest.mark.parametrize("process", PROCESSES, ids=repr)
def test_rates_have_the_stated_margin_and_correlation(process):
    rates = rs.simulate_rates(2_000_000, process, rng=1)
    assert (
        stats.kstest(rates[::100], stats.gamma(1 / process.xi, scale=process.xi).cdf).pvalue > 1e-3
    )
    for lag in (1, 2, 5, 6, 27, 28):
        found = np.corrcoef(rates[:-lag], rates[lag:])[0, 1]
        assert found == pytest.approx(process.correlation(lag), abs=0.012)


@pytest.mark.parametrize("process", PROCESSES, ids=repr)
def test_the_first_site_is_like_the_rest(process):
    first = [rs.simulate_rates(1, process, rng=seed)[0] for seed in range(3000)]
    assert stats.kstest(first, stats.gamma(1 / process.xi, scale=process.xi).cdf).pvalue > 1e-3


def test_stated_correlations():
    assert rs.MovingSquares(2).xi == 2 / 3
    assert rs.MovingSquares(2).correlation([0, 1, -2, 3]) == pytest.approx([1, 2 / 3, 1 / 3, 0])
    assert rs.MovingSum(1, 0.7, 27).correlation([0, 27, 28]) == pytest.approx([1, 0.7 / 28, 0])


@pytest.mark.parametrize("mu", [0.7, 15])
def test_autoregressive_pairs_follow_the_fitted_law(mu):
    counts = rs.simulate_counts(2_000_000, rs.Autoregressive(0.5, 0.6), mu=mu, rng=2)["count"]
    first, second = counts.to_numpy().reshape(-1, 20)[:, :2].T
    seen = np.histogram2d(first, second, np.arange(202) - 0.5)[0]
    expected = len(first) * np.exp(rs.logpmf(*np.ogrid[:201, :201], mu=mu, xi=0.5, rho=0.6))
    common = expected > 10
    assert (
        stats.chi2.sf(((seen - expected) ** 2)[common] @ (1 / expected[common]), common.sum())
        > 1e-3
    )


def test_ends_of_the_ranges():
    assert (rs.simulate_rates(50, rs.Autoregressive(0, 0.5)) == 1).all()
    assert len(set(rs.simulate_rates(50, rs.Autoregressive(1, 1)))) == 1
    assert rs.simulate_counts(50, rs.Independent(1), mu=0)["count"].sum() == 0
    for process in (rs.Independent(1000), rs.Autoregressive(1000, 0.5), rs.MovingSum(1000, 1, 9)):
        table = rs.simulate_counts(2_000_000, process, mu=1, rng=3)
        assert table["rate"].min() >= 0
        assert table["count"].mean() == pytest.approx(1, abs=0.15)


def test_a_seed_fixes_the_draws():
    def draw(rng, sites=70_000, **options):
        return rs.simulate_counts(sites, PROCESSES[4], mu=2, rng=rng, **options)

    assert draw(5, threads=1).equals(draw(5, threads=3))
    assert draw(5, 100).equals(draw(5).head(100))
    assert not draw(5).equals(draw(6))
    assert not draw(None).equals(draw(None))
    generator = np.random.default_rng(1)
    assert draw(generator).equals(draw(np.random.default_rng(1)))
    assert not draw(generator).equals(draw(np.random.default_rng(1)))
    np.testing.assert_array_equal(draw(5)["rate"], rs.simulate_rates(70_000, PROCESSES[4], rng=5))


def test_draws_are_those_of_this_version():
    # A sampler that changes in an update changes users' simulations: note it in the changelog.
    assert rs.simulate_counts(6, PROCESSES[4], mu=20, rng=1)["count"].to_list() == [
        21,
        2,
        3,
        0,
        16,
        16,
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rs.Independent(-1), "xi"),
        (lambda: rs.Autoregressive(1, 1.5), "rho"),
        (lambda: rs.MovingSum(1, float("nan"), 3), "rho_max"),
        (lambda: rs.MovingSquares(2.5), "lags"),
        (lambda: rs.Independent(1).correlation(0.5), "whole number"),
        (lambda: rs.simulate_rates(0, PROCESSES[0]), "sites"),
        (lambda: rs.simulate_rates(10**12, PROCESSES[0]), "sites"),
        (lambda: rs.simulate_rates(5, 1.26), "rate process"),
        (lambda: rs.simulate_rates(5, PROCESSES[0], rng=-1), "rng"),
        (lambda: rs.simulate_counts(5, PROCESSES[0], mu=-1), "mu"),
    ],
)
def test_refuses_bad_options(call, message):
    with pytest.raises(rs.InputError, match=message):
        call()
