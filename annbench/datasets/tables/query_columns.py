"""Matching the columns of queries, or of a further shard, to those of the training rows."""

from collections import Counter
from collections.abc import Iterable

from annbench.datasets.named_arrays import listed
from annbench.datasets.table import Table
from annbench.datasets.tables.columns import Column, Sheet
from annbench.errors import InputError


def like_training(sheet: Sheet, train: Table) -> tuple[list[Column], Column | None]:
    """The query columns that match the training rows': by name, or without names by position."""
    assert train.columns is not None
    all_keys = _keys(train.all_columns)
    used = [all_keys[position] for position in train.used_columns]
    features, keys = used[: len(train.columns)], _keys(column.name for column in sheet.columns)
    if not (sheet.named and train.all_columns[0] != "1"):
        fitting = [each for each in (all_keys, features) if len(each) == len(sheet.columns)]
        if not fitting:
            raise InputError(
                f"dimensions differ: {sheet.origin} has {len(sheet.columns):,} columns, and "
                f"{train.origin} has {len(train.columns):,} features in {len(train.all_columns):,}"
            )
        keys = fitting[0]
    by_key = dict(zip(keys, sheet.columns, strict=True))
    if lacking := [name for name, repeat in features if (name, repeat) not in by_key]:
        raise InputError(f"{sheet.origin} lacks columns that {train.origin} has: {listed(lacking)}")
    label = None if train.label_column is None else by_key.get(used[-1])
    return [by_key[key] for key in features], label


def _keys(names: Iterable[str]) -> list[tuple[str, int]]:
    """Each name, and how often it has come so far."""
    seen: Counter[str] = Counter()
    keys = []
    for name in names:
        seen[name] += 1
        keys.append((name, seen[name]))
    return keys
