"""Building the promising candidates on all rows, the best first, while the budget lasts."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from annbench._util.processes.child import ChildError
from annbench.plugin.protocol import MetricName, Params
from annbench.reporting.words import duration, number, params_text, score, size
from annbench.results import Job, Status
from annbench.running.engine import Answered, Failed, Finished, RunContext
from annbench.running.executors import Placed
from annbench.running.plan import JobPlan
from annbench.running.runner import Runner
from annbench.running.worker import IndexSpec
from annbench.tuning.deadline import Deadline
from annbench.tuning.efforts import brackets, has_time, least_effort
from annbench.tuning.goal import Goal
from annbench.tuning.pilot import Candidate
from annbench.tuning.trials import PILOT_QUERIES, Exam, Trial, Trials
from annbench.workloads import Scenario

STARTING_SECONDS = 1.0
CONTENDING, HOPELESS = 1.75, 4.0
"""Within so many times the leader's cost, a setting may yet win; beyond, it is not pursued."""
LINES_SETTLED = 2
CONTENDER_PASS, OUTSIDER_PASS = 0.04, 0.01
"""The share of the time left that one pass over the queries may take."""


class DropError(Exception):
    def __init__(self, why: str, reason: str, **details: Any) -> None:
        super().__init__(reason)
        self.outcome = {"why": why, "reason": reason, **details}


@dataclass
class Race:
    """How each job fares is its `tuned` record: its `params` and costs, or `why` it was dropped."""

    runner: Runner
    scenario: Scenario
    exams: Mapping[MetricName, Exam]
    """By metric."""
    deadline: Deadline
    waiting: list[Candidate]
    ended: list[Job] = field(default_factory=list)

    def run(self, data: Placed) -> None:
        self.waiting.sort(key=lambda candidate: candidate.order)
        started: dict[tuple[str, str], Candidate] = {}
        while self.waiting:
            jobs = self._jobs(started)
            for job in self.runner.executor.run(jobs, data, self.runner.store, rough=False):
                self._end(started[job.algorithm, str(job.build_params)], job)

    @property
    def _pace(self) -> float:
        """The leader's cost on a pilot's few queries, to which a small batch is compared."""
        return min((job.tuned.get("pace", math.inf) for job in self.ended), default=math.inf)

    def _jobs(
        self, started: dict[tuple[str, str], Candidate]
    ) -> Iterator[Callable[[RunContext], Job]]:
        while self.waiting:
            self.waiting.remove(candidate := self._next())
            job, entry = candidate.planned.job, candidate.planned.entry
            try:
                if is_decided(job):
                    self._end(candidate, concluded(job, job.tuned, "", self.runner.store))
                    continue
                seconds = self._allowance(candidate)
            except DropError as drop:
                self._end(candidate, concluded(job, drop.outcome, "", self.runner.store))
                continue
            self.runner.progress.note(
                f"Trying {entry.name} {params_text(job.build_params)}".strip()
            )
            started[job.algorithm, str(job.build_params)] = candidate
            exam = replace(self.exams[job.metric], own_order=job.learns_metric)
            spec, plan = self.runner.spec(candidate.planned), candidate.planned.plan
            yield partial(
                _attempt, job, spec, plan, exam, self._pace, seconds, plan.method(self.scenario)
            )

    def _next(self) -> Candidate:
        """The first answer must be a safe one, so until there is one, a quick build goes first."""
        decided = [each for each in self.waiting if is_decided(each.planned.job)]
        quick = [
            each
            for each in self.waiting
            if each.order[0] == 0
            and each.pilot
            and 3 * each.pilot.build_seconds < self.deadline.left
        ]
        return (decided or (quick if math.isinf(self._pace) else []) or self.waiting)[0]

    def _allowance(self, candidate: Candidate) -> float:
        """Its seconds. One that hangs must leave time for others."""
        left, pilot, has_leader = self.deadline.left, candidate.pilot, math.isfinite(self._pace)
        if pilot and has_leader and math.isinf(pilot.cost):
            raise DropError("short", "it did not reach the target on a sample")
        if pilot and (behind := pilot.cost / self._pace) > CONTENDING:
            raise DropError("slower", f"{number(behind)} times slower, even on a sample")
        if left < (2 if has_leader else 0.5) * STARTING_SECONDS:
            if pilot and pilot.trouble:
                raise DropError("failed", f"on a sample, {pilot.trouble}")
            raise DropError("no time", "the budget ended first")
        needed = pilot.build_seconds if pilot else 0
        if has_leader and needed > 2 * left:
            raise DropError("no time", f"its build would take about {duration(needed)}")
        return min(max(2 / 3 * left, 2 * needed), left) if self.waiting else left

    def _end(self, candidate: Candidate, job: Job) -> None:
        """One that is too large is followed by its compact build, where the user's values allow."""
        self.ended.append(job)
        planned = candidate.planned
        given = self.runner.given.get(job.algorithm, ({}, {}))[0]
        smaller = {n: v for n, v in planned.entry.algorithm.compact_build.items() if n not in given}
        build, known = {**job.build_params, **smaller}, [e.planned.job for e in self.waiting]
        if job.tuned.get("too_large") and not any(
            (each.algorithm, each.build_params) == (job.algorithm, build)
            for each in (*known, *self.ended)
        ):
            [compact] = self.runner.writer.plan(
                [replace(job, build_params=build, sweep=(), tuned={})]
            )
            planned = replace(planned, plan=replace(planned.plan, build_params=build), job=compact)
            self.waiting.insert(0, replace(candidate, planned=planned))


