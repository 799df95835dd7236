"""What the benchmarks against peers share: finding settings at a recall, and timing in turns."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from timeit import timeit
from typing import Any, NamedTuple

import numpy as np

import annbench
from annbench.datasets import metric_named
from annbench.plugin.grids import combinations
from annbench.running.knob import ROUGHLY, Knob
from annbench.scoring import find_truth, references_for, true_distances

OURS = ("kmeans-tree", "graph", "brute-force", "kd-tree")
TURNS = 3
HOPELESS = 4
"""A setting this many times slower than its own index's best is not pursued."""


class Setting(NamedTuple):
    name: str
    search: Callable[[annbench.Vectors], annbench.Ids]
    seconds: float = 1


def scorer(data: annbench.Dataset, k: int) -> Callable[[annbench.Ids], float]:
    metric = metric_named(data.metric)
    truth = find_truth(data.train, data.test, metric, k).ids
    [reference] = references_for(data, metric, truth, [k], "nearest", 1)

    def recall(ids: annbench.Ids) -> float:
        distances = true_distances(data.train, data.test, ids.astype(np.int32), metric)
        return float(reference.mark(ids, distances, "nearest").hits.mean() / k)

    return recall


def settings(
    name: str,
    search: Callable[..., annbench.Ids],
    grid: annbench.Grid,
    queries: Any,
    recall_of: Callable[[annbench.Ids], float],
    recalls: Sequence[float],
) -> dict[float, list[Setting]]:
    """For each recall, the settings of one index that just reach it."""
    grid = dict(grid)
    effort_name, efforts = grid.popitem() if grid else (None, [None])
    found: dict[float, list[Setting]] = {recall: [] for recall in recalls}
    for line in reversed(combinations(grid)):
        tried: list[Setting] = []

        @cache
        def setting(effort: Any, line: Any = line, tried: Any = tried) -> tuple[Setting, float]:
            own = partial(search, **line, **{effort_name: effort} if effort_name else {})
            answers = []
            if not tried:  # the first call may load or compile
                own(queries)
            seconds = timeit(lambda: answers.append(own(queries)), number=1)
            tried.append(Setting(name, own, seconds))
            return tried[-1], recall_of(answers[0])

        knob = Knob(efforts, lambda effort, setting=setting: setting(effort)[1])
        most = HOPELESS * min((each.seconds for each in found[max(recalls)]), default=np.inf)
        knob.bracket(
            max(recalls),
            lambda knob=knob, tried=tried, most=most: (
                knob.levelled_off() or tried[-1].seconds > most
            ),
        )
        for recall in recalls:
            knob.close_in(recall, ROUGHLY)
            if (place := knob.least_effort(recall)) is not None:
                found[recall].append(setting(knob.points[place][0])[0])
    return {r: sorted(own, key=lambda each: each.seconds)[:2] for r, own in found.items()}


def race(queries: Any, entrants: Sequence[Setting], singles: int = 0) -> list[str]:
    """For a batch, and for so many single queries: the ratio, and the best of each side."""
    calls = [queries[at : at + 1] for at in range(singles)]

    def contends(one: Setting) -> bool:
        side = [e.seconds for e in entrants if (e.name in OURS) == (one.name in OURS)]
        return one.seconds < 2 * HOPELESS * min(side)

    def rates(each: Setting) -> list[float]:
        batch = timeit(partial(each.search, queries), number=1)
        some = calls[: 20 if batch > 0.2 else None]
        seconds = timeit(lambda: [each.search(query) for query in some], number=1)
        return [queries.shape[0] / batch, *[len(some) / seconds] * bool(some)]

    entrants = list(filter(contends, entrants))
    medians = np.median([[rates(each) for each in entrants] for _ in range(TURNS)], axis=0)
    cells = []
    for column in medians.T:
        pairs = [(rate, each.name) for rate, each in zip(column, entrants, strict=True)]
        ours, theirs = (
            max((pair for pair in pairs if (pair[1] in OURS) == side), default=(np.nan, "none"))
            for side in (True, False)
        )
        sides = (f"`{name}` {rate:,.0f}" for rate, name in (ours, theirs))
        cells += [f"{ours[0] / theirs[0]:.2f}", ", ".join(sides)]
    return cells


def show(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
