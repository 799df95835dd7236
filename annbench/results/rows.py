"""One row per setting: the scores and costs, averaged over folds."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Labels
from annbench._util.terminal import counted
from annbench.plugin.protocol import MetricName, Params
from annbench.results.records import Answer, Job, Run, Status
from annbench.scoring import Marks, Reference, balanced_accuracy, estimate
from annbench.scoring.statistics import mean_estimate, r_squared, without_stall

TAIL_RECALL = 0.5
CALLS_FOR_P99 = 200
NOT_A_COLUMN = {"column": False}


class Load(NamedTuple):
    offered_qps: float
    p50_ms: float | None
    p99_ms: float | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Row:
    """A line of results.csv. What does not apply is None."""

    dataset: str
    algorithm: str
    metric: MetricName
    k: int
    threads: int
    build_params: Params
    query_params: Params
    status: Status
    reason: str = ""
    recall: float | None = None
    accuracy: float | None = None
    build_seconds: float | None = None
    query_seconds: float | None = None
    qps: float | None = None
    latency_p50_ms: float | None = None
    latency_p99_ms: float | None = None
    index_bytes: int | None = None
    peak_bytes: int | None = None
    recall_low: float | None = None
    recall_high: float | None = None
    tail_recall: float | None = None
    accuracy_low: float | None = None
    accuracy_high: float | None = None
    qps_low: float | None = None
    qps_high: float | None = None
    passes: int | None = None
    folds: int = 1
    learns_metric: bool = False
    flags: str = ""
    host: str = ""
    machine: str = ""
    blas: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)
    log: str = ""
    rows: int
    chosen: Mapping[str, Any] = field(default_factory=dict)
    serving_bytes: int | None = None
    single_qps: float | None = None
    balanced_accuracy: float | None = None
    outdated: bool = False
    """The algorithm's code has changed since, and this setting was not measured again."""
    vote: str | None = None
    rmse: float | None = None
    r2: float | None = None
    r2_low: float | None = None
    r2_high: float | None = None
    standardized: bool = False
    filter: str | None = None
    selectivity: float | None = None
    short_answers: float | None = None
    """The share of the queries that got fewer eligible rows than there are, up to k."""
    updates: str | None = None
    step: int | None = None
    inserts_per_second: float | None = None
    deletes_per_second: float | None = None
    clients: int | None = None
    offered_qps: float | None = None
    """The load under which the latencies were measured."""
    method: str = ""
    loads: Sequence[Load] = field(default=(), metadata=NOT_A_COLUMN)
    steps: Sequence[Row] = field(default=(), repr=False, metadata=NOT_A_COLUMN)
    """Under updates, this row is the mean of these, which results.csv has in its place."""
    swept_to: float = field(default=1.0, metadata=NOT_A_COLUMN)
    steady_qps_low: float | None = field(default=None, metadata=NOT_A_COLUMN)
    """The slowest pass, apart from a lone stall."""
    interference: float = field(default=1.0, metadata=NOT_A_COLUMN)
    build_interference: float = field(default=1.0, metadata=NOT_A_COLUMN)
    hits: NDArray[np.int32] | None = field(default=None, repr=False, metadata=NOT_A_COLUMN)
    """Per query, fold after fold; so is `votes`."""
    votes: Labels | None = field(default=None, repr=False, metadata=NOT_A_COLUMN)


def measures(
    run: Run, job: Job, answers: Sequence[Answer], references: Sequence[Reference], vote: str
) -> dict[str, Any]:
    """The fields of a `Row` that come from one setting's answers on every fold."""
    marks = [
        answer.marks or each.mark(answer.ids, answer.distances, run.ties, job.learns_metric, vote)  # type: ignore[arg-type]
        for answer, each in zip(answers, references, strict=True)
    ]
    places = [answer.shard_machines or [answer.machine or run.machine] for answer in answers]
    return {
        **_scores(marks, references),
        "chosen": answers[0].chosen,
        **_times(answers),
        **_under_load(answers),
        **_update_rates(answers),
        "short_answers": _short_answers(answers, references),
        "method": _joined(words for answer in answers for words in answer.method),
        "index_bytes": _mean_bytes([answer.index_bytes for answer in answers]),
        "serving_bytes": _mean_bytes([answer.serving_bytes for answer in answers]),
        "interference": max(answer.interference for answer in answers),
        "build_interference": max(answer.build_interference for answer in answers),
        "versions": answers[0].versions,
        "peak_bytes": _mean_bytes([answer.peak_bytes for answer in answers]),
        "flags": _joined(flag for answer in answers for flag in answer.flags),
        "blas": _joined(answer.blas for answer in answers),
        "host": _joined(machine.host for machines in places for machine in machines),
        "machine": _joined(sorted(_hardware(run, answer) for answer in answers)),
    }


def _hardware(run: Run, answer: Answer) -> str:
    """Times are ranked together only where this is the same."""
    if not answer.shard_machines:
        return (answer.machine or run.machine).kind
    kinds = Counter(machine.kind for machine in set(answer.shard_machines))
    hosts = " and ".join(f"{count} x ({kind})" for kind, count in sorted(kinds.items()))
    return f"{counted(len(answer.shard_machines), 'shard')} on {hosts}"


