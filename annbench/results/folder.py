"""Where each record lies in a run folder, and its bytes there."""

import hashlib
import io
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from annbench._util.atomic import write_atomically
from annbench.errors import InputError
from annbench.migrations.loading_code import with_source
from annbench.plugin.protocol import Params
from annbench.results.records import FORMAT_VERSION, Answer, Failure, Job, Machine, Run, params_json
from annbench.scoring import Marks, Reference
from annbench.workloads import Scenario

PROGRAM = "annbench"
_TIMES = ("pass_seconds", "latency_seconds", "ignored_seconds")
_DAMAGE = (OSError, ValueError, KeyError, TypeError, RuntimeError)

Failures = dict[str, Failure]
"""By the JSON of the query parameters."""


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def run_path(self) -> Path:
        return self.path / "run.json"

    def job_path(self, job: Job) -> Path:
        readable = re.sub(r"[^a-z0-9]+", "-", job.algorithm.lower())[:40].strip("-") or "job"
        build = params_json(job.build_params) if job.planned else None
        identity = json.dumps([job.algorithm, job.metric, build, *filter(None, [job.scenario])])
        return self.path / "jobs" / f"{readable}-{_digest(identity)}"

    def log_path(self, job: Job) -> Path:
        return self.path / "logs" / f"{self.job_path(job).name}.log"

    def answer_path(self, job: Job, query_params: Params, fold: int, attempt: int) -> Path:
        name = f"{_digest(params_json(query_params))}-fold{fold}{f'-{attempt}' if attempt else ''}"
        return self.job_path(job) / f"{name}.h5"

    def attempts(self, job: Job, query_params: Params) -> list[int]:
        """Those at a setting that have left answers, the latest first."""
        paths = self.job_path(job).glob(f"{_digest(params_json(query_params))}-fold*.h5")
        found = (re.fullmatch(r"\w+-fold\d+-?(\d*)", path.stem) for path in paths)
        return sorted({int(match[1] or 0) for match in found if match}, reverse=True)

    def reference_path(self, scenario: str, metric: str, fold: int) -> Path:
        return self.path / "truth" / f"{scenario}-{metric}-fold{fold}.h5".lstrip("-")

    def write_run(self, run: Run) -> None:
        _write_json(self.run_path, {"program": PROGRAM} | asdict(run))

    def read_run(self) -> Run:
        try:
            stored = json.loads(self.run_path.read_bytes())
            if stored["program"] != PROGRAM:
                raise ValueError(f"written by {stored['program']!r}")
            if (version := stored["format_version"]) <= FORMAT_VERSION:
                stored["machine"] = _machine(stored["machine"])
                scenarios = stored["scenarios"] if version > 1 else [stored]
                stored["scenarios"] = [
                    Scenario(**_known(Scenario, with_source(each))) for each in scenarios
                ]
                return Run(**_known(Run, stored))
        except _DAMAGE as error:
            problem = "its run.json is not ours, or is damaged"
            if isinstance(error, OSError):
                problem = f"run.json: {error.strerror}"
            raise InputError(f"{self.path} is not an annbench run folder ({problem})") from error
        raise InputError(f"{self.path} has format version {version}; a newer annbench reads it")

    def write_job(self, job: Job, failures: Failures) -> None:
        record = vars(job) | {"failures": {key: vars(each) for key, each in failures.items()}}
        _write_json(self.job_path(job) / "job.json", record)

    def job_paths(self) -> list[Path]:
        return [path.parent for path in self.path.glob("jobs/*/job.json")]

    def read_job(self, job_path: Path) -> tuple[Job, Failures]:
        try:
            stored = json.loads((job_path / "job.json").read_bytes())
            return Job(**_known(Job, {"scenario": ""} | stored)), {
                key: Failure(**_known(Failure, each)) for key, each in stored["failures"].items()
            }
        except _DAMAGE as error:
            raise InputError(
                f"{job_path / 'job.json'} is damaged; delete its folder and repeat the run"
            ) from error

    def write_answer(self, job: Job, answer: Answer, attempt: int) -> None:
        record = vars(answer).copy()
        del record["marks"]
        arrays = {name: record.pop(name) for name in ("ids", "distances")}
        arrays |= {name: np.asarray(record.pop(name), dtype=np.float64) for name in _TIMES}
        loads = np.asarray(record.pop("load_seconds"), np.float32)
        arrays |= {"load_seconds": loads} if loads.size else {}
        record["machine"] = answer.machine and asdict(answer.machine)
        record["shard_machines"] = [asdict(machine) for machine in answer.shard_machines]
        _write_arrays(
            self.answer_path(job, answer.query_params, answer.fold, attempt), arrays, record
        )

    def read_answer(self, job: Job, query_params: Params, fold: int, attempt: int) -> Answer | None:
        """None if it is missing or damaged."""
        path = self.answer_path(job, query_params, fold, attempt)
        try:
            with h5py.File(path, locking=False) as file:
                record = _known(Answer, json.loads(file.attrs["record"]))
                record.setdefault("versions", job.versions)
                record |= {name: _array(file, name) for name in _TIMES}
                if record.get("loads"):
                    record["load_seconds"] = _array(file, "load_seconds")
                record["machine"] = record["machine"] and _machine(record["machine"])
                record["shard_machines"] = tuple(map(_machine, record.get("shard_machines", ())))
                if (distances := _optional(file, "distances")) is None:
                    record["marks"] = Marks(_array(file, "hits"), _optional(file, "votes"))
                return Answer(ids=_array(file, "ids"), distances=distances, **record)
        except _DAMAGE:
            return None

    def write_reference(self, scenario: str, metric: str, fold: int, reference: Reference) -> None:
        _write_arrays(self.reference_path(scenario, metric, fold), vars(reference), {})

    def read_reference(self, scenario: str, metric: str, fold: int) -> Reference:
        path = self.reference_path(scenario, metric, fold)
        try:
            with h5py.File(path, locking=False) as file:
                return Reference(**_known(Reference, {name: _array(file, name) for name in file}))
        except _DAMAGE as error:
            raise InputError(f"{path} is missing or damaged; repeat the run's command") from error


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


def _known(record_type: type, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out what a later release has added."""
    return {each.name: stored[each.name] for each in fields(record_type) if each.name in stored}


def _machine(stored: Mapping[str, Any]) -> Machine:
    return Machine(**_known(Machine, stored))


def _array(file: h5py.File, name: str) -> NDArray[Any]:
    """As `file[name][()]`, with less overhead: a report reads thousands."""
    dataset = h5py.h5d.open(file.id, name.encode())
    array = np.empty(dataset.shape, dataset.dtype)
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, array)
    return array


def _optional(file: h5py.File, name: str) -> NDArray[Any] | None:
    return _array(file, name) if name in file else None


def _json(record: Mapping[str, Any], indent: int | None = None) -> str:
    return json.dumps(record, indent=indent, default=_plain)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else dict(value)


def _write_json(path: Path, record: Mapping[str, Any]) -> None:
    write_atomically(path, _json(record, indent=1) + "\n")


def _write_arrays(
    path: Path, arrays: Mapping[str, NDArray[Any] | None], record: Mapping[str, Any]
) -> None:
    # Built in memory: HDF5 does not recover from a failed write, such as to a full disk.
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", libver=("v110", "v110")) as file:
        file.attrs["record"] = np.bytes_(_json(record))
        for name, array in arrays.items():
            if array is not None:
                checksum = {"chunks": array.shape, "fletcher32": True} if array.size else {}
                file.create_dataset(name, data=array, **checksum)
    write_atomically(path, buffer.getvalue())
