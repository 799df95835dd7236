"""Coded points stored one by one, for searches that jump from point to point."""

import numpy as np

from annbench.kernels.codecs.codec import Codec, CodedRows
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array, aligned_zeros, prefetch_row
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.vector import prefetch


def make_coded_rows(codec: Codec, codes: Array, corrections: Array, threads: int) -> CodedRows:
    points, biases = aligned_zeros(codes.shape, np.int32), np.empty(len(codes), np.int32)
    in_slices(
        lambda s: _fill(codec, codes[s], corrections[s], points[s], biases[s]), len(codes), threads
    )
    return CodedRows(points, biases)


@kernel
def _fill(codec: Codec, codes: Array, corrections: Array, points: Array, biases: Array) -> None:
    for row in range(len(codes)):
        biases[row] = codec.to_point(codes[row], corrections[row], points[row])


@inline
def prefetch_node(nodes: CodedRows, row: int) -> None:
    prefetch_row(nodes.points, row)
    prefetch(nodes.biases, row)
