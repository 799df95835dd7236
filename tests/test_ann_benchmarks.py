"""Wrappers in the style of ann-benchmarks, with nothing changed but the base class and grids."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import annbench
from annbench import AnnBenchmarksAlgorithm as BaseANN
from annbench.checking import assert_conforms

RANDOM = np.random.default_rng(0)
VECTORS, QUERIES = RANDOM.normal(size=(200, 6)), RANDOM.normal(size=(9, 6))


class Prefix(BaseANN):
    metrics = ("euclidean", "cosine")
    build_grid = {"M": (4, 8), "efConstruction": (100,)}
    query_grid = {"share": (0.5, 1.0)}

    def __init__(self, metric, method_param):
        self.angular = {"angular": True, "euclidean": False}[metric]
        self.method_param = method_param
        self.name = f"prefix ({method_param})"

    def fit(self, X):
        if self.angular:
            X /= np.linalg.norm(X, axis=1, keepdims=True)
        self.rows = X

    def set_query_arguments(self, share):
        self.stop = max(1, int(share * len(self.rows)))

    def query(self, v, n):
        if self.angular:
            v /= np.linalg.norm(v)
        return list(np.linalg.norm(self.rows[: self.stop] - v, axis=1).argsort()[:n])


class Batched(Prefix):
    build_grid = {}

    def __init__(self, metric, dim, log=None):
        super().__init__(metric, {"dim": dim})
        self.log = log

    def batch_query(self, X, n):
        self.log.append("batch")
        self.res = cdist(X, self.rows).argsort(axis=1)[:, :n]

    def done(self):
        self.log.append("done")


class Prepared(BaseANN):
    name = "prepared-query"

    def fit(self, X):
        self.rows = X

    def prepare_query(self, v, n):
        self.v, self.n = v, n

    def run_prepared_query(self):
        self.found = np.linalg.norm(self.rows - self.v, axis=1).argsort()[: self.n]

    def get_prepared_query_results(self):
        return self.found


def truth(metric="euclidean"):
    return cdist(QUERIES, VECTORS, metric).argsort(axis=1)[:, :5]


def test_a_wrapper_passes_the_checks_in_another_process():
    assert_conforms(Prefix)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_arguments_reach_the_wrapper(metric, threads):
    index = annbench.build(Prefix, VECTORS, metric=metric, threads=threads, M=8)
    assert (Prefix.name, index.algorithm.method_param) == (
        "prefix",
        {"M": 8, "efConstruction": 100},
    )
    assert np.array_equal(index.search(QUERIES, 5, share=1.0), truth(metric))
    assert index.search(QUERIES[:1], 3, share=0.005).tolist() == [[0, -1, -1]]
    with pytest.raises(annbench.InputError, match="did you mean 'share'"):
        index.search(QUERIES, 5, shares=1.0)


def test_a_derived_wrapper_with_its_own_batch_query_and_clean_up():
    log = []
    index = annbench.build(Batched, VECTORS, log=log)
    assert index.algorithm.method_param == {"dim": 6}
    assert np.array_equal(index.search(QUERIES, 5), truth())
    del index
    assert log == ["batch", "done"]


def test_prepared_queries():
    assert np.array_equal(annbench.build(Prepared, VECTORS, threads=2).search(QUERIES, 5), truth())
