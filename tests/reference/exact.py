"""The pair's probability in 60-digit arithmetic, by two formulas."""

import mpmath
from mpmath import mpf


def logpmf(n, m, mu, xi, rho, mu_m=None):
    """From the hypergeometric series."""
    with mpmath.workdps(60):
        means, xi, rho = [mpf(mu), mpf(mu if mu_m is None else mu_m)], mpf(xi), mpf(rho)
        value = -mpmath.loggamma(n + 1) - mpmath.loggamma(m + 1)
        if xi == 0:
            return float(value + n * mpmath.log(means[0]) + m * mpmath.log(means[1]) - sum(means))
        shape, (a, b) = 1 / xi, (xi * mean for mean in means)
        delta = 1 + a + b + a * b * (1 - rho)
        first, second = 1 + b * (1 - rho), 1 + a * (1 - rho)
        z = rho / (first * second)
        term = series = mpf(1)
        for k in range(min(n, m)):
            term *= (n - k) * (m - k) * z / ((shape + k) * (k + 1))
            series += term
            if term < series * mpf(10) ** -40:
                break
        value += n * mpmath.log(a * first / delta) + m * mpmath.log(b * second / delta)
        value += (
            mpmath.loggamma(shape + n) + mpmath.loggamma(shape + m) - 2 * mpmath.loggamma(shape)
        )
        return float(value - shape * mpmath.log(delta) + mpmath.log(series))


def logpmf_of_paper(n, m, mu, xi, rho):
    """From the alternating sum of Deng & Moore (2009), with its inner limit corrected."""
    with mpmath.workdps(200):
        mu, xi, rho = mpf(mu), mpf(xi), mpf(rho)
        low, high = sorted((n, m))
        delta = 1 + 2 * xi * mu + (xi * mu) ** 2 * (1 - rho)
        d = 1 + xi * mu * (1 - rho)
        f = (1 - rho) * delta / d**2
        total = mpmath.fsum(
            (-xi * f) ** k
            * mpmath.binomial(low, k)
            * mpmath.ff(high, k)
            * mpmath.fprod(1 + j * xi for j in range(low + high - k))
            for k in range(low + 1)
        )
        front = (mu * d) ** (n + m) * delta ** -(1 / xi + n + m)
        return float(mpmath.log(front * total / mpmath.factorial(n) / mpmath.factorial(m)))
