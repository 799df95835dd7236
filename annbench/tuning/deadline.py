"""A point in wall time by which some work must end."""

import time
from dataclasses import dataclass
from typing import Self


@dataclass
class Deadline:
    end: float
    """On the monotonic clock."""

    @classmethod
    def after(cls, seconds: float) -> Self:
        return cls(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        return self.end - time.monotonic()

    def passed(self) -> bool:
        return self.left <= 0
