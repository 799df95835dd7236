"""What shards save in memory and cost in time, on one machine. Needs Linux.

    python benchmarks/shards.py data/sift.hdf5             # whole, in shards, and the merge
    python benchmarks/shards.py data/sift.hdf5 --only whole

Each run starts with compiled kernels and no cached truth. This file is also the plugin that
searches nothing, whose time in shards is all overhead. Exit status 1 means a missed budget.
"""

import argparse
import os
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

import annbench

PARTS = ("whole", "shards", "merge")
K = 10


class NoSearch(annbench.Algorithm):
    """Its rows are scattered, so that their distances cost what those of real answers do."""

    name = "no-search"
    metrics = ("euclidean", "cosine", "ip")

    def __init__(self, train):
        self._ids = np.random.default_rng(0).integers(len(train.vectors), size=(100_000, K))

    def search(self, queries, k):
        return self._ids[: len(queries)]


@annbench.hookimpl
def annbench_algorithms():
    return [NoSearch]


def run(dataset, *options, cached_truth=False):
    from usage import watch

    from annbench._util.cache import CACHE_VARIABLE, cache_folder
    from annbench.results import read_results

    with tempfile.TemporaryDirectory() as scratch:
        for kept in ("kernels", "reports", *["truth"] * cached_truth):
            Path(scratch, kept).symlink_to(cache_folder(kept))
        out = Path(scratch, "run")
        command = [sys.executable, "-m", "annbench", "run", "--dataset", dataset, "--out", out]
        usage = watch([*command, *options], os.environ | {CACHE_VARIABLE: scratch})
        return usage, read_results(out)


def report(title, usage, results):
    [scenario] = results.run.scenarios
    size = 4 * scenario.rows * scenario.dimensions
    print(f"{title}: {usage.seconds:.0f} s for {len(results.rows)} settings")
    print(
        f"  peak MB: runner {usage.runner / 1e6:,.0f}, largest worker {usage.worker / 1e6:,.0f}, "
        f"together {usage.together / 1e6:,.0f} ({usage.together / size:.2f} times the data)"
    )
    if enough := [row for row in results.rows if row.recall >= 0.95]:
        best = max(enough, key=lambda row: row.qps)
        print(
            f"  fastest at recall 0.95: {best.qps:,.0f} queries/s, {best.latency_p50_ms:.3f} ms "
            f"for one, built in {best.build_seconds:.1f} s, {best.build_params} {best.query_params}"
        )
    return size


def cost_of_merging(dataset, shards):
    from annbench.scoring.answers import merged

    options = ["--plugin", __file__, "--algos", NoSearch.name, "--shards", str(shards)]
    _, results = run(dataset, *options, cached_truth=True)
    [row], [scenario] = results.rows, results.run.scenarios
    queries, rows = scenario.queries, scenario.rows // shards
    random = np.random.default_rng(0)
    starts = range(0, rows * shards, rows)
    answers = [
        (random.integers(rows, size=(queries, K)), np.sort(random.random((queries, K))))
        for _ in starts
    ]
    seconds = np.median(timeit.repeat(lambda: merged(answers, starts, K), number=1, repeat=21))
    print(f"merging {shards} shards' answers to {queries:,} queries: {1e3 * seconds:.1f} ms")
    print(f"  with sending and true distances: {1e3 * row.query_seconds:.0f} ms")
    print(f"  the same for one query: {row.latency_p50_ms:.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("dataset")
    parser.add_argument("--algos", default="kmeans-tree")
    parser.add_argument("--shards", type=int, default=4)
    parser.add_argument("--only", choices=PARTS, action="append", help="repeatable")
    arguments = parser.parse_args()
    parts, dataset, algos = arguments.only or PARTS, arguments.dataset, ["--algos", arguments.algos]
    run(dataset, *algos, "--train-size", "10000", "--queries", "100")  # compiles the kernels
    budgets = []
    if "whole" in parts:
        whole, results = run(dataset, *algos)
        size = report("whole", whole, results)
        budgets += [("seconds, whole", whole.seconds, 120)]
        budgets += [("memory over the data's size, whole", whole.together / size, 3)]
    if "shards" in parts:
        sharded, results = run(dataset, *algos, "--shards", str(arguments.shards))
        report(f"{arguments.shards} shards", sharded, results)
        if "whole" in parts:
            share = sharded.largest / whole.largest
            budgets += [("largest process, in shards over whole", share, 0.5)]
    if "merge" in parts:
        cost_of_merging(dataset, arguments.shards)
    for name, value, budget in budgets:
        print(f"{name}: {value:.2f} (budget {budget})")
    sys.exit(any(value >= budget for _, value, budget in budgets))


if __name__ == "__main__":
    main()