def _scores(marks: Sequence[Marks], references: Sequence[Reference]) -> dict[str, Any]:
    hits, k = [fold.hits for fold in marks], references[0].truth.shape[1]
    scores: dict[str, Any] = {"hits": np.concatenate(hits)}
    if any(each.truth.min() < 0 for each in references):
        found = (each.recalls(own) for each, own in zip(references, hits, strict=True))
        hits = [k * own[np.isfinite(own)] for own in found if np.isfinite(own).any()] or [
            np.full(1, k)
        ]
    scores["recall"], scores["recall_low"], scores["recall_high"] = estimate(hits, out_of=k)
    scores["tail_recall"] = fmean((fold < TAIL_RECALL * k).mean() for fold in hits)
    folds = [
        (each.labels[: len(fold.hits)], fold.votes)
        for fold, each in zip(marks, references, strict=True)
        if each.labels is not None and fold.votes is not None
    ]
    if not folds:
        return scores
    scores["votes"] = np.concatenate([votes for _, votes in folds])
    if scores["votes"].dtype.kind == "f":
        errors = [np.square(targets - votes) for targets, votes in folds]
        shares = [
            own / (targets.var() or 1) for own, (targets, _) in zip(errors, folds, strict=True)
        ]
        r2 = mean_estimate(fmean(r_squared(*fold) for fold in folds), np.concatenate(shares))
        scores["r2"], scores["r2_low"], scores["r2_high"] = r2.value, r2.low, min(r2.high, 1.0)
        return scores | {"rmse": fmean(np.sqrt(own.mean()) for own in errors)}
    right = [labels == votes for labels, votes in folds]
    scores["accuracy"], scores["accuracy_low"], scores["accuracy_high"] = estimate(right)
    return scores | {"balanced_accuracy": fmean(balanced_accuracy(*fold) for fold in folds)}


def _short_answers(answers: Sequence[Answer], references: Sequence[Reference]) -> float | None:
    shares = [
        (np.isfinite(answer.distances).sum(axis=1) < each.wanted[: len(answer.ids)]).mean()
        for answer, each in zip(answers, references, strict=True)
        if answer.distances is not None
    ]
    return fmean(shares) if shares else None


def _update_rates(answers: Sequence[Answer]) -> dict[str, Any]:
    def total(name: str) -> float:
        return sum(answer.updated.get(name, 0) for answer in answers)

    kinds = (kind for kind in ("insert", "delete") if total(f"{kind}s"))
    return {
        f"{kind}s_per_second": total(f"{kind}s") / max(total(f"{kind}_seconds"), 1e-9)
        for kind in kinds
    }


def _under_load(answers: Sequence[Answer]) -> dict[str, Any]:
    """With clients, throughput is theirs, and latency is that under the middle load."""
    if not (served := [answer.served_qps for answer in answers if answer.served_qps]):
        return {}
    rate = fmean(served)
    times: dict[str, Any] = dict.fromkeys(("qps", "qps_low", "qps_high", "steady_qps_low"), rate)
    times |= {
        "query_seconds": len(answers[0].ids) / rate,
        "passes": 1,
        "latency_p50_ms": None,
        "latency_p99_ms": None,
    }
    if loaded := [answer for answer in answers if answer.loads]:
        parts = (
            np.split(np.asarray(a.load_seconds), np.cumsum([n for _, n in a.loads])[:-1])
            for a in loaded
        )
        times["loads"] = loads = [
            Load(fmean(answer.loads[at][0] for answer in loaded), *percentiles_ms(own))
            for at, own in enumerate(zip(*parts, strict=True))
        ]
        times["offered_qps"], times["latency_p50_ms"], times["latency_p99_ms"] = loads[
            len(loads) // 2
        ]
    return times


def latencies_ms(answer: Answer) -> tuple[float | None, float | None]:
    """The median and the 99th percentile, as its row has them."""
    times = _times([answer]) | _under_load([answer])
    return times.get("latency_p50_ms"), times.get("latency_p99_ms")


def percentiles_ms(parts: Sequence[NDArray[Any]]) -> tuple[float | None, float | None]:
    """The median, and the 99th if enough calls support it."""
    seconds = np.concatenate(parts)
    p50, p99 = (1e3 * np.percentile(seconds, (50, 99))).tolist()
    return p50, p99 if len(seconds) >= CALLS_FOR_P99 else None


def _times(answers: Sequence[Answer]) -> dict[str, Any]:
    queries = fmean(len(answer.ids) for answer in answers)
    passes = [np.asarray(answer.pass_seconds) for answer in answers]
    seconds = fmean(median(fold.tolist()) for fold in passes)
    times: dict[str, Any] = {
        "build_seconds": fmean(answer.build_seconds for answer in answers),
        "query_seconds": seconds,
        "qps": queries / seconds,
        "qps_low": queries / fmean(fold.max() for fold in passes),
        "steady_qps_low": queries / fmean(without_stall(fold.tolist())[-1] for fold in passes),
        "qps_high": queries / fmean(fold.min() for fold in passes),
        "passes": min(len(fold) for fold in passes),
    }
    latencies = [np.asarray(answer.latency_seconds) for answer in answers]
    if any(fold.size for fold in latencies):
        times["latency_p50_ms"], times["latency_p99_ms"] = percentiles_ms(latencies)
        times["single_qps"] = 1 / fmean(mean_call(fold) for fold in latencies if fold.size)
    return times


def mean_call(seconds: NDArray[Any]) -> float:
    """Queries differ, so a call is a stall only if it took ten times as long as any other."""
    return fmean(without_stall(seconds.tolist(), factor=10))


def _mean_bytes(sizes: Sequence[int | None]) -> int | None:
    known = [size for size in sizes if size is not None]
    return round(fmean(known)) if known else None


def _joined(texts: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, texts)))
