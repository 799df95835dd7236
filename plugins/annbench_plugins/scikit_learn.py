"""scikit-learn's own neighbour search, unchanged: the baseline."""

import annbench


class ScikitLearn(annbench.Algorithm):
    """Exact search by scikit-learn's NearestNeighbors: the baseline."""

    name = "sklearn"
    exact = True
    metrics = ("euclidean", "cosine", "manhattan")
    vector_types = ("float32", "sparse")
    thread_safe = True
    reentrant = True
    requires = ("sklearn",)
    groups = ("core",)

    def __init__(self, train: annbench.TrainingSet, algorithm: str = "auto") -> None:
        from sklearn.neighbors import NearestNeighbors

        self._index = NearestNeighbors(
            algorithm=algorithm, metric=train.metric, n_jobs=train.threads
        ).fit(train.vectors)

    def search(self, queries: annbench.Vectors, k: int) -> annbench.Ids:
        ids: annbench.Ids = self._index.kneighbors(queries, k, return_distance=False)
        return ids


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [ScikitLearn]
