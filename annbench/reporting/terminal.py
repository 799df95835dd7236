"""Results on standard output."""

import shutil
import textwrap

from rich.cells import cell_len

from annbench._util.terminal import counted, printable
from annbench.reporting.choice import Card, cards, ranked_points
from annbench.reporting.comparison import Comparison
from annbench.reporting.growth import growth_tables
from annbench.reporting.models import (
    best_model,
    is_model_grid,
    model_groups,
    models_table,
    score_sentences,
    units_caveat,
)
from annbench.reporting.ranking import (
    HEADLINE_RECALL,
    grouped,
    most_accurate,
    points_of,
    timed_arenas,
)
from annbench.reporting.sections import TextTable
from annbench.reporting.tables import failure_groups, summary_table
from annbench.reporting.verdict import missing
from annbench.reporting.words import listed
from annbench.results import Results

PIPED_WIDTH = 400
"""In a file or a pipe a row stays on one line."""


def print_summary(results: Results) -> None:
    """The table that ends a run, what went wrong, and where the results are."""
    points = points_of(results)
    groups, models = timed_arenas(points), model_groups(points)
    racing = not is_model_grid(points, models)
    for arena in groups if racing else ():
        print_table(summary_table(arena))
        for card in cards(arena) if ranked_points(arena) else ():
            say(_verdict(card))
        if not models and (best := most_accurate(arena.points)).model_score is not None:
            lead = f"Most accurate: {best.series}."
            say(" ".join([lead, *score_sentences(best), units_caveat(arena.points)]).strip())
        say("")
    for own in models:
        print_table(models_table(own))
        say(" ".join(best_model(own, "")))
    if absent := dict.fromkeys(name for each in results.run.scenarios for name in each.untried):
        say(f"Not tried, since they are not installed: {listed(absent)}.")
    for table in growth_tables(groups):
        print_table(table)
    flagged = (row for row in results.rows if row.flags)
    for algorithm, rows in grouped(flagged, lambda row: row.algorithm).items():
        say(f"{algorithm}: {counted(len(rows), 'setting')} flagged, such as: {rows[0].flags}")
    for first, *others in failure_groups(results):
        count = f" ({len(others) + 1} settings)" if others else ""
        log = f" (see {results.path / first.log})" if first.log else ""
        say(f"{first.algorithm}: {first.status}{count}: {first.reason}{log}")
    if lacking := missing(results):
        say(f"Unfinished: {lacking}.")
    files = [name for name in ("report.html", "results.csv") if (results.path / name).exists()]
    say(f"Results: {' and '.join(str(results.path / name) for name in files)}")


def _verdict(card: Card) -> str:
    lead = f"{card.way.title} at recall {HEADLINE_RECALL}"
    if card.point is None:
        return f"{lead}: nothing reaches it."
    return f"{lead}: {card.point.name}, {card.facts['Speed']}: {card.facts['Against']}."


def print_comparison(comparison: Comparison) -> None:
    print_table(comparison.table())
    for note in (*comparison.notes, comparison.summary):
        say(note)


def print_table(table: TextTable) -> None:
    """What a narrow terminal has no room for goes below each row. Figures are never cut."""
    texts = [
        [printable(text) for text in row]
        for row in (table.columns, *([cell.text for cell in own] for own in table.rows))
    ]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    numeric, kept = table.numeric(), list(range(len(widths)))
    while len(kept) > 1 and sum(widths[at] + 2 for at in kept) - 2 > _width():
        kept.remove(
            max(kept[1:], key=lambda at: (not numeric[at], widths[at] * (not numeric[at]), at))
        )
    say(table.caption)
    for number, row in enumerate(texts):
        gaps = (" " * (widths[at] - cell_len(row[at])) for at in kept)
        print(
            "  ".join(
                gap + row[at] if numeric[at] else row[at] + gap
                for at, gap in zip(kept, gaps, strict=True)
            ).rstrip()
        )
        if not number:
            print("-" * (sum(widths[at] + 2 for at in kept) - 2))
        elif rest := [
            f"{texts[0][at]}: {text}" for at, text in enumerate(row) if text and at not in kept
        ]:
            say(", ".join(rest), indent="    ")
    print()


def say(text: str, indent: str = "") -> None:
    """Wrapped between words."""
    wrap = textwrap.TextWrapper(
        _width(), indent, indent, break_long_words=False, break_on_hyphens=False
    )
    print(wrap.fill(printable(text)))


def _width() -> int:
    return shutil.get_terminal_size((PIPED_WIDTH, 0)).columns
