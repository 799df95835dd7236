"""What the two FLANN adapters share."""

from pathlib import Path
from typing import Any, ClassVar, Self, cast

import numpy as np

from annbench import Grid, Ids, Problem, TrainingSet, Vectors
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import (
    FILE,
    Peer,
    base_line,
    doublings,
    widened,
)
from annbench_plugins.peers.preparation import for_metric


class FlannPeer(Peer):
    """One of FLANN's indexes. `checks` is the number of points that a query measures."""

    metrics = ("euclidean", "cosine")
    requires = ("pyflann_ibeis",)
    repeatable = False  # its shuffles draw from std::random_device, whatever the seed

    fixed: ClassVar[Params]
    """FLANN's parameters that no setting changes."""

    def __init__(self, train: TrainingSet, **varied: int) -> None:
        self._open(train).build_index(
            for_metric(train.vectors, train.metric), **self.fixed, **varied
        )

    def _open(self, train: TrainingSet) -> Any:
        from pyflann_ibeis import FLANN

        self._metric, self._rows = train.metric, len(train.vectors)
        self._index = FLANN(cores=train.threads)
        return self._index

    def search(self, queries: Vectors, k: int, checks: int = 2048) -> Ids:
        count = min(k, self._rows)
        ids = self._index.nn_index(for_metric(queries, self._metric), count, checks=checks)[0]
        ids = ids.reshape(len(queries), count)
        if 2 * count > self._rows:
            self._blank_unfilled(ids)
        return widened(ids, k)

    def _blank_unfilled(self, ids: Ids) -> None:
        """Asked for nearly all rows, the forest may find fewer, and leaves stale memory after them.

        So an answer ends at its first id that is out of range or a repeat.
        """
        for row in ids:
            sound = np.zeros(len(row), bool)
            sound[np.unique(row, return_index=True)[1]] = True
            sound &= (row >= 0) & (row < self._rows)
            row[~np.logical_and.accumulate(sound)] = -1

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        return {"checks": doublings(max(64, 4 * problem.k), problem.rows)}

    def save(self, folder: Path, train: TrainingSet) -> None:
        self._index.save_index(cast(Any, str(folder / FILE)))

    @classmethod
    def load(cls, folder: Path, train: TrainingSet) -> Self | None:
        self, rows = cls.__new__(cls), for_metric(train.vectors, train.metric)
        self._open(train).load_index(str(folder / FILE), rows)
        return self

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        values = {**cls.fixed, **{name: params[name] for name in cls.build_grid}}
        own = "".join(f", {name}={value!r}" for name, value in values.items())
        return f"""
from pyflann_ibeis import FLANN
{base_line(problem)}
(own := FLANN()).build_index(base{own})
{base_line(problem).replace("base", "asked").replace("vectors", "queries")}
rows, _ = own.nn_index(asked, {problem.k}, checks={params["checks"]})
own.save_index("my-index.flann")
"""
