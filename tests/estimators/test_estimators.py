import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import neighbors
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import annbench
from annbench.estimators import NeighborsClassifier, NeighborsRegressor, NeighborsTransformer
from annbench.plugin.registry import load_registry

X, Y = make_classification(260, 8, n_informative=4, n_redundant=0, n_classes=3, random_state=0)
TRAIN, TEST, LABELS = X[:200], X[200:], np.array(["b", "a", "c"])[Y[:200]]
OWN = [
    entry.name
    for entry in load_registry().algorithms.values()
    if entry.plugin.built_in and set(entry.algorithm.requires) <= {"sklearn", "numba"}
]


class Prefix(annbench.Algorithm):
    """Sees only the first rows, and gives up on queries that start below `floor`."""

    name = "prefix"

    def __init__(self, train, rows=10**6):
        self.vectors = train.vectors[:rows]

    def search(self, queries, k, floor=-np.inf):
        ids = np.linalg.norm(queries[:, None] - self.vectors, axis=2).argsort(axis=1)[:, :k]
        return np.where(queries[:, :1] < floor, -1, ids)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [NeighborsClassifier, NeighborsRegressor, NeighborsTransformer])
def test_check_estimator(kind):
    results = check_estimator(kind())
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_predictions_equal_scikit_learns(metric, weights):
    options = {"n_neighbors": 4, "metric": metric, "weights": weights}
    queries = np.vstack([TEST, TRAIN[:3]])
    ours = NeighborsClassifier(ties="lowest-label", **options).fit(TRAIN, LABELS)
    theirs = neighbors.KNeighborsClassifier(**options).fit(TRAIN, LABELS)
    assert np.array_equal(ours.predict(queries), theirs.predict(queries))
    assert np.allclose(ours.predict_proba(queries), theirs.predict_proba(queries), atol=1e-5)
    for rows in (TEST, None):
        for found, expected in zip(ours.kneighbors(rows), theirs.kneighbors(rows), strict=True):
            assert np.allclose(found, expected, atol=1e-5)
    for targets in (TRAIN[:, 0], TRAIN[:, :2]):
        found = NeighborsRegressor(**options).fit(TRAIN, targets).predict(queries)
        expected = neighbors.KNeighborsRegressor(**options).fit(TRAIN, targets).predict(queries)
        assert found.shape == expected.shape
        assert np.allclose(found, expected, atol=1e-5)


def test_a_tie_goes_to_the_nearest_and_probabilities_agree():
    classifier = NeighborsClassifier(2).fit([[0.0], [1.0]], ["a", "b"])
    assert classifier.predict([[0.1], [0.9]]).tolist() == ["a", "b"]
    shares = classifier.predict_proba([[0.1], [0.9]])
    assert shares.argmax(axis=1).tolist() == [0, 1]
    assert np.allclose(shares, 0.5, rtol=1e-15, atol=0)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_the_graph_equals_scikit_learns(mode):
    ours = NeighborsTransformer(mode=mode).fit_transform(TRAIN)
    theirs = neighbors.KNeighborsTransformer(mode=mode).fit_transform(TRAIN)
    assert np.array_equal(ours.indices, theirs.indices)
    assert np.allclose(ours.data, theirs.data, atol=1e-5)


def test_the_graph_feeds_a_pipeline():
    last = neighbors.KNeighborsClassifier(metric="precomputed")
    pipeline = make_pipeline(NeighborsTransformer(metric="cosine"), last).fit(TRAIN, LABELS)
    direct = neighbors.KNeighborsClassifier(metric="cosine").fit(TRAIN, LABELS)
    assert np.array_equal(pipeline.predict(TEST), direct.predict(TEST))


def test_grid_search_reaches_the_algorithms_parameters():
    grid = {"n_neighbors": [1, 5], "build_params__rows": [6, 200]}
    search = GridSearchCV(NeighborsClassifier(algorithm=Prefix), grid, cv=3, error_score="raise")
    search.fit(pd.DataFrame(TRAIN), LABELS)
    assert search.best_estimator_.build_params == {"rows": 200}
    assert len(set(search.cv_results_["mean_test_score"])) == 4


def test_short_answers_are_completed():
    partial = NeighborsClassifier(algorithm=Prefix, query_params={"floor": 0}).fit(TRAIN, LABELS)
    expected = neighbors.NearestNeighbors().fit(TRAIN).kneighbors(TEST, return_distance=False)
    assert np.array_equal(partial.kneighbors(TEST, return_distance=False), expected)


@pytest.mark.parametrize("name", OWN)
def test_built_ins_pickle(name):
    fitted = NeighborsClassifier(algorithm=name).fit(TRAIN, LABELS)
    restored = pickle.loads(pickle.dumps(fitted))
    assert np.array_equal(restored.kneighbors(TEST), fitted.kneighbors(TEST))
    assert restored.score(X[200:], np.array(["b", "a", "c"])[Y[200:]]) > 0.6


@pytest.mark.parametrize("kind", [NeighborsClassifier, NeighborsTransformer])
def test_learned_weights_are_readable_and_give_the_distances(kind):
    fitted = kind(algorithm="weighted-knn").fit(TRAIN, LABELS)
    scales = np.sqrt(fitted.feature_weights_) / TRAIN.std(axis=0)
    expected = neighbors.NearestNeighbors().fit(TRAIN * scales).kneighbors(TEST * scales)
    assert np.ptp(scales) > 0
    distances, ids = fitted.kneighbors(TEST)
    assert np.array_equal(ids, expected[1])
    assert np.allclose(distances / distances.mean(), expected[0] / expected[0].mean(), atol=1e-4)
    assert not hasattr(kind().fit(TRAIN, LABELS), "feature_weights_")


@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 0},
        {"weights": "equal"},
        {"ties": "coin"},
        {"algorithm": "none"},
        {"build_params": {"nope": 1}},
        {"query_params": {"nope": 1}},
        {"metric": "ip", "weights": "distance"},
    ],
    ids=str,
)
def test_bad_parameters_fail_in_fit(options):
    with pytest.raises(annbench.InputError):
        NeighborsClassifier(**options).fit(TRAIN, LABELS)


def test_data_that_the_index_centres_keeps_its_neighbours():
    ours = NeighborsClassifier(algorithm=Prefix).fit(TRAIN + 1e9, LABELS)
    theirs = neighbors.NearestNeighbors().fit(TRAIN)
    for far, near in [(TEST + 1e9, TEST), (None, None)]:
        distances, ids = ours.kneighbors(far)
        np.testing.assert_array_equal(ids, theirs.kneighbors(near)[1])
        np.testing.assert_allclose(distances, theirs.kneighbors(near)[0], atol=1e-4)
