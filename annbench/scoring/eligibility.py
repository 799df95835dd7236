"""Which rows each query may be answered with."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Ids
from annbench.plugin.attributes import Attributes
from annbench.plugin.filters import Filter


@dataclass(frozen=True, eq=False)
class Eligible:
    """Those that pass its filter, and are in the index. By default, all."""

    attributes: Attributes | None = None
    filter: Filter | None = None
    live: NDArray[np.bool_] | None = None

    def __bool__(self) -> bool:
        """Whether any row is left out."""
        return self.filter is not None or self.live is not None

    def of_queries(self, queries: Any) -> Self:
        return replace(self, filter=self.filter and self.filter[queries])

    def holds(self, ids: Ids) -> NDArray[np.bool_]:
        """For each id of each query."""
        passes = ids >= 0 if self.live is None else (ids >= 0) & self.live[ids]
        if self.attributes and self.filter:
            passes &= self.attributes.holds(self.filter, ids)
        return passes


ALL = Eligible()
