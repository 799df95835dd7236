"""Handing a batch of queries to a search kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from annbench.arrays import Ids, Vectors
from annbench.errors import InputError
from annbench.kernels.memory import frozen
from annbench.kernels.space import Space
from annbench.kernels.threads import in_slices


def answer(
    search: Callable[..., None],
    arguments: tuple[Any, ...],
    space: Space,
    queries: Vectors,
    k: int,
    threads: int,
    most: int = 4096,
) -> Ids:
    """Call `search(*arguments, queries, out)` on at most `most` queries at a time."""
    queries = frozen(queries)
    if k < 1 or queries.shape[1:] != space.centre.shape:
        wanted = f"k of 1 or more and queries of shape (n, {len(space.centre)})"
        raise InputError(f"expected {wanted}, not k = {k} and {queries.shape}")
    out = np.empty((len(queries), k), np.int32)
    if len(queries) == 1:
        search(*arguments, queries, out)
    else:
        in_slices(lambda s: search(*arguments, queries[s], out[s]), len(queries), threads, most)
    return out
