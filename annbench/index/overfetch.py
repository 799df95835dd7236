"""Leaving rows out of the answer of an algorithm that cannot: ask for more, and drop what fails."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from annbench._util.arrays import Ids, read_only
from annbench.datasets.rows import Array
from annbench.index.rows import Rows
from annbench.plugin.filters import Filter
from annbench.plugin.protocol import MetricName, Problem
from annbench.scoring.answers import checked_ids

MOST_FETCHED = 4096
WIDENING = 4
_IDS_AT_ONCE = 2**21


def overfetch_grid(problem: Problem) -> tuple[int, ...]:
    most = math.ceil(min(problem.rows, max(MOST_FETCHED, problem.k)) / problem.k)
    return (*(WIDENING**step for step in range(16) if WIDENING**step < most), most)


def overfetched(
    search: Callable[[Any, int], Any],
    rows: Rows,
    metric: MetricName,
    factor: int | None,
    queries: Any,
    k: int,
    filter: Filter,
) -> Ids:
    """Without a `factor`, short answers are asked for again, and in the end found exactly."""
    attributes = rows.attributes
    assert attributes is not None
    out = np.full((len(queries), k), -1, np.int32)
    waiting = np.arange(len(queries))
    count = min(k * (factor or WIDENING), rows.count)
    while len(waiting):
        for part in in_parts(waiting, count):
            answer = search(read_only(queries[part]), count)
            found = checked_ids(answer, len(part), count, len(rows.vectors))
            out[part] = _first_passing(found, attributes.admits(filter[part], found), k)
        waiting = waiting[out[waiting, -1] < 0]
        if factor or count == rows.count or WIDENING * count > MOST_FETCHED:
            break
        count = min(WIDENING * count, rows.count)
    if len(waiting) and not factor:
        from annbench.kernels.distances import nearest_among  # loads Numba

        vectors = rows.vectors.array()
        for members, matching in attributes.groups(filter[waiting], len(waiting)):
            own = waiting[members]
            out[own] = nearest_among(vectors, matching, queries[own], k, metric)
    return out


def _first_passing(found: Ids, passes: Array, k: int) -> Ids:
    """Each query's first k that pass, followed by -1."""
    out = np.full((len(found), k), -1, np.int32)
    ranks = passes.cumsum(axis=1) - 1
    queries, places = np.nonzero(passes & (ranks < k))
    out[queries, ranks[queries, places]] = found[queries, places]
    return out


def in_parts(queries: Array, count: int) -> list[Array]:
    """So that `count` rows for each query of a part take little memory."""
    parts = min(1 + len(queries) * count // _IDS_AT_ONCE, len(queries))
    return np.array_split(queries, parts) if parts > 1 else [queries]
