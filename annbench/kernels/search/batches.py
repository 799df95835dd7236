"""Holding an index for its search kernel, and handing that kernel batches of queries."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.experimental import structref

from annbench._util.arrays import Ids, Vectors
from annbench.errors import InputError
from annbench.kernels.simd.compiling import kernel
from annbench.kernels.simd.memory import aligned_zeros, frozen
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.vector import BYTE_OFFSET, BYTE_RANGE, WIDTH

_LAYOUT = WIDTH, BYTE_RANGE, BYTE_OFFSET


@structref.register
class _HeldType(types.StructRef):
    pass


class Held(structref.StructRefProxy):
    """An index, already in Numba's form. Converting its arrays would outlast a whole search."""

    index: Any


structref.define_proxy(Held, _HeldType, ["index"])


@kernel
def _hold(index: tuple[Any, ...]) -> Held:
    return Held(index)  # type: ignore[no-untyped-call]


class Searcher:
    """`index` is a tuple of numbers, arrays and named tuples of those. It can be pickled."""

    def __init__(self, index: tuple[Any, ...], dimensions: int, threads: int) -> None:
        self.index, self._shape, self._threads = index, (dimensions,), threads
        self.handle = _hold(index)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.index, *self._shape, self._threads, _LAYOUT)

    def answer(
        self,
        search: Callable[..., None],
        queries: Vectors,
        k: int,
        *efforts: object,
        most: int = 4096,
    ) -> Ids:
        """Call `search(handle, queries, out, *efforts)` on at most `most` queries at a time."""
        queries, handle = frozen(queries), self.handle
        if k < 1 or queries.shape[1:] != self._shape:
            wanted = f"k of 1 or more and queries of shape (n, {self._shape[0]})"
            raise InputError(f"expected {wanted}, not k = {k} and {queries.shape}")
        out = np.empty((len(queries), k), np.int32)
        if len(queries) == 1:
            search(handle, queries, out, *efforts)
            return out

        def part(rows: slice) -> None:
            search(handle, queries[rows], out[rows], *efforts)

        in_slices(part, len(out), self._threads, most)
        return out


def _restore(index: tuple[Any, ...], dimensions: int, threads: int, layout: object) -> Searcher:
    if layout != _LAYOUT:
        raise InputError("this index was laid out for another kind of CPU; build it again here")
    return Searcher(tuple(_as_built(part) for part in index), dimensions, threads)


def _as_built(part: Any, name: str = "") -> Any:
    """Pickling keeps neither an array's alignment nor whether it is read-only."""
    if isinstance(part, np.ndarray):
        if name == "vectors":
            return frozen(part)
        copy = aligned_zeros(part.shape, part.dtype)
        copy[...] = part
        return copy
    if hasattr(part, "_fields"):
        return part._make(map(_as_built, part, part._fields))
    return part
