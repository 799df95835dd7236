"""Turning a run folder into rows. The data set is not needed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from annbench.algorithm import Metric, Params
from annbench.arrays import Labels
from annbench.results.folder import Failures, Folder
from annbench.results.records import Job, Run, params_json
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

    @property
    def labels(self) -> Labels | None:
        """The class of each query, fold after fold."""
        folds = next(iter(self.references.values()), [])
        labels = [fold.labels for fold in folds if fold.labels is not None]
        return np.concatenate(labels) if labels else None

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
        for path in self._folder.job_paths():
            if path not in self._jobs:
                job, failures = self._folder.read_job(path)
                self._jobs[path] = job, list(self._rows(job, failures))
        jobs = sorted(self._jobs.values(), key=lambda entry: _order(entry[0]))
        rows = [row for _, job_rows in jobs for row in job_rows]
        unfinished = sum(len(job.sweep) for job, _ in jobs) - len(rows)
        return Results(self._folder.path, self._run, rows, unfinished, dict(self._references))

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
            "versions": job.versions,
            "log": log.relative_to(self._folder.path).as_posix() if log.exists() else "",
        }
        for params in sorted(job.sweep, key=_natural):
            if failure := failures.get(params_json(params)):
                yield Row(**shared, query_params=params, **vars(failure))
            elif measured := self._measures(job, params):
                yield Row(**shared, query_params=params, status="ok", **measured)

    def _measures(self, job: Job, params: Params) -> dict[str, Any] | None:
        """None unless every fold has its answer."""
        key = self._folder.job_path(job), params_json(params)
        if key not in self._measured:
            answers = [
                answer
                for fold in range(self._run.folds)
                if (answer := self._folder.read_answer(job, params, fold, with_ids=False))
            ]
            self._measured[key] = None
            if len(answers) == self._run.folds:
                self._measured[key] = measures(self._run, answers, self._references_for(job.metric))
        return self._measured[key]

    def _references_for(self, metric: Metric) -> list[Reference]:
        if metric not in self._references:
            folds = range(self._run.folds)
            self._references[metric] = [self._folder.read_reference(metric, i) for i in folds]
        return self._references[metric]


def read_results(path: Path) -> Results:
    return Reader(Folder(path)).results()


def _order(job: Job) -> tuple[Any, ...]:
    return job.algorithm, job.metric, _natural(job.build_params)


def _natural(params: Params) -> list[tuple[str, float, str]]:
    """A sort key that puts numbers in numeric order, before any other value."""
    return [
        (name, value, "") if isinstance(value, int | float) else (name, np.inf, str(value))
        for name, value in params.items()
    ]
