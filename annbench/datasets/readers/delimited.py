"""CSV and TSV, as people save them."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from annbench._util.terminal import counted
from annbench.datasets.labels import MISSING_TEXTS
from annbench.datasets.readers import word_vectors
from annbench.datasets.readers.csv_layout import THOUSANDS, Layout, ambiguous_number, layout_of
from annbench.datasets.readers.csv_records import SPACES, Record, is_number, survey
from annbench.datasets.readers.text import open_text
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Rows, require_memory
from annbench.datasets.table import Contents
from annbench.datasets.tables.chosen_columns import position_of
from annbench.datasets.tables.column_roles import contents_of_sheet, lone_column
from annbench.datasets.tables.columns import NUMBER, Column, Sheet, columns_of_frame, is_missing
from annbench.datasets.tables.lookalikes import LABEL_NAMES
from annbench.errors import InputError

TOTALS = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)


@dataclass(frozen=True)
class _File:
    path: Path
    layout: Layout

    def records(self) -> Iterator[Record]:
        """The records from the first row of data on. This is slow, and used only for faults."""
        with open_text(self.path, self.layout.dialect.encoding) as stream:
            yield from islice(self.layout.dialect.records(stream), self.layout.first.number, None)

    def is_row(self, record: Record) -> bool:
        """It has the right number of cells, or one more that is empty."""
        spare = len(record.cells) - len(self.layout.names)
        return record.filled > 0 and (spare == 0 or (spare == 1 and is_missing(record.cells[-1])))

    def place(self, row: int) -> str:
        return f"line {next(islice(filter(self.is_row, self.records()), row, None)).line}"


def read(path: Path, request: ReadRequest) -> Contents:
    given = request.options
    chooses = given.label or given.vectors or given.id or given.ignore or given.keep or given.header
    if (
        not chooses
        and not (request.like and request.like.all_columns)
        and word_vectors.has_words(path)
    ):
        return word_vectors.read_text(path, request)
    file = _File(path, layout_of(path, request.options))
    notes = [file.layout.note()]
    frame, ragged = _frame(file, request)
    columns = columns_of_frame(frame.iloc[:, :-1], file.layout.names)
    columns = [_with_points(column, file, request) for column in columns]
    _refuse_totals(columns, file)
    _refuse_swallowed_rows(columns, file)
    sheet = Sheet(str(path), columns, file.place, named=file.layout.header is not None)
    contents = contents_of_sheet(sheet, request)
    if ragged:
        notes.append(f"Dropped {counted(len(ragged), 'row')} with the wrong number of cells")
        kept = np.delete(np.arange(len(frame) + len(ragged)), ragged)
        contents = replace(contents, train=replace(contents.train, source_rows=kept))
    return replace(contents, notes=[*notes, *contents.notes])


def read_xyz(path: Path, request: ReadRequest) -> Contents:
    """Colours and normals may follow a point's place."""
    options = replace(request.options, vectors=request.options.vectors or "1,2,3")
    return read(path, replace(request, options=options))


def read_array(path: Path, names: Sequence[str], rows: int | None) -> Rows:
    """Text has no types to tell a header by, so here it is known by its names or by the count."""
    dialect, _ = survey(path)
    if rows is not None and dialect.delimiter == SPACES:
        dialect = dialect._replace(delimiter="\t")  # a label may have spaces in it
    with open_text(path, dialect.encoding) as stream:
        found = [record for record in dialect.records(stream) if record.filled]
    top = [cell.strip() for cell in found[0].cells]
    for record in found:
        if len(record.cells) != len(top):
            raise _ragged(path, record, len(top))
    spare = len(found) - 1 == rows and all(record.cells != top for record in found[1:])
    worded = not all(map(NUMBER.fullmatch, top)) and (spare or rows is None)
    has_header = worded or any(cell.lower() in names for cell in top)
    cells = np.array([record.cells for record in found[has_header:]], object).reshape(-1, len(top))
    titles = top if has_header else [str(number + 1) for number in range(len(top))]
    columns = [Column(title, cells[:, at]) for at, title in enumerate(titles)]
    return lone_column(Sheet(str(path), columns), names)


def _frame(file: _File, request: ReadRequest) -> tuple[Any, list[int]]:
    """The rows of data, with one spare column; and the numbers of the ragged rows left out.

    pandas pads a short row, and some versions trim a long one. So a gap in the last column or a
    value in the spare one starts a count of every record's cells.
    """
    limit = request.limit_for(file.layout.names)
    if limit is None:
        _require_room(file)
    frame = None
    if file.is_row(file.layout.first):
        with suppress(pd.errors.ParserError):
            frame = _parse(file, request, limit, file.layout.first.number)
    if frame is not None and frame.iloc[:, -2].notna().all() and frame.iloc[:, -1].isna().all():
        return frame, []
    skipped, rows = list(range(file.layout.first.number)), 0
    ragged: list[int] = []
    for record in file.records():
        if file.is_row(record):
            if (rows := rows + 1) == limit:
                break
            continue
        if record.filled and not request.options.drop_invalid:
            raise _ragged(file.path, record, len(file.layout.names))
        if record.filled:
            ragged.append(rows + len(ragged))
        skipped.append(record.number)
    if frame is not None and len(frame) == rows and not ragged and limit is None:
        return frame, []
    return _parse(file, request, limit, skipped), ragged


