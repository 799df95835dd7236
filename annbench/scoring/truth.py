"""The exact neighbours: from the data's file, the cache or the exact kernel, always audited."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from annbench.algorithm import Metric
from annbench.arrays import Ids, Vectors
from annbench.atomic import write_atomically
from annbench.cache import cache_folder
from annbench.errors import InputError
from annbench.scoring.audit import audit
from annbench.scoring.hashing import content_hash
from annbench.scoring.recall import distinct, hit_radius


@dataclass(frozen=True)
class Truth:
    ids: Ids
    origin: str
    """Where it came from, in words."""


def find_truth(
    train: Vectors,
    test: Vectors,
    metric: Metric,
    k: int,
    claimed: Ids | None = None,
    threads: int = 1,
) -> Truth:
    """The k nearest rows of `train` for each row of `test`.

    A sample cannot vouch for every row of the truth that a file `claimed`, and one wrong row
    would bend every recall. So all of it is audited, against exact search.
    """
    if k > len(train):
        raise InputError(f"k is {k}, but there are only {len(train)} training rows")
    path = cache_folder("truth") / f"{content_hash(train, test)}-{metric}-{k}.truth"
    ids, origin = _read_cached(path, len(test), k), "from the cache"
    if ids is None or not audit(train, test, ids, metric):
        ids, origin = _search(train, test, metric, k, threads), "computed"
        with suppress(InputError):  # a full cache costs time, not the run
            write_atomically(path, content_hash(ids).encode() + ids.tobytes())
    if claimed is not None:
        origin += "; the file's own " + _judge(train, test, metric, ids, claimed, threads)
    return Truth(ids, origin)


def _search(train: Vectors, test: Vectors, metric: Metric, k: int, threads: int) -> Ids:
    from annbench.kernels.exact import ExactIndex  # loads Numba

    ids = np.asarray(ExactIndex(train, metric, threads).search(test, k), dtype="<i4")
    if not audit(train, test, ids, metric):
        raise RuntimeError("exact search disagrees with plain float64 NumPy; please report this")
    return ids


def _read_cached(path: Path, queries: int, k: int) -> Ids | None:
    """The file holds the hash of the ids, then the ids."""
    try:
        content = path.read_bytes()
        size = 4 * queries * k
        ids = np.frombuffer(content[-size:], dtype="<i4").reshape(queries, k)
    except (OSError, ValueError):
        return None
    return ids.copy() if content[:-size] == content_hash(ids).encode() else None


def _judge(
    train: Vectors, test: Vectors, metric: Metric, exact: Ids, claimed: Ids, threads: int
) -> str:
    from annbench.kernels.distances import distances_to

    queries, k = exact.shape
    if claimed.ndim != 2 or len(claimed) != queries:
        return "is for other queries and was not used"
    if claimed.shape[1] < k:
        return f"is too short ({claimed.shape[1]} neighbours) and was not used"
    claimed = claimed[:, :k]
    if claimed.min() < 0 or claimed.max() >= len(train):
        return "names rows that are not in the training set and was not used"
    distances = distances_to(train, test, distinct(claimed.astype(np.int32)), metric, threads)
    radius = hit_radius(train, test, exact, metric, threads)
    if wrong := int((distances.max(axis=1) > radius).sum()):
        return f"is wrong for {wrong:,} of {queries:,} queries and was not used"
    return "agrees"
