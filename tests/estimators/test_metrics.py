"""Under scikit-learn's names, scikit-learn's distances."""

import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import cross_val_score

import annbench
from annbench.estimators import KNeighborsClassifier, KNeighborsTransformer, NearestNeighbors

pytestmark = pytest.mark.filterwarnings("ignore:Data was converted to boolean")

RANDOM = np.random.default_rng(0)
REALS = RANDOM.normal(size=(150, 6))
WITH_ZEROS = REALS * (np.arange(150) % 9 > 0)[:, None]
ZERO_QUERIES = REALS * (np.arange(150) != 140)[:, None]
PLACES = RANDOM.uniform(-1, 1, (150, 2)) * [np.pi / 2, np.pi]
CATEGORIES = RANDOM.integers(0, 4, (150, 12)) * 7
CATEGORIES[-5:, 0] = 99  # a value that only the queries have
BITS = (RANDOM.random((150, 10)) < 0.2).astype(np.uint8)
CASES = {
    "euclidean": ("euclidean", REALS, 2),
    "manhattan": ("manhattan", REALS, 4),
    "sqeuclidean": ("sqeuclidean", REALS, 4),
    "sqeuclidean on a grid": ("sqeuclidean", CATEGORIES[:, :3] // 7, 2),
    "correlation": ("correlation", REALS, 0.3),
    "haversine": ("haversine", PLACES, 0.5),
    "places within metres": ("haversine", PLACES.round(0) / 3 + REALS[:, :2] / 1e7, 1e-7),
    "edges in many features": ("manhattan", CATEGORIES % 3 / 10, 1.2),
    "zero rows": ("cosine", WITH_ZEROS, 0.4),
    "a zero query": ("cosine", ZERO_QUERIES, 1.0),
    "sparse zero rows": ("cosine", csr_array(WITH_ZEROS), 0.4),
    "categories": ("hamming", CATEGORIES, 7 / 12),
    "zeros and ones": ("hamming", BITS, 0.3),
    "sets, some empty": ("jaccard", BITS, 2 / 3),
    "sets from counts": ("jaccard", BITS * np.uint8(200), 0.5),
}


@pytest.mark.parametrize("algorithm", ["auto", "brute-force"])
@pytest.mark.parametrize("case", CASES)
def test_distances_by_count_and_by_radius(case, algorithm):
    metric, data, radius = CASES[case]
    rows, queries = data[:120], data[120:]
    fitted = NearestNeighbors(metric=metric, algorithm=algorithm).fit(rows)
    ours = pickle.loads(pickle.dumps(fitted))
    theirs = neighbors.NearestNeighbors(metric=metric, algorithm="brute").fit(rows)
    assert ours.effective_metric_ == metric
    for asked in (queries, None):
        distances, ids = ours.kneighbors(asked)
        np.testing.assert_allclose(distances, theirs.kneighbors(asked)[0], atol=1e-10)
        every = pairwise_distances(rows if asked is None else asked, rows.copy(), metric=metric)
        np.testing.assert_allclose(distances, np.take_along_axis(every, ids, 1), atol=1e-10)
        found = ours.radius_neighbors(asked, radius, return_distance=False)
        wanted = theirs.radius_neighbors(asked, radius, return_distance=False)
        assert list(map(sorted, found)) == list(map(sorted, wanted))


def test_hamming_counts_features_and_not_bits():
    rows = [[0, 0, 0], [7, 0, 0], [1, 1, 0]]
    distances, ids = NearestNeighbors(metric="hamming").fit(rows).kneighbors([[0, 0, 0]], 3)
    assert (ids.tolist(), distances.tolist()) == ([[0, 1, 2]], [[0, 1 / 3, 2 / 3]])


@pytest.mark.parametrize("kind", [NearestNeighbors, KNeighborsTransformer])
@pytest.mark.parametrize("dimensions", [1, 2, 3])
@pytest.mark.parametrize("radius", [0.1, 0.3, 0.5])
def test_a_row_on_the_edge_is_decided_as_in_scikit_learn(kind, dimensions, radius):
    rows = np.round(0.1 * np.random.default_rng(0).integers(0, 9, (200, dimensions)), 1)
    found = kind().fit(rows).radius_neighbors(rows, radius, return_distance=False)
    theirs = neighbors.NearestNeighbors().fit(rows)
    wanted = theirs.radius_neighbors(rows, radius, return_distance=False)
    assert list(map(sorted, found)) == list(map(sorted, wanted))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_precomputed_distances_are_cut_both_ways_in_cross_validation(weights):
    labels = REALS[:, 0] > 0
    scores = [
        cross_val_score(kind(metric="precomputed", weights=weights), cdist(REALS, REALS), labels)
        for kind in (KNeighborsClassifier, neighbors.KNeighborsClassifier)
    ]
    np.testing.assert_array_equal(*scores)


@pytest.mark.parametrize(
    ("metric", "rows", "queries", "cause"),
    [
        ("correlation", REALS, np.ones((1, 6)), "constant"),
        ("haversine", REALS, REALS, "two columns"),
        ("hamming", BITS, 2 * BITS, "zeros and ones"),
        ("hamming", RANDOM.normal(size=(4000, 10)), None, "limit"),
        ("chebyshev", REALS, REALS, "unknown metric"),
    ],
)
def test_what_has_no_such_distance_is_refused(metric, rows, queries, cause):
    with pytest.raises(annbench.InputError, match=cause):
        NearestNeighbors(metric=metric).fit(rows).kneighbors(queries)
