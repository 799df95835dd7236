"""Carrying out one job: measure what the run folder lacks, and store each setting as it ends."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from annbench.algorithm import Params
from annbench.containment.child import ChildError
from annbench.registry import Registered
from annbench.results import Answer, Job, RunWriter
from annbench.running.bench import BaseBench, OpenJob
from annbench.running.live_job import Measurement
from annbench.running.plan import JobPlan
from annbench.running.sweep import sweep
from annbench.running.timing import Sampling
from annbench.scoring import estimate


class _JobLostError(Exception):
    """The worker or its index is gone, so no further setting can be measured."""


class JobRun:
    """The first fold decides which settings a sweep has; the other folds measure the same ones.

    The worker starts only when something is missing, so a finished job costs a few file reads.
    """

    def __init__(
        self,
        bench: BaseBench,
        writer: RunWriter,
        entry: Registered,
        plan: JobPlan,
        job: Job,
        tell: Callable[[str], None],
    ) -> None:
        self._bench, self._writer, self._entry, self._plan = bench, writer, entry, plan
        self._job, self._tell = job, tell
        self._sampling = Sampling().divided(len(bench.folds))
        self._live: OpenJob | None = None
        self._built_fold: int | None = None
        self._reasons = ""
        self._succeeded = True
        self._open: list[Params] = []
        """The settings that are in the folder's plan and have not failed."""

    def run(self) -> bool:
        """Whether no setting failed."""
        try:
            self._first_fold()
            for fold in range(1, len(self._bench.folds)):
                for params in list(self._open):
                    self._recall(params, fold)
        except _JobLostError as lost:
            error: ChildError = lost.args[0]
            self._writer.fail(self._with(self._open), error.status, error.reason)
            self._succeeded = False
        finally:
            if self._live:
                self._live.close()
        self._write_log()
        free_to = self._bench.conditions.max_recall if self._plan.knob else 1.0
        self._writer.finish(replace(self._job, swept_to=0.0 if self._plan.narrowed else free_to))
        return self._succeeded

    def _first_fold(self) -> None:
        lines, knob = self._plan.lines, self._plan.knob
        if knob is None:
            self._declare(lines)
            for params in lines:
                self._recall(params, 0)
            return
        for line in lines:
            self._sweep(line, knob, capped=line is not lines[-1])

    def _sweep(self, line: Params, knob: str, capped: bool) -> None:
        def listed(effort: object) -> float | None:
            self._declare([params := {**line, knob: effort}])
            return self._recall(params, 0)

        def added(effort: object) -> float | None:
            return self._recall({**line, knob: effort}, 0)

        sweep(self._plan.query_grid[knob], listed, added, self._bench.conditions.max_recall, capped)

    def _recall(self, params: Params, fold: int) -> float | None:
        """From the folder, or else measured and stored. None if the setting failed."""
        answer = self._writer.answer(self._job, params, fold)
        stored = answer is not None
        if answer is None:
            try:
                answer = self._scored(params, fold, self._measure(params, fold))
            except ChildError as error:
                self._failed(params, fold, error)
                return None
        if params not in self._open:
            self._declare([params])
        if not stored:
            self._writer.save(self._job, answer)
            if fold == len(self._bench.folds) - 1:
                self._writer.write_results()
        return estimate([answer.marks.hits], out_of=self._bench.conditions.k).value

    def _measure(self, params: Params, fold: int) -> Measurement:
        if self._built_fold != fold:
            self._tell("building")
            self._live = self._live or self._bench.open(self._entry, self._plan.build_params)
            self._built_fold = None
            self._live.build(fold, params)
            self._built_fold = fold
        assert self._live
        self._tell(" ".join(f"{name}={value}" for name, value in params.items()) or "searching")
        return self._live.measure(params, self._sampling)

    def _scored(self, params: Params, fold: int, measured: Measurement) -> Answer:
        timing = measured.timing
        return Answer(
            params,
            fold,
            timing.ids,
            self._bench.scorer(self._job.metric, fold).mark(timing.ids, self._job.learns_metric),
            build_seconds=measured.built.seconds,
            pass_seconds=timing.pass_seconds,
            latency_seconds=timing.latency_seconds,
            ignored_seconds=timing.ignored_seconds,
            index_bytes=measured.built.index_bytes,
            serving_bytes=measured.built.serving_bytes,
            peak_bytes=measured.built.peak_bytes,
            interference=measured.interference,
            build_interference=measured.built.interference,
            flags=measured.flags,
            blas=measured.built.blas,
            machine=measured.machine,
            shard_machines=measured.shard_machines,
        )

    def _failed(self, params: Params, fold: int, error: ChildError) -> None:
        """An effort that the sweep made up, and the algorithm refuses, is simply left out."""
        self._reasons += f"annbench: {error.status} at {dict(params)}, fold {fold}: {error}\n"
        if not (self._live and self._live.alive and self._built_fold == fold):
            self._declare([params])
            raise _JobLostError(error)
        if params in self._open:
            self._open.remove(params)
            self._writer.fail(self._job, error.status, error.reason, [params])
            self._succeeded = False

    def _declare(self, settings: Sequence[Params]) -> None:
        self._open += [params for params in settings if params not in self._open]
        self._writer.start(self._with(settings))

    def _with(self, settings: Sequence[Params]) -> Job:
        return replace(self._job, sweep=settings)

    def _write_log(self) -> None:
        if self._live and (text := self._live.output + self._reasons):
            self._writer.save_log(self._job, text)
