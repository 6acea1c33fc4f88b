"""Rates that follow no gamma, and proteins that follow no LG."""

import re
from dataclasses import replace

import numpy as np
import pytest
import ratescape as rs
from scipy import optimize, stats
from trees import random_tree
from validation import misfit


def interval(fit, name="xi"):
    return next(row[3:] for row in fit.table().rows() if row[0] == name)


def said(fit):
    """The gain, mu and xi of the note."""
    found = re.search(
        r"by ([\d,.]+) in log-likelihood. .*mu is (\S+) and xi is (\S+);", fit.notes[-1]
    )
    return [float(each.replace(",", "")) for each in found.groups()]


def test_invariant_sites_give_the_zero_inflated_negative_binomial():
    rng = np.random.default_rng(2)
    counts = rng.poisson(4 * rng.gamma(3, 1 / 3, 4000) * (rng.random(4000) < 0.7))
    fit = rs.fit(counts, lags=0)

    def loss(at):
        mean, alpha, share = at
        moving = (1 - share) * stats.nbinom.pmf(counts, alpha, alpha / (alpha + mean))
        return -np.log(moving + share * (counts == 0)).sum()

    best = optimize.minimize(loss, [4, 3, 0.3], method="Nelder-Mead")
    (mean, alpha, share), (gain, mu, xi) = best.x, said(fit)
    # The law of the fit has one parameter more.
    assert -0.1 < gain - (-best.fun - fit.log_likelihood) < 2
    assert [mu, xi] == pytest.approx([mean * (1 - share), (1 + 1 / alpha) / (1 - share) - 1], 0.02)
    assert interval(fit)[0] < (1 + 1 / 3) / 0.7 - 1 < fit.xi < interval(fit)[1]


@pytest.mark.parametrize("mu", [2, 300, 20_000])
def test_lognormal_counts_with_exposure_and_classes(mu):
    rng = np.random.default_rng(3)
    exposure, rates = rng.uniform(0.5, 1, 9000), rng.lognormal(-0.2, 0.4**0.5, 9000)
    means = mu * np.resize([1, 0.5, 1.5], 9000) * exposure
    table = rs.simulate_counts(9000, rs.Independent(0), mu=1, rng=1)
    table = table.with_columns(count=rng.poisson(means * rates), exposure=exposure)
    fit = rs.fit(table, lags=0, site_class="codon")
    assert said(fit)[1:] == pytest.approx([mu, np.expm1(0.4)], rel=0.15)
    assert fit.xi + 2 * fit.cov[1, 1] ** 0.5 < rates.var() / rates.mean() ** 2 < interval(fit)[1]
    assert interval(fit, "mu_2")[0] < mu / 2 * rates[1::3].mean() < interval(fit, "mu_2")[1]


def test_gamma_rates_mostly_keep_their_own_intervals():
    draws = (rs.simulate_counts(2000, rs.Independent(1), mu=3, rng=seed) for seed in range(200))
    assert 0.05 < np.mean([bool(rs.fit(each, lags=0).notes) for each in draws]) < 0.25


@pytest.mark.parametrize("kind", ["lognormal rates", "30% invariant sites"])
def test_the_interval_of_an_alignments_xi_covers_the_true_variance(kind):
    draws = (misfit.drawn(kind, 0.7, seed) for seed in range(20))
    ends = np.array(
        [interval(rs.fit_alignment(*data, **options, lags=2)) for data, options, *_ in draws]
    )
    assert np.mean((ends[:, 0] < 1) & (ends[:, 1] > 1)) >= 0.7


@pytest.mark.parametrize(("truth", "used"), [("mtREV", "mtREV"), ("LG", "LG")])
def test_proteins_get_another_matrix_if_it_fits_far_better(truth, used):
    alignment = rs.simulate_alignment(misfit.TREE, 300, rs.Independent(1), model=truth, rng=1)
    fit = rs.fit_alignment(alignment, misfit.TREE, lags=1)
    assert (fit.model, any("far better" in note for note in fit.notes)) == (used, used != "LG")
    assert rs.fit_alignment(alignment, misfit.TREE, model="LG", lags=1).model == "LG"


def test_the_interval_of_rho_covers_the_moments_where_the_gamma_is_far_off():
    rng = np.random.default_rng(1)
    rates, _, rho = misfit.true_rates("30% invariant sites", 0.7, rng)
    fit = rs.fit(rng.poisson(300 * rates), lags=2)
    assert interval(fit, "rho_1")[0] < rho < fit.rho[0] / 1.5


@pytest.mark.parametrize("gappy", [False, True])
def test_the_interval_of_an_alignments_rho_reaches_past_the_gammas_bias(gappy):
    rng, sites = np.random.default_rng(1), 60_000
    rates = rs.simulate_rates(sites, rs.Autoregressive(0.4, 0.7), rng=rng)
    rates *= (rng.random(sites) < 0.7) / 0.7
    alignment = rs.simulate_alignment(misfit.TREE, sites, rates, model="JC", rng=1)
    letters = alignment.letters.copy()
    letters[3:, gappy & (np.arange(sites) % 200 < 100)] = ord("-")
    fit = rs.fit_alignment(replace(alignment, letters=letters), misfit.TREE, model="JC", lags=2)
    for lag in (1, 2):
        truth = np.corrcoef(rates[lag:], rates[:-lag])[0, 1]
        assert fit.rho[lag - 1] + 2 * fit.cov[lag + 1, lag + 1] ** 0.5 < truth
        assert truth < interval(fit, f"rho_{lag}")[1] < truth + 0.05


def test_fixed_lengths_do_not_sway_the_choice_of_matrix():
    tree = random_tree(12, 1, 1)
    alignment = rs.simulate_alignment(tree, 300, rs.Independent(3), model="LG", rng=1)
    assert rs.fit_alignment(alignment, tree, fixed_lengths=True, lags=0).model == "LG"


def test_a_table_warns_of_another_matrix():
    alignment = rs.simulate_alignment(misfit.TREE, 300, rs.Independent(1), model="mtREV", rng=1)
    with pytest.warns(rs.FitWarning, match="mtREV fits far better"):
        rs.site_rates(alignment, misfit.TREE)


@pytest.mark.parametrize("share", [0.03, 0.01, 0.001])
@pytest.mark.parametrize("seed", range(3))
def test_a_few_equally_fast_sites_among_invariant_ones(share, seed):
    counts = np.random.default_rng(seed).poisson(500 * (np.arange(5000) < 5000 * share))
    fit = rs.fit(counts, lags=0)
    assert said(fit)[2] == pytest.approx(1 / share - 1, rel=0.05)
    assert interval(fit)[0] < 1 / share - 1
