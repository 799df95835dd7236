"""Telling the user, on standard error, what a run is doing."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from annbench._util.terminal import printable


class Progress:
    def __init__(self, shown: bool = True) -> None:
        self.shown = shown
        self._bar: tqdm[Any] | None = None
        self._held: list[object] = []

    def note(self, text: object) -> None:
        """A line that stays."""
        lines, self._held = [*self._held, text], []
        if self.shown:
            tqdm.write("\n".join(map(printable, lines)), file=sys.stderr)

    def hold(self, text: object) -> None:
        """A line that waits for the next note, so that an error before then stands alone."""
        self._held.append(text)

    def doing(self, text: str) -> None:
        """A few words beside the bar. A log file is spared the redrawing."""
        if self._bar is not None:
            self._bar.set_postfix_str(printable(text), refresh=sys.stderr.isatty())

    @contextmanager
    def counting(self, total: int, unit: str) -> Iterator[Callable[[], object]]:
        """Gives what to call as each one ends. On a terminal, the clock ticks meanwhile."""
        started, ended = time.monotonic(), threading.Event()
        finish: list[float] = []

        def show_time_left() -> None:
            left = (
                f", about {tqdm.format_interval(max(finish[-1] - time.monotonic(), 1))} left"
                if finish
                else ""
            )
            bar.set_description_str(left, refresh=False)

        def count() -> None:
            finish.append(started + (time.monotonic() - started) * total / (bar.n + 1))
            show_time_left()
            bar.update()

        def tick() -> None:
            while not ended.wait(1):
                show_time_left()
                bar.refresh()

        with tqdm(
            total=total,
            unit=unit,
            disable=not self.shown,
            leave=False,
            mininterval=0,
            dynamic_ncols=True,
            bar_format="{bar:10}| {n}/{total} {unit} [{elapsed}{desc}{postfix}]",
        ) as bar:
            self._bar, ticker = bar, threading.Thread(target=tick, daemon=True)
            if self.shown and sys.stderr.isatty():
                ticker.start()
            try:
                yield count
            finally:
                ended.set()
                self._bar = None
