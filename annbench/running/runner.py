"""From the chosen algorithms to jobs, and from their events into a run folder."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

from annbench._util.machine import usable_cores
from annbench.datasets import Dataset, metric_named
from annbench.index.fitting import problem_of
from annbench.options import Options, RunOptions
from annbench.plugin.protocol import MetricName
from annbench.plugin.registry import Registered, Selection
from annbench.results import Job, RunWriter, library_versions
from annbench.results.records import params_json
from annbench.running.compiling import compile_ahead, kinship
from annbench.running.engine import Answered, Compiled, Doing, Event, Failed, Finished, RunContext
from annbench.running.executors import Executor, Placed
from annbench.running.job import Sweep, play
from annbench.running.plan import Given, JobPlan, NoPlan, plan_jobs
from annbench.running.progress import Progress
from annbench.running.source import source_of, versions_of
from annbench.running.worker import IndexSpec
from annbench.scoring import Eligible, Reference, find_eligible_truth, find_truth, references_for
from annbench.workloads import Scenario, Step
from annbench.workloads.schedule import live_rows

CSV_SECONDS = 1.0
"""results.csv is brought up to date this often at most, and at the end."""


class Workload(NamedTuple):
    data: Placed
    scenarios: Sequence[Scenario]
    """They differ only in k and in their clients."""
    updates: Sequence[Step] = ()


@dataclass(frozen=True)
class Planned:
    entry: Registered
    plan: JobPlan
    job: Job


@dataclass
class Runner:
    """What a run and a tuning share."""

    options: Options
    selection: Selection
    given: Mapping[str, Given]
    executor: Executor
    writer: RunWriter
    progress: Progress
    seconds: float
    """The limit on a third party's planning, and on each step of a run's jobs."""
    compiled: Callable[[float], None] = lambda _: None
    _csv_due: float = 0.0

    def plan(
        self, data: Placed, scenario: Scenario, one_metric: bool
    ) -> tuple[list[Planned], list[Failed]]:
        """The jobs; and why some algorithms have none, which is stored."""
        planned: list[Planned] = []
        unplanned = [
            (fault.name, scenario.metric, NoPlan(fault.status, str(fault), fault.log))
            for fault in self.selection.faults
        ]
        for entry in self.selection.algorithms:
            metric, offered = scenario.metric, entry.algorithm.metrics
            if metric not in offered and scenario.labelled and not one_metric:
                metric = cast(MetricName, offered[0])  # it can still be compared as a classifier
            plans = self.plans(entry, data, metric, scenario.k, max(scenario.live_rows, default=0))
            if entry.algorithm.learns_metric and "uniform" not in scenario.votes:
                plans = NoPlan("skipped", "it learns its metric, so it has no vote by distance")
            if isinstance(plans, NoPlan):
                unplanned.append((entry.name, metric, plans))
                continue
            versions = library_versions() | versions_of(entry)
            job = Job(scenario.key, entry.name, metric, versions=versions)
            job = replace(job, learns_metric=bool(entry.algorithm.learns_metric))
            planned += [Planned(entry, p, replace(job, build_params=p.build_params)) for p in plans]
        failures = []
        for name, metric, outcome in unplanned:
            job = Job(scenario.key, name, metric, planned=False)
            failures.append(Failed(job, {}, outcome.status, outcome.reason))
            self.store(failures[-1])
            self.writer.finish(
                job, f"{outcome.log}{outcome.reason}\n" * (outcome.status != "skipped")
            )
        stored = self.writer.plan([each.job for each in planned])
        return [replace(each, job=job) for each, job in zip(planned, stored, strict=True)], failures

    def plans(
        self, entry: Registered, data: Placed, metric: MetricName, k: int, rows: int = 0
    ) -> Sequence[JobPlan] | NoPlan:
        first, shards = data.folds[0], self.options.shards or 1
        for fold in data.folds:
            if reason := fold.unsuited_to(metric_named(metric)):
                return NoPlan("skipped", reason)
        if self.options.shards and entry.algorithm.learns_metric:
            return NoPlan("skipped", "it learns its metric, so its shards cannot be merged")
        problem = replace(
            problem_of(first, metric, k), rows=-(-(rows or len(first.train)) // shards)
        )
        given = self.given.get(entry.name, ({}, {}))
        return plan_jobs(entry, problem, given, self.seconds, data.remote)

    def spec(self, planned: Planned, clients: int | None = None) -> IndexSpec:
        given, source = self.options, source_of(planned.entry)
        build = planned.plan.build_params
        return IndexSpec(
            source,
            build,
            planned.job.metric,
            given.threads,
            given.seed,
            given.memory_limit,
            bool(getattr(given, "updates", None)),
            clients or given.clients or 0,
        )

    def compile(self, planned: Sequence[Planned], data: Placed) -> None:
        own = [e for e in planned if e.entry.plugin and e.entry.plugin.built_in]
        own.sort(key=lambda each: kinship(each.entry.algorithm))
        specs = [self.spec(each) for each in own if not each.entry.algorithm.requires]
        if not (self.options.scheduler or self.options.shards):
            compile_ahead(specs, self.executor, data, self.store, self.progress)

    def references(
        self,
        fold: Dataset,
        name: MetricName,
        ks: Sequence[int],
        quiet: bool = False,
        live: Any = None,
    ) -> list[Reference]:
        """One for each k, from one exact search on every core."""
        metric, cores = metric_named(name), usable_cores()
        claimed = fold.truth if name == fold.metric else None
        if eligible := Eligible(fold.attributes, fold.filter, live):
            truth = find_eligible_truth(
                fold.train, fold.test, metric, max(ks), eligible, cores, claimed
            )
        else:
            truth = find_truth(fold.train, fold.test, metric, max(ks), claimed, cores)
        if not quiet:
            self.progress.note(f"Truth under {name}: {truth.origin}")
        return references_for(fold, metric, truth.ids, ks, self.options.ties, cores)

    def store(self, event: Event) -> None:
        match event:
            case Answered(job, answer):
                self.writer.save(job, answer)
                if time.monotonic() > self._csv_due:
                    self.writer.write_results()
                    self._csv_due = time.monotonic() + CSV_SECONDS
            case Failed():
                self.writer.fail(*event)
            case Finished():
                self.writer.finish(*event)
            case Doing(text):
                self.progress.doing(text)
            case Compiled(seconds):
                self.compiled(seconds)
                self.progress.doing("compiling, which is needed only once")


def run_all(runner: Runner, workloads: Sequence[Workload]) -> bool:
    """Whether nothing failed. What earlier commands left in the folder does not count."""
    one_metric = runner.options.metric is not None
    plans = [[runner.plan(data, each, one_metric) for each in own] for data, own, _ in workloads]
    succeeded = all(f.status == "skipped" for own in plans for _, failed in own for f in failed)
    for workload, own in zip(workloads, plans, strict=True):
        data = workload.data
        for note in data.folds[0].notes:
            runner.progress.note(note)
        runner.compile(planned := [each for found, _ in own for each in found], data)
        jobs = list(_jobs(runner, workload, planned))
        with runner.progress.counting(len(jobs), "jobs") as count:
            for ended_well in runner.executor.run(jobs, data, runner.store, rough=False):
                succeeded &= ended_well
                count()
    return succeeded


def _jobs(
    runner: Runner, workload: Workload, planned: Sequence[Planned]
) -> Iterator[Callable[[RunContext], bool]]:
    """One for each index, with its sweep in every scenario whose plan has that build."""
    (data, scenarios, updates), ks = workload, [each.k for each in workload.scenarios]
    clients = max(each.clients or 0 for each in scenarios)
    by_key, options = {each.key: each for each in scenarios}, cast(RunOptions, runner.options)
    references: dict[tuple[str, str], list[Reference]] = {}
    for metric, job in {each.job.metric: each.job for each in planned}.items():
        parts = ((data.folds[0], live) for live in live_rows(updates, scenarios[0].rows))
        for number, (fold, live) in enumerate(
            parts if updates else ((f, None) for f in data.folds)
        ):
            found = runner.references(fold, metric, ks, number > 0, live)
            for key, reference in zip(by_key, found, strict=True):
                runner.writer.save_reference(replace(job, scenario=key), number, reference)
                references.setdefault((key, metric), []).append(reference)
    indexes: dict[tuple[str, str], tuple[IndexSpec, list[Sweep]]] = {}
    for each in planned:
        job = each.job
        sweep = Sweep(by_key[job.scenario], job, each.plan, references[job.scenario, job.metric])
        answers = runner.writer.answers(job, job.sweep)
        stored = {(params_json(a.query_params), a.fold): sweep.recall(a) for a in answers}
        index = job.algorithm, params_json(job.build_params)
        indexes.setdefault(index, (runner.spec(each, clients), []))[1].append(
            replace(sweep, stored=stored)
        )
    for spec, sweeps in indexes.values():
        yield partial(play, spec, sweeps, updates, options.max_recall, runner.seconds)
