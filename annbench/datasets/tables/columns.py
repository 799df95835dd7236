"""The columns of a CSV file, a Parquet file or a DataFrame, and what their cells hold."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from annbench.datasets.labels import MISSING_TEXTS
from annbench.datasets.rows import Array
from annbench.datasets.table import NUMBER_KINDS, row_number
from annbench.errors import InputError

SURVEYED_CELLS = 1000
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)
# A number with separators, a currency, a per cent sign or a unit; not a date such as 1.2.2024.
FORMATTED = re.compile(
    r"(?!\d{1,4}\.\d\d?\.\d{1,4}$)[-+(='\"]*(?:[$€£¥]|[A-Z]{3} )?\s?-?\d[\d.,'\u2019\s]*"
    r"(e[-+]?\d+|[$€£¥%]|\s[A-Za-z°]{1,3}|[a-z]{1,2})?[-)\"]?"
)

# What NumPy, PyTorch, pgvector and Spark print around a vector's numbers.
WRAPPING = re.compile(
    r"\b(np\.\w+|tensor|array|DenseVector)\(|\b(dtype|device|grad_fn|shape)=.*|[][(){},;|'\"]"
)
ELIDED = "..."

Kind = Literal["numbers", "embeddings", "bytes", "formatted", "text", "empty"]


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: Array
    """Numbers, a matrix of embeddings, or objects with None for a missing one."""

    @cached_property
    def survey(self) -> list[Any]:
        """Some of the cells that are not missing, from all over the column."""
        cells = self.cells
        if cells.dtype.kind == "f":
            cells = cells[~np.isnan(cells)]
        elif cells.dtype == object:
            cells = cells[np.array([cell is not None for cell in cells], bool)]
        some = cells[:: max(1, len(cells) // SURVEYED_CELLS)].tolist()
        return [cell for cell in some if not (isinstance(cell, str) and is_missing(cell))]

    @cached_property
    def kind(self) -> Kind:
        """What most of the cells are."""
        if self.cells.ndim > 1:
            return "embeddings"
        if self.cells.dtype.kind in NUMBER_KINDS and not np.isnan(self.cells[0]):
            return "numbers"
        if not self.survey:
            return "empty"
        if self._mostly(lambda cell: not np.isnan(number_in(cell))):
            return "numbers"
        if self._mostly(is_embedding):
            return "embeddings"
        if all(
            isinstance(cell, bytes) and len(cell) == len(self.survey[0]) for cell in self.survey
        ):
            return "bytes"
        return "formatted" if self._mostly(lambda cell: FORMATTED.fullmatch(str(cell))) else "text"

    @cached_property
    def numbers(self) -> Array:
        """The cells as numbers, with NaN for one that is none."""
        if self.cells.dtype.kind in NUMBER_KINDS:
            return self.cells
        return np.array([number_in(cell) for cell in self.cells])

    def _mostly(self, test: Callable[[Any], object]) -> bool:
        return 2 * sum(bool(test(cell)) for cell in self.survey) >= len(self.survey)


@dataclass(frozen=True, eq=False)
class Sheet:
    origin: str
    columns: Sequence[Column]
    place: Callable[[int], str] = row_number
    named: bool = True
    """False if the columns' names are just their numbers, counted from 1."""

    def embeddings(self, column: Column, drop_invalid: bool) -> Array:
        """The column's lists as a matrix, with NaN for a missing one."""
        if column.cells.ndim > 1:
            return column.cells
        where = f"{self.origin}, column {column.name!r}"
        if any(isinstance(cell, str) and ELIDED in cell for cell in column.cells):
            raise InputError(
                f"{where}: NumPy shortened its vectors with '...'; save them with .tolist()"
            )
        if column.kind == "bytes" and len(column.survey[0]) % 4:
            raise InputError(f"{where}: its bytes are not float32; save them as lists of numbers")
        lists = [_embedding_in(cell) for cell in column.cells]
        lengths = np.array([len(values) for values in lists])
        dimensions = int(np.bincount(lengths, weights=lengths > 0).argmax())
        ragged = np.flatnonzero((lengths != dimensions) & (lengths > 0))
        if len(ragged) and not drop_invalid:
            raise InputError(
                f"{self.origin}, {self.place(int(ragged[0]))}, column {column.name!r}: "
                f"{lengths[ragged[0]]:,} values where other rows have {dimensions:,}; "
                "pass --drop-invalid to drop such rows"
            )
        missing = np.full(dimensions, np.nan, np.float32)
        return np.array([values if len(values) == dimensions else missing for values in lists])


def columns_of_frame(frame: Any, names: Iterable[str] | None = None) -> list[Column]:
    """The columns of a DataFrame, under their own names or others."""
    return [
        Column(name, _cells(series))
        for name, (_, series) in zip(names or map(str, frame.columns), frame.items(), strict=True)
    ]


def is_missing(text: str) -> bool:
    return text.strip() in MISSING_TEXTS


def is_embedding(cell: object) -> bool:
    """Whether a cell holds a list of numbers, or one written out as `[0.1, 0.2]`."""
    if isinstance(cell, str):
        parts = WRAPPING.sub(" ", cell[:200]).split()[: -1 if len(cell) > 200 else None]
        enclosed = re.match(r"\s*(\w+\()?[\[{]", cell)
        bare = len(parts) > 7 or sum("." in part for part in parts) > 2
        numbers = sum(bool(NUMBER.fullmatch(part)) or part in (ELIDED, "nan") for part in parts)
        return bool(parts and (enclosed or bare)) and numbers >= len(parts) - (
            len(parts) > 4 and bool(enclosed)
        )
    with suppress(ValueError):  # lists of uneven lists
        return hasattr(cell, "__len__") and np.asarray(cell).dtype.kind in NUMBER_KINDS
    return False


def number_in(cell: Any) -> float:
    if isinstance(cell, str):
        cell = cell.strip().replace("\N{MINUS SIGN}", "-")
        if not NUMBER.fullmatch(cell):
            return np.nan
    try:
        return float(cell) if np.ndim(cell) == 0 else np.nan
    except (TypeError, ValueError):
        return np.nan


def _embedding_in(cell: Any) -> Array:
    if isinstance(cell, bytes):
        return np.frombuffer(cell, "<f4", len(cell) // 4)
    if isinstance(cell, str) and is_embedding(cell):
        plain = not re.search(r"[^-+.,\de ]", cell.strip("[] "))  # the quick and usual case
        texts = (cell.strip("[] ").replace(",", " ") if plain else WRAPPING.sub(" ", cell)).split()
        try:
            return np.array(texts, np.float64)
        except ValueError:
            return np.array([number_in(text) for text in texts])
    return np.ravel(cell) if is_embedding(cell) else np.empty(0)


def _cells(series: Any) -> Array:
    if series.dtype.kind not in NUMBER_KINDS:
        return np.asarray(series.astype(object).to_numpy(na_value=None))
    if isinstance(series.dtype, np.dtype) or not series.hasnans:
        return np.asarray(series.to_numpy())
    return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
