"""faiss's inverted file of 4-bit product codes, with re-ranking."""

from annbench import Algorithm, Grid, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.algorithm import Params
from annbench_plugins.peers.common import cluster_count, probe_grid, too_few_rows, usable_clusters
from annbench_plugins.peers.faiss_base import FaissPeer
from annbench_plugins.peers.preparation import (
    fits_16_bits,
    for_inner_product,
    leading_dimensions,
    sample,
)

CLUSTERS_PER_ROOT = 2.5
TRAINING_ROWS_PER_CLUSTER = 64


class FaissIvfPq(FaissPeer):
    """faiss: IVF-PQ fast scan, after PCA where that pays, with the candidates re-ranked."""

    name = "faiss-ivfpq"

    def __init__(
        self, train: TrainingSet, clusters: int | None = None, variance: float = 0.92
    ) -> None:
        vectors = for_inner_product(train)
        rows = len(vectors)
        clusters = usable_clusters(clusters or cluster_count(rows, CLUSTERS_PER_ROOT), rows)
        # faiss's PCA centres the data, which keeps Euclidean distances but not inner products.
        kept = leading_dimensions(vectors, variance) if train.metric == "euclidean" else None
        super().__init__(train, _describe(vectors, clusters, kept))
        self._lists = self._faiss.downcast_index(self._faiss.extract_index_ivf(self._index))
        self._lists.cp.seed = self._lists.pq.cp.seed = train.seed % 2**31
        self._lists.cp.min_points_per_centroid = self._lists.pq.cp.min_points_per_centroid = 1
        training_rows = max(TRAINING_ROWS_PER_CLUSTER * clusters, 10_000)
        self._index.train(sample(vectors, training_rows, train.seed))
        self._index.add(vectors)

    def search(self, queries: Vectors, k: int, rerank: int = 100, probes: int = 32) -> Ids:
        self._lists.nprobe = probes
        self._index.k_factor = (max(rerank, k) + 0.5) / k  # faiss rounds k_factor * k down
        return self._search(queries, k)

    @classmethod
    def build_grid_for(cls, problem: Problem) -> Grid:
        return {"clusters": (cluster_count(problem.rows, CLUSTERS_PER_ROOT),)}

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        clusters = build_params.get("clusters") or cluster_count(problem.rows, CLUSTERS_PER_ROOT)
        return probe_grid(problem, clusters, (2, 4, 8, 20))

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        return too_few_rows(problem, 16)  # one for each value of a 4-bit code


def _describe(vectors: Vectors, clusters: int, kept: int | None) -> str:
    """The factory string. A code covers two dimensions, or one if there are few or an odd count."""
    dimensions = vectors.shape[1]
    codes = kept or (dimensions if dimensions % 2 or dimensions <= 64 else dimensions // 2)
    projection = f"PCAR{kept}," if kept else ""
    refinement = "Refine(SQfp16)" if fits_16_bits(vectors) else "RFlat"
    return f"{projection}IVF{clusters},PQ{codes}x4fs,{refinement}"


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [FaissIvfPq]
