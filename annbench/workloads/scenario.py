"""The conditions under which jobs are ranked together."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from annbench.datasets import Dataset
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
    key: str = ""
    """What its jobs know it by. Format 1 has one scenario, and no key."""

    def asking(self, k: int, goal: Mapping[str, Any] | None = None) -> Self:
        identity = json.dumps([self.data_hash, self.metric, k, goal], sort_keys=True).encode()
        key = content_hash(np.frombuffer(identity, np.uint8))[:8]
        return replace(self, k=k, goal=goal or {}, key=key)


def describe_scenario(folds: Sequence[Dataset], k: int) -> Scenario:
    first = folds[0]
    hashes = [content_hash(f.train, f.test, f.train_labels, f.test_labels) for f in folds]
    return Scenario(
        dataset=first.name,
        data_hash=content_hash(np.array(hashes, dtype="S")),
        rows=len(first.train),
        dimensions=first.train.shape[1],
        queries=sum(len(fold.test) for fold in folds),
        folds=len(folds),
        metric=first.metric,
        classes=first.classes,
        k=k,
        notes=first.notes,
    ).asking(k)
