"""Which settings may be held against each other, and which of them win."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from annbench._util.terminal import counted, printable
from annbench.reporting.words import setting
from annbench.results import Results, Row, ScenarioResults
from annbench.workloads import Scenario

HEADLINE_RECALL = 0.95
BASELINE = "sklearn"
BRUTE_FORCE = "brute-force"


@dataclass(frozen=True, eq=False)
class Point:
    """A setting that was measured, with the figures that every such row has."""

    row: Row
    results: ScenarioResults
    run_name: str
    """Empty in a report of one run."""
    recall: float
    qps: float
    best_qps: float
    build_seconds: float

    @cached_property
    def algorithm(self) -> str:
        return printable(self.row.algorithm)

    @cached_property
    def series(self) -> str:
        return f"{self.algorithm} [{self.run_name}]" if self.run_name else self.algorithm

    @property
    def name(self) -> str:
        return f"{self.series} ({params})" if (params := setting(self.row)) else self.series

    @property
    def model_score(self) -> float | None:
        """Its accuracy or R²."""
        return self.row.r2 if self.row.accuracy is None else self.row.accuracy

    @property
    def memory(self) -> int | None:
        return self.row.index_bytes if self.row.serving_bytes is None else self.row.serving_bytes

    def right(self) -> NDArray[np.bool_]:
        """Whether each query was classified correctly."""
        return np.asarray(self.row.votes == self.results.per_query("labels", self.row))


@dataclass(frozen=True, eq=False)
class Arena:
    """Settings measured on the same data, metric, k, threads and kind of machine."""

    name: str
    """What sets it apart from the report's other arenas, if there are any."""
    points: Sequence[Point]

    @property
    def scenario(self) -> Scenario:
        return self.points[0].results.scenario

    def by_metric(self) -> dict[str, list[Point]]:
        """The points whose recall can be ranked, the data set's own metric first."""
        ranked = [point for point in self.points if not point.row.learns_metric]
        ranked.sort(key=lambda point: point.row.metric != point.results.scenario.metric)
        return grouped(ranked, lambda point: point.row.metric)

    def headlines(self) -> list[Point]:
        """One setting for each algorithm: metric by metric, those at the target fastest first."""
        groups = [*self.by_metric().values(), [p for p in self.points if p.row.learns_metric]]
        return [
            point
            for group in groups
            for point in sorted(
                map(headline, by_series(group)),
                key=lambda point: (not reaches(point, HEADLINE_RECALL), -point.qps),
            )
        ]


def grouped[Item, Key: Hashable](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_series(points: Iterable[Point]) -> list[list[Point]]:
    return list(grouped(points, lambda point: (point.series, point.row.metric)).values())


def all_points(results: ScenarioResults, run_name: str = "") -> list[Point]:
    return [
        Point(
            row, results, run_name, row.recall or 0, row.qps, row.qps_high, row.build_seconds or 0
        )
        for row in results.rows
        if row.qps and row.qps_high
    ]


def points_of(results: Results | ScenarioResults, run_name: str = "") -> list[Point]:
    """What is ranked. An algorithm's outdated settings count only while it has no others."""
    if isinstance(results, Results):
        return [point for each in results.scenarios for point in points_of(each, run_name)]
    points = all_points(results, run_name)
    current = {point.algorithm for point in points if not point.row.outdated}
    return [point for point in points if not (point.row.outdated and point.algorithm in current)]


def arenas(points: Iterable[Point]) -> list[Arena]:
    def conditions(point: Point) -> tuple[str, ...]:
        scenario, threads = point.results.scenario, counted(point.row.threads, "thread")
        goal = scenario.goal and f"tuned for {scenario.goal['score']} {scenario.goal['target']:g}"
        words = scenario.dataset, counted(scenario.rows, "row"), scenario.metric, f"k={scenario.k}"
        model = "standardized" if scenario.standardized else "raw", f"{point.results.vote} vote"
        hashed = f"hash {scenario.data_hash[:6]}{scenario.workload_hash[:3]}"
        return (
            *words,
            *model,
            *workload_words(scenario),
            threads,
            point.row.machine,
            goal or "",
            hashed,
        )

    places = grouped(points, lambda point: (id(point.results), point.row.machine)).values()
    alike = grouped(
        places, lambda own: (*conditions(own[0])[1:], str(own[0].results.scenario.goal))
    )
    groups = {key: [point for own in parts for point in own] for key, parts in alike.items()}
    keys = [conditions(group[0]) for group in groups.values()]
    varying = [len(set(values)) > 1 for values in zip(*keys, strict=True)]
    if len({key[:-1] for key in keys}) == len(keys):
        varying[-1:] = [False]  # the hash is shown only where nothing else tells them apart
    names = (", ".join(filter(None, compress(key, varying))) for key in keys)
    return [
        Arena(printable(name), group) for name, group in zip(names, groups.values(), strict=True)
    ]


def workload_words(scenario: Scenario) -> tuple[str, ...]:
    return (
        scenario.filter and f"filter {scenario.filter}",
        scenario.updates and f"updates {scenario.updates}",
        counted(scenario.clients, "client") if scenario.clients else "",
    )


def reaches(point: Point, recall: float) -> bool:
    return point.recall >= recall - 1e-12  # the mean over folds is rounded


def fastest_at(points: Iterable[Point], recall: float) -> Point | None:
    enough = (point for point in points if reaches(point, recall))
    return max(enough, key=lambda point: point.qps, default=None)


def most_accurate(points: Iterable[Point]) -> Point:
    return max(points, key=lambda point: (point.model_score or 0, point.qps))


def headline(points: Sequence[Point]) -> Point:
    """An algorithm's fastest setting at the headline recall, or else its best."""
    if points[0].row.learns_metric:
        return most_accurate(points)
    return fastest_at(points, HEADLINE_RECALL) or max(points, key=lambda p: (p.recall, p.qps))


def frontier(
    points: Iterable[Point], quality: Callable[[Point], float] = lambda point: point.recall
) -> list[Point]:
    """The points that no other beats in both quality and throughput, worst quality first."""
    kept: list[Point] = []
    for point in sorted(points, key=lambda point: (-quality(point), -point.qps)):
        if not kept or point.qps > kept[-1].qps:
            kept.append(point)
    return kept[::-1]


def payback_queries(point: Point, baseline: Point) -> float | None:
    """After how many queries the index has cost less time in all. None means never."""
    saved = 1 / baseline.qps - 1 / point.qps
    return max(point.build_seconds - baseline.build_seconds, 0) / saved if saved > 0 else None


def timed_arenas(points: Iterable[Point]) -> list[Arena]:
    """Without those that differ from another only in their vote, and so have the same times."""
    return arenas(p for p in points if p.results.vote == p.results.scenario.votes[0])
