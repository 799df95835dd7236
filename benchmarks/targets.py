"""Time our algorithms against the peers, in turns, and print the ratios as a Markdown table.

    python benchmarks/targets.py sets/mnist.hdf5 sets/sift.hdf5 gaussian-3

Each index of each default grid is built once, on one thread. For each k and recall, the least
effort that reaches it is found on every line of its query grid. The quickest of those settings are
then timed in turns, as one batch and as one query per call.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from timeit import timeit
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import annbench
from annbench.datasets import metric_named
from annbench.plugin.grids import combinations
from annbench.plugin.registry import load_registry
from annbench.running.knob import ROUGHLY, Knob
from annbench.scoring import find_truth, references_for, true_distances

OURS = ("kmeans-tree", "graph", "brute-force", "kd-tree")
PEERS = ("lorann", "symphonyqg", "faiss-ivfpq", "faiss-flat", "pykdtree")
KS, RECALLS = (10, 100), (0.95, 0.99)
ROWS, QUERIES, SINGLES, TURNS = 300_000, 1000, 200, 3
HOPELESS = 4
"""A setting this many times slower than its own index's best is not pursued."""


class Setting(NamedTuple):
    name: str
    search: Callable[[annbench.Vectors], annbench.Ids]
    seconds: float


def load(source: str) -> annbench.Dataset:
    if source.startswith("gaussian-"):
        shape = ROWS + QUERIES, int(source.removeprefix("gaussian-"))
        points = np.random.default_rng(0).standard_normal(shape, np.float32)
        return annbench.load(points, queries=QUERIES)
    return annbench.load(source, train_size=ROWS, queries=QUERIES)


def indexes(data: annbench.Dataset, names: Sequence[str]) -> Iterator[tuple[Any, dict[str, Any]]]:
    problem = annbench.Problem(*data.train.shape, max(KS), data.metric, False)
    for entry in map(load_registry().find, names):
        kind = entry.algorithm
        if entry.missing or data.metric not in kind.metrics or kind.skip_reason(problem):
            print(f"{entry.name} does not run here", file=sys.stderr)
        elif entry.name != "kd-tree" or problem.dimensions <= 32:
            for build in combinations(kind.build_grid_for(problem)):
                yield kind(annbench.TrainingSet(data.train, metric=data.metric), **build), build


def scorer(data: annbench.Dataset, k: int) -> Callable[[annbench.Ids], float]:
    metric = metric_named(data.metric)
    truth = find_truth(data.train, data.test, metric, k).ids
    [reference] = references_for(data, metric, truth, [k], "nearest", 1)

    def recall(ids: annbench.Ids) -> float:
        distances = true_distances(data.train, data.test, ids.astype(np.int32), metric)
        return float(reference.mark(ids, distances, "nearest").hits.mean() / k)

    return recall


def settings(
    data: annbench.Dataset, index: Any, build: dict[str, Any], k: int, recall_of: Any
) -> dict[float, list[Setting]]:
    """For each recall, the settings of this index that just reach it."""
    problem = annbench.Problem(*data.train.shape, k, data.metric, False)
    grid = dict(index.query_grid_for(problem, build))
    name, efforts = grid.popitem() if grid else (None, [None])
    found: dict[float, list[Setting]] = {recall: [] for recall in RECALLS}
    for line in reversed(combinations(grid)):
        tried: list[Setting] = []

        @cache
        def setting(effort: Any, line: Any = line, tried: Any = tried) -> tuple[Setting, float]:
            search = partial(index.search, k=k, **line, **{name: effort} if name else {})
            answers = []
            seconds = timeit(lambda: answers.append(search(data.test)), number=1)
            tried.append(Setting(index.name, search, seconds))
            return tried[-1], recall_of(answers[0])

        knob = Knob(efforts, lambda effort, setting=setting: setting(effort)[1])
        most = HOPELESS * min((each.seconds for each in found[max(RECALLS)]), default=np.inf)
        knob.bracket(
            max(RECALLS),
            lambda knob=knob, tried=tried, most=most: (
                knob.levelled_off() or tried[-1].seconds > most
            ),
        )
        for recall in RECALLS:
            knob.close_in(recall, ROUGHLY)
            if (place := knob.least_effort(recall)) is not None:
                found[recall].append(setting(knob.points[place][0])[0])
    return {r: sorted(own, key=lambda each: each.seconds)[:2] for r, own in found.items()}


def race(data: annbench.Dataset, entrants: Sequence[Setting]) -> list[str]:
    """For a batch and for single queries: the ratio, and the best of each side."""
    singles = list(data.test[:SINGLES, None])

    def contends(one: Setting) -> bool:
        side = [e.seconds for e in entrants if (e.name in OURS) == (one.name in OURS)]
        return one.seconds < 2 * HOPELESS * min(side)

    def rates(each: Setting) -> tuple[float, float]:
        batch = timeit(partial(each.search, data.test), number=1)
        some = singles[: 20 if batch > 0.2 else None]
        calls = timeit(lambda: [each.search(query) for query in some], number=1)
        return len(data.test) / batch, len(some) / calls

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="+", help="files, or gaussian-DIMENSIONS")
    parser.add_argument("--peers", nargs="+", default=PEERS)
    arguments = parser.parse_args()
    print("| Set | k | Recall | Batch | Queries/s | One query | Queries/s |")
    print("|---|--:|--:|--:|---|--:|---|")
    for source in arguments.sets:
        data, name = load(source), Path(source).stem
        with threadpool_limits(1):
            built = list(indexes(data, [*OURS, *arguments.peers]))
            for k in KS:
                recall_of = scorer(data, k)
                found = [settings(data, *each, k, recall_of) for each in built]
                for recall in RECALLS:
                    cells = race(data, [each for own in found for each in own[recall]])
                    show(name, k, recall, *cells)
            exact = [i for i, _ in built if i.name in ("brute-force", "faiss-flat")]
            cells = race(data, [Setting(i.name, partial(i.search, k=KS[0]), 1) for i in exact])
            show(name, KS[0], "exact", *cells)


if __name__ == "__main__":
    main()
