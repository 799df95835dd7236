"""The one writer of a run folder. Whenever it is stopped, the folder is whole."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from annbench._util.atomic import LOCK, PARTIAL, write_atomically
from annbench.errors import InputError
from annbench.plugin.protocol import Params
from annbench.results.folder import Failures, Folder
from annbench.results.reading import FolderReader, Results
from annbench.results.records import Answer, Failure, Job, Run, Status, params_json, same_code
from annbench.results.spreadsheet import write_csv
from annbench.scoring import Reference
from annbench.workloads import Scenario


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


class RunWriter:
    """A context manager that starts a run folder, or continues one of the same conditions."""

    def __init__(self, path: Path, run: Run, again: bool = False) -> None:
        """With `again`, what earlier commands stored is not current."""
        self.path, self.run, self._again = path, run, again
        self._folder = Folder(path)
        self._attempts: dict[tuple[Path, str], int] = {}

    def __enter__(self) -> Self:
        continued(self.path, self.run)  # refuse before leaving a lock file in another's folder
        with ExitStack() as stack:
            stack.enter_context(sole_writer(self.path))
            self.run = continued(self.path, self.run)
            for partial in self.path.rglob(PARTIAL):
                partial.unlink()
            self._folder.write_run(self.run)
            self._reader = FolderReader(self._folder)
            self._lock = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.close()

    def save_scenario(self, scenario: Scenario) -> None:
        others = [scenario if each.key == scenario.key else each for each in self.run.scenarios]
        self.run = self._reader.run = replace(self.run, scenarios=others)
        self._folder.write_run(self.run)

    def save_reference(self, job: Job, fold: int, reference: Reference) -> None:
        """Call this before saving an answer in that scenario, metric and fold."""
        self._folder.write_reference(job.scenario, job.metric, fold, reference)

    def plan(self, jobs: Sequence[Job]) -> list[Job]:
        """Record what is to come, so that a stopped run can tell what it lacks.

        Returns the jobs as they are now stored.
        """
        latest = {(job.scenario, job.algorithm): job.versions for job in jobs}
        for path in self._folder.job_paths():
            stored, _ = self._folder.read_job(path)
            if (versions := latest.get((stored.scenario, stored.algorithm))) is None:
                continue
            if not stored.planned:
                for file in (path / "job.json", self._folder.log_path(stored)):
                    file.unlink(missing_ok=True)
            elif not same_code(stored.versions, versions):
                kept = [params for params in stored.sweep if self._folder.attempts(stored, params)]
                outdated = replace(stored, sweep=kept, swept_to=0, finished=True, tuned={})
                self._write_job(replace(outdated, versions=versions), {})
        planned = []
        for job in jobs:
            stored, failures = self._stored(replace(job, swept_to=0))
            for params in stored.sweep:
                failure = failures.get(key := params_json(params))
                if failure and (failure.status == "skipped" or self._has_all(job, params)):
                    del failures[key]
            kept = [
                params
                for params in stored.sweep
                if params_json(params) in failures or self._folder.attempts(job, params)
            ]
            tuned = {} if self._again else stored.tuned
            planned.append(replace(stored, sweep=kept, finished=False, tuned=tuned))
            self._write_job(planned[-1], failures)
        return planned

    def answers(self, job: Job, sweep: Iterable[Params]) -> Iterator[Answer]:
        """Those that are stored and still current."""
        for params, fold in product(sweep, self._folds(job)):
            if answer := self._folder.read_answer(job, params, fold, self._attempt(job, params)):
                yield answer

    def save(self, job: Job, answer: Answer) -> None:
        """A setting's earlier answers go only once every fold has its successor."""
        folder, params = self._folder, answer.query_params
        self._settle(job, params, None)
        attempt = self._attempt(job, params)
        folder.write_answer(job, replace(answer, versions=job.versions), attempt)
        if (earlier := set(folder.attempts(job, params)) - {attempt}) and self._has_all(
            job, params
        ):
            for other, fold in product(earlier, self._folds(job)):
                folder.answer_path(job, params, fold, other).unlink(missing_ok=True)
        self._reader.forget(job, [params])

    def fail(self, job: Job, params: Params, status: Status, reason: str) -> None:
        self._settle(job, params, Failure(status, reason))

    def finish(self, job: Job, log: str = "") -> None:
        stored, failures = self._stored(job)
        if log:
            write_atomically(self._folder.log_path(job), log)
        ended = replace(stored, finished=True, swept_to=max(stored.swept_to, job.swept_to))
        self._write_job(replace(ended, tuned=job.tuned, levelled_off=job.levelled_off), failures)

    def write_results(self) -> Results:
        """Bring results.csv up to date. Only jobs that changed are read again."""
        results = self._reader.results()
        write_csv(self.path / "results.csv", {"": results.rows})
        return results

    def _settle(self, job: Job, params: Params, failure: Failure | None) -> None:
        stored, failures = self._stored(job)
        sweep = {params_json(each): each for each in (*stored.sweep, params)}
        failures.pop(key := params_json(params), None)
        failures |= {key: failure} if failure else {}
        self._write_job(replace(stored, sweep=list(sweep.values())), failures)

    def _stored(self, job: Job) -> tuple[Job, Failures]:
        path = self._folder.job_path(job)
        return self._folder.read_job(path) if (path / "job.json").exists() else (job, {})

    def _write_job(self, job: Job, failures: Failures) -> None:
        self._folder.write_job(job, failures)
        self._reader.forget(job)

    def _folds(self, job: Job) -> range:
        return range(next(each.parts for each in self.run.scenarios if each.key == job.scenario))

    def _has_all(self, job: Job, params: Params) -> bool:
        return len(list(self.answers(job, [params]))) == len(self._folds(job))

    def _attempt(self, job: Job, params: Params) -> int:
        """The latest attempt at a setting if it is current, or else a new one."""
        folder, key = self._folder, (self._folder.job_path(job), params_json(params))
        if key not in self._attempts:
            latest = max(folder.attempts(job, params), default=-1)
            folds = self._folds(job) if latest >= 0 and not self._again else ()
            stored = (folder.read_answer(job, params, fold, latest) for fold in folds)
            current = any(each and same_code(each.versions or {}, job.versions) for each in stored)
            self._attempts[key] = latest if current else latest + 1
        return self._attempts[key]


