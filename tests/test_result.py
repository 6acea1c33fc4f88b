import dataclasses
import pickle

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
import ratescape as rs


@pytest.fixture(scope="module")
def fit(nd5):
    return rs.fit(nd5(2), lags=27)


def test_table(fit):
    table = fit.table()
    assert table.columns == ["parameter", "estimate", "se", "lower", "upper"]
    assert table["parameter"].to_list() == ["mu", "xi", *(f"rho_{lag}" for lag in range(1, 28))]
    assert table["estimate"].to_list() == [fit.mu, 1 / fit.alpha, *fit.rho]
    np.testing.assert_allclose(table["se"] ** 2, fit.cov.diagonal())
    assert np.linalg.eigvalsh(fit.cov).min() > -1e-12
    gamma = dataclasses.replace(fit, _shape=None).table()
    assert (gamma["lower"] * gamma["upper"])[:2].to_list() == pytest.approx([fit.mu**2, fit.xi**2])
    assert ((table["lower"] <= gamma["lower"]) & (table["upper"] >= gamma["upper"])).all()
    assert (table["lower"][2:].min(), table["upper"][2:].max()) == (0, 1)


def test_confidence_level(fit, nd5):
    narrow = rs.fit(nd5(2), lags=27, confidence_level=0.5).table()
    assert narrow.equals(fit.table(confidence_level=0.5))
    assert (narrow["upper"] < fit.table()["upper"])[:2].all()


def test_is_immutable_and_picklable(fit):
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.table().equals(fit.table())
    assert (copy.process, copy.version) == (fit.process, rs.__version__)
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.lags = 3
    for array in (fit.rho, fit.cov, copy.rho):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_prints_every_row(fit):
    assert "604 sites" in repr(fit)
    assert repr(fit).count("rho_") == fit._repr_html_().count("rho_") == 27


def test_labels_stay_text(nd5):
    table = pl.read_csv(nd5(2), separator="\t").with_columns(
        kind=pl.Series(["<b>", "\x1b[2J"] * 302)
    )
    fit = rs.fit(table, lags=1, site_class="kind")
    assert "mu_&lt;b&gt;" in fit._repr_html_()
    assert "\x1b" not in repr(fit)


def test_its_process_simulates_data_like_the_fitted():
    fit = rs.fit(rs.simulate_counts(500_000, rs.Autoregressive(1.3, 0.8), mu=1, rng=1))
    again = rs.fit(rs.simulate_counts(500_000, fit.process, mu=fit.mu, rng=2))
    assert (again.mu, again.xi) == pytest.approx((fit.mu, fit.xi), rel=0.03)
    np.testing.assert_allclose(again.rho, 0.8 ** np.arange(1, 31), atol=0.04)


def test_plot(fit, nd5):
    _, ax = plt.subplots()
    assert fit.plot(ax) is ax
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), fit.rho)
    assert "No correlation" in rs.fit(nd5(3), lags=3).plot().texts[0].get_text()
    with pytest.raises(rs.InputError, match="lags=0"):
        rs.fit(nd5(2), lags=0).plot()
    plt.close("all")
