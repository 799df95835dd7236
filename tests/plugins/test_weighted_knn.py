"""The two rules of `weighted-knn`, against published values and a plain transcription."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import StratifiedKFold

import annbench
from annbench_plugins.weight_rules import gradient_weights, logistic_weights


def make_data(features, informative, seed):
    vectors, labels = make_classification(
        750, features, n_informative=informative, n_redundant=0, random_state=seed
    )
    return vectors.astype(np.float32), labels.astype(np.int32)


def accuracy(name, vectors, labels, **params):
    scores = []
    for train, test in StratifiedKFold(5).split(vectors, labels):
        ids = annbench.build(name, vectors[train], labels[train], **params).search(vectors[test], 5)
        scores.append(np.mean((labels[train][ids].mean(axis=1) > 0.5) == labels[test]))
    return np.mean(scores)


def test_the_original_experiment():
    data = make_data(5, 2, 42)
    assert accuracy("brute-force", *data) == pytest.approx(0.933333, abs=1e-6)
    assert accuracy("weighted-knn", *data, rule="logistic") == pytest.approx(0.930667, abs=1e-6)


def test_the_gradient_rule_sees_through_noisy_features():
    sets = [make_data(50, 4, seed) for seed in range(3)]
    plain = [accuracy("brute-force", *data) for data in sets]
    assert plain == pytest.approx([0.737, 0.760, 0.672], abs=5e-4)
    assert np.mean([accuracy("weighted-knn", *data) for data in sets]) >= 0.89


def test_two_classes_give_the_original_update():
    vectors, labels = (part[:120] for part in make_data(6, 3, 0))
    weights = np.ones(6)
    for _ in range(4):
        table = ((vectors[:, None] - vectors) ** 2) @ weights
        p = labels[np.argsort(table)[:, :5]].mean(axis=1)
        weights = np.maximum(0, weights - 0.01 * ((p - labels) * p * (1 - p)) @ vectors)
    np.testing.assert_allclose(logistic_weights(vectors, labels, 0.01, 4, 5, 0), weights, rtol=1e-6)


def test_the_gradient_rule_ignores_units():
    vectors, labels = make_data(6, 3, 0)
    units = np.float32([1, 1024, 1 / 1024, 4, 1, 2**20])
    plain, scaled = (gradient_weights(v, labels, 0.06, 20, 0) for v in (vectors, vectors * units))
    np.testing.assert_allclose(scaled * units**2, plain, rtol=1e-3)


@pytest.mark.parametrize("spoil", ["one cell", "log-normal"])
def test_the_gradient_rule_withstands_long_tails(spoil):
    clean = np.random.default_rng(0).normal(size=(5000, 10))
    labels = (clean[:, 0] + clean[:, 1] > 0).astype(int)
    spoilt = np.exp(clean) if spoil == "log-normal" else clean.copy()
    spoilt[4321, 0] = 999
    found = accuracy("weighted-knn", spoilt, labels)
    assert found >= accuracy("weighted-knn", clean, labels) - 0.02
    assert found >= accuracy("brute-force", spoilt, labels)
