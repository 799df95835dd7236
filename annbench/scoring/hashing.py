"""Naming arrays by their content."""

import numpy as np
import xxhash

from annbench._util.arrays import Readable, in_blocks


def content_hash(*arrays: Readable | None) -> str:
    digest = xxhash.xxh3_128()
    for array in arrays:
        if array is None:
            digest.update(b"none")
        else:
            digest.update(f"{array.dtype.str}{array.shape}".encode())
            for block in in_blocks(array):
                digest.update(np.ascontiguousarray(block).data)
    return digest.hexdigest()
