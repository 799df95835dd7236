"""Which of a sheet's columns are features, which is the label, and which are left out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from annbench.datasets.named_arrays import listed
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array
from annbench.datasets.table import Contents, Table
from annbench.datasets.tables import lookalikes
from annbench.datasets.tables.columns import Column, Sheet, number_in
from annbench.errors import InputError, unknown


def contents_of_sheet(sheet: Sheet, request: ReadRequest) -> Contents:
    if not sheet.columns or not len(sheet.columns[0].cells):
        raise InputError(f"{sheet.origin} has no rows of data")
    if request.like is not None and request.like.columns is not None:
        features, label = _like_training(sheet, request.like)
        return Contents(_table(sheet, features, label, request))
    label = _label(sheet, request)
    features, left_out = _features(sheet, label, request)
    notes = [f"Columns used: {listed(column.name for column in features)}"]
    if label is not None:
        notes.append(f"Label: column {label.name!r}")
    if left_out:
        groups = (f"{listed(names)} ({reason})" for reason, names in left_out.items())
        notes.append(f"Columns left out: {'; '.join(groups)}")
    return Contents(_table(sheet, features, label, request), notes=notes)


def lone_column(sheet: Sheet, names: Sequence[str]) -> Array:
    """The cells of a file of labels or truth: a column with one of these names, or all but ids."""
    columns = [column for column in sheet.columns if column.name.lower() in names][:1] or [
        column for column in sheet.columns if not lookalikes.ID_NAME.fullmatch(column.name)
    ]
    if len(columns) == 1:
        return columns[0].cells
    if not columns or any(column.kind != "numbers" for column in columns):
        found = listed(column.name for column in sheet.columns)
        raise InputError(f"{sheet.origin}: cannot tell which column to use among {found}")
    return _side_by_side(columns)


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


def _chosen(sheet: Sheet, wanted: Iterable[str]) -> list[Column]:
    names = [column.name for column in sheet.columns]
    parts = [part for text in wanted for part in ([text] if text in names else text.split(","))]
    return [sheet.columns[position_of(part, names, sheet.origin)] for part in parts]


def _label(sheet: Sheet, request: ReadRequest) -> Column | None:
    options = request.options
    if request.like is None and options.label is not None:
        names = [column.name for column in sheet.columns]
        return sheet.columns[position_of(str(options.label), names, sheet.origin)]
    spoken_for = [] if request.like else _chosen(sheet, [*options.ignore, *options.keep])
    for column in sheet.columns:
        if request.like is not None and column.name == request.like.label_column:
            return column
        named = column.name.lower() in lookalikes.LABEL_NAMES and column not in spoken_for
        if named and column.kind != "embeddings" and lookalikes.has_classes(column):
            return column
    return None


def _features(
    sheet: Sheet, label: Column | None, request: ReadRequest
) -> tuple[list[Column], dict[str, list[str]]]:
    """The features, and the names of the other columns under the reason for leaving them out."""
    options = request.options
    wanted = [options.ignore, options.keep]
    if request.like is not None:  # queries need not have the columns that training rows leave out
        present = {column.name for column in sheet.columns}
        wanted = [
            [part for text in texts for part in text.split(",") if part in present]
            for texts in wanted
        ]
    ignored, kept = (set(_chosen(sheet, texts)) for texts in wanted)
    candidates = [
        column for column in sheet.columns if column not in ignored and column is not label
    ]
    embeddings = [column for column in candidates if column.kind == "embeddings"]
    if len(embeddings) > 1:
        names = listed(column.name for column in embeddings)
        raise InputError(
            f"{sheet.origin} has several columns of lists, {names}; --ignore all but one"
        )
    numeric = [column for column in candidates if column.kind == "numbers"]
    features, left_out = [], defaultdict(list)
    for column in sheet.columns:
        if column is label or (not column.name and column.kind == "empty"):
            continue
        if column in ignored:
            reason: str | None = "--ignore"
        elif embeddings:
            reason = None if column is embeddings[0] else "not the embedding"
        else:
            reason = None if column in kept else _reason_to_leave_out(sheet, column, numeric)
        if reason is None:
            features.append(column)
        else:
            left_out[reason].append(column.name)
    if label is None and not (embeddings or options.label_file or request.like):
        _refuse_unnamed_labels(sheet, [each for each in candidates if each not in kept], features)
    if not features:
        names = listed(column.name for column in sheet.columns)
        raise InputError(
            f"{sheet.origin} has no column of numbers to use as a feature among {names}"
        )
    return features, left_out


def _reason_to_leave_out(sheet: Sheet, column: Column, numeric: Sequence[Column]) -> str | None:
    if column.kind == "formatted" and not lookalikes.ID_NAME.fullmatch(column.name):
        example = next(str(cell) for cell in column.survey if np.isnan(number_in(cell)))
        raise InputError(
            f"{sheet.origin}, column {column.name!r}: {example[:40]!r} is not a plain "
            f"number; save it without units and separators, or pass --ignore {column.name!r}"
        )
    if column.kind != "numbers":
        return "empty" if column.kind == "empty" else "text"
    if column.name.lower() in lookalikes.LABEL_NAMES:
        return "named like a label; see --keep"
    if len(numeric) > 1 and lookalikes.looks_like_id(column, column is numeric[0], numeric):
        return "an id or row number; see --keep"
    return None


def _refuse_unnamed_labels(sheet: Sheet, columns: list[Column], features: list[Column]) -> None:
    texts = [each.name for each in columns if each.kind == "text" and lookalikes.has_classes(each)]
    if texts:
        raise InputError(
            f"{sheet.origin} has text in {listed(texts)}; pass --label {texts[0]!r} to classify "
            f"by it (other text is then left out), or --ignore {','.join(texts)!r}"
            + _advice_on_gaps(features)
        )
    used = set(features)
    for column in filter(used.__contains__, columns):
        if lookalikes.looks_like_labels(column, features):
            name = repr(column.name)
            raise InputError(
                f"{sheet.origin}: column {name} looks like class labels; pass --label {name} to "
                f"classify by it, --ignore {name} to leave it out, or --keep {name} to use it"
            )


def _advice_on_gaps(features: list[Column]) -> str:
    gaps = any(np.isnan(column.numbers).any() for column in features)
    return "; it also has missing values: add --drop-invalid" if gaps else ""


def _like_training(sheet: Sheet, train: Table) -> tuple[list[Column], Column | None]:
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


def _side_by_side(columns: Sequence[Column]) -> Array:
    return np.stack([column.numbers for column in columns]).T


def _table(
    sheet: Sheet, features: list[Column], label: Column | None, request: ReadRequest
) -> Table:
    if label is not None and label.kind == "embeddings":
        raise InputError(f"{sheet.origin}: column {label.name!r} holds lists, not labels")
    embedded = features[0].kind == "embeddings"
    positions = {column: position for position, column in enumerate(sheet.columns)}
    return Table(
        sheet.origin,
        sheet.embeddings(features[0], request.options.drop_invalid)
        if embedded
        else _side_by_side(features),
        labels=None if label is None else label.cells,
        columns=None if embedded else [column.name for column in features],
        all_columns=[column.name for column in sheet.columns],
        used_columns=[positions[column] for column in (*features, label) if column is not None],
        label_column=None if label is None else label.name,
        place=sheet.place,
        texts={
            position: column.cells
            for position, column in enumerate(features)
            if column.cells.dtype == object and not embedded
        },
    )
