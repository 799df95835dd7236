"""A contained worker on cores of its own, as its caller sees it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from annbench._util.cache import cache_environment
from annbench._util.processes.child import Child, over_memory_limit
from annbench.plugin.protocol import Params
from annbench.results import Machine
from annbench.running.meters import COMPILED, Timed
from annbench.running.resources import claim_cores, thread_environment
from annbench.running.shared import SharedFold
from annbench.running.timing import Sampling
from annbench.running.worker import Costs, IndexSpec, Measurement, Worker
from annbench.workloads import Build, Search, Update

NO_OWN_CORES = "had fewer free cores than threads"


@dataclass(frozen=True)
class Watch:
    """What a handle asks and tells while its worker is busy."""

    cancelled: Callable[[], bool] = bool
    compiled: Callable[[float], None] = lambda _: None
    """Told of seconds that went on compiling, which no time limit counts."""


class Handle(Protocol):
    """Each call has `seconds`, and raises `ChildError` with a status and a reason.

    If the plugin only raised or gave a bad answer, the handle is still `alive`.
    """

    @property
    def alive(self) -> bool: ...

    @property
    def shard_machines(self) -> Sequence[Machine]: ...

    def warm_up(self, fold: int, k: int, query_params: Params, seconds: float) -> None: ...

    def build(self, step: Build, seconds: float) -> Costs: ...

    def measure(
        self, query_params: Params, step: Search, sampling: Sampling, seconds: float
    ) -> Measurement: ...

    def close(self) -> str:
        """End the worker, and return what it printed."""


class WorkerHandle:
    shard_machines = ()

    def __init__(self, folds: Sequence[SharedFold], spec: IndexSpec, watch: Watch) -> None:
        self._folds = folds
        environment = cache_environment() | {"PYTHONHASHSEED": "0"}
        environment |= thread_environment(spec.threads)
        with ExitStack() as stack:
            cores = stack.enter_context(claim_cores(max(spec.threads, spec.clients)))
            crowded = cores is not None and len(cores) < spec.threads
            self._flags = {NO_OWN_CORES} if crowded else set()
            make = partial(Worker, spec, None if crowded else cores)
            descriptors = sorted({fold.train.descriptor for fold in folds})
            self.child = stack.enter_context(
                Child(make, 0, spec.memory_limit, environment, descriptors)
            )
            self.child.data_bytes = max(fold.nbytes for fold in folds)
            self.child.cancelled, self.child.on_excuse = watch.cancelled, watch.compiled
            self._resources = stack.pop_all()

    @property
    def alive(self) -> bool:
        return self.child.alive

    def warm_up(self, fold: int, k: int, query_params: Params, seconds: float) -> None:
        self.child.seconds = seconds
        self.child.call(Worker.warm_up, self._folds[fold], k, query_params)

    def warm_up_other(self, spec: IndexSpec, seconds: float) -> None:
        self.child.seconds = seconds
        self.child.call(Worker.warm_up_other, spec, self._folds[0])

    def build(self, step: Build, seconds: float) -> Costs:
        self.child.seconds = seconds
        costs = self.child.call(Worker.build, self._folds[step.fold], step.rows)
        if COMPILED in costs.flags:  # the warm-up was too small to reach that code
            costs = self.child.call(Worker.build, self._folds[step.fold], step.rows)
        return self.checked(costs)

    def measure(
        self, query_params: Params, step: Search, sampling: Sampling, seconds: float
    ) -> Measurement:
        self.child.seconds = seconds
        measured = self.child.call(Worker.measure, query_params, step, sampling)
        return replace(measured, costs=self.checked(measured.costs))

    def update(self, step: Update, seconds: float) -> Timed[bool]:
        self.child.seconds = seconds
        return self.child.call(Worker.update, step)

    def offer_load(
        self, query_params: Params, step: Search, rate: float, seconds: float
    ) -> list[float]:
        self.child.seconds = seconds
        return self.child.call(Worker.offer_load, query_params, step, rate)

    def checked(self, costs: Costs) -> Costs:
        """Catches a spike that fell between two looks at the worker's memory."""
        if costs.peak_bytes and costs.peak_bytes > self.child.memory_bytes:
            raise over_memory_limit(self.child.memory_bytes)
        return replace(costs, flags=costs.flags | self._flags)

    def close(self) -> str:
        self._resources.close()
        return self.child.output
