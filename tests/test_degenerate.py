"""Data that identify little, and options out of range."""

import warnings

import numpy as np
import polars as pl
import pytest
import ratescape as rs

COUNTS = rs.simulate_counts(600, rs.MovingSquares(2), mu=1, rng=1)["count"]


@pytest.mark.parametrize(
    "options", [{}, {"lags": 0}, {"correlation": "linear"}, {"variance": "truncated"}]
)
def test_no_substitutions(options):
    fit = rs.fit(np.zeros(100, int), **options)
    assert fit.table().row(0) == ("mu", 0, 0, 0, pytest.approx(-np.log(0.025) / 100))
    assert fit.table()["estimate"][1:].is_null().all()
    assert (fit.log_likelihood, fit.reach, fit.converged) == (0, 0, True)
    assert "no substitutions" in repr(fit)


def test_a_class_with_no_substitutions():
    table = pl.DataFrame({"count": COUNTS * (np.arange(600) % 3 > 0)})
    fit = rs.fit(table, lags=3, site_class="codon")
    without = rs.fit(
        table.with_columns(position=pl.row_index() + 1).filter(pl.col("position") % 3 != 1),
        lags=3,
        site_class="codon",
    )
    assert fit.table().row(-3)[:2] == ("mu_1", 0)
    assert "mu_1" not in without.table()["parameter"]
    assert fit.mu == pytest.approx(without.mu * 2 / 3, rel=0.02)


def test_one_substitution_leaves_xi_wide_open():
    fit = rs.fit(np.arange(600) == 300, lags=5)
    assert fit.xi == 0
    assert fit.table()["upper"][1] > 10


@pytest.mark.parametrize("counts", [8 * (np.arange(1001) == 500), np.ones(100)])
def test_the_error_of_a_mean_does_not_collapse(counts):
    assert rs.fit(counts, lags=5).table()["se"][0] > 0.6 * rs.fit(counts, lags=0).table()["se"][0]


def test_a_lag_with_no_pairs_is_null():
    table = pl.DataFrame({"position": np.arange(1, 601) * 3, "count": COUNTS})
    fit, packed = rs.fit(table, lags=7), rs.fit(COUNTS, lags=2)
    assert np.isnan(fit.rho).tolist() == [True, True, False, True, True, False, True]
    assert fit.rho[[2, 5]] == pytest.approx(packed.rho, abs=1e-5)
    assert fit.p_correlation == pytest.approx(packed.p_correlation, rel=1e-6)
    assert fit.table().null_count().row(0) == (0, 5, 5, 5, 5)


def test_with_no_pairs_at_all_sites_are_fitted_alone():
    fit = rs.fit({"position": np.arange(1, 601) * 100, "count": COUNTS}, lags=4)
    assert fit.table()[:2].equals(rs.fit(COUNTS, lags=0).table())
    assert np.isnan(fit.rho).all()
    assert "No two sites" in fit.notes[0]


def test_warns_when_most_sites_are_in_no_pair():
    positions = np.r_[1:101, np.arange(2, 502) * 100]
    with pytest.warns(rs.FitWarning, match="At least 402 of the 600 sites"):
        rs.fit({"position": positions, "count": COUNTS}, lags=1)


def test_warns_of_too_many_lags():
    with pytest.warns(rs.FitWarning, match="too many for 600 sites") as caught:
        rs.fit(COUNTS, lags=200)
    assert caught[0].filename == __file__


def test_two_parameters_from_one_lag_are_null():
    fit = rs.fit(COUNTS, lags=1, correlation="exponential")
    free = rs.fit(COUNTS, lags=1)
    assert fit.table()["estimate"][-2:].is_null().all()
    assert fit.table()["se"][:3].to_list() == pytest.approx(free.table()["se"].to_list(), rel=1e-3)


def test_tiny_and_odd_tables_never_give_nan_or_a_negative_variance():
    random = np.random.default_rng(0)
    for trial in range(1500):
        sites = int(random.integers(2, 40))
        means = 10 ** random.uniform(-1.5, 3) * random.gamma(10 ** random.uniform(-1, 2), 1, sites)
        table = {
            "count": np.minimum(random.poisson(means), 10**6),
            "position": np.cumsum(random.choice([1, 1, 2, 9], sites)),
            "exposure": 10 ** random.uniform(-2, 2, sites) if trial % 4 == 0 else np.ones(sites),
        }
        with warnings.catch_warnings(action="ignore", category=rs.FitWarning):
            fit = rs.fit(
                table,
                lags=int(random.integers(min(sites, 8))),
                correlation=["free", "exponential", "linear"][trial % 3],
                site_class="codon" if trial % 5 == 0 else None,
                variance="truncated" if trial % 7 == 0 else "adaptive",
            )
        numbers = fit.table().drop("parameter")
        assert fit.converged, trial
        assert np.isfinite([fit.log_likelihood, fit.clic]).all(), trial
        assert not any(column.is_nan().any() or (column < 0).any() for column in numbers), trial
        assert not (numbers["lower"] > numbers["estimate"] + 1e-9).any(), trial
        assert not (numbers["upper"] < numbers["estimate"] - 1e-9).any(), trial
        assert 0 <= fit.process.correlation(1) <= 1


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ([], {}, "no observed sites"),
        ([None, None], {}, "no observed sites"),
        ([3], {}, "only one observed site"),
        ([3, 1, 0], {"lags": 27}, "lags is 27, but the table has only 3 observed sites"),
        (COUNTS, {"lags": -1}, "lags.* from 0 to 1,000"),
        (COUNTS, {"lags": 2.5}, "whole number"),
        (COUNTS, {"lags": True}, "whole number"),
        (COUNTS, {"lags": 10**9}, "from 0 to 1,000"),
        (COUNTS, {"correlation": "ar1"}, "'free', 'exponential', 'linear'"),
        (COUNTS, {"variance": "robust"}, "'adaptive', 'truncated'"),
        (COUNTS, {"confidence_level": 95}, "such as 0.95"),
        (COUNTS, {"threads": 0}, "threads"),
        (COUNTS, {"site_class": "kind"}, "no column 'kind'"),
        (COUNTS, {"exposure": np.ones(600)}, "name of a column"),
    ],
)
def test_says_why_there_is_no_fit(counts, options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.fit(counts, **options)
