"""A user's own ids of the rows."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench.errors import InputError


def checked_keys(ids: Any, rows: int | None, like: NDArray[Any] | None = None) -> NDArray[Any]:
    """Distinct int64, or else text as objects. With `like`, of its kind."""
    if rows is not None and isinstance(ids, set | frozenset):
        raise InputError("ids must be in the order of the rows, which a set has not; pass a list")
    if np.iterable(ids) and not isinstance(ids, str) and not hasattr(ids, "__array__"):
        given = np.array(list(ids), object)
    else:
        given = np.asarray(ids) if hasattr(ids, "__array__") else np.array(ids, object)
    keys = np.atleast_1d(given)
    if keys.ndim != 1 or len(keys) != (len(keys) if rows is None else rows):
        raise InputError(
            f"ids must be one for each row: there are {keys.size:,} for {rows or len(keys):,}"
        )
    if not len(keys):
        return keys.astype(np.int64 if like is None else like.dtype)
    if keys.dtype.kind == "U" or (
        keys.dtype == object and all(isinstance(key, str) for key in keys)
    ):
        keys = keys.astype(object)
        distinct = len(set(keys))
    else:
        keys = _whole_numbers(keys)
        distinct = 1 + int(np.count_nonzero(np.diff(np.sort(keys))))
    if like is not None and like.dtype != keys.dtype:
        raise InputError(
            f"this index's ids are {'text' if like.dtype == object else 'whole numbers'}, "
            f"unlike {keys[0]!r}"
        )
    if distinct < len(keys):
        [(key, count)] = Counter(keys.tolist()).most_common(1)
        raise InputError(f"ids must differ, but {key!r} occurs {count} times")
    return keys


def with_padding(keys: NDArray[Any]) -> NDArray[Any]:
    """So that row -1 has an id too: -1 among numbers, and None among texts."""
    return np.append(keys, np.array(None if keys.dtype == object else -1, keys.dtype))


def _whole_numbers(keys: NDArray[Any]) -> NDArray[np.int64]:
    if keys.dtype == object and not any(isinstance(key, str | bytes) for key in keys):
        keys = np.array(keys.tolist())
    exact = keys.dtype.kind in "iu" or (
        keys.dtype.kind == "f" and (abs(keys) < 2**53).all() and not (keys % 1).any()
    )
    if not exact or keys.max() >= 2**63 or (keys == -1).any():
        raise InputError(
            "ids must be all text, or all whole numbers below 2**63 other than -1; "
            "use str() on others"
        )
    return keys.astype(np.int64)
