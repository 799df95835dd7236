"""The parts of a report, free of any markup. Each output format escapes their text itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple


class Finding(NamedTuple):
    lead: str
    detail: str


class Cell(NamedTuple):
    text: str
    value: float | None = None
    """What a figure is sorted by."""
    shade: float = 0
    """From 0 to 1, in a heat map."""


def figure(value: float | None, words: Callable[[float], str]) -> Cell:
    return Cell("") if value is None else Cell(words(value), value)


@dataclass(frozen=True)
class TextTable:
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    algorithms: Sequence[str] = ()
    """Whose each row is, in a table that the legend filters."""
    arena: int | None = None

    def numeric(self) -> list[bool]:
        return [
            any(row[column].value is not None for row in self.rows)
            for column in range(len(self.columns))
        ]

    def without_empty_columns(self) -> TextTable:
        kept = [i for i in range(len(self.columns)) if any(row[i].text for row in self.rows)]
        rows = [[row[i] for i in kept] for row in self.rows]
        return replace(self, columns=[self.columns[i] for i in kept], rows=rows)


@dataclass(frozen=True)
class Chart:
    kind: str
    title: str
    caption: str
    spec: dict[str, Any]
    """In Vega-Lite. The page and the picture are both drawn from it."""
    legend: Sequence[str] = ()
    about: str = ""
    """Its data set and k."""
    arena: int | None = None
    """The page shows it while that scenario is selected."""


@dataclass(frozen=True)
class Section:
    title: str
    findings: Sequence[Finding] = ()
    paragraphs: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    tables: Sequence[TextTable] = ()
    commands: Sequence[str] = ()
    cards: Sequence[Any] = ()

    def __bool__(self) -> bool:
        return any((self.findings, self.paragraphs, self.charts, self.tables, self.cards))
