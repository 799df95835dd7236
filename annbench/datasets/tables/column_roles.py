"""Which of a sheet's columns are features, which is the label, and which are left out."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from annbench.datasets.named_arrays import listed
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, ByIds
from annbench.datasets.table import Contents, Table
from annbench.datasets.tables import lookalikes
from annbench.datasets.tables.chosen_columns import chosen, id_column, position_of, vector_columns
from annbench.datasets.tables.columns import Column, Sheet, number_in
from annbench.datasets.tables.query_columns import like_training
from annbench.errors import InputError


def contents_of_sheet(sheet: Sheet, request: ReadRequest) -> Contents:
    if not sheet.columns or not len(sheet.columns[0].cells):
        raise InputError(f"{sheet.origin} has no rows of data")
    if request.like is not None and request.like.columns is not None:
        features, label = like_training(sheet, request.like)
        return Contents(_table(sheet, features, label, id_column(sheet, request), request))
    label, ids = _label(sheet, request), id_column(sheet, request)
    features, left_out = _features(sheet, label, ids, request)
    notes = [f"Columns used: {listed(column.name for column in features)}"]
    if label is not None:
        notes.append(f"Label: column {label.name!r}")
    if left_out:
        groups = (f"{listed(names)} ({reason})" for reason, names in left_out.items())
        notes.append(f"Columns left out: {'; '.join(groups)}")
    return Contents(_table(sheet, features, label, ids, request), notes=notes)


def lone_column(sheet: Sheet, names: Sequence[str]) -> Array:
    """The cells of a file of labels or truth: a column with one of these names, or all but ids."""
    columns = [column for column in sheet.columns if column.name.lower() in names][:1] or [
        column for column in sheet.columns if not lookalikes.ID_NAME.fullmatch(column.name)
    ]
    if len(columns) == 1:
        cells = columns[0].cells
        return cells.view(ByIds) if columns[0].name.lower() == "neighbors_id" else cells
    if not columns or any(column.kind != "numbers" for column in columns):
        found = listed(column.name for column in sheet.columns)
        raise InputError(f"{sheet.origin}: cannot tell which column to use among {found}")
    return _side_by_side(columns)


def _label(sheet: Sheet, request: ReadRequest) -> Column | None:
    options = request.options
    if request.like is None and options.label is not None:
        names = [column.name for column in sheet.columns]
        return sheet.columns[position_of(str(options.label), names, sheet.origin)]
    spoken_for = (
        []
        if request.like
        else chosen(sheet, [*options.ignore, *options.keep, *filter(None, [options.id])])
    )
    for column in sheet.columns:
        if request.like is not None and column.name == request.like.label_column:
            return column
        named = column.name.lower() in lookalikes.LABEL_NAMES and column not in spoken_for
        target = column.name.lower() == "target" and column.kind == "numbers"
        if named and column.kind != "embeddings" and (target or lookalikes.has_classes(column)):
            return column
    return None


def _features(
    sheet: Sheet, label: Column | None, ids: Column | None, request: ReadRequest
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
    ignored, kept = (set(chosen(sheet, texts)) for texts in wanted)
    filtered = {name for name, _, _ in options.conditions}
    ignored |= {column for column in sheet.columns if column.name in filtered} - kept - {label}
    set_aside = {*ignored, label, ids} - kept
    candidates = [column for column in sheet.columns if column not in set_aside]
    vectors = vector_columns(sheet, candidates, request)
    numeric = [
        column
        for column in sheet.columns
        if column.kind == "numbers" and column not in ignored and column is not label
    ]
    features, left_out = [], defaultdict(list)
    for column in sheet.columns:
        if column is label or (not column.name and column.kind == "empty"):
            continue
        if column in ignored:
            reason: str | None = "--filter" if column.name in filtered else "--ignore"
        elif vectors:
            reason = None if column in vectors else "not the vectors; see --vectors"
        elif column is ids and options.id:
            reason = "--id"
        else:
            reason = None if column in kept else _reason_to_leave_out(sheet, column, numeric)
        if reason is None:
            features.append(column)
        else:
            left_out[reason].append(column.name)
    if not (vectors or request.like) and features:
        if label is None and not options.label_file:
            _refuse_unnamed_labels(
                sheet, [each for each in candidates if each not in kept], features
            )
        if (
            not (options.standardize or options.scaling)
            and (big := lookalikes.deciding(features))
            and big not in kept
        ):
            raise InputError(
                f"{sheet.origin}: column {big.name!r} would decide nearly every distance; pass "
                f"--ignore {big.name!r} if it is no feature, --standardize to give all columns "
                f"one scale, or --keep {big.name!r} to use it as it is"
            )
    if not features:
        names = listed(column.name for column in sheet.columns)
        raise InputError(
            f"{sheet.origin} has no column of numbers to use as a feature among {names}"
        )
    return features, left_out


def _reason_to_leave_out(sheet: Sheet, column: Column, numeric: Sequence[Column]) -> str | None:
    if column.kind == "formatted" and not lookalikes.ID_NAME.fullmatch(column.name):
        example = next(str(cell) for cell in column.survey if np.isnan(number_in(cell)))
        as_label = f"pass --label {column.name!r} if it holds classes, " * lookalikes.has_classes(
            column
        )
        raise InputError(
            f"{sheet.origin}, column {column.name!r}: {example[:40]!r} is not a plain "
            f"number; {as_label}"
            f"save it without units and separators, or pass --ignore {column.name!r}"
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
    suspects = [c for c in columns if c in used and lookalikes.looks_like_labels(c, features)]
    if suspects:
        likeliest = max(reversed(suspects), key=lookalikes.likeness_to_labels)
        others = [column.name for column in suspects if column is not likeliest]
        name, every = repr(likeliest.name), repr(",".join(column.name for column in suspects))
        too = f", as does {listed(others)}" * bool(others)
        raise InputError(
            f"{sheet.origin}: column {name} looks like class labels{too}; pass --label {name} to "
            f"classify by it, or --ignore {every} or --keep {every} to search without labels"
        )


def _advice_on_gaps(features: list[Column]) -> str:
    gaps = any(np.isnan(column.numbers).any() for column in features)
    return "; it also has missing values: add --drop-invalid" if gaps else ""


def _side_by_side(columns: Sequence[Column]) -> Array:
    return np.stack([column.numbers for column in columns]).T


def _label_cells(label: Column, features: Sequence[Column]) -> Array:
    """`NA` is a class, as of Namibia, unless the table has gaps and its other classes are words."""
    if label.cells.dtype != object or not (is_na := label.cells == "NA").any():
        return label.cells
    codes = all(len(str(cell)) == 2 for cell in label.survey)
    gaps = not codes and any(np.isnan(column.numbers).any() for column in features)
    return np.where(is_na & gaps, None, label.cells)  # type: ignore[call-overload,no-any-return]


def _table(
    sheet: Sheet,
    features: list[Column],
    label: Column | None,
    ids: Column | None,
    request: ReadRequest,
) -> Table:
    if label is not None and label.kind == "embeddings":
        raise InputError(f"{sheet.origin}: column {label.name!r} holds lists, not labels")
    embedded = features[0].kind in ("embeddings", "bytes")
    used, filtered = {*features, label, ids}, {name for name, _, _ in request.options.conditions}
    positions = {column: position for position, column in enumerate(sheet.columns)}
    return Table(
        sheet.origin,
        sheet.embeddings(features[0], request.options.drop_invalid)
        if embedded
        else _side_by_side(features),
        labels=None if label is None else _label_cells(label, [] if embedded else features),
        columns=None if embedded else [column.name for column in features],
        all_columns=[column.name for column in sheet.columns],
        used_columns=[positions[column] for column in (*features, label) if column is not None],
        label_column=None if label is None else label.name,
        vector_column=features[0].name if embedded else None,
        ids=None if ids is None else ids.cells,
        attributes={
            c.name: c.cells
            for c in sheet.columns
            if (c not in used or c.name in filtered) and c.name
        },
        place=sheet.place,
        texts={
            position: column.cells
            for position, column in enumerate(features)
            if column.cells.dtype == object and not embedded
        },
    )
