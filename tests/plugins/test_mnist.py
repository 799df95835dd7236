"""Exact search on all of MNIST reproduces the known accuracies."""

import pytest

import annbench
from annbench.scoring.voting import vote


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("brute-force", [0.9693, 0.9688, 0.9683, 0.9665]),
        ("cosine-knn", [0.9737, 0.9730, 0.9724, 0.9708]),
    ],
)
def test_known_accuracies(name, wanted):
    data = annbench.load("mnist")
    ids = annbench.build(name, data.train).search(data.test, 10)
    found = [
        (vote(ids[:, :k], data.train_labels, ties) == data.test_labels).mean()
        for k in (5, 10)
        for ties in ("nearest", "lowest-label")
    ]
    assert found == pytest.approx(wanted, abs=2e-4)
