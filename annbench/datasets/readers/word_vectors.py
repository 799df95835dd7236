"""word2vec, fastText and GloVe: a word and its numbers, perhaps below a line that counts both."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from annbench.datasets.readers.text import open_bytes
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import require_memory
from annbench.datasets.table import Contents, Table
from annbench.datasets.tables.columns import NUMBER
from annbench.errors import InputError

COUNTS = re.compile(rb"(?:\xef\xbb\xbf)?(\d+) (\d+)\s*")
FASTTEXT_MODEL = (793712314).to_bytes(4, "little")


def has_words(path: Path) -> bool:
    """Whether a text file begins with lines of a new word each and equally many numbers."""
    with open_bytes(path) as stream:
        lines = [line.rstrip() for line in islice(stream, 30)]
    cells = [line.decode(errors="replace").split(" ") for line in lines if line]
    cells = cells[bool(lines and COUNTS.fullmatch(lines[0])) :]
    words = {
        word for word, *_ in cells if not (NUMBER.fullmatch(word) or re.search(r"[,;\t]\S", word))
    }
    numbers = all(NUMBER.fullmatch(cell) for _, *rest in cells for cell in rest[-8:])
    whole = all(row[-1].lstrip("-").isdigit() for row in cells)  # as a column of labels is
    return len(words) > 0.6 * len(cells) and numbers and not whole and min(map(len, cells)) > 4


def read_text(path: Path, request: ReadRequest) -> Contents:
    words: list[bytes] = []
    with open_bytes(path) as stream:
        lines = ((n, line) for n, raw in enumerate(stream, 1) if (line := raw.rstrip()))
        first = next(lines, (1, b""))
        counts = COUNTS.fullmatch(first[1])
        dimensions = int(counts[2]) if counts else first[1].count(b" ")
        numbers = []

        def values() -> Iterator[bytes]:
            for number, line in islice(chain([] if counts else [first], lines), request.limit):
                word, _, rest = line.partition(b" ")
                if (spaces := line.count(b" ")) != dimensions:  # a word may have spaces in it
                    word = line.rsplit(b" ", dimensions)[0]
                    rest, last = line[len(word) + 1 :], word.split(b" ")[-1].decode("latin-1")
                    if spaces < dimensions or (NUMBER.fullmatch(last) and "." in last):
                        found = f"{spaces:,} values where other rows have {dimensions:,}"
                        raise InputError(f"{path}, line {number}: {found}; mend the line")
                words.append(word)
                numbers.append(number)
                yield rest

        if counts and not int(counts[1]):
            raise InputError(f"{path} has no rows of data")
        rows = np.loadtxt(values(), np.float32, comments=None, ndmin=2, encoding="latin-1")
    if counts and len(rows) not in (int(counts[1]), request.limit):
        raise InputError(
            f"{path} has {len(rows):,} rows, but its first line promises {int(counts[1]):,}; "
            "if it was shortened on purpose, delete that line"
        )
    table = Table(str(path), rows, ids=_texts(words), place=lambda row: f"line {numbers[row]}")
    return Contents(table, notes=["Word vectors: the first column holds the words"])


def read_binary(path: Path, request: ReadRequest) -> Contents:
    with open_bytes(path) as stream:
        first = stream.readline(64)
        if first.startswith(FASTTEXT_MODEL):
            raise InputError(f"{path} is a fastText model; use the .vec file that goes with it")
        if not (counts := COUNTS.fullmatch(first)):
            raise InputError(
                f"cannot read {path}: it is not word2vec's format; if it is big-ann's, its suffix "
                "must tell the type of its values: name it .fbin, .u8bin or .i8bin"
            )
        shape = min(int(counts[1]), request.limit or 2**63), int(counts[2])
        require_memory(path, shape, 4)
        rows, words = np.empty(shape, "<f4"), []
        for row in rows:
            words.append(_word(stream))
            if stream.readinto(row) < row.nbytes:  # type: ignore[attr-defined]
                raise InputError(f"{path} is truncated in row {len(words):,} of {shape[0]:,}")
        if len(rows) == int(counts[1]) and stream.read(64).strip():
            raise InputError(
                f"{path} holds more than its first line promises; if it is text, name it .vec"
            )
    return Contents(Table(str(path), rows, ids=_texts(words)))


def _word(stream: Any) -> bytes:
    """Up to the next space."""
    word = b""
    while (space := (ahead := stream.peek(1)).find(b" ")) < 0 and ahead:
        word += stream.read(len(ahead))
    return bytes(word + stream.read(space + 1)).strip(b"\n ")


def _texts(words: Sequence[bytes]) -> np.ndarray:
    return np.array([w.decode(errors="replace").removeprefix("\ufeff") for w in words], object)
