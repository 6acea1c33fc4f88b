"""The posterior rates of a stream of sites, from columns or from counts."""

import collections
import functools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import polars as pl

from ratescape import _core, executors, options
from ratescape.arrays import Array
from ratescape.columns.arrays import ColumnArrays, Sampler
from ratescape.columns.preparation import Prepared
from ratescape.counts.fitting import CountEvidence
from ratescape.errors import InputError
from ratescape.inference import optimise
from ratescape.io.batches import Batch, joined
from ratescape.io.count_table import CountTable
from ratescape.io.shares import SharedTable

#: The chains are weighed on all of so many sites, or on more than half as many of more.
_WEIGHED = 1 << 14
#: The share of the chains' posterior that is averaged over, if all sites weighed them and if not.
_KEPT = {True: 0.995, False: 0.6}

RATES = ("rate", "lower", "upper", "regional_rate")


@dataclass(frozen=True)
class Posterior:
    """What turns a batch into its rates. It can be sent to a worker."""

    smoother: _core.Smoother
    tabulator: _core.Tabulator | None
    protein: bool
    #: Each class's mean over that of all sites.
    factors: Array
    level: float

    def rates(self, arrays: ColumnArrays, wanted: tuple[int, int], threads: int | None) -> Array:
        """A row for each site: `RATES`, and its mean logarithm under independence."""
        compute = options.compute(threads)
        found = self.smoother.rates(compute, self.tabulator, arrays, wanted, self.level).reshape(
            -1, 5
        )
        factors = self.factors[arrays.classes[slice(*wanted)]]
        found[:, :3] *= factors[:, None]
        # A site with no change may be invariant, which no gamma allows for.
        found[arrays.counts[slice(*wanted)] == 0, 1] = 0
        return found


@dataclass(frozen=True)
class Smoothing:
    posterior: Posterior
    #: Gives each batch, with a row for each of its sites, observed or not.
    read: Callable[[], Iterator[tuple[Batch, pl.DataFrame]]]
    threads: int | None
    executor: Executor | None

    def frames(self) -> Iterator[pl.DataFrame]:
        """The rows with their rates, a `score` to test, and a `stratum` to permute it within."""
        work = functools.partial(
            _filled, self.posterior, self.threads if self.executor is None else self.threads or 1
        )
        return executors.streamed(self.executor, work, _with_margins(self.read()))


def _with_margins(
    pieces: Iterator[tuple[Batch, pl.DataFrame]],
) -> Iterator[tuple[Batch | None, tuple[int, int], pl.DataFrame]]:
    """Each piece's rows, with its sites among those on either side that bear on them."""
    margin = _core.Smoother.MARGIN
    before: list[Batch] = []
    waiting: collections.deque[tuple[Batch, pl.DataFrame]] = collections.deque()
    ahead = 0
    while True:
        # Rows with no sites of their own need wait for nothing.
        if (not waiting or 0 < waiting[0][0].size > ahead - margin) and (
            piece := next(pieces, None)
        ):
            waiting.append(piece)
            ahead += piece[0].size
            continue
        if not waiting:
            return
        batch, rows = waiting.popleft()
        ahead -= batch.size
        if not batch.size:
            yield None, (0, 0), rows
            continue
        first = sum(each.size for each in before)
        after = [each.rows(0, margin) for each, _ in waiting if each.size]
        around = joined([*before, batch, *after]) if before or after else batch
        yield around, (first, first + batch.size), rows
        before = [around.rows(0, first + batch.size).last(margin)]


def _filled(
    posterior: Posterior,
    threads: int | None,
    batch: Batch | None,
    wanted: tuple[int, int],
    rows: pl.DataFrame,
) -> pl.DataFrame:
    observed = rows["observed"].to_numpy()
    values, strata = np.full((5, rows.height), np.nan), np.zeros(rows.height, np.uint32)
    if batch is not None:
        arrays, own = ColumnArrays.of(batch, protein=posterior.protein), slice(*wanted)
        values[:, observed] = posterior.rates(arrays, wanted, threads).T
        # Sites are exchangeable only with others of their class, and of about their exposure.
        levels = (np.log2(arrays.exposures[own]) * 4).round().astype(np.int64) % (1 << 16)
        strata[observed] = levels * 256 + arrays.classes[own]
    found = pl.DataFrame(
        dict(zip((*RATES, "score"), values, strict=True)), nan_to_null=not observed.all()
    )
    return rows.drop("observed").with_columns(*found, stratum=strata)


