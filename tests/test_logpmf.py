import numpy as np
import pytest
import ratescape as rs
from reference import exact
from scipy import stats
from validation import claims


def test_matches_exact_arithmetic_across_its_range():
    assert claims.logpmf_error(250) < 1e-9


@pytest.mark.parametrize(("n", "m"), [(0, 0), (1, 4), (15, 15), (30, 30), (80, 45)])
@pytest.mark.parametrize("rho", [0, 0.3, 1])
def test_is_the_law_of_the_paper(n, m, rho):
    expected = exact.logpmf_of_paper(n, m, 5, 1.26, rho)
    assert rs.logpmf(n, m, mu=5, xi=1.26, rho=rho) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize(
    "case",
    [
        (10**6, 10**6, 1e6, 1e-3, 0.98, 1e6),
        (10**6, 200, 50.0, 100.0, 1.0, 50.0),
        (10**6, 32, 1e-4, 100.0, 1.0, 1e-4),
        (40, 9000, 30.0, 0.5, 0.999, 7000.0),
        (3, 0, 2.0, 1e-14, 0.4, 0.1),
    ],
)
def test_extremes_and_unequal_means(case):
    n, m, mu, xi, rho, mu_m = case
    found = rs.logpmf(n, m, mu=mu, xi=xi, rho=rho, mu_m=mu_m)
    assert found == pytest.approx(exact.logpmf(*case), rel=1e-9, abs=1e-9)


def test_has_the_stated_margins_and_covariance():
    n, m = np.ogrid[:150, :250]
    law = np.exp(rs.logpmf(n, m, mu=2, mu_m=5, xi=0.8, rho=0.6))
    np.testing.assert_allclose(law.sum(1), stats.nbinom.pmf(n[:, 0], 1.25, 1 / 2.6), atol=1e-14)
    assert (law * (n - 2) * (m - 5)).sum() == pytest.approx(0.6 * 0.8 * 2 * 5)


def test_broadcasts():
    n, xi, rho = np.arange(5)[:, None, None], np.array([[0], [0.5], [2]]), [0.1, 0.9]
    found = rs.logpmf(n, 2, mu=1, xi=xi, rho=rho)
    assert found.shape == (5, 3, 2)
    assert found[4, 2, 1] == rs.logpmf(4, 2, mu=1, xi=2, rho=0.9)
    assert isinstance(rs.logpmf(1, 1, mu=1, xi=1, rho=0), float)
    assert rs.logpmf([], 1, mu=1, xi=1, rho=0).shape == (0,)


def test_a_mean_of_zero_allows_only_zeros():
    assert rs.logpmf([0, 1], 0, mu=0, xi=1, rho=0.5).tolist() == [0, -np.inf]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"n": [1, -1]}, "n must be a whole number .* -1 at index 1"),
        ({"m": 1.5}, "m must be a whole"),
        ({"n": 10**6 + 1}, "1,000,000"),
        ({"mu": np.nan}, "mu must"),
        ({"xi": -1}, "xi must"),
        ({"rho": 1.01}, "rho must"),
        ({"n": "x"}, "n must"),
        ({"n": [1, 2], "m": [1, 2, 3]}, "do not broadcast"),
    ],
)
def test_refuses_values_outside_the_law(bad, message):
    with pytest.raises(rs.InputError, match=message):
        rs.logpmf(**{"n": 1, "m": 1, "mu": 1, "xi": 1, "rho": 0.5, **bad})
