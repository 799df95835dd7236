"""The exact neighbours: from the data's file, the cache or the exact kernel, always audited."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from annbench._util.arrays import Ids, Readable, Vectors, is_sparse
from annbench._util.cache_entries import read_entry, write_entry
from annbench.datasets.metrics import Metric
from annbench.errors import InputError
from annbench.kernels import kernel_version
from annbench.scoring.answers import distinct, merged
from annbench.scoring.audit import audit
from annbench.scoring.distances import true_distances
from annbench.scoring.eligibility import Eligible
from annbench.scoring.hashing import content_hash
from annbench.scoring.recall import hit_radius

AFFORDABLE_WORK = 2e12
"""Rows x queries x dimensions that exact search does in well under a minute."""
SEARCHED_VALUES = 2**26
"""Rows that are narrow or stay in their file are searched this many values at a time."""
_DISAGREEMENT = "exact search disagrees with plain float64 NumPy; please report this"


@dataclass(frozen=True)
class Truth:
    ids: Ids
    origin: str
    """Where it came from, in words."""


def find_truth(
    train: Readable,
    test: Vectors,
    metric: Metric,
    k: int,
    claimed: Ids | None = None,
    threads: int = 1,
) -> Truth:
    """The k nearest rows of `train` for each row of `test`, nearest first.

    A sample cannot vouch for every row of the truth that a file `claimed`. So where exact
    search is affordable, all of it is held against that.
    """
    if k > len(train):
        raise InputError(f"k is {k}, but there are only {len(train)} training rows")
    if claimed is None:
        return _exact(train, test, metric, k, threads)
    if flaw := _flaw(claimed, len(test), k, len(train)):
        exact = _exact(train, test, metric, k, threads)
        return Truth(exact.ids, f"{exact.origin}; the file's own {flaw}")
    claimed = claimed[:, :k].astype(np.int32)
    distances = true_distances(train, test, claimed, metric, threads)
    if math.prod(train.shape) * len(test) > AFFORDABLE_WORK and audit(train, test, claimed, metric):
        ordered = np.take_along_axis(claimed, distances.argsort(axis=1, kind="stable"), axis=1)
        return Truth(ordered, "from the file, audited on a sample")
    exact = _exact(train, test, metric, k, threads)
    wrong = (distances.max(axis=1) > hit_radius(train, test, exact.ids, metric, threads)).sum()
    return Truth(exact.ids, f"{exact.origin}; the file's own {_finding(int(wrong), len(test))}")


def find_eligible_truth(
    train: Any,
    test: Vectors,
    metric: Metric,
    k: int,
    eligible: Eligible,
    threads: int = 1,
    claimed: Ids | None = None,
) -> Truth:
    """Among the eligible rows alone. Where there are fewer than k, -1 follows them.

    The truth that a file `claimed` for the same filter is held against it.
    """
    from annbench.kernels import ExactIndex  # loads Numba

    rows = np.arange(len(train), dtype=np.int32)
    rows, attributes = rows if eligible.live is None else rows[eligible.live], eligible.attributes
    index = ExactIndex(train[:] if eligible.live is None else train[rows], metric.name, threads)
    if attributes and eligible.filter:
        attributes = attributes if eligible.live is None else attributes.take(rows)
        found = index.search_filtered(test, k, attributes, eligible.filter)
    else:
        found = index.search(test, k)
    if not audit(train, test, ids := np.append(rows, np.int32(-1))[found], metric, eligible):
        raise RuntimeError(_DISAGREEMENT)
    origin = "computed among the eligible rows"
    if claimed is None or eligible.live is not None:
        return Truth(ids, origin)
    if claimed.shape[1] < k:
        return Truth(ids, f"{origin}; the file's own {_flaw(claimed, len(test), k, len(train))}")
    claimed = distinct(claimed[:, :k].astype(np.int32))
    distances = true_distances(train, test, claimed, metric, threads)
    radius = hit_radius(train, test, ids, metric, threads)
    hits = (eligible.holds(claimed) & (distances <= radius[:, None])).sum(axis=1)
    wrong = (hits < (ids >= 0).sum(axis=1)).sum()
    return Truth(ids, f"{origin}; the file's own {_finding(int(wrong), len(test))}")


def _finding(wrong: int, queries: int) -> str:
    return f"is wrong for {wrong:,} of {queries:,} queries" if wrong else "agrees"


def _flaw(claimed: Ids, queries: int, k: int, rows: int) -> str | None:
    if claimed.ndim != 2 or len(claimed) != queries:
        return "is for other queries"
    if claimed.shape[1] < k:
        return f"is too short, with {claimed.shape[1]} neighbours"
    if claimed[:, :k].min() < 0 or claimed[:, :k].max() >= rows:
        return "names rows that are not in the training set"
    if distinct(claimed[:, :k].astype(np.int32)).min() < 0:
        return "repeats rows"
    return None


def _exact(train: Readable, test: Vectors, metric: Metric, k: int, threads: int) -> Truth:
    name = f"{content_hash(train, test)}-{metric}-{k}-{kernel_version()}"
    if cached := read_entry("truth", name):
        ids = np.frombuffer(cached, dtype="<i4").reshape(len(test), k).copy()
        if audit(train, test, ids, metric):
            return Truth(ids, "from the cache")
    ids = np.asarray(_search(train, test, metric, k, threads), dtype="<i4")
    if not audit(train, test, ids, metric):
        raise RuntimeError(_DISAGREEMENT)
    write_entry("truth", name, ids.tobytes())
    return Truth(ids, "computed")


def _search(train: Readable, test: Vectors, metric: Metric, k: int, threads: int) -> Ids:
    from annbench.kernels import ExactIndex  # loads Numba

    whole = is_sparse(train) or (isinstance(train, np.ndarray) and train.itemsize >= 4)
    step = len(train) if whole else SEARCHED_VALUES // train.shape[1]
    nearest = np.empty((len(test), 0), np.int32), np.empty((len(test), 0))
    for start in range(0, len(train), step):
        rows = train[start : start + step]
        ids = ExactIndex(rows, metric.name, threads).search(test, min(k, len(rows)))
        found = ids, true_distances(rows, test, ids, metric, threads)
        nearest = merged([nearest, found], [0, start], k)  # type: ignore[assignment]
    return nearest[0]
