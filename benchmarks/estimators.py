"""What the Python API costs: the classifier against scikit-learn's, and `Index.search` against
the bare algorithm. Exits with 1 if a target is missed.

    python benchmarks/estimators.py [--threads N] [--only classifier|calls]
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

import annbench
from annbench.estimators import NeighborsClassifier

LEAST_SPEED_UP = 5
MOST_OVERHEAD = 0.10
ROUNDS = 9
CALLS: list[tuple[str, dict[str, Any]]] = [
    ("brute-force", {}),
    ("kd-forest", {"checks": 256}),
    ("kmeans-tree", {"checks": 256}),
    ("graph", {"beam": 10}),
]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def classifier(data: annbench.Dataset, threads: int) -> bool:
    """Fit and predict on all of MNIST; both classifiers get the same float32 arrays."""
    assert data.train_labels is not None
    labels = data.train_labels
    ours = NeighborsClassifier(ties="lowest-label", n_jobs=threads)
    search = GridSearchCV(ours, {"n_neighbors": [1, 3, 5]}, cv=3)  # also loads the kernels
    search.fit(data.train[:6000], labels[:6000])
    print(f"GridSearchCV on 6,000 rows: {search.best_params_}, {search.best_score_:.4f}")

    def fit_and_predict(estimator: Any) -> Any:
        return estimator.fit(data.train, labels).predict(data.test)

    seconds = []
    for estimator in (ours, KNeighborsClassifier(n_jobs=threads)):
        elapsed, predicted = timed(partial(fit_and_predict, estimator))
        accuracy = np.mean(predicted == data.test_labels)
        print(f"{type(estimator).__name__:21} {elapsed:6.2f} s, accuracy {accuracy:.4f}")
        seconds.append(elapsed)
    print(f"Speed-up on {threads} thread(s): {seconds[1] / seconds[0]:.1f}x")
    return seconds[1] >= LEAST_SPEED_UP * seconds[0]


def calls(data: annbench.Dataset, threads: int) -> bool:
    """The two take turns on the same index and queries, so that drift falls on both."""
    queries = data.test[:500]
    overheads = []
    for name, params in CALLS:
        index = annbench.build(name, data.train, threads=threads)
        few = queries[:50] if name == "brute-force" else queries
        for mode, batches in (("batch", [queries]), ("one query", list(few[:, None]))):
            rounds = [
                [_per_query(searcher, batches, params) for searcher in (index.algorithm, index)]
                for _ in range(ROUNDS)
            ]
            overheads.append(median(wrapped / bare - 1 for bare, wrapped in rounds))
            bare = median(bare for bare, _ in rounds)
            print(f"{name:12} {mode:9} {bare * 1e6:8.1f} us a query; API {overheads[-1]:+.1%}")
    return max(overheads) <= MOST_OVERHEAD


def _per_query(searcher: Any, batches: list[annbench.Vectors], params: dict[str, Any]) -> float:
    seconds, answers = timed(lambda: [searcher.search(batch, 10, **params) for batch in batches])
    return seconds / sum(map(len, answers))


def main() -> None:
    parts = {"classifier": classifier, "calls": calls}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    mnist = annbench.load("mnist")
    with threadpool_limits(arguments.threads):
        chosen = [arguments.only] if arguments.only else parts
        met = [parts[name](mnist, arguments.threads) for name in chosen]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
