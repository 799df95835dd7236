"""A point in time by which some work must end, on a clock that stops while code is compiled."""

import time
from dataclasses import dataclass
from typing import Self


class Clock:
    def __init__(self) -> None:
        self.stopped_seconds = self._stopped_until = 0.0

    def now(self) -> float:
        return time.monotonic() - self.stopped_seconds

    def stop_for(self, seconds: float) -> None:
        """Take back the last seconds. Several workers may report the same ones."""
        now = time.monotonic()
        self.stopped_seconds += min(seconds, now - self._stopped_until)
        self._stopped_until = now


@dataclass
class Deadline:
    end: float
    clock: Clock

    def after(self, seconds: float) -> Self:
        return type(self)(self.clock.now() + seconds, self.clock)

    @property
    def left(self) -> float:
        return self.end - self.clock.now()

    def passed(self) -> bool:
        return self.left <= 0
