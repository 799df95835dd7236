"""The worker: builds one algorithm's index and times searches of it, when it is told to."""

import gc
import os
import random
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np
from threadpoolctl import threadpool_info

from annbench._util.arrays import Ids, Vectors, bytes_of, read_only, widened
from annbench._util.processes.supervisor import at_end, excuse
from annbench.datasets.metrics import metric_named
from annbench.datasets.vector_types import vector_type
from annbench.plugin.attributes import Attributes
from annbench.plugin.protocol import MetricName, Params, TrainingSet, implements
from annbench.running.clients import Clients
from annbench.running.meters import (
    COMPILED,
    GpuMeter,
    InterferenceMeter,
    MemoryMeter,
    Timed,
    timed,
    watching_compiler,
)
from annbench.running.queries import Queries
from annbench.running.shared import SharedFold
from annbench.running.source import AlgorithmSource
from annbench.running.timing import Sampling, Stopwatch, Timing
from annbench.scoring import true_distances
from annbench.scoring.answers import Neighbours, checked_ids
from annbench.serving.collection import Collection, rows_of
from annbench.serving.fitting import labels_or_targets
from annbench.workloads import Insert, Search, Update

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
    updates: bool = False
    clients: int = 0
    """The most that will call at once."""


@dataclass(frozen=True)
class Costs:
    """What an index has cost so far. Its searches may add to that."""

    seconds: float
    index_bytes: int
    serving_bytes: int
    """The index, on the host and on a GPU, and the training rows if it keeps them."""
    peak_bytes: int | None
    flags: frozenset[str]
    blas: str
    interference: float = 1.0
    chosen: Mapping[str, Any] = field(default_factory=dict)
    gpu_bytes: int | None = None
    gpu_peak_bytes: int | None = None


@dataclass(frozen=True)
class Measurement:
    """One setting on one search step, not yet scored."""

    timing: Timing
    costs: Costs
    interference: float = 1.0
    served_qps: float | None = None
    """By all clients together."""