def is_decided(job: Job) -> bool:
    """By an earlier command in the same folder."""
    return bool(job.tuned) and job.tuned.get("why") not in ("no time", "failed")


def concluded(job: Job, outcome: Mapping[str, Any], log: str, tell: Callable[[Any], None]) -> Job:
    job = replace(job, tuned=outcome)
    if why := outcome.get("why"):
        status: Status = "failed" if why == "failed" else "skipped"
        tell(Failed(job, {}, status, f"{why}: " * (why != status) + outcome["reason"]))
    tell(Finished(job, log))
    return job


def _attempt(
    job: Job,
    spec: IndexSpec,
    plan: JobPlan,
    exam: Exam,
    pace: float,
    seconds: float,
    method: Sequence[str],
    context: RunContext,
) -> Job:
    # Pilots have filled the caches, and some libraries compile anew in every large build.
    trials, goal = Trials(context, spec, exam, seconds, patient=math.isinf(pace)), exam.goal

    def store(trial: Trial) -> None:
        context.tell(Answered(job, replace(trial.answer, method=method)))

    with trials.engine as engine:
        try:
            engine.most_build_seconds = (goal.max_build_seconds or math.inf) + STARTING_SECONDS
            costs = engine.build(plan.setting(plan.lines[0], plan.efforts[0]), trials.k)
            _require_within_limits(goal, costs.seconds, costs.serving_bytes)
            outcome = _tuned(trials, plan, pace, store)
        except DropError as drop:
            outcome = drop.outcome
        except ChildError as error:
            outcome = _drop_for(error, trials).outcome
    return concluded(job, outcome, engine.log, context.tell)


def _drop_for(error: ChildError, trials: Trials) -> DropError:
    if error.status != "timeout":
        return DropError("failed" if error.status == "failed" else "over a limit", error.reason)
    if trials.deadline.left > 0 and (most := trials.goal.max_build_seconds):
        return DropError("over a limit", f"its build takes over {most:g} s")
    return DropError("no time", f"its time ended while it was {trials.engine.stage}")


def _require_within_limits(goal: Goal, build_seconds: float, serving_bytes: int) -> None:
    if build_seconds > (most := goal.max_build_seconds or math.inf):
        raise DropError("over a limit", f"its build takes over {most:g} s")
    if serving_bytes > (goal.max_index_bytes or math.inf):
        raise DropError("over a limit", f"it needs {size(serving_bytes)} to serve", too_large=True)


def _tuned(
    trials: Trials, plan: JobPlan, pace: float, store: Callable[[Trial], None]
) -> dict[str, Any]:
    ceiling = HOPELESS * pace
    found = [bracket for bracket in brackets(trials, plan, ceiling) if bracket.cost <= ceiling]
    settled: list[tuple[Trial, Sequence[Params]]] = []
    for bracket in found:
        contends = bracket.cost <= CONTENDING * pace
        seconds = (CONTENDER_PASS if contends else OUTSIDER_PASS) * trials.deadline.left
        count = min(max(int(seconds / bracket.trial.batch_seconds), PILOT_QUERIES), trials.usable)
        worthwhile = contends and len(settled) < LINES_SETTLED
        if settled and not (worthwhile and has_time(trials, bracket.trial, count)):
            break
        settled += filter(None, [least_effort(trials, plan, bracket, count, ceiling, contends)])
    if not settled:
        raise _shortfall(trials, ceiling)
    trial, misses = confirmed(trials, *min(settled, key=lambda result: result[0].cost), store)
    # It may have built more while it was searched.
    _require_within_limits(trials.goal, trial.answer.build_seconds, trial.answer.serving_bytes or 0)
    if (most := trials.goal.max_p99_ms) and (trial.p99_ms or math.inf) > most:
        found_p99 = (
            f"its p99 is {duration(trial.p99_ms / 1000)}"
            if trial.p99_ms
            else "it is too slow to have a p99"
        )
        raise DropError("over a limit", found_p99)
    costs = {"cost": trial.cost, "pace": max(found[0].cost, trial.cost)}
    return {"params": trial.params, "second_try": misses > 0, **costs}


def confirmed(
    trials: Trials, tuned: Trial, safer: Sequence[Params], store: Callable[[Trial], None]
) -> tuple[Trial, int]:
    """With how many settings missed the target before it."""
    for misses, params in enumerate([tuned.params, *safer]):
        if (trial := trials.confirm(params, len(tuned.marks))) is None:
            raise DropError("failed", str(trials.error))
        if math.isinf(trial.cost):
            raise DropError("failed", "; ".join(trial.answer.flags))
        store(trial)
        if trials.goal.met_by(trial.score):
            return trial, misses
    assert trial
    reached = f"it reached only {trials.goal.score} {score(trial.score)} on the fresh queries"
    raise DropError("short", reached, best_score=trial.score)


def _shortfall(trials: Trials, ceiling: float) -> DropError:
    if not trials.made:
        return DropError("failed", str(trials.error))
    if trials.made[-1].cost > ceiling:
        return DropError("slower", f"over {HOPELESS:g} times slower")
    best = max(trials.made, key=lambda trial: (len(trial.marks), trial.score))
    reason = f"it reached {trials.goal.score} {score(best.score)}"
    if trials.goal.met_by(best.score):
        reason += f", which leaves no margin on {len(best.marks):,} queries"
    return DropError("short", reason, best_score=best.score)
