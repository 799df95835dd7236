"""The answer in plain sentences, with how sure it is."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from annbench.reporting.accuracy import SIGNIFICANCE
from annbench.reporting.models import p_value, score_sentences, units_caveat
from annbench.reporting.ranking import Arena, Point, by_series, fastest_at, grouped, most_accurate
from annbench.reporting.sections import Finding
from annbench.reporting.words import listed, number, score
from annbench.results import Results
from annbench.scoring.recall import TARGETS

TIMING_NOISE = 0.05
"""Throughputs this close are a tie even if their passes are steady: processes differ too."""

SAME_QUERIES = (
    "Each best setting was chosen on the same queries that score it, so its figures lean high. "
    "The tune command confirms a choice on fresh queries."
)


def findings(arena: Arena, with_model: bool = True) -> Iterator[Finding]:
    if tuned := arena.points[0].results.scenario.verdict:
        yield Finding(tuned[0], " ".join(tuned[1:]))
        return
    metrics = arena.by_metric()
    for metric, points in metrics.items():
        where = ", ".join(filter(None, [metric if len(metrics) > 1 else "", arena.name]))
        yield from _fastest(points, f" ({where})" if where else "")
        if plateaus := listed(_plateaus(points), most=50):
            yield Finding(
                f"Levelled off{f' ({where})' if where else ''}: {plateaus}.",
                "More effort had stopped raising the recall, so the sweep ended there.",
            )
    if with_model and (classifiers := [p for p in arena.points if p.model_score is not None]):
        yield _most_accurate(classifiers, f" ({arena.name})" if arena.name else "")


def missing(results: Results) -> str:
    """What a stopped run lacks, or nothing."""
    jobs = grouped(results.unfinished_jobs, lambda job: job.algorithm)
    parts = [
        f"{name} ({'partly measured' if any(job.sweep for job in own) else 'not started'})"
        for name, own in jobs.items()
    ]
    return listed(parts, most=50)


def _fastest(points: Sequence[Point], where: str) -> Iterator[Finding]:
    def outcome(target: float) -> Point | str | None:
        return listed(_held_back(points, target)) or fastest_at(points, target)

    for winner, group in groupby(TARGETS, outcome):
        targets = list(group)
        if isinstance(winner, str):
            yield Finding(
                f"No verdict at recall {listed(map(str, targets))}{where}.",
                f"--max-recall, --param or an interruption kept {winner} from trying for it.",
            )
            continue
        if winner is None:
            best = max(points, key=lambda point: (point.recall, point.qps))
            yield Finding(
                f"No setting reaches recall {targets[0]}{where}.",
                f"The nearest is {best.name}, with {score(best.recall)}.",
            )
            continue
        sentences = [f"It answers {number(winner.qps)} queries/s at recall {score(winner.recall)}."]
        sentences.extend(_rivals(winner, points, targets[0]))
        if winner.row.recall_low is not None and winner.row.recall_low < targets[-1]:
            low = score(winner.row.recall_low)
            sentences.append(
                f"Its recall may be under {targets[-1]}: the 95% interval starts at {low}."
            )
        if winner.row.outdated:
            sentences.append("It was measured before its code last changed.")
        if winner.row.flags:
            sentences.append(f"Its timing is flagged: {winner.row.flags}.")
        lead = f"Fastest at recall {listed(map(str, targets))}{where}: {winner.name}."
        yield Finding(lead, " ".join(sentences))


def _plateaus(points: Sequence[Point]) -> Iterator[str]:
    """Those of which even the best build levelled off."""
    for series in by_series(points):
        best = max(series, key=lambda point: point.recall)
        if any(
            job.levelled_off and any(row is best.row for row in rows)
            for job, rows in best.results.jobs
        ):
            yield f"{best.series} at recall {score(best.recall)}"


def _held_back(points: Sequence[Point], target: float) -> Iterator[str]:
    """Those whose sweep was cut off below the target, or whose given values miss it."""
    for series in by_series(points):
        limits = {point.row.swept_to for point in series}
        if any(0 < limit < target for limit in limits) or (
            0 in limits and not fastest_at(series, target)
        ):
            yield series[0].series


def _rivals(winner: Point, points: Sequence[Point], target: float) -> Iterator[str]:
    others = by_series(point for point in points if point.series != winner.series)
    rivals = [rival for series in others if (rival := fastest_at(series, target))]
    rivals.sort(key=lambda rival: -rival.qps)
    slowest = min(winner.row.steady_qps_low or winner.qps, winner.qps * (1 - TIMING_NOISE))
    if close := [rival.series for rival in rivals if rival.best_qps >= slowest]:
        yield f"It is too close to call against {listed(close)}: their timings overlap."
    elif rivals:
        ratio = number(winner.qps / rivals[0].qps)
        yield f"That is {ratio} times as fast as the runner-up at {target}, {rivals[0].series}."
    elif others:
        yield f"No other algorithm reaches {target}."
    else:
        yield "It is the only algorithm in this ranking."


def _most_accurate(points: Sequence[Point], where: str) -> Finding:
    best = most_accurate(points)
    sentences = score_sentences(best)
    rivals = [most_accurate(series) for series in by_series(points) if best not in series]
    rivals.sort(key=lambda rival: -(rival.model_score or 0))
    if close := [rival for rival in rivals if p_value(best, rival) > SIGNIFICANCE]:
        names = listed(rival.series for rival in close)
        quickest = max([best, *close], key=lambda point: point.qps)
        sentences.append(f"By a paired test it is too close to call against {names}.")
        sentences.append(
            "It is the fastest of these."
            if quickest is best
            else f"The fastest of these is {quickest.name}, at {score(quickest.model_score or 0)}."
        )
    elif rivals:
        runner_up = f"{rivals[0].series}, at {score(rivals[0].model_score or 0)}"
        caveat = units_caveat(points)
        sentences.append(
            f"It leads {runner_up}. {caveat}"
            if caveat
            else f"A paired test confirms its lead over {runner_up}."
        )
    kind = "regressor" if best.row.accuracy is None else "classifier"
    return Finding(f"Most accurate {kind}{where}: {best.name}.", " ".join(sentences))
