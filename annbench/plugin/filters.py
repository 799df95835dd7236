"""Filters: which rows each query may be answered with."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}


@dataclass(frozen=True, eq=False)
class Condition:
    """On one attribute. On tags the comparison is `=`, and means that the row has the tag."""

    column: str
    comparison: str
    values: NDArray[Any]
    """(queries, width), or (1, width) for all queries. It must hold for each of a query's."""
    counts: NDArray[Any]
    """How many of each query's values apply. With -1, no row matches."""

    def values_of(self, query: int) -> NDArray[Any] | None:
        """None if no row matches."""
        own = query if len(self.counts) > 1 else 0
        return None if self.counts[own] < 0 else self.values[own, : self.counts[own]]


@dataclass(frozen=True, eq=False)
class Filter:
    """Conditions that must all hold."""

    conditions: Sequence[Condition]

    def __getitem__(self, queries: Any) -> Self:
        """For some of the queries."""
        some = [
            replace(each, values=each.values[queries], counts=each.counts[queries])
            if len(each.counts) > 1
            else each
            for each in self.conditions
        ]
        return replace(self, conditions=some)
