"""The worker: builds one algorithm's index and times searches of it, when it is told to."""

import gc
import os
import random
import sys
import traceback
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias
from weakref import ref

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_info

from annbench.algorithm import Algorithm, Metric, Params, TrainingSet
from annbench.arrays import Ids, Vectors
from annbench.containment.guardian import notify
from annbench.running.meters import InterferenceMeter, MemoryMeter, Timed, timed, watching_compiler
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
    """What an index has cost so far. Its searches may add to that."""

    seconds: float
    index_bytes: int
    serving_bytes: int
    """The index, and the training rows if it keeps them."""
    peak_bytes: int | None
    flags: frozenset[str]
    blas: str
    interference: float = 1.0


@dataclass(frozen=True)
class Searched:
    timing: Timing
    built: Built
    interference: float


class Worker:
    def __init__(self, recipe: Recipe, cores: list[int] | None) -> None:
        if cores and sys.platform == "linux":
            os.sched_setaffinity(0, cores)
        self._recipe = recipe
        self._algorithm = recipe.source.load()
        self._index: Algorithm | None = None
        self._data: TrainingSet | None = None

    def warm_up(self, fold: SharedFold, query_params: Params) -> None:
        """Get imports and compilation done, on training rows alone."""
        train = self._training_set(fold, preload=False)
        count = min(len(train.vectors), max(WARM_UP_ROWS, 2 * self._recipe.k))
        rows = np.linspace(0, len(train.vectors) - 1, count).astype(np.intp)
        labels = None if train.labels is None else _read_only(train.labels[rows])
        small = replace(train, vectors=_read_only(train.vectors[rows]), labels=labels)
        # The parameters may not suit so few rows. The defaults then reach most of the same code.
        params = self._recipe.build_params
        with watching_compiler(notify):
            if not self._rehearse(small, params, query_params) and (params or query_params):
                self._rehearse(small, {}, {})
        gc.collect()
        gc.freeze()  # so that a collection inside a timing need not walk the imported modules

    def build(self, fold: SharedFold) -> Built:
        self._index = self._data = None  # the last fold's must be gone before the baseline is taken
        # The data stays mapped whatever the index keeps. It gets a view whose fate can be followed.
        data = self._data = self._training_set(fold, preload=True)
        view = np.frombuffer(data.vectors.data, data.vectors.dtype)
        train, self._rows_kept = replace(data, vectors=view.reshape(data.vectors.shape)), ref(view)
        self._queries = fold.test.map(preload=True)
        self._stopwatch = Stopwatch(len(train.vectors), self._recipe.k, train.threads)
        random.seed(train.seed)
        np.random.seed(train.seed)
        self._memory, others = MemoryMeter(), InterferenceMeter()
        done = timed(partial(self._algorithm, train, **self._recipe.build_params), train.threads)
        factor, self._index = others.factor(), done.result
        del view, train
        self._built = Built(done.seconds, 0, 0, self._memory.peak(), done.flags, _blas(), factor)
        return self.costs()

    def search(self, query_params: Params, rows: slice, sampling: Sampling) -> Searched:
        assert self._index is not None and self._data is not None
        search = partial(self._index.search, **query_params)
        late = self._stopwatch.late_build_seconds(search, self._data.vectors[:2])
        self._built = replace(self._built, seconds=self._built.seconds + late)
        others = InterferenceMeter()
        timing = self._stopwatch.measure(search, self._queries[rows], sampling)
        factor = others.factor()
        return Searched(timing, self.costs(timing.ids.nbytes), factor)

    def costs(self, our_bytes: int = 0) -> Built:
        """With the memory that is held now, and the most since the build or the last call."""
        assert self._data is not None
        peak, held = self._memory.peak(), max(self._memory.held() - our_bytes, 0)
        self._memory.reset_peak()
        return replace(
            self._built,
            index_bytes=held,
            serving_bytes=held + (0 if self._rows_kept() is None else self._data.vectors.nbytes),
            peak_bytes=None if peak is None else max(peak, held, self._built.peak_bytes or 0),
        )

    def warm_up_as_shard(self) -> None:
        """Load what `answer` adds to a search."""
        row = np.ones((1, 1), np.float32)
        true_distances(row, row, np.zeros((1, 1), np.int32), self._recipe.metric)

    def answer(self, query_params: Params, queries: Vectors) -> Timed[Candidates]:
        """One search of a shard, with the true distances by which the shards are merged."""
        index, train, k = self._index, self._data, self._recipe.k
        assert index is not None and train is not None
        queries = _read_only(queries)

        def search() -> Candidates:
            found = index.search(queries, k, **query_params)
            ids = checked_ids(found, len(queries), k, len(train.vectors))
            return ids, true_distances(train.vectors, queries, ids, train.metric, train.threads)

        return timed(search, train.threads)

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
