"""The one engine: an index that is built when it is needed, and asked setting by setting."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from annbench._util.processes.child import ChildError
from annbench.datasets import Dataset, metric_named
from annbench.plugin.protocol import Params
from annbench.results import Answer, Job, Machine, Status
from annbench.running.clients import LOADS
from annbench.running.handle import Handle, Watch, WorkerHandle
from annbench.running.meters import BUSY
from annbench.running.timing import Sampling
from annbench.running.worker import Costs, IndexSpec
from annbench.scoring import Eligible, true_distances
from annbench.workloads import Build, Insert, Search, Step, Update
from annbench.workloads.schedule import apply_to

NOTABLE_INTERFERENCE = 1.25


class Answered(NamedTuple):
    job: Job
    answer: Answer


class Failed(NamedTuple):
    job: Job
    params: Params
    status: Status
    reason: str


class Finished(NamedTuple):
    job: Job
    log: str


class Doing(NamedTuple):
    text: str


class Compiled(NamedTuple):
    seconds: float


type Event = Answered | Failed | Finished | Doing | Compiled


@dataclass(frozen=True)
class RunContext:
    """What an executor gives a job, wherever it runs it."""

    folds: Sequence[Dataset]
    open: Callable[[IndexSpec, Watch], Handle]
    tell: Callable[[Event], None]
    cancelled: Callable[[], bool] = bool
    machine: Machine | None = None
    """If it is not the run's own."""


class Engine:
    """A context manager. Its worker starts with the first evaluation, and ends with it.

    Each step may take `seconds()`. A failure is a `ChildError`; the index may then be `lost`.
    """

    def __init__(
        self,
        context: RunContext,
        spec: IndexSpec,
        seconds: Callable[[], float],
        compiled: Callable[[float], None] = lambda _: None,
    ) -> None:
        self._context, self._spec, self._seconds = context, spec, seconds
        self._watch = Watch(context.cancelled, compiled)
        self._handle: Handle | None = None
        self._build = Build(0)
        self._live: NDArray[np.bool_] | None = None
        self._waiting: list[Update] = []
        self._searched = 0
        """How many of the waiting updates came before the last search step."""
        self._updated: Mapping[str, float] = {}
        self._costs: Costs | None = None
        self.lost, self.stage, self.log = False, "starting", ""
        self.most_build_seconds = math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.log = (self._handle.close() if self._handle else "") + self.log

    def apply(self, step: Step) -> None:
        """A change is carried out only if a search follows that is not stored yet."""
        if isinstance(step, Search):
            self._searched = len(self._waiting)
            return
        if isinstance(step, Build):
            self._build, self._costs, self._waiting, self._searched = step, None, [], 0
            self._live = (
                None
                if step.rows is None
                else np.zeros(len(self._context.folds[step.fold].train), bool)
            )
        else:
            self._waiting.append(step)
        self._updated = {}
        if self._live is not None:
            apply_to(self._live, step)

    def build(self, params: Params, k: int) -> Costs:
        """The index as it stands. A warm-up with this setting comes before the first build."""
        if self._costs is None:
            self.lost = True
            if self._handle is None:
                self._enter("importing")
                self._handle = self._context.open(self._spec, self._watch)
                self._handle.warm_up(self._build.fold, k, params, self._seconds())
            self._enter("building")
            self._costs = self._handle.build(
                self._build, min(self._seconds(), self.most_build_seconds)
            )
        if self._waiting:
            self.lost = True
            self._update(self._waiting[: self._searched])
            self._updated = self._update(self._waiting[self._searched :]) or self._updated
            self._waiting, self._searched = [], 0
        self.lost = False
        return self._costs

    def _update(self, steps: Sequence[Update]) -> dict[str, float]:
        """The rows and seconds of each kind."""
        if not steps:
            return {}
        self._enter("updating")
        handle = cast(WorkerHandle, self._handle)
        names = ("inserts", "insert_seconds", "deletes", "delete_seconds", "rebuilds")
        totals = dict.fromkeys(names, 0.0)
        for step in steps:
            kind = "insert" if isinstance(step, Insert) else "delete"
            done = handle.update(step, self._seconds())
            totals[f"{kind}s"] += len(step.rows)
            totals[f"{kind}_seconds"] += done.seconds
            totals["rebuilds"] += done.result
        return totals

    def under_load(self, answer: Answer, step: Search) -> Answer:
        """With the latencies at each offered rate."""
        assert answer.served_qps
        handle, rates = (
            cast(WorkerHandle, self._handle),
            [share * answer.served_qps for share in LOADS],
        )
        with self._noting_failure(answer.query_params, step):
            latencies = [
                handle.offer_load(answer.query_params, step, rate, self._seconds())
                for rate in rates
            ]
        loads = [(rate, len(own)) for rate, own in zip(rates, latencies, strict=True)]
        return replace(answer, loads=loads, load_seconds=np.concatenate(latencies))

    @contextmanager
    def _noting_failure(self, params: Params, step: Search) -> Iterator[None]:
        try:
            yield
        except ChildError as error:
            self.lost |= not (self._handle and self._handle.alive)
            self.log += f"annbench: {error.status} at {dict(params)}, part {step.part}: {error}\n"
            raise

    def evaluate(self, params: Params, step: Search, sampling: Sampling) -> Answer:
        with self._noting_failure(params, step):
            self.build(params, step.k)
            assert self._handle
            self._enter("searching", " ".join(f"{name}={value}" for name, value in params.items()))
            measured = self._handle.measure(params, step, sampling, self._seconds())
        timing, costs, data = measured.timing, measured.costs, self._context.folds[step.fold]
        busy = {BUSY} if measured.interference > NOTABLE_INTERFERENCE else set()
        metric = metric_named(self._spec.metric)
        eligible = Eligible(data.attributes, data.filter, self._live).of_queries(step.queries)
        ids = np.where(eligible.holds(timing.ids), timing.ids, -1) if eligible else timing.ids
        return Answer(
            params,
            step.part,
            timing.ids,
            true_distances(data.train, data.test[step.queries], ids, metric),
            served_qps=measured.served_qps,
            updated=self._updated,
            build_seconds=costs.seconds,
            pass_seconds=timing.pass_seconds,
            latency_seconds=timing.latency_seconds,
            ignored_seconds=timing.ignored_seconds,
            index_bytes=costs.index_bytes,
            serving_bytes=costs.serving_bytes,
            peak_bytes=costs.peak_bytes,
            interference=measured.interference,
            build_interference=costs.interference,
            flags=sorted(costs.flags | timing.flags | busy),
            blas=costs.blas,
            chosen=costs.chosen,
            machine=self._context.machine,
            shard_machines=self._handle.shard_machines,
        )

    def _enter(self, stage: str, detail: str = "") -> None:
        self.stage = stage
        self._context.tell(Doing(f"{self._spec.source.name}: {detail or stage}"))
