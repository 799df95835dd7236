"""Building the promising candidates on all rows, one at a time, while the budget lasts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from annbench.algorithm import Params
from annbench.containment.child import ChildError
from annbench.grids import is_exact
from annbench.reporting.accuracy import in_context
from annbench.reporting.words import duration, number, params_text, score, size
from annbench.running.bench import Bench
from annbench.running.live_job import LiveJob
from annbench.running.progress import Progress
from annbench.running.worker import Built
from annbench.tuning.deadline import Deadline
from annbench.tuning.efforts import HOPELESS, Crossing, Settling, crossings, has_time, lines_of
from annbench.tuning.goal import Goal
from annbench.tuning.outcome import Dropped, Finalist, Why, finalist_from
from annbench.tuning.probes import Candidate
from annbench.tuning.trials import GLANCE_QUERIES, Trial, Trials, limit

STARTING_SECONDS = 1.0
CONTENDING = 1.75
"""Within this many times the leader's cost at a glance, a candidate may yet win."""
CLOSE_FORECAST = 2.5
"""A candidate that is further behind waits until those without a forecast have been tried."""
LINES_SETTLED = 2
CONTENDER_PASS, OUTSIDER_PASS = 0.04, 0.01
"""The share of the time left that one pass over the queries may take."""
EXACT_BONUS = 1.05
"""Timings do not resolve less than this, and exact search wins a tie."""


class _DropError(Exception):
    """Its arguments are a `Why` and a reason."""


class _TooLargeError(_DropError):
    pass


@dataclass(frozen=True)
class _Entry:
    finalist: Finalist
    cost: float
    """As ranked."""
    glance_cost: float
    """A small batch may cost more per query, so glances are held against glances."""
    forecast_cost: float


