"""Exact search on bits, sets, sparse rows and narrow numbers, against SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import annbench

SHAPES = st.integers(0, 99), st.integers(1, 700), st.integers(1, 200)


def check(name, rows, queries, metric, every, **effort):
    """Plainly, and under a filter."""
    count, k = every.shape[1], min(7, every.shape[1])
    index = annbench.build(name, rows, metric=metric, attributes={"odd": np.arange(count) % 2})
    for asked, allowed in ((None, True), ({"odd": 0}, np.arange(count) % 2 == 0)):
        own = np.pad(np.where(allowed, every, np.inf), ((0, 0), (0, 1)), constant_values=np.inf)
        ids, distances = index.search(queries, k, filter=asked, return_distances=True, **effort)
        np.testing.assert_allclose(np.take_along_axis(own, ids, 1), np.sort(own)[:, :k], 1e-6, 1e-6)
        np.testing.assert_allclose(distances, np.sort(own)[:, :k], 1e-4, 1e-4)
        assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in ids)
    return index


@pytest.mark.parametrize(
    ("name", "effort"), [("brute-force", {}), ("kmeans-tree", {"checks": 9999})]
)
@settings(max_examples=15)
@given(*SHAPES)
def test_bits(name, effort, seed, rows, bits):
    queries, rows = np.split(np.random.default_rng(seed).random((rows + 6, bits)) < 0.2, [6])
    check(name, rows, queries, "hamming", (queries[:, None] != rows).sum(axis=2), **effort)


@pytest.mark.parametrize("metric", ["euclidean", "ip", "cosine", "jaccard"])
@settings(max_examples=15)
@given(*SHAPES)
def test_sparse_rows_with_ties_and_empty_ones(metric, seed, rows, columns):
    random, shape = np.random.default_rng(seed), (rows + 6, columns)
    dense = random.integers(-2, 3, shape) * (random.random(shape) < 3 / columns)
    queries, rows = np.split(dense != 0 if metric == "jaccard" else dense, [6])
    if metric == "ip":
        every = -queries @ rows.T
    else:
        every = np.nan_to_num(cdist(queries, rows, metric), nan=1)
    if metric == "jaccard":
        every[~queries.any(axis=1)] = 1  # an empty set shares nothing, even with another
    check("brute-force", csr_array(rows), csr_array(queries), metric, every)


def test_sparse_rows_whose_cosines_are_negative():
    rows = np.random.default_rng(0).uniform(0.5, 1, (200, 30)).astype(np.float32)
    queries = -rows[:6]
    every = cdist(queries, rows, "cosine")
    check("brute-force", csr_array(rows), csr_array(queries), "cosine", every)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.float16])
@settings(max_examples=8)
@given(*SHAPES)
def test_narrow_rows_stay_narrow(dtype, seed, rows, columns):
    numbers = np.random.default_rng(seed).integers(-128, 128, (rows + 6, columns))
    queries, rows = np.split(numbers.astype(dtype), [6])
    every = cdist(queries.astype(float), rows.astype(float))
    assert check("brute-force", rows, queries, "euclidean", every).train.vectors.dtype == dtype


@pytest.mark.parametrize("name", ["brute-force", "kd-tree"])
@settings(max_examples=10)
@given(*SHAPES)
def test_manhattan(name, seed, rows, columns):
    random = np.random.default_rng(seed)
    points = random.normal(size=(rows + 6, columns)) * random.lognormal(0, 2, columns)
    queries, rows = np.split(points.astype(np.float32), [6])
    check(name, rows, queries, "manhattan", cdist(queries, rows, "cityblock"))


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_they_are_saved_and_updated_like_any_rows(metric, tmp_path):
    rows = np.random.default_rng(0).random((50, 70)) < 0.3
    rows = rows if metric == "hamming" else csr_array(rows)
    annbench.build("brute-force", rows[:40], metric=metric, ids=range(40)).save(tmp_path / "a")
    index = annbench.load_index(tmp_path / "a")
    index.add(rows[40:], ids=range(40, 50))
    index.remove([0])
    found = index.search(rows, 1).ravel().tolist()
    assert found[1:] == [*range(1, 50)] and found[0] != 0
