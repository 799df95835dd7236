"""Exact search on a PyTorch device, a block of rows at a time.

A matrix product gives each group of rows a lower bound on its distances. The groups with the least
bounds are measured in float64. A query is settled once the bounds of all the others exceed its k-th
distance; until then it takes more groups. Float16 bounds settle nearly all queries. The rest, such
as those inside a tight clump, get float32 bounds.
"""

import math
import warnings
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from annbench._util.arrays import Ids, Readable, Vectors
from annbench.gpu.frame import Frame, Queries, Rounded, Rows
from annbench.gpu.plain import PlainSteps

_FREE_SHARE = 0.8
_HOST_BYTES = 1 << 30
"""The default budget of a device that is not a card."""
_MOST_WORKING_BYTES = 1 << 31
"""Larger steps are no faster."""
_FRAMING_BYTES = 40
"""What a value takes in float64 copies while it is placed in the frame and rounded."""
_SORTING_BYTES = 64
"""What a candidate takes in ids and distances while they are sorted."""
_WIDENING = 4
_MOST_MEASURED_SHARE = 1 / 32
"""Measuring this share of the rows takes about as long as float32 bounds for all of them."""
_BUNDLE = 32


class Block(NamedTuple):
    first_id: int
    rows: Rows
    rounded: Rounded


class Nearest(NamedTuple):
    """(queries, k) each, nearest first."""

    distances: Tensor
    ids: Tensor


class Shortlisting(NamedTuple):
    """Some queries of a batch, and their bounds on the groups of one block."""

    chosen: Tensor
    """(n,) their places in the batch."""
    bounds: Tensor
    """(n, groups), without the queries' own offsets."""
    offsets: Tensor

    def only(self, places: Tensor | slice) -> Shortlisting:
        return Shortlisting(self.chosen[places], self.bounds[places], self.offsets[places])


