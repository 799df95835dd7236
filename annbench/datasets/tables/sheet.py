"""Columns side by side, and finding those that the user or the training rows name."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from annbench.datasets.named_arrays import listed
from annbench.datasets.table import Table, row_number
from annbench.datasets.tables.columns import Column
from annbench.errors import InputError, unknown


@dataclass(frozen=True, eq=False)
class Sheet:
    origin: str
    columns: list[Column]  # without a header, their names are their numbers, from 1
    place: Callable[[int], str] = row_number

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def where(self, row: int, column: Column) -> str:
        return f"{self.origin}, {self.place(row)}, column {column.name!r}"

    def chosen(self, *wanted: object) -> list[Column]:
        """Each of `wanted` is a column, several with commas between them, or None."""
        names, texts = self.names, [str(text) for text in wanted if text is not None]
        parts = [part for text in texts for part in ([text] if text in names else text.split(","))]
        return [self.columns[position_of(part, names, self.origin)] for part in parts]

    def like(self, train: Table) -> tuple[list[Column], Column | None]:
        """The features and the label of `train`: by name, or without names by position."""
        assert train.columns is not None
        all_keys, keys = _keys(train.all_columns), _keys(self.names)
        used = [all_keys[position] for position in train.used_columns]
        features = used[: len(train.columns)]
        if "1" in (self.names[0], train.all_columns[0]):
            if len(keys) not in (len(all_keys), len(features)):
                raise InputError(
                    f"dimensions differ: {self.origin} has {len(keys):,} columns, and "
                    f"{train.origin} has {len(features):,} features in {len(all_keys):,}"
                )
            keys = all_keys if len(keys) == len(all_keys) else features
        by_key = dict(zip(keys, self.columns, strict=True))
        if lacking := [key[0] for key in features if key not in by_key]:
            raise InputError(
                f"{self.origin} lacks columns that {train.origin} has: {listed(lacking)}"
            )
        return [by_key[key] for key in features], by_key.get(used[-1]) if used != features else None


def position_of(wanted: str, names: Sequence[str], origin: object) -> int:
    """A column by its name, in any case, or by its number: 1 is the first and -1 the last."""
    for spelling in (str, str.casefold):
        found = [at for at, name in enumerate(names) if spelling(name) == spelling(wanted.strip())]
        if len(found) > 1:
            raise InputError(f"{origin} has {len(found)} columns named {wanted!r}; give its number")
        if found:
            return found[0]
    if not re.fullmatch(r"-?\d+", wanted):
        hint = unknown("column", wanted, [name for name in names[:50] if name.isprintable()])
        raise InputError(f"{origin}: {hint}")
    if not 1 <= abs(number := int(wanted)) <= len(names):
        raise InputError(f"{origin} has no column {number}: they count from 1 to {len(names)}")
    return number - 1 if number > 0 else len(names) + number


def _keys(names: Iterable[str]) -> list[tuple[str, int]]:
    """Each name, and how often it has come so far."""
    repeats: dict[str, Iterator[int]] = defaultdict(count)
    return [(name, next(repeats[name])) for name in names]
