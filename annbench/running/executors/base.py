"""What every executor does."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from annbench.datasets import Dataset
from annbench.running.engine import Event, RunContext
from annbench.running.plan import Remote

Tell = Callable[[Event], None]


class Placed(NamedTuple):
    """Data that an executor has put where its jobs can reach it."""

    folds: Sequence[Dataset]
    """To be used in place of the given ones."""
    handle: Any
    remote: Remote | None = None


class Executor(Protocol):
    def place[Result](self, folds: Sequence[Dataset]) -> Placed: ...

    def run[Result](
        self, jobs: Iterable[Callable[[RunContext], Result]], data: Placed, tell: Tell, rough: bool
    ) -> Iterator[Result]:
        """Each job's result as it ends. The next job is taken only when there is room for it.

        `tell` gets their events, one at a time. If `rough` timings will do, jobs may share a host.
        """
