"""Naming arrays by their content."""

from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray


def content_hash(*arrays: NDArray[Any] | None) -> str:
    digest = xxhash.xxh3_128()
    for array in arrays:
        if array is None:
            digest.update(b"none")
        else:
            digest.update(f"{array.dtype.str}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
