"""The defaults on data that the model does not describe."""

import numpy as np
import ratescape as rs
from scipy import signal
from trees import PAPER_MODEL

from validation.columns import covered, of_length

TREE, SITES = of_length(16, 3, 4), 1500
#: Each kind's true model and fitted one.
KINDS = {
    "as assumed": (PAPER_MODEL, "HKY"),
    "lognormal rates": (PAPER_MODEL, "HKY"),
    "30% invariant sites": (PAPER_MODEL, "HKY"),
    "HKY fitted as JC": (PAPER_MODEL, "JC"),
    "mtREV, with no model given": ("mtREV", None),
    "a tree with two wrong clades": (PAPER_MODEL, "HKY"),
}


def true_rates(kind, rho, rng):
    """Of mean 1, with their variance and their correlation at lag 1."""
    if kind == "lognormal rates":
        latent = np.log2(1 + rho)
        normal = signal.lfilter([(1 - latent**2) ** 0.5], [1, -latent], rng.normal(size=SITES + 50))
        return np.exp(np.log(2) ** 0.5 * normal[50:] - np.log(2) / 2), 1, rho
    if kind == "30% invariant sites":
        rates = rs.simulate_rates(SITES, rs.Autoregressive(0.4, rho), rng=rng)
        return rates * (rng.random(SITES) < 0.7) / 0.7, 1, 0.4 * rho
    return rs.simulate_rates(SITES, rs.Autoregressive(1, rho), rng=rng), 1, rho


def interchanged(tree, count):
    """With a subtree swapped across each of its shortest inner branches."""
    parents, tips = tree.parents.copy(), len(tree.names)
    for node in tips + np.argsort(tree.lengths[tips:])[:count]:
        child = np.flatnonzero(parents == node)[0]
        sibling = next(each for each in np.flatnonzero(parents == parents[node]) if each != node)
        parents[child], parents[sibling] = parents[sibling], node

    def text(node):
        below = ",".join(map(text, np.flatnonzero(parents == node)))
        return tree.names[node] if node < tips else f"({below})"

    return rs.read_tree(text(len(parents)) + ";")


def drawn(kind, rho, seed):
    """The arguments and options of a call, the true rates, and the true mu, xi and rho_1."""
    (truth, model), (rates, xi, rho) = (
        KINDS[kind],
        true_rates(kind, rho, np.random.default_rng(seed)),
    )
    alignment = rs.simulate_alignment(TREE, SITES, rates, model=truth, rng=seed)
    tree = interchanged(TREE, 2) if "tree" in kind else TREE
    return (alignment, tree), {"model": model, "threads": 1}, rates, [TREE.length, xi, rho]


def false_findings(kind, replicates):
    """With independent rates: how often correlation is found, and any region."""
    found = []
    for seed in range(replicates):
        data, options, *_ = drawn(kind, 0, seed)
        regions = rs.rate_regions(*data, **options, n_resamples=99, rng=seed)
        found.append((rs.fit_alignment(*data, **options).p_correlation < 0.05, regions.height > 0))
    return np.mean(found, 0)


def estimates(kind, replicates):
    """mu, xi and rho_1 over the truth; their coverage; and that of the rates of sites."""
    rows = []
    for seed in range(replicates):
        data, options, rates, truth = drawn(kind, 0.7, seed)
        table = rs.fit_alignment(*data, **options, lags=5).table()[:3]
        estimate, lower, upper = table.select("estimate", "lower", "upper").to_numpy().T
        of_sites = covered(rs.site_rates(*data, **options), rates / rates.mean())
        rows.append([*estimate / truth, *((lower <= truth) & (truth <= upper)), of_sites])
    return np.mean(rows, 0)


def of_counts(kind, mu, replicates):
    """The coverage of mu, xi and rho_1."""
    covers = []
    for rng in map(np.random.default_rng, range(replicates)):
        rates, *truth = true_rates(kind, 0.7, rng)
        table = rs.fit(rng.poisson(mu * rates), lags=5, threads=1).table()[:3]
        covers.append(
            (table["lower"].to_numpy() <= [mu, *truth])
            & (table["upper"].to_numpy() >= [mu, *truth])
        )
    return np.mean(covers, 0)


def flagged(kind, replicates):
    """How often the report's check of fit fails."""
    checks = (
        rs.analyze(*data, **options, lags=5, n_resamples=2, rng=seed).check
        for seed in range(replicates)
        for data, options, *_ in [drawn(kind, 0.7, seed)]
    )
    return np.mean([min(check.p_sites, check.p_correlation) <= 0.025 for check in checks])
