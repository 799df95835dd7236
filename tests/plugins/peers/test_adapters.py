"""The adapters against their real libraries. tests/checking covers the protocol itself."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import annbench
from annbench import Problem, TrainingSet
from annbench.plugin.grids import combinations
from annbench.plugin.protocol import implements
from annbench.plugin.registry import load_registry
from annbench_plugins.peers.faiss_base import KERNEL_VARIABLE, blas_kernel

PEERS = {
    name: entry.algorithm
    for name, entry in load_registry().algorithms.items()
    if entry.plugin.built_in and "peers" in entry.algorithm.groups
}
DENSE = [name for name, algorithm in PEERS.items() if "float32" in algorithm.vector_types]


def needing(*names):
    return pytest.mark.needs("peers", *(module for n in names for module in PEERS[n].requires))


def cases(*names):
    return [pytest.param(PEERS[name], id=name, marks=needing(name)) for name in names]


def points(rows, dimensions):
    """Near a subspace of 12 dimensions, and of many lengths, so that the metrics disagree."""
    random = np.random.default_rng(1)
    flat = random.standard_normal((rows + 40, 12)) @ random.standard_normal((12, dimensions))
    made = (flat + 0.1 * random.standard_normal(flat.shape)) * random.uniform(1, 2, (len(flat), 1))
    made = made.astype(np.float32)
    made.flags.writeable = False
    return made[:rows], made[rows:]


def recall(ids, vectors, queries, metric):
    vectors, queries = vectors.astype(float), queries.astype(float)
    distances = (
        -queries @ vectors.T
        if metric == "ip"
        else cdist(queries, vectors, metric.replace("manhattan", "cityblock"))
    )
    truth = np.argsort(distances, axis=1)[:, : ids.shape[1]]
    return np.mean([np.isin(true, found) for true, found in zip(truth, ids, strict=True)])


def best_recall(algorithm, index, vectors, queries, metric, k):
    grid = algorithm.query_grid_for(Problem(*vectors.shape, k, metric), {})
    ids = index.search(queries, k, **combinations(grid)[-1])
    assert ids.shape == (len(queries), k)
    return recall(ids, vectors, queries, metric)


def in_new_process(code, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != KERNEL_VARIABLE}
    done = subprocess.run(
        [sys.executable, "-c", code], env=inherited | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("algorithm", cases(*DENSE))
def test_the_greatest_effort_passes_recall_099(algorithm):
    vectors, queries = points(1200, 100)
    # PyNNDescent takes minutes to compile its code for each further metric.
    metrics = [metric for metric in algorithm.metrics if metric != "hamming"]
    for metric in metrics[: 1 if algorithm.name == "pynndescent" else None]:
        index = algorithm(TrainingSet(vectors, metric=metric))
        for k in (1, 10, 100):
            assert best_recall(algorithm, index, vectors, queries, metric, k) > 0.99, (metric, k)


@pytest.mark.parametrize("algorithm", cases(*(name for name in DENSE if name != "pynndescent")))
def test_two_threads_answer_as_well(algorithm):
    vectors, queries = points(600, 33)
    index = algorithm(TrainingSet(vectors, threads=2, seed=2**32 - 1))
    assert best_recall(algorithm, index, vectors, queries, "euclidean", 10) > 0.99


@pytest.mark.parametrize("algorithm", cases("faiss-ivfpq", "lorann"))
def test_projected_data_reaches_full_recall(algorithm):
    vectors, queries = points(1200, 300)
    index = algorithm(TrainingSet(vectors))
    assert best_recall(algorithm, index, vectors, queries, "euclidean", 10) > 0.99


@pytest.mark.parametrize("algorithm", cases("faiss-hnsw", "faiss-ivfpq", "usearch"))
@pytest.mark.parametrize("scale", [1e6, 1e-9])
def test_data_outside_float16_keeps_its_recall(algorithm, scale):
    vectors, queries = (part * np.float32(scale) for part in points(600, 32))
    index = algorithm(TrainingSet(vectors))
    assert best_recall(algorithm, index, vectors, queries, "euclidean", 10) > 0.99


@pytest.mark.parametrize("algorithm", cases(*DENSE))
@pytest.mark.parametrize("count", [1, 3])
def test_missing_neighbours_are_minus_one(algorithm, count):
    vectors, queries = points(70, 100)
    ids = algorithm(TrainingSet(vectors)).search(queries[:count], 80)
    assert ids.shape == (count, 80)
    assert (ids[:, 70:] == -1).all()
    for row in ids:
        found = row[row != -1].tolist()
        assert 60 <= len(found) == len(set(found) & set(range(70)))


@needing("flann-kd")
def test_flanns_forest_returns_no_stale_memory():
    """It takes no seed, and about one build in four leaves places unfilled."""
    vectors, queries = points(70, 100)
    for _ in range(100):
        for row in PEERS["flann-kd"](TrainingSet(vectors)).search(queries[:3], 70):
            found = row[: np.count_nonzero(row != -1)].tolist()
            assert len(found) == len(set(found) & set(range(70))) > 0


@pytest.mark.parametrize("algorithm", cases("faiss-ivfpq", "lorann", "scann"))
def test_a_probe_that_holds_fewer_than_k_is_padded(algorithm):
    vectors, queries = points(800, 64)
    least = dict.fromkeys(algorithm.query_grid_for(Problem(800, 64), {}), 1)
    ids = algorithm(TrainingSet(vectors)).search(queries, 300, **least)
    assert (ids[:, 0] >= 0).all()
    assert (ids[:, -1] == -1).all()
    for row in ids:
        found = row[: np.count_nonzero(row != -1)].tolist()
        assert len(found) == len(set(found) & set(range(800)))


@pytest.mark.parametrize("algorithm", cases("annoy", "faiss-hnsw", "faiss-ivfpq", "symphonyqg"))
def test_the_seed_reaches_the_library(algorithm):
    vectors = np.random.default_rng(0).standard_normal((900, 64)).astype(np.float32)
    least = combinations(algorithm.query_grid_for(Problem(800, 64), {}))[0]
    first, second = (
        algorithm(TrainingSet(vectors[:800], seed=seed)).search(vectors[800:], 10, **least)
        for seed in (0, 1)
    )
    assert not np.array_equal(first, second)


FAISS_KERNEL = """
import json, os, threadpoolctl
from annbench_plugins.peers.faiss_base import load_faiss
load_faiss()
pools = [pool for pool in threadpoolctl.threadpool_info() if "faiss" in pool["filepath"]]
kernels = [pool["architecture"] for pool in pools if pool["internal_api"] == "openblas"]
print(json.dumps([kernels, os.environ.get("OPENBLAS_CORETYPE")]))
"""


@needing("faiss-flat")
@pytest.mark.skipif(sys.platform != "linux" or not blas_kernel(), reason="needs Linux and AVX2")
def test_faiss_gets_the_widest_blas_kernel_unless_the_user_chose_one():
    assert in_new_process(FAISS_KERNEL) == [[blas_kernel()], None]
    assert in_new_process(FAISS_KERNEL, OPENBLAS_CORETYPE="Nehalem") == [["Nehalem"], "Nehalem"]


AFTER_USEARCH = ["usearch", *(name for name in DENSE if name not in ("usearch", "pynndescent"))]


@needing(*AFTER_USEARCH)
def test_the_libraries_share_a_process_with_usearch():
    code = f"""
