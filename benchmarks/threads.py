"""Time building and searching on several numbers of threads, ours beside faiss's.

    python benchmarks/threads.py sets/sift.hdf5 --threads 1 4 16

Each index has its default build. Searches are one batch at k = 10, with the quickest setting that
reaches recall 0.95, and are timed in turns. Exact algorithms get fewer of the queries.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from time import perf_counter, sleep
from timeit import timeit
from typing import NamedTuple

import numpy as np
from racing import scorer, settings, show
from threadpoolctl import threadpool_limits

import annbench
from annbench.plugin.registry import load_registry

ALGORITHMS = ("kmeans-tree", "faiss-ivfpq", "graph", "faiss-hnsw", "brute-force", "faiss-flat")
K = 10
RECALL = 0.95
QUERIES = 10_000
EXACT_QUERIES = 2000
WARM_UP_ROWS = 20_000
TURNS = 5
REST_SECONDS = 0.2
"""OpenMP's threads spin for a while after their work, and would slow whoever is timed next."""


class Entrant(NamedTuple):
    name: str
    build_seconds: float
    search: partial[annbench.Ids]
    queries: annbench.Vectors


def entrant(
    kind: type[annbench.Algorithm], data: annbench.Dataset, threads: int, params: dict[str, dict]
) -> Entrant:
    """`params` holds each algorithm's query parameters, which the first build finds."""
    sample = annbench.TrainingSet(data.train[:WARM_UP_ROWS], metric=data.metric, threads=threads)
    kind(sample).search(data.test[:100], K)
    sleep(REST_SECONDS)
    start = perf_counter()
    index = kind(annbench.TrainingSet(data.train, metric=data.metric, threads=threads))
    seconds = perf_counter() - start
    search = partial(index.search, k=K)
    if kind.exact is True:
        return Entrant(kind.name, seconds, search, data.test[:EXACT_QUERIES])
    if kind.name not in params:
        grid = kind.query_grid_for(annbench.Problem(*data.train.shape, K, data.metric), {})
        found = settings(kind.name, search, grid, data.test, scorer(data, K), [RECALL])
        params[kind.name] = found[RECALL][0].search.keywords
    return Entrant(kind.name, seconds, partial(search, **params[kind.name]), data.test)


def rate(each: Entrant) -> float:
    sleep(REST_SECONDS)
    return len(each.queries) / timeit(partial(each.search, each.queries), number=1)


def compare(source: str, rows: int | None, names: Sequence[str], counts: Sequence[int]) -> None:
    data = annbench.load(source, train_size=rows, queries=QUERIES)
    kinds = [load_registry().find(name).algorithm for name in names]
    params: dict[str, dict] = {}
    builds: dict[int, list[float]] = {}
    rates: dict[int, np.ndarray] = {}
    for threads in sorted(counts, reverse=True):  # the most first, to find the settings quickly
        with threadpool_limits(threads):
            entrants = [entrant(kind, data, threads, params) for kind in kinds]
            turns = [[rate(each) for each in entrants] for _ in range(TURNS)]
        builds[threads] = [each.build_seconds for each in entrants]
        rates[threads] = np.median(turns, axis=0)
    for place, name in enumerate(names):
        show(
            f"{Path(source).stem}, {len(data.train):,} rows",
            f"`{name}`",
            *(f"{builds[threads][place]:.2f}" for threads in counts),
            *(f"{rates[threads][place]:,.0f}" for threads in counts),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="+", help="names or files")
    parser.add_argument("--algos", nargs="+", default=ALGORITHMS)
    parser.add_argument("--threads", nargs="+", type=int, default=(1, 4, 16))
    parser.add_argument("--rows", type=int, help="use only so many")
    arguments = parser.parse_args()
    counts = arguments.threads
    builds = [f"Build on {count}, s" for count in counts]
    show("Set", "Algorithm", *builds, *(f"Queries/s on {count}" for count in counts))
    print("|---|---|" + "--:|--:|" * len(counts))
    for source in arguments.sets:
        compare(source, arguments.rows, arguments.algos, counts)


if __name__ == "__main__":
    main()
