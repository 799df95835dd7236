"""The columns that the user names, and those that plainly are the vectors or the ids."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from annbench.datasets.named_arrays import listed
from annbench.datasets.request import ReadRequest
from annbench.datasets.tables import lookalikes
from annbench.datasets.tables.columns import Column, Sheet
from annbench.errors import InputError, unknown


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


def chosen(sheet: Sheet, wanted: Iterable[str]) -> list[Column]:
    names = [column.name for column in sheet.columns]
    parts = [part for text in wanted for part in ([text] if text in names else text.split(","))]
    return [sheet.columns[position_of(part, names, sheet.origin)] for part in parts]


def id_column(sheet: Sheet, request: ReadRequest) -> Column | None:
    names, wanted = [column.name for column in sheet.columns], request.options.id
    if wanted is None or request.like:
        return next((c for c in sheet.columns if c.name.lower() == (wanted or "id").lower()), None)
    column = sheet.columns[position_of(str(wanted), names, sheet.origin)]
    [(value, count)] = Counter(map(str, column.cells.tolist())).most_common(1)
    if count > 1:
        raise InputError(f"{sheet.origin}: --id {column.name!r} has {value[:40]!r} {count} times")
    return column


def vector_columns(sheet: Sheet, candidates: list[Column], request: ReadRequest) -> set[Column]:
    """Those that --vectors names, or that plainly are the vectors; none if it is just features."""
    names = [column.name for column in sheet.columns]
    if request.like:
        if (wanted := request.like.vector_column) in names:
            return {sheet.columns[names.index(wanted)]}
    elif (wanted := request.options.vectors) is not None:
        matching = (
            [] if wanted in names else [c for c in candidates if fnmatchcase(c.name, str(wanted))]
        )
        fields = [
            c for c in candidates if c.name.startswith(f"{wanted}.") and c.kind == "embeddings"
        ]
        named = matching or fields or chosen(sheet, [str(wanted)])
        kinds = ("numbers",) if len(named) > 1 else ("numbers", "embeddings", "bytes")
        if wrong := [column.name for column in named if column.kind not in kinds]:
            raise InputError(
                f"{sheet.origin}: --vectors needs numbers or one list column, not {listed(wrong)}"
            )
        return set(named)
    lists = [column for column in candidates if column.kind == "embeddings"]
    even = [c for c in lists if c.cells.ndim > 1 or any(isinstance(cell, str) for cell in c.survey)]
    if len(lists := even or lists) > 1:
        found = listed(column.name for column in lists)
        raise InputError(
            f"{sheet.origin} has several columns of lists, {found}; choose with --vectors"
        )
    for column in () if lists else candidates:
        if column.kind == "bytes" and not lookalikes.ID_NAME.fullmatch(column.name):
            raise InputError(
                f"{sheet.origin}: column {column.name!r} holds bytes; "
                f"pass --vectors {column.name!r} if they are vectors of float32, "
                f"or --ignore {column.name!r}"
            )
    numbered = defaultdict(list)
    for column in candidates:
        if match := lookalikes.NUMBERED_EMBEDDING.fullmatch(column.name):
            numbered[match[1]].append(column)
    runs = [run for run in numbered.values() if len(run) > 3]
    if len(found_runs := [lists] * bool(lists) + runs) > 1:
        found = listed(
            run[0].name if len(run) == 1 else re.sub(r"\d+$", "*", run[0].name)
            for run in found_runs
        )
        raise InputError(
            f"{sheet.origin}: each of {found} may be the vectors; choose with --vectors"
        )
    return set(found_runs[0]) if found_runs and (lists or not request.options.keep) else set()
