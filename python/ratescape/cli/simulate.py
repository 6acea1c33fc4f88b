"""`ratescape simulate`."""

import dataclasses
import sys
from typing import Any, Literal

import ratescape as rs
from ratescape.cli.output import Output, check_outputs, emit
from ratescape.simulate.draws import seed_from

_PROCESSES: dict[str, Any] = {
    "independent": rs.Independent,
    "autoregressive": rs.Autoregressive,
    "moving-sum": rs.MovingSum,
    "moving-squares": rs.MovingSquares,
}


def simulate(
    sites: int,
    *,
    mu: float,
    process: Literal["independent", "autoregressive", "moving-sum", "moving-squares"] | None = None,
    xi: float | None = None,
    rho: float | None = None,
    rho_max: float | None = None,
    lags: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    output: Output = None,
) -> None:
    """Simulate a table of per-site counts, with the true rate of each site.

    The options choose the rate process: --xi alone is independent; --xi and --rho autoregressive;
    --xi, --rho-max and --lags a moving sum; and --lags alone moving squares.

    Parameters
    ----------
    sites
        The length of the sequence.
    mu
        The mean number of substitutions per site.
    process
        The rate process, to have the options checked against it.
    xi
        The variance of the relative rate.
    rho
        The correlation of neighbouring rates, which falls geometrically with distance.
    rho_max
        The height of a correlation that falls in a straight line.
    lags
        The longest distance at which that line is above 0.
    seed
        By default a fresh one, which is reported.
    threads
        The number of threads; by default all cores.
    output
        Write the table to this .tsv, .csv, .parquet, .arrow or .json file.
    """
    check_outputs(output)
    law = _process(process, {"xi": xi, "rho": rho, "rho_max": rho_max, "lags": lags})
    chosen = seed_from(seed)
    table = rs.simulate_counts(sites, law, mu=mu, rng=chosen, threads=threads)
    if seed is None:
        print(f"Simulated with --seed {chosen}", file=sys.stderr)
    emit(table, output)


def _process(name: str | None, options: dict[str, float | None]) -> rs.RateProcess:
    given = {option: value for option, value in options.items() if value is not None}
    needs = []
    for candidate in _PROCESSES if name is None else [name]:
        fields = [field.name for field in dataclasses.fields(_PROCESSES[candidate])]
        if given.keys() == set(fields):
            law: rs.RateProcess = _PROCESSES[candidate](**given)
            return law
        needs.append(f"{candidate} takes {' '.join('--' + f.replace('_', '-') for f in fields)}")
    raise rs.InputError(f"the options fit no rate process: {'; '.join(needs)}")
