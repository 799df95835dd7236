"""ARFF, Weka's format: a declaration of each attribute, and then rows, dense or sparse.

SciPy's reader refuses text attributes, names beyond ASCII and partly quoted lists of classes.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annbench._util.terminal import counted
from annbench.datasets.labels import LABEL_NAMES
from annbench.datasets.readers.text import encoding_of, open_text
from annbench.datasets.readers.written_cells import exact_whole_numbers
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, require_memory
from annbench.datasets.table import Contents
from annbench.datasets.tables.columns import Column
from annbench.datasets.tables.contents import contents_of_sheet
from annbench.datasets.tables.sheet import Sheet
from annbench.errors import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_DECLARATION = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[^\s,{{}}%]+")
"""A value, or a comment. Commas and white space both separate values."""
_NEEDS_TOKENS = re.compile(r"""['"%{\s]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_MISSING = "?"
_NUMERIC = ("numeric", "real", "integer")
_FLAGS = [("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")]
"""The nominal attributes that are features, with the word for 0 first."""


class _Attribute(NamedTuple):
    name: str
    kind: str  # nominal, or the type as declared
    values: list[str]  # of a nominal one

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
    for at in _flags_among_features(sheet, attributes, request):
        sheet.columns[at] = _as_numbers(sheet, sheet.columns[at], attributes[at])
    contents = contents_of_sheet(sheet, request)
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
        if declared[2].startswith("{"):
            attributes.append(_Attribute(name, "nominal", [*map(_unquoted, _tokens(declared[2]))]))
        else:
            attributes.append(_Attribute(name, declared[2].split()[0].lower(), []))
        if attributes[-1].kind == "relational":
            raise InputError(f"{path}, line {line.number}: relational attributes are not read")
    raise InputError(f"{path} is truncated, or not ARFF: it has no line @data")


def _row(path: Path, line: _Line, attributes: list[_Attribute]) -> list[str]:
    """Each attribute's value, still in its quotes."""
    if not _NEEDS_TOKENS.search(line.text):
        values = line.text.removesuffix(",").split(",")
    elif line.text.startswith("{"):
        return _sparse_row(path, line, attributes)
    else:
        values = _tokens(_without_weight(line.text))
    if len(values) != len(attributes):
        raise InputError(
            f"{path}, line {line.number}: {counted(len(values), 'value')} for "
            f"{counted(len(attributes), 'attribute')}; mend the line"
        )
    return values


def _sparse_row(path: Path, line: _Line, attributes: list[_Attribute]) -> list[str]:
    """`{place value, ...}`. What it leaves out is 0, or a nominal attribute's first value."""
    values = [each.values[0] if each.values else "0" for each in attributes]
    tokens = _tokens(_without_weight(line.text))
    places = tokens[::2]
    if len(tokens) % 2 or not all(at.isdecimal() and int(at) < len(values) for at in places):
        raise InputError(
            f"{path}, line {line.number}: a sparse row needs pairs of an attribute's number, "
            "from 0, and its value; mend the line"
        )
    for place, value in zip(places, tokens[1::2], strict=True):
        values[int(place)] = value
    return values


def _without_weight(text: str) -> str:
    return re.sub(r",\s*\{[\d.]+\}$", "", text)


def _tokens(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if not token.startswith("%")]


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
            except (ValueError, OverflowError):
                continue
            return exact_whole_numbers(numbers, np.where(missing, None, tokens))  # type: ignore[call-overload]
    texts = np.fromiter(map(_unquoted, tokens), object, len(tokens))
    texts[missing] = None
    return texts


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


def _as_numbers(sheet: Sheet, column: Column, attribute: _Attribute) -> Column:
    number_of = {
        value: float(value.lower() == attribute.word_for_true) for value in attribute.values
    }
    for row, cell in enumerate(column.cells):
        if cell is not None and cell not in number_of:
            raise InputError(f"{sheet.where(row, column)}: {cell[:40]!r} is not a declared value")
    return Column(column.name, np.array([number_of.get(cell, np.nan) for cell in column.cells]))
