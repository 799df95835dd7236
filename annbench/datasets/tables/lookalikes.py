"""Columns of numbers that are probably not features: ids, row numbers and labels."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from annbench.datasets.tables.columns import SURVEYED_CELLS, Column

ID_NAME = re.compile(
    r"(?i:|#|id|idx|index|uuid|row|rowid|row[ _.]?(no\.?|num|number|names?)|no\.|nr\.?|key"
    r"|unnamed: \d+(\.\d+)?|level_0|__index_level_\d+__|id[ _.].+|.*[ _.]id)|.*[a-z](Id|ID)"
)
LABEL_NAMES = frozenset({"label", "labels", "class", "target"})
LABEL_WORDS = re.compile(r"(?i)y|(.*[ _.])?(label|class|target|category|cluster|outcome)([ _.].*)?")
FEWEST_FOR_A_PATTERN = 8
"""Fewer rows than this can count upwards, or repeat a few values, by chance."""
MOST_CLASSES = 1000
NUMBERED_EMBEDDING = re.compile(r"(?i)((emb(ed(ding)?)?s?|vec(tor)?|dim)[ _.-]?)\d+")
DECIDING_SHARE = 0.99


def looks_like_id(column: Column, first: bool, others: Sequence[Column]) -> bool:
    """It is named like an id, counts the rows in any order, or is a first column of unique keys."""
    if ID_NAME.fullmatch(column.name.strip()):
        return True
    start = column.numbers[:100].tolist()
    if len(set(start)) < len(start) or not _whole(column):
        return False
    values = column.numbers[np.isfinite(column.numbers)].astype(np.float64)
    if len(values) < FEWEST_FOR_A_PATTERN:
        return first and len(values) > 2 and values[0] in (0, 1) and all(np.diff(values) == 1)
    if len(np.unique(values)) < len(values):
        return False
    counts_rows = np.ptp(values) < len(column.numbers)
    ascending = (np.diff(values) > 0).all()
    unnamed_key = column.name == "1" and _mostly_fractions(others)
    return bool(counts_rows or (first and (ascending or unnamed_key)))


def has_classes(column: Column) -> bool:
    """It repeats a few texts or whole numbers."""
    distinct = len(set(map(str, column.survey)))
    repeats = 2 <= distinct <= min(MOST_CLASSES, len(column.survey) // 2)
    return repeats and (column.kind != "numbers" or _whole(column))


def looks_like_labels(column: Column, features: Sequence[Column]) -> bool:
    """It has classes, and either a label's name or, first or last, values unlike the others."""
    named = LABEL_WORDS.fullmatch(column.name)
    at_edge = column in (features[0], features[-1])
    if not (named or at_edge) or len(features) == 1 or not has_classes(column):
        return False
    others = [other for other in features if other is not column]
    if named and column.name.lower() != "y":
        return True
    if _mostly_fractions(others):
        return True
    values, counts = np.unique(column.survey, return_counts=True)
    largest = max(np.nanmax(other.numbers[:SURVEYED_CELLS]) for other in _some(others))
    counting = values.dtype.kind in "iuf" and len(values) > values[-1] - 1 >= values[0] >= 0
    if counting and largest > 4 * values[-1] and counts.max() < 3 * counts.min():
        return True
    usual = np.median([len(set(other.survey)) for other in _some(others)])
    return bool(3 * len(set(column.survey)) <= 2 * usual)


def likeness_to_labels(column: Column) -> tuple[bool, bool]:
    """Whether it has a label's name, and whether no one value nearly fills it."""
    [(_, count)] = Counter(column.survey).most_common(1)
    return bool(LABEL_WORDS.fullmatch(column.name)), count < 0.8 * len(column.survey)


def deciding(features: Sequence[Column]) -> Column | None:
    """The column that is nearly all of most distances between rows, if there is one."""
    rows = len(features[0].cells)
    if len(features) < 3 or rows < FEWEST_FOR_A_PATTERN:
        return None
    pairs = np.random.default_rng(0).integers(rows, size=(2, 200))
    with np.errstate(all="ignore"):
        ends = np.array([column.numbers[pairs] for column in features], np.float64)
        squares = np.nan_to_num(ends[:, 0] - ends[:, 1]) ** 2
        decided = (squares > DECIDING_SHARE * squares.sum(axis=0)).mean(axis=1)
    return features[decided.argmax()] if decided.max() > 0.75 else None


def _whole(column: Column) -> bool:
    if column.numbers.dtype.kind != "f":
        return True
    values = column.numbers[:: max(1, len(column.numbers) // SURVEYED_CELLS)]
    return np.array_equal(values, np.rint(values), equal_nan=True)


def _mostly_fractions(columns: Sequence[Column]) -> bool:
    some = _some(columns)
    return 2 * sum(not _whole(column) for column in some) >= len(some) > 0


def _some(columns: Sequence[Column]) -> Sequence[Column]:
    return columns[:: max(1, len(columns) // 32)]
