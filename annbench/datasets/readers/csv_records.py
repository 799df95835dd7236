"""The records of a delimited file, and the delimiter that makes sense of them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from annbench.datasets.readers.text import encoding_of, open_text
from annbench.datasets.tables.columns import NUMBER, WRAPPING, is_embedding
from annbench.errors import InputError

SPACES = " "
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", SPACES: "spaces"}
SURVEYED_RECORDS = 100
SURVEYED_CHARACTERS = 2**16
FEWEST_RECORDS = 12
JUDGED_COLUMNS = 64

csv.field_size_limit(max(csv.field_size_limit(), 2**24))  # a document, or an embedding


class Record(NamedTuple):
    number: int
    """Its position among all records, blank ones included."""
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class Dialect(NamedTuple):
    encoding: str
    delimiter: str
    quoting: Literal[0, 3]

    def records(self, lines: Iterable[str]) -> Iterator[Record]:
        if self.delimiter == SPACES:
            lines = (line.strip() for line in lines)
        reader = csv.reader(
            lines, delimiter=self.delimiter, skipinitialspace=True, quoting=self.quoting
        )
        for number, cells in enumerate(reader):
            yield Record(number, reader.line_num, cells)


def survey(path: Path) -> tuple[Dialect, list[Record]]:
    """The dialect, and the first records that are not blank."""
    lines: list[str] = []
    size = 0
    with open_text(path, encoding := encoding_of(path)) as stream:
        for line in stream:
            lines.append(line)
            size += len(line)
            enough = size > SURVEYED_CHARACTERS or len(lines) > 10 * SURVEYED_RECORDS
            if enough and len(lines) > FEWEST_RECORDS and line.strip():
                break
    if any("\0" in line for line in lines):
        raise UnicodeError
    splits, dialects = (
        {},
        {each: Dialect(encoding, each, _quoting(lines, each)) for each in DELIMITERS},
    )
    for delimiter in DELIMITERS:
        with suppress(csv.Error):  # one field that is too long, under the wrong delimiter
            filled = (record for record in dialects[delimiter].records(lines) if record.filled)
            splits[delimiter] = list(islice(filled, SURVEYED_RECORDS))
    if not any(splits.values()):
        raise InputError(f"{path} has no rows of data")
    dividing = [each for each, found in splits.items() if found and usual_width(found) > 1]
    # Text has spaces in it, so they count only if nothing else divides the lines.
    candidates = [each for each in dividing if each != SPACES] or dividing or [",", *splits]
    usable = [each for each in candidates if splits.get(each)]
    delimiter = max(usable, key=lambda each: _fit(splits[each]))
    return dialects[delimiter], splits[delimiter]


def _quoting(lines: Sequence[str], delimiter: str) -> Literal[0, 3]:
    """Between tabs or spaces, a quote is a character unless some cell is enclosed in two."""
    enclosed = re.search(rf'(?m)(^|[{delimiter}])"[^"]+"([{delimiter}]|\r|$)', "".join(lines))
    return csv.QUOTE_MINIMAL if enclosed or delimiter not in (SPACES, "\t") else csv.QUOTE_NONE


def is_number(cell: str) -> bool:
    cell = cell.strip()
    return bool(NUMBER.fullmatch(cell.replace(",", ".", 1))) or is_embedding(cell)


def usual_width(found: Sequence[Record]) -> int:
    """The most common number of cells; among equals, the one met last."""
    return Counter(len(record.cells) for record in reversed(found)).most_common(1)[0][0]


def _fit(found: Sequence[Record]) -> tuple[bool, float]:
    """Whether it leaves a vector whole in a cell, and the share of cells that are numbers."""
    cells = [cell for record in found[-10:] for cell in record.cells[:JUDGED_COLUMNS] if cell]
    whole = any(is_embedding(cell) and len(WRAPPING.sub(" ", cell).split()) > 2 for cell in cells)
    return whole, sum(map(is_number, cells)) / len(cells) if cells else 0
