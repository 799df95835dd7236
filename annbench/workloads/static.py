"""The plain benchmark: build once, then search."""

from collections.abc import Iterator, Sequence

from annbench.workloads.scenario import Scenario
from annbench.workloads.steps import Build, Search, Step


def static_steps(scenarios: Sequence[Scenario]) -> Iterator[Step]:
    """For scenarios that differ only in k, and so share their builds."""
    for fold in range(scenarios[0].folds):
        yield Build(fold)
        yield from (Search(fold, scenario.k) for scenario in scenarios)
