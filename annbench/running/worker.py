"""The worker: builds one algorithm's index and times searches of it, when it is told to."""

import gc
import os
import random
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from weakref import ref

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_info

from annbench._util.arrays import Vectors
from annbench._util.processes.supervisor import at_end, excuse
from annbench.datasets.metrics import metric_named
from annbench.plugin.protocol import Algorithm, MetricName, Params, TrainingSet
from annbench.running.meters import InterferenceMeter, MemoryMeter, Timed, timed, watching_compiler
from annbench.running.shared import SharedFold
from annbench.running.source import AlgorithmSource
from annbench.running.timing import Sampling, Stopwatch, Timing
from annbench.scoring import true_distances
from annbench.scoring.answers import Neighbours, checked_ids
from annbench.workloads import Search

WARM_UP_QUERIES = 64


@dataclass(frozen=True)
class IndexSpec:
    """All that decides an index, apart from its data."""

    source: AlgorithmSource
    build_params: Params
    metric: MetricName
    threads: int
    seed: int
    memory_limit: int | None = None


@dataclass(frozen=True)
class Costs:
    """What an index has cost so far. Its searches may add to that."""

    seconds: float
    index_bytes: int
    serving_bytes: int
    """The index, and the training rows if it keeps them."""
    peak_bytes: int | None
    flags: frozenset[str]
    blas: str
    interference: float = 1.0
    chosen: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Measurement:
    """One setting on one search step, not yet scored."""

    timing: Timing
    costs: Costs
    interference: float = 1.0


