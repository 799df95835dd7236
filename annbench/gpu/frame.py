"""Vectors as a GPU search holds them: as given, and rounded for products that bound distances.

A distance here is half the squared Euclidean one, or minus the inner product. Under cosine it is
the former, between vectors of length 1. For a query and a row that are rounded to the same type,

    distance >= query.unit * (query.offset + row.offset - query.values . row.values)

Each offset allows for its own vector's rounding, so the bound holds for any finite vectors. A frame
that suits them only makes it tighter.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from annbench._util.arrays import Readable, Vectors

_SAMPLED_ROWS = 1024
_LARGEST_VALUE = 2.0**50
"""Values are clipped to this, so that no sum of products overflows float32."""
_UNDERFLOW = 1e-30
"""More than a sum of float32 products can lose to underflow."""
_FLOAT32_STEP = 2.0**-23


class Rounded(NamedTuple):
    values: Tensor
    """(n, dimensions), float16 or float32."""
    offsets: Tensor
    """(n,)"""


class Rows(NamedTuple):
    """What exact distances are measured from."""

    given: Tensor
    """(n, dimensions), in the type of the data."""
    factors: Tensor
    """(n,) float64. Under cosine they bring the rows to length 1."""
    penalties: Tensor
    """(n,) float64, to add to each distance: infinite for padding, and a half for a row of zeros
    under cosine, which is then at distance 1 from everything."""


class Queries(NamedTuple):
    points: Tensor
    """(n, dimensions) float64, of length 1 under cosine."""
    placed: Tensor
    """The same, in the frame."""
    units: Tensor
    """(n,) the distance that 1 in the frame stands for."""


class Frame:
    """A centre and a scale that keep the ranking, and bring a typical row to a length near 1."""

    def __init__(self, vectors: Readable, metric: str, device: torch.device) -> None:
        self.metric = metric
        self._device = device
        chosen = np.arange(0, len(vectors), max(1, len(vectors) // _SAMPLED_ROWS))
        sample = self._points(self._sent(vectors[chosen]))
        self._centre = sample.median(dim=0).values
        if metric == "ip":
            self._centre.zero_()
        typical = (sample - self._centre).norm(dim=1).median().item()
        # A power of two rounds nothing.
        self._scale = 2.0 ** -int(np.frexp(typical)[1])

    def rows(self, vectors: Readable, ids: range, padded_count: int, piece_rows: int) -> Rows:
        """Send these rows to the device, so many at a time, and pad them with zeros."""
        dtype = self._sent(vectors[:1]).dtype
        given = torch.zeros((padded_count, vectors.shape[1]), dtype=dtype, device=self._device)
        factors = torch.ones(padded_count, dtype=torch.float64, device=self._device)
        penalties = torch.zeros_like(factors)
        for start in range(0, len(ids), piece_rows):
            own_ids = ids[start : start + piece_rows]
            piece = self._sent(vectors[own_ids.start : own_ids.stop])
            place = slice(start, start + len(piece))
            given[place] = piece
            if self.metric == "cosine":
                factors[place] = _inverse_lengths(piece.double())
        penalties.masked_fill_(factors == 0, 0.5)
        penalties[len(ids) :] = torch.inf
        return Rows(given, factors, penalties)

    def queries(self, vectors: Vectors) -> Queries:
        points = self._points(self._sent(vectors))
        if self.metric == "ip":
            # Its length does not change a query's ranking, and bounds are tightest at a row's.
            placed = points * _inverse_lengths(points)[:, None]
            return Queries(points, placed, points.norm(dim=1) / self._scale)
        units = torch.full_like(points[:, 0], self._scale**-2)
        return Queries(points, (points - self._centre).mul_(self._scale), units)

    def rounded_rows(self, rows: Rows, dtype: torch.dtype, width: int, piece_rows: int) -> Rounded:
        """With float32 offsets. Zeros fill each row up to `width` values."""
        count = len(rows.given)
        values = torch.empty((count, width), dtype=dtype, device=self._device)
        offsets = torch.empty(count, dtype=torch.float32, device=self._device)
        for start in range(0, count, piece_rows):
            piece = slice(start, start + piece_rows)
            points = rows.given[piece] * rows.factors[piece, None]
            rounded = self.rounded(points.sub_(self._centre).mul_(self._scale), dtype, width)
            values[piece] = rounded.values
            offsets[piece] = rounded.offsets + rows.penalties[piece] * self._scale**2
        return Rounded(values, offsets)

    def rounded(self, placed: Tensor, dtype: torch.dtype, width: int) -> Rounded:
        """Vectors that are in the frame, with float64 offsets."""
        dimensions = placed.shape[1]
        largest = min(torch.finfo(dtype).max, _LARGEST_VALUE)
        values = placed.clamp(-largest, largest).to(dtype)
        length = placed.norm(dim=1)
        loss = (placed - values).norm(dim=1)
        longest_square = (length + loss).square()
        # Rounding moves a product by at most one vector's length times the other's loss, and the
        # reverse. 2 * length * loss <= ratio * length**2 + loss**2 / ratio parts that between the
        # two vectors. It holds for any ratio, and is tight at the usual ratio of loss to length.
        ratio = torch.finfo(dtype).eps / 4
        rounding = ratio * longest_square + loss.square() / ratio
        # Each addition in float32 may lose a whole step, since tensor cores truncate. This is twice
        # that, with a few more additions for the offsets.
        adding = 2 * (dimensions + 8) * _FLOAT32_STEP * longest_square
        # The last per cent is for storing the offset itself in float32.
        offsets = -0.505 * (rounding + adding) - _UNDERFLOW
        if self.metric != "ip":
            offsets += 0.5 * length.square()
        if width > dimensions:
            values = torch.nn.functional.pad(values, (0, width - dimensions))
        return Rounded(values, offsets)

    def _sent(self, vectors: Vectors) -> Tensor:
        return torch.tensor(np.ascontiguousarray(vectors), device=self._device)

    def _points(self, given: Tensor) -> Tensor:
        points = given.double()
        if self.metric == "cosine":
            points *= _inverse_lengths(points)[:, None]
        return points


def _inverse_lengths(points: Tensor) -> Tensor:
    """0 for a vector of zeros."""
    return points.norm(dim=1).reciprocal_().nan_to_num_(posinf=0.0)
