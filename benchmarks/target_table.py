"""Turning run folders into the lines of the targets table."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from annbench.reporting.ranking import Point, fastest_at, reaches
from annbench.reporting.words import duration, number, size

HEADER = """\
| Target | Set | Ours | Against | Ratio | Wanted | Holds |
|---|---|---|---|--:|--:|---|"""


@dataclass(frozen=True)
class Measure:
    """A figure of a setting, and which way is better."""

    value: Callable[[Point], float | None]
    words: Callable[[float], str]
    more_is_better: bool = False


THROUGHPUT = Measure(lambda point: point.qps, lambda qps: f"{number(qps)}/s", more_is_better=True)
LATENCY = Measure(lambda point: point.row.latency_p50_ms, lambda ms: duration(ms / 1000))
BUILD = Measure(lambda point: point.build_seconds, duration)
MEMORY = Measure(lambda point: point.row.serving_bytes, size)


@dataclass(frozen=True)
class Line:
    """A ratio above 1 is in our favour."""

    target: str
    case: str
    wanted: float
    ours: Point | None
    theirs: Point | None
    measure: Measure = THROUGHPUT
    recall: float = 0
    """A side that falls short of this recall is shown at the best that it reached."""

    def __str__(self) -> str:
        cells = (self._side(self.ours), self._side(self.theirs), *self._verdict())
        return f"| {' | '.join((self.target, self.case, *cells))} |"

    def _value(self, point: Point | None) -> float | None:
        return self.measure.value(point) if point else None

    def _side(self, point: Point | None) -> str:
        if point is None or (value := self._value(point)) is None:
            return "not measured"
        short = "" if reaches(point, self.recall) else f" at only {point.recall:.3f}"
        return f"`{point.algorithm}` {self.measure.words(value)}{short}"

    def _verdict(self) -> tuple[str, str, str]:
        wanted = f"{self.wanted:g}x"
        ours, theirs = self._value(self.ours), self._value(self.theirs)
        if not (self.ours and self.theirs) or ours is None or theirs is None:
            return "", wanted, "unknown"
        if not reaches(self.ours, self.recall):
            return "", wanted, "**no**"
        above, below = (ours, theirs) if self.measure.more_is_better else (theirs, ours)
        ratio = above / below if below else float("inf")
        if not reaches(self.theirs, self.recall):  # more recall would only slow it
            return f"over {ratio:.2f}x", wanted, "yes" if ratio >= self.wanted else "unknown"
        return f"{ratio:.2f}x", wanted, "yes" if ratio >= self.wanted else "**no**"


def among(points: Sequence[Point], algorithms: Collection[str]) -> list[Point]:
    """These algorithms' settings under the run's own metric."""
    return [
        point
        for point in points
        if point.row.algorithm in algorithms and point.row.metric == point.results.scenario.metric
    ]


def best(points: Sequence[Point], recall: float) -> Point | None:
    """The fastest setting at this recall, or else the one that comes nearest to it."""
    nearest = max(points, key=lambda point: (point.recall, point.qps), default=None)
    return fastest_at(points, recall) or nearest


def race(
    target: str,
    case: str,
    wanted: float,
    ours: Sequence[Point],
    theirs: Sequence[Point],
    recall: float,
) -> Line:
    """Throughput at a recall."""
    return Line(target, case, wanted, best(ours, recall), best(theirs, recall), recall=recall)


def costs(throughput: Line, ours: Sequence[Point], theirs: Sequence[Point]) -> Iterator[Line]:
    """Each side's least latency at a race's recall; then the costs of the race's two winners."""

    def quickest(points: Sequence[Point]) -> Point | None:
        timed = [p for p in points if reaches(p, throughput.recall) and LATENCY.value(p)]
        return min(timed, key=lambda point: LATENCY.value(point) or 0, default=None)

    level = replace(throughput, wanted=1)
    yield replace(
        level, target="one query", ours=quickest(ours), theirs=quickest(theirs), measure=LATENCY
    )
    yield replace(level, target="build time", measure=BUILD)
    yield replace(level, target="serving memory", measure=MEMORY)
