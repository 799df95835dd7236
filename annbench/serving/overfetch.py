"""Filtering for an algorithm that has no filter of its own: ask for more, and drop what fails."""

from collections.abc import Callable
from typing import Any

import numpy as np

from annbench._util.arrays import Ids, read_only
from annbench.plugin.filters import Filter
from annbench.plugin.protocol import Problem, TrainingSet
from annbench.scoring.answers import checked_ids

MOST_FETCHED = 4096
_IDS_AT_ONCE = 2**21


def overfetch_grid(problem: Problem) -> tuple[int, ...]:
    most = -(-min(problem.rows, max(MOST_FETCHED, problem.k)) // problem.k)
    return (*(4**step for step in range(16) if 4**step < most), most)


def overfetched(
    search: Callable[[Any, int], Any],
    train: TrainingSet,
    live: int,
    factor: int | None,
    queries: Any,
    k: int,
    filter: Filter,
) -> Ids:
    """Without a `factor`, short answers are asked for again, and in the end found exactly."""
    assert train.attributes is not None
    out, waiting = np.full((len(queries), k), -1, np.int32), np.arange(len(queries))
    count = min(k * (factor or 4), live)
    while len(waiting):
        for part in np.array_split(waiting, 1 + len(waiting) * count // _IDS_AT_ONCE):
            found = checked_ids(
                search(read_only(queries[part]), count), len(part), count, len(train.vectors)
            )
            passes = train.attributes.admits(filter[part], found)
            ranks = passes.cumsum(axis=1) - 1
            askers, places = np.nonzero(passes & (ranks < k))
            out[part] = -1
            out[part[askers], ranks[askers, places]] = found[askers, places]
        waiting = waiting[out[waiting, -1] < 0]
        if factor or count == live or 4 * count > MOST_FETCHED:
            break
        count = min(4 * count, live)
    if len(waiting) and not factor:
        from annbench.kernels.distances import nearest_among  # loads Numba

        for members, rows in train.attributes.groups(filter[waiting], len(waiting)):
            out[waiting[members]] = nearest_among(
                train.vectors, rows, queries[waiting[members]], k, train.metric
            )
    return out
