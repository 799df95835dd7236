"""What tuning found, and choice.json."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, Literal, TypeAlias

from annbench.algorithm import Metric
from annbench.atomic import write_atomically
from annbench.errors import InputError
from annbench.results.folder import PROGRAM
from annbench.scoring import estimate
from annbench.tuning.goal import Goal
from annbench.tuning.probes import Candidate
from annbench.tuning.trials import Trial

CHOICE_FILE = "choice.json"
Why: TypeAlias = Literal["slower", "short", "over a limit", "no time", "failed", "skipped"]


@dataclass(frozen=True)
class Finalist:
    """A setting that met the target. Its figures are from the fresh queries."""

    algorithm: str
    metric: Metric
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
    build_seconds: float
    index_bytes: int
    serving_bytes: int
    queries: int
    """How many it was tuned on, and how many others confirmed it."""
    exact: bool
    """Its plugin declares this setting exact."""
    second_try: bool
    """A lesser effort missed the target on the fresh queries, so they had a say in this one."""
    flags: list[str]
    accuracy_notes: list[str] = field(default_factory=list)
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

    def write(self) -> None:
        record = asdict(self)
        choice = record.pop("choice") or dict.fromkeys(Finalist.__annotations__)
        del record["path"]
        write_atomically(self.path, json.dumps({"program": PROGRAM} | choice | record, indent=2))


def finalist_from(
    candidate: Candidate, metric: Metric, trial: Trial, exact: bool, misses: int
) -> Finalist:
    count, built, timing = len(trial.recalls), trial.measured.built, trial.measured.timing
    recall = estimate([trial.recalls])
    accuracy = None if trial.right is None else estimate([trial.right])
    return Finalist(
        algorithm=candidate.entry.name,
        metric=metric,
        build_params=dict(candidate.plan.build_params),
        query_params=dict(trial.params),
        confirmed_recall=round(recall.value, 12),
        recall_interval=(recall.low, recall.high),
        confirmed_accuracy=accuracy.value if accuracy else None,
        accuracy_interval=(accuracy.low, accuracy.high) if accuracy else None,
        qps=1 / trial.batch_seconds,
        qps_range=(count / max(timing.pass_seconds), count / min(timing.pass_seconds)),
        latency_p50_ms=1000 * median(timing.latency_seconds) if timing.latency_seconds else None,
        build_seconds=built.seconds,
        index_bytes=built.index_bytes,
        serving_bytes=built.serving_bytes,
        queries=count,
        exact=exact,
        second_try=misses > 0,
        flags=list(trial.measured.flags),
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
    except (ValueError, LookupError, TypeError):
        ours = False
    if not ours:
        raise InputError(f"{path} was not written by annbench; choose another --out")
    write_atomically(path, earlier)
