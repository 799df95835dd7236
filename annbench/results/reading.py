"""Turning a run folder into rows. The data set is not needed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from annbench.algorithm import Metric, Params
from annbench.arrays import Labels
from annbench.results.folder import Failures, Folder
from annbench.results.records import Job, Run, params_json, same_code
from annbench.results.rows import Row, measures
from annbench.results.spreadsheet import COLUMNS, cells, write_csv
from annbench.scoring import Reference, estimate

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Results:
    path: Path
    run: Run
    rows: Sequence[Row]
    unfinished: int
    """Settings that were started and have neither all their answers nor a failure."""
    references: dict[Metric, list[Reference]]
    """Per metric, one for each fold."""
    unfinished_jobs: Sequence[Job] = ()
    """Those with such settings, and those that a command planned and did not end."""

    @property
    def labels(self) -> Labels | None:
        """The class of each query, fold after fold."""
        return self._per_query("labels")

    @property
    def repeated(self) -> NDArray[np.bool_] | None:
        """Which queries are also training rows, if there are labels."""
        return self._per_query("repeated")

    def _per_query(self, name: str) -> NDArray[Any] | None:
        folds = [getattr(fold, name) for fold in next(iter(self.references.values()), [])]
        return np.concatenate(folds) if folds and folds[0] is not None else None

    def exact_accuracy(self, metric: Metric) -> float | None:
        folds = self.references[metric]
        right = [np.asarray(fold.votes == fold.labels) for fold in folds if fold.labels is not None]
        return estimate(right).value if right else None

    def frame(self) -> pd.DataFrame:
        """The columns of results.csv."""
        import pandas as pd  # slow to import

        frame = pd.DataFrame([cells(row) for row in self.rows], columns=list(COLUMNS))
        return frame.fillna(np.nan).infer_objects()

    def write_csv(self) -> None:
        write_csv(self.path / "results.csv", {"": self.rows})


class Reader:
    """Reads each job and each setting's answers once, until it is told to forget them."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._run = folder.read_run()
        self._references: dict[Metric, list[Reference]] = {}
        self._jobs: dict[Path, tuple[Job, list[Row]]] = {}
        self._measured: dict[tuple[Path, str], dict[str, Any] | None] = {}

    def forget(self, job: Job, sweep: Iterable[Params] = ()) -> None:
        path = self._folder.job_path(job)
        self._jobs.pop(path, None)
        for params in sweep:
            self._measured.pop((path, params_json(params)), None)

    def results(self) -> Results:
        for path in (paths := self._folder.job_paths()):
            if path not in self._jobs:
                job, failures = self._folder.read_job(path)
                self._jobs[path] = job, list(self._rows(job, failures))
        jobs = sorted((self._jobs[path] for path in paths), key=lambda entry: _order(entry[0]))
        rows = [row for _, job_rows in jobs for row in job_rows]
        gaps = [
            len(job.sweep) - len({params_json(r.query_params) for r in own}) for job, own in jobs
        ]
        stopped = [job for (job, _), gap in zip(jobs, gaps, strict=True) if gap or not job.finished]
        return Results(self._folder.path, self._run, rows, sum(gaps), {**self._references}, stopped)

    def _rows(self, job: Job, failures: Failures) -> Iterator[Row]:
        run, log = self._run, self._folder.log_path(job)
        shared: dict[str, Any] = {
            "dataset": run.dataset,
            "algorithm": job.algorithm,
            "metric": job.metric,
            "k": run.k,
            "threads": run.threads,
            "build_params": job.build_params,
            "folds": run.folds,
            "learns_metric": job.learns_metric,
            "swept_to": job.swept_to if run.format_version > 1 else _max_recall(run, job),
            "log": log.relative_to(self._folder.path).as_posix() if log.exists() else "",
        }
        for params in sorted(job.sweep, key=_natural):
            if measured := self._measures(job, params):
                outdated = not same_code(measured["versions"], job.versions)
                yield Row(**shared, query_params=params, status="ok", outdated=outdated, **measured)
            if failure := failures.get(params_json(params)):
                yield Row(**shared, query_params=params, versions=job.versions, **vars(failure))

    def _measures(self, job: Job, params: Params) -> dict[str, Any] | None:
        """From the latest attempt at which every fold has its answer, if there is one."""
        folder, run = self._folder, self._run
        key = folder.job_path(job), params_json(params)
        if key not in self._measured:
            self._measured[key] = None
            for attempt in folder.attempts(job, params):
                answers = [
                    answer
                    for fold in range(run.folds)
                    if (answer := folder.read_answer(job, params, fold, attempt, with_ids=False))
                ]
                if len(answers) == run.folds:
                    self._measured[key] = measures(run, answers, self._references_for(job.metric))
                    break
        return self._measured[key]

    def _references_for(self, metric: Metric) -> list[Reference]:
        if metric not in self._references:
            folds = range(self._run.folds)
            self._references[metric] = [self._folder.read_reference(metric, i) for i in folds]
        return self._references[metric]


def read_results(path: Path) -> Results:
    return Reader(Folder(path)).results()


def _max_recall(run: Run, job: Job) -> float:
    """Format 1 has it only in the text of its commands."""
    given = [re.search(r"max.recall[ =](\d*\.?\d+)", command) for command in run.commands]
    limits = [float(match[1]) if match else 1.0 for match in given]
    return max(limits, default=1.0) if any(job.sweep) else 1.0


def _order(job: Job) -> tuple[Any, ...]:
    return job.algorithm, job.metric, _natural(job.build_params)


def _natural(params: Params) -> list[tuple[str, float, str]]:
    """A sort key that puts numbers in numeric order, before any other value."""
    return [
        (name, value, "") if isinstance(value, int | float) else (name, np.inf, str(value))
        for name, value in params.items()
    ]
