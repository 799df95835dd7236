"""Exact search under hamming: every block of bits against every query."""

import numpy as np

from annbench._util.arrays import Ids
from annbench.errors import InputError
from annbench.kernels.codecs.bits import bits_alone
from annbench.kernels.search.candidates import most_queries, write_cheapest
from annbench.kernels.search.leaves import Leaves, make_leaves, scan_visits
from annbench.kernels.search.selectors import NO_MASK, Mask
from annbench.kernels.simd.compiling import kernel
from annbench.kernels.simd.cpu import CPU
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.scratch import empty, on_stack, zeroed
from annbench.kernels.simd.threads import in_slices

_AT_ONCE = 256
"""Queries, whose codes and thresholds then stay in the first-level cache."""


class BitsSegment:
    def __init__(self, vectors: Array, metric: str, threads: int) -> None:
        codec, codes = bits_alone(vectors)
        rows, self._bytes, self._threads = np.arange(len(codes)), vectors.shape[1], threads
        self._leaves = make_leaves(codec, codes, rows, np.array([len(codes)]), None, threads)

    def describe(self) -> dict[str, object]:
        return {"codec": "Bits", "instruction_set": CPU.name}

    def rebind(self, vectors: Array) -> None:
        """The blocks hold all that it needs."""

    def search(self, queries: Array, k: int, allowed: Array) -> Ids:
        if k < 1 or queries.shape[1:] != (self._bytes,):
            raise InputError(f"expected k of 1 or more and queries of {self._bytes} bytes each")
        codes, out = bits_alone(queries)[1], np.empty((len(queries), k), np.int32)
        most = min(_AT_ONCE, most_queries(k))
        in_slices(
            lambda s: _search(self._leaves, codes[s], allowed, out[s]),
            len(out),
            self._threads,
            most,
        )
        return out

    def among(self, vectors: Array, rows: Ids, queries: Array, k: int) -> Ids:
        found = BitsSegment(vectors[rows], "hamming", self._threads).search(queries, k, NO_MASK)
        return np.append(rows, np.int32(-1))[found]


@kernel
def _search(leaves: Leaves, codes: Array, allowed: Array, out: Array) -> None:
    scratch = on_stack()
    visits = zeroed(scratch, (len(codes), 1), np.int32)
    lists = scan_visits(scratch, leaves, codes, visits, out.shape[1], Mask(allowed))
    write_cheapest(scratch, lists, out, empty(scratch, (0, 0), np.float64))
