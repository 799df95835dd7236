"""How a delimited file is laid out, judged from its first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from annbench.datasets.readers.csv_records import (
    DELIMITERS,
    JUDGED_COLUMNS,
    Dialect,
    Record,
    is_number,
    survey,
    usual_width,
)
from annbench.datasets.tables.columns import FORMATTED, NUMBER, is_missing
from annbench.errors import InputError
from annbench.options import DataOptions

THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""A number such as 1.234 or 1,234, which is read differently from country to country."""


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    decimal: str
    names: list[str]
    header: Record | None
    first: Record
    """The first record of data."""
    titles: int

    def note(self) -> str:
        parts = [f"separated by {DELIMITERS[self.dialect.delimiter]}"]
        if not self.dialect.encoding.startswith("utf-8"):
            parts.append(self.dialect.encoding)
        if self.decimal == ",":
            parts.append("decimal commas")
        parts.append(f"header on line {self.header.line}" if self.header else "no header")
        if self.titles:
            parts.append(f"everything above line {(self.header or self.first).line} skipped")
        return f"Text: {', '.join(parts)}"


def layout_of(path: Path, options: DataOptions) -> Layout:
    dialect, found = survey(path)
    width = usual_width(found)
    numeric = _numeric_columns([record for record in found if len(record.cells) == width])
    titles = _count_titles(found, width, numeric)
    top, *rest = found[titles:]
    has_header = _is_header(top, rest, numeric, options, path)
    data = rest if has_header else [top, *rest]
    if not data:
        raise InputError(f"{path} has no rows of data")
    names = [str(number + 1) for number in range(width)]
    if has_header:
        names = _names(top, data, width, path)
    decimal = options.decimal or _decimal(data, numeric, dialect.delimiter, path)
    return Layout(dialect, decimal, names, top if has_header else None, data[0], titles)


def _is_text(cell: str) -> bool:
    return not (is_missing(cell) or is_number(cell))


def _numeric_columns(found: Sequence[Record]) -> list[int]:
    """The columns that hold numbers, among those at either end of a wide file."""
    width = len(found[0].cells)
    judged = {*range(width)[:JUDGED_COLUMNS], *range(width)[-JUDGED_COLUMNS:]}
    numeric = []
    for column in sorted(judged):
        cells = [each.cells[column] for each in found[-20:] if not is_missing(each.cells[column])]
        if (
            2 * sum(is_number(cell) or bool(FORMATTED.fullmatch(cell)) for cell in cells)
            >= len(cells)
            > 0
        ):
            numeric.append(column)
    return numeric


def _under(record: Record, columns: Sequence[int]) -> list[str]:
    return [record.cells[column].strip() for column in columns if column < len(record.cells)]


def _count_titles(found: Sequence[Record], width: int, numeric: Sequence[int]) -> int:
    """How many records come before the header or, without one, the data."""
    above = 0
    while above < len(found) - 1 and not _is_data(found[above], width, numeric):
        above += 1
    headers = [
        position
        for position, record in enumerate(found[:above])
        if abs(len(record.cells) - width) <= 1
        and not _is_title(record, width)
        and any(map(_is_text, _under(record, numeric)))
    ]
    if headers:
        return max(headers, key=lambda position: min(found[position].filled, width))
    return len(list(takewhile(lambda record: _is_title(record, width), found[:above])))


def _is_data(record: Record, width: int, numeric: Sequence[int]) -> bool:
    numbers = sum(map(is_number, _under(record, numeric)))
    return len(record.cells) == width and (2 * numbers > len(numeric) or not numeric)


def _is_title(record: Record, width: int) -> bool:
    """A lone text, or a comment that is not as wide as a header."""
    if record.cells[0].startswith("#") and len(record.cells) not in (width, width + 1):
        return True
    return width > 1 and record.filled == 1 and _is_text(record.cells[0])


def _is_header(
    top: Record, rest: Sequence[Record], numeric: Sequence[int], options: DataOptions, path: Path
) -> bool:
    if options.header is not None:
        return options.header
    cells = _under(top, numeric)
    texts = [cell for cell in cells if _is_text(cell) and not FORMATTED.fullmatch(cell)]
    numbers = [cell for cell in top.cells if is_number(cell)]
    if not numeric or len(texts) > len(cells) / 2 or (texts and not numbers):
        return True
    label = options.label
    if label and _is_text(label) and label in top.cells:
        return True
    # pandas names columns 0, 1, 2...; others count from 1.
    counts = len(numbers) > 1 and any(
        numbers == [str(start + step) for step in range(len(numbers))] for start in (0, 1)
    )
    fractions = any(
        is_number(cell) and not cell.lstrip("-").isdigit()
        for record in rest
        for cell in _under(record, numeric)
    )
    if counts and (fractions or texts or len(numbers) > 4 or not top.cells[0]):
        return True
    whole_above_fractions = (
        len(numbers) > 2 and all(map(str.isdigit, numbers)) and _no_whole(rest, numeric)
    )
    if counts or texts or whole_above_fractions:
        raise InputError(
            f"{path}, line {top.line}: cannot tell whether {(texts or numbers)[0][:40]!r} begins "
            "a header or data; pass --header or --no-header"
        )
    return False


def _no_whole(found: Sequence[Record], numeric: Sequence[int]) -> bool:
    return bool(found) and not any(
        cell.isdigit() for each in found for cell in _under(each, numeric)
    )


def _names(header: Record, data: Sequence[Record], width: int, path: Path) -> list[str]:
    names = [cell.strip() for cell in header.cells]
    if names[0].startswith("#") and (names[0] != "#" or len(names) > width):
        names[0] = names[0].lstrip("# ")  # numpy.savetxt writes the header as a comment
        names = names if names[0] else names[1:]
    if len(names) == width + 1 and not names[-1]:
        names.pop()
    if len(names) == width - 1:
        keys = {record.cells[0] for record in data if not re.search(r"\d[.,]\d", record.cells[0])}
        if not any(record.cells[-1] for record in data):
            names.append("")
        elif len(keys) == len(data):
            names.insert(0, "")  # R writes no name above its row names
    if len(names) != width:
        raise InputError(
            f"{path}, line {header.line}: the header has {len(names):,} cells "
            f"where the rows have {width:,}"
        )
    return names


def _decimal(data: Sequence[Record], numeric: Sequence[int], delimiter: str, path: Path) -> str:
    marked = [
        (record, cell)
        for record in data
        for cell in _under(record, numeric)
        if ("," in cell) != ("." in cell) and NUMBER.fullmatch(cell.replace(",", "."))
    ]
    clear = Counter(
        "," if "," in cell else "." for _, cell in marked if not THOUSANDS.fullmatch(cell)
    )
    if clear:
        return clear.most_common(1)[0][0]
    for record, cell in marked:
        if "," in cell or delimiter == ";":
            raise ambiguous_number(f"{path}, line {record.line}", cell)
    return "."


def ambiguous_number(where: str, cell: str) -> InputError:
    return InputError(
        f"{where}: cannot tell what the marks in {cell[:40]!r} mean; "
        "pass --decimal . or --decimal , (the other mark then separates thousands)"
    )
