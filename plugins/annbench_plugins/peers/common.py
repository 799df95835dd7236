"""What the adapters share: their group, the sizes in their grids and the shape of an answer."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from annbench import Algorithm, Filter, Grid, Ids, InputError, Problem
from annbench.plugin.attributes import Attributes
from annbench.plugin.protocol import Params

FILE = "index"
"""The name under which a library saves its index."""


class Peer(Algorithm):
    """An adapter for a library of the `peers` extra."""

    groups = ("peers",)
    metrics: ClassVar[Sequence[str]] = ("euclidean", "cosine", "ip")


class GraphPeer(Peer):
    """A graph whose effort knob is the width of the search's beam."""

    beam = "ef"
    """What the library calls that."""

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        return {cls.beam: beam_widths(problem)}


def by_filter(
    attributes: Attributes, filter: Filter, queries: Any, k: int, search: Callable[[Any, Ids], Ids]
) -> Ids:
    """Call `search` with the queries that share each filter, and the rows that pass it."""
    ids = np.full((len(queries), k), -1, np.int64)
    for members, rows in attributes.groups(filter, len(ids)):
        if len(rows):
            ids[members] = search(queries[members], rows)
    return ids


def mask_of(rows: Ids, count: int) -> NDArray[np.bool_]:
    mask = np.zeros(count, bool)
    mask[rows] = True
    return mask


def base_line(problem: Problem) -> str:
    """For `own_calls`: what `for_metric` does."""
    lengths = " / (vectors**2).sum(axis=1, keepdims=True) ** 0.5" * (problem.metric == "cosine")
    return f"base = vectors{lengths}"


def padding_line(problem: Problem, least: int, rows: str) -> str:
    """For `own_calls`: what `zero_padded` does."""
    if (spare := least - problem.dimensions) <= 0:
        return f"base, asked = {rows}, queries"
    return (
        "import numpy\nbase, asked = (numpy.pad(each, ((0, 0), (0, "
        f"{spare}))) for each in ({rows}, queries))"
    )


def doublings(first: int, last: int) -> tuple[int, ...]:
    """Efforts from `first`, each twice the one before, ending at `last`."""
    steps = max(0, math.ceil(math.log2(last / first)))
    return (*(first << step for step in range(steps)), last)


def beam_widths(problem: Problem) -> tuple[int, ...]:
    """The efforts of a graph search. Every library raises a width below k to k."""
    return doublings(problem.k, max(problem.k, min(problem.rows, max(4096, 64 * problem.k))))


def cluster_count(rows: int, per_root: float) -> int:
    """The power of two nearest to `per_root` times the root of the row count."""
    return usable_clusters(1 << round(math.log2(per_root * math.sqrt(rows))), rows)


def usable_clusters(clusters: int, rows: int) -> int:
    """No more clusters than k-means can train, which takes about 40 rows for each."""
    return max(1, min(clusters, rows // 40))


def candidate_counts(problem: Problem, factors: tuple[int, ...]) -> tuple[int, ...]:
    """How many candidates to re-rank: `factors` times k at k = 10.

    The surplus over k that a given recall needs grows more slowly than k.
    """
    unit = math.sqrt(10 * problem.k)
    counts = {min(problem.rows, problem.k + round((factor - 1) * unit)) for factor in factors}
    return tuple(sorted(counts))


def probe_counts(problem: Problem, clusters: int) -> tuple[int, ...]:
    """The efforts of an index that scans some of its clusters."""
    if clusters != (last := usable_clusters(clusters, problem.rows)):
        raise InputError(f"{problem.rows:,} rows can train 1 to {last:,} clusters, not {clusters}")
    return doublings(min(2, last), last)


def too_few_rows(problem: Problem, least: int) -> str | None:
    """The skip reason of a library that cannot index tiny data."""
    return f"needs at least {least} training rows" if problem.rows < least else None


def widened(ids: NDArray[Any], k: int) -> Ids:
    """Signed ids in k columns, for a library that must not be asked for more than it holds."""
    if ids.shape[1] == k and ids.dtype.kind == "i":
        return ids
    padded = np.full((len(ids), k), -1, np.int64)
    padded[:, : ids.shape[1]] = ids
    return padded
