"""The steps of a workload, which the engine plays in order."""

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Build:
    """Replace the index by one of this fold's training rows."""

    fold: int


@dataclass(frozen=True)
class Search:
    """Ask for k neighbours of some of the fold's queries. Each setting answers it."""

    fold: int
    k: int
    start: int = 0
    stop: int | None = None

    @property
    def queries(self) -> slice:
        return slice(self.start, self.stop)


Step: TypeAlias = Build | Search
