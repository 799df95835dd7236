"""Time filters, updates, saving, bits and sparse rows against the peers, on one thread, k = 10.

python benchmarks/serving.py filters sets/glosses
python benchmarks/serving.py updates sets/wordnet.hdf5
python benchmarks/serving.py drift sets/sift.hdf5
python benchmarks/serving.py saving sets/sift.hdf5
python benchmarks/serving.py types sets/orb.hdf5
"""

import argparse
import subprocess
import sys
import tempfile
import tracemalloc
from dataclasses import replace
from functools import partial
from timeit import repeat, timeit

import numpy as np
from racing import Setting, race, scorer, settings, show
from threadpoolctl import threadpool_limits

import annbench
from annbench.api.algorithms import find_algorithm
from annbench.index.fitting import problem_of
from annbench.index.overfetch import overfetch_grid
from annbench.options import Options
from annbench.plugin.grids import combinations
from annbench.workloads.filtered import matching_rows, with_filter
from annbench.workloads.updates import _clusters

K, RECALL, QUERIES, ROWS = 10, 0.95, 1000, 300_000
FILTERING = [
    *((name, {}) for name in ("brute-force", "kmeans-tree", "faiss-flat", "faiss-ivfpq")),
    ("kmeans-tree", {"spill": True}),
]
FILTERS = [
    *({"filter": [each]} for each in ("tenant", "topic", "words")),
    {"filter": ["length>=40", "length<60"]},
    *({"selectivity": each} for each in (0.001, 0.01, 0.1, 0.5)),
]


def at_recall(data, index, search, recall_of, recall=RECALL):
    grid = index.query_grid_for(problem_of(data, data.metric, K), {})
    return settings(index.name, search, grid, data.test, recall_of, [recall])[recall]


def filters(source):
    """The peers' own filters, `faiss-flat` on the matching rows, and over-fetching from LoRANN."""
    plain = annbench.load(source, queries=QUERIES, metric="cosine")
    show("Filter", "Selectivity", "Batch", "Queries/s")
    for options in FILTERS:
        data = with_filter(plain, Options(**options))
        given = {"metric": data.metric, "attributes": data.filtering.cells}
        where = data.filtering.where
        searches = {}
        for name, build in FILTERING:
            index = annbench.build(name, data.train, **given, **build)
            searches[index.algorithm] = partial(index.search, k=K, filter=where)
        lorann = annbench.build("lorann", data.train, **given)
        truth = next(iter(searches.values()))(data.test)

        def recall_of(ids, truth=truth):
            return ((truth[:, :, None] == ids[:, None]).any(2) & (truth >= 0)).sum() / (
                truth >= 0
            ).sum()

        entrants = [e for pair in searches.items() for e in at_recall(data, *pair, recall_of)]
        selectivity = matching_rows(data).mean() / len(data.train)
        for factor in overfetch_grid(problem_of(data, data.metric, K)):
            if 1 <= factor * selectivity <= 8 and factor <= 64:
                wide = problem_of(data, data.metric, K * factor)
                search = partial(lorann.search, k=K, filter=where, overfetch=factor)
                grid = lorann.algorithm.query_grid_for(wide, {})
                entrants += settings("lorann", search, grid, data.test, recall_of, [RECALL])[RECALL]
        show(
            " and ".join(options.get("filter", ["random"])),
            f"{selectivity:.3f}",
            *race(data.test, entrants),
        )


def holding(data, rows, index):
    """The settings of an `annbench.Index` whose ids lead to `rows`."""
    own = replace(data, train=data.train[rows % len(data.train)])
    places, recall_of = np.full(rows.max() + 2, -1), scorer(own, K)
    places[rows] = np.arange(len(rows))
    search = partial(index.search, k=K)
    return own, lambda ids: recall_of(places[ids]), search


def updates(source):
    """A window of half the rows slides over the other half, in ten steps."""
    data = annbench.load(source, queries=QUERIES, train_size=100_000)
    first, later = np.array_split(np.arange(len(data.train)), 2)
    show("Algorithm", "Inserts/s", "Deletes/s")
    entrants = []
    for name in ("kmeans-tree", "hnswlib", "faiss-ivfpq", "usearch"):
        index = annbench.build(name, data.train[first], metric=data.metric, ids=first)
        index.remove(index.add(data.train[:1], ids=[len(data.train)]))  # loads the kernels
        seconds = np.zeros(2)
        for old, new in zip(np.array_split(first, 10), np.array_split(later, 10), strict=True):
            seconds[1] += timeit(partial(index.remove, old), number=1)
            seconds[0] += timeit(partial(index.add, data.train[new], ids=new), number=1)
        show(name, *(f"{len(later) / each:,.0f}" for each in seconds))
        own, recall_of, search = holding(data, later, index)
        entrants += at_recall(own, index.algorithm, search, recall_of)
    show("search afterwards", *race(data.test, entrants))


