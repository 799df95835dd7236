"""What tuning found, and choice.json."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from annbench._util.atomic import write_atomically
from annbench.errors import InputError
from annbench.index import Spec
from annbench.plugin.protocol import MetricName
from annbench.reporting.accuracy import in_context
from annbench.reporting.ranking import Point
from annbench.results import Job
from annbench.results.folder import PROGRAM
from annbench.tuning.goal import Goal

CHOICE_FILE = "choice.json"
type Why = Literal["slower", "short", "over a limit", "no time", "failed", "skipped"]


@dataclass(frozen=True)
class Finalist:
    """A setting that met the target. Its figures are from the fresh queries."""

    algorithm: str
    metric: MetricName
    build_params: dict[str, Any]
    query_params: dict[str, Any]
    confirmed_recall: float
    recall_interval: tuple[float, float]
    """95%, like that of accuracy."""
    confirmed_accuracy: float | None
    accuracy_interval: tuple[float, float] | None
    qps: float
    qps_range: tuple[float, float]
    """The slowest and the fastest pass."""
    latency_p50_ms: float | None
    latency_p99_ms: float | None
    build_seconds: float
    index_bytes: int
    serving_bytes: int
    queries: int
    """How many it was tuned on, and how many others confirmed it."""
    exact: bool
    """Its plugin declares this setting exact."""
    second_try: bool
    """Its effort was raised after a miss on the confirming queries, which so helped to pick it."""
    flags: list[str]
    chosen: dict[str, Any]
    """What the build chose by itself."""
    accuracy_notes: list[str]
    """What guessing scores, and what remains without queries that are training rows."""


@dataclass(frozen=True)
class Dropped:
    algorithm: str
    build_params: dict[str, Any]
    why: Why
    reason: str
    best_score: float | None = None
    """If it fell short."""


@dataclass(frozen=True)
class Tuning:
    """What `annbench.tune` returns."""

    choice: Finalist | None
    """None if nothing met the target."""
    spec: Spec | None
    """The choice as `annbench.build` takes it."""
    runners_up: Sequence[Finalist]
    dropped: Sequence[Dropped]
    python: str
    """Code that builds and searches the choice."""
    goal: Goal
    dataset: str
    k: int
    threads: int
    seed: int
    seconds: float
    compiling_seconds: float
    """Of those; they are outside the budget."""
    path: Path
    """Of choice.json."""
    folder: Path
    """The run folder, with the logs and the report."""

    def write(self) -> None:
        write_choice(self, Finalist)


def write_choice(result: Any, kind: type) -> None:
    """The fields of its `choice`, a `kind`, stand beside its own, and are null if there is none."""
    record = asdict(result)
    choice = record.pop("choice") or dict.fromkeys(kind.__annotations__)
    del record["path"], record["folder"]
    choice |= record.pop("spec", None) or {}
    write_atomically(result.path, json.dumps({"program": PROGRAM} | choice | record, indent=2))


def finalist_from(job: Job, point: Point, exact: bool) -> Finalist:
    row: Any = point.row
    classifies = row.accuracy is not None
    return Finalist(
        algorithm=job.algorithm,
        metric=job.metric,
        build_params=dict(job.build_params),
        query_params=dict(row.query_params),
        confirmed_recall=round(row.recall, 12),
        recall_interval=(row.recall_low, row.recall_high),
        confirmed_accuracy=row.accuracy,
        accuracy_interval=(row.accuracy_low, row.accuracy_high) if classifies else None,
        qps=row.qps,
        qps_range=(row.qps_low, row.qps_high),
        latency_p50_ms=row.latency_p50_ms,
        latency_p99_ms=row.latency_p99_ms,
        chosen=dict(row.chosen),
        build_seconds=row.build_seconds,
        index_bytes=row.index_bytes,
        serving_bytes=row.serving_bytes,
        queries=len(row.hits),
        exact=exact,
        second_try=job.tuned["second_try"],
        flags=list(filter(None, row.flags.split("; "))),
        accuracy_notes=in_context(point) if classifies else [],
    )


def require_writable(path: Path) -> None:
    """Refuse before the budget is spent: a file that is not ours, or a folder that is closed."""
    try:
        earlier = path.read_bytes()
    except FileNotFoundError:
        write_atomically(path, b"")
        path.unlink()
        return
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    try:
        ours = json.loads(earlier)["program"] == PROGRAM
    except ValueError, LookupError, TypeError:
        ours = False
    if not ours:
        raise InputError(f"{path} was not written by annbench; choose another --out")
    write_atomically(path, earlier)
