"""Follows a stream of sites, and has each span fitted as soon as it is complete."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from ratescape.io.batches import CHROMOSOME_SPAN, Batch, Sequences, joined
from ratescape.scanning.spans import ENDLESS, Integers, Plan, Spans


class Part(NamedTuple):
    """Some spans of one batch: their first rows, the rows that they end before, and their keys."""

    batch: Batch
    starts: Integers
    ends: Integers
    keys: Integers


#: Fits the spans of some parts, and returns their rows.
Solver = Callable[[list[Part]], pl.DataFrame]

#: A task is cut off near this many sites times parameters, or this many entries of matrices. That
#: keeps it short, so that memory stays small and Ctrl-C is answered.
_TASK_PAIRS, _TASK_ENTRIES = 1 << 24, 1 << 17
#: Beyond this many sites, a span that is not yet complete is held in as few bytes as it can be.
_LONG = 1 << 22


class Workers:
    """Runs tasks beside the caller, so that reading, the kernels and NumPy overlap."""

    def __init__(self, pool: Executor | None, depth: int) -> None:
        self._pool, self._depth = pool, depth
        self._running: collections.deque[Future[pl.DataFrame]] = collections.deque()
        self._done: list[pl.DataFrame] = []

    def submit(self, solver: Solver, parts: list[Part]) -> None:
        if self._pool is None:
            self._done.append(solver(parts))
            return
        self._running.append(self._pool.submit(solver, parts))
        if len(self._running) > self._depth:
            self._done.append(self._running.popleft().result())

    def results(self) -> list[pl.DataFrame]:
        return [*self._done, *(future.result() for future in self._running)]


@contextlib.contextmanager
def workers(threads: int) -> Iterator[Callable[[], Workers]]:
    """The kernels have threads of their own. These are enough to keep them fed."""
    if threads == 1:
        yield lambda: Workers(None, 0)
        return
    feeders = 2 + threads // 4
    pool = ThreadPoolExecutor(feeders)
    try:
        yield lambda: Workers(pool, 2 * feeders)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class Scanner:
    """Takes the spans whose first position is above `owned[0]`, and no higher than `owned[1]`."""

    def __init__(
        self,
        plan: Plan,
        solver: Solver,
        workers: Workers,
        parameters: int,
        owned: tuple[int, int] = (0, ENDLESS),
    ) -> None:
        self._plan, self._solver, self._workers, self._owned = plan, solver, workers, owned
        self._parameters = parameters
        self._open = Spans.none()
        self._held: list[Batch] = []
        self._held_sites = 0
        self._previous = -1
        #: The sites, count and exposure of each class, in the owned stretch.
        self.totals = np.zeros((3, 256))

    def resume(self, before: Sequences) -> None:
        """Starts in the sequence that an earlier share ended in, as if just entering it."""
        self._previous = before.first * CHROMOSOME_SPAN - 1

    @property
    def done(self) -> bool:
        """Whether the stream has passed everything that is owned."""
        return self._previous >= self._owned[1] and not len(self._open.keys)

    def add(self, batch: Batch, repeated: int = 0, /) -> None:
        self._count(batch.rows(0, int(batch.rows_up_to(np.array([self._owned[1]]))[0])))
        spans = self._plan.update(self._open, batch, self._previous)
        if self._owned != (0, ENDLESS):
            spans = spans.where((spans.starts >= self._owned[0]) & (spans.starts < self._owned[1]))
        self._previous = batch.end
        self._held.append(batch.compacted() if self._held_sites > _LONG else batch)
        self._held_sites += batch.size
        complete = spans.ends <= batch.end
        self._fit(spans.where(complete))
        self._open = spans.where(~complete)
        needed = np.array([self._open.starts.min(initial=ENDLESS)])
        while self._held and (spent := int(self._held[0].rows_up_to(needed)[0])):
            first = self._held.pop(0)
            self._held_sites -= spent
            if spent < first.size:
                self._held.insert(0, first.rows(spent, first.size))

    def finish(self) -> list[pl.DataFrame]:
        if self._held:
            self._fit(self._open)
        return self._workers.results()

    def _count(self, batch: Batch) -> None:
        if batch.exposures is not None and (batch.codon or batch.classes is not None):
            classes = batch.coordinates() % 3 if batch.classes is None else batch.classes
            for total, weights in zip(
                self.totals, (None, batch.counts, batch.exposures), strict=True
            ):
                total += np.bincount(classes, weights, len(total))
        else:
            exposure = batch.size if batch.exposures is None else batch.exposures.sum()
            self.totals[:, 0] += batch.size, batch.counts.sum(), exposure

    def _fit(self, spans: Spans) -> None:
        """Spans that start in the last batch borrow its rows. The others need a copy of theirs."""
        latest = self._held[-1]
        earlier = self._held[-2].end if len(self._held) > 1 else -1
        straddling = spans.starts < earlier
        task: list[Part] = []
        if straddling.any():
            some = spans.where(straddling)
            limits = np.array([some.starts.min(), some.ends.max()])
            pieces = (each.rows(*each.rows_up_to(limits)) for each in self._held)
            task = self._queue(
                task, joined([each for each in pieces if each.size] or [latest]), some
            )
        if task := self._queue(task, latest, spans.where(~straddling)):
            self._workers.submit(self._solver, task)

    def _queue(self, task: list[Part], batch: Batch, spans: Spans) -> list[Part]:
        """Adds spans to a task, submits those that fill up, and returns the last."""
        starts, ends = batch.rows_up_to(spans.starts), batch.rows_up_to(spans.ends)
        work = np.maximum(
            (ends - starts) * self._parameters / _TASK_PAIRS, self._parameters**2 / _TASK_ENTRIES
        )
        cuts = np.flatnonzero(np.diff(np.cumsum(work).astype(int))) + 1
        for first, last in itertools.pairwise([0, *cuts, len(starts)] if len(starts) else []):
            if first:
                self._workers.submit(self._solver, task)
                task = []
            task.append(Part(batch, starts[first:last], ends[first:last], spans.keys[first:last]))
        return task


def overall_mean(totals: np.ndarray) -> float:
    """Substitutions per site at exposure 1, averaged over the classes."""
    sites, counts, exposure = totals[:, totals[0] > 0]
    return float(sites @ (counts / exposure) / sites.sum()) if len(sites) else 0.0
