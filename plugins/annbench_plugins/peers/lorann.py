"""LoRANN: clusters scored by reduced-rank regression."""

from annbench import Algorithm, Grid, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.algorithm import Params
from annbench_plugins.peers.common import (
    Peer,
    cluster_count,
    probe_grid,
    too_few_rows,
    usable_clusters,
    widened,
)
from annbench_plugins.peers.preparation import for_metric, leading_dimensions, zero_padded

CLUSTERS_PER_ROOT = 2.0
LEAST_DIMENSIONS = 64


class Lorann(Peer):
    """LoRANN: a quantised low-rank model for each cluster, with the candidates re-ranked."""

    name = "lorann"
    requires = ("lorann",)
    repeatable = False  # it takes no seed

    def __init__(
        self,
        train: TrainingSet,
        clusters: int | None = None,
        bits: int = 4,
        rank: int = 32,
        variance: float = 0.92,
    ) -> None:
        import lorann

        # LoRANN re-ranks from this array, and does not copy it.
        self._vectors = zero_padded(for_metric(train.vectors, train.metric), LEAST_DIMENSIONS)
        self._rows = rows = len(self._vectors)
        self._threads = train.threads
        self._clusters = usable_clusters(clusters or cluster_count(rows, CLUSTERS_PER_ROOT), rows)
        self._index = lorann.LorannIndex(
            self._vectors,
            self._clusters,
            global_dim=leading_dimensions(self._vectors, variance),
            quantization_bits=bits,
            rank=rank,
            train_size=min(5, self._clusters),
            distance=lorann.L2 if train.metric == "euclidean" else lorann.IP,
        )
        self._index.build(n_threads=train.threads)

    def search(self, queries: Vectors, k: int, rerank: int = 100, probes: int = 32) -> Ids:
        if queries.shape[1] < LEAST_DIMENSIONS:
            queries = zero_padded(queries, LEAST_DIMENSIONS)
        if k > self._rows:
            return widened(self.search(queries, self._rows, rerank, probes), k)
        if rerank < k or probes > self._clusters:
            rerank, probes = max(rerank, k), min(probes, self._clusters)
        # The compiled index itself, to make up for this method's own call.
        ids: Ids = self._index.index.search(queries, k, probes, rerank, False, self._threads)
        return ids

    @classmethod
    def build_grid_for(cls, problem: Problem) -> Grid:
        return {"clusters": (cluster_count(problem.rows, CLUSTERS_PER_ROOT),), "bits": (4,)}

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        clusters = build_params.get("clusters") or cluster_count(problem.rows, CLUSTERS_PER_ROOT)
        return probe_grid(problem, clusters, (2, 4, 8, 24, 100))

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        return too_few_rows(problem, 64)


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [Lorann]
