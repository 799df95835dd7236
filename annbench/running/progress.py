"""Telling the user, on standard error, what a run is doing."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from annbench._util.terminal import printable


class Progress:
    def __init__(self, shown: bool = True) -> None:
        self._shown = shown
        self._bar: tqdm[Any] | None = None
        self._held: list[object] = []

    def note(self, text: object) -> None:
        """A line that stays."""
        lines, self._held = [*self._held, text], []
        if self._shown:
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
        """Gives what to call as each one ends."""
        with tqdm(
            total=total,
            unit=unit,
            disable=not self._shown,
            leave=False,
            mininterval=0,
            dynamic_ncols=True,
            bar_format="{percentage:3.0f}%|{bar:20}| {n}/{total} {unit} [{elapsed}{postfix}]",
        ) as self._bar:
            yield self._bar.update
        self._bar = None
