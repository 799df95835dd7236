"""How a delimited file is laid out, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice, takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from clevercsv import Sniffer

from annbench.datasets.readers.text import encoding_of, open_text
from annbench.datasets.tables.columns import kind_of
from annbench.errors import InputError
from annbench.options import DataOptions

DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""A number such as 1.234 or 1,234, which is read differently from country to country."""
_NUMERIC = ("numbers", "formatted", "embeddings")
_EVIDENT_ROWS = 12
_PADDED = re.compile(r"0\d+")

csv.field_size_limit(max(csv.field_size_limit(), 2**24))  # a document, or an embedding


class Record(NamedTuple):
    number: int  # blank records count too
    line: int
    cells: list[str]


class Dialect(NamedTuple):
    path: Path
    encoding: str
    delimiter: str
    quoting: Literal[0, 3]

    def records(self) -> Iterator[Record]:
        """Those that are not blank."""
        with open_text(self.path, self.encoding) as stream:
            lines = map(str.strip, stream) if self.delimiter == " " else stream
            rows = csv.reader(
                lines, delimiter=self.delimiter, skipinitialspace=True, quoting=self.quoting
            )
            for number, cells in enumerate(rows):
                if any(map(str.strip, cells)):
                    yield Record(number, rows.line_num, cells)


class Layout(NamedTuple):
    dialect: Dialect
    decimal: str
    names: list[str]
    first: Record  # of data
    note: str
    padded: set[int]
    """The columns in whose first cells a whole number has a leading zero."""


def survey(path: Path, delimiter: str | None = None) -> tuple[Dialect, list[Record]]:
    """The dialect, and the first records."""
    encoding = encoding_of(path)
    with open_text(path, encoding) as stream:
        lines = [*stream.readlines(2**16)[:1000], stream.readline()]
    text = "".join(lines)
    if "\0" in text:
        raise UnicodeError
    delimiter = delimiter or _evident_delimiter(path, encoding) or _likeliest_delimiter(text)
    # Between tabs or spaces, a quote is a character unless some cell is enclosed in two.
    quoted = delimiter not in "\t " or bool(re.search(r'(?<!\S)"[^"]+"(?!\S)', text))
    if delimiter == "\t" and _has_a_row_on_each_line(lines):
        quoted = quoted and all(line.count('"') % 2 == 0 for line in lines)
    dialect = Dialect(path, encoding, delimiter, csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE)
    records = list(islice(dialect.records(), min(len(lines) + 10, 100)))
    if not records:
        raise InputError(f"{path} has no rows of data")
    return dialect, records


def _has_a_row_on_each_line(lines: Sequence[str]) -> bool:
    """A quote that such a line leaves open is then a character, as in PostgreSQL's text format."""
    tabs = {line.count("\t") for line in lines if line.strip()}
    return len(tabs) == 1 and tabs != {0}


def _evident_delimiter(path: Path, encoding: str) -> str | None:
    """The only one that gives a header, or bracketed vectors, and rows that are all as wide.

    A sniffer counts marks line by line, so documents with line breaks mislead it.
    """
    evident = []
    for delimiter in "\t;|,":
        dialect = Dialect(path, encoding, delimiter, csv.QUOTE_MINIMAL)
        try:
            rows = [record.cells for record in islice(dialect.records(), _EVIDENT_ROWS)]
        except csv.Error:  # under a wrong delimiter, a quote may never close
            continue
        rows = list(dropwhile(lambda cells: not any(cells[1:]), rows))  # titles
        if len(rows) < 2 or any(len(cells) != len(rows[0]) for cells in rows[1:]):
            continue
        is_header = all(kind_of(cell) in ("text", "empty") for cell in rows[0][:64])
        if is_header or any(map(_is_bracketed_vector, rows[0][:64])):
            evident.append(delimiter)
    return evident[0] if len(evident) == 1 else None


def _is_bracketed_vector(cell: str) -> bool:
    return cell.startswith("[") and cell.endswith("]") and kind_of(cell) == "embeddings"


def _likeliest_delimiter(text: str) -> str:
    last_lines = text.strip().splitlines()[1:][-5:]
    # In `id;0.1|0.2|0.3` the sniffer takes the bars, and would lose the first number.
    for delimiter in "\t;|,":
        if last_lines and all(_has_list(line.split(delimiter)) for line in last_lines):
            return delimiter
    sniffed = Sniffer().sniff(text, list(DELIMITERS))
    return str(sniffed.delimiter) if sniffed and sniffed.delimiter else ","


