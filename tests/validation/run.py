"""Measures every statistical claim, and prints a Markdown table. Exits with 1 if one fails."""

import argparse
import runpy
import sys
import warnings
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1])

import numpy as np
import pytest
import ratescape as rs
from trees import PAPER_TREE

from validation import claims, columns, misfit, phylo, profiles, table1, table3


def of_papers():
    worst = max(map(abs, table1.deviations()))
    yield "Table 1: most that a mean differs from the paper's, in standard errors", worst, 0, 3.5
    ours, theirs = np.array([both for _, _, *both in table3.rows(table3.replicates())]).transpose(
        1, 0, 2
    )
    for name, column, most in (("mean", [0, 2], 0.04), ("standard error", [1, 3], 0.08)):
        yield (
            f"Table 3: most that a {name} differs, relatively",
            np.abs(ours / theirs - 1)[:, column].max(),
            0,
            most,
        )


def of_misfits():
    """Findings must hold their level. Under other shapes, the estimates are those of the gamma."""
    for kind in misfit.KINDS:
        for what, share in zip(
            ("correlation", "any region"), misfit.false_findings(kind, 300), strict=True
        ):
            yield f"{kind}: nulls with {what}", share, 0, 0.08
        *ratios, sites = misfit.estimates(kind, 200)
        limits = {"mu": (0.8, 1.1), "xi": (0.6, 1.8), "rho_1": (0.75, 1.15)}
        for (name, limit), ratio, share in zip(limits.items(), ratios, ratios[3:], strict=False):
            yield f"{kind}: {name} over the truth", ratio, *limit
            asked = kind != "HKY fitted as JC"
            yield f"{kind}: coverage of {name}", share, *((0.88, 1) if asked else (None, None))
        yield f"{kind}: coverage of site rates", sites, 0.92, 0.98
        flagged = {"as assumed": (0, 0.1), "30% invariant sites": (0.9, 1)}.get(kind, (None, None))
        yield f"{kind}: reports that say misfit", misfit.flagged(kind, 40), *flagged
    for kind in list(misfit.KINDS)[:3]:
        for mu in (0.44, 5, 300):
            for name, share in zip(
                ("mu", "xi", "rho_1"), misfit.of_counts(kind, mu, 500), strict=True
            ):
                yield f"{kind}, counts at mu {mu}: coverage of {name}", share, 0.88, 1


def of_counts(baseline):
    """Each claim's name, its measured value, and the least and most that it may be."""
    yield "Largest error of `logpmf`, 5,072 points", claims.logpmf_error(5000), 0, 1e-9
    below = max(claims.shortfall(runpy.run_path(str(baseline))["fit"], 3000), 0)
    yield "Most log-likelihood lost to the baseline, 3,000 inputs", below, 0, 1e-6
    for name, (setting, least) in claims.COVERAGE.items():
        mu, xi, *rho = claims.coverage(*setting, 2000)
        yield f"Coverage, {name}: mu", mu, least, 0.98
        yield f"Coverage, {name}: xi", xi, least, 0.98
        if len(rho) > 2:
            yield f"Coverage, {name}: mean over lags", sum(rho) / len(rho), least, 0.98
        for lag, share in enumerate(rho if len(rho) <= 2 else [], 1):
            # No estimate can overshoot a truth that lies next to its bound.
            most = 1 if setting[0].correlation(lag) >= 0.95 else 0.98
            yield f"Coverage, {name}: rho_{lag}", share, least, most
    for reach in (0, 2, 5):
        yield f"`reach` is the true {reach}", claims.reach_found(reach, 1000), 0.78, 1
    for name, process in (("like ND5", claims.ND5_LIKE), ("independent", rs.Independent(1.26))):
        ratio = claims.implied_error(process, "auto", 2000)
        yield f"Error of mu under `process` over the true one, {name}", ratio, 0.85, 1.15
    for sites, lags in ((100, "auto"), (604, "auto"), (5000, 5)):
        size = claims.rejections(sites, lags, 5000)
        yield (
            f"Size of the test at 0.05, {sites:,} sites, lags {lags}",
            size,
            0.05 / 1.5,
            0.05 * 1.5,
        )
    for mu in (0.05, 0.44, 3):
        for level, ratio in claims.tail_rates(mu, 1_000_000).items():
            yield f"Rejections over {level:g}, a million windows, mu {mu}", ratio, 1 / 1.5, 1.5
    for family, windows in (("free", 2000), ("exponential", 300), ("linear", 300)):
        likelihood, estimate = claims.scan_against_fit(windows, correlation=family)
        case = f"{18 * windows:,} windows, {family}"
        yield f"Most that a row's log-likelihood differs from `fit`, {case}", likelihood, 0, 1e-6
        yield f"Most that its interior estimates differ, {case}", estimate, 0, 1e-4


def of_trees():
    ratios, usual, covered = phylo.branch_errors(1500)
    for name, summary in (("Least", np.min), ("Most", np.max)):
        yield f"{name} mean `se` over true spread, 11 branches", summary(ratios), 0.85, 1.15
    yield "The mean of that for `se_independent`", usual.mean(), 0, 1
    yield "Mean coverage of those branches", covered.mean(), 0.92, 0.98
    yield (
        "Searches as good as `iqtree2 -fast`, 500 replicates",
        phylo.as_good_as_iqtree(500),
        0.98,
        1,
    )
    found = list(phylo.shortfalls())
    for peer, name, most in (
        ("iqtree", "IQ-TREE, from the same topology and lengths", 0.05),
        ("bare", "IQ-TREE, from the topology alone", 0.05),
        ("paml", "PAML", 0.05),
        ("search", "`iqtree2 -fast`", 1),
    ):
        lost = [each[peer] for each in found if peer in each]
        yield (
            f"Most log-likelihood lost to {name}, {len(lost)} real alignments",
            max(*lost, 0),
            0,
            most,
        )


