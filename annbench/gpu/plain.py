"""The two heavy steps of a search in PyTorch's own operations, which any device has."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from annbench.gpu.frame import Rounded, Rows


class PlainSteps:
    """Float32 products bound the distance of each row."""

    dtype = torch.float32
    row_multiple = 32
    """Blocks are padded to a multiple of this many rows."""

    def __init__(self, dimensions: int, metric: str) -> None:
        self.width = dimensions
        """The values in a rounded vector."""
        self.candidate_bytes = 12 * dimensions
        """The memory that `distances` takes for each candidate."""
        self._metric = metric

    def group_size(self, rows: int, k: int) -> int:
        """How many consecutive rows should share a bound."""
        return 1

    def bounds(self, queries: Tensor, rows: Rounded, group_size: int) -> Tensor:
        """(queries, groups): the least of `row.offset - query . row.values` in each group."""
        with _full_precision(queries.device):
            return torch.addmm(rows.offsets, queries, rows.values.T, alpha=-1)

    def distances(self, points: Tensor, rows: Rows, candidates: Tensor) -> Tensor:
        """(queries, candidates) in float64, without the rows' penalties."""
        chosen = rows.given[candidates].double()
        if self._metric == "ip":
            return -chosen.mul_(points[:, None]).sum(dim=2)
        chosen *= rows.factors[candidates][:, :, None]
        return 0.5 * chosen.sub_(points[:, None]).square_().sum(dim=2)


@contextmanager
def _full_precision(device: torch.device) -> Iterator[None]:
    """The bounds assume true float32 products, whatever the process has asked PyTorch for."""
    backend = torch.backends.cuda if device.type == "cuda" else torch.backends.mkldnn
    asked = backend.matmul.fp32_precision
    backend.matmul.fp32_precision = "ieee"
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        backend.matmul.fp32_precision = asked
