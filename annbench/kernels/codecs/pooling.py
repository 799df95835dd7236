"""Fewer axes under manhattan. Summing a group of axes never lengthens that distance.

It shortens it least if the axes of a group rise and fall together.
"""

import numpy as np

from annbench.kernels.simd.memory import Array

MOST_POOLED = 16
_MOST_DIMENSIONS = 4096


def poolings(rows: Array) -> dict[int, Array]:
    """Of centred rows, by number of groups: (dimensions, groups) matrices of 0, 1 and -1."""
    found: dict[int, Array] = {}
    if (dimensions := rows.shape[1]) > _MOST_DIMENSIONS:
        return found
    matrix, rows = np.eye(dimensions, dtype=np.float32), np.sign(rows) * np.sqrt(abs(rows))
    while 2 ** len(found) < MOST_POOLED and matrix.shape[1] >= 32:
        likeness = rows.T @ rows
        spreads = np.sqrt(likeness.diagonal()) + 1e-30
        likeness /= spreads * spreads[:, None]
        free, pairs = np.ones(len(spreads), bool), []
        for first in np.argsort(-spreads):
            if free[first]:
                free[first] = False
                second = np.where(free, abs(likeness[first]), -1).argmax()
                pairs.append((first, second, np.copysign(free[second], likeness[first, second])))
                free[second] = False
        firsts, seconds, signs = map(np.array, zip(*pairs, strict=True))
        matrix, rows = (each[:, firsts] + signs * each[:, seconds] for each in (matrix, rows))
        found[len(pairs)] = matrix
    return found
