"""Reading an array out of a compressed stream."""

from io import BufferedIOBase
from typing import Any

import numpy as np

from annbench.datasets.rows import Array, require_bytes, require_memory

PIECE_BYTES = 2**20


def unpack(
    stream: BufferedIOBase, origin: object, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Array:
    """The stream's next values. Reading piece by piece avoids a second copy of them all."""
    require_memory(origin, shape, dtype.itemsize)
    array = np.empty(shape, dtype)
    space = array.reshape(-1).view(np.uint8).data
    filled = 0
    while count := stream.readinto(space[filled : filled + PIECE_BYTES]):
        filled += count
    require_bytes(origin, shape, dtype, filled)
    return array
