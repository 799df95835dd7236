"""What a tree or a graph is built from."""

from typing import NamedTuple

from annbench.kernels.codecs.codec import Codec
from annbench.kernels.simd.memory import Array


class Points(NamedTuple):
    codec: Codec
    codes: Array
    corrections: Array | None  # add to the rows' costs, for what their codes leave out
    leaf_codec: Codec
    seed: int
    threads: int
