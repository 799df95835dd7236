"""CSV and TSV, as people save them."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from annbench._util.terminal import counted
from annbench.datasets.cell_values import too_large_for_floats
from annbench.datasets.labels import LABEL_NAMES, MISSING_TEXTS
from annbench.datasets.readers import word_vectors
from annbench.datasets.readers.csv_layout import (
    THOUSANDS,
    Layout,
    Record,
    layout_of,
    survey,
    unclear_marks,
)
from annbench.datasets.readers.written_cells import as_codes, as_ids, as_sizes, as_tags
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Rows, require_memory
from annbench.datasets.table import Contents, Table
from annbench.datasets.tables.columns import Column, columns_of_frame, kind_of
from annbench.datasets.tables.contents import contents_of_sheet, lone_column
from annbench.datasets.tables.sheet import Sheet, position_of
from annbench.errors import InputError

TOTALS = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)


def read(path: Path, request: ReadRequest) -> Contents:
    given = request.options
    chooses = given.label or given.vectors or given.id or given.ignore or given.keep or given.header
    is_table = chooses or given.delimiter or (request.like and request.like.all_columns)
    if not is_table and word_vectors.has_words(path):
        return word_vectors.read_text(path, request)
    layout = layout_of(path, given)

    def place(row: int) -> str:
        return f"line {next(islice((r for r, fits in _rows(layout) if fits), row, None)).line}"

    id_place = _id_place(layout, request)
    exact = _coded_places(layout, request)
    if id_place is not None:
        exact.add(id_place)
    frame, whole = _frame(layout, request, exact)
    if rounded := _rounded_places(frame):
        exact |= rounded
        frame, whole = _frame(layout, request, exact)
    sheet = Sheet(str(path), columns_of_frame(frame.iloc[:, :-1], layout.names), place)
    for at, column in enumerate(sheet.columns):
        if column.cells.dtype == object and len(column.cells):
            _refuse_stray_lines(sheet, at, layout.dialect.delimiter)
            if column.kind in ("numbers", "formatted") and at != id_place:
                sheet.columns[at] = _respelled(sheet, column, layout.decimal, request)
    for at in exact:
        sheet.columns[at] = _as_written(sheet.columns[at], at == id_place, request)
    contents = contents_of_sheet(sheet, request)
    contents = replace(contents, train=_with_tags(contents.train, sheet, request))
    notes = [layout.note]
    if ragged := whole.count(False):
        notes.append(f"Dropped {counted(ragged, 'row')} with the wrong number of cells")
        contents = replace(contents, train=replace(contents.train, in_source=np.array(whole)))
    return replace(contents, notes=[*notes, *contents.notes])


def read_xyz(path: Path, request: ReadRequest) -> Contents:
    """Colours and normals may follow a point's place."""
    options = replace(request.options, vectors=request.options.vectors or "1,2,3")
    return read(path, replace(request, options=options))


def read_array(path: Path, names: Sequence[str], rows: int | None) -> Rows:
    """Text has no types to tell a header by, so here it is known by its names or by the count."""
    dialect, _ = survey(path)
    if rows is not None and dialect.delimiter == " ":
        dialect = dialect._replace(delimiter="\t")  # a label may have spaces in it
    top, *rest = found = list(dialect.records())
    for record in rest:
        if len(record.cells) != len(top.cells):
            raise _ragged(path, record, len(top.cells))
    spare = rows is None or (len(rest) == rows and all(r.cells != top.cells for r in rest))
    titles = [cell.strip() for cell in top.cells]
    has_header = any(t.lower() in names or (spare and kind_of(t) != "numbers") for t in titles)
    frame = pd.DataFrame([r.cells for r in found[has_header:]], columns=range(1, len(titles) + 1))
    return lone_column(Sheet(str(path), columns_of_frame(frame, titles * has_header)), names)


def _id_place(layout: Layout, request: ReadRequest) -> int | None:
    wanted = request.options_for(layout.names).id
    if wanted is not None:
        return position_of(str(wanted), layout.names, layout.dialect.path)
    return next((at for at, name in enumerate(layout.names) if name.lower() == "id"), None)


def _coded_places(layout: Layout, request: ReadRequest) -> set[int]:
    """The filter's columns, and those with leading zeros. The label has rules of its own."""
    filtered = {name for name, _, _ in request.options.conditions}
    places = {at for at, name in enumerate(layout.names) if name in filtered} | layout.padded
    label = request.options_for(layout.names).label
    if label is not None:
        return places - {position_of(str(label), layout.names, layout.dialect.path)}
    return {at for at in places if layout.names[at].lower() not in LABEL_NAMES}


def _as_written(column: Column, is_id: bool, request: ReadRequest) -> Column:
    signs = {sign for name, sign, _ in request.options.conditions if name == column.name}
    if is_id:
        return Column(column.name, as_ids(column.cells))
    if signs - {"="}:
        return Column(column.name, as_sizes(column.cells))
    like = request.like.attributes.get(column.name) if request.like else None
    return Column(column.name, as_codes(column.cells, like))


def _rounded_places(frame: Any) -> set[int]:
    """pandas makes floats of whole numbers that have a gap among them, however large they are."""
    floats = frame.iloc[:, :-1].select_dtypes("float64")
    gapped = floats.columns[floats.isna().any()]
    return {at for at in gapped if too_large_for_floats(frame[at].to_numpy())}


def _with_tags(table: Table, sheet: Sheet, request: ReadRequest) -> Table:
    filtered = {name for name, _, _ in request.options.conditions}
    attributes = dict(table.attributes)
    for name, cells in table.attributes.items():
        if cells.dtype == object:
            attributes[name] = as_tags(sheet, Column(name, cells), name in filtered)
    return replace(table, attributes=attributes)


