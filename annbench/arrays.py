"""Names for the arrays that cross the plugin protocol."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vectors: TypeAlias = NDArray[np.float32]
"""(rows, dimensions), C order, finite."""

Ids: TypeAlias = NDArray[np.integer[Any]]
"""(queries, k) row numbers of the training vectors, nearest first, -1 for none."""

Labels: TypeAlias = NDArray[np.integer[Any]]
"""(rows,) class numbers, counted from 0."""
