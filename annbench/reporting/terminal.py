"""Results on standard output."""

import sys
from typing import Literal

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from annbench._util.terminal import counted, printable
from annbench.reporting.accuracy import in_context
from annbench.reporting.comparison import Comparison
from annbench.reporting.growth import growth_tables
from annbench.reporting.ranking import arenas, grouped, most_accurate, points_of
from annbench.reporting.sections import TextTable
from annbench.reporting.tables import failure_groups, summary_table
from annbench.reporting.verdict import missing
from annbench.reporting.words import score
from annbench.results import Results

PIPED_WIDTH = 400
"""In a file or a pipe a row stays on one line."""


def print_summary(results: Results) -> None:
    """The table that ends a run, what went wrong, and where the results are."""
    for arena in (groups := arenas(points_of(results))):
        print_table(summary_table(arena))
        if (best := most_accurate(arena.points)).row.accuracy is not None:
            lead = f"Most accurate: {best.series}, at {score(best.row.accuracy)}."
            _say(" ".join([lead, *in_context(best)]))
    for table in growth_tables(groups):
        print_table(table)
    flagged = (row for row in results.rows if row.flags)
    for algorithm, rows in grouped(flagged, lambda row: row.algorithm).items():
        _say(f"{algorithm}: {counted(len(rows), 'setting')} flagged, such as: {rows[0].flags}")
    for first, *others in failure_groups(results):
        count = f" ({len(others) + 1} settings)" if others else ""
        log = f" (see {results.path / first.log})" if first.log else ""
        _say(f"{first.algorithm}: {first.status}{count}: {first.reason}{log}")
    if lacking := missing(results):
        _say(f"Unfinished: {lacking}.")
    files = [name for name in ("report.html", "results.csv") if (results.path / name).exists()]
    _say(f"Results: {' and '.join(str(results.path / name) for name in files)}")


def print_comparison(comparison: Comparison) -> None:
    print_table(comparison.table())
    for note in comparison.notes:
        _say(note)
    names = dict.fromkeys(change.algorithm for change in comparison.changes if change.worse)
    _say(f"Regression in {', '.join(names)}." if names else "No regression.")


def print_table(table: TextTable) -> None:
    console = Console(width=None if sys.stdout.isatty() else PIPED_WIDTH)
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for title, numeric in zip(table.columns, table.numeric(), strict=True):
        # Where the terminal is narrow, words fold; figures are never cut.
        justify: Literal["right", "left"] = "right" if numeric else "left"
        drawn.add_column(Text(printable(title)), justify=justify, no_wrap=numeric, overflow="fold")
    for row in table.rows:
        drawn.add_row(*(Text(printable(cell.text)) for cell in row))
    _say(table.caption)
    console.print(drawn)
    console.print()


def _say(text: str) -> None:
    Console().print(Text(printable(text)), soft_wrap=True)
