"""Naming arrays by their content."""

from typing import Any

import numpy as np
import xxhash

from annbench._util.arrays import in_blocks, is_sparse


def content_hash(*arrays: Any, as_type: Any = None) -> str:
    """Narrow types count `as_type`, so that equal values have one name."""
    digest = xxhash.xxh3_128()
    for array in arrays:
        if array is None:
            digest.update(b"none")
        elif is_sparse(array):
            places = (part.astype(np.int64) for part in (array.indptr, array.indices))
            digest.update(content_hash(*places, array.data).encode())
        else:
            dtype = np.dtype(as_type) if as_type and array.dtype.itemsize < 4 else array.dtype
            digest.update(f"{dtype.str}{array.shape}".encode())
            for block in in_blocks(array):
                digest.update(np.ascontiguousarray(block, dtype).data)
    return digest.hexdigest()
