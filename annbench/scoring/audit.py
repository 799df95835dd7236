"""A second opinion on the truth, in plain float64 NumPy that shares no code with the kernels."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from annbench._util.arrays import Ids, Readable, is_sparse
from annbench.datasets.metrics import Metric
from annbench.scoring.eligibility import ALL, Eligible

AUDITED_QUERIES = 32
BLOCK_VALUES = 1 << 17
"""A block of rows this large stays in the processor's cache as float64."""


def audit(train: Readable, test: Any, truth: Ids, metric: Metric, eligible: Eligible = ALL) -> bool:
    """Whether, for a sample of queries, no eligible row left out is nearer than one in `truth`.

    The sample is not seeded, so that what one audit misses, a later one may catch.
    """
    count = min(AUDITED_QUERIES, len(test))
    sample = np.random.default_rng().choice(len(test), count, replace=False)
    claimed, eligible = truth[sample], eligible.of_queries(sample)
    if (eligible.holds(claimed) != (claimed >= 0)).any():
        return False
    rivals = _sparse_rivals if is_sparse(train) else _dense_rivals
    for query, rows in rivals(train, test[sample], claimed, metric):
        rows = rows[~np.isin(rows, claimed[query])]
        if len(rows) and eligible.of_queries([query]).holds(rows[None]).any():
            return False
    return True


def _dense_rivals(
    train: Readable, test: Any, claimed: Ids, metric: Metric
) -> Iterator[tuple[int, Ids]]:
    """Queries with the rows that are nearer than their farthest claimed one."""
    queries, places = metric.prepared(test), np.maximum(claimed, 0)
    distances = np.array(
        [
            metric.distances(metric.prepared(train[ids]), query)
            for query, ids in zip(queries, places, strict=True)
        ]
    )
    farthest, last = distances.max(axis=1), places[np.arange(len(test)), distances.argmax(axis=1)]
    limits = np.where(
        claimed.min(axis=1) < 0, np.inf, farthest - metric.rounding(train[last], test, farthest)
    )
    step = max(BLOCK_VALUES // max(queries.shape[1], len(test)), 256)
    found: list[list[Ids]] = [[] for _ in queries]
    for start in range(0, len(train), step):
        block = metric.prepared(train[start : start + step])
        suspects = metric.lower_bounds(block, queries) < limits[:, None]
        for query in np.flatnonzero(suspects.any(axis=1)):
            rows = np.flatnonzero(suspects[query])
            if limits[query] < np.inf:
                rows = rows[metric.distances(block[rows], queries[query]) < limits[query]]
            found[query].append(start + rows)
    yield from ((query, np.concatenate(own)) for query, own in enumerate(found) if own)


def _sparse_rivals(
    train: Any, test: Any, claimed: Ids, metric: Metric
) -> Iterator[tuple[int, Ids]]:
    rows, queries = (
        (each != 0 if metric.needs else each).astype(np.float64) for each in (train, test)
    )
    squares, own_squares = ((each * each).sum(axis=1) for each in (rows, queries))
    all_products = (rows @ queries.T).T.tocsr()
    for query, ids in enumerate(claimed):
        [products], own = all_products[query : query + 1].toarray(), own_squares[query]
        # Products cancel, so a rival must be nearer even if its product is a little less.
        error = 1e-11 * (squares + own if metric.ignores_shift else np.sqrt(squares * own))
        limit = metric.from_products((products + error)[ids], squares[ids], own).max()
        nearer = metric.from_products(products - error, squares, own) < limit
        yield query, np.flatnonzero(nearer | (ids.min() < 0))
