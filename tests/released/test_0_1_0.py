"""Indexes that 0.1.0 pickled, with its answers. The file is never regenerated."""

import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest

import annbench

STORED = Path(__file__).with_name("indexes-0.1.0.pickle.xz")
NAMES = [
    "brute-force",
    "cosine-knn",
    "kd-tree",
    "kd-forest",
    "kmeans-tree",
    "graph",
    "weighted-knn",
    "centred",
]


@pytest.fixture(scope="module")
def stored():
    with annbench.old_pickles():
        return pickle.loads(lzma.decompress(STORED.read_bytes()))


@pytest.mark.parametrize("name", NAMES)
def test_it_opens_and_answers_as_it_did(stored, name):
    index, queries, answers = stored[name]
    effort = {"checks": 1000} if name in ("kd-forest", "kmeans-tree") else {}
    for copy in (index, pickle.loads(pickle.dumps(index))):
        assert (len(copy), copy.describe()["axes"]) == (150, 16)
        # Whole numbers tie, and may then come in another order.
        assert (np.sort(copy.search(queries, 5, **effort)) == np.sort(answers)).mean() > 0.95
