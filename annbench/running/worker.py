"""The worker: builds one algorithm's index and times searches of it, when it is told to."""

import gc
import os
import random
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from weakref import ref

import numpy as np
from threadpoolctl import threadpool_info

from annbench._util.arrays import Ids, Vectors
from annbench._util.processes.supervisor import at_end, excuse
from annbench.datasets.metrics import metric_named
from annbench.index import Index, Spec
from annbench.plugin.protocol import MetricName, Params, implements
from annbench.running.clients import Clients
from annbench.running.meters import (
    COMPILED,
    InterferenceMeter,
    MemoryMeter,
    Timed,
    timed,
    watching_compiler,
)
from annbench.running.queries import Queries
from annbench.running.shared import SharedFold
from annbench.running.source import AlgorithmSource
from annbench.running.supply import Delivery, Supply
from annbench.running.timing import Sampling, Stopwatch, Timing
from annbench.scoring import true_distances
from annbench.scoring.answers import Neighbours, checked_ids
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
    served_qps: float | None = None
    """By all clients together."""


class Worker:
    def __init__(self, spec: IndexSpec, cores: list[int] | None) -> None:
        if cores and sys.platform == "linux":
            os.sched_setaffinity(0, cores)
        self._spec = spec
        self._algorithm = spec.source.load()
        self._index_spec = Spec(
            self._algorithm.name,
            spec.metric,
            spec.build_params,
            seed=spec.seed,
            threads=spec.threads,
        )
        self._index: Index | None = None
        self._supply: Supply | None = None
        if any(implements(self._algorithm, method) for method in ("close", "shut_down")):
            at_end(self._end)

    def warm_up(self, fold: SharedFold, k: int, query_params: Params) -> None:
        """Get imports and compilation done, on training rows alone."""
        supply = Supply(self._algorithm, self._index_spec, fold, preload=False)
        count = min(len(supply.vectors), max(self._algorithm.warm_up_rows, 2 * k))
        rows = np.linspace(0, len(supply.vectors) - 1, count).astype(np.intp)
        params = self._spec.build_params
        with watching_compiler(excuse):
            rehearsed = self._rehearse(supply, rows, k, params, query_params)
            # The parameters may not suit so few rows. The defaults reach most of the same code.
            if not rehearsed and (params or query_params):
                self._rehearse(supply, rows, k, {}, {})
        del supply
        gc.collect()
        gc.freeze()  # so that a collection inside a timing need not walk the imported modules

    def warm_up_other(self, spec: IndexSpec, fold: SharedFold) -> None:
        Worker(spec, None).warm_up(fold, 1, {})

    def build(self, fold: SharedFold, rows: Ids | None) -> Costs:
        self._drop_index()
        # The last fold's rows must be gone before the baseline is taken.
        for name in ("_supply", "_first_rows", "_queries"):
            setattr(self, name, None)
        supply = self._supply = Supply(self._algorithm, self._index_spec, fold, preload=True)
        self._queries = Queries(fold.test.map(preload=True), fold.filter)
        self._first_rows = supply.as_queries(
            (np.arange(len(supply.vectors)) if rows is None else rows)[:2]
        )
        self._stopwatches: dict[int, Stopwatch] = {}
        random.seed(self._spec.seed)
        np.random.seed(self._spec.seed)
        self._memory = MemoryMeter()
        build = partial(supply.index, supply.delivery(rows))
        others = InterferenceMeter()
        with watching_compiler(excuse):
            done = timed(build, self._spec.threads)
        del build  # with its rows, which the index may have no need of
        self._index = done.result
        factor = self._slowed(others)
        self._costs = Costs(done.seconds, 0, 0, self._memory.peak(), done.flags, _blas(), factor)
        return self.costs()

    def update(self, step: Update) -> Timed[bool]:
        """Tells whether the index was built afresh."""
        index = self._index
        assert index is not None and self._supply is not None
        work: Callable[[], object]
        if isinstance(step, Insert):
            work = partial(_add, index, self._supply.delivery(step.rows))
        else:
            work = partial(index.remove, self._supply.ids(step.rows))
        before = ref(index.segment)
        with watching_compiler(excuse):
            done = timed(work, self._spec.threads)
        self._stopwatches = {}
        is_afresh = index.segment is not before() and index.segment.rows.live is None
        return Timed(is_afresh, done.seconds - done.compiling, done.flags - {COMPILED})

    def finish_build(self, k: int, query_params: Params) -> None:
        """Add to the build's time what the index has put off until it is searched."""
        assert self._supply is not None
        fresh = Stopwatch(self._supply.row_numbers, k, self._spec.threads)
        with watching_compiler(excuse):
            late = self._stopwatches.setdefault(k, fresh).late_build_seconds(
                self._search(query_params), self._first_rows
            )
        self._costs = replace(self._costs, seconds=self._costs.seconds + late)

    def measure(self, query_params: Params, step: Search, sampling: Sampling) -> Measurement:
        self.finish_build(step.k, query_params)
        search, others = self._search(query_params), InterferenceMeter()
        timing = self._stopwatches[step.k].measure(search, self._queries[step.queries], sampling)
        factor = self._slowed(others)
        served = self._clients(query_params, step).saturate(timing.ids) if step.clients else None
        return Measurement(timing, self.costs(timing.ids.nbytes), factor, served)

    def offer_load(self, query_params: Params, step: Search, rate: float) -> list[float]:
        return self._clients(query_params, step).offer(rate, self._spec.seed)

    def costs(self, our_bytes: int = 0) -> Costs:
        """With the memory that is held now, and the most since the build or the last call."""
        assert self._index is not None and self._supply is not None
        segment = self._index.segment
        peak = self._memory.peak()
        serving_bytes = max(self._memory.held() - our_bytes, 0)
        serving_bytes += round(self._supply.bytes_per_id * len(self._index))
        if segment.rows.vectors.borrowed:  # they were mapped before the meter began
            serving_bytes += segment.resident_bytes
        index_bytes = max(serving_bytes - segment.resident_bytes, 0)
        outside = None if segment.algorithm is None else segment.algorithm.size()
        if outside is not None:
            index_bytes = serving_bytes = int(outside)
        self._memory.reset_peak()
        return replace(
            self._costs,
            index_bytes=index_bytes,
            serving_bytes=serving_bytes,
            peak_bytes=None
            if peak is None
            else max(peak, index_bytes * (outside is None), self._costs.peak_bytes or 0),
            chosen={str(name): _plain(value) for name, value in self._index.describe().items()},
        )

    def warm_up_as_shard(self) -> None:
        """Load what `answer` adds to a search."""
        row = np.ones((1, 1), np.float32)
        with watching_compiler(excuse):
            true_distances(row, row, np.zeros((1, 1), np.int32), metric_named("euclidean"))

    def answer(self, queries: Vectors, k: int, query_params: Params) -> Timed[Neighbours]:
        """One search of a shard, with the true distances by which the shards are merged."""
        assert self._supply is not None
        search = self._search(query_params)
        vectors = self._supply.vectors
        metric = metric_named(self._spec.metric)
        threads = self._spec.threads

        def answer() -> Neighbours:
            ids = checked_ids(search(queries, k), len(queries), k, len(vectors))
            return ids, true_distances(vectors, queries, ids, metric, threads)

        return timed(answer, threads)

    def _search(self, query_params: Params) -> Callable[..., Ids]:
        """What to call with the queries and k; and then with their filter, if they have one."""
        index = self._index
        assert index is not None
        search: Callable[..., Ids] = partial(index.search, **query_params)
        if not index.segment.rows.columns:
            return search
        return lambda queries, k, filter: search(queries, k, filter=filter)

    def _clients(self, query_params: Params, step: Search) -> Clients:
        assert self._supply is not None and step.clients
        queries = self._queries[step.queries]
        rows = self._supply.row_numbers
        return Clients(self._search(query_params), queries, step.k, rows, step.clients)

    def _slowed(self, others: InterferenceMeter) -> float:
        """A server's own work cannot be told from other work."""
        return 1.0 if implements(self._algorithm, "shut_down") else others.factor()

    def _end(self) -> None:
        self._drop_index()
        self._algorithm.shut_down()

    def _drop_index(self) -> None:
        index = self._index
        self._index = None
        try:
            if index is not None:
                index.close()
        except Exception:
            traceback.print_exc()

    def _rehearse(
        self, supply: Supply, rows: Ids, k: int, build: Params, query_params: Params
    ) -> bool:
        queries = supply.as_queries(rows[:WARM_UP_QUERIES])

        def search() -> None:
            for some in (queries, queries[:1]):
                self._search(query_params)(*some.arguments(k))

        try:
            spec = replace(self._index_spec, build_params=build)
            index = self._index = supply.index(supply.delivery(rows), spec)
            search()
            if self._spec.updates:
                # A tenth of the rows is merged at once, and a single one waits in the tail.
                for some in (rows[: 1 + len(rows) // 10], rows[:1]):
                    index.remove(supply.ids(some))
                    _add(index, supply.delivery(some))
                search()
        except Exception:
            print(f"The warm-up on {len(rows):,} rows raised; the job goes on.")
            traceback.print_exc()
            return False
        finally:
            self._drop_index()
        return True


def _add(index: Index, rows: Delivery) -> object:
    return index.add(rows.vectors, rows.labels, ids=rows.ids, attributes=rows.attributes)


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
