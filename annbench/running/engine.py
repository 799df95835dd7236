"""The one engine: an index that is built when it is needed, and asked setting by setting."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

from annbench._util.processes.child import ChildError
from annbench.datasets import Dataset, metric_named
from annbench.plugin.protocol import Params
from annbench.results import Answer, Job, Machine, Status
from annbench.running.handle import Handle, Watch
from annbench.running.meters import BUSY
from annbench.running.timing import Sampling
from annbench.running.worker import Costs, IndexSpec
from annbench.scoring import true_distances
from annbench.workloads import Build, Search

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


Event: TypeAlias = Answered | Failed | Finished | Doing | Compiled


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
        self._fold = 0
        self._costs: Costs | None = None
        self.lost, self.stage, self.log = False, "starting", ""
        self.most_build_seconds = math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.log = (self._handle.close() if self._handle else "") + self.log

    def apply(self, step: Build) -> None:
        """It is carried out only if a search follows that is not stored yet."""
        self._fold, self._costs = step.fold, None

    def build(self, params: Params, k: int) -> Costs:
        """The index as it stands. A warm-up with this setting comes before the first build."""
        if self._costs is None:
            self.lost = True
            if self._handle is None:
                self._enter("importing")
                self._handle = self._context.open(self._spec, self._watch)
                self._handle.warm_up(self._fold, k, params, self._seconds())
            self._enter("building")
            self._costs = self._handle.build(
                self._fold, min(self._seconds(), self.most_build_seconds)
            )
            self.lost = False
        return self._costs

    def evaluate(self, params: Params, step: Search, sampling: Sampling) -> Answer:
        try:
            self.build(params, step.k)
            assert self._handle
            self._enter("searching", " ".join(f"{name}={value}" for name, value in params.items()))
            measured = self._handle.measure(params, step, sampling, self._seconds())
        except ChildError as error:
            self.lost |= not (self._handle and self._handle.alive)
            self.log += f"annbench: {error.status} at {dict(params)}, fold {step.fold}: {error}\n"
            raise
        timing, costs, data = measured.timing, measured.costs, self._context.folds[step.fold]
        busy = {BUSY} if measured.interference > NOTABLE_INTERFERENCE else set()
        metric = metric_named(self._spec.metric)
        return Answer(
            params,
            step.fold,
            timing.ids,
            true_distances(data.train, data.test[step.queries], timing.ids, metric),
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
