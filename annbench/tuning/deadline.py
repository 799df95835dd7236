"""A point in time by which some work must end. Compiling moves it."""

import time


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds
        self.excused_seconds = self._excused_until = 0.0

    @property
    def left(self) -> float:
        return self._end + self.excused_seconds - time.monotonic()

    def excuse(self, seconds: float) -> None:
        """Take back the last seconds. Several workers may report the same ones."""
        now = time.monotonic()
        self.excused_seconds += min(seconds, now - self._excused_until)
        self._excused_until = now