class Worker:
    def __init__(self, spec: IndexSpec, cores: list[int] | None) -> None:
        if cores and sys.platform == "linux":
            os.sched_setaffinity(0, cores)
        self._spec = spec
        self._algorithm = spec.source.load()
        self._held: Collection | None = None
        self._data: TrainingSet | None = None
        if any(implements(self._algorithm, method) for method in ("close", "shut_down")):
            at_end(self._end)

    def warm_up(self, fold: SharedFold, k: int, query_params: Params) -> None:
        """Get imports and compilation done, on training rows alone."""
        train = self._training_set(fold, preload=False)
        count = min(len(train.vectors), max(self._algorithm.warm_up_rows, 2 * k))
        small = self._fitted(
            rows_of(train, np.linspace(0, len(train.vectors) - 1, count).astype(np.intp))
        )
        queries = self._own_rows(small, fold, min(WARM_UP_QUERIES, count, fold.test.shape[0]))
        # The parameters may not suit so few rows. The defaults then reach most of the same code.
        params = self._spec.build_params
        with watching_compiler(excuse):
            if not self._rehearse(small, queries, k, params, query_params) and (
                params or query_params
            ):
                self._rehearse(small, queries, k, {}, {})
        gc.collect()
        gc.freeze()  # so that a collection inside a timing need not walk the imported modules

    def warm_up_other(self, spec: IndexSpec, fold: SharedFold) -> None:
        Worker(spec, None).warm_up(fold, 1, {})

    def build(self, fold: SharedFold, rows: Ids | None) -> Costs:
        self._drop_index()
        # The last fold's rows must be gone before the baseline is taken.
        for name in ("_data", "_built_on", "_first_rows", "_queries"):
            setattr(self, name, None)
        data = self._data = self._training_set(fold, preload=True)
        train = self._fitted(data if rows is None else rows_of(data, rows))
        held = self._held = Collection(self._algorithm, train, self._spec.build_params, rows)
        self._queries = Queries(fold.test.map(preload=True), fold.filter)
        self._first_rows = self._own_rows(
            train, fold, min(2, len(train.vectors), len(self._queries))
        )
        self._stopwatches: dict[int, Stopwatch] = {}
        random.seed(train.seed)
        np.random.seed(train.seed)
        # The rows are there whatever the index keeps, so they count only if it needs them.
        self._memory, self._built_on, others = MemoryMeter(), train.vectors, InterferenceMeter()
        self._gpu_memory = GpuMeter()
        with watching_compiler(excuse):
            done = timed(held.build, train.threads)
        factor, peak = self._slowed(others), self._memory.peak()
        self._costs = Costs(done.seconds, 0, 0, peak, done.flags, _blas(), factor)
        return self.costs()

    def update(self, step: Update | None) -> Timed[bool]:
        """With None, whatever is left to do before a search. Tells whether it built afresh."""
        held, data = self._held, self._data
        assert held is not None and held.keys is not None and data is not None
        work, builds = cast(Callable[[], object], held.settle), held.builds
        if isinstance(step, Insert):
            new = self._fitted(rows_of(data, step.rows))
            work = partial(held.insert, new, step.rows, new.attributes or {})
        elif step:
            found = np.isin(held.keys, step.rows)
            work = partial(
                held.delete,
                np.flatnonzero(found if held.train.live is None else found & held.train.live),
            )
        with watching_compiler(excuse):
            done = timed(work, data.threads)
        self._stopwatches = {}
        return Timed(held.builds > builds, done.seconds - done.compiling, done.flags - {COMPILED})

    def finish_build(self, k: int, query_params: Params) -> None:
        """Add to the build's time what the index has put off until it is searched."""
        assert self._held is not None
        fresh = Stopwatch(len(self._held.train.vectors), k, self._spec.threads)
        with watching_compiler(excuse):
            late = self._stopwatches.setdefault(k, fresh).late_build_seconds(
                self._search(query_params), self._first_rows
            )
        self._costs = replace(self._costs, seconds=self._costs.seconds + late)

    def measure(self, query_params: Params, step: Search, sampling: Sampling) -> Measurement:
        assert self._held is not None
        self.finish_build(step.k, query_params)
        search, others = self._search(query_params), InterferenceMeter()
        timing = self._stopwatches[step.k].measure(search, self._queries[step.queries], sampling)
        factor = self._slowed(others)
        served = self._clients(query_params, step).saturate(timing.ids) if step.clients else None
        if (keys := self._held.keys) is not None:
            timing.ids[:] = np.append(keys, -1)[timing.ids]
        return Measurement(timing, self.costs(timing.ids.nbytes), factor, served)

    def offer_load(self, query_params: Params, step: Search, rate: float) -> list[float]:
        return self._clients(query_params, step).offer(rate, self._spec.seed)

    def costs(self, our_bytes: int = 0) -> Costs:
        """With the memory that is held now, and the most since the build or the last call."""
        held = self._held
        assert held is not None and held.algorithm is not None
        peak, index_bytes = self._memory.peak(), self._memory.held() - our_bytes
        if held.train.vectors is not self._built_on:
            index_bytes -= held.own_bytes
        index_bytes = max(index_bytes, 0)
        serving_bytes = index_bytes + held.lends_rows * bytes_of(held.train.vectors)
        on_gpu = self._gpu_memory.read()
        if on_gpu:
            serving_bytes += on_gpu.held
        if (outside := held.algorithm.size()) is not None:
            index_bytes = serving_bytes = int(outside)
        self._memory.reset_peak()
        return replace(
            self._costs,
            index_bytes=index_bytes,
            serving_bytes=serving_bytes,
            gpu_bytes=on_gpu.held if on_gpu else None,
            gpu_peak_bytes=on_gpu.peak if on_gpu else None,
            peak_bytes=None
            if peak is None
            else max(peak, index_bytes * (outside is None), self._costs.peak_bytes or 0),
            chosen={str(name): _plain(value) for name, value in held.algorithm.describe().items()},
        )

    def warm_up_as_shard(self) -> None:
        """Load what `answer` adds to a search."""
        row = np.ones((1, 1), np.float32)
        with watching_compiler(excuse):
            true_distances(row, row, np.zeros((1, 1), np.int32), metric_named("euclidean"))

    def answer(self, queries: Vectors, k: int, query_params: Params) -> Timed[Neighbours]:
        """One search of a shard, with the true distances by which the shards are merged."""
        search, train, metric = (
            self._search(query_params),
            self._data,
            metric_named(self._spec.metric),
        )
        assert train is not None
        queries = read_only(queries)

        def answer() -> Neighbours:
            ids = checked_ids(search(queries, k), len(queries), k, len(train.vectors))
            return ids, true_distances(train.vectors, queries, ids, metric, train.threads)

        return timed(answer, train.threads)

    def _search(self, query_params: Params) -> Callable[..., Ids]:
        assert self._held is not None
        return self._held.searcher(query_params, filtered=bool(self._held.train.attributes))

    def _clients(self, query_params: Params, step: Search) -> Clients:
        assert self._held is not None and step.clients
        rows, in_turns = len(self._held.train.vectors), not self._algorithm.thread_safe
        return Clients(
            self._search(query_params),
            self._queries[step.queries],
            step.k,
            rows,
            step.clients,
            in_turns,
        )

    def _slowed(self, others: InterferenceMeter) -> float:
        """A server's own work cannot be told from other work."""
        return 1.0 if implements(self._algorithm, "shut_down") else others.factor()

    def _end(self) -> None:
        self._drop_index()
        self._algorithm.shut_down()

    def _drop_index(self) -> None:
        held, self._held = self._held, None
        try:
            if held is not None:
                held.close()
        except Exception:
            traceback.print_exc()

    def _rehearse(
        self, train: TrainingSet, queries: Queries, k: int, build: Params, query_params: Params
    ) -> bool:
        try:
            (held := Collection(self._algorithm, train, build)).build()
            self._held = held
            for some in (queries, queries[:1]):
                self._search(query_params)(*some.arguments(k))
            if self._spec.updates and len(rows := np.arange(len(train.vectors) // 10)):
                held.delete(rows)
                held.insert(new := rows_of(train, rows), rows, new.attributes or {})
        except Exception:
            print(f"The warm-up on {len(train.vectors):,} rows raised; the job goes on.")
            traceback.print_exc()
            return False
        finally:
            self._drop_index()
        return True

    def _training_set(self, fold: SharedFold, preload: bool) -> TrainingSet:
        return TrainingSet(
            read_only(fold.train.map(preload=preload)),
            metric=self._spec.metric,
            seed=self._spec.seed,
            threads=self._spec.threads,
            attributes=Attributes(fold.attributes) if fold.attributes else None,
            **labels_or_targets(fold.labels.map(preload=preload) if fold.labels else None),
        )

    def _fitted(self, train: TrainingSet) -> TrainingSet:
        """In a type that the algorithm takes."""
        if vector_type(train.vectors, metric_named(train.metric)) in self._algorithm.vector_types:
            return train
        return replace(train, vectors=widened(train.vectors))

    def _own_rows(self, train: TrainingSet, fold: SharedFold, count: int) -> Queries:
        """Training rows in the form of queries."""
        rows = metric_named(train.metric).as_queries(train.vectors[:count])
        return Queries(rows, fold.filter and fold.filter[:count])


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
