"""Arrays that stay on disk until a range of their rows is asked for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from annbench._util.machine import total_memory
from annbench.errors import InputError

type Array = NDArray[Any]


class Rows(Protocol):
    """An array as far as slices of its first axis go. A NumPy array is one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, rows: slice, /) -> Array: ...


@dataclass(frozen=True)
class MappedRows:
    """An array in a file. Each slice has its own mapping, so its pages leave memory with it."""

    path: Path
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int = 0
    order: Literal["C", "F"] = "C"

    def __post_init__(self) -> None:
        require_bytes(self.path, self.shape, self.dtype, self.path.stat().st_size - self.offset)

    def __getitem__(self, rows: slice) -> Array:
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)[rows]
        mapped = np.memmap(self.path, self.dtype, "r", self.offset, self.shape, self.order)
        return np.asarray(mapped[rows])


@dataclass(frozen=True)
class StackedRows:
    """The rows of several arrays, one after another, all flattened."""

    parts: Sequence[Rows]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return sum(part.shape[0] for part in self.parts), math.prod(self.parts[0].shape[1:])

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*{part.dtype for part in self.parts})

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(self.shape[0])
        result, filled = np.empty((max(stop - start, 0), self.shape[1]), self.dtype), 0
        for part in self.parts:
            if start < part.shape[0] and stop > 0:
                block = part[max(start, 0) : stop].reshape(-1, self.shape[1])
                if len(block) == len(result):
                    return block.astype(self.dtype, copy=False)
                result[filled : (filled := filled + len(block))] = block
            start, stop = start - part.shape[0], stop - part.shape[0]
        return result


class ByIds(np.ndarray[Any, Any]):
    """Neighbours that are named by the training rows' ids, and not by their numbers."""


def with_row_numbers(truth: Rows | None, ids: Array | None) -> Rows | None:
    """An id that no row has becomes -1."""
    if not isinstance(truth, ByIds) or ids is None or ids.dtype.kind not in "iu":
        return truth
    order = np.argsort(ids)
    numbers = order[np.searchsorted(ids[order[:-1]], np.asarray(truth))]
    return np.where(ids[numbers] == np.asarray(truth), numbers, -1)


def require_bytes(origin: object, shape: tuple[int, ...], dtype: np.dtype[Any], held: int) -> None:
    """Refuse a header that promises more than its file holds."""
    promised = math.prod(shape) * dtype.itemsize
    if promised > held or min(shape, default=0) < 0:
        raise InputError(
            f"{origin} is truncated or damaged: its header promises {shape_text(shape)} values "
            f"({promised:,} bytes), but it holds at most {max(held, 0):,} bytes"
        )


def require_memory(origin: object, shape: tuple[int, ...], itemsize: int) -> None:
    """Refuse an array that this machine cannot hold."""
    needed = math.prod(shape) * itemsize
    if needed < 2**20:  # looking the limit up takes longer than a search for a few queries
        return
    memory = total_memory()
    if needed > memory:
        raise InputError(
            f"{origin}: {shape_text(shape)} values need {needed / 2**30:,.1f} GiB, and this "
            f"machine has {memory / 2**30:,.1f} GiB of memory; use fewer rows (--train-size)"
        )


def shape_text(shape: tuple[int, ...]) -> str:
    return " x ".join(f"{length:,}" for length in shape) or "1"
