"""Time our algorithms against the peers, in turns, and print the ratios as a Markdown table.

    python benchmarks/targets.py sets/mnist.hdf5 sets/sift.hdf5 gaussian-3

Each index of each default grid is built once, on one thread. For each k and recall, the least
effort that reaches it is found on every line of its query grid. The quickest of those settings are
then timed in turns, as one batch and as one query per call. `--costs` gives the memory that serves
recall 0.95, and the build on two threads, instead.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import Any

import numpy as np
from racing import OURS, Setting, race, scorer, settings, show
from threadpoolctl import threadpool_limits

import annbench
from annbench.plugin.grids import combinations
from annbench.plugin.registry import load_registry
from annbench.results import read_results
from annbench_plugins.peers.preparation import as_bytes_if_lossless

PEERS = ("lorann", "symphonyqg", "faiss-ivfpq", "faiss-flat", "pykdtree")
KS, RECALLS = (10, 100), (0.95, 0.99)
ROWS, QUERIES, SINGLES = 300_000, 1000, 200


def load(source: str) -> annbench.Dataset:
    if source.startswith("gaussian-"):
        shape = ROWS + QUERIES, int(source.removeprefix("gaussian-"))
        points = np.random.default_rng(0).standard_normal(shape, np.float32)
        return annbench.load(points, queries=QUERIES)
    return annbench.load(source, train_size=ROWS, queries=QUERIES)


def indexes(data: annbench.Dataset, names: Sequence[str]) -> Iterator[tuple[Any, dict[str, Any]]]:
    whole = as_bytes_if_lossless(data.train).dtype.name
    problem = annbench.Problem(*data.train.shape, max(KS), data.metric, vector_type=whole)
    for entry in map(load_registry().find, names):
        kind = entry.algorithm
        if entry.missing or data.metric not in kind.metrics or kind.skip_reason(problem):
            print(f"{entry.name} does not run here", file=sys.stderr)
        elif entry.name != "kd-tree" or problem.dimensions <= 32:
            for build in combinations(kind.build_grid_for(problem)):
                yield kind(annbench.TrainingSet(data.train, metric=data.metric), **build), build


def settings_of(
    data: annbench.Dataset, index: Any, build: dict[str, Any], k: int, recall_of: Any
) -> dict[float, list[Setting]]:
    grid = index.query_grid_for(annbench.Problem(*data.train.shape, k, data.metric), build)
    return settings(index.name, partial(index.search, k=k), grid, data.test, recall_of, RECALLS)


def costs(source: str, peers: Sequence[str]) -> None:
    """Our smallest build that is twice as quick as the smallest peer's."""
    data, gains = load(source), []
    for name in OURS[:2]:
        build = partial(annbench.build, name, data.train, metric=data.metric)
        turns = [[timeit(partial(build, threads=n), number=1) for n in (1, 2)] for _ in range(3)]
        one, two = np.min(turns, axis=0)
        gains.append(f"{one / two:.2f}")
    with TemporaryDirectory() as out:
        algos = [OURS[0], *[OURS[-1]] * (data.train.shape[1] <= 32), *peers]
        annbench.run(data, algos, max_recall=RECALLS[0], out=out, progress=False)
        rows = read_results(Path(out)).rows
    rows = [row for row in rows if row.status == "ok" and row.recall >= RECALLS[0]]
    rows.sort(key=lambda row: row.serving_bytes)
    smallest = next(row for row in rows if row.algorithm not in OURS)
    same = (
        r
        for r in rows
        if (r.algorithm, r.build_params) == (smallest.algorithm, smallest.build_params)
    )
    qps = max(row.qps for row in same)
    ours = next((row for row in rows if row.algorithm in OURS and row.qps >= 2 * qps), None)
    sizes = (
        f"`{r.algorithm}` {r.serving_bytes / 1e6:.1f}" if r else "none" for r in (ours, smallest)
    )
    show(Path(source).stem, *sizes, *gains)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="+", help="files, or gaussian-DIMENSIONS")
    parser.add_argument("--peers", nargs="+", default=PEERS)
    parser.add_argument("--costs", action="store_true")
    arguments = parser.parse_args()
    if arguments.costs:
        show("Set", "Ours, MB", "Peer, MB", *(f"`{name}`, 2 threads" for name in OURS[:2]))
        print("|---|---|---|--:|--:|")
        for source in arguments.sets:
            costs(source, arguments.peers)
        return
    print("| Set | k | Recall | Batch | Queries/s | One query | Queries/s |")
    print("|---|--:|--:|--:|---|--:|---|")
    for source in arguments.sets:
        data, name = load(source), Path(source).stem
        with threadpool_limits(1):
            built = list(indexes(data, [*OURS, *arguments.peers]))
            for k in KS:
                recall_of = scorer(data, k)
                found = [settings_of(data, *each, k, recall_of) for each in built]
                for recall in RECALLS:
                    cells = race(
                        data.test, [each for own in found for each in own[recall]], SINGLES
                    )
                    show(name, k, recall, *cells)
            exact = [i for i, _ in built if i.name in ("brute-force", "faiss-flat")]
            scans = [Setting(i.name, partial(i.search, k=KS[0])) for i in exact]
            cells = race(data.test, scans, SINGLES)
            show(name, KS[0], "exact", *cells)


if __name__ == "__main__":
    main()
