"""LanceDB, embedded."""

from datetime import timedelta
from typing import Any

import numpy as np

from annbench import Algorithm, Filter, Grid, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.plugin.protocol import Params
from annbench_plugins.databases.common import Embedded, Test, cells_of, fields_of, padded, tests_of
from annbench_plugins.peers.common import beam_widths

METRICS: dict[str, Any] = {"euclidean": "l2", "cosine": "cosine", "ip": "dot"}
FEWEST_FOR_INDEX = 256
REFINE_FACTOR = 2


class LanceDb(Embedded):
    """LanceDB: HNSW over 8-bit codes, with the candidates re-ranked."""

    name = "lancedb"
    requires = ("lancedb",)

    def __init__(self, train: TrainingSet, m: int = 20, ef_construction: int = 128) -> None:
        import lancedb
        from lancedb.index import BTree, HnswSq, LabelList

        super().__init__(train)
        self._metric = METRICS[train.metric]
        rows = self._arrow(train, np.arange(len(train.vectors)))
        self._table: Any = lancedb.connect(self.folder).create_table("items", rows)
        if len(rows) >= FEWEST_FOR_INDEX:
            self._table.create_index(
                "vector", config=HnswSq(self._metric, m=m, ef_construction=ef_construction)
            )
        for field in self.fields.values():
            self._table.create_index(field.name, config=LabelList() if field.tags else BTree())

    def search(self, queries: Vectors, k: int, ef: int = 64) -> Ids:
        return self.search_filtered(queries, k, None, ef)

    def search_filtered(self, queries: Vectors, k: int, filter: Filter | None, ef: int = 64) -> Ids:
        answers = []
        for at, query in enumerate(queries):
            tests = tests_of(filter, self.fields, at)
            asked = self._table.search(query, "vector").distance_type(self._metric).limit(k)
            asked = (
                asked.ef(max(ef, REFINE_FACTOR * k))
                .refine_factor(REFINE_FACTOR)
                .select(["id", "_distance"])
            )
            asked = asked.where(" AND ".join(map(_sql, tests)), prefilter=True) if tests else asked
            answers.append([] if tests is None else asked.to_arrow()["id"].to_pylist())
        return padded(answers, k)

    def insert(self, train: TrainingSet, rows: Ids) -> bool:
        if fields_of(train) != self.fields:
            return False
        self._table.add(self._arrow(train, rows))
        self._table.optimize(cleanup_older_than=timedelta(0))
        return True

    def delete(self, train: TrainingSet, rows: Ids) -> bool:
        self._table.delete(f"id IN ({', '.join(map(str, rows.tolist()))})")
        return True

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        return {"ef": beam_widths(problem)[1:] or (problem.k,)}

    def _arrow(self, train: TrainingSet, rows: Ids) -> Any:
        import pyarrow as pa

        types = {"text": pa.string(), "integer": pa.int64(), "float": pa.float64()}
        vectors = pa.FixedSizeListArray.from_arrays(
            train.vectors[rows].ravel(), train.vectors.shape[1]
        )
        columns = {
            field.name: pa.array(
                cells, pa.list_(types[field.kind]) if field.tags else types[field.kind]
            )
            for field, cells in zip(self.fields.values(), cells_of(train, rows), strict=True)
        }
        return pa.table({"id": rows.astype(np.int64), "vector": vectors, **columns})


def _sql(test: Test) -> str:
    """LanceDB takes no parameters, so a quote in a text is doubled."""
    value = (
        "'{}'".format(test.value.replace("'", "''"))
        if isinstance(test.value, str)
        else repr(test.value)
    )
    if test.field.tags:
        return f"array_has_all({test.field.name}, [{value}])"
    return f"{test.field.name} {test.comparison} {value}"


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [LanceDb]
