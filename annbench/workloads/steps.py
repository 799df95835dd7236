"""The steps of a workload, which the engine plays in order."""

from dataclasses import dataclass

from annbench._util.arrays import Ids


@dataclass(frozen=True, eq=False)
class Build:
    """Replace the index by one of this fold's training rows: these, or all."""

    fold: int
    rows: Ids | None = None


@dataclass(frozen=True, eq=False)
class Insert:
    rows: Ids


@dataclass(frozen=True, eq=False)
class Delete:
    rows: Ids


@dataclass(frozen=True)
class Search:
    """Ask each setting for k neighbours of some of the fold's queries, under its filter."""

    fold: int
    k: int
    start: int = 0
    stop: int | None = None
    clients: int | None = None
    number: int = 0
    """Among the searches between updates."""
    rehearsal: bool = False
    """It only decides which settings a sweep has, and its answers are not kept."""

    @property
    def queries(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def part(self) -> int:
        """What its truth and answers are stored under: its fold, or its place among updates."""
        return self.fold + self.number


type Update = Insert | Delete
type Step = Build | Update | Search
