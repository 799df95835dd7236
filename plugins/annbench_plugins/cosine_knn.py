"""`cosine-knn`: exact search by cosine similarity."""

import annbench
from annbench_plugins.brute_force import BruteForce


class CosineKnn(BruteForce):
    """Exact top-k by cosine similarity, never holding the full similarity matrix."""

    name = "cosine-knn"
    metrics = ("cosine",)
    vector_types = tuple(kind for kind in BruteForce.vector_types if kind != "bits")
    groups = ("core",)


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [CosineKnn]
