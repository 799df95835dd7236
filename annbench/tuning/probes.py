"""Forecasting every job's cost from two small samples of the rows, to decide what to build."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import Event

import numpy as np

from annbench.containment.child import ChildError
from annbench.datasets import Dataset
from annbench.machine import usable_cores
from annbench.registry import Registered
from annbench.running.bench import Bench
from annbench.running.plan import Given, JobPlan, NoPlan
from annbench.running.progress import Progress
from annbench.tuning.deadline import Deadline
from annbench.tuning.efforts import HOPELESS, TELLING_RECALL, crossings, lines_of
from annbench.tuning.goal import Goal
from annbench.tuning.trials import GLANCE_QUERIES, Trials, limit

ROWS_PER_SECOND = 130
"""Of budget, in the larger sample."""
LEAST_ROWS = 2000
SAMPLE_RATIO = 4
SHARE_OF_TIME = 0.4
FAIR_SHARES = 3
"""A probe that takes this many times its share is ended, if others are waiting."""
LEAST_SECONDS = 3.0
MOST_AT_ONCE = 4
USUAL_GROWTH = 0.5
"""Search time as a power of the rows. Two brief timings are noisy, so they are drawn to this."""


@dataclass(frozen=True)
class Forecast:
    """For all rows."""

    cost: float
    """Seconds per query at the target; infinite if the sample did not reach it."""
    build_seconds: float


@dataclass
class Candidate:
    entry: Registered
    given: Given
    plan: JobPlan
    number: int
    """Its place among the algorithm's builds."""
    forecast: Forecast | None = None
    trouble: str = ""
    """Why its probe gave no forecast, unless that was for lack of time."""
    probed: bool = False


@dataclass(frozen=True)
class Reading:
    rows: int
    cost: float
    build_seconds: float


