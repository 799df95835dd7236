"""A column of a file or a DataFrame, and what its cells seem to hold."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from annbench.datasets.cell_values import ranked, too_large_for_floats
from annbench.datasets.labels import MISSING_TEXTS
from annbench.datasets.rows import Array
from annbench.datasets.table import NUMBER_KINDS

SURVEYED_CELLS = 1000
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)
# A number with separators, a currency, a per cent sign or a unit; not a date such as 1.2.2024.
FORMATTED = re.compile(
    r"(?!\d{1,4}\.\d\d?\.\d{1,4}$)[-+(='\"]*(?:[$€£¥]|[A-Z]{3} )?\s?[-\u2212]?,?\d[\d.,'\u2019\s]*"
    r"([eE][-+]?\d+|[$€£¥%]|\s[A-Za-z°]{1,3}|[a-z]{1,2})?[-)\"]?"
)
# What NumPy, PyTorch, pgvector and Spark print around a vector's numbers.
WRAPPING = re.compile(
    r"\b(np\.\w+|tensor|array|DenseVector)\(|\b(dtype|device|grad_fn|shape)=.*|[][(){},;|'\"]"
)
Kind = Literal["numbers", "embeddings", "bytes", "formatted", "text", "empty"]


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: Array  # numbers, a matrix of embeddings, or objects with None for a missing one

    @cached_property
    def survey(self) -> list[Any]:
        """Some of the cells that are not missing, from all over the column."""
        cells = self.cells
        if cells.dtype.kind in "fO":
            cells = cells[
                ~np.isnan(cells) if cells.dtype != object else [c is not None for c in cells]
            ]
        some = cells[:: max(1, len(cells) // SURVEYED_CELLS)].tolist()
        return [cell for cell in some if not _is_blank(cell)]

    @cached_property
    def kind(self) -> Kind:
        """What most of the cells are."""
        if self.cells.ndim > 1:
            return "embeddings"
        if self.cells.dtype.kind in NUMBER_KINDS and not np.isnan(self.cells[0]):
            return "numbers"
        kinds = Counter(map(kind_of, self.survey))
        kinds["formatted"] += kinds["numbers"]
        kinds["bytes"] *= (
            kinds["bytes"] == len(self.survey) and len(set(map(len, self.survey))) == 1
        )
        most = (kind for kind in get_args(Kind) if 2 * kinds[kind] >= len(self.survey))
        return next(most, "text") if self.survey else "empty"

    @cached_property
    def numbers(self) -> Array:
        """With NaN for a cell that is no number."""
        if self.cells.dtype.kind in NUMBER_KINDS:
            return self.cells
        return np.array([number_in(cell) for cell in self.cells])


def columns_of_frame(frame: Any, names: Iterable[str] = ()) -> list[Column]:
    """The columns of a DataFrame, under their own names or others."""
    named = zip(names or map(str, frame.columns), frame.items(), strict=True)
    return [Column(name, _cells(series)) for name, (_, series) in named]


def kind_of(cell: Any) -> Kind:
    if not np.isnan(number_in(cell)):
        return "numbers"
    if not isinstance(cell, str):
        with suppress(ValueError):  # lists of uneven lists
            if np.ndim(cell) and np.asarray(cell).dtype.kind in NUMBER_KINDS:
                return "embeddings"
        return "bytes" if isinstance(cell, bytes) else "text"
    if cell.strip() in MISSING_TEXTS:
        return "empty"
    parts = WRAPPING.sub(" ", cell[:200]).split()[: -1 if len(cell) > 200 else None]
    enclosed = bool(re.match(r"\s*(\w+\()?[\[{]", cell))
    others = sum(not (NUMBER.fullmatch(part) or part in ("...", "nan")) for part in parts)
    is_list = enclosed or len(parts) > 7 or sum("." in part for part in parts) > 2
    if parts and is_list and others <= (enclosed and len(parts) > 4):
        return "embeddings"
    return "formatted" if FORMATTED.fullmatch(cell.strip()) else "text"


def number_in(cell: Any) -> float:
    if isinstance(cell, str):
        return (
            float(cell) if NUMBER.fullmatch(cell := cell.strip().replace("\u2212", "-")) else np.nan
        )
    with suppress(TypeError, ValueError):
        return float(cell) if np.ndim(cell) == 0 else np.nan
    return np.nan


def embedding_in(cell: Any) -> Array:
    if isinstance(cell, bytes):
        return np.frombuffer(cell, "<f4", len(cell) // 4)
    if kind_of(cell) != "embeddings":
        return np.empty(0)
    if not isinstance(cell, str):
        return np.ravel(cell)
    with suppress(ValueError):  # the quick and usual case
        return np.array(cell.strip("[] ").replace(",", " ").split(), np.float64)
    return np.array([number_in(text) for text in WRAPPING.sub(" ", cell).split()])


def _is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip() in MISSING_TEXTS
    return isinstance(cell, np.ndarray) and not cell.size


def _cells(series: Any) -> Array:
    if getattr(series.dtype, "ordered", False):
        in_order = ranked(series.cat.categories.tolist(), series.cat.codes.to_numpy())
        if in_order is not None:
            return in_order
    if series.dtype.kind not in NUMBER_KINDS:
        return np.asarray(series.astype(object).to_numpy(na_value=None))
    if isinstance(series.dtype, np.dtype) or not series.hasnans:
        return np.asarray(series.to_numpy())
    floats = np.asarray(series.to_numpy(np.float64, na_value=np.nan))
    if series.dtype.kind in "iu" and too_large_for_floats(floats):
        return np.asarray(series.to_numpy(object, na_value=None))
    return floats
