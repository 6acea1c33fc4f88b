"""Rates along a sequence."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ratescape.errors import InputError
from ratescape.forks import fork_safe
from ratescape.report.genome import plot_scan
from ratescape.report.plots import BLUE, ORANGE, axes, legend, where
from ratescape.report.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Beyond this many sites, each of so many stretches is drawn as its means.
_POINTS, _STRETCHES = 3000, 1000
_SHADES = {"faster": "#e69f00", "slower": "#009e73"}


def shade(ax: "Axes", starts: pl.Series, ends: pl.Series, colour: str, label: str) -> None:
    """Marks stretches whose ends are as in BED."""
    if len(starts):
        spans = list(zip(starts + 0.5, ends - starts, strict=True))
        style = {"color": colour, "alpha": 0.2, "linewidth": 0.5, "zorder": 0, "label": label}
        ax.broken_barh(spans, (0, 1), transform=ax.get_xaxis_transform(), **style)  # type: ignore[arg-type]


@fork_safe
def _drawn(rates: Any) -> pl.DataFrame | tuple[str | None, int, int, int, np.ndarray]:
    """Several chromosomes as a scan; or one's name, start, extent, stretches' width and means."""
    rates = rates.collect() if isinstance(rates, pl.LazyFrame) else rates
    needed = ["position", "rate", "lower", "upper", "regional_rate"]
    if (
        not isinstance(rates, pl.DataFrame)
        or not set(needed) <= set(rates.columns)
        or rates.is_empty()
    ):
        raise InputError("expected the Polars table that site_rates returns, with some rows")
    names = rates["chrom"].unique() if "chrom" in rates.columns else [None]
    if len(names) > 1:
        return rates.with_columns(start=pl.col("position") - 1, end="position")
    positions = rates["position"].to_numpy()
    first, extent = int(positions.min()), int(np.ptp(positions)) + 1
    width = 1 if extent <= _POINTS else -(-extent // _STRETCHES)
    # Every stretch has a row, so that lines break where there are no sites.
    means = rates.group_by(stretch=(pl.col("position") - first) // width).agg(pl.mean(*needed[1:]))
    every = pl.DataFrame({"stretch": np.arange(-(-extent // width))})
    rows = every.join(means, "stretch", "left", maintain_order="left").drop("stretch")
    return names[0], first, extent, width, rows.to_numpy().T


def plot_rates(
    rates: pl.DataFrame | pl.LazyFrame,
    regions: pl.DataFrame | None = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draws the rate of each site with its interval, the regional rate, and any regions.

    A long sequence is drawn as the means of short stretches, and several chromosomes as by
    `plot_scan`.

    Parameters
    ----------
    rates, regions
        What `site_rates` and `rate_regions` returned.
    ax
        The axes to draw on, which are returned; by default those of a new figure.

    Examples
    --------
    >>> import ratescape as rs
    >>> counts = rs.simulate_counts(300, rs.Autoregressive(1, 0.9), mu=3, rng=1)
    >>> rs.plot_rates(rs.site_rates(counts), rs.rate_regions(counts, rng=1)).get_ylabel()
    'Relative rate'
    """
    if isinstance(drawn := _drawn(rates), pl.DataFrame):
        return plot_scan(drawn, "regional_rate", ax=ax)
    ax, (name, first, extent, width, (rate, lower, upper, regional)) = axes(ax, width=10), drawn
    x = first + (np.arange(len(rate)) + 0.5) * width - 0.5
    if width == 1:
        ax.fill_between(
            x, lower, upper, step="mid", color=BLUE, alpha=0.15, linewidth=0, label="interval"
        )
    label = "site" if width == 1 else f"mean of {width:,} sites"
    ax.plot(
        x,
        rate,
        "o",
        color=BLUE,
        markersize=3.5 if len(x) < 300 else 1.8,
        markeredgewidth=0,
        label=label,
    )
    ax.plot(x, regional, color=ORANGE, linewidth=1.2 if width == 1 else 0.6, label="regional rate")
    ax.axhline(1, color="0.4", linewidth=0.6, zorder=0)
    if regions is not None:
        if not {"start", "end", "direction"} <= set(getattr(regions, "columns", ())):
            raise InputError("expected the Polars table that rate_regions returns")
        if name and "chrom" in regions:
            regions = where(regions, chrom=name)
        for direction, colour in _SHADES.items():
            some = where(regions, direction=direction)
            shade(ax, some["start"], some["end"], colour, f"{direction} region")
    ax.set_xlabel(f"Position on {printable(name)}" if name else "Position", parse_math=False)
    # The few longest intervals must not squeeze the rates.
    top = min(ax.get_ylim()[1], (1.5 if len(x) < 500 else 1.05) * np.nanmax([*rate, *regional, 1]))
    ax.set(ylabel="Relative rate", ylim=(0, top), xlim=(first - 1, first + extent))
    ax.ticklabel_format(axis="x", style="plain", useOffset=False)
    legend(ax)
    return ax
