"""Turning a run folder into rows. The data set is not needed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from annbench.errors import InputError
from annbench.plugin.protocol import MetricName, Params
from annbench.results.folder import Failures, Folder
from annbench.results.records import Job, Run, params_json, same_code
from annbench.results.rows import Row, measures
from annbench.results.spreadsheet import COLUMNS, cells, lines_of
from annbench.scoring import Reference, estimate
from annbench.workloads import Scenario

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class ScenarioResults:
    run: Run
    scenario: Scenario
    jobs: Sequence[tuple[Job, Sequence[Row]]]
    references: dict[MetricName, list[Reference]]
    """Per metric, one for each fold or search step."""
    vote: str = "uniform"

    @property
    def rows(self) -> list[Row]:
        return [row for _, rows in self.jobs for row in rows]

    @property
    def unfinished_jobs(self) -> list[Job]:
        """Those that a command planned and did not end, or that lack an answer for some fold."""
        return [
            job
            for job, rows in self.jobs
            if not job.finished or len({params_json(r.query_params) for r in rows}) < len(job.sweep)
        ]

    def per_query(
        self, name: Literal["labels", "votes", "repeated", "typical"], row: Row
    ) -> NDArray[Any] | None:
        """That part of the reference, for the queries that a row answered, fold after fold."""
        folds = [getattr(fold, name) for fold in self.references[row.metric]]
        return None if folds[0] is None else np.concatenate(folds)[: np.size(row.hits)]  # type: ignore[arg-type]

    def exact_accuracy(self, metric: MetricName) -> float | None:
        folds = self.references[metric]
        right = [np.asarray(fold.votes == fold.labels) for fold in folds if fold.labels is not None]
        return (
            estimate(right).value
            if right and self.scenario.classes and self.vote == "uniform"
            else None
        )


@dataclass(frozen=True)
class Results:
    path: Path
    run: Run
    scenarios: Sequence[ScenarioResults]

    @property
    def rows(self) -> list[Row]:
        return [row for each in self.scenarios for row in each.rows]

    @property
    def unfinished_jobs(self) -> list[Job]:
        own = (each for each in self.scenarios if each.vote == each.scenario.votes[0])
        return [job for each in own for job in each.unfinished_jobs]

    def frame(self) -> pd.DataFrame:
        """The columns of results.csv."""
        import pandas as pd  # slow to import

        frame = pd.DataFrame([cells(row) for row in lines_of(self.rows)], columns=list(COLUMNS))
        return frame.fillna(np.nan).infer_objects()


class FolderReader:
    """Reads each job and scores each setting once, until it is told to forget them."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.run = folder.read_run()
        self._references: dict[str, dict[MetricName, list[Reference]]] = defaultdict(dict)
        self._jobs: dict[Path, tuple[Job, list[Row]]] = {}
        self._measured: dict[tuple[Path, str], dict[str, dict[str, Any]]] = {}

    def forget(self, job: Job, sweep: Iterable[Params] = ()) -> None:
        path = self._folder.job_path(job)
        self._jobs.pop(path, None)
        for params in sweep:
            self._measured.pop((path, params_json(params)), None)

    def results(self) -> Results:
        scenarios = {scenario.key: scenario for scenario in self.run.scenarios}
        for path in (paths := self._folder.job_paths()):
            if path not in self._jobs:
                job, failures = self._folder.read_job(path)
                if job.scenario not in scenarios:
                    raise InputError(f"{path} is not of this run; move it away")
                self._jobs[path] = job, list(self._rows(scenarios[job.scenario], job, failures))
        jobs = sorted((self._jobs[path] for path in paths), key=lambda entry: _order(entry[0]))
        parts = [
            ScenarioResults(
                self.run,
                scenario,
                [
                    (job, [row for row in rows if row.vote in (None, vote)])
                    for job, rows in jobs
                    # One that learns its metric would have to vote by distances of its own.
                    if job.scenario == key and not (job.learns_metric and vote == "distance")
                ],
                self._references[key],
                vote,
            )
            for key, scenario in scenarios.items()
            for vote in scenario.votes
        ]
        return Results(self._folder.path, self.run, parts)

    def _rows(self, scenario: Scenario, job: Job, failures: Failures) -> Iterator[Row]:
        run, log = self.run, self._folder.log_path(job)
        shared: dict[str, Any] = {
            **{
                name: getattr(scenario, name)
                for name in (
                    "dataset",
                    "rows",
                    "k",
                    "folds",
                    "standardized",
                    "selectivity",
                    "clients",
                )
            },
            "filter": scenario.filter or None,
            "updates": scenario.updates or None,
            **{name: getattr(job, name) for name in ("algorithm", "metric", "build_params")},
            "threads": run.threads,
            "learns_metric": job.learns_metric,
            "swept_to": job.swept_to if run.format_version > 1 else _max_recall(run, job),
            "log": log.relative_to(self._folder.path).as_posix() if log.exists() else "",
        }
        for params in sorted(job.sweep, key=_natural):
            key = self._folder.job_path(job), params_json(params)
            if key not in self._measured:
                self._measured[key] = self._measures(scenario, job, params)
            for vote, measured in self._measured[key].items():
                own: dict[str, Any] = shared | {
                    "query_params": params,
                    "status": "ok",
                    "vote": vote if scenario.labelled else None,
                }
                own["outdated"] = not same_code(measured["versions"], job.versions)
                steps = [Row(**own | step) for step in measured["steps"]]
                yield Row(**{**own, **measured, "steps": steps})
            if failure := failures.get(params_json(params)):
                yield Row(**shared, query_params=params, versions=job.versions, **vars(failure))

    def _measures(self, scenario: Scenario, job: Job, params: Params) -> dict[str, dict[str, Any]]:
        """By vote, from the latest attempt at which every part has its answer, if there is one."""
        folder, parts, known = self._folder, range(scenario.parts), self._references[scenario.key]
        for attempt in folder.attempts(job, params):
            answers = [a for part in parts if (a := folder.read_answer(job, params, part, attempt))]
            if len(answers) == len(parts):
                if job.metric not in known:
                    read = partial(folder.read_reference, scenario.key, job.metric)
                    known[job.metric] = list(map(read, parts))
                measure, references = partial(measures, self.run, job), known[job.metric]
                return {
                    vote: measure(answers, references, vote)
                    | {
                        "steps": [
                            measure([answers[step]], [references[step]], vote)
                            | {"step": step, "rows": rows}
                            for step, rows in enumerate(scenario.live_rows)
                        ]
                    }
                    for vote in scenario.votes
                }
        return {}


def read_results(path: str | Path) -> Results:
    return FolderReader(Folder(Path(path))).results()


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
