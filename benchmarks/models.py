"""Time a grid of k-NN models against GridSearchCV: python benchmarks/models.py

8 values of k x 2 metrics x 2 votes x 5 folds, on one thread. On MNIST, scikit-learn is timed on one
fold of one cell for each metric, with a tenth of its queries, and that is multiplied up.
"""

import subprocess
import sys
import tempfile
from functools import partial
from timeit import timeit

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

import annbench

METRICS, CELLS = ("euclidean", "cosine"), 8 * 2 * 5
GRID = f"--folds 5 -k 1,3,5,7,9,11,15,21 --metric {','.join(METRICS)} --vote uniform,distance"


def ours(name):
    with tempfile.TemporaryDirectory() as out:
        words = f"-m annbench run --algos brute-force --dataset {name} {GRID} --out {out}".split()
        run = partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)
        return timeit(run, number=1)


def scikit_learn():
    data, seconds = annbench.load("mnist"), 0
    rows, labels = np.vstack([data.train, data.test]), np.r_[data.train_labels, data.test_labels]
    rows, fold = rows.astype(np.float32), len(rows) // 5
    for metric in METRICS:
        model = KNeighborsClassifier(9, metric=metric).fit(rows[fold:], labels[fold:])
        seconds += 10 * CELLS * timeit(partial(model.predict, rows[: fold // 10]), number=1)
    return seconds


if __name__ == "__main__":
    ours("wine")  # compiles
    print(f"wine: {ours('wine'):.1f} s")
    with threadpool_limits(1):
        own, theirs = ours("mnist"), scikit_learn()
    print(f"mnist: {own:.1f} s; scikit-learn, multiplied up: {theirs:,.0f} s; {theirs / own:.0f}x")
