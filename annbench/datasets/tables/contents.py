"""From a sheet to its vectors, labels, ids and attributes."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from annbench.datasets.named_arrays import listed
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, ByIds
from annbench.datasets.table import Contents, Table
from annbench.datasets.tables.column_roles import features_of, label_of
from annbench.datasets.tables.columns import Column, embedding_in
from annbench.datasets.tables.lookalikes import ID_NAME
from annbench.datasets.tables.sheet import Sheet
from annbench.datasets.tables.written_times import as_times
from annbench.errors import InputError


def contents_of_sheet(sheet: Sheet, request: ReadRequest) -> Contents:
    if not sheet.columns or not len(sheet.columns[0].cells):
        raise InputError(f"{sheet.origin} has no rows of data")
    like, options, left_out = request.like, request.options_for(sheet.names), defaultdict(list)
    ids = _id_column(sheet, options.id, must_be_unique=not like)
    if like and like.columns is not None:
        features, label = sheet.like(like)
    else:
        label = label_of(sheet, options)
        features, reasons = features_of(sheet, label, options, ask=not like)
        for column in filter(reasons.get, sheet.columns):
            left_out[reasons[column]].append(column.name)
    groups = "; ".join(f"{listed(names)} ({reason})" for reason, names in left_out.items())
    notes = [f"Columns used: {listed(column.name for column in features)}"]
    notes += [f"Label: column {label.name!r}"] if label else []
    notes += [f"Columns left out: {groups}"] if groups else []
    if label and label.kind == "embeddings":
        raise InputError(f"{sheet.origin}: column {label.name!r} holds lists, not labels")
    flat = features if features[0].kind not in ("embeddings", "bytes") else []
    used, filtered = {*features, label, ids}, {name for name, _, _ in options.conditions}
    attributes = {
        c.name: c.cells for c in sheet.columns if c.name and (c not in used or c.name in filtered)
    }
    for name, comparison, _ in options.conditions:
        if comparison != "=" and name in attributes:
            attributes[name] = as_times(attributes[name])
    positions = {column: position for position, column in enumerate(sheet.columns)}
    table = Table(
        sheet.origin,
        _side_by_side(flat) if flat else _embeddings(sheet, features[0], options.drop_invalid),
        labels=_label_cells(label, flat) if label else None,
        columns=[column.name for column in flat] or None,
        all_columns=sheet.names,
        used_columns=[positions[column] for column in (*features, label) if column],
        label_column=label.name if label else None,
        vector_column=None if flat else features[0].name,
        ids=ids.cells if ids else None,
        attributes=attributes,
        place=sheet.place,
        texts={at: column.cells for at, column in enumerate(flat) if column.cells.dtype == object},
    )
    return Contents(table, notes=notes)


def lone_column(sheet: Sheet, names: Sequence[str]) -> Array:
    """The cells of a file of labels or truth: a column with one of these names, or all but ids."""
    columns = [column for column in sheet.columns if column.name.lower() in names][:1]
    columns = columns or [column for column in sheet.columns if not ID_NAME.fullmatch(column.name)]
    if len(columns) == 1:
        cells = columns[0].cells
        return cells.view(ByIds) if columns[0].name.lower() == "neighbors_id" else cells
    if not columns or any(column.kind != "numbers" for column in columns):
        raise InputError(
            f"{sheet.origin}: cannot tell which column to use among {listed(sheet.names)}"
        )
    return _side_by_side(columns)


def _id_column(sheet: Sheet, wanted: str | None, must_be_unique: bool) -> Column | None:
    if wanted is None:
        return next((column for column in sheet.columns if column.name.lower() == "id"), None)
    ids = sheet.chosen(wanted)[0]
    if must_be_unique:
        [(value, count)] = Counter(map(str, ids.cells.tolist())).most_common(1)
        if count > 1:
            raise InputError(f"{sheet.origin}: --id {ids.name!r} has {value[:40]!r} {count} times")
    return ids


def _side_by_side(columns: Sequence[Column]) -> Array:
    return np.stack([column.numbers for column in columns]).T


def _embeddings(sheet: Sheet, column: Column, drop_invalid: bool) -> Array:
    """With NaN for a missing one."""
    if column.cells.ndim > 1:
        return column.cells
    where = f"{sheet.origin}, column {column.name!r}"
    if any(isinstance(cell, str) and "..." in cell for cell in column.cells):
        raise InputError(
            f"{where}: NumPy shortened its vectors with '...'; save them with .tolist()"
        )
    if column.kind == "bytes" and len(column.survey[0]) % 4:
        raise InputError(f"{where}: its bytes are not float32; save them as lists of numbers")
    lists = [embedding_in(cell) for cell in column.cells]
    lengths = np.array([len(values) for values in lists])
    dimensions = int(np.bincount(lengths, weights=lengths > 0).argmax())
    ragged = np.flatnonzero((lengths != dimensions) & (lengths > 0))
    if len(ragged) and not drop_invalid:
        row = int(ragged[0])
        raise InputError(
            f"{sheet.where(row, column)}: {lengths[row]:,} values where other rows have "
            f"{dimensions:,}; pass --drop-invalid to drop such rows"
        )
    missing = np.full(dimensions, np.nan, np.float32)
    return np.array([values if len(values) == dimensions else missing for values in lists])


def _label_cells(label: Column, features: Sequence[Column]) -> Array:
    """`NA` is a class, as of Namibia, unless the table has gaps and its other classes are words."""
    if label.cells.dtype != object or not (is_na := label.cells == "NA").any():
        return label.cells
    codes = all(len(str(cell)) == 2 for cell in label.survey)
    gaps = not codes and any(np.isnan(column.numbers).any() for column in features)
    return np.where(is_na & gaps, None, label.cells)  # type: ignore[call-overload,no-any-return]