def _posterior(
    compute: _core.Compute,
    tabulator: _core.Tabulator | None,
    sample: ColumnArrays,
    margins: list[float],
    sites: Array,
    scale: tuple[float, float],
    *,
    complete: bool,
    independent: bool,
    level: float,
) -> Posterior:
    """`sites` is the number in each class, and `scale` that of `_core.Smoother`."""
    means, xi = np.exp(margins[:-1]), margins[-1]
    mu = float(np.average(means, weights=sites))
    if not sample.counts.any() and mu < 1e-15:
        raise InputError("there are no substitutions, so no site has a rate relative to the others")
    # An estimate of equal rates is no proof of them: xi may be as large as its own error.
    alpha = 1 / min(
        max(xi, math.sqrt(2 / sites.sum()) / (mu * sample.exposures.mean() + 1), 2e-3), 50
    )
    sampler = Sampler(_WEIGHED)
    sampler.add(np.arange(len(sample.positions)), np.arange(len(sample.positions)))
    kept = 0 if independent else _KEPT[complete and sampler.complete]
    gamma = margins[:-1], alpha
    smoother = _core.Smoother(
        compute, tabulator, sample.take(*sampler.arrays()), gamma, scale, kept
    )
    return Posterior(smoother, tabulator, sample.protein, means / mu, level)


def of_columns(prepared: Prepared, *, independent: bool, level: float) -> Posterior:
    tips, sample = len(prepared.table.source.names), prepared.sample
    return _posterior(
        prepared.compute,
        prepared.tabulator,
        sample,
        prepared.margins[0],
        np.bincount(sample.classes, minlength=prepared.classes).astype(float),
        # A site cannot show many more substitutions than there are tips.
        (min(math.exp(max(prepared.margins[0][:-1])), tips / 2), 1),
        complete=prepared.complete,
        independent=independent,
        level=level,
    )


class _CountSample:
    """A sample of a count table, and the extremes of all of it."""

    def __init__(self, means: Array, alpha: float) -> None:
        self._means, self._alpha = means, alpha
        self.sampler, self.busiest, self.fastest = Sampler(_WEIGHED), 0.0, 1.0

    def add(self, batch: Batch, repeated: int, /) -> None:
        arrays = ColumnArrays.of(batch)
        self.sampler.add(np.arange(batch.size), *arrays[2:])
        expected, counts = self._means[arrays.classes] * arrays.exposures, arrays.counts
        self.busiest = max(self.busiest, min(expected.max(), _core.MAX_COUNT))
        # The top of each site's posterior, under the widest of the gammas.
        tops = (self._alpha + counts + 6 * np.sqrt(counts, dtype=float)) / (
            self._alpha / 2 + expected
        )
        self.fastest = max(self.fastest, min(tops.max(), 1e6))


def of_counts(
    table: CountTable,
    threads: int | None,
    executor: Executor | None,
    *,
    independent: bool,
    level: float,
) -> Posterior:
    compute = options.compute(threads)
    model = CountEvidence(table, SharedTable(table, executor, threads), compute).model(0)
    if model.sites < 2:
        raise InputError(f"{table.name} has fewer than two observed sites")
    sites, counts, _ = np.array(model.class_totals).T
    margins = optimise.maximise_free(model).parameters.copy()
    margins[:-1][counts == 0] = -40
    found = table.feed(
        lambda: _CountSample(np.exp(margins[:-1]), 1 / max(margins[-1], 2e-3)), 0, "Sampling"
    )
    return _posterior(
        compute,
        None,
        ColumnArrays(np.zeros((1, 0), np.uint8), False, *found.sampler.arrays()),
        margins.tolist(),
        sites,
        # The bins number about four times the root of this product.
        (min(found.busiest, 3e7 / max(found.fastest, 32 * margins[-1], 1)), found.fastest),
        complete=found.sampler.complete,
        independent=independent,
        level=level,
    )
