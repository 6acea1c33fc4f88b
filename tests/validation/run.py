"""Measures every statistical claim, and prints a Markdown table. Exits with 1 if one fails."""

import runpy
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1])

import ratescape as rs

from validation import claims


def checks():
    """Each claim's name, its measured value, and the least and most that it may be."""
    yield "Largest error of `logpmf`, 5,072 points", claims.logpmf_error(5000), 0, 1e-9
    baseline = (
        sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[2] / "benches/baseline.py"
    )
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


def main():
    failed = False
    print("| Claim | Measured | Required |\n| --- | --- | --- |")
    for name, value, least, most in checks():
        verdict = "" if least <= value <= most else ": **failed**"
        failed |= bool(verdict)
        print(f"| {name} | {value:.3g} | {least:.3g} to {most:.3g}{verdict} |", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
