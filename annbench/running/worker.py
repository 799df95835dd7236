"""The worker: builds one algorithm's index and times searches of it, when it is told to."""

import gc
import os
import random
import sys
import traceback
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_info

from annbench.algorithm import Algorithm, Metric, Params, TrainingSet
from annbench.arrays import Ids, Vectors
from annbench.running.meters import MemoryMeter, Timed, timed
from annbench.running.shared import SharedFold
from annbench.running.source import Source
from annbench.running.timing import Sampling, Stopwatch, Timing
from annbench.scoring import checked_ids, true_distances

WARM_UP_ROWS = 1000
WARM_UP_QUERIES = 64

Candidates: TypeAlias = tuple[Ids, NDArray[np.float64]]
"""Ids and their true distances."""


@dataclass(frozen=True)
class Recipe:
    """All that decides an index, apart from its data."""

    source: Source
    build_params: Params
    metric: Metric
    k: int
    threads: int
    seed: int


@dataclass(frozen=True)
class Built:
    seconds: float
    index_bytes: int
    peak_bytes: int | None
    flags: frozenset[str]
    blas: str

    def peak_with(self, search_peak: int | None) -> int | None:
        """The most that was held during this build or a search of its index."""
        if self.peak_bytes is None or search_peak is None:
            return None
        return max(self.index_bytes, self.peak_bytes, search_peak)


@dataclass(frozen=True)
class Searched:
    timing: Timing
    peak_bytes: int | None


class Worker:
    def __init__(self, recipe: Recipe, cores: list[int] | None) -> None:
        if cores and sys.platform == "linux":
            os.sched_setaffinity(0, cores)
        self._recipe = recipe
        self._algorithm = recipe.source.load()
        self._index: Algorithm | None = None

    def warm_up(self, fold: SharedFold, query_params: Params) -> None:
        """Get imports and compilation done, on training rows alone."""
        train = self._training_set(fold, preload=False)
        count = min(len(train.vectors), max(WARM_UP_ROWS, 2 * self._recipe.k))
        rows = np.linspace(0, len(train.vectors) - 1, count).astype(np.intp)
        labels = None if train.labels is None else _read_only(train.labels[rows])
        small = replace(train, vectors=_read_only(train.vectors[rows]), labels=labels)
        # The parameters may not suit so few rows. The defaults then reach most of the same code.
        params = self._recipe.build_params
        if not self._rehearse(small, params, query_params) and (params or query_params):
            self._rehearse(small, {}, {})
        gc.collect()
        gc.freeze()  # so that a collection inside a timing need not walk the imported modules

    def build(self, fold: SharedFold) -> Built:
        self._index = None
        train = self._training_set(fold, preload=True)
        self._queries = fold.test.map(preload=True)
        self._stopwatch = Stopwatch(len(train.vectors), self._recipe.k, train.threads)
        random.seed(train.seed)
        np.random.seed(train.seed)
        self._memory = MemoryMeter()
        done = timed(partial(self._algorithm, train, **self._recipe.build_params), train.threads)
        # The data stays mapped even if the index keeps no reference, to keep the baseline true.
        self._index, self._train = done.result, train
        peak = self._memory.peak()
        return Built(done.seconds, self._memory.held(), peak, done.flags, _blas())

    def search(self, query_params: Params, rows: slice, sampling: Sampling) -> Searched:
        assert self._index is not None
        self._memory.reset_peak()
        search = partial(self._index.search, **query_params)
        timing = self._stopwatch.measure(search, self._queries[rows], sampling)
        return Searched(timing, self._memory.peak())

    def warm_up_as_shard(self) -> None:
        """Load what `answer` adds to a search."""
        row = np.ones((1, 1), np.float32)
        true_distances(row, row, np.zeros((1, 1), np.int32), self._recipe.metric)

    def answer(self, query_params: Params, queries: Vectors) -> Timed[Candidates]:
        """One search of a shard, with the true distances by which the shards are merged."""
        index, train, k = self._index, self._train, self._recipe.k
        assert index is not None
        queries = _read_only(queries)

        def search() -> Candidates:
            found = index.search(queries, k, **query_params)
            ids = checked_ids(found, len(queries), k, len(train.vectors))
            return ids, true_distances(train.vectors, queries, ids, train.metric, train.threads)

        return timed(search, train.threads)

    def take_peak(self) -> int | None:
        """The most that was held since this was last called."""
        peak = self._memory.peak()
        self._memory.reset_peak()
        return peak

    def _rehearse(self, train: TrainingSet, build_params: Params, query_params: Params) -> bool:
        try:
            index = self._algorithm(train, **build_params)
            for count in (WARM_UP_QUERIES, 1):
                index.search(train.vectors[:count], self._recipe.k, **query_params)
        except Exception:
            print(f"The warm-up on {len(train.vectors):,} rows raised; the job goes on.")
            traceback.print_exc()
            return False
        return True

    def _training_set(self, fold: SharedFold, preload: bool) -> TrainingSet:
        return TrainingSet(
            fold.train.map(preload=preload),
            fold.labels.map(preload=preload) if fold.labels else None,
            self._recipe.metric,
            self._recipe.seed,
            self._recipe.threads,
        )


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def _blas() -> str:
    kernels = {
        f"{pool['internal_api']} {pool['version']} {pool.get('architecture') or ''}".strip()
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    return ", ".join(sorted(kernels))
