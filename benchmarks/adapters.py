"""Time each adapter against its library called directly: `python benchmarks/adapters.py`.

The direct call searches the very index that the adapter built, with the same effort, so the
difference is the adapter's own cost. Exit status 1 means that one costs a batch over 10%.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from annbench import TrainingSet
from annbench.datasets import load_lazily
from annbench.options import DataOptions
from annbench.plugin.registry import load_registry

K = 10
ALLOWED = 1.1
BEAM = {"ef": 32}
CHECKS = {"checks": 256}


def faiss(peer: Any, queries: Any) -> Any:
    return peer._index.search(queries, K)[1]


def flann(peer: Any, queries: Any) -> Any:
    return peer._index.nn_index(queries, K, checks=256)[0]


def kd_tree(peer: Any, queries: Any) -> Any:
    return peer._tree.query(queries, K)[1]


def annoy(peer: Any, queries: Any) -> Any:
    return [peer._index.get_nns_by_vector(query, K, 2000) for query in queries.tolist()]


def scann(peer: Any, queries: Any) -> Any:
    if len(queries) == 1:
        return peer._index.search(queries[0], K, 40, 8)[0]
    return peer._index.search_batched(queries, K, 40, 8)[0]


# Where an effort is a property of the index, the adapter's first search has set it.
DIRECT: dict[str, tuple[dict[str, Any], Callable[[Any, Any], Any]]] = {
    "faiss-flat": ({}, faiss),
    "faiss-hnsw": ({"efSearch": 32}, faiss),
    "faiss-ivfpq": ({"k_factor": 4, "nprobe": 8}, faiss),
    "hnswlib": (BEAM, lambda peer, queries: peer._index.knn_query(queries, K)[0]),
    "usearch": (
        {"expansion_search": 32},
        lambda peer, queries: peer._index.search(queries, K, threads=1).keys,
    ),
    "annoy": ({"search_k": 2000}, annoy),
    "scann": ({"pre_reorder_num_neighbors": 40, "leaves_to_search": 8}, scann),
    "pynndescent": ({}, lambda peer, queries: peer._index.query_indices(queries, K, 0.1)),
    "lorann": (
        {"points_to_rerank": 40, "clusters_to_search": 8},
        lambda peer, queries: peer._index.search(queries, K, 8, 40, n_threads=1),
    ),
    "symphonyqg": (BEAM, lambda peer, queries: peer._index.search(queries, K, 32)[0]),
    "flann-kd": (CHECKS, flann),
    "flann-kmeans": (CHECKS, flann),
    "scipy-kdtree": ({}, kd_tree),
    "pykdtree": ({}, kd_tree),
}


def time_ratio(adapter: Callable[..., Any], direct: Callable[..., Any], batches: Any) -> float:
    """The adapter's time over the direct call's: the median of 16 rounds, in turn first."""

    def seconds(search: Callable[..., Any]) -> float:
        start = perf_counter()
        for batch in batches:
            search(batch)
        return perf_counter() - start

    ratios = []
    for turn in range(16):
        taken = {search: seconds(search) for search in (adapter, direct)[:: (-1) ** turn]}
        ratios.append(taken[adapter] / taken[direct])
    return float(np.median(ratios))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="digits", help="64 to 127 dimensions suit them all")
    parser.add_argument("--train-size", type=int)
    parser.add_argument("--queries", type=int, default=200)
    parser.add_argument("--algos", nargs="+", choices=DIRECT, default=list(DIRECT))
    arguments = parser.parse_args()
    registry = load_registry()
    options = DataOptions("euclidean", train_size=arguments.train_size, queries=arguments.queries)
    dataset = load_lazily(arguments.dataset, options, registry.named_sets)[0].read()
    queries, worst = dataset.test, 0.0
    print("| Adapter | Batch | One query |\n|---|--:|--:|")
    for name in arguments.algos:
        entry, (effort, call) = registry.find(name), DIRECT[name]
        if entry.missing:
            print(f"| `{name}` | not installed | |")
            continue
        peer = entry.algorithm(TrainingSet(dataset.train))
        adapter, direct = partial(peer.search, k=K, **effort), partial(call, peer)
        with threadpool_limits(1):
            if (adapter(queries) == np.asarray(direct(queries))).mean() < 0.95:
                sys.exit(f"{name} and its direct call find different neighbours")
            batch = time_ratio(adapter, direct, [queries])
            single = time_ratio(adapter, direct, list(queries[:50, None]))
        print(f"| `{name}` | {batch:.2f} | {single:.2f} |", flush=True)
        worst = max(worst, batch)
    sys.exit(worst > ALLOWED)


if __name__ == "__main__":
    main()