def of_columns():
    for name, (tree, xi, model) in columns.BIAS.items():
        found = columns.estimates(tree, xi, model, 5)
        yield f"xi over the truth, {name}", found[0] / xi, 0.95, 1.05
        yield f"rho_1 where it is 0.8, {name}", found[1], 0.77, 0.83
    yield (
        "xi over its error, with equal rates",
        columns.estimates(PAPER_TREE, 0, "JC", 5)[2],
        0,
        1.5,
    )
    for tips, length, xi, sites in (
        (10, 0.5, 1.26, 20_000),
        (500, 50, 1, 3000),
        (500, 50, 0.05, 3000),
    ):
        tree = columns.of_length(tips, length)
        drawn = rs.simulate_alignment(tree, sites, rs.Autoregressive(xi, 0.8), model="JC", rng=1)
        change = max(columns.refinement(drawn, tree, "JC", pytest.MonkeyPatch()))
        yield (
            f"Most that finer grids change ln mu, ln xi or rho, {tips} taxa, xi {xi}",
            change,
            0,
            0.005,
        )
    for name, setting in columns.COVERAGE.items():
        mu, xi, *rho = columns.coverage(*setting, 1000)
        for parameter, share in (
            ("mu", mu),
            ("xi", xi),
            ("rho_1", rho[0]),
            ("mean over 5 lags", np.mean(rho)),
        ):
            yield f"Coverage, {name}: {parameter}", share, 0.92, 0.98
    for kind in ("plain", "gaps", "codons"):
        yield f"Size of the test at 0.05, {kind}", columns.rejections(kind, 1000), 0, 0.07


def of_rates():
    for kind, most in (
        ("independent", 1.03),
        ("autocorrelated", 0.95),
        ("smooth", 0.75),
        ("blocky", 0.75),
    ):
        for tips, sites, length, replicates in ((7, 92, 1.6, 60), (30, 300, 6, 4)):
            ratio, covered = columns.site_rate_errors(kind, tips, sites, length, replicates)
            yield f"RMSE over Rate4Site's, {kind}, {tips} x {sites}", ratio, 0, most
            yield f"Coverage, {kind}, {tips} x {sites}", covered, 0.93, 0.98
    for mu in (0.4, 5, 300):
        for process in (rs.Independent(1.26), rs.Autoregressive(1, 0.8), claims.ND5_LIKE):
            name = f"Coverage from counts, mu {mu}, `{type(process).__name__}`"
            yield name, columns.count_coverage(mu, process, 50), 0.93, 0.98
    for kind in ("plain", "gaps", "codons"):
        yield f"Null alignments with any region, {kind}", columns.false_regions(kind, 1000), 0, 0.07


def of_profiles():
    """The least powers are those of a prototype, less two errors of both simulations."""
    size = profiles.rejections("independent", "permutation", 1000, terms=0)
    yield "Size of the permutation test, 1,000 nulls", size, 0, 0.07
    for kind, least in (("autocorrelated", 0.93), ("noisy", 0.82)):
        yield f"Its power, {kind}", profiles.rejections(kind, "permutation", 400, terms=0), least, 1
    for method in ("lrt", "wald"):
        size = profiles.rejections("equal", method, 1000, terms=[1, 2, 3, 4, 5])
        yield f"Size of `{method}`, five fixed terms, 1,000 nulls", size, 0, 0.08
        size = profiles.differences(None, 1000, method=method, terms=[1, 2, 3, 4, 5])[0]
        yield "The same for two families", size, 0, 0.07
    yield "Size of the comparison, 1,000 nulls", profiles.differences(None, 1000)[0], 0, 0.07
    yield (
        "The same on trees a fourteenth as long, 300 nulls",
        profiles.differences(None, 300, close=True)[0],
        0,
        0.075,
    )
    for part, (change, least) in enumerate((("scattered", 0.56), ("regional", 0.48)), 1):
        found = profiles.differences(change, 150, 39)
        yield f"Its power, {change} change", found[0], least, 1
        yield f"That of `p_{change}` alone", found[part], least, 1


def of_cox():
    yield "Size of the Cox test, 300 nulls", profiles.rejections("independent", "cox", 300), 0, 0.07
    for kind, least in (("autocorrelated", 0.2), ("noisy", 0.1)):
        yield f"Its power, {kind}", profiles.rejections(kind, "cox", 100), least, 1


def main():
    options = argparse.ArgumentParser(description=__doc__)
    groups = {
        "papers": of_papers,
        "counts": lambda: of_counts(chosen.baseline),
        "trees": of_trees,
        "columns": of_columns,
        "rates": of_rates,
        "profiles": of_profiles,
        "cox": of_cox,
        "misfits": of_misfits,
    }
    options.add_argument("--only", choices=groups, nargs="+", default=list(groups))
    options.add_argument("--baseline", default=Path(__file__).parents[2] / "benches/baseline.py")
    chosen, failed = options.parse_args(), False
    warnings.simplefilter("ignore", rs.FitWarning)
    print("| Claim | Measured | Required |\n| --- | --- | --- |")
    for name, value, least, most in (check for group in chosen.only for check in groups[group]()):
        if least is None:
            print(f"| {name} | {value:.3g} | |", flush=True)
            continue
        verdict = "" if least <= value <= most else ": **failed**"
        failed |= bool(verdict)
        print(f"| {name} | {value:.3g} | {least:.3g} to {most:.3g}{verdict} |", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
