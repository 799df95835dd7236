"""Trying every job on a subsample of the rows, to decide in which order to build them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from annbench._util.processes.child import ChildError
from annbench.datasets import Dataset
from annbench.running.engine import RunContext
from annbench.running.plan import JobPlan, NoPlan
from annbench.running.runner import Planned, Runner
from annbench.running.worker import IndexSpec
from annbench.tuning.deadline import Deadline
from annbench.tuning.efforts import TELLING_RECALL, brackets
from annbench.tuning.goal import Goal
from annbench.tuning.trials import PILOT_QUERIES, Exam, Trials

ROWS_PER_SECOND = 100
"""Of budget."""
LEAST_ROWS = 2000
SHARE_OF_TIME = 0.4
LEAST_SECONDS = 4.0


@dataclass(frozen=True)
class Pilot:
    cost: float = math.nan
    """Seconds per query at the target; infinite if it was not reached. All rows cost no less."""
    build_seconds: float = 0.0
    """In proportion, for all rows."""
    trouble: str = ""


@dataclass(frozen=True)
class Candidate:
    planned: Planned
    number: int
    """Its place among the algorithm's builds."""
    pilot: Pilot | None = None
    """None if there was no time for one."""

    @property
    def order(self) -> tuple[int, float]:
        """By the pilot; then those without a reading, the likeliest to give an answer first."""
        if self.pilot and not self.pilot.trouble:
            return (0 if math.isfinite(self.pilot.cost) else 3), self.pilot.cost
        imports = len(self.planned.entry.algorithm.requires)
        return 1 if self.pilot else 2, 1000 * imports + self.number


def piloted(
    runner: Runner, candidates: Sequence[Candidate], data: Dataset, goal: Goal, deadline: Deadline
) -> list[Candidate]:
    """Pilots only set an order, so several run at once."""
    k, options = runner.options.k, runner.options
    rows = max(ROWS_PER_SECOND * goal.budget, LEAST_ROWS, 40 * k * (options.shards or 1))
    sample = runner.executor.place([_subsample(data, int(rows), options.seed)])
    metrics = {each.planned.job.metric for each in candidates}
    references = {m: runner.references(sample.folds[0], m, [k], quiet=True)[0] for m in metrics}
    kept = (1 - SHARE_OF_TIME) * deadline.left
    growth = len(data.train) / len(sample.folds[0].train)
    # If time is too short for all: each algorithm's first build, and those with least to import.
    queue = sorted(candidates, key=lambda c: (c.number, len(c.planned.entry.algorithm.requires)))

    def jobs() -> Iterator[Callable[[RunContext], tuple[int, Pilot | None]]]:
        for place, candidate in enumerate(queue):
            if (left := deadline.left - kept) <= 0:
                return
            entry, metric = candidate.planned.entry, candidate.planned.job.metric
            if isinstance(plans := runner.plans(entry, sample, metric, k), NoPlan):
                queue[place] = replace(candidate, pilot=Pilot(trouble=plans.reason))
                continue
            plan = plans[min(candidate.number, len(plans) - 1)]
            learns = entry.algorithm.learns_metric
            # Accuracy on a subsample says nothing of that on all rows, so recall stands in for it.
            recall = goal.target if goal.score == "recall" else 0 if learns else TELLING_RECALL
            by_recall = replace(goal, score="recall", target=recall)
            exam = Exam(by_recall, references[metric], 0, "nearest", False)
            seconds = min(left, max(6 * left / (len(queue) - place), LEAST_SECONDS))
            spec = runner.spec(replace(candidate.planned, plan=plan))
            yield partial(_fly, place, spec, plan, exam, goal.score == "recall", seconds)

    with runner.progress.counting(len(queue), "pilots") as count:
        for place, pilot in runner.executor.run(jobs(), sample, runner.store, rough=True):
            scaled = pilot and replace(pilot, build_seconds=pilot.build_seconds * growth)
            queue[place] = replace(queue[place], pilot=scaled)
            count()
    # Another build of the same algorithm is the best guess for one that had no time.
    known = {each.planned.entry.name: each.pilot for each in reversed(queue) if each.order[0] == 0}
    return [replace(c, pilot=c.pilot or known.get(c.planned.entry.name)) for c in queue]


def _subsample(data: Dataset, rows: int, seed: int) -> Dataset:
    """Its queries are some of those for tuning."""
    chosen = np.sort(np.random.default_rng(seed).permutation(len(data.train))[:rows])
    return replace(
        data.with_queries(slice(-min(PILOT_QUERIES, len(data.test) // 2), None)),
        train=data.train[chosen],
        train_labels=None if data.train_labels is None else data.train_labels[chosen],
        attributes=data.attributes and data.attributes.take(chosen),
        truth=None,
    )


def _fly(
    place: int,
    spec: IndexSpec,
    plan: JobPlan,
    exam: Exam,
    strict: bool,
    seconds: float,
    context: RunContext,
) -> tuple[int, Pilot | None]:
    trials = Trials(context, spec, exam, seconds)
    try:
        with trials.engine:
            found = brackets(trials, plan)
    except ChildError as error:
        return place, None if error.status == "timeout" else Pilot(trouble=error.reason)
    if not trials.made:
        return place, Pilot(trouble=str(trials.error))
    last = trials.made[-1]
    cost = found[0].cost if found else math.inf if strict else last.cost
    return place, Pilot(cost, last.answer.build_seconds)