class GpuSearch:
    """Half of the `memory` keeps blocks on the device; the other blocks are sent for each search.

    A quarter is for the block in transit, and a quarter for queries, bounds and candidates.
    Of rows at the same distance, the one with the lowest id comes first.
    """

    def __init__(
        self, vectors: Readable, metric: str, device: str = "cuda", memory: int | None = None
    ) -> None:
        self._device = torch.device(device)
        row_count, dimensions = vectors.shape
        self._row_count = row_count
        if memory is None:
            memory = _free_bytes(self._device)
        self._frame = Frame(vectors, metric, self._device)
        self._precise = PlainSteps(dimensions, metric)
        self._steps = self._precise
        if _has_tensor_cores(self._device):
            self._steps = _fused_steps(self._frame, vectors) or self._precise
        # Queries, bounds and candidates each get this much.
        self._working_bytes = min(memory // 12, _MOST_WORKING_BYTES)
        self._piece_rows = max(1, self._working_bytes // (_FRAMING_BYTES * dimensions))

        given_bytes = vectors[:1].nbytes
        row_bytes = given_bytes + self._steps.dtype.itemsize * self._steps.width + 20
        # A block may also need a float32 copy for a while.
        fitting = memory // 4 // (row_bytes + 4 * dimensions + 4)
        multiple = self._steps.row_multiple
        self._block_rows = max(fitting // multiple, 1) * multiple
        self._kept: dict[int, Block] = {}
        for start in range(0, row_count, self._block_rows):
            if min(row_count, start + self._block_rows) * row_bytes <= memory // 2:
                self._kept[start] = self._block(vectors, start)
        # Rows that are all on the device need not stay in the host's memory.
        all_kept = len(self._kept) * self._block_rows >= row_count
        self._vectors = vectors[:1].copy() if all_kept else vectors
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)  # so that the build's time includes its work

    def describe(self) -> dict[str, object]:
        on_card = self._device.type == "cuda"
        return {
            "device": torch.cuda.get_device_name(self._device) if on_card else self._device.type,
            "products": str(self._steps.dtype).removeprefix("torch."),
            "rows_kept": min(len(self._kept) * self._block_rows, self._row_count),
        }

    def nearest(self, queries: Vectors, k: int) -> Ids:
        """The ids come back in host memory, so a caller's clock covers all of the work."""
        ids = np.empty((len(queries), k), np.int64)
        count = max(1, self._working_bytes // (_FRAMING_BYTES * queries.shape[1] + 16 * k))
        for start in range(0, len(queries), count):
            batch = self._frame.queries(queries[start : start + count])
            ids[start : start + count] = self._scan(batch, k).ids.cpu().numpy()
        return ids

    def _block(self, vectors: Readable, start: int) -> Block:
        ids = range(start, min(start + self._block_rows, self._row_count))
        multiple = self._steps.row_multiple
        padded_count = math.ceil(len(ids) / multiple) * multiple
        rows = self._frame.rows(vectors, ids, padded_count, self._piece_rows)
        return Block(start, rows, self._rounded(rows, self._steps))

    def _rounded(self, rows: Rows, steps: PlainSteps) -> Rounded:
        return self._frame.rounded_rows(rows, steps.dtype, steps.width, self._piece_rows)

    def _scan(self, queries: Queries, k: int) -> Nearest:
        shape = (len(queries.points), k)
        nearest = Nearest(
            torch.full(shape, torch.inf, dtype=torch.float64, device=self._device),
            torch.full(shape, -1, device=self._device),
        )
        for start in range(0, self._row_count, self._block_rows):
            block = self._kept.get(start) or self._block(self._vectors, start)
            self._scan_block(queries, block, nearest)
            del block  # one that was sent must be gone before the next comes
        return nearest

    def _scan_block(self, queries: Queries, block: Block, nearest: Nearest) -> None:
        everyone = torch.arange(len(queries.points), device=self._device)
        unsettled = self._settle(queries, everyone, block, self._steps, nearest)
        if len(unsettled):
            precise = block._replace(rounded=self._rounded(block.rows, self._precise))
            self._settle(queries, unsettled, precise, self._precise, nearest)

    def _settle(
        self, queries: Queries, chosen: Tensor, block: Block, steps: PlainSteps, nearest: Nearest
    ) -> Tensor:
        """Merge a block into `nearest`. Returns the queries that need more precise bounds."""
        row_count = len(block.rows.given)
        group_size = steps.group_size(row_count, nearest.ids.shape[1])
        most_rows = math.inf if steps is self._precise else _MOST_MEASURED_SHARE * row_count
        # The bounds of queries that need more groups are copied, so there is room for two sets.
        count = max(1, self._working_bytes // (8 * row_count // group_size))
        unsettled = []
        for part in chosen.tensor_split(math.ceil(len(chosen) / count)):
            rounded = self._frame.rounded(queries.placed[part], steps.dtype, steps.width)
            bounds = steps.bounds(rounded.values, block.rounded, group_size)
            waiting = Shortlisting(part, bounds, rounded.offsets)
            del bounds
            unsettled.append(self._widen(queries, waiting, block, most_rows, nearest))
            del waiting
        return torch.cat(unsettled)

    def _widen(
        self,
        queries: Queries,
        waiting: Shortlisting,
        block: Block,
        most_rows: float,
        nearest: Nearest,
    ) -> Tensor:
        """Measure ever more groups, up to `most_rows`. Returns the queries still unsettled."""
        k = nearest.ids.shape[1]
        group_count = waiting.bounds.shape[1]
        group_size = len(block.rows.given) // group_count
        # With these few spare groups, one round settles nearly every query of a real set.
        wanted = k + 4 + k // 8
        while True:
            wanted = min(wanted, group_count)
            each_bytes = (k + wanted * group_size) * (_SORTING_BYTES + self._steps.candidate_bytes)
            count = max(1, self._working_bytes // each_bytes)
            settled = [
                self._merge(queries, waiting.only(slice(at, at + count)), block, wanted, nearest)
                for at in range(0, len(waiting.chosen), count)
            ]
            waiting = waiting.only(torch.cat(settled).logical_not_().nonzero()[:, 0])
            wanted *= _WIDENING
            if not len(waiting.chosen) or wanted * group_size > most_rows:
                return waiting.chosen

    def _merge(
        self, queries: Queries, waiting: Shortlisting, block: Block, wanted: int, nearest: Nearest
    ) -> Tensor:
        """Measure each query's `wanted` groups. Returns which queries that has settled."""
        chosen = waiting.chosen
        k = nearest.ids.shape[1]
        group_count = waiting.bounds.shape[1]
        group_size = len(block.rows.given) // group_count
        least, groups = _least(waiting.bounds, wanted)
        # In the order of their ids, which the stable sort below keeps among equal distances.
        first_rows = groups.sort(dim=1).values * group_size
        members = torch.arange(group_size, device=self._device)
        candidates = (first_rows[:, :, None] + members).flatten(1)
        measured = self._steps.distances(queries.points[chosen], block.rows, candidates)
        measured += block.rows.penalties[candidates]

        known = Nearest(nearest.distances[chosen], nearest.ids[chosen])
        distances, places = torch.cat([known.distances, measured], dim=1).sort(dim=1, stable=True)
        ids = torch.cat([known.ids, candidates + block.first_id], dim=1).gather(1, places[:, :k])
        others_bound = (least.amax(dim=1) + waiting.offsets) * queries.units[chosen]
        settled = (others_bound > distances[:, k - 1]) | (wanted == group_count)
        # An unsettled query keeps what it had, or its next round would find the same rows twice.
        nearest.distances[chosen] = distances[:, :k].where(settled[:, None], known.distances)
        nearest.ids[chosen] = ids.where(settled[:, None], known.ids)
        return settled


def _least(bounds: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The `count` least of each line and their columns, in no order.

    `topk` reads a line many times. So it first picks among the least of each bundle of columns,
    and then among the members of the bundles that it picked.
    """
    bundle_count = bounds.shape[1] // _BUNDLE
    if bundle_count < 2 * count:
        least, columns = bounds.topk(count, largest=False, sorted=False)
        return least, columns
    least_of_bundles = bounds.unflatten(1, (_BUNDLE, bundle_count)).amin(dim=1)
    bundles = least_of_bundles.topk(count, largest=False, sorted=False).indices
    strides = torch.arange(0, bounds.shape[1], bundle_count, device=bounds.device)
    columns = (bundles[:, :, None] + strides).flatten(1)
    least, places = _least(bounds.gather(1, columns), count)
    return least, columns.gather(1, places)


def _free_bytes(device: torch.device) -> int:
    if device.type != "cuda":
        return _HOST_BYTES
    # What PyTorch holds for reuse is free to us too.
    spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return int(_FREE_SHARE * (torch.cuda.mem_get_info(device)[0] + spare))


def _has_tensor_cores(device: torch.device) -> bool:
    """Of a kind that Triton uses, and whose rounding the bounds allow for: NVIDIA's since 2020."""
    if device.type != "cuda" or not torch.version.cuda:
        return False
    return bool(torch.cuda.get_device_capability(device) >= (8, 0))


def _fused_steps(frame: Frame, vectors: Readable) -> PlainSteps | None:
    """Compiled and tried on one row, so that no search waits for the compiler or fails in it."""
    try:
        from annbench.gpu.fused import FusedSteps

        steps = FusedSteps(vectors.shape[1], frame.metric)
        rows = frame.rows(vectors, range(1), steps.row_multiple, piece_rows=1)
        steps.compile(rows)
    except Exception as error:  # Triton has many ways to fail: it needs a C compiler, for one
        reason = str(error).strip().partition("\n")[0]
        warnings.warn(f"searching more slowly, since Triton failed: {reason}", RuntimeWarning, 2)
        return None
    return steps
