"""What a run folder holds. docs/run-folder.md describes the format.

Field names are the names on disk. A stored folder must open in every later release, so a field
is never renamed or given a new meaning, and a new one has a default.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import ArrayLike, NDArray

from annbench._util.arrays import Ids
from annbench.plugin.protocol import MetricName, Params
from annbench.scoring import Marks, Ties
from annbench.workloads import Scenario

FORMAT_VERSION = 2

type Status = Literal["ok", "skipped", "failed", "timeout", "out-of-memory"]


def params_json(params: Params) -> str:
    """The one spelling of a set of parameters."""
    return json.dumps(dict(params), sort_keys=True, ensure_ascii=False)


@dataclass(frozen=True)
class Machine:
    host: str
    cpu: str
    cores: int
    memory_gib: int
    system: str

    @property
    def kind(self) -> str:
        """Times are comparable between hosts of one kind."""
        return f"{self.cpu}, {self.cores} cores, {self.memory_gib} GiB, {self.system}"


@dataclass(frozen=True)
class Run:
    """The conditions that all jobs in a folder share."""

    threads: int
    seed: int
    ties: Ties
    machine: Machine
    versions: Mapping[str, str]
    started: str
    options: Mapping[str, Any] = field(default_factory=dict)
    """Further settings that must not change within a folder."""
    commands: Sequence[str] = ()
    """Each command that wrote to the folder."""
    scenarios: Sequence[Scenario] = ()
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Job:
    """One index and its sweep in one scenario. The first four fields identify it."""

    scenario: str
    algorithm: str
    metric: MetricName
    build_params: Params = field(default_factory=dict)
    sweep: Sequence[Params] = ()
    """The query parameters of each setting that has an outcome."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """The latest of the plugin and what it runs on. Answers from others are measured again."""
    learns_metric: bool = False
    planned: bool = True
    """False for the stand-in that holds the reason why an algorithm has no jobs."""
    finished: bool = True
    swept_to: float = 1.0
    """The recall up to which its sweep was free to go."""
    levelled_off: bool = False
    """More effort had stopped buying recall when its sweep ended."""
    tuned: Mapping[str, Any] = field(default_factory=dict)
    """How it fared in a tuning."""


def same_code(first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    """A new release of annbench changes nothing by itself: `code` covers what it changes."""
    return {**first, "annbench": ""} == {**second, "annbench": ""}


@dataclass(frozen=True)
class Failure:
    status: Status
    reason: str


@dataclass(frozen=True)
class Answer:
    """What one setting returned on one fold or search step, and what that cost."""

    query_params: Params
    fold: int
    ids: Ids
    distances: NDArray[Any] | None
    """Each id's true distance, or inf if it was not eligible. Format 1 has `marks` instead."""
    build_seconds: float
    pass_seconds: ArrayLike
    """Each pass over all queries that counts; their median is the query time."""
    latency_seconds: ArrayLike = ()
    """Each one-query call."""
    ignored_seconds: ArrayLike = ()
    """Passes that were timed but are not trusted."""
    index_bytes: int | None = None
    peak_bytes: int | None = None
    flags: Sequence[str] = ()
    """Reasons for doubt, in a few words each."""
    blas: str = ""
    """The BLAS libraries and kernels that the worker had loaded."""
    machine: Machine | None = None
    """Where it was measured, if not on the run's machine."""
    shard_machines: Sequence[Machine] = ()
    """Where each shard was, if the index was split."""
    serving_bytes: int | None = None
    interference: float = 1.0
    """How many times slower other work on the machine may have made the searches."""
    build_interference: float = 1.0
    versions: Mapping[str, str] | None = None
    """In format 1, an answer has its job's."""
    chosen: Mapping[str, Any] = field(default_factory=dict)
    """What the index says that it chose by itself."""
    marks: Marks | None = None
    method: Sequence[str] = ()
    """What stood in for an ability that the algorithm lacks, or for a search of its own."""
    updated: Mapping[str, float] = field(default_factory=dict)
    """Since the last search step: `inserts`, `deletes`, their `*_seconds`, and `rebuilds`."""
    served_qps: float | None = None
    """With every client asking again at once."""
    loads: Sequence[tuple[float, int]] = ()
    """Each rate that was offered, and its number of calls."""
    load_seconds: ArrayLike = ()
    """The latency of each of those calls, load after load."""
