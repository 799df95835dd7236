"""Dates that a table holds as text, which a range must not compare by the alphabet."""

import datetime
import re

import numpy as np

from annbench.datasets.labels import MISSING_TEXTS
from annbench.datasets.rows import Array

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(.*)", re.DOTALL)
_YEAR_LAST = re.compile(
    r"\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d\d(\d\d)?\b"  # 1/6/2025, 1-Jun-25
    r"|[A-Za-z]{3,9} \d\d?, \d{4}"  # June 1, 2025
)


def as_times(cells: Array) -> Array:
    """If every cell is a gap or a date that begins with its year. Otherwise the same cells."""
    if cells.dtype != object:
        return cells
    times = np.full(len(cells), None)
    for row, cell in enumerate(cells):
        if cell is None or (isinstance(cell, str) and cell.strip() in MISSING_TEXTS):
            continue
        times[row] = time_in(cell)
        if times[row] is None:
            return cells
    return times


def time_in(cell: object) -> datetime.datetime | None:
    """From `2025-06-01` or `2025/6/1`, perhaps with ISO 8601's time and zone after it."""
    match = _YEAR_FIRST.fullmatch(cell.strip()) if isinstance(cell, str) else None
    if not match:
        return None
    year, month, day, rest = match.groups()
    try:
        return datetime.datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}{rest}")
    except ValueError:
        return None


def looks_like_date(text: str) -> bool:
    return bool(_YEAR_FIRST.match(text) or _YEAR_LAST.match(text))