def _rows(layout: Layout) -> Iterator[tuple[Record, bool]]:
    """Each record of data, and whether it has the right number of cells, or an empty one more."""
    for record in layout.dialect.records():
        if record.number >= layout.first.number:
            spare = len(record.cells) - len(layout.names)
            yield record, spare == 0 or (spare == 1 and kind_of(record.cells[-1]) == "empty")


def _frame(layout: Layout, request: ReadRequest, as_text: set[int]) -> tuple[Any, list[bool]]:
    """The rows of data, with one spare column; and, if that is in doubt, which records they are.

    pandas pads a short row, and some versions trim a long one. So a gap in the last column or a
    value in the spare one starts a count of every record's cells.
    """
    path, width, limit = layout.dialect.path, len(layout.names), request.limit_for(layout.names)
    rows = path.stat().st_size // (sum(map(len, layout.first.cells)) + width)
    require_memory(path, (min(rows, limit or rows), width), 4)
    frame = None
    if next(_rows(layout))[1]:
        with suppress(pd.errors.ParserError):
            frame = _parse(layout, request, as_text, layout.first.number)
    if frame is not None and frame[width - 1].notna().all() and frame[width].isna().all():
        return frame, []
    kept, whole = set[int](), []
    for record, fits in _rows(layout):
        if not (fits or request.options.drop_invalid):
            raise _ragged(path, record, width)
        whole.append(fits)
        kept.update([record.number] * fits)
        if len(kept) == limit:
            break
    if 2 * len(kept) < len(whole):
        raise InputError(
            f"{path}: {len(whole) - len(kept):,} of {len(whole):,} rows do not have {width:,} "
            "cells, and --drop-invalid does not drop most of a file; check --delimiter and --header"
        )
    if frame is None or limit or not len(frame) == len(kept) == len(whole):
        frame = _parse(layout, request, as_text, lambda number: number not in kept)
    return frame, whole


def _parse(layout: Layout, request: ReadRequest, as_text: set[int], skipped: Any) -> Any:
    (path, encoding, delimiter, quoting), names = layout.dialect, layout.names
    label = request.options_for(names).label
    chosen_label = set() if label is None else {position_of(str(label), names, path)}
    labels = chosen_label | {at for at, name in enumerate(names) if name.lower() in LABEL_NAMES}
    gaps: Any = dict.fromkeys(range(len(names) + 1), MISSING_TEXTS)
    gaps |= dict.fromkeys(as_text, ("",))  # what else is a gap there depends on the other cells
    gaps |= dict.fromkeys(labels, MISSING_TEXTS - {"NA"})
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            path,
            sep=r"\s+" if delimiter == " " else delimiter,
            quoting=quoting,
            decimal=layout.decimal,
            names=range(len(names) + 1),
            skiprows=skipped,
            nrows=request.limit_for(names),
            dtype=dict.fromkeys(as_text | chosen_label, str),
            na_values=gaps,
            keep_default_na=False,
            skipinitialspace=True,
            encoding=encoding,
        )


def _respelled(sheet: Sheet, column: Column, decimal: str, request: ReadRequest) -> Column:
    """A column that pandas left as text, with decimal points and without separators."""
    other, options, cells = ".,".replace(decimal, ""), request.options, column.cells.copy()
    grouped = rf"[1-9]\d{{0,2}}([{other}'\u2019\s]\d{{3}})+"
    number = re.compile(rf"[-+\N{{MINUS SIGN}}]?(\d*|{grouped})([{decimal}]\d*)?([eE][-+]?\d+)?")
    is_aside = column.name in (options.label, *options.ignore, *",".join(options.ignore).split(","))
    for row, cell in enumerate(cells):
        text = cell.strip() if isinstance(cell, str) else ""
        if other in text and THOUSANDS.fullmatch(text) and not (options.decimal or is_aside):
            raise unclear_marks(sheet.where(row, column), text)
        if text and number.fullmatch(text) and (decimal in text or not is_aside):
            cells[row] = re.sub(rf"[{other}'\u2019\s]", "", text).replace(decimal, ".")
        elif other in text and kind_of(text.replace(",", ".")) == "numbers" and not is_aside:
            raise InputError(
                f"{sheet.where(row, column)}: {text[:40]!r} does not use the decimal mark "
                f"{decimal!r}; use one mark throughout, and name it with --decimal"
            )
    return Column(column.name, cells)


def _refuse_stray_lines(sheet: Sheet, at: int, delimiter: str) -> None:
    """A row of totals; or two stray quotes, which make one cell of all the lines between them."""
    cells = (column := sheet.columns[at]).cells
    if TOTALS.fullmatch(str(cells[-1]).strip()) and (cells == cells[-1]).sum() == 1:
        place = f"{sheet.origin}, {sheet.place(len(cells) - 1)}"
        raise InputError(f"{place}: {cells[-1]!r} begins a row of totals; delete it")
    if column.kind != "text":
        return
    for row, cell in enumerate(cells):
        if not isinstance(cell, str) or "\n" not in cell:
            continue
        tail = cell.partition("\n")[0].split(delimiter)[1:]
        later = sheet.columns[at + 1 :] if tail else []
        pairs = zip(tail, later, strict=False)
        alike = sum(kind_of(text) == other.kind != "text" for text, other in pairs)
        if len(tail) == len(later) < 2 * alike:
            raise InputError(
                f"{sheet.where(row, column)}: a stray quote before {cell[:30]!r} makes one cell "
                "of several rows, which end here; remove or double it"
            )


def _ragged(path: Path, record: Record, width: int) -> InputError:
    return InputError(
        f"{path}, line {record.line}: {counted(len(record.cells), 'cell')} where other rows have "
        f"{width:,}; mend the line, name the --delimiter, or pass --drop-invalid to drop such rows"
    )
