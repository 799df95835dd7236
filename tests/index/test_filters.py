"""Filtered search against NumPy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import annbench

K = 5


def made(seed, rows, dimensions=20):
    random = np.random.default_rng(seed)
    vectors, queries = np.split(random.integers(-3, 4, (rows + 12, dimensions)) + 0.5, [rows])
    columns = {
        "tenant": [f"t{each}" for each in random.geometric(0.3, rows)],
        "price": random.integers(0, 50, rows) / 2,
        "tags": [set(random.integers(0, 6, 3).tolist()) for _ in range(rows)],
    }
    tenants, prices = [f"t{each}" for each in random.integers(1, 14, 12)], random.uniform(0, 26, 12)
    same = np.array(tenants)[:, None] == columns["tenant"]
    tagged = np.array([{1, 2} <= each for each in columns["tags"]])
    filters = [
        ({"tenant": tenants}, same),
        ({"tenant": "nobody"}, False),
        ({"price": {"<": prices}}, columns["price"] < prices[:, None]),
        ({"price": {">": 3, "<=": 3.5}}, columns["price"] == 3.5),
        ({"tags": {1, 2}}, tagged),
        ({"tags": {1, 2}, "tenant": tenants}, tagged & same),
    ]
    return vectors, queries, columns, [(f, np.broadcast_to(a, (12, rows))) for f, a in filters]


def nearest(vectors, queries, allowed, metric="euclidean"):
    every = np.where(allowed, cdist(queries, vectors, metric), np.inf)
    return np.pad(every, ((0, 0), (0, K)), constant_values=np.inf)


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(K, 3000), st.sampled_from(["euclidean", "cosine"]))
def test_exact_search_with_any_number_matching(seed, rows, metric):
    vectors, queries, columns, filters = made(seed, rows)
    index = annbench.build("brute-force", vectors, metric=metric, attributes=columns)
    for asked, allowed in filters:
        ids, distances = index.search(queries, K, filter=asked, return_distances=True)
        every = nearest(vectors, queries, allowed, metric)
        np.testing.assert_allclose(distances, np.sort(every)[:, :K], atol=1e-5)
        np.testing.assert_allclose(np.take_along_axis(every, ids, 1), distances, atol=1e-5)
        assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in ids)


@pytest.mark.parametrize("name", ["kmeans-tree", "graph"])
def test_k_rows_come_whenever_k_match(name):
    vectors, queries, columns, filters = made(0, 9000)
    index = annbench.build(name, vectors, attributes=columns)
    least = {"checks": 5} if name == "kmeans-tree" else {"beam": 5}
    for asked, allowed in filters:
        ids = index.search(queries, K, filter=asked, **least)
        assert np.array_equal((ids >= 0).sum(1), np.minimum(allowed.sum(1), K))
        assert np.take_along_axis(allowed, ids, 1)[ids >= 0].all()


def test_an_algorithm_without_filters_is_fetched_from_until_k_pass():
    vectors, queries, columns, filters = made(1, 400)
    index = annbench.build("sklearn", vectors, attributes=columns)
    for asked, allowed in filters:
        _, distances = index.search(queries, K, filter=asked, return_distances=True)
        np.testing.assert_allclose(
            distances, np.sort(nearest(vectors, queries, allowed))[:, :K], 1e-5
        )


@pytest.mark.parametrize(
    "name",
    ["kmeans-tree", "graph", pytest.param("hnswlib", marks=pytest.mark.needs("peers", "hnswlib"))],
)
def test_threads_get_the_answers_of_one(name):
    vectors, queries, columns, filters = made(2, 3000)
    index = annbench.build(name, vectors, attributes=columns)
    knob = {"kmeans-tree": "checks", "graph": "beam", "hnswlib": "ef"}[name]

    def ask(number):
        asked = filters[number % 6][0] if number % 2 else None
        return index.search(queries, 1 + number % 3, filter=asked, **{knob: 10 ** (1 + number % 2)})

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(ask, range(120)))
    assert all(np.array_equal(ids, ask(number)) for number, ids in enumerate(together))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"tenent": "t1"}, "tenant"),
        ({"price": "cheap"}, "price"),
        ({"price": {"~": 1}}, "~"),
        ({"tenant": ["t1", "t2"]}, "one for each"),
    ],
)
def test_a_bad_filter_is_refused(asked, message):
    vectors, queries, columns, _ = made(0, 50)
    with pytest.raises(annbench.InputError, match=message):
        annbench.build("brute-force", vectors, attributes=columns).search(queries, K, filter=asked)


@pytest.fixture(scope="module")
def dated():
    attributes = {
        "day": pd.date_range("2025-05-22", periods=20),
        "tags": pd.Series([["a", "b"], ["a"], np.nan, ["b"]] * 5),
    }
    return annbench.build("brute-force", np.arange(20.0)[:, None], attributes=attributes)


@pytest.mark.parametrize("day", ["2025-06-01", "20250601", "2025-06", "2025-06-01T02:00+02:00"])
def test_a_time_is_read_in_any_iso_form(dated, day):
    assert dated.search([[0]], 1, filter={"day": {">=": day}}).tolist() == [[10]]


def test_tags_may_have_gaps_and_a_list_has_one_for_each_query(dated):
    assert dated.search([[2]], 2, filter={"tags": {"a", "b"}}).tolist() in ([[0, 4]], [[4, 0]])
    assert dated.search([[2], [2]], 1, filter={"tags": ["a", "b"]}).tolist() == [[1], [3]]
    with pytest.raises(annbench.InputError, match="go in a set"):
        dated.search([[2]], 1, filter={"tags": ["a", "b"]})
