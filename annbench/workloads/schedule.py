"""The steps of scenarios that differ only in what they ask, and so share their indexes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from annbench.workloads.scenario import Scenario
from annbench.workloads.steps import Build, Insert, Search, Step


def steps_of(scenarios: Sequence[Scenario], updates: Sequence[Step]) -> Iterator[Step]:
    """Build and search in each fold, or follow `updates`. The largest k is asked first."""
    plain = [step for fold in range(scenarios[0].folds) for step in (Build(fold), Search(fold, 0))]
    for step in [*_rehearsal(updates, scenarios[0].rows), *updates] or plain:
        if isinstance(step, Search):
            for each in sorted(scenarios, key=lambda scenario: -scenario.k):
                yield replace(step, k=each.k, clients=each.clients)
        else:
            yield step


def live_rows(steps: Sequence[Step], rows: int) -> Iterator[NDArray[np.bool_]]:
    """Which rows are in the index at each search."""
    live = np.zeros(rows, bool)
    for step in steps:
        if isinstance(step, Search):
            yield live.copy()
        else:
            apply_to(live, step)


def apply_to(live: NDArray[np.bool_], step: Step) -> None:
    if isinstance(step, Build):
        live[:] = step.rows is None
    if not isinstance(step, Search) and step.rows is not None:
        live[step.rows] = isinstance(step, Build | Insert)


def _rehearsal(updates: Sequence[Step], rows: int) -> list[Step]:
    """The first search decides the efforts, which would be too low if the index grew much."""
    sizes = [int(live.sum()) for live in live_rows(updates, rows)]
    if not sizes or 2 * sizes[0] >= max(sizes):
        return []
    largest = int(np.argmax(sizes))
    [live] = (each for at, each in enumerate(live_rows(updates, rows)) if at == largest)
    return [Build(0, np.flatnonzero(live)), Search(0, 0, number=largest, rehearsal=True)]