def probe_all(
    candidates: Sequence[Candidate],
    bench: Bench,
    goal: Goal,
    deadline: Deadline,
    progress: Progress,
) -> None:
    """Give each candidate its forecast. Probes only set an order, so several run at once."""
    data, conditions = bench.folds[0], bench.conditions
    at_once = min(max(usable_cores() // conditions.threads, 1), MOST_AT_ONCE)
    # If time is too short for all: each algorithm's first build, and those with least to import.
    queue = sorted(candidates, key=lambda each: (each.number, len(each.entry.algorithm.requires)))
    samples = _samples(data, goal.budget, conditions.k, conditions.seed)
    with Bench(samples, conditions, one_metric=False) as small, ThreadPoolExecutor(at_once) as pool:
        truth_found, phase = Event(), replace(deadline)
        try:
            # Exact algorithms are likely to need the very code that is being compiled here.
            unwarmed = iter([each for each in queue if each.plan.knob and not each.number])
            for _ in range(at_once - 1):
                pool.submit(_warm_up, small, unwarmed, truth_found, phase)
            for metric in {bench.metric_for(candidate.entry) for candidate in queue}:
                bench.scorer(metric, 0)  # now, since it cannot be cut short at the deadline
                for fold in range(len(samples)):
                    small.scorer(metric, fold)
            truth_found.set()
            phase.end -= (1 - SHARE_OF_TIME) * max(deadline.left, 0)
            seconds = max(FAIR_SHARES * phase.left * at_once / len(queue), LEAST_SECONDS)
            prober = _Prober(small, goal, len(data.train), queue, phase, seconds)
            pending = [pool.submit(prober.probe, candidate) for candidate in queue]
            with progress.counting(pending, "probes") as counted:
                for future in counted:
                    future.result()
        finally:  # on Ctrl-C too, this ends the threads
            phase.end = -math.inf
            truth_found.set()
    # Another build of the same algorithm is the best guess for one that had no time.
    known = {each.entry.name: each.forecast for each in reversed(queue) if each.forecast}
    for candidate in queue:
        sibling = known.get(candidate.entry.name)
        if not candidate.forecast and sibling and math.isfinite(sibling.cost):
            candidate.forecast = sibling


def _warm_up(bench: Bench, unwarmed: Iterator[Candidate], done: Event, phase: Deadline) -> None:
    """A slow truth is mostly a first compilation. Idle cores then compile the algorithms."""
    done.wait(LEAST_SECONDS)
    while not done.is_set() and (candidate := next(unwarmed, None)):
        entry, plan = candidate.entry, candidate.plan
        with suppress(ChildError), bench.open(entry, plan.build_params) as live:
            limit(live, phase.clock, phase.passed)
            live.warm_up(0, lines_of(plan)[0].settings[0])


def _samples(data: Dataset, budget: float, k: int, seed: int) -> list[Dataset]:
    """The larger first. Their queries are the first of those for tuning."""
    rows = len(data.train)
    larger = int(max(min(ROWS_PER_SECOND * budget, rows / SAMPLE_RATIO), LEAST_ROWS, 40 * k))
    sizes = [larger, larger // SAMPLE_RATIO] if larger < rows else [rows]
    order = np.random.default_rng(seed).permutation(rows)
    data = data.with_queries(slice(min(GLANCE_QUERIES, len(data.test) // 2)))
    return [
        replace(
            data,
            train=data.train[chosen],
            train_labels=None if data.train_labels is None else data.train_labels[chosen],
            truth=None,
        )
        for chosen in (np.sort(order[:size]) for size in sizes)
    ]


class _Prober:
    def __init__(
        self,
        bench: Bench,
        goal: Goal,
        all_rows: int,
        queue: Sequence[Candidate],
        phase: Deadline,
        seconds: float,
    ) -> None:
        self._bench, self._all_rows, self._queue = bench, all_rows, queue
        self._phase, self._seconds = phase, seconds
        # Accuracy on a sample says nothing of accuracy on all rows, so recall stands in for it.
        recall = goal.target if goal.score == "recall" else TELLING_RECALL
        self._goal = replace(goal, score="recall", target=recall)
        self._stands_in = goal.score != "recall"
        self._least_costs = [math.inf] * len(bench.folds)

    def probe(self, candidate: Candidate) -> None:
        if self._phase.passed():
            return
        candidate.probed = True
        plans = self._bench.plan(candidate.entry, candidate.given)
        if isinstance(plans, NoPlan):
            candidate.trouble = plans.reason
            return
        readings: list[Reading] = []
        try:
            self._read(candidate.entry, plans[min(candidate.number, len(plans) - 1)], readings)
        except ChildError as error:
            candidate.trouble = "" if error.status == "timeout" else error.reason
        if readings:
            candidate.forecast = forecast_from(readings, self._all_rows)

    def _read(self, entry: Registered, plan: JobPlan, readings: list[Reading]) -> None:
        bench, own = self._bench, self._phase.after(self._seconds)
        goal = replace(self._goal, target=0) if entry.algorithm.learns_metric else self._goal
        with bench.open(entry, plan.build_params) as live:
            limit(
                live,
                own.clock,
                lambda: self._phase.passed() or (own.passed() and self._others_wait()),
            )
            for fold in reversed(range(len(bench.folds))):
                built = live.build(fold, lines_of(plan)[0].settings[0])
                data = bench.folds[fold]
                scorer = bench.scorer(bench.metric_for(entry), fold)
                trials = Trials(live, scorer, goal, len(data.test))
                found = crossings(trials, plan)
                if trials.error and not trials.made:
                    raise trials.error
                short = trials.made[-1].cost if self._stands_in else math.inf
                cost = found[0].cost if found else short
                readings.append(Reading(len(data.train), cost, built.seconds))
                self._least_costs[fold] = min(self._least_costs[fold], cost)
                far_behind = cost > 2 * HOPELESS * self._least_costs[fold]
                if far_behind or 2 * SAMPLE_RATIO * built.seconds > own.left:
                    break

    def _others_wait(self) -> bool:
        return not self._queue[-1].probed


def forecast_from(readings: Sequence[Reading], rows: int) -> Forecast:
    first, last = readings[0], readings[-1]
    growth, per_row = USUAL_GROWTH, last.build_seconds / last.rows
    if first is not last:
        per_row = max(last.build_seconds - first.build_seconds, 0) / (last.rows - first.rows)
        if math.isfinite(first.cost + last.cost):
            seen = math.log(last.cost / first.cost) / math.log(last.rows / first.rows)
            growth = (min(max(seen, 0), 1) + USUAL_GROWTH) / 2
    build_seconds = last.build_seconds + per_row * (rows - last.rows)
    return Forecast(last.cost * (rows / last.rows) ** growth, build_seconds)
