"""sparse_dot_topn: a sparse matrix product that keeps each row's largest values."""

from typing import Any

import numpy as np

from annbench import Algorithm, Ids, Problem, TrainingSet, hookimpl
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import Peer


class SparseDotTopn(Peer):
    """sparse_dot_topn: exact among the rows whose product with the query is positive."""

    name = "sparse-dot-topn"
    requires = ("sparse_dot_topn",)
    metrics, vector_types = ("cosine", "ip"), ("sparse",)
    thread_safe = True
    reentrant = True

    def __init__(self, train: TrainingSet) -> None:
        from scipy.sparse import csr_matrix
        from sklearn.preprocessing import normalize
        from sparse_dot_topn import sp_matmul_topn

        rows = csr_matrix(train.vectors, copy=True)
        self._columns = (
            normalize(rows, copy=False) if train.metric == "cosine" else rows
        ).T.tocsr()
        self._multiply, self._matrix, self._threads = sp_matmul_topn, csr_matrix, train.threads

    def search(self, queries: Any, k: int) -> Ids:
        own = self._matrix(queries, copy=True)
        found = self._multiply(
            own, self._columns, k, threshold=0.0, sort=True, n_threads=self._threads
        )
        ids = np.full((len(queries), k), -1, np.int32)
        ids[np.arange(k) < np.diff(found.indptr)[:, None]] = found.indices[: found.indptr[-1]]
        return ids

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        base = (
            "normalize(csr_matrix(vectors, copy=True))"
            if problem.metric == "cosine"
            else "csr_matrix(vectors)"
        )
        return f"""
from scipy.sparse import csr_matrix
from sklearn.preprocessing import normalize
from sparse_dot_topn import sp_matmul_topn
columns = {base}.T.tocsr()
asked = csr_matrix(queries, copy=True)
found = sp_matmul_topn(asked, columns, {problem.k}, threshold=0.0, sort=True)
rows = [row.indices for row in found]
"""


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [SparseDotTopn]