def layout_of(path: Path, options: DataOptions) -> Layout:
    dialect, found = survey(path, options.delimiter)
    [(width, _)] = Counter(len(record.cells) for record in reversed(found)).most_common(1)
    last = [record.cells for record in found if len(record.cells) == width][-20:]
    judged = {*range(width)[:64], *range(width)[-64:]}
    numeric = [at for at in sorted(judged) if _are_numbers([cells[at] for cells in last])]

    def under(record: Record) -> list[str]:
        return [record.cells[at].strip() for at in numeric if at < len(record.cells)]

    def is_data(record: Record) -> bool:
        numbers = sum(kind_of(cell) in _NUMERIC for cell in under(record))
        return len(record.cells) == width and (2 * numbers > len(numeric) or not numeric)

    above = list(takewhile(lambda record: not is_data(record), found[:-1]))
    untitled = [r for r in found if r not in above or not _is_title(r.cells, width)]
    headers = [r for r in untitled if r in above and abs(len(r.cells) - width) < 2]
    headers = [record for record in headers if _texts(under(record))]
    top = max(headers, key=lambda r: sum(map(bool, r.cells[:width])), default=untitled[0])
    rest = found[found.index(top) + 1 :]
    if (has_header := options.header) is None:
        numbers = [cell for record in rest for cell in under(record)]
        has_header = options.label in _texts(top.cells) or _is_header(
            path, top, under(top), numbers
        )
    if not (data := rest if has_header else [top, *rest]):
        raise InputError(f"{path} has no rows of data")
    names = _names(path, top, data, width) if has_header else [str(at + 1) for at in range(width)]
    decimal = options.decimal or _decimal(dialect, [cell for r in data for cell in under(r)])
    marks = DELIMITERS.get(dialect.delimiter, repr(dialect.delimiter))
    notes = {
        f"Text: separated by {marks}": True,
        dialect.encoding: not dialect.encoding.startswith("utf-8"),
        "decimal commas": decimal == ",",
        f"header on line {top.line}" if has_header else "no header": True,
        f"everything above line {top.line} skipped": top is not found[0],
    }
    whole_rows = [record.cells for record in data if len(record.cells) == width]
    padded = {at for at in numeric if any(_PADDED.fullmatch(cells[at]) for cells in whole_rows)}
    return Layout(dialect, decimal, names, data[0], ", ".join(filter(notes.get, notes)), padded)


def _has_list(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and any('"' not in c and kind_of(c) == "embeddings" for c in cells[:64])


def _texts(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if kind_of(cell) == "text"]


def _are_numbers(cells: Sequence[str]) -> bool:
    return 0 < sum(kind_of(cell) != "empty" for cell in cells) >= 2 * len(_texts(cells))


def _is_title(cells: Sequence[str], width: int) -> bool:
    """A lone text, or a comment that is not as wide as a header."""
    lone = width > 1 and not any(cells[1:]) and kind_of(cells[0]) == "text"
    return lone or (cells[0].startswith("#") and len(cells) not in (width, width + 1))


def _is_header(path: Path, top: Record, own: Sequence[str], below: Sequence[str]) -> bool:
    """`own` and `below` are the cells in the columns of numbers."""
    texts, numbers = _texts(own), [cell for cell in top.cells if kind_of(cell) in _NUMERIC]
    if not _are_numbers(own) and (texts or not own):
        return True
    counting = [str(number) for number in range(len(numbers) + 1)]  # pandas's names, or from 1
    counts = len(numbers) > 1 and numbers in (counting[:-1], counting[1:])
    if counts and (texts or len(numbers) > 4 or not top.cells[0] or "." in "".join(below)):
        return True
    whole = len(numbers) > 2 and all(map(str.isdigit, numbers))
    if counts or texts or (whole and below and not any(map(str.isdigit, below))):
        raise InputError(
            f"{path}, line {top.line}: cannot tell whether {(texts or numbers)[0][:40]!r} begins "
            "a header or data; pass --header or --no-header"
        )
    return False


def _names(path: Path, header: Record, data: Sequence[Record], width: int) -> list[str]:
    names = [cell.strip() for cell in header.cells]
    if names[0].startswith("#"):  # numpy.savetxt writes the header as a comment
        names[0] = names[0].lstrip("# ") or "#"
    if len(names) == width + 1 and (names[0] == "#" or not names[-1]):
        del names[0 if names[-1] else -1]
    keys = {record.cells[0] for record in data if not re.search(r"\d[.,]\d", record.cells[0])}
    if len(names) == width - 1 and not any(record.cells[-1] for record in data):
        names.append("")
    if len(names) == width - 1 and len(keys) == len(data):
        names.insert(0, "")  # R writes no name above its row names
    if len(names) != width:
        found = f"the header has {len(names):,} cells where the rows have {width:,}"
        raise InputError(f"{path}, line {header.line}: {found}")
    return names


def _decimal(dialect: Dialect, cells: Sequence[str]) -> str:
    clear = (
        re.fullmatch(r"\S[\d.,]*?([.,])\d+(e\S+)?", c) for c in cells if not THOUSANDS.fullmatch(c)
    )
    if marks := Counter(match[1] for match in clear if match and match[0].count(match[1]) == 1):
        return marks.most_common(1)[0][0]
    for cell in filter(THOUSANDS.fullmatch, cells):
        if "," in cell or dialect.delimiter == ";":
            raise unclear_marks(dialect.path, cell)
    return "."


def unclear_marks(where: object, cell: str) -> InputError:
    return InputError(
        f"{where}: cannot tell what the marks in {cell[:40]!r} mean; "
        "pass --decimal . or --decimal , (the other mark then separates thousands)"
    )
