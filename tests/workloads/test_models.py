"""Choosing k, the metric, the scaling and the vote, against scikit-learn."""

import numpy as np
import pytest
from sklearn import datasets, neighbors
from sklearn.cluster import DBSCAN, SpectralClustering
from sklearn.manifold import TSNE, Isomap
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import annbench
from annbench import estimators


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "diabetes"])
def test_each_cell_is_scikit_learns(name, tmp_path):
    grid = {"k": [1, 4, 15], "metric": ["euclidean", "manhattan"], "vote": ["uniform", "distance"]}
    grid |= {"scaling": ["raw", "standardized"], "folds": 5, "ties": "lowest-label"}
    found = annbench.run(name, "brute-force", out=tmp_path, progress=False, **grid)
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    numeric = name == "diabetes"
    kind = neighbors.KNeighborsRegressor if numeric else neighbors.KNeighborsClassifier
    assert len(found) == 24
    for row in found.itertuples():
        last = kind(row.k, metric=row.metric, weights=row.vote)
        model = make_pipeline(*[StandardScaler()] * row.standardized, last)
        expected = cross_val_score(model, X, y, cv=5).mean()
        assert (row.r2 if numeric else row.accuracy) == pytest.approx(expected, abs=1e-6), row


@pytest.mark.parametrize(
    ("name", "objective", "least"), [("wine", "accuracy", 0.9), ("diabetes", "r2", 0.3)]
)
def test_the_chosen_pipeline_runs(name, objective, least, tmp_path):
    chosen = annbench.tune(name, objective=objective, out=tmp_path, progress=False)
    exec(chosen.python, names := {})
    assert chosen.choice.standardized or name == "diabetes"
    assert chosen.confirmed_score > least < names["model"].score(names["vectors"], names["labels"])


def test_noise_confirms_nothing(tmp_path):
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(300, 5)), random.integers(2, size=300)
    options = {"objective": "accuracy", "out": tmp_path, "progress": False}
    assert annbench.tune(rows, labels=labels, **options).choice is None


POINTS = np.random.default_rng(0).normal(size=(120, 5)).astype(np.float32).astype(float)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "last",
    [
        TSNE(metric="precomputed", init="random", perplexity=5, max_iter=250, random_state=0),
        DBSCAN(1.2, metric="precomputed"),
        Isomap(n_neighbors=8, metric="precomputed"),
        SpectralClustering(3, affinity="precomputed_nearest_neighbors", random_state=0),
    ],
    ids=lambda last: type(last).__name__,
)
def test_the_transformer_feeds_scikit_learn(last):
    def result(module):
        make_pipeline(module.KNeighborsTransformer(n_neighbors=20), last).fit(POINTS)
        for name in ("kl_divergence_", "labels_", "dist_matrix_"):
            if hasattr(last, name):
                return getattr(last, name)
        raise AssertionError(last)

    np.testing.assert_allclose(
        result(estimators), result(neighbors), 0.2 if isinstance(last, TSNE) else 1e-4
    )


@pytest.mark.parametrize(
    "options", [{"p": 1}, {"weights": lambda d: 1 / (1 + d), "algorithm": "auto"}]
)
def test_a_change_of_import_is_enough(options):
    ours, theirs = (
        module.KNeighborsRegressor(metric="minkowski", **options).fit(POINTS[:90], POINTS[:90, :2])
        for module in (estimators, neighbors)
    )
    np.testing.assert_allclose(ours.predict(POINTS[90:]), theirs.predict(POINTS[90:]), atol=1e-5)
    assert (ours.kneighbors_graph() != theirs.kneighbors_graph()).nnz == 0


def test_radius_neighbors():
    ours, theirs = (
        module.NearestNeighbors(radius=2.5).fit(POINTS).radius_neighbors(sort_results=True)[1]
        for module in (estimators, neighbors)
    )
    assert [each.tolist() for each in ours] == [each.tolist() for each in theirs]
