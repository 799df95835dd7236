"""A whole run: every chosen algorithm's jobs into a run folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from annbench.algorithm import Metric
from annbench.registry import Fault, Registered
from annbench.results import Job, RunWriter, library_versions
from annbench.running.bench import BaseBench
from annbench.running.job_run import JobRun
from annbench.running.plan import Given, JobPlan, NoPlan
from annbench.running.progress import Progress
from annbench.running.source import versions_of


@dataclass(frozen=True)
class PlannedJob:
    entry: Registered
    plan: JobPlan
    job: Job


class Runner:
    def __init__(self, bench: BaseBench, writer: RunWriter, progress: Progress) -> None:
        self._bench, self._writer, self._progress = bench, writer, progress
        self._succeeded = True

    def run(
        self, algorithms: Sequence[Registered], given: Mapping[str, Given], faults: Sequence[Fault]
    ) -> bool:
        """Whether nothing failed. What earlier commands left in the folder does not count."""
        for fault in faults:
            job = Job(fault.name, self._bench.folds[0].metric)
            self._record(job, NoPlan(fault.status, str(fault), fault.log))
        jobs = [job for entry in algorithms for job in self._plan(entry, given)]
        self._writer.plan([planned.job for planned in jobs])
        for metric in dict.fromkeys(planned.job.metric for planned in jobs):
            self._find_truth(metric)
        with self._progress.counting(jobs, "jobs") as counted:
            self._bench.carry_out(self._run_job, counted)
        return self._succeeded

    def _plan(self, entry: Registered, given: Mapping[str, Given]) -> list[PlannedJob]:
        metric = self._bench.metric_for(entry)
        plans = self._bench.plan(entry, given.get(entry.name, ({}, {})))
        if isinstance(plans, NoPlan):
            self._record(Job(entry.name, metric), plans)
            return []
        versions = library_versions() | versions_of(entry)
        learns = bool(entry.algorithm.learns_metric)
        return [
            PlannedJob(
                entry, plan, Job(entry.name, metric, plan.build_params, (), versions, learns)
            )
            for plan in plans
        ]

    def _record(self, job: Job, outcome: NoPlan) -> None:
        self._succeeded &= outcome.status == "skipped"
        job = replace(job, planned=False)
        self._writer.start(job)
        self._writer.fail(job, outcome.status, outcome.reason)
        if outcome.status != "skipped":
            self._writer.save_log(job, f"{outcome.log}{outcome.reason}\n")

    def _find_truth(self, metric: Metric) -> None:
        for fold in range(len(self._bench.folds)):
            self._writer.save_reference(metric, fold, self._bench.scorer(metric, fold))
        self._progress.note(f"Truth under {metric}: {self._bench.scorer(metric, 0).truth.origin}")

    def _run_job(self, planned: PlannedJob) -> None:
        def tell(step: str) -> None:
            self._progress.doing(f"{planned.job.algorithm}: {step}")

        job_run = JobRun(self._bench, self._writer, planned.entry, planned.plan, planned.job, tell)
        if not job_run.run():
            self._succeeded = False
