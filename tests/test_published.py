"""Real data: the example of Deng & Moore (2009), and SARS-CoV-2."""

import numpy as np
import pytest
import ratescape as rs

TABLE_2 = [
    *(0.73, 0.45, 0.66, 0.81, 0.47, 0.42, 0.67, 0.47, 0.25, 0.35, 0.43, 0.45, 0.33, 0.14),
    *(0.42, 0.42, 0.27, 0.41, 0.44, 0.20, 0.26, 0.42, 0.35, 0.11, 0.37, 0.14, 0.08),
]


def test_nd5_with_independent_rates(nd5):
    fit = rs.fit(nd5(2), lags=0)
    assert (round(fit.mu, 5), round(fit.xi, 4)) == (0.44205, 1.2394)
    assert round(fit.log_likelihood, 3) == -536.416
    assert fit.table()["se"].round_sig_figs(3).to_list() == [0.0337, 0.288]
    assert fit.clic == pytest.approx(-2 * fit.log_likelihood + 4)
    assert (fit.rho.shape, fit.reach, fit.variance) == ((0,), 0, "classical")


def test_nd5_with_27_lags(nd5):
    fit = rs.fit(nd5(2), lags=27)
    assert (round(fit.mu, 5), round(fit.xi, 4)) == (0.43550, 1.2911)
    assert fit.rho[:4].round(3).tolist() == [0.742, 0.423, 0.586, 0.827]
    assert round(fit.log_likelihood, 3) == -27900.154
    assert np.abs(fit.rho - TABLE_2).max() < 0.09
    assert fit.converged
    assert fit.p_correlation < 1e-6


def test_nd5_with_the_papers_variance(nd5):
    table = rs.fit(nd5(2), lags=27, variance="truncated").table()
    assert table["se"][:3].round(3).to_list() == [0.108, 0.448, 0.109]


def test_nd5_third_positions_are_underdispersed(nd5):
    fit = rs.fit(nd5(3), lags=5)
    assert (fit.xi, fit.alpha, fit.reach, fit.process) == (0, np.inf, 0, rs.Independent(0))
    assert fit.table()["estimate"][2:].null_count() == 5
    assert 0 < fit.table()["upper"][1] < 0.3
    assert "xi is 0" in fit.notes[0]


def test_sars2_spike(external):
    fit = rs.fit(external("data/counts/sars2_spike_aa_counts.tsv"), lags=2)
    assert (round(fit.mu, 2), round(fit.xi, 4)) == (319.92, 1.7485)
    assert fit.rho.round(4).tolist() == [0.1907, 0.1283]
    assert round(fit.log_likelihood, 3) == -33732.599


def test_sars2_genome_under_the_defaults(external):
    fit = rs.fit(external("data/counts/sars2_genome_nt_counts.tsv"))
    assert fit.converged
    assert fit.sites == 29_023
    assert fit.table()["se"].min() > 0
