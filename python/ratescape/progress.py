"""A progress bar, for work that turns out to be long and has a terminal to show it on."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

#: Seconds of work before the bar appears.
_DELAY = 1.0


class Progress:
    """How far the current task has come. It shows nothing outside `shown`."""

    def __init__(self) -> None:
        self.task = "Starting"
        self.total: int | None = None
        self.done = 0

    def begin(self, task: str, total: int | None = None) -> None:
        self.task, self.total, self.done = task, total, 0

    def advance(self, amount: int) -> None:
        self.done += amount

    @contextlib.contextmanager
    def shown(self, wanted: bool | None) -> Iterator[None]:
        """With None, the bar is wanted if standard error is a terminal."""
        if not (sys.stderr is not None and sys.stderr.isatty() if wanted is None else wanted):
            yield
            return
        finished = threading.Event()
        painter = threading.Thread(target=self._paint, args=[finished], daemon=True)
        painter.start()
        try:
            yield
        finally:
            finished.set()
            painter.join()

    def _paint(self, finished: threading.Event) -> None:
        if finished.wait(_DELAY):
            return
        from rich import console, progress

        columns: list[Any] = ["{task.description}", progress.BarColumn(), "{task.fields[share]}"]
        with progress.Progress(
            *columns,
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as bar:
            line = bar.add_task(self.task, total=None, share="")
            while True:
                total, done = self.total, self.done
                share = f"{done / total:.0%}" if total else f"{done:,} rows" if done else ""
                bar.tasks[0].total = total
                bar.update(line, description=self.task, completed=done, share=share, refresh=True)
                if finished.wait(0.1):
                    return
