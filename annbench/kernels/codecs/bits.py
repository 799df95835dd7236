"""Blocks of bits, scored by counting those that differ.

Under hamming a code is that of the bits as numbers, by which a tree is built and searched. The
bits themselves follow its coordinates, and only they are laid out.
"""

import numpy as np

from annbench.kernels.codecs.codec import BIAS, TAIL, Blocks, Codec, header
from annbench.kernels.codecs.pca import make_pca
from annbench.kernels.distances import HAMMING
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.tile import DIFFERING_BITS, Group, Tile, sums, zeros
from annbench.kernels.simd.vector import item, ones_in, plus, to_floats


class Bits(Codec):
    def block_words(self) -> int:
        return self.stride - TAIL - self.words

    def lay_out(self, code: Array, block: Array, slot: int) -> np.float32:
        for word in range(self.block_words()):
            block[word, slot] = code[self.words + word]
        return np.float32(0)

    def score_block(self, blocks: Blocks, block: int, codes: Array, group: Group) -> Tile:
        a, b, c, d = sums(DIFFERING_BITS, blocks.points, block, codes, group, zeros(), self.words)
        padding = header(blocks, block, BIAS)
        return (
            plus(padding, to_floats(a)),
            plus(padding, to_floats(b)),
            plus(padding, to_floats(c)),
            plus(padding, to_floats(d)),
        )

    def score_row(self, rows: Array, row: int, codes: Array, query: int) -> np.float32:
        count = np.int32(0)
        for word in range(self.words, self.stride - TAIL):
            differing = item(rows, row * self.stride + word) ^ item(
                codes, query * self.stride + word
            )
            count = np.int32(count + ones_in(np.uint32(differing)))
        return np.float32(count)

    def loses_nothing(self) -> bool:
        return True


def with_bits(codec: Codec) -> Codec:
    """The same, with room for the bits after the coordinates."""
    return codec._replace(metric=HAMMING, stride=codec.words + -(-len(codec.centre) // 32) + TAIL)


def bits_alone(packed: Array) -> tuple[Bits, Array]:
    """A codec with no coordinates, and the codes of these rows."""
    words = -(-packed.shape[1] // 4)
    codes = np.zeros((len(packed), words + TAIL), np.int32)
    codes.view(np.uint8)[:, : packed.shape[1]] = packed
    return Bits(HAMMING, _NO_CENTRE, 1.0, _NO_AXES, 0, words + TAIL), codes


_NO_CENTRE, _NO_AXES = np.empty(0), make_pca(np.empty((1, 0)))
