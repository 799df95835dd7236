import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import annbench
from annbench.estimators import NeighborsRegressor

RANDOM = np.random.default_rng(0)
VECTORS, QUERIES = RANDOM.integers(1, 100, (60, 5)), RANDOM.integers(1, 100, (7, 5))
TRUTH = cdist(QUERIES, VECTORS).argsort(axis=1, kind="stable")[:, :4]


def assert_as_promised(array):
    assert type(array) is np.ndarray
    assert (array.dtype, array.ndim) == (np.float32, 2)
    assert array.flags.c_contiguous and array.flags.aligned and not array.flags.writeable
    assert np.isfinite(array).all()


class Strict(annbench.Algorithm):
    """Exact search that insists on what the protocol promises."""

    name = "strict"
    metrics = ("euclidean", "cosine")

    def __init__(self, train, leaf_size: int = 1):
        assert_as_promised(train.vectors)
        self.train = train

    def search(self, queries, k, checks: int = 1):
        assert_as_promised(queries)
        assert (type(k), type(checks)) == (int, int)
        distances = cdist(queries, self.train.vectors, self.train.metric)
        return distances.argsort(axis=1, kind="stable")[:, :k]


FORMS = {
    **{kind: lambda a, kind=kind: a.astype(kind) for kind in ("f2", "f4", "f8", ">f4", "u1", "i8")},
    "objects": lambda a: a.astype(object),
    "fortran": lambda a: np.asfortranarray(a, np.float32),
    "strided": lambda a: np.repeat(a, 2, axis=1).astype(np.float32)[:, ::2],
    "lists": np.ndarray.tolist,
    "frame": lambda a: pd.DataFrame(a, columns=list("abcde")).astype({"a": "Int64", "b": "f4"}),
    "far from the origin": lambda a: a + 1e12,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_form_of_array(form):
    index = annbench.build(Strict, form(VECTORS))
    assert np.array_equal(index.search(form(QUERIES), np.int64(4)), TRUTH)
    assert np.array_equal(index.search(form(QUERIES[:1]), 4), TRUTH[:1])
    assert index.search(np.empty((0, 5)), 4).shape == (0, 4)


@pytest.mark.parametrize("wrap", [np.asarray, lambda a: pd.DataFrame(a, copy=False), memoryview])
def test_later_changes_do_not_reach_the_index(wrap):
    vectors, labels = VECTORS.astype(np.float32), np.arange(60, dtype=np.int32) % 2
    index = annbench.build(Strict, wrap(vectors), labels)
    vectors[:], labels[:] = 0, 0
    assert np.array_equal(index.search(QUERIES, 4), TRUTH)
    assert index.train.labels.sum() == 30


def test_the_training_set():
    index = annbench.build(Strict, VECTORS, ["b", "a", "c"] * 20, "cosine", seed=3, threads=2)
    train = index.algorithm.train
    assert (train.metric, train.seed, train.threads) == ("cosine", 3, 2)
    assert train.labels[:4].tolist() == [1, 0, 2, 1]
    assert repr(index) == "<annbench.Index strict: 60 x 5, cosine>"


def spoilt(array, value, dtype=np.float32):
    array = array.astype(dtype)
    array[-1, 2] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "brute-forse"}, "did you mean 'brute-force'"),
        ({"name": "weighted-knn"}, "labels"),
        ({"vectors": VECTORS[0]}, "two axes"),
        ({"vectors": VECTORS[:0, :0]}, "empty"),
        ({"vectors": spoilt(VECTORS, np.nan)}, "row 59"),
        ({"vectors": VECTORS * 1j}, "real numbers"),
        ({"vectors": VECTORS * 0, "metric": "cosine"}, "zero vector"),
        ({"labels": [0, 1]}, "60 rows but 2 labels"),
        ({"labels": [0, 1, None] * 20}, "row 2"),
        ({"metric": "ip"}, "choose from cosine, euclidean"),
        ({"leafsize": 3}, "did you mean 'leaf_size'"),
        ({"leaf_size": "3"}, "whole number"),
        ({"threads": 0}, "threads"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_builds(arguments, message):
    with pytest.raises(annbench.InputError, match=message):
        annbench.build(**{"name": Strict, "vectors": VECTORS} | arguments)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_bad_searches(rows, metric):
    index, queries = annbench.build(Strict, VECTORS, metric=metric), QUERIES[:rows]
    cases = [
        ({"queries": queries[:, :4]}, "4 dimensions"),
        ({"queries": queries[0]}, "reshape"),
        ({"queries": spoilt(queries, np.nan)}, "NaN"),
        ({"queries": spoilt(queries, -np.inf)}, "infinite"),
        ({"queries": spoilt(queries, 1e39, float)}, "too large"),
        ({"queries": spoilt(queries, 1e300, float)}, "too large"),
        ({"queries": queries.astype(str)}, "real numbers"),
        ({"check": 1}, "did you mean 'checks'"),
        ({"checks": 1.5}, "whole number"),
        *(({"k": k}, "k must be") for k in (0, -1, 61, 2.0, True, None)),
    ]
    if metric == "cosine":
        last_zero = np.vstack([queries[1:], np.zeros((1, 5))])
        cases += [({"queries": last_zero + tiny}, "zero vector") for tiny in (0, 1e-50)]
    for arguments, message in cases:
        with pytest.raises(annbench.InputError, match=message):
            index.search(**{"queries": queries, "k": 4} | arguments)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("scale", [1e-35, 1e30])
def test_extreme_but_valid_queries(scale, metric):
    index = annbench.build(Strict, VECTORS * scale, metric=metric)
    expected = cdist(QUERIES, VECTORS, metric).argmin(axis=1)
    assert np.array_equal(index.search((QUERIES * scale).astype(np.float32), 1)[:, 0], expected)


def test_columns_in_another_order_are_refused():
    frame = pd.DataFrame(VECTORS, columns=list("abcde"))
    with pytest.raises(annbench.InputError, match="name or order"):
        annbench.build(Strict, frame).search(frame[list("bacde")], 1)


@pytest.mark.parametrize(("name", "metric"), [("l2", "euclidean"), ("Angular", "cosine")])
def test_metrics_go_by_the_names_that_a_run_takes(name, metric):
    assert annbench.build(Strict, VECTORS, metric=name).train.metric == metric
    assert NeighborsRegressor(metric=name).fit(VECTORS, VECTORS[:, 0]).index_.train.metric == metric


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"spill": "no"}, "true or false"),
        ({"copy_rows": 2}, "true or false"),
        ({"iterations": True}, "whole number"),
        ({"components": 6}, "5 at most"),
        ({"components": 2, "metric": "ip"}, "under ip"),
        ({"spill": True, "params": {"spill": False}}, "twice"),
    ],
)
def test_a_value_that_cannot_be_honoured_is_refused(params, message):
    with pytest.raises(annbench.InputError, match=message):
        annbench.build("kmeans-tree", VECTORS, **params)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "ip"])
@pytest.mark.parametrize(
    ("name", "params"),
    [("kmeans-tree", {}), ("kmeans-tree", {"compact": True}), ("graph", {}), ("kd-forest", {})],
)
def test_distances_are_those_of_the_ids(name, params, metric):
    metric = "euclidean" if (name, metric) == ("kd-forest", "ip") else metric
    random = np.random.default_rng(0)
    for points in (random.normal(3, 1, (7020, 70)), random.integers(256, size=(7020, 70))):
        queries, rows = np.split(points.astype(np.float32).astype(float), [20])
        index = annbench.build(name, rows, metric=metric, params=params)
        every = -queries @ rows.T if metric == "ip" else cdist(queries, rows, metric)
        for count in (20, 1):
            ids, distances = index.search(queries[:count], 5, return_distances=True)
            np.testing.assert_allclose(distances, np.take_along_axis(every[:count], ids, 1), 1e-3)
