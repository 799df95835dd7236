"""ARFF, Weka's format: a declaration of each attribute, and then rows, dense or sparse.

SciPy's reader refuses text attributes, names beyond ASCII and partly quoted lists of classes.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annbench._util.terminal import counted
from annbench.datasets.labels import LABEL_NAMES
from annbench.datasets.readers.text import encoding_of, open_text
from annbench.datasets.readers.written_cells import QUOTED, exact_whole_numbers
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, require_memory
from annbench.datasets.table import Contents
from annbench.datasets.tables.columns import Column
from annbench.datasets.tables.contents import contents_of_sheet
from annbench.datasets.tables.sheet import Sheet
from annbench.errors import InputError

_DECLARATION = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_BETWEEN_COMMAS = re.compile(rf"\s*({QUOTED}|[^,]*?)\s*,")
_WORD = re.compile(rf"{QUOTED}|[^\s,]+")
_QUOTED_OR_COMMENT = re.compile(rf"({QUOTED})|\s%.*")
_NEEDS_CARE = re.compile(r"""['"{\s]""")
_DATE_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MM": "%m",
    "dd": "%d",
    "HH": "%H",
    "mm": "%M",
    "ss": "%S",
}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_MISSING = "?"
_NUMERIC = ("numeric", "real", "integer")
_FLAGS = [("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")]
"""The nominal attributes that are features, with the word for 0 first."""


class _Attribute(NamedTuple):
    name: str
    kind: str  # nominal, or the type as declared
    values: list[str]  # of a nominal one; for a date, its format

    @property
    def word_for_true(self) -> str | None:
        lowered = sorted(value.lower() for value in self.values)
        return next((true for false, true in _FLAGS if [false, true] == lowered), None)


class _Line(NamedTuple):
    number: int
    text: str


def read(path: Path, request: ReadRequest) -> Contents:
    with open_text(path, encoding_of(path)) as stream:
        stripped = (_Line(number, text.strip()) for number, text in enumerate(stream, 1))
        lines = (line for line in stripped if line.text and not line.text.startswith("%"))
        attributes = _header(path, lines)
        data = list(lines)
    require_memory(path, (len(data), len(attributes)), 8)
    cells = np.empty((len(data), len(attributes)), object)
    for row, line in enumerate(data):
        cells[row] = _row(path, line, attributes)

    columns = [Column(each.name, _typed(each, cells[:, at])) for at, each in enumerate(attributes)]
    sheet = Sheet(str(path), columns, lambda row: f"line {data[row].number}")
    for column, attribute in zip(columns, attributes, strict=True):
        if attribute.kind == "nominal":
            _refuse_undeclared(sheet, column, attribute)
    for at in _flags_among_features(sheet, attributes, request):
        sheet.columns[at] = _as_numbers(sheet.columns[at], attributes[at])
    contents = contents_of_sheet(sheet, request)
    label = sheet.chosen(contents.train.label_column)
    if request.like and label and not label[0].survey:  # Weka's queries have ? for their class
        return replace(contents, train=replace(contents.train, labels=None))
    kinds = {each.name: each.kind for each in attributes}
    tasks = {"nominal": "classification", "real": "regression", "numeric": "regression"}
    return replace(contents, task=tasks.get(kinds.get(contents.train.label_column or "", "")))


