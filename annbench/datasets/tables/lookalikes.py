"""Columns of numbers that are probably not features: ids, row numbers and labels."""

import re
from collections import Counter

import numpy as np

from annbench.datasets.tables.columns import SURVEYED_CELLS, Column

ID_NAME = re.compile(
    r"(?i:|#|id|idx|index|uuid|row|rowid|row[ _.]?(no\.?|num|number|names?)|no\.|nr\.?|key"
    r"|unnamed: \d+(\.\d+)?|level_0|__index_level_\d+__|id[ _.].+|.*[ _.]id)|.*[a-z](Id|ID)"
)
LABEL_WORDS = re.compile(r"(?i)(.*[ _.])?(label|class|target|category|cluster|outcome)([ _.].*)?")
FEWEST_FOR_A_PATTERN = 8
"""Fewer rows than this can count upwards, or repeat a few values, by chance."""


def is_id(column: Column, numeric: list[Column]) -> bool:
    """It is named like one, counts the rows in any order, or is a first column of unique keys."""
    if len(numeric) == 1 or ID_NAME.fullmatch(column.name.strip()):
        return len(numeric) > 1
    if len(set(start := column.numbers[:100].tolist())) < len(start) or not _whole(column):
        return False
    values, first = column.numbers[np.isfinite(column.numbers)].astype(float), column is numeric[0]
    if len(values) < FEWEST_FOR_A_PATTERN:
        return first and len(values) > 2 and values[0] in (0, 1) and all(np.diff(values) == 1)
    is_key = first and ((np.diff(values) > 0).all() or (column.name == "1" and _fractions(numeric)))
    counts_rows = np.ptp(values) < len(column.cells)
    return bool((is_key or counts_rows) and len(np.unique(values)) == len(values))


def has_classes(column: Column) -> bool:
    """It repeats a few texts or whole numbers."""
    repeats = 2 <= len(set(map(str, column.survey))) <= len(column.survey) // 2
    return repeats and (column.kind != "numbers" or _whole(column))


def like_labels(features: list[Column]) -> list[Column]:
    """The likeliest first: those named so, and a first or last one that is unlike the others."""

    def is_unlike(column: Column) -> bool:
        others = [
            other for other in features[:: max(1, len(features) // 32)] if other is not column
        ]
        values, counts = np.unique(column.numbers[np.isfinite(column.numbers)], return_counts=True)
        largest = max(np.nanmax(other.numbers[:SURVEYED_CELLS], initial=0) for other in others)
        counting = (
            0 <= values[0] <= values[-1] - 1 < len(values) and counts.max() < 3 * counts.min()
        )
        fewer = 3 * len(set(column.survey)) <= 2 * np.median([len(set(c.survey)) for c in others])
        return bool(_fractions(others) or fewer or (counting and largest > 4 * values[-1]))

    named = [c for c in features if LABEL_WORDS.fullmatch(c.name) and has_classes(c)]
    placed = [features[-1], features[0], *(c for c in features if c.name.lower() == "y")]
    placed = [c for c in placed if len(features) > 1 and has_classes(c) and is_unlike(c)]
    placed.sort(
        key=lambda c: (c.name.lower() != "y", max(Counter(c.survey).values()) > 0.8 * len(c.survey))
    )
    return list(dict.fromkeys(named[::-1] * (len(features) > 1) + placed))


def deciding(features: list[Column]) -> Column | None:
    """The column that is over 99% of most distances between rows, if there is one."""
    if len(features) < 3 or (rows := len(features[0].cells)) < FEWEST_FOR_A_PATTERN:
        return None
    pairs = np.random.default_rng(0).integers(rows, size=(2, 200))
    with np.errstate(all="ignore"):
        ends = np.array([column.numbers[pairs] for column in features], np.float64)
        squares = np.nan_to_num(ends[:, 0] - ends[:, 1]) ** 2
        decided = (squares > 0.99 * squares.sum(axis=0)).mean(axis=1)
    return features[decided.argmax()] if decided.max() > 0.75 else None


def _whole(column: Column) -> bool:
    values = column.numbers[:: max(1, len(column.numbers) // SURVEYED_CELLS)].astype(float)
    return np.array_equal(values, np.rint(values), equal_nan=True)


def _fractions(columns: list[Column]) -> bool:
    some = columns[:: max(1, len(columns) // 32)]
    return 2 * sum(map(_whole, some)) <= len(some)
