"""Cells of a text file that are not features: ids, and the values and tags that filters ask about.

A feature may be rounded. These may not, or two ids, or two tenants, could become one.
"""

import ast
import csv
import re
from contextlib import suppress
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
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PLAIN_LIST = re.compile(r"\['[^'\\]*'(, '[^'\\]*')*\]")
_BOOLEANS = {"false": False, "true": True}


def as_ids(cells: Array) -> Array:
    """From text. Whole numbers if they all print as they were written; otherwise that text."""
    texts = [None if cell is None else cell.strip() for cell in cells]
    written = (text for text in texts if text is not None)
    if any(has_leading_zero(text) or not _WHOLE.fullmatch(text) for text in written):
        return np.array(texts, object)
    return _integers([None if text is None else _whole(text) for text in texts])


def as_codes(cells: Array, like: Array | None = None) -> Array:
    """From text, for a filter that asks for equal values.

    They stay text where numbers would make two of them one, here or in another file: `007`, or
    `1.1` beside `1.10`. `like` has the column's cells in the file that this one must agree with.
    """
    texts = [None if cell is None else cell.strip() for cell in cells]
    written = {text for text in texts if text is not None}
    values = written - MISSING_TEXTS
    others = set() if like is None else {cell for cell in like if isinstance(cell, str)}
    if "NA" in others or (all(map(_CODE.fullmatch, values | others)) and not _are_booleans(values)):
        values |= {"NA"} & written
    numbers = as_numbers(cells)
    if numbers is None or others or "NA" in values or not _stay_apart(values):
        return np.array([text if text in values else None for text in texts], object)
    return numbers


def as_sizes(cells: Array) -> Array:
    """From text, for a filter that asks for a range."""
    numbers = as_numbers(cells)
    return as_codes(cells) if numbers is None else numbers


def as_numbers(cells: Array) -> Array | None:
    """From text, with no whole number rounded. None unless all are numbers, or all booleans."""
    texts = [None if cell is None else cell.strip() for cell in cells]
    values = {text for text in texts if text is not None} - MISSING_TEXTS
    meanings: dict[str | None, Any]
    if _are_booleans(values):
        meanings = {text: _BOOLEANS[text.lower()] for text in values}
    elif all(map(_WHOLE.fullmatch, values)):
        meanings = {text: _whole(text) for text in values}
        return _integers([meanings.get(text) for text in texts])
    elif all(map(NUMBER.fullmatch, values)):
        meanings = {text: _number(text) for text in values}
    else:
        return None
    are_floats = all(isinstance(meaning, float) for meaning in meanings.values())
    return np.array([meanings.get(text) for text in texts], np.float64 if are_floats else object)


def _stay_apart(texts: set[str]) -> bool:
    """Whether these numbers are as many as their spellings, and an attribute can hold them."""
    if _are_booleans(texts):
        return True
    if any(map(has_leading_zero, texts)):
        return False
    numbers = {_number(text) for text in texts}
    spellings = {re.sub(r"\.0*$", "", text) for text in texts}
    too_large = any(isinstance(number, int) and abs(number) >= 2**63 for number in numbers)
    return len(numbers) == len(spellings) and not too_large


def exact_whole_numbers(numbers: Array, texts: Array) -> Array:
    """The `numbers` that were read from `texts`, unless float64 has rounded whole ones."""
    if numbers.dtype.kind == "f" and too_large_for_floats(numbers):
        return as_sizes(texts)
    return numbers


def as_tags(sheet: Sheet, column: Column, is_filtered: bool) -> Array:
    """Lists, if the cells are written as `['a', 'b']`: a text file has no other form for them."""
    cells = column.cells
    present = [row for row, cell in enumerate(cells) if cell is not None]
    written = [cells[row] for row in present if str(cells[row]).startswith(("[", "{"))]
    # Without quotes, a lone [draft] may well be text. So it takes a filter, and a comma somewhere.
    unquoted = is_filtered and any("," in text for text in written)
    if 2 * len(written) <= len(present) or _list_in(written[0], unquoted) is None:
        return cells
    lists = np.full(len(cells), None)
    for row in present:
        lists[row] = _list_in(cells[row], unquoted)
        if lists[row] is None and not is_filtered:
            return cells
        if lists[row] is None:
            raise InputError(
                f"{sheet.where(row, column)}: {str(cells[row])[:40]!r} is no list of tags like "
                "those of the other rows; write it as ['a', 'b']"
            )
    return lists


def _list_in(text: Any, unquoted: bool) -> list[Any] | None:
    """As Python or NumPy print one. If `unquoted`, also DuckDB's [a, b] and PostgreSQL's {a,b}."""
    if not isinstance(text, str) or text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    if _PLAIN_LIST.fullmatch(text):  # the usual kind, for which Python's parser is too slow
        return text.split("'")[1::2]
    inner = text[1:-1]
    # NumPy writes no commas, and Python would join its texts into one.
    if re.fullmatch(rf"(\s*({QUOTED}|-?\d+\b))+\s*", inner):
        inner = ", ".join(re.findall(rf"{QUOTED}|-?\d+", inner))
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        tags = ast.literal_eval(f"[{inner}]")
        is_flat = isinstance(tags, list) and all(isinstance(t, str | int | None) for t in tags)
        return tags if is_flat and (unquoted or text[0] == "[") else None
    if not unquoted or re.search(r"[\[\]{}:]", inner):
        return None
    return [tag.strip() for tag in next(csv.reader([inner], skipinitialspace=True))]


def _whole(text: str) -> int | None:
    match = _WHOLE.fullmatch(text)
    return int(match[1] + match[2]) if match else None


def _number(text: str) -> float:
    """A float, unless that would round a whole number."""
    whole = _whole(text)
    return whole if whole is not None and abs(whole) >= EXACT_IN_FLOAT64 else float(text)


def has_leading_zero(text: str) -> bool:
    return re.match(r"-?0\d|\+\d+$", text) is not None


def _are_booleans(texts: set[str]) -> bool:
    return bool(texts) and all(text.lower() in _BOOLEANS for text in texts)


def _integers(numbers: list[int | None]) -> Array:
    """As int64 if they fit. With gaps, as float64 if that is exact. Otherwise as objects."""
    largest = max((abs(number) for number in numbers if number is not None), default=0)
    if None not in numbers and largest < 2**63:
        return np.array(numbers, np.int64)
    return np.array(numbers, np.float64 if largest < EXACT_IN_FLOAT64 else object)
