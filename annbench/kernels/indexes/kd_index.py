"""Approximate search of one k-d tree, or of several."""

from annbench.kernels.indexes.approximate import LeafIndex
from annbench.kernels.indexes.kd_search import search_forest


class KdIndex(LeafIndex):
    kernel = search_forest
    rotate = False  # the cuts follow the principal axes, which a rotation would mix
