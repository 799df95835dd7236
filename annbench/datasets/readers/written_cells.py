"""Cells of a text file that are not features: ids, and the values and tags that filters ask about.

A feature may be rounded. These may not, or two ids, or two tenants, could become one.
"""

import ast
import re
from typing import Any

import numpy as np

from annbench.datasets.cell_values import EXACT_IN_FLOAT64, too_large_for_floats
from annbench.datasets.labels import MISSING_TEXTS
from annbench.datasets.rows import Array
from annbench.datasets.tables.columns import NUMBER, Column
from annbench.datasets.tables.sheet import Sheet
from annbench.errors import InputError

_WHOLE = re.compile(r"([-+]?)(\d+)(?:\.0*)?")
_CODE = re.compile(r"[A-Z]{2,5}")
"""Such as EU or APAC, among which NA is a region and no gap."""
_BOOLEANS = {"false": False, "true": True}


def as_ids(cells: Array) -> Array:
    """From text. Whole numbers if they all print as they were written; otherwise that text."""
    texts = [None if cell is None else cell.strip() for cell in cells]
    numbers = [_whole(text) for text in texts if text is not None]
    if None in numbers or any(_has_leading_zero(text) for text in texts if text is not None):
        return np.array(texts, object)
    return _integers([None if text is None else _whole(text) for text in texts])


def as_values(cells: Array) -> Array:
    """From text. Numbers or booleans if they all are, and stay apart so; otherwise that text."""
    texts = [None if cell is None else cell.strip() for cell in cells]
    distinct = {text for text in texts if text is not None} - MISSING_TEXTS
    if distinct and all(map(_CODE.fullmatch, distinct)) and not _are_booleans(distinct):
        distinct.add("NA")
    meanings: dict[Any, Any] = {text: text for text in distinct}
    if _are_booleans(distinct):
        meanings = {text: _BOOLEANS[text.lower()] for text in distinct}
    elif all(map(_WHOLE.fullmatch, distinct)):
        spellings = {text.lstrip("+").partition(".")[0] for text in distinct}
        numbers = {text: _whole(text) for text in distinct}
        if len(spellings) == len(set(numbers.values())):  # unlike 007 and 7
            return _integers([numbers.get(text or "") for text in texts])
    elif all(map(NUMBER.fullmatch, distinct)):
        meanings = {text: _number(text) for text in distinct}
    values = np.array([meanings.get(text) for text in texts], object)
    if all(isinstance(meaning, float) for meaning in meanings.values()):
        return values.astype(np.float64)
    return values


def exact_whole_numbers(numbers: Array, texts: Array) -> Array:
    """The `numbers` that were read from `texts`, unless float64 has rounded whole ones."""
    if numbers.dtype.kind == "f" and too_large_for_floats(numbers):
        return as_values(texts)
    return numbers


def as_tags(sheet: Sheet, column: Column, is_filtered: bool) -> Array:
    """Lists, if the cells are written as `['a', 'b']`: a text file has no other form for them."""
    cells = column.cells
    written = [row for row, cell in enumerate(cells) if isinstance(cell, str) and cell[:1] == "["]
    present = [row for row, cell in enumerate(cells) if cell is not None]
    if 2 * len(written) <= len(present) or _list_in(cells[written[0]]) is None:
        return cells
    lists = np.full(len(cells), None)
    for row in present:
        lists[row] = _list_in(cells[row])
        if lists[row] is None and not is_filtered:
            return cells
        if lists[row] is None:
            raise InputError(
                f"{sheet.where(row, column)}: {str(cells[row])[:40]!r} is no list of tags like "
                "those of the other rows; write it as ['a', 'b']"
            )
    return lists


def _list_in(text: Any) -> list[Any] | None:
    if not isinstance(text, str) or not text.startswith("["):
        return None
    # NumPy writes no commas between texts, which Python would then join into one.
    text = re.sub(r"""(?<=\S['"])\s+(?=['"])""", ", ", text) if "," not in text else text
    if re.fullmatch(r"\[[-\d\s]+\]", text):
        text = f"[{', '.join(text[1:-1].split())}]"
    try:
        tags = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    is_flat = isinstance(tags, list) and all(isinstance(tag, str | int | None) for tag in tags)
    return tags if is_flat else None


def _whole(text: str) -> int | None:
    match = _WHOLE.fullmatch(text)
    return int(match[1] + match[2]) if match else None


def _number(text: str) -> float:
    """A float, unless that would round a whole number."""
    whole = _whole(text)
    return whole if whole is not None and abs(whole) >= EXACT_IN_FLOAT64 else float(text)


def _has_leading_zero(text: str) -> bool:
    return re.match(r"[-+]?0\d|\+", text) is not None


def _are_booleans(texts: set[str]) -> bool:
    return bool(texts) and all(text.lower() in _BOOLEANS for text in texts)


def _integers(numbers: list[int | None]) -> Array:
    """As int64 if they fit. With gaps, as float64 if that is exact. Otherwise as objects."""
    largest = max((abs(number) for number in numbers if number is not None), default=0)
    if None not in numbers and largest < 2**63:
        return np.array(numbers, np.int64)
    return np.array(numbers, np.float64 if largest < EXACT_IN_FLOAT64 else object)