class Worker:
    def __init__(self, spec: IndexSpec, cores: list[int] | None) -> None:
        if cores and sys.platform == "linux":
            os.sched_setaffinity(0, cores)
        self._spec = spec
        self._algorithm = spec.source.load()
        self._index: Algorithm | None = None
        self._data: TrainingSet | None = None
        if self._algorithm.close is not Algorithm.close:
            at_end(self._drop_index)

    def warm_up(self, fold: SharedFold, k: int, query_params: Params) -> None:
        """Get imports and compilation done, on training rows alone."""
        train = self._training_set(fold, preload=False)
        count = min(len(train.vectors), max(self._algorithm.warm_up_rows, 2 * k))
        rows = np.linspace(0, len(train.vectors) - 1, count).astype(np.intp)
        labels = None if train.labels is None else _read_only(train.labels[rows])
        small = replace(train, vectors=_read_only(train.vectors[rows]), labels=labels)
        # The parameters may not suit so few rows. The defaults then reach most of the same code.
        params = self._spec.build_params
        with watching_compiler(excuse):
            if not self._rehearse(small, k, params, query_params) and (params or query_params):
                self._rehearse(small, k, {}, {})
        gc.collect()
        gc.freeze()  # so that a collection inside a timing need not walk the imported modules

    def warm_up_other(self, spec: IndexSpec, fold: SharedFold) -> None:
        Worker(spec, None).warm_up(fold, 1, {})

    def build(self, fold: SharedFold) -> Costs:
        self._drop_index()
        self._data = None  # the last fold's must be gone before the baseline is taken
        # The data stays mapped whatever the index keeps. It gets a view whose fate can be followed.
        data = self._data = self._training_set(fold, preload=True)
        view = np.frombuffer(data.vectors.data, data.vectors.dtype)
        train, self._rows_kept = replace(data, vectors=view.reshape(data.vectors.shape)), ref(view)
        self._queries = fold.test.map(preload=True)
        self._stopwatches: dict[int, Stopwatch] = {}
        random.seed(train.seed)
        np.random.seed(train.seed)
        self._memory, others = MemoryMeter(), InterferenceMeter()
        with watching_compiler(excuse):
            done = timed(partial(self._make_index, train, self._spec.build_params), train.threads)
        factor, peak = others.factor(), self._memory.peak()
        chosen = {str(name): _plain(value) for name, value in done.result.describe().items()}
        del view, train
        self._costs = Costs(done.seconds, 0, 0, peak, done.flags, _blas(), factor, chosen)
        return self.costs()

    def finish_build(self, k: int, query_params: Params) -> None:
        """Add to the build's time what the index has put off until it is searched."""
        assert self._index is not None and self._data is not None
        rows, search = self._data.vectors, partial(self._index.search, **query_params)
        stopwatch = self._stopwatches.setdefault(k, Stopwatch(len(rows), k, self._spec.threads))
        with watching_compiler(excuse):
            late = stopwatch.late_build_seconds(search, rows[:2])
        self._costs = replace(self._costs, seconds=self._costs.seconds + late)

    def measure(self, query_params: Params, step: Search, sampling: Sampling) -> Measurement:
        assert self._index is not None
        self.finish_build(step.k, query_params)
        search, others = partial(self._index.search, **query_params), InterferenceMeter()
        timing = self._stopwatches[step.k].measure(search, self._queries[step.queries], sampling)
        factor = others.factor()
        return Measurement(timing, self.costs(timing.ids.nbytes), factor)

    def costs(self, our_bytes: int = 0) -> Costs:
        """With the memory that is held now, and the most since the build or the last call."""
        assert self._data is not None
        peak, held = self._memory.peak(), max(self._memory.held() - our_bytes, 0)
        self._memory.reset_peak()
        return replace(
            self._costs,
            index_bytes=held,
            serving_bytes=held + (0 if self._rows_kept() is None else self._data.vectors.nbytes),
            peak_bytes=None if peak is None else max(peak, held, self._costs.peak_bytes or 0),
        )

    def warm_up_as_shard(self) -> None:
        """Load what `answer` adds to a search."""
        row, metric = np.ones((1, 1), np.float32), metric_named(self._spec.metric)
        with watching_compiler(excuse):
            true_distances(row, row, np.zeros((1, 1), np.int32), metric)

    def answer(self, queries: Vectors, k: int, query_params: Params) -> Timed[Neighbours]:
        """One search of a shard, with the true distances by which the shards are merged."""
        index, train, metric = self._index, self._data, metric_named(self._spec.metric)
        assert index is not None and train is not None
        queries = _read_only(queries)

        def search() -> Neighbours:
            found = index.search(queries, k, **query_params)
            ids = checked_ids(found, len(queries), k, len(train.vectors))
            return ids, true_distances(train.vectors, queries, ids, metric, train.threads)

        return timed(search, train.threads)

    def _make_index(self, train: TrainingSet, build_params: Params) -> Algorithm:
        """In two steps, so that an index whose build fails can still be closed."""
        algorithm: Any = self._algorithm
        index = self._index = algorithm.__new__(algorithm, train, **build_params)
        index.__init__(train, **build_params)
        return index  # type: ignore[no-any-return]

    def _drop_index(self) -> None:
        index, self._index = self._index, None
        try:
            if index is not None:
                type(index).close(index)
        except Exception:
            traceback.print_exc()

    def _rehearse(self, train: TrainingSet, k: int, build: Params, query_params: Params) -> bool:
        try:
            index = self._make_index(train, build)
            for count in (WARM_UP_QUERIES, 1):
                index.search(train.vectors[:count], k, **query_params)
        except Exception:
            print(f"The warm-up on {len(train.vectors):,} rows raised; the job goes on.")
            traceback.print_exc()
            return False
        finally:
            self._drop_index()
        return True

    def _training_set(self, fold: SharedFold, preload: bool) -> TrainingSet:
        return TrainingSet(
            fold.train.map(preload=preload),
            fold.labels.map(preload=preload) if fold.labels else None,
            self._spec.metric,
            self._spec.seed,
            self._spec.threads,
        )


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float | None) else str(value)


def _blas() -> str:
    kernels = {
        f"{pool['internal_api']} {pool['version']} {pool.get('architecture') or ''}".strip()
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    return ", ".join(sorted(kernels))
