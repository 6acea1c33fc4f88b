"""The time and memory of each workload, at its usual size and at ten times that."""

import json
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

from harness import duration, process_cost, rising_megabytes
from workloads import WORKLOADS

#: Ten times the input may take so many times as long, for caches and for searches that go further.
MOST_GROWTH = 20


def best_time(call):
    """Of as many calls as fit in a second, and at least two, since the first may fill caches."""
    times, deadline = [], time.perf_counter() + 1
    while (start := time.perf_counter()) < deadline or len(times) < 2:
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(name, factor):
    """Our seconds and megabytes; and at the usual size the yardstick's name and seconds."""
    import scipy.optimize  # noqa: F401  (or a call that runs only once would pay for the import)

    maker, size, _ = WORKLOADS[name]
    ours, peer = maker(size * factor)
    if isinstance(ours, list):
        costs = [process_cost(*ours, folder=Path())]
        while sum(seconds for seconds, _ in costs) < 2:
            costs.append(process_cost(*ours, folder=Path()))
        cost = min(costs)
    else:
        with rising_megabytes() as rise:
            cost = best_time(ours), rise()
    return cost, (peer[0], best_time(peer[1])) if peer and factor == 1 else ("", None)


def measured(name, factor):
    """In a fresh process, so that no memory is left from another."""
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, __file__, name, str(factor)]
        run = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=True)
    return json.loads(run.stdout.splitlines()[-1])


def features(pattern):
    """Prints a Markdown table, and returns whether any workload is slow."""
    print("| Workload | Time | MB | Ten times as large | MB | Yardstick | Its time | Speed-up |")
    print("| --- " * 8 + "|")
    missed = False
    for name in (name for name in WORKLOADS if re.search(pattern, name)):
        try:
            runs = [measured(name, factor) for factor in (1, 10)[: 1 + WORKLOADS[name][2]]]
        except subprocess.CalledProcessError as error:
            print(f"| {name} | not run: {error.stderr.splitlines()[-1]} |", flush=True)
            missed = True
            continue
        sizes, (peer, theirs) = [cost for cost, _ in runs], runs[0][1]
        cells = [
            cell for seconds, megabytes in sizes for cell in (duration(seconds), f"{megabytes:.0f}")
        ]
        cells += ["", ""] * (2 - len(sizes))
        if steep := sizes[-1][0] > MOST_GROWTH * sizes[0][0]:
            cells[2] = f"**{cells[2]}**"
        slower = theirs is not None and theirs < sizes[0][0]
        ratio = f"{float(f'{theirs / sizes[0][0]:.3g}'):,g}x" if theirs else ""
        cells += [peer, duration(theirs) if theirs else "", f"**{ratio}**" if slower else ratio]
        missed |= steep or slower
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return missed


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
