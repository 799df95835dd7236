"""The built-in indexes on clumps, outliers, copies, scales and unlike queries."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import annbench
from annbench.kernels.indexes import exact_dense

ROWS, QUERIES = 8000, 100
APPROXIMATE = [
    *(
        (name, metric)
        for name in ("kmeans-tree", "graph")
        for metric in ("euclidean", "cosine", "ip")
    ),
    ("kd-forest", "euclidean"),
    ("kd-forest", "cosine"),
]


def clumps(rows, random):
    centres = random.normal(size=(random.integers(20, 200), rows.shape[1]))
    return centres[random.integers(len(centres), size=len(rows))] + rows * 10 ** random.uniform(
        -3, -1
    )


def outliers(rows, random):
    rows[random.choice(ROWS, 5)] *= 10 ** random.uniform(2, 8)
    return rows


def copies(rows, random):
    return rows[random.integers(random.integers(50, 500), size=len(rows))]


def unequal_lengths(rows, random):
    return rows * random.lognormal(0, 1.5, (len(rows), 1))


def rare_flag(rows, random):
    """The queries are all of a kind that one row in 200 has."""
    rows[:, -1] = 0
    rows[:40, -1] = rows[ROWS:, -1] = 100
    return rows


def draw(shape, seed, dimensions):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(ROWS + QUERIES, 5)) @ random.normal(size=(5, dimensions)) / 2
    rows = shape(rows + 0.02 * random.normal(size=rows.shape), random)
    rows = (rows * 10 ** random.uniform(-15, 15)).astype(np.float32)
    return rows[:ROWS], rows[ROWS:]


def distances(rows, queries, metric):
    rows, queries = rows.astype(float), queries.astype(float)
    if metric == "cosine":  # this form keeps the differences within a clump
        rows, queries = (each / np.linalg.norm(each, axis=1)[:, None] for each in (rows, queries))
    return -queries @ rows.T if metric == "ip" else cdist(queries, rows)


def recall(ids, table):
    assert (np.diff(np.sort(ids)) > 0).all()
    last = np.sort(table)[:, ids.shape[1] - 1, None]
    return np.mean((np.take_along_axis(table, ids, 1) <= last + 1e-7 * abs(last)) & (ids >= 0))


seeds, widths = st.integers(0, 2**32), st.sampled_from([2, 20, 70])


@pytest.mark.parametrize(("name", "metric"), APPROXIMATE)
@pytest.mark.parametrize("shape", [clumps, outliers, copies, unequal_lengths, rare_flag])
@settings(max_examples=3)
@given(seed=seeds, dimensions=widths)
def test_default_and_full_effort(name, metric, shape, seed, dimensions):
    rows, queries = draw(shape, seed, dimensions)
    index, table = annbench.build(name, rows, metric=metric), distances(rows, queries, metric)
    for k in (1, 10, 100):
        assert recall(index.search(queries, k), table) >= 0.88  # 100 queries are a small sample
    full = {"beam": 1024} if name == "graph" else {"checks": ROWS}
    assert recall(index.search(queries, 10, **full), table) >= 0.99


@pytest.mark.parametrize("name", ["kmeans-tree", "kd-forest", "graph"])
@pytest.mark.parametrize("shape", [clumps, outliers, copies, rare_flag])
@settings(max_examples=3)
@given(seed=seeds, dimensions=widths)
def test_a_small_share_of_the_rows_is_enough(name, shape, seed, dimensions):
    rows, queries = draw(shape, seed, dimensions)
    index = annbench.build(name, rows, **{"leaf_size": 32} if name == "kd-forest" else {})
    ids = index.search(queries, 10, **{"beam": 32} if name == "graph" else {"checks": ROWS // 8})
    assert recall(ids, distances(rows, queries, "euclidean")) >= 0.8


@pytest.mark.parametrize("name", ["kmeans-tree", "kd-forest", "graph"])
@settings(max_examples=4)
@given(
    seed=seeds, dimensions=widths, stretch=st.sampled_from([1, 10, 100]), shift=st.integers(0, 5)
)
def test_effort_buys_recall_for_unlike_queries(name, seed, dimensions, stretch, shift):
    rows, queries = draw(lambda rows, random: rows, seed, dimensions)
    queries = queries * stretch + np.float32(shift * rows.std(dtype=float))
    full = {"beam": 1024} if name == "graph" else {"checks": ROWS}
    ids = annbench.build(name, rows).search(queries, 10, **full)
    assert recall(ids, distances(rows, queries, "euclidean")) >= 0.99


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "ip"])
@pytest.mark.parametrize("shape", [clumps, outliers, copies, unequal_lengths, rare_flag])
@settings(max_examples=4)
@given(seed=seeds, dimensions=widths, noise=st.sampled_from([0, 3, 1e4]))
def test_exact_search_stays_exact(metric, shape, seed, dimensions, noise):
    rows, queries = draw(shape, seed, dimensions)
    offsets = np.random.default_rng(seed).normal(size=queries.shape)
    queries = (queries + noise * np.median(abs(rows)) * offsets).astype(np.float32)
    ids = annbench.build("brute-force", rows, metric=metric).search(queries, 10)
    assert recall(ids, distances(rows, queries, metric)) == 1


@pytest.mark.parametrize("noise", [3, 1e4])
def test_queries_that_defeat_the_bound_get_a_plain_scan(monkeypatch, noise):
    scanned, scan = [], exact_dense.scan_plainly
    monkeypatch.setattr(
        exact_dense, "scan_plainly", lambda *given: scanned.append(len(given[2])) or scan(*given)
    )
    rows, queries = draw(lambda rows, random: rows, 0, 70)
    index = annbench.build("brute-force", rows)
    index.search(queries, 10)
    assert not scanned
    unlike = np.random.default_rng(0).normal(size=queries.shape) * noise * rows.std(dtype=float)
    unlike = unlike.astype(np.float32)
    assert recall(index.search(unlike, 10), distances(rows, unlike, "euclidean")) == 1
    assert sum(scanned) > QUERIES / 2


def test_a_threshold_that_has_yet_to_fall_is_no_reason_for_a_plain_scan(monkeypatch):
    """As in a recommender: the first leaves say little of the largest products."""
    monkeypatch.delattr(exact_dense, "scan_plainly")
    random = np.random.default_rng(0)
    points = random.standard_t(2, (30_200, 64)) * random.lognormal(0, 1, (30_200, 1))
    queries, rows = np.split(points.astype(np.float32), [200])
    ids = annbench.build("brute-force", rows, metric="ip").search(queries, 10)
    assert recall(ids, distances(rows, queries, "ip")) == 1


@pytest.mark.parametrize(
    ("name", "build"),
    [("kmeans-tree", {"spill": True}), ("kd-forest", {"trees": 3}), ("graph", {"degree": 2})],
)
@pytest.mark.parametrize("shape", [clumps, copies])
def test_long_answers_are_distinct_and_in_order_up_to_every_row(name, build, shape):
    rows, queries = draw(shape, 0, 20)
    index, table = annbench.build(name, rows, **build), distances(rows, queries[:3], "euclidean")
    for k in (97, 1000, ROWS):
        ids = index.search(queries[:3], k)
        assert recall(ids, table) >= (1 if k == ROWS else 0.8)
        assert (np.diff(np.take_along_axis(table, ids, 1)) >= 0).all()


@pytest.mark.parametrize("name", ["kmeans-tree", "kd-forest", "graph"])
def test_reranking_more_repairs_a_poor_code(name):
    points = np.random.default_rng(0).normal(size=(2050, 16)).astype(np.float32)
    rows, queries = points[50:], points[:50]
    index, table = annbench.build(name, rows, components=4), distances(rows, queries, "euclidean")
    effort = {"beam": 500} if name == "graph" else {"checks": 1500}
    few, many = (recall(index.search(queries, 10, rerank=n, **effort), table) for n in (10, 1000))
    assert few < 0.4 and many > 0.9
    with pytest.raises(annbench.InputError, match="rerank"):
        index.search(queries, 10, rerank=0)


def test_a_forest_counts_a_point_once():
    points = np.random.default_rng(0).normal(size=(4100, 10)).astype(np.float32)
    rows, queries = points[100:], points[:100]
    one, eight = (
        recall(
            annbench.build("kd-forest", rows, trees=trees, leaf_size=32).search(
                queries, 10, checks=600
            ),
            distances(rows, queries, "euclidean"),
        )
        for trees in (1, 8)
    )
    assert eight > one - 0.02
