"""Exact search gives what plain float64 NumPy gives, however awkward the data."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import annbench
from annbench.datasets import metric_named
from annbench.scoring import find_truth

AWKWARD = {
    "plain": lambda rows, random: rows,
    "duplicates": lambda rows, random: rows[random.integers(min(5, len(rows)), size=len(rows))],
    "whole numbers": lambda rows, random: np.rint(rows),
    "along a line": lambda rows, random: rows + random.uniform(-30, 30, (len(rows), 1)),
    "offset": lambda rows, random: rows + 1e5,
    "outliers": lambda rows, random: rows * np.where(random.random((len(rows), 1)) < 0.02, 1e6, 1),
    "heavy tails": lambda rows, random: np.exp(2 * rows / rows.std()),
    "unlike units": lambda rows, random: rows * 10.0 ** random.integers(-4, 5, rows.shape[1]),
    "constant features": lambda rows, random: np.where(random.random(rows.shape[1]) < 0.7, 3, rows),
    "tiny": lambda rows, random: rows * 1e-25,
    "huge": lambda rows, random: rows * 1e25,
}
SEARCHES = [
    ("brute-force", "euclidean"),
    ("brute-force", "ip"),
    ("cosine-knn", "cosine"),
    ("kd-tree", "euclidean"),
    ("kd-tree", "cosine"),
    ("kd-tree", "manhattan"),
    ("truth", "euclidean"),
]


def make_data(kind, rows, dimensions, seed):
    """Points near a subspace, so that large sets are worth projecting, and 9 queries."""
    random = np.random.default_rng(seed)
    points = random.normal(size=(rows + 7, 12)) @ random.normal(size=(12, dimensions))
    points = AWKWARD[kind](points + 0.3 * random.normal(size=points.shape), random)
    points = points.astype(np.float32)
    points[~points.any(axis=1)] = 1
    return points[7:], np.concatenate([points[:7], points[-1:], 100 * points[:1]])


def distances(vectors, queries, metric):
    vectors, queries = vectors.astype(np.float64), queries.astype(np.float64)
    if order := {"euclidean": 2, "manhattan": 1}.get(metric):
        return np.array([np.linalg.norm(vectors - query, order, axis=1) for query in queries])
    if metric == "ip":
        return -queries @ vectors.T
    lengths = np.linalg.norm(queries, axis=1)[:, None] * np.linalg.norm(vectors, axis=1)
    return 1 - queries @ vectors.T / lengths


def assert_exact(name, metric, vectors, queries, k, **build):
    if name == "truth":
        ids = find_truth(vectors, queries, metric_named(metric), k).ids
    else:
        ids = annbench.build(name, vectors, metric=metric, **build).search(queries, k)
    table = distances(vectors, queries, metric)
    assert ids.min() >= 0
    assert all(len(set(row)) == k for row in ids)
    found, wanted = np.take_along_axis(table, ids, axis=1), np.sort(table)[:, :k]
    np.testing.assert_allclose(found, wanted, rtol=1e-11, atol=1e-14 * (metric == "cosine"))


@pytest.mark.parametrize(("name", "metric"), SEARCHES)
@settings(max_examples=60)
@given(
    kind=st.sampled_from(list(AWKWARD)),
    rows=st.integers(1, 300),
    dimensions=st.sampled_from([1, 2, 3, 7, 13, 33, 64, 131]),
    k=st.sampled_from([1, 2, 10, 300]),
    seed=st.integers(0, 2**32),
)
def test_small_sets(name, metric, kind, rows, dimensions, k, seed):
    assert_exact(name, metric, *make_data(kind, rows, dimensions, seed), min(k, rows))


@pytest.mark.parametrize(("name", "metric"), SEARCHES[:4])
@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("in_bytes", [True, False])
def test_sets_large_enough_to_project_and_cluster(name, metric, kind, in_bytes, monkeypatch):
    monkeypatch.setattr("annbench.kernels.codecs.subsample.HAS_BYTE_DOT", in_bytes)
    assert_exact(name, metric, *make_data(kind, 6500, 101, seed=1), k=10)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_queries_on_the_borders_between_clusters(metric):
    random = np.random.default_rng(0)
    points = (random.uniform(1, 9, (21000, 3)) @ random.normal(size=(3, 24))).astype(np.float32)
    assert_exact("brute-force", metric, points[300:], points[:300], k=30)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@settings(max_examples=120)
@given(
    kind=st.sampled_from(list(AWKWARD)),
    rows=st.integers(1, 3000),
    dimensions=st.integers(1, 6),
    k=st.sampled_from([1, 10, 15, 16, 17, 100, 1000]),
    leaf_size=st.sampled_from([1, 7, 33, 64, 500]),
    reach=st.sampled_from([0, 1e-30, 1e-7, 1, 1e8, 1e30]),
    seed=st.integers(0, 2**32),
)
def test_a_tree_in_few_dimensions(metric, kind, rows, dimensions, k, leaf_size, reach, seed):
    vectors, queries = make_data(kind, rows, dimensions, seed)
    moved = vectors[:5] + reach * np.random.default_rng(seed).normal(size=vectors[:5].shape)
    queries = np.concatenate([queries, moved], dtype=np.float32)
    assert_exact("kd-tree", metric, vectors, queries, min(k, rows), leaf_size=leaf_size)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("k", [4, 40])
def test_distances_that_float32_cannot_tell_apart(metric, k):
    """Points on a circle or a square, around the queries."""
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 2000)
    ring = np.c_[np.cos(angles), np.sin(angles)]
    ring /= np.linalg.norm(ring, 1 if metric == "manhattan" else 2, axis=1)[:, None]
    vectors, queries = np.c_[ring, np.ones(2000)], np.c_[1e-8 * ring[:9], np.ones(9)]
    assert_exact("kd-tree", metric, vectors.astype(np.float32), queries.astype(np.float32), k)


@pytest.mark.parametrize("k", [255, 257, 6500])
def test_long_answers(k):
    assert_exact("brute-force", "euclidean", *make_data("plain", 6500, 101, seed=2), k)


def test_sums_of_bytes_do_not_overflow_in_many_dimensions():
    for dimensions in (16384, 70001):
        signs = np.random.default_rng(0).choice([-1, 1], (40, 1)) * np.ones(dimensions, np.float32)
        signs[:, :40] += np.tri(40)
        assert_exact("brute-force", "euclidean", signs.astype(np.float32), signs[:3], k=40)