class Contest:
    def __init__(self, bench: Bench, goal: Goal, deadline: Deadline, progress: Progress) -> None:
        self._bench, self._goal, self._deadline, self._progress = bench, goal, deadline, progress
        self._usable = len(bench.folds[0].test) // 2
        self._entries: list[_Entry] = []
        self.dropped: list[Dropped] = []

    @property
    def finalists(self) -> list[Finalist]:
        """Those that met the target on the fresh queries, the best first."""
        return [entry.finalist for entry in self._entries]

    def run(self, candidates: Sequence[Candidate]) -> None:
        waiting = sorted(candidates, key=_promise)
        while waiting:
            candidate = self._next(waiting)
            waiting.remove(candidate)
            try:
                self._admit(candidate)
                self._entries.append(self._attempt(candidate, self._allowance(candidate, waiting)))
                self._entries.sort(key=lambda entry: entry.cost)
            except _DropError as drop:
                name, build_params = candidate.entry.name, candidate.plan.build_params
                self.dropped.append(Dropped(name, dict(build_params), *drop.args))
                if isinstance(drop, _TooLargeError):
                    waiting[:0] = self._compact(candidate)

    def _compact(self, candidate: Candidate) -> list[Candidate]:
        """The same job with less memory, where the plugin and the user's values allow it."""
        own, smaller = candidate.plan.build_params, candidate.entry.algorithm.compact_build
        build = {**own, **{n: value for n, value in smaller.items() if n not in candidate.given[0]}}
        if build == own:
            return []
        return [replace(candidate, plan=replace(candidate.plan, build_params=build))]

    def _next(self, waiting: Sequence[Candidate]) -> Candidate:
        """The most promising that is likely to finish. The first answer must be a safe one."""
        left = self._deadline.left
        close = [each for each in waiting if self._behind(each) <= CLOSE_FORECAST]
        unknown = [each for each in waiting if not each.forecast]
        if self._entries and len(unknown) > len(waiting) / 2:
            # The probes saw few, so one that is no better than the leader is a poor bet.
            close = [each for each in close if self._behind(each) < 1 / CLOSE_FORECAST]
        for seconds in (left,) if self._entries else (left / 3, left):
            for candidate in close:
                if _seconds_needed(candidate) <= seconds:
                    return candidate
        return (close or waiting)[0]

    def _behind(self, candidate: Candidate) -> float:
        """Its forecast over the leader's forecast or real cost, whichever is kinder; or 0."""
        if not (self._entries and candidate.forecast):
            return 0
        leader = self._entries[0]
        return candidate.forecast.cost / max(leader.glance_cost, leader.forecast_cost)

    def _admit(self, candidate: Candidate) -> None:
        if math.isinf(behind := self._behind(candidate)):
            raise _DropError("short", "it did not reach the target on a sample")
        if behind > HOPELESS:
            raise _DropError("slower", f"about {number(behind)} times slower, on a sample")
        left, forecast = self._deadline.left, candidate.forecast
        if left < STARTING_SECONDS / 2 or (self._entries and left < 2 * STARTING_SECONDS):
            if candidate.trouble and not forecast:
                raise _DropError("failed", f"on a sample, {candidate.trouble}")
            raise _DropError("no time", "the budget ended first")
        if self._entries and forecast and forecast.build_seconds > 2 * left:
            needed = duration(forecast.build_seconds)
            raise _DropError("no time", f"its build would take about {needed}")

    def _allowance(self, candidate: Candidate, others: Sequence[Candidate]) -> Deadline:
        """One that hangs must leave time for others, above all while there is no answer yet."""
        left = self._deadline.left
        rivals = [other for other in others if self._behind(other) <= HOPELESS]
        quickest = 2 * min(map(_seconds_needed, rivals), default=math.inf)
        if not rivals or (self._entries and candidate.forecast):
            kept = 0.0
        elif self._entries or math.isinf(quickest):
            kept = left / 3
        else:
            kept = max(quickest, left / 4) if quickest < left / 2 else 0
        return replace(self._deadline, end=self._deadline.end - kept)

    def _attempt(self, candidate: Candidate, deadline: Deadline) -> _Entry:
        entry, plan, bench = candidate.entry, candidate.plan, self._bench
        self._progress.note(f"Trying {entry.name} {params_text(plan.build_params)}".strip())
        scorer = bench.scorer(bench.metric_for(entry), 0)
        step = "importing or compiling"
        try:
            with bench.open(entry, plan.build_params) as live:
                limit(live, deadline.clock, deadline.passed)
                live.warm_up(0, first := lines_of(plan)[0].settings[0])
                step = "building"
                self._build(live, first, deadline)
                step = "searching"
                learns = entry.algorithm.learns_metric
                trials = Trials(live, scorer, self._goal, self._usable, learns)
                return self._tune(candidate, trials, deadline)
        except ChildError as error:
            if error.status == "timeout":
                raise _DropError("no time", f"its time ended while it was {step}") from None
            why = "over a limit" if error.status == "out-of-memory" else "failed"
            raise _DropError(why, error.reason) from None

    def _build(self, live: LiveJob, params: Params, deadline: Deadline) -> None:
        most_seconds = self._goal.max_build_seconds or math.inf
        too_long = _DropError("over a limit", f"its build takes over {most_seconds:g} s")
        overdue = deadline.after(most_seconds + STARTING_SECONDS)  # mapping data is not building
        limit(live, deadline.clock, lambda: deadline.passed() or overdue.passed())
        try:
            built = live.build(0, params)
        except ChildError:
            if overdue.passed():
                raise too_long from None
            raise
        limit(live, deadline.clock, deadline.passed)
        self._require_within_limits(built)

    def _require_within_limits(self, built: Built) -> None:
        if built.seconds > (most := self._goal.max_build_seconds or math.inf):
            raise _DropError("over a limit", f"its build takes over {most:g} s")
        if built.serving_bytes > (self._goal.max_index_bytes or math.inf):
            raise _TooLargeError("over a limit", f"it needs {size(built.serving_bytes)} to serve")

    def _tune(self, candidate: Candidate, trials: Trials, deadline: Deadline) -> _Entry:
        pace = self._entries[0].glance_cost if self._entries else math.inf
        found = crossings(trials, candidate.plan, HOPELESS * pace)
        found = [crossing for crossing in found if crossing.cost <= HOPELESS * pace]
        settled: list[tuple[Trial, Sequence[Params]]] = []
        for crossing in found:
            contends = crossing.cost <= CONTENDING * pace
            count = self._query_count(crossing, CONTENDER_PASS if contends else OUTSIDER_PASS)
            worthwhile = contends and len(settled) < LINES_SETTLED
            if settled and not (worthwhile and has_time(deadline, crossing.trial, count)):
                break
            settling = Settling(trials, crossing.line, count, HOPELESS * pace, deadline)
            if result := settling.least_effort(crossing.place, bisect=contends):
                settled.append(result)
        if not settled:
            raise _DropError(*_shortfall(trials, HOPELESS * pace))
        tuned, safer = min(settled, key=lambda result: result[0].cost)
        trial, misses = confirmed(trials, tuned, safer)
        self._require_within_limits(trial.measured.built)  # it may have built more meanwhile
        exact = is_exact(candidate.entry.algorithm, trial.params)
        metric = self._bench.metric_for(candidate.entry)
        finalist = finalist_from(candidate, metric, trial, exact, misses)
        if trial.right is not None:
            fresh = slice(self._usable, self._usable + len(trial.right))
            data = self._bench.folds[0]
            labels = np.asarray(data.test_labels)[fresh]
            finalist.accuracy_notes.extend(in_context(labels, trial.right, data.repeated[fresh]))
        forecast = candidate.forecast.cost if candidate.forecast else 0
        return _Entry(
            finalist,
            trial.cost / (EXACT_BONUS if exact else 1),
            max(found[0].cost, trial.cost),
            forecast if math.isfinite(forecast) else 0,
        )

    def _query_count(self, crossing: Crossing, share: float) -> int:
        affordable = int(share * self._deadline.left / crossing.trial.batch_seconds)
        return min(max(affordable, GLANCE_QUERIES), self._usable)