import importlib, numpy, annbench
vectors = numpy.eye(80, dtype="float32")
found = []
for module, name in {[(PEERS[name].__module__, PEERS[name].__name__) for name in AFTER_USEARCH]}:
    index = getattr(importlib.import_module(module), name)(annbench.TrainingSet(vectors))
    found.append(int(index.search(vectors[5:6], 10)[0, 0]))
print(found)
"""
    assert in_new_process(code) == [5] * len(AFTER_USEARCH)


@pytest.mark.parametrize("algorithm", PEERS.values(), ids=PEERS)
@pytest.mark.parametrize(("rows", "k"), [(100, 1), (100, 100), (60_000, 10), (10**8, 100)])
def test_grids_build_little_and_raise_the_effort(algorithm, rows, k):
    problem = Problem(rows, 96, k)
    builds = combinations(algorithm.build_grid_for(problem))
    assert 1 <= len(builds) <= 2
    for values in algorithm.query_grid_for(problem, builds[0]).values():
        assert values
        assert list(values) == sorted(set(values))


@pytest.mark.parametrize("algorithm", cases(*(n for n in DENSE if implements(PEERS[n], "insert"))))
def test_rows_that_take_the_places_of_removed_ones_are_found(algorithm):
    rows = np.random.default_rng(0).normal(size=(4000, 32))
    index = annbench.build(algorithm, rows[:3000])
    index.remove(np.arange(1000))
    ids = index.add(rows[3000:])
    assert (index.search(rows[3000:], 1)[:, 0] == ids).mean() > 0.95


@pytest.mark.parametrize("algorithm", cases(*(name for name in DENSE if name != "pynndescent")))
def test_every_default_build_finds_pixels(algorithm):
    vectors, queries = ((3 * part + 128).clip(0, 255).round() for part in points(600, 64))
    for build in combinations(algorithm.build_grid_for(Problem(600, 64, vector_type="uint8"))):
        index = algorithm(TrainingSet(vectors), **build)
        assert best_recall(algorithm, index, vectors, queries, "euclidean", 10) > 0.98
