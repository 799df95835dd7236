"""Blocked exact search on a PyTorch device.

A float32 matrix product gives each point of a block a lower bound on its distance. The points
with the least bounds are measured in float64. A query is done with the block once the bounds of
all the others exceed its k-th distance; until then it takes more candidates.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from annbench import Ids, InputError, TrainingSet, Vectors

FREE_SHARE = 0.8
HOST_BYTES = 1 << 30
"""The default budget of a device that is not a card."""
SPARE_CANDIDATES = 16
ROUNDING = float(np.finfo(np.float32).eps)
UNDERFLOW = 1e-30


class Block(NamedTuple):
    """Vectors on the device: as given, and centred and scaled for the matrix product."""

    given: Tensor
    scaled: Tensor
    squares: Tensor

    def rows(self, chosen: Tensor) -> Block:
        return Block(*(part[chosen] for part in self))


class Nearest(NamedTuple):
    """(queries, k) each, nearest first. Distances are in the units of `Block.scaled`."""

    distances: Tensor
    ids: Tensor


class BlockedSearch:
    """Half of the memory keeps blocks on the device; the other blocks are sent for each search.

    A quarter is for the block in transit, and a quarter for bounds and candidates.
    """

    def __init__(self, train: TrainingSet, device: str, memory: int | None = None) -> None:
        if memory is not None and memory <= 0:
            raise InputError("megabytes must be above 0")
        torch.set_num_threads(train.threads)
        self._device, self._vectors, self._metric = (
            torch.device(device),
            train.vectors,
            train.metric,
        )
        on_card = self._device.type == "cuda"
        if memory is None:
            memory = int(FREE_SHARE * torch.cuda.mem_get_info(device)[0]) if on_card else HOST_BYTES
        rows, dimensions = train.vectors.shape
        self._quarter = memory // 4
        # A block takes 8 bytes a value, and 16 more while it is scaled.
        self._block_rows = max(1, self._quarter // (24 * dimensions + 4))
        self._error = (dimensions + 8) * ROUNDING
        centre, self._scale = _frame(train)
        self._centre = torch.tensor(centre, device=device)
        fitting = min(rows, 2 * self._quarter // (8 * dimensions + 4))
        self._kept = {
            start: self._block(start)
            for start in range(0, rows, self._block_rows)
            if min(rows, start + self._block_rows) <= fitting
        }
        if on_card:
            torch.cuda.synchronize(device)  # so that the build's time includes its transfers

    def nearest(self, queries: Vectors, k: int) -> Ids:
        """The ids come back in host memory, so a caller's clock covers all of the work."""
        ids = np.empty((len(queries), k), np.int64)
        count = max(1, self._quarter // 2 // (24 * queries.shape[1] + 16 * k))
        with _full_precision(self._device):
            for start in range(0, len(queries), count):
                batch = self._send(queries[start : start + count])
                ids[start : start + count] = self._scan(batch, k).ids.cpu().numpy()
        return ids

    def _scan(self, queries: Block, k: int) -> Nearest:
        shape = (len(queries.given), k)
        nearest = Nearest(
            torch.full(shape, torch.inf, dtype=torch.float64, device=self._device),
            torch.full(shape, -1, device=self._device),
        )
        for start in range(0, len(self._vectors), self._block_rows):
            block = self._kept.get(start) or self._block(start)
            rows, dimensions = block.given.shape
            waiting = torch.arange(len(queries.given), device=self._device)
            width = k + SPARE_CANDIDATES
            while len(waiting):
                width = min(width, rows)
                count = max(1, self._quarter // 2 // (8 * rows + 24 * width * dimensions))
                parts = waiting.split(count)
                waiting = torch.cat(
                    [self._merge(queries, part, block, start, width, nearest) for part in parts]
                )
                width *= 4
        return nearest

    def _merge(
        self, queries: Block, chosen: Tensor, block: Block, start: int, width: int, nearest: Nearest
    ) -> Tensor:
        """Merge a block into `nearest`, and return the queries that need more candidates."""
        queries = queries.rows(chosen)
        bounds, candidates = self._lower_bounds(queries, block).topk(width, largest=False)
        measured = self._distances(queries.given, block.given[candidates])
        distances = torch.cat([nearest.distances[chosen], measured], dim=1)
        distances, places = distances.topk(nearest.ids.shape[1], largest=False)
        ids = torch.cat([nearest.ids[chosen], candidates + start], dim=1).gather(1, places)
        done = (bounds[:, -1] >= distances[:, -1]) | (width == len(block.given))
        nearest.distances[chosen[done]], nearest.ids[chosen[done]] = distances[done], ids[done]
        return chosen[~done]

    def _lower_bounds(self, queries: Block, block: Block) -> Tensor:
        # Rounding moves a product by less than `_error` times the sum of the two squares.
        euclidean = self._metric == "euclidean"
        weight = (1 if euclidean else 0) - self._error
        bounds = torch.addmm(
            weight * block.squares, queries.scaled, block.scaled.T, alpha=-2 if euclidean else -1
        )
        bounds += (weight * queries.squares - UNDERFLOW)[:, None]
        return bounds.nan_to_num_(nan=-torch.inf, posinf=-torch.inf)  # an overflow bounds nothing

    def _distances(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """In float64, between (n, d) queries and their (n, width, d) candidates."""
        queries, candidates = self._in_frame(queries)[:, None], self._in_frame(candidates)
        if self._metric == "euclidean":
            return candidates.sub_(queries).square_().sum(dim=2)
        return -candidates.mul_(queries).sum(dim=2)

    def _in_frame(self, vectors: Tensor) -> Tensor:
        wide = vectors.double()
        if self._metric == "cosine":
            return torch.nn.functional.normalize(wide, dim=-1, eps=np.finfo(float).tiny.item())
        return wide.sub_(self._centre).mul_(self._scale)

    def _block(self, start: int) -> Block:
        return self._send(self._vectors[start : start + self._block_rows])

    def _send(self, vectors: Vectors) -> Block:
        given = torch.tensor(vectors, device=self._device)
        scaled = self._in_frame(given).float()
        return Block(given, scaled, scaled.square().sum(dim=1))


def _frame(train: TrainingSet) -> tuple[Vectors, float]:
    """A centre and a scale that keep the ranking and make the most of float32.

    Any would be correct, so a sample decides. The scale is a power of two, which rounds nothing.
    """
    sample = train.vectors[:: max(1, len(train.vectors) // 1024)]
    centre = np.median(sample, axis=0) if train.metric == "euclidean" else np.zeros_like(sample[0])
    return centre, 2.0 ** -int(np.frexp(np.abs(sample - centre.astype(float)).max())[1])


@contextmanager
def _full_precision(device: torch.device) -> Iterator[None]:
    """The bounds assume true float32 products, whatever the process has asked PyTorch for."""
    backend = torch.backends.cuda if device.type == "cuda" else torch.backends.mkldnn
    asked, backend.matmul.fp32_precision = backend.matmul.fp32_precision, "ieee"
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        backend.matmul.fp32_precision = asked
