"""Qdrant's embedded engine."""

from typing import Any, cast

import numpy as np

from annbench import (
    Algorithm,
    Filter,
    Grid,
    Ids,
    InputError,
    Problem,
    TrainingSet,
    Vectors,
    hookimpl,
)
from annbench.plugin.protocol import Params
from annbench_plugins.databases.common import Embedded, Test, cells_of, fields_of, padded, tests_of
from annbench_plugins.peers.common import beam_widths

DISTANCES = {"euclidean": "Euclid", "cosine": "Cosine", "ip": "Dot"}
TYPES = {"text": "Keyword", "integer": "Integer", "float": "Float"}
BOUNDS = {"=": ("gte", "lte"), ">=": ("gte",), ">": ("gt",), "<=": ("lte",), "<": ("lt",)}
AT_ONCE = 1024


class Qdrant(Embedded):
    """Qdrant Edge: HNSW with indexes on the attributes, in this process."""

    name = "qdrant"
    requires = ("qdrant_edge",)
    _shard: Any = None

    def __init__(self, train: TrainingSet, m: int = 16, ef_construct: int = 100) -> None:
        import qdrant_edge

        super().__init__(train)
        edge = self._edge = cast(Any, qdrant_edge)
        config = edge.EdgeConfig(
            edge.EdgeVectorParams(
                train.vectors.shape[1], getattr(edge.Distance, DISTANCES[train.metric])
            ),
            hnsw_config=edge.HnswIndexConfig(
                m, ef_construct, 10_000, max_indexing_threads=train.threads
            ),
            optimizers=edge.EdgeOptimizersConfig(default_segment_number=1),
            max_search_threads=train.threads,
        )
        self._shard = edge.EdgeShard.create(str(self.folder), config)
        for field in self.fields.values():
            kind = getattr(edge.PayloadSchemaType, TYPES[field.kind])
            self._shard.update(edge.UpdateOperation.create_field_index(field.name, kind))
        self.insert(train, np.arange(len(train.vectors)))

    def search(self, queries: Vectors, k: int, hnsw_ef: int = 64) -> Ids:
        return self.search_filtered(queries, k, None, hnsw_ef)

    def search_filtered(
        self, queries: Vectors, k: int, filter: Filter | None, hnsw_ef: int = 64
    ) -> Ids:
        edge, answers = self._edge, []
        params = edge.SearchParams(hnsw_ef=max(hnsw_ef, k))
        for at, query in enumerate(queries.tolist()):
            tests = tests_of(filter, self.fields, at)
            wanted = edge.Filter(must=list(map(self._condition, tests))) if tests else None
            request = edge.QueryRequest(
                k, query=edge.Query.Nearest(query), filter=wanted, params=params
            )
            answers.append(
                [] if tests is None else [point.id for point in self._shard.query(request)]
            )
        return padded(answers, k)

    def insert(self, train: TrainingSet, rows: Ids) -> bool:
        if fields_of(train) != self.fields:
            return False
        names = [field.name for field in self.fields.values()]
        for part in np.array_split(rows, 1 + len(rows) // AT_ONCE):
            each = zip(
                part.tolist(), train.vectors[part].tolist(), *cells_of(train, part), strict=True
            )
            points = [
                self._edge.Point(row, vector, dict(zip(names, cells, strict=True)))
                for row, vector, *cells in each
            ]
            self._shard.update(self._edge.UpdateOperation.upsert_points(points))
        self._shard.optimize()
        return True

    def delete(self, train: TrainingSet, rows: Ids) -> bool:
        self._shard.update(self._edge.UpdateOperation.delete_points(rows.tolist()))
        self._shard.optimize()
        return True

    def close(self) -> None:
        shard, self._shard = self._shard, None
        if shard is not None:
            shard.close()
        super().close()

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        return {"hnsw_ef": beam_widths(problem)}

    def _condition(self, test: Test) -> Any:
        field, edge = test.field, self._edge
        if test.comparison == "=" and not isinstance(test.value, float):
            return edge.FieldCondition(field.name, match=edge.MatchValue(test.value))
        if field.kind == "text":
            raise InputError("Qdrant has no ranges of text")
        return edge.FieldCondition(
            field.name, range=edge.RangeFloat(**dict.fromkeys(BOUNDS[test.comparison], test.value))
        )


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [Qdrant]
