"""Labels of any kind as class numbers, or as the targets of a regression."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from annbench.datasets.rows import Array, shape_text
from annbench.datasets.table import Contents, Table
from annbench.errors import InputError

MISSING = -1
FEW_CLASSES = 20
LABEL_NAMES = frozenset({"label", "labels", "class", "target"})
MISSING_TEXTS = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N"}
)


def as_label_list(labels: Any, origin: object) -> Array:
    """One label per row, from a list, a single column or one-hot rows."""
    array: Array = np.asarray(labels)
    if array.ndim == 2 and 1 in array.shape:
        return array.ravel()
    if array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        return np.asarray(array.argmax(axis=1))
    if array.ndim != 1:
        raise InputError(
            f"{origin}: expected one label per row, found {shape_text(array.shape)} values"
        )
    return array


def with_class_numbers(
    contents: Contents, task: str | None = None
) -> tuple[Contents, tuple[str, ...]]:
    """The contents with their labels numbered in sorted order, and the text of each number.

    Quantities become float64 instead, and have no texts.
    """
    train, test = contents.train, contents.test
    if train.labels is None or (test is not None and test.labels is None):
        return _unlabelled(contents), ()
    tables = [train] if test is None else [train, test]
    task = task or contents.task
    if task == "regression" and all(np.asarray(t.labels).dtype.kind in "iuf" for t in tables):
        return _with_targets(contents, [np.asarray(table.labels) for table in tables]), ()
    distinct = [_distinct(table) for table in tables]
    every = {text for found, _ in distinct for text in found}
    keys = _sort_keys(every - MISSING_TEXTS)
    if "NA" in every and any(isinstance(key, str) for key in keys.values()):
        keys["NA"] = "NA"
    classes = sorted(set(keys.values()))
    number_of = {key: number for number, key in enumerate(classes)}
    numbered = []
    for table, (found, positions) in zip(tables, distinct, strict=True):
        own = [number_of[keys[text]] if text in keys else MISSING for text in found]
        numbered.append(replace(table, labels=np.array(own, np.int32)[positions]))
    numbers = np.concatenate([np.asarray(table.labels) for table in numbered])
    surely_classes = task is not None
    counts = np.bincount(numbers[numbers != MISSING])
    if not surely_classes and (slip := _misspelt(classes, counts)):
        raise InputError(
            f"{train.origin}: the rare label {slip[0]!r} differs from {slip[1]!r} only in case "
            "or form; mend it, or pass --task classification to keep them apart"
        )
    if task == "regression" or (not task and _are_quantities(classes, counts)):
        if classes and isinstance(classes[0], str):
            word = next(text for text in classes if isinstance(_sort_keys({text})[text], str))
            raise InputError(
                f"{train.origin}: regression needs numbers as labels, not {word[:40]!r}"
            )
        values = np.array([*classes, np.nan], np.float64)
        note = (
            f"Regression: the labels are {len(classes):,} different numbers from {values[0]:g} to "
            f"{values[-2 if classes else 0]:g}. If they are classes, pass --task classification"
        )
        contents = replace(contents, notes=[*contents.notes, *[note] * (not task)])
        return _with_targets(contents, [values[table.labels] for table in numbered]), ()
    test = None if test is None else numbered[1]
    return replace(contents, train=numbered[0], test=test), tuple(map(str, classes))


def _with_targets(contents: Contents, targets: list[Array]) -> Contents:
    train, *test = (
        replace(table, labels=own.astype(np.float64))
        for table, own in zip((contents.train, contents.test), targets, strict=False)
        if table
    )
    return replace(contents, train=train, test=test[0] if test else None)


def _misspelt(classes: list[Any], counts: Array) -> tuple[str, str] | None:
    commonest: dict[str, int] = {}
    for number in np.argsort(-counts, kind="stable"):
        plain = unicodedata.normalize("NFKC", str(classes[number])).casefold().rstrip(".")
        usual = commonest.setdefault(plain, number)
        if 5 * counts[number] < counts[usual] and len(classes[number]) > 1:
            return classes[number], classes[usual]
    return None


def _are_quantities(values: list[Any], counts: Array) -> bool:
    """Numbers are classes if they count from 0 or 1, are few, or are about equally common."""
    if not values or isinstance(values[0], str):
        return False
    whole = all(isinstance(value, int) for value in values)
    if whole and -1 <= values[0] <= 1 and len(values) >= 0.9 * (values[-1] - values[0] + 1):
        return False
    if len(values) <= FEW_CLASSES:
        return bool(2 * len(values) > counts.sum() and (not whole or len(values) > 5))
    return not (whole and counts.min() > 1 and counts.max() <= 3 * counts.min())


def _unlabelled(contents: Contents) -> Contents:
    train, test = contents.train, contents.test
    if test is None or (train.labels is None and test.labels is None):
        return contents
    lacking, flag = (
        ("queries", "query-label") if test.labels is None else ("training rows", "label")
    )
    return replace(
        contents,
        train=replace(train, labels=None),
        test=replace(test, labels=None),
        notes=[*contents.notes, f"No accuracy: the {lacking} have no labels (see --{flag}-file)"],
    )


def class_values(classes: Sequence[str]) -> list[Any]:
    """As numbers if they all are."""
    return list(map(_sort_keys(set(classes)).get, classes))


def class_numbers(labels: Array, classes: Sequence[str]) -> tuple[Array, tuple[str, ...]]:
    """Of further labels; and the classes, with any new ones at the end."""
    texts = [_text(label) for label in labels]
    if missing := MISSING_TEXTS.intersection(texts).difference(classes):
        raise InputError(f"a label is missing: {min(missing)!r}")
    keys = _sort_keys({*classes, *texts})
    text_of = {keys[text]: text for text in classes}
    for text in texts:
        text_of.setdefault(keys[text], text)
    numbers = {key: number for number, key in enumerate(text_of)}
    return np.array([numbers[keys[text]] for text in texts]), tuple(text_of.values())


def _distinct(table: Table) -> tuple[list[str], Array]:
    """The text of each different label, and each row's position among them."""
    labels = np.asarray(table.labels)
    if labels.dtype == object:
        seen: dict[str, int] = {}
        positions = [seen.setdefault(_text(label), len(seen)) for label in labels]
        return list(seen), np.array(positions)
    values, inverse = np.unique(labels, return_inverse=True)
    return [_text(value) for value in values], inverse


def _text(label: object) -> str:
    if isinstance(label, bytes):
        label = label.decode(errors="backslashreplace")
    return "" if label is None else unicodedata.normalize("NFC", str(label).strip())


def _sort_keys(texts: set[str]) -> dict[str, Any]:
    """Numbers if every label is one, so that 2 comes before 10 and is the same class as 2.0."""
    try:
        return {text: _number(text) for text in texts}
    except ValueError:
        return {text: text for text in texts}


def _number(text: str) -> float:
    if "_" in text:  # Python reads 1_1 as 11
        raise ValueError(text)
    if text.lstrip("+-").isdigit():
        return int(text)
    value = float(text)
    return int(value) if value.is_integer() else value
