"""Holding an index for its search kernel, and handing that kernel batches of queries."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numba import types
from numba.experimental import structref
from numba.extending import intrinsic

from annbench._util.arrays import Ids, Vectors
from annbench.errors import InputError
from annbench.kernels.simd.compiling import entry_point, kernel
from annbench.kernels.simd.memory import aligned_zeros, frozen
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.vector import BYTE_OFFSET, BYTE_RANGE, WIDTH

_LAYOUT = WIDTH, BYTE_RANGE, BYTE_OFFSET
_INT32 = np.dtype(np.int32)


@structref.register
class _HeldType(types.StructRef):
    pass


class Held(structref.StructRefProxy):
    """An index, already in Numba's form. Converting its arrays would outlast a whole search."""

    index: Any


structref.define_proxy(Held, _HeldType, ["index"])


@intrinsic
def _borrowed(_: Any, value: Any) -> Any:
    """With no owner for any array in it, so that no search pays for counting references."""

    def disowned(context: Any, builder: Any, kind: Any, held: Any) -> Any:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, held)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        for place, part in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
            own = disowned(context, builder, part, builder.extract_value(held, place))
            held = builder.insert_value(held, own, place)
        return held

    return value(value), lambda context, builder, _, given: disowned(
        context, builder, value, *given
    )


@kernel
def _hold(index: tuple[Any, ...]) -> Held:
    return Held(_borrowed(index))  # type: ignore[no-untyped-call,call-arg,arg-type]


class Searcher:
    """`index` is a tuple of numbers, arrays and named tuples of those. It can be pickled."""

    def __init__(self, index: tuple[Any, ...], dimensions: int, threads: int) -> None:
        self.index, self._shape, self._threads = index, (1, dimensions), threads
        self._entries: dict[object, Callable[..., None]] = {}

    @cached_property
    def handle(self) -> Held:
        """It is valid for as long as this object lives."""
        return _hold(self.index)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.index, self._shape[1], self._threads, _LAYOUT)

    def answer(
        self,
        search: Callable[..., None],
        queries: Vectors,
        k: int,
        efforts: tuple[Any, ...] = (),
        most: int = 4096,
    ) -> Ids:
        """Call `search(handle, queries, out, efforts)` on at most `most` queries at a time.

        For one `search`, the `efforts` must always be of the same types.
        """
        queries, handle = frozen(queries), self.handle
        if queries.shape == self._shape and k > 0:
            out = np.empty((1, k), _INT32)
            if (entry := self._entries.get(search)) is None:
                entry = self._entries[search] = entry_point(search, handle, queries, out, efforts)
            entry(handle, queries, out, efforts)
            return out
        if k < 1 or queries.shape[1:] != self._shape[1:]:
            wanted = f"k of 1 or more and queries of shape (n, {self._shape[1]})"
            raise InputError(f"expected {wanted}, not k = {k} and {queries.shape}")
        out = np.empty((len(queries), k), _INT32)
        in_slices(
            lambda s: search(handle, queries[s], out[s], efforts), len(out), self._threads, most
        )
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
