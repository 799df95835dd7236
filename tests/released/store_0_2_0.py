"""Wrote the folder `0.2.0`, under that release. The tests take their inputs from here.

The run folder's pages and charts were then deleted, since they are derived.

python store_0_2_0.py FOLDER
"""

import lzma
import pickle
import sys
from pathlib import Path

import joblib
import numpy as np

import annbench

ROWS = 300
REMOVED = ["doc3", "doc4", "doc150"]
ALGORITHMS = ("brute-force", "kd-tree", "kd-forest", "kmeans-tree", "graph")


def vectors(count, seed):
    """Of the legacy generator, whose stream NumPy never changes."""
    return np.random.RandomState(seed).standard_normal((count, 16)).astype(np.float32)


def cells():
    numbers = np.arange(ROWS + 20)
    return {
        "tenant": [None if n % 17 == 0 else "abc"[n % 3] for n in numbers],
        "owner": 2**60 + numbers % 5,
        "price": (numbers % 40) / 4,
        "when": np.datetime64("2025-01-01T00:00:00", "us") + numbers * np.timedelta64(1, "h"),
        "tags": [set(("new", "red", "big")[: n % 4]) for n in numbers],
    }


def updated_index(algorithm):
    """With text ids and five attributes, after an insert and a delete."""
    rows = vectors(ROWS + 20, seed=0)
    ids = [f"doc{n}" for n in range(len(rows))]
    built = {name: column[:ROWS] for name, column in cells().items()}
    added = {name: column[ROWS:] for name, column in cells().items()}
    index = annbench.build(algorithm, rows[:ROWS], ids=ids[:ROWS], attributes=built)
    index.add(rows[ROWS:], ids=ids[ROWS:], attributes=added)
    index.remove(REMOVED)
    return index


def counts():
    """Bytes that are no packed bits, which that release took as sets under jaccard."""
    return np.random.RandomState(2).poisson(0.4, (100, 30)).astype(np.uint8)


def estimators():
    from annbench import estimators

    rows = vectors(ROWS, seed=0).astype(np.float64)
    classes = np.where(rows[:, 0] > 0, "up", "down")
    return {
        "classifier": estimators.KNeighborsClassifier(3).fit(rows, classes),
        "forest": estimators.NeighborsClassifier(algorithm="kd-forest").fit(rows, classes),
        "regressor": estimators.KNeighborsRegressor(algorithm="kd-tree").fit(rows, rows[:, 1]),
        "bits": estimators.NearestNeighbors(metric="hamming").fit(rows > 0),
        "sets": estimators.NearestNeighbors(metric="jaccard").fit(rows > 0),
    }


def main(folder):
    annbench.run(
        "digits",
        "brute-force,kmeans-tree",
        train_size=200,
        queries=12,
        k=3,
        filter="label",
        updates="churn",
        params={"kmeans-tree": {"spill": [False], "compact": [False], "checks": [32]}},
        out=folder / "run",
    )
    updated_index("kmeans-tree").save(folder / "kmeans-tree")
    annbench.build("kd-forest", vectors(ROWS, seed=0), leaf_size=16).save(folder / "kd-forest")
    annbench.build("brute-force", counts(), metric="jaccard").save(folder / "sets")

    indexes = {name: updated_index(name) for name in ALGORITHMS}
    (folder / "indexes.pickle.xz").write_bytes(lzma.compress(pickle.dumps(indexes)))
    bare = {name: annbench.build(name, vectors(ROWS, seed=0)).algorithm for name in ALGORITHMS}
    (folder / "algorithms.pickle.xz").write_bytes(lzma.compress(pickle.dumps(bare)))
    joblib.dump(estimators(), folder / "estimators.joblib", compress=("xz", 6))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
