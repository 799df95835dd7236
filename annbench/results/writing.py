"""The one writer of a run folder. Whenever it is stopped, the folder is whole."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import wraps
from itertools import product
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np
from filelock import FileLock, Timeout

from annbench.algorithm import Metric, Params
from annbench.atomic import PARTIAL, write_atomically
from annbench.errors import InputError
from annbench.results.folder import Failures, Folder
from annbench.results.reading import Reader, Results
from annbench.results.records import Answer, Failure, Job, Run, Status, params_json, same_code
from annbench.scoring import Scorer

LOCK = ".annbench.lock"

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """The system releases the lock when its holder dies, however that happens."""
    with ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path / LOCK, blocking=False, thread_local=False))
        except Timeout:
            raise InputError(f"another run is writing to {path}; choose another --out") from None
        except OSError as error:
            raise InputError(f"cannot write to {path}: {error.strerror}") from error
        yield


def holds_nothing(path: Path) -> bool:
    """Whether the folder is missing, or empty but for the leavings of a killed writer."""
    return all(entry.name == LOCK or entry.match(PARTIAL) for entry in path.glob("*"))


def _in_turn(
    method: Callable[Concatenate["RunWriter", Arguments], Result],
) -> Callable[Concatenate["RunWriter", Arguments], Result]:
    """Jobs on several hosts are stored by several threads."""

    @wraps(method)
    def locked(
        writer: "RunWriter", /, *arguments: Arguments.args, **keywords: Arguments.kwargs
    ) -> Result:
        with writer._turn:
            return method(writer, *arguments, **keywords)

    return locked


class RunWriter:
    """A context manager that starts a run folder, or continues one of the same conditions."""

    def __init__(self, path: Path, run: Run, again: bool = False) -> None:
        """With `again`, what earlier commands stored is not current."""
        self.path, self.run, self._again = path, run, again
        self._attempts: dict[tuple[Path, str], int] = {}
        self._folder = Folder(path)
        self._turn = threading.RLock()

    def __enter__(self) -> Self:
        self._stored_run()  # refuse before leaving a lock file in someone else's folder
        with ExitStack() as stack:
            stack.enter_context(sole_writer(self.path))
            if stored := self._stored_run():
                self.run = _continued(stored, self.run, self.path)
            for partial in self.path.rglob(PARTIAL):
                partial.unlink()
            self._folder.write_run(self.run)
            self._reader = Reader(self._folder)
            self._lock = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.close()

    def save_reference(self, metric: Metric, fold: int, scorer: Scorer) -> None:
        """Call this before saving an answer under that metric and fold.

        If another truth was stored, as by a kernel that has been mended, all is scored anew.
        """
        folder = self._folder
        with suppress(InputError):
            if np.array_equal(folder.read_reference(metric, fold).truth, scorer.reference.truth):
                return
        for job, _ in map(folder.read_job, folder.job_paths()):
            for params in job.sweep if job.metric == metric else ():
                for attempt in folder.attempts(job, params):
                    if answer := folder.read_answer(job, params, fold, attempt):
                        marks = scorer.mark(answer.ids, job.learns_metric)
                        folder.write_answer(job, replace(answer, marks=marks), attempt)
        folder.write_reference(metric, fold, scorer.reference, scorer.truth.origin)

    @_in_turn
    def plan(self, jobs: Sequence[Job]) -> None:
        """Record what is to come, so that a stopped run can tell what it lacks."""
        latest = {job.algorithm: job.versions for job in jobs}
        for path in self._folder.job_paths():
            stored, _ = self._folder.read_job(path)
            if stored.algorithm not in latest:
                continue
            if not stored.planned:
                for file in (path / "job.json", self._folder.log_path(stored)):
                    file.unlink(missing_ok=True)
            elif not same_code(stored.versions, versions := latest[stored.algorithm]):
                self._write_job(
                    replace(
                        stored,
                        versions=versions,
                        sweep=self._answered(stored),
                        swept_to=0,
                        finished=True,
                    ),
                    {},
                )
        for job in jobs:
            stored, failures = self._stored_job(replace(job, sweep=(), swept_to=0))
            known = {"sweep": stored.sweep, "swept_to": stored.swept_to, "finished": False}
            self._write_job(replace(job, **known), failures)  # type: ignore[arg-type]

    @_in_turn
    def start(self, job: Job) -> None:
        """Add settings to a job. Those that failed before are open again."""
        stored, failures = self._stored_job(job)
        for params in job.sweep:
            failures.pop(params_json(params), None)
        sweep = {params_json(params): params for params in (*stored.sweep, *job.sweep)}
        self._write_job(replace(stored, sweep=list(sweep.values())), failures)

    @_in_turn
    def finish(self, job: Job) -> None:
        stored, failures = self._stored_job(job)
        swept_to = max(stored.swept_to, job.swept_to)
        self._write_job(replace(stored, finished=True, swept_to=swept_to), failures)

    @_in_turn
    def save(self, job: Job, answer: Answer) -> None:
        """A setting's earlier answers go only once every fold has its successor."""
        folder, params = self._folder, answer.query_params
        attempt, folds = self._attempt(job, params), range(self.run.folds)
        folder.write_answer(job, replace(answer, versions=job.versions), attempt)
        earlier = set(folder.attempts(job, params)) - {attempt}
        if earlier and all(self.answer(job, params, fold) for fold in folds):
            for other, fold in product(earlier, folds):
                folder.answer_path(job, params, fold, other).unlink(missing_ok=True)
        self._reader.forget(job, [params])

    @_in_turn
    def answer(self, job: Job, query_params: Params, fold: int) -> Answer | None:
        """What is stored and still current."""
        return self._folder.read_answer(job, query_params, fold, self._attempt(job, query_params))

    @_in_turn
    def fail(
        self, job: Job, status: Status, reason: str, sweep: Iterable[Params] | None = None
    ) -> None:
        """Give a status to settings of a started job: by default, all that are still open."""
        stored, failures = self._stored_job(job)
        for params in job.sweep if sweep is None else sweep:
            if not all(self.answer(job, params, fold) for fold in range(self.run.folds)):
                failures.setdefault(params_json(params), Failure(status, reason))
        self._write_job(stored, failures)

    @_in_turn
    def save_log(self, job: Job, text: str) -> None:
        write_atomically(self._folder.log_path(job), text)
        self._reader.forget(job)

    @_in_turn
    def write_results(self) -> Results:
        """Bring results.csv up to date. Only jobs that changed are read again."""
        results = self._reader.results()
        results.write_csv()
        return results

    def _stored_run(self) -> Run | None:
        if holds_nothing(self.path):
            return None
        try:
            stored = self._folder.read_run()
        except InputError as error:
            raise InputError(f"{error}; it is left as it is, so choose another --out") from error
        if stored.format_version < self.run.format_version:
            raise InputError(
                f"{self.path} is from annbench 0.1.0; `annbench report` and `annbench compare` "
                "read it, but it is left as it is, so choose another --out"
            )
        return stored

    def _stored_job(self, job: Job) -> tuple[Job, Failures]:
        path = self._folder.job_path(job)
        return self._folder.read_job(path) if (path / "job.json").exists() else (job, {})

    def _write_job(self, job: Job, failures: Failures) -> None:
        self._folder.write_job(job, failures)
        self._reader.forget(job)

    def _answered(self, job: Job) -> list[Params]:
        return [params for params in job.sweep if self._folder.attempts(job, params)]

    def _attempt(self, job: Job, params: Params) -> int:
        """The latest attempt at a setting if it is current, or else a new one."""
        folder, key = self._folder, (self._folder.job_path(job), params_json(params))
        if key not in self._attempts:
            latest = max(folder.attempts(job, params), default=-1)
            stored = (
                folder.read_answer(job, params, fold, latest, with_ids=False)
                for fold in range(self.run.folds if latest >= 0 and not self._again else 0)
            )
            current = any(each and same_code(each.versions or {}, job.versions) for each in stored)
            self._attempts[key] = latest if current else latest + 1
        return self._attempts[key]


def _continued(stored: Run, wanted: Run, path: Path) -> Run:
    there, here = _conditions(stored), _conditions(wanted)
    if differences := [
        f"{name} ({there.get(name)} there, {here.get(name)} now)"
        for name in there | here
        if there.get(name) != here.get(name)
    ]:
        raise InputError(
            f"{path} holds a run that differs in {', '.join(differences)}; choose another --out"
        )
    commands = tuple(dict.fromkeys((*stored.commands, *wanted.commands)))
    return replace(stored, commands=commands, versions=wanted.versions)


def _conditions(run: Run) -> dict[str, Any]:
    named = ("rows", "queries", "folds", "metric", "k", "threads", "seed", "ties")
    return {
        "data": f"hash {run.data_hash[:16]}",
        **{name: getattr(run, name) for name in named},
        **json.loads(params_json(run.options)),
        "machine": run.machine.kind,
    }