def _require_room(file: _File) -> None:
    """Refuse a file whose rows cannot fit in memory, if they are about as long as its first."""
    width = len(file.layout.names)
    line_bytes = sum(map(len, file.layout.first.cells)) + width
    require_memory(file.path, (file.path.stat().st_size // line_bytes, width), 4)


def _parse(file: _File, request: ReadRequest, limit: int | None, skipped: int | list[int]) -> Any:
    layout, label = file.layout, request.options.label
    if request.like is not None:
        label = request.like.label_column if request.like.label_column in layout.names else None
    as_text = {} if label is None else {position_of(str(label), layout.names, file.path): str}
    labels = {
        *as_text,
        *(at for at, name in enumerate(layout.names) if name.lower() in LABEL_NAMES),
    }
    gaps = {
        at: list(MISSING_TEXTS - {"NA"} if at in labels else MISSING_TEXTS)
        for at in range(len(layout.names) + 1)
    }
    encoding, delimiter, quoting = layout.dialect
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            file.path,
            sep=r"\s+" if delimiter == SPACES else delimiter,
            quoting=quoting,
            decimal=layout.decimal,
            header=None,
            names=list(range(len(layout.names) + 1)),
            skiprows=skipped,
            nrows=limit,
            dtype=as_text,
            na_values=gaps,  # type: ignore[arg-type]
            keep_default_na=False,
            skipinitialspace=True,
            encoding=encoding,
            compression="gzip" if file.path.suffix.lower() == ".gz" else None,
        )


def _with_points(column: Column, file: _File, request: ReadRequest) -> Column:
    """A column that pandas left as text, with its numbers respelled with a decimal point."""
    if column.cells.dtype != object or column.kind not in ("numbers", "formatted"):
        return column
    decimal = file.layout.decimal
    other = "." if decimal == "," else ","
    plain = re.compile(rf"[-+]?\d*[{decimal}]\d*([eE][-+]?\d+)?")
    grouped = re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}'\u2019\s]\d{{3}})+([{decimal}]\d*)?")
    foreign = re.compile(rf"[-+]?\d*[{other}]\d+([eE][-+]?\d+)?")
    cells = column.cells.copy()
    for row, cell in enumerate(cells):
        text = cell.strip().replace("\N{MINUS SIGN}", "-") if isinstance(cell, str) else ""
        if plain.fullmatch(text):
            cells[row] = text.replace(decimal, ".")
        elif grouped.fullmatch(text) and (request.options.decimal or not THOUSANDS.fullmatch(text)):
            cells[row] = re.sub(rf"[^-+\d{decimal}]", "", text).replace(decimal, ".")
        elif foreign.fullmatch(text) and not _is_left_aside(column, request):
            where = f"{file.path}, {file.place(row)}, column {column.name!r}"
            if grouped.fullmatch(text):
                raise ambiguous_number(where, text)
            raise InputError(
                f"{where}: {text[:40]!r} does not use the decimal mark {decimal!r}; "
                "use one mark throughout, and name it with --decimal"
            )
    return Column(column.name, cells)


def _is_left_aside(column: Column, request: ReadRequest) -> bool:
    ignored = [part for text in request.options.ignore for part in (text, *text.split(","))]
    return column.name in (request.options.label, *ignored)


def _refuse_totals(columns: Sequence[Column], file: _File) -> None:
    for column in columns:
        if column.cells.dtype == object and len(column.cells):
            last = column.cells[-1]
            if TOTALS.fullmatch(str(last).strip()) and (column.cells == last).sum() == 1:
                place = file.place(len(column.cells) - 1)
                raise InputError(
                    f"{file.path}, {place}: {last!r} begins a row of totals; delete it"
                )


def _refuse_swallowed_rows(columns: Sequence[Column], file: _File) -> None:
    """Two stray quotes make one cell of all the lines between them."""
    cells = len(file.layout.names) - 1
    for at, column in enumerate(columns):
        if column.cells.dtype == object and cells > at:
            for row, cell in enumerate(column.cells):
                first = cell.partition("\n")[0] if isinstance(cell, str) and "\n" in cell else ""
                tail = first.split(file.layout.dialect.delimiter)[1:]
                if (
                    len(tail) == cells - at
                    and 2 * sum(map(is_number, tail)) > len(tail)
                    and column.kind == "text"
                ):
                    raise InputError(
                        f"{file.path}, before the end of {file.place(row)}: a stray quote in "
                        f"{first[:30]!r} makes one cell of several rows; remove or double it"
                    )


def _ragged(path: Path, record: Record, width: int) -> InputError:
    return InputError(
        f"{path}, line {record.line}: {counted(len(record.cells), 'cell')} where other rows have "
        f"{width:,}; mend the line, or pass --drop-invalid to drop such rows"
    )
