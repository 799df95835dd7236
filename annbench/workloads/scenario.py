"""The conditions under which jobs are ranked together."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from annbench.plugin.protocol import MetricName
from annbench.scoring import content_hash


@dataclass(frozen=True)
class Scenario:
    """Its fields are stored in run.json under these names."""

    dataset: str
    data_hash: str
    rows: int
    """Training rows of the first fold."""
    dimensions: int
    queries: int
    """Over all folds."""
    folds: int
    metric: MetricName
    """The data set's own; a classifier may run under another."""
    classes: Sequence[str]
    k: int
    notes: Sequence[str] = ()
    goal: Mapping[str, Any] = field(default_factory=dict)
    """What a tuning was asked for."""
    verdict: Sequence[str] = ()
    """What a tuning found."""
    filter: str = ""
    selectivity: float | None = None
    """The mean share of the rows that pass a query's filter."""
    updates: str = ""
    live_rows: Sequence[int] = ()
    """At each search between updates."""
    clients: int | None = None
    standardized: bool = False
    unlike_units: bool = False
    """One feature varies far more than most do."""
    regression: bool = False
    votes: Sequence[str] = ("uniform",)
    """Each is worked out from the same answers, and is read as a scenario of its own."""
    workload_hash: str = ""
    """Of the filter and the updates."""
    source: Mapping[str, Any] | None = None
    """The arguments of `annbench.load` that give all rows again; None for data in memory."""
    loads_filter: bool = False
    """Its filter is on the user's own attributes, as against a random one."""
    given_labels: Sequence[str] = ()
    """The algorithms that may need the labels to build."""
    plugin_files: Mapping[str, str] = field(default_factory=dict)
    """By the name of each algorithm that came from a single file."""
    untried: Sequence[str] = ()
    """Algorithms that were asked for, and are not installed."""
    key: str = ""
    """What its jobs know it by. Format 1 has one scenario, and no key."""

    @property
    def parts(self) -> int:
        """Its folds, or its searches between updates. Each has its own truth and answers."""
        return len(self.live_rows) or self.folds

    @property
    def labelled(self) -> bool:
        return bool(self.classes) or self.regression

    def asking(
        self, k: int, goal: Mapping[str, Any] | None = None, clients: int | None = None
    ) -> Self:
        beyond = [self.workload_hash, clients] if self.workload_hash or clients else []
        identity = json.dumps(
            [self.data_hash, self.metric, k, goal, *beyond], sort_keys=True
        ).encode()
        key = content_hash(np.frombuffer(identity, np.uint8))[:8]
        return replace(self, k=k, goal=goal or {}, clients=clients, key=key)