def continued(path: Path, wanted: Run) -> Run:
    """What run.json is to hold if this run writes there; `InputError` if it must not."""
    if holds_nothing(path):
        return wanted
    try:
        stored = Folder(path).read_run()
        if stored.format_version < wanted.format_version:
            raise InputError(f"{path} is from annbench 0.1.0, and can be read but not continued")
        _require_alike(path, stored, wanted)
    except InputError as error:
        raise InputError(f"{error}; it is left as it is, so choose another --out") from error
    scenarios = {each.key: each for each in stored.scenarios}
    for each in wanted.scenarios:
        votes = dict.fromkeys((*scenarios.get(each.key, each).votes, *each.votes))
        scenarios[each.key] = replace(each, votes=tuple(votes))
    commands = tuple(dict.fromkeys((*stored.commands, *wanted.commands)))
    return replace(
        stored, commands=commands, versions=wanted.versions, scenarios=list(scenarios.values())
    )


def _require_alike(path: Path, stored: Run, wanted: Run) -> None:
    """A run may add scenarios beside one that is there, and a tuning beside other tunings."""
    there, here = (
        {"threads": run.threads, "seed": run.seed, "ties": run.ties, "machine": run.machine.kind}
        | dict(run.options)
        for run in (stored, wanted)
    )
    shared = {each.key for each in stored.scenarios} & {each.key for each in wanted.scenarios}
    if not (shared or all(each.goal for each in (*stored.scenarios, *wanted.scenarios))):
        for conditions, [first, *_] in ((there, stored.scenarios), (here, wanted.scenarios)):
            conditions["data"] = f"hash {first.data_hash[:16]}"
            conditions["command"] = "tune" if first.goal else "run"
            conditions |= {
                n: getattr(first, n)
                for n in ("rows", "queries", "folds", "metric", "k", "filter", "updates", "clients")
            }
    if differences := [
        f"{name} ({there.get(name)} there, {here.get(name)} now)"
        for name in there | here
        if there.get(name) != here.get(name)
    ]:
        raise InputError(f"{path} holds a run that differs in {', '.join(differences)}")