def confirmed(trials: Trials, tuned: Trial, safer: Sequence[Params]) -> tuple[Trial, int]:
    """With how many settings missed the target before it."""
    for misses, params in enumerate([tuned.params, *safer]):
        if (trial := trials.confirm(params, len(tuned.marks))) is None:
            raise _DropError("failed", str(trials.error))
        if math.isinf(trial.cost):
            raise _DropError("failed", "; ".join(trial.measured.flags))
        if trials.goal.met_by(trial.score):
            return trial, misses
    assert trial
    reached = f"{trials.goal.score} {score(trial.score)}"
    raise _DropError("short", f"it reached only {reached} on the fresh queries", trial.score)


def _promise(candidate: Candidate) -> tuple[int, float]:
    """By forecast; then those that have none, the likeliest to give an answer first."""
    if forecast := candidate.forecast:
        return (0 if math.isfinite(forecast.cost) else 4), forecast.cost
    group = 1 if candidate.trouble else 2
    return group, 1000 * len(candidate.entry.algorithm.requires) + candidate.number


def _seconds_needed(candidate: Candidate) -> float:
    if not (forecast := candidate.forecast):
        return math.inf
    return STARTING_SECONDS + forecast.build_seconds + 5 * GLANCE_QUERIES * forecast.cost


def _shortfall(trials: Trials, ceiling: float) -> tuple[Why, str, float | None]:
    if not trials.made:
        return "failed", str(trials.error), None
    if trials.made[-1].cost > ceiling:
        return "slower", f"over {HOPELESS:g} times slower", None
    best = max(trials.made, key=lambda trial: (len(trial.marks), trial.score))
    reason = f"it reached {trials.goal.score} {score(best.score)}"
    if trials.goal.met_by(best.score):
        reason += f", which leaves no margin on {len(best.marks):,} queries"
    return "short", reason, best.score
