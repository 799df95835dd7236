"""Holding an index for its search kernel, and handing that kernel batches of queries."""

from collections.abc import Callable
from typing import Any

import numpy as np

from annbench._util.arrays import Ids, Vectors
from annbench.errors import InputError
from annbench.kernels.simd.compiling import entry_point
from annbench.kernels.simd.held import Held
from annbench.kernels.simd.memory import Array, aligned_copy, frozen
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.vector import BYTE_OFFSET, BYTE_RANGE, WIDTH

LAYOUT = WIDTH, BYTE_RANGE, BYTE_OFFSET
_INT32, _FLOAT32 = np.dtype(np.int32), np.dtype(np.float32)
NO_DISTANCES = np.empty((0, 0))


class Searcher:
    _layout = LAYOUT

    def __init__(self, index: tuple[Any, ...], dimensions: int, threads: int) -> None:
        self.index, self._shape, self.threads = index, (1, dimensions), threads
        self._entries: dict[object, Callable[..., None]] = {}
        self.handle = Held(index)

    def holding(self, *index: Any) -> Searcher:
        return Searcher(index, self._shape[1], self.threads)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "index": self.index,
            "dimensions": self._shape[1],
            "threads": self.threads,
            "layout": self._layout,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Another CPU's layout is refused only in a search, so that an `Index` can rebuild it."""
        self._layout = tuple(state["layout"])
        index = tuple(map(_as_built, state["index"]))
        Searcher.__init__(self, index, state["dimensions"], state["threads"])

    def checked(self, queries: Vectors, k: int) -> Vectors:
        if self._layout != LAYOUT:
            raise InputError("this index was laid out for another kind of CPU; use index.save")
        if k < 1 or (queries := frozen(queries)).shape[1:] != self._shape[1:]:
            wanted = f"k of 1 or more and queries of shape (n, {self._shape[1]})"
            raise InputError(f"expected {wanted}, not k = {k} and {queries.shape}")
        return queries

    def answer(
        self,
        search: Callable[..., None],
        queries: Vectors,
        k: int,
        efforts: tuple[Any, ...] = (),
        most: int = 4096,
        distances: Array = NO_DISTANCES,
    ) -> Ids:
        """Call `search(handle, queries, out, distances, efforts)` on `most` queries at a time.

        For one `search`, the `efforts` must always be of the same types.
        """
        if queries.shape == self._shape and k > 0 and (entry := self._entries.get(search)):
            out, query = np.empty((1, k), _INT32), np.ascontiguousarray(queries, _FLOAT32)
            entry(self.handle, query, out, distances, efforts)
            return out
        queries, handle = self.checked(queries, k), self.handle
        out = np.empty((len(queries), k), _INT32)
        if (entry := self._entries.get(search)) is None:
            entry = entry_point(search, handle, queries, out, distances, efforts)
            self._entries[search] = entry
        in_slices(
            lambda s: entry(handle, queries[s], out[s], distances[s], efforts),
            len(out),
            self.threads,
            most,
        )
        return out


def _as_built(part: Any, name: str = "") -> Any:
    """Pickling keeps neither an array's alignment nor whether it is read-only."""
    if isinstance(part, np.ndarray):
        if name in ("floats", "octets"):
            return frozen(part, part.dtype)
        if part.flags.writeable and part.ctypes.data % 64 == 0:
            return part
        return aligned_copy(part)
    if hasattr(part, "_fields"):
        return part._make(map(_as_built, part, part._fields, strict=True))
    return part
