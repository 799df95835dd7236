"""A job: one index, swept in each scenario that shares its build."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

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
from annbench.workloads import Scenario, Search, Step, steps_of

MOST_TIMED_KS = 3
LEAST_FOR_LOAD = 0.85
"""The recall from which a swept setting is worth the seconds that load tests take."""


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
        recalls = unlabelled.recalls(unlabelled.mark(answer.ids, answer.distances, "nearest").hits)
        return float(np.nanmean(recalls).round(12)) if np.isfinite(recalls).any() else 1.0


def play(
    spec: IndexSpec,
    sweeps: Sequence[Sweep],
    updates: Sequence[Step],
    max_recall: float,
    timeout: float,
    context: RunContext,
) -> bool:
    """Whether no setting failed."""
    scenarios = [own.scenario for own in sweeps]
    # In a grid of k for classifying, the scores matter, and each k's own times do not.
    is_grid = scenarios[0].labelled and len({each.k for each in scenarios}) > MOST_TIMED_KS
    longest: dict[tuple[str, int], Answer] | None = {} if is_grid and not spec.clients else None
    with Engine(context, spec, lambda: timeout) as engine:
        players = {
            (own.scenario.k, own.scenario.clients): _Player(
                own, engine, context, max_recall, longest
            )
            for own in sweeps
        }
        try:
            for step in steps_of(scenarios, updates):
                if isinstance(step, Search):
                    players[step.k, step.clients].search(step)
                engine.apply(step)
        except ChildError as error:
            for player in players.values():
                player.give_up(error)
    for own, player in zip(sweeps, players.values(), strict=True):
        free_to = 0.0 if own.plan.narrowed else max_recall if own.plan.knob else 1.0
        context.tell(
            Finished(
                replace(own.job, swept_to=free_to, levelled_off=player.levelled_off), engine.log
            )
        )
    return all(player.succeeded for player in players.values())


class _Player:
    """The first search decides which settings a sweep has; the others measure the same ones."""

    def __init__(
        self,
        own: Sweep,
        engine: Engine,
        context: RunContext,
        max_recall: float,
        longest: dict[tuple[str, int], Answer] | None,
    ) -> None:
        """`longest` keeps the exact answers at the largest k, if they are to serve the others."""
        self._own, self._engine, self._tell = own, engine, context.tell
        self._max_recall, self._longest, self._decided = max_recall, longest, False
        self._recalls = dict(own.stored)
        self._open: list[Params] = [] if own.plan.knob else [*own.plan.lines]
        """The settings that belong to the sweep, and have not failed."""
        self.succeeded, self.levelled_off = True, False

    def search(self, step: Search) -> None:
        plan = self._own.plan
        decided, self._decided = self._decided, True
        if decided or plan.knob is None:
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
        plan, folds = self._own.plan, range(self._own.scenario.parts)
        for params in list(self._open or [plan.setting(plan.lines[0], plan.efforts[0])]):
            if any((params_json(params), fold) not in self._recalls for fold in folds):
                self._fail(params, error)

    def _at_effort(self, step: Search, line: Params, effort: Any) -> float | None:
        self._open.append(params := self._own.plan.setting(line, effort))
        return self._recall(step, params, made_up=effort not in self._own.plan.efforts)

    def _recall(self, step: Search, params: Params, made_up: bool = False) -> float | None:
        """None if the setting failed. An effort that is `made_up` may be refused at no cost."""
        if (key := (params_json(params), step.part)) not in self._recalls:
            try:
                answer = self._answer(step, params)
            except ChildError as error:
                if self._engine.lost:
                    raise
                self._open.remove(params)
                if not made_up:
                    self._fail(params, error)
                return None
            if step.rehearsal:
                return self._own.recall(answer)
            self._tell(Answered(self._own.job, answer))
            self._recalls[key] = self._own.recall(answer)
        return self._recalls[key]

    def _answer(self, step: Search, params: Params) -> Answer:
        own, key = self._own, (params_json(params), step.part)
        if self._longest and (longer := self._longest.get(key)) and longer.ids.shape[1] >= step.k:
            assert longer.distances is not None
            ids, distances = longer.ids[:, : step.k], longer.distances[:, : step.k]
            return replace(
                longer,
                ids=ids,
                distances=distances,
                method=[*longer.method, f"timed at k = {longer.ids.shape[1]}"],
            )
        answer = self._engine.evaluate(params, step, Sampling().divided(own.scenario.parts))
        answer = replace(answer, method=own.plan.method(own.scenario))
        if (
            step.clients
            and not step.rehearsal
            and (own.plan.knob is None or own.recall(answer) >= LEAST_FOR_LOAD)
        ):
            answer = self._engine.under_load(answer, step)
        if self._longest is not None and own.plan.serves_smaller_k(params):
            self._longest[key] = answer
        return answer

    def _fail(self, params: Params, error: ChildError) -> None:
        self._tell(Failed(self._own.job, params, error.status, error.reason))
        self.succeeded = False
