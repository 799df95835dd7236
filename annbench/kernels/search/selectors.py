"""Which rows a query may be answered with. The type is chosen as a kernel compiles."""

from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.codec import Blocks, id_at
from annbench.kernels.simd.compiling import inline, method
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.vector import first_lane, item
from annbench.plugin.attributes import Postings


class Everything(NamedTuple):
    unused: int = 0

    @method
    def admits(self, query: int, row: int) -> bool:
        return True

    @method
    def among(self, query: int, blocks: Blocks, block: int, mask: int) -> int:
        """The part of a block's `mask` that it admits."""
        return mask


class Mask(NamedTuple):
    """The same rows for all queries. If it has no rows, it admits all."""

    allowed: Array

    def admits(self, query: int, row: int) -> bool:
        return len(self.allowed) == 0 or self.allowed[np.uint64(row)]

    def among(self, query: int, blocks: Blocks, block: int, mask: int) -> int:
        return _admitted(self, query, blocks, block, mask) if len(self.allowed) else mask


class Predicate(NamedTuple):
    postings: Postings
    terms: Array  # as `Attributes.terms` gives them

    def admits(self, query: int, row: int) -> bool:
        return has_terms(self.postings, self.terms[query], row)

    def among(self, query: int, blocks: Blocks, block: int, mask: int) -> int:
        return _admitted(self, query, blocks, block, mask)


type Selector = Everything | Mask | Predicate
EVERYTHING, NO_MASK = Everything(), np.empty(0, np.bool_)


@inline
def _admitted(selector: Selector, query: int, blocks: Blocks, block: int, mask: int) -> int:
    admitted = 0
    while mask:
        slot, mask = first_lane(mask), mask & (mask - 1)
        admitted |= int(selector.admits(query, id_at(blocks, block, slot))) << slot
    return admitted


@inline
def has_terms(postings: Postings, terms: Array, row: int) -> bool:
    first, stop, met = item(postings.row_starts, row), item(postings.row_starts, row + 1), True
    for term in range(len(terms)):
        low, high, found, at = terms[term, 0], terms[term, 1], False, first
        while at < stop:
            value, at = item(postings.values, at), at + 1
            found |= (low <= value) & (value < high)
        met &= found
    return met