def drift(source):
    """Ten turnovers of a quarter of the rows, cluster by cluster, against a fresh build."""
    data = annbench.load(source, queries=QUERIES, train_size=ROWS)
    clusters = _clusters(data, np.random.default_rng(0))
    data = replace(data, train=data.train[np.argsort(clusters, kind="stable")])
    step = len(data.train) // 40
    ids = np.arange(110 * step).reshape(110, step)

    def vectors(rows):
        return data.train[rows % len(data.train)]

    def made(start):
        rows = ids[start : start + 10].ravel()
        index = annbench.build("kmeans-tree", vectors(rows), metric=data.metric, ids=rows)
        for at in range(start, 100):
            index.remove(ids[at])
            index.add(vectors(ids[at + 10]), ids=ids[at + 10])
        return index

    made(99).search(data.test)
    rates = {}
    for name, start, recall in (("fresh", 100, RECALL), ("updated", 0, RECALL - 0.01)):
        tracemalloc.start()
        index = made(start)
        megabytes = tracemalloc.get_traced_memory()[0] / 1e6
        tracemalloc.stop()
        own, recall_of, search = holding(data, ids[100:].ravel(), index)
        setting = at_recall(own, index.algorithm, search, recall_of, recall)[0]
        rates[f"{name}, recall {recall:.2f}"] = setting, megabytes
    seconds = np.median(
        [
            [timeit(partial(s.search, data.test), number=3) for s, _ in rates.values()]
            for _ in range(5)
        ],
        0,
    )
    for (name, (_, megabytes)), each in zip(rates.items(), seconds, strict=True):
        show(name, f"{3 * QUERIES / each:,.0f} queries/s", f"{megabytes:.0f} MB")


LOADING = """
import sys, time, numpy, annbench
from annbench import load_index
for use in ("first", "second"):
    start = time.perf_counter()
    index = load_index(sys.argv[1])
    loaded = time.perf_counter()
    found = index.search(numpy.load(sys.argv[1] + ".npy"), 10)
    print(f"| {use} load | {loaded - start:.2f} s | search {time.perf_counter() - loaded:.2f} s |")
assert (found == numpy.load(sys.argv[1] + "-ids.npy")).all()
"""


def saving(source):
    """A million rows, repeated with noise if there are fewer."""
    data, random = annbench.load(source, queries=QUERIES), np.random.default_rng(0)
    rows = np.resize(np.asarray(data.train, np.float32), (10**6, data.train.shape[1]))
    rows += 0.05 * data.train[:1000].std() * random.standard_normal(rows.shape, np.float32)
    index = annbench.build("kmeans-tree", rows, metric=data.metric, ids=np.arange(10**6) * 7)
    calls = [
        partial(index.algorithm.search, data.test, K),
        partial(index.search, data.test, K, return_distances=True),
    ]
    bare, whole = np.min(
        [[min(repeat(call, number=1, repeat=3)) for call in calls] for _ in range(9)], 0
    )
    show("ids and distances add", f"{whole / bare - 1:.1%}")
    with tempfile.TemporaryDirectory() as folder:
        show("save", f"{timeit(partial(index.save, path := f'{folder}/index'), number=1):.2f} s")
        np.save(f"{path}.npy", data.test)
        np.save(f"{path}-ids.npy", index.search(data.test, K))
        subprocess.run([sys.executable, "-c", LOADING, path], check=True)


def types(source):
    """Bits or sparse rows."""
    data = annbench.load(
        source, queries=QUERIES, **{"metric": "cosine"} if "tfidf" in source else {}
    )
    bits, problem = data.metric == "hamming", problem_of(data, data.metric, K)
    exact = ("brute-force", *(["faiss-binary-flat"] if bits else ["sklearn", "sparse-dot-topn"]))
    others = ("kmeans-tree", "faiss-binary-ivf", "faiss-binary-hnsw", "usearch") * bits
    train, recall_of = annbench.TrainingSet(data.train, metric=data.metric), scorer(data, K)
    entrants = []
    for kind in map(find_algorithm, (*exact, *others)):
        for build in combinations(kind.build_grid_for(problem)):
            search, grid = (
                partial(kind(train, **build).search, k=K),
                kind.query_grid_for(problem, build),
            )
            entrants += settings(kind.name, search, grid, data.test, recall_of, [RECALL])[RECALL]
    show("exact", *race(data.test, [Setting(*e[:2]) for e in entrants if e.name in exact], 200))
    if others:
        show(RECALL, *race(data.test, entrants, 200))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (filters, updates, drift, saving, types)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("set")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        parts[arguments.part](arguments.set)
