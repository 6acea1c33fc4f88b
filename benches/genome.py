"""Fits and scans a simulated genome of 3 billion sites from Parquet files, each in under 2 GB.

The files take about 1 GB, and are kept for the next run. Linux and macOS only.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

CHROMOSOMES, SITES = 24, 125_000_000

# Simulated in a process of its own: a child starts from its parent's peak memory.
SIMULATE = """
import sys, polars as pl, ratescape as rs
number, sites, path = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
table = rs.simulate_counts(sites, rs.MovingSum(1.26, 0.73, 27), mu=0.44, rng=number)
table.select(chrom=pl.lit(f"chr{number}"), count=pl.col("count").cast(pl.UInt8)).write_parquet(path)
"""


def measure(*arguments: str) -> tuple[float, float]:
    """The seconds and peak gigabytes of a command."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "ratescape", *arguments]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"ratescape {arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(1, CHROMOSOMES + 1):
        if not (path := folder / f"chr{number}.parquet").exists():
            subprocess.run(
                [sys.executable, "-c", SIMULATE, str(number), str(SITES), path], check=True
            )
    files, missed = str(folder / "chr*.parquet"), False
    print("| Command | Time | Peak memory |\n| --- | --- | --- |")
    for command, options, output in [
        ("fit", "--lags 27", "fit.tsv"),
        ("scan", "--window 1000", "scan.parquet"),
    ]:
        seconds, gigabytes = measure(command, files, *options.split(), "-o", str(folder / output))
        missed |= gigabytes >= 2
        line = f"ratescape {command} 'chr*.parquet' {options} -o {output}"
        print(f"| `{line}` | {seconds:.0f} s | {gigabytes:.2f} GB |")
    return missed


if __name__ == "__main__":
    sys.exit(main())
