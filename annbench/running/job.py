"""A job: one index, swept in each scenario that shares its build."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from annbench._util.processes.child import ChildError
from annbench.plugin.protocol import Params
from annbench.results import Answer, Job
from annbench.results.records import params_json
from annbench.running.engine import Answered, Engine, Failed, Finished, RunContext
from annbench.running.knob import sweep
from annbench.running.plan import JobPlan
from annbench.running.timing import Sampling
from annbench.running.worker import IndexSpec
from annbench.scoring import Reference
from annbench.workloads import Build, Scenario, Search, static_steps


@dataclass(frozen=True)
class Sweep:
    """A job's part in one scenario."""

    scenario: Scenario
    job: Job
    plan: JobPlan
    references: Sequence[Reference]
    """One for each fold."""
    stored: Mapping[tuple[str, int], float] = field(default_factory=dict)
    """The recall of each setting and fold that need not be measured."""

    def recall(self, answer: Answer) -> float:
        unlabelled = replace(self.references[answer.fold], train_labels=None)
        assert answer.distances is not None
        hits = unlabelled.mark(answer.ids, answer.distances, "nearest").hits
        return float(hits.sum() / answer.ids.size)


def play(
    spec: IndexSpec, sweeps: Sequence[Sweep], max_recall: float, timeout: float, context: RunContext
) -> bool:
    """Whether no setting failed."""
    with Engine(context, spec, lambda: timeout) as engine:
        players = {own.scenario.k: _Player(own, engine, context, max_recall) for own in sweeps}
        try:
            for step in static_steps([own.scenario for own in sweeps]):
                if isinstance(step, Build):
                    engine.apply(step)
                else:
                    players[step.k].search(step)
        except ChildError as error:
            for player in players.values():
                player.give_up(error)
    for own in sweeps:
        free_to = 0.0 if own.plan.narrowed else max_recall if own.plan.knob else 1.0
        levelled = players[own.scenario.k].levelled_off
        context.tell(
            Finished(replace(own.job, swept_to=free_to, levelled_off=levelled), engine.log)
        )
    return all(player.succeeded for player in players.values())


class _Player:
    """The first fold decides which settings a sweep has; the other folds measure the same ones."""

    def __init__(self, own: Sweep, engine: Engine, context: RunContext, max_recall: float) -> None:
        self._own, self._engine, self._tell = own, engine, context.tell
        self._max_recall = max_recall
        self._recalls = dict(own.stored)
        self._open: list[Params] = [] if own.plan.knob else [*own.plan.lines]
        """The settings that belong to the sweep, and have not failed."""
        self.succeeded, self.levelled_off = True, False

    def search(self, step: Search) -> None:
        plan = self._own.plan
        if step.fold or plan.knob is None:
            for params in list(self._open):
                self._recall(step, params)
            return
        for line in (lines := plan.lines):
            measure = partial(self._at_effort, step, line)
            self.levelled_off = sweep(
                plan.efforts, measure, self._max_recall, capped=line is not lines[-1]
            )

    def give_up(self, error: ChildError) -> None:
        """The index is lost, so every setting that lacks an answer has failed."""
        plan, folds = self._own.plan, range(self._own.scenario.folds)
        for params in list(self._open or [plan.setting(plan.lines[0], plan.efforts[0])]):
            if any((params_json(params), fold) not in self._recalls for fold in folds):
                self._fail(params, error)

    def _at_effort(self, step: Search, line: Params, effort: Any) -> float | None:
        self._open.append(params := self._own.plan.setting(line, effort))
        return self._recall(step, params, made_up=effort not in self._own.plan.efforts)

    def _recall(self, step: Search, params: Params, made_up: bool = False) -> float | None:
        """None if the setting failed. An effort that is `made_up` may be refused at no cost."""
        if (key := (params_json(params), step.fold)) not in self._recalls:
            try:
                sampling = Sampling().divided(self._own.scenario.folds)
                answer = self._engine.evaluate(params, step, sampling)
            except ChildError as error:
                if self._engine.lost:
                    raise
                self._open.remove(params)
                if not made_up:
                    self._fail(params, error)
                return None
            self._tell(Answered(self._own.job, answer))
            self._recalls[key] = self._own.recall(answer)
        return self._recalls[key]

    def _fail(self, params: Params, error: ChildError) -> None:
        self._tell(Failed(self._own.job, params, error.status, error.reason))
        self.succeeded = False
