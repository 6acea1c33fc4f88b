"""The composite likelihood and its sandwich, one pair at a time and with numerical derivatives."""

import numpy as np
import polars as pl
from scipy import special


def logpmf(n, m, first, second, xi, rho):
    """For arrays of small counts, with xi and rho above 0."""
    n, m, a, b, rho = (
        x[..., None] for x in np.broadcast_arrays(n, m, first * xi, second * xi, rho)
    )
    shape, k = 1 / xi, np.arange(np.minimum(n, m).max() + 1)
    delta, d1, d2 = 1 + a + b + a * b * (1 - rho), 1 + b * (1 - rho), 1 + a * (1 - rho)
    terms = special.comb(n, k) * special.comb(m, k) * special.factorial(k) / special.poch(shape, k)
    value = np.log((terms * (rho / d1 / d2) ** k).sum(-1, keepdims=True)) - shape * np.log(delta)
    for count, odds in ((n, a * d1 / delta), (m, b * d2 / delta)):
        value += count * np.log(odds) + special.gammaln(shape + count)
        value -= special.gammaln(shape) + special.gammaln(count + 1)
    return value[..., 0]


class Pairs:
    """Every pair of a sorted table without nulls. Parameters are each class's mean, xi and rho."""

    def __init__(self, table, lags):
        defaults = {"chrom": 0, "position": np.arange(len(table)), "exposure": 1.0, "kind": 0}
        table = table.with_columns(**{k: v for k, v in defaults.items() if k not in table.columns})
        table = table.with_columns(pl.col("kind").rank("dense") - 1).with_row_index("row")
        ahead = table.join(pl.DataFrame({"lag": range(1, lags + 1)}), how="cross")
        ahead = ahead.with_columns(pl.col("position") + pl.col("lag"))
        pairs = ahead.join(table, on=["chrom", "position"], suffix="2")
        vars(self).update({name: pairs[name].to_numpy() for name in pairs.columns})
        self.sites, self.classes, self.lags = len(table), table["kind"].n_unique(), lags

    def terms(self, parameters):
        first, second = (
            parameters[self.kind] * self.exposure,
            parameters[self.kind2] * self.exposure2,
        )
        rho = parameters[self.classes + self.lag]
        return logpmf(self.count, self.count2, first, second, parameters[self.classes], rho)

    def scores(self, parameters, step=1e-5):
        moves = step * np.eye(len(parameters))
        differences = [
            self.terms(parameters + move) - self.terms(parameters - move) for move in moves
        ]
        return np.transpose(differences) / (2 * step)

    def curvature(self, parameters, step=1e-4):
        moves = step * np.eye(len(parameters))
        differences = [
            self.scores(parameters - move) - self.scores(parameters + move) for move in moves
        ]
        return np.sum(differences, axis=1) / (2 * step)

    def truncated(self, parameters):
        """The paper's K: products of the scores of pairs that start up to 2B sites apart."""
        by_site = np.zeros((self.sites, len(parameters)))
        np.add.at(by_site, self.row, self.scores(parameters))
        window = np.ones(4 * self.lags + 1)
        return by_site.T @ np.transpose([np.convolve(each, window, "same") for each in by_site.T])

    def cosine(self, parameters, terms):
        """The mean square of the first cosine terms of the scores, each at its pair's midpoint."""
        middle = self.row.astype(float) + self.row2
        time = (middle.argsort().argsort() + 0.5) / len(middle)
        waves = np.sqrt(2) * np.cos(np.pi * np.outer(np.arange(1, terms + 1), time))
        projections = waves @ self.scores(parameters)
        return projections.T @ projections / terms
