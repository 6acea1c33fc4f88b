"""What the benchmarks share: timing side by side, and reporting against targets.

Import it before NumPy and Polars, so that it can hold their own thread pools to one thread.
"""

import contextlib
import os
import re
import runpy
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace

for pool in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"):
    os.environ.setdefault(pool, "1")
# An installed package has its bytecode, so a command must not compile itself at each start.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# The benchmarks share the tests' trees and peers.
sys.path.insert(1, str(Path(__file__).parents[1] / "tests"))


def race(*calls: Callable[[], object], seconds: float = 2) -> list[float]:
    """The best time of each call. They take turns, so that a busy spell falls on all of them."""
    best = [float("inf")] * len(calls)
    for _ in range(3):
        for index, call in enumerate(calls):
            deadline = time.perf_counter() + seconds / 3 / len(calls)
            while True:
                start = time.perf_counter()
                call()
                best[index] = min(best[index], (end := time.perf_counter()) - start)
                if end > deadline:
                    break
    return best


@contextlib.contextmanager
def rising_megabytes() -> Iterator[Callable[[], float]]:
    """How far this process's peak memory has risen since the block began. Linux only."""

    def megabytes(field: str) -> float:
        return (
            int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
        )

    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    yield lambda: megabytes("VmHWM") - before


def extra_megabytes(setup: str, work: str) -> float:
    """The same in a fresh interpreter, for `work` after `setup`."""
    program = f"""
import harness, numpy as np, polars as pl, ratescape as rs
rs.fit(np.arange(500) % 7 // 3, lags=2)
{setup}
with harness.rising_megabytes() as rise:
    {work}
print(rise())
"""
    return float(
        subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parent)
    )


def process_cost(*command: str, folder: Path) -> tuple[float, float]:
    """Its seconds and peak megabytes. A small parent runs it, as a child starts from that peak."""
    report = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
    seconds, megabytes = subprocess.check_output(
        [sys.executable, "-c", report, *command], cwd=folder
    ).split()
    return float(seconds), float(megabytes)


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:.3g} {unit}"


class Scoreboard:
    """Prints a Markdown table, and remembers whether any target was missed."""

    def __init__(self, baseline: str | None) -> None:
        path = baseline or str(Path(__file__).with_name("baseline.py"))
        self.missed, self.baseline = False, SimpleNamespace(**runpy.run_path(path))
        print("| Case | Measured | Against | Figure | Target |\n| --- | --- | --- | --- | --- |")

    def row(
        self,
        case: str,
        measured: str,
        against: str,
        figure: float,
        unit: str = "x",
        *,
        least: float | None = None,
        most: float | None = None,
    ) -> None:
        target = "" if least is None else f"at least {least:g}{unit}"
        target += "" if most is None else f"at most {most:g}{unit}"
        if (least is not None and figure < least) or (most is not None and figure > most):
            self.missed, target = True, f"{target}: **missed**"
        print(f"| {case} | {measured} | {against} | {figure:.3g}{unit} | {target} |", flush=True)

    def speedup(self, case: str, ours: float, theirs: float, least: float | None = None) -> None:
        self.row(case, duration(ours), duration(theirs), theirs / ours, least=least)

    def cost(self, case: str, ours: float, plain: float, most: float | None = None) -> None:
        self.row(case, duration(ours), duration(plain), ours / plain, most=most)
