"""Which rows a query may be answered with. The type is chosen as a kernel compiles."""

from typing import NamedTuple, TypeAlias

import numpy as np

from annbench.kernels.simd.compiling import inline, method
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.vector import item
from annbench.plugin.attributes import Postings


class Everything(NamedTuple):
    unused: int = 0

    @method
    def admits(self, query: int, row: int) -> bool:
        return True


class Mask(NamedTuple):
    """The same rows for all queries. If it has no rows, it admits all."""

    allowed: Array

    def admits(self, query: int, row: int) -> bool:
        return len(self.allowed) == 0 or self.allowed[np.uint64(row)]


class Predicate(NamedTuple):
    postings: Postings
    terms: Array  # as `Attributes.terms` gives them

    def admits(self, query: int, row: int) -> bool:
        return has_terms(self.postings, self.terms[query], row)


Selector: TypeAlias = Everything | Mask | Predicate
EVERYTHING, NO_MASK = Everything(), np.empty(0, np.bool_)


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
