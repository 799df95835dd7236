"""JSON and JSON Lines as columns, with every value as it was written."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json

from annbench.datasets.cell_values import too_large_for_floats
from annbench.datasets.readers.arrow_columns import columns_of_table
from annbench.datasets.readers.json_shapes import Record, as_record, records_in
from annbench.datasets.readers.text import open_text
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Rows
from annbench.datasets.table import Contents
from annbench.datasets.tables.columns import Column
from annbench.datasets.tables.contents import contents_of_sheet, lone_column
from annbench.datasets.tables.lookalikes import ID_NAME
from annbench.datasets.tables.sheet import Sheet
from annbench.errors import InputError

_LONGEST_LINE = 2**24
_NOT_BLANK = re.compile(r"\S")
_ENCODING = "utf-8-sig"


def read(path: Path, request: ReadRequest) -> Contents:
    return contents_of_sheet(_sheet(path, request), request)


def read_array(path: Path, names: Sequence[str], rows: int | None) -> Rows:
    return lone_column(_sheet(path, ReadRequest()), names)


def _sheet(path: Path, request: ReadRequest) -> Sheet:
    try:
        if _has_lines(path):
            columns = _quickly(path, request) or _columns_of(_lines(path), path)
        else:
            documents = _documents(path)
            whole = documents[0] if len(documents) == 1 else documents
            columns = _columns_of(records_in(whole, path, request), path)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a table") from None
    finally:
        pa.default_memory_pool().release_unused()
    limit = request.limit_for([column.name for column in columns])
    return Sheet(str(path), [Column(column.name, column.cells[:limit]) for column in columns])


def _has_lines(path: Path) -> bool:
    """Whether each line is a record. People give such a file either suffix."""
    with open_text(path, _ENCODING) as stream:
        start = stream.read(4096).lstrip()
        if not start.startswith("{"):
            return False
        stream.seek(0)
        first, *second = islice(filter(str.strip, stream), 2)
    if not second:
        return not path.name.lower().removesuffix(".gz").endswith(".json")
    try:
        json.loads(first)
    except ValueError:
        return False
    return True


def _quickly(path: Path, request: ReadRequest) -> list[Column]:
    """By Arrow, which is several times quicker. No columns if it would change a value."""
    try:
        table = arrow_json.read_json(path, arrow_json.ReadOptions(block_size=_LONGEST_LINE))
    except pa.ArrowException:  # a field of mixed type, or a fault that Python can point at
        return []
    columns = columns_of_table(table, path)
    for column in columns:
        is_id = column.name == request.options.id or ID_NAME.fullmatch(column.name)
        if is_id and any(hasattr(cell, "isoformat") for cell in column.survey[:1]):
            return []  # it took ids for dates
        if column.cells.ndim == 1 and any(map(_may_be_rounded, _numbers_in(column))):
            return []
    return columns


def _numbers_in(column: Column) -> Iterable[Any]:
    if column.cells.dtype != object:
        return [column.cells]
    return (cell for cell in column.cells if isinstance(cell, np.ndarray))


def _may_be_rounded(numbers: Any) -> bool:
    return bool(numbers.dtype.kind == "f" and too_large_for_floats(numbers))


def _documents(path: Path) -> list[Any]:
    """One; or several in a row, as jq prints them."""
    with open_text(path, _ENCODING) as stream:
        text = stream.read()
    decoder = json.JSONDecoder()
    documents = []
    end = 0
    while start := _NOT_BLANK.search(text, end):
        try:
            document, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise _not_json(path, error.lineno, error) from error
        documents.append(document)
    return documents


def _not_json(path: Path, line: int, error: json.JSONDecodeError) -> InputError:
    place = f"line {line}, character {error.colno}"
    return InputError(f"{path}, {place}: it is truncated or not JSON ({error.msg})")


def _lines(path: Path) -> Iterator[Record]:
    with open_text(path, _ENCODING) as stream:
        for number, line in enumerate(stream, 1):
            try:
                if line.strip():
                    yield as_record(json.loads(line.rstrip()))
            except json.JSONDecodeError as error:
                raise _not_json(path, number, error) from error


def _columns_of(records: Iterable[Record], path: Path) -> list[Column]:
    cells: dict[str, list[Any]] = {}
    count = 0
    for count, record in enumerate(records, 1):
        for name, value in _fields(record):
            column = cells.setdefault(name, [])
            column += [None] * (count - 1 - len(column))
            column[count - 1 :] = [value]
    return [_column(name, own + [None] * (count - len(own)), path) for name, own in cells.items()]


def _fields(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Those of an inner object are named like `embedding.values`."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        elif isinstance(value, list) and value and set(map(type, value)) == {float}:
            yield prefix + name, np.array(value)  # a quarter of the memory of Python's floats
        else:
            yield prefix + name, value


def _column(name: str, values: list[Any], path: Path) -> Column:
    try:
        is_nested = any(isinstance(value, list) for value in values)
        plain = [v.tolist() if is_nested and isinstance(v, np.ndarray) else v for v in values]
        [column] = columns_of_table(pa.table({name: pa.array(plain)}), path)
    except pa.ArrowException, OverflowError, UnicodeError:  # of mixed type, or beyond 64 bits
        return Column(name, np.fromiter(values, object, len(values)))
    return column
