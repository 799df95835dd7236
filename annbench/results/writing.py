"""The one writer of a run folder. Whenever it is stopped, the folder is whole."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from filelock import FileLock, Timeout

from annbench.algorithm import METRICS, Metric, Params
from annbench.atomic import PARTIAL, write_atomically
from annbench.errors import InputError
from annbench.results.folder import Failures, Folder
from annbench.results.reading import Reader, Results
from annbench.results.records import Answer, Failure, Job, Run, Status, params_json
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

    def __init__(self, path: Path, run: Run) -> None:
        self.path, self.run = path, run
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
        """Call this before saving an answer under that metric and fold."""
        self._folder.write_reference(metric, fold, scorer.reference, scorer.truth.origin)

    def missing(self, job: Job) -> list[tuple[Params, int]]:
        """The (query parameters, fold) pairs still to measure, fold after fold."""
        return [
            (params, fold)
            for fold in range(self.run.folds)
            for params in job.sweep
            if not self.answer(job, params, fold)
        ]

    @_in_turn
    def start(self, job: Job) -> list[tuple[Params, int]]:
        """Record the job and return what is `missing`. Failed settings are tried again."""
        stored, failures = self._stored_job(job)
        if stored.versions != job.versions:
            self.discard(job)
            stored, failures = job, {}
        for params in job.sweep:
            failures.pop(params_json(params), None)
        sweep = {params_json(params): params for params in (*stored.sweep, *job.sweep)}
        self._write_job(replace(job, sweep=list(sweep.values())), failures)
        self._drop_placeholders(job)
        return self.missing(job)

    @_in_turn
    def save(self, job: Job, answer: Answer) -> None:
        self._folder.write_answer(job, answer)
        self._reader.forget(job, [answer.query_params])

    @_in_turn
    def discard(self, job: Job) -> None:
        """Remove what is stored of a job. Its record goes last, as it vouches for the answers."""
        stored, _ = self._stored_job(job)
        path = self._folder.job_path(job)
        for file in (*path.glob("*.h5"), self._folder.log_path(job), path / "job.json"):
            file.unlink(missing_ok=True)
        self._reader.forget(job, stored.sweep)

    def has_answers(self, job: Job) -> bool:
        """Under any versions."""
        return any(self._folder.job_path(job).glob("*.h5"))

    def answer(self, job: Job, query_params: Params, fold: int) -> Answer | None:
        """What is stored and still current."""
        stored, _ = self._stored_job(job)
        current = stored.versions == job.versions
        return self._folder.read_answer(job, query_params, fold) if current else None

    @_in_turn
    def fail(
        self, job: Job, status: Status, reason: str, sweep: Iterable[Params] | None = None
    ) -> None:
        """Give a status to settings of a started job: by default, all that are still open."""
        stored, failures = self._stored_job(job)
        for params in (params for params, _ in self.missing(job)) if sweep is None else sweep:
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
            return self._folder.read_run()
        except InputError as error:
            raise InputError(f"{error}; it is left as it is, so choose another --out") from error

    def _stored_job(self, job: Job) -> tuple[Job, Failures]:
        path = self._folder.job_path(job)
        return self._folder.read_job(path) if (path / "job.json").exists() else (job, {})

    def _write_job(self, job: Job, failures: Failures) -> None:
        self._folder.write_job(job, failures)
        self._reader.forget(job)

    def _drop_placeholders(self, job: Job) -> None:
        """An algorithm that could not be planned has one bare job, until it can be."""
        for metric in METRICS:
            bare = Job(job.algorithm, metric)
            is_other = self._folder.job_path(bare) != self._folder.job_path(job)
            if is_other and not self.has_answers(bare):
                self.discard(bare)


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