def _header(path: Path, lines: Iterator[_Line]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for line in lines:
        keyword = line.text.split()[0].lower()
        if keyword == "@data" and attributes:
            return attributes
        if keyword == "@relation":
            continue
        declared = _DECLARATION.fullmatch(line.text)
        if not declared:
            raise InputError(
                f"{path}, line {line.number}: expected ARFF's @attribute, found {line.text[:40]!r}"
            )
        name = _unquoted(declared[1])
        declaration = _without_comment(declared[2])
        if declaration.startswith("{"):
            values = _between_commas(declaration.removeprefix("{").removesuffix("}"))
            attributes.append(_Attribute(name, "nominal", list(map(_unquoted, values))))
        else:
            kind, *pattern = _WORD.findall(declaration)
            attributes.append(_Attribute(name, kind.lower(), list(map(_unquoted, pattern))))
        if attributes[-1].kind == "relational":
            raise InputError(f"{path}, line {line.number}: relational attributes are not read")
    raise InputError(f"{path} is truncated, or not ARFF: it has no line @data")


def _row(path: Path, line: _Line, attributes: list[_Attribute]) -> list[str]:
    """Each attribute's value, still in its quotes."""
    if not _NEEDS_CARE.search(line.text):
        values = line.text.removesuffix(",").split(",")
    else:
        text = re.sub(r",\s*\{[\d.]+\}$", "", _without_comment(line.text))  # a row's weight
        if text.startswith("{"):
            return _sparse_row(path, line._replace(text=text), attributes)
        values = _between_commas(text)
        if len(values) != len(attributes):  # white space may separate them too
            values = _WORD.findall(text)
    if len(values) != len(attributes):
        raise InputError(
            f"{path}, line {line.number}: {counted(len(values), 'value')} for "
            f"{counted(len(attributes), 'attribute')}; mend the line"
        )
    return values


def _sparse_row(path: Path, line: _Line, attributes: list[_Attribute]) -> list[str]:
    """`{place value, ...}`. What it leaves out is 0, or a nominal attribute's first value."""
    values = [each.values[0] if each.kind == "nominal" else "0" for each in attributes]
    tokens = _WORD.findall(line.text[1:-1])
    places = tokens[::2]
    are_places = all(at.isdecimal() and int(at) < len(values) for at in places)
    if len(tokens) % 2 or not are_places or not line.text.endswith("}"):
        raise InputError(
            f"{path}, line {line.number}: a sparse row needs pairs of an attribute's number, "
            "from 0, and its value, in braces; mend the line"
        )
    for place, value in zip(places, tokens[1::2], strict=True):
        values[int(place)] = value
    return values


def _without_comment(text: str) -> str:
    return _QUOTED_OR_COMMENT.sub(r"\1", text).strip()


def _between_commas(text: str) -> list[str]:
    return _BETWEEN_COMMAS.findall(f"{text.removesuffix(',')},")


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _typed(attribute: _Attribute, tokens: Array) -> Array:
    """Numbers if they all are. Otherwise text, so that a message can quote the bad cell."""
    missing = tokens == _MISSING
    if attribute.kind in _NUMERIC:
        for dtype in (np.int64, np.float64):
            try:
                numbers = np.where(missing, "nan", tokens).astype(dtype)
            except ValueError, OverflowError:
                continue
            return exact_whole_numbers(numbers, np.where(missing, None, tokens))  # type: ignore[call-overload]
    texts = np.fromiter(map(_unquoted, tokens), object, len(tokens))
    texts[missing] = None
    if attribute.kind == "date" and attribute.values:
        return _as_dates(texts, attribute.values[0])
    return texts


def _as_dates(texts: Array, java_format: str) -> Array:
    """They stay text if the format has more than numbers."""
    pattern = re.sub("|".join(_DATE_FIELDS), lambda field: _DATE_FIELDS[field[0]], java_format)
    pattern = pattern.replace("'", "")
    try:
        return np.array([text and datetime.strptime(text, pattern) for text in texts], object)
    except ValueError:
        return texts


def _refuse_undeclared(sheet: Sheet, column: Column, attribute: _Attribute) -> None:
    declared = {None, *attribute.values}
    for row, cell in enumerate(column.cells):
        if cell not in declared:
            raise InputError(f"{sheet.where(row, column)}: {cell[:40]!r} is not a declared value")


def _flags_among_features(
    sheet: Sheet, attributes: list[_Attribute], request: ReadRequest
) -> list[int]:
    """The places of the yes-or-no attributes, but for those whose words are needed as they are."""
    flags = [at for at, each in enumerate(attributes) if each.word_for_true]
    if request.like:
        return [at for at in flags if attributes[at].name in (request.like.columns or ())]
    options = request.options
    labels = sheet.chosen(options.label)
    labels += [column for column in sheet.columns if column.name.lower() in LABEL_NAMES]
    if not (labels or options.label_file):
        labels = sheet.columns[-1:]  # Weka takes the last for the class, so it is asked about
    filtered = {name for name, _, _ in options.conditions}
    words = {column for column in sheet.columns if column in labels or column.name in filtered}
    words -= set(sheet.chosen(*options.keep))
    return [at for at in flags if sheet.columns[at] not in words]


def _as_numbers(column: Column, attribute: _Attribute) -> Column:
    true = attribute.word_for_true
    numbers = [np.nan if cell is None else float(cell.lower() == true) for cell in column.cells]
    return Column(column.name, np.array(numbers))
