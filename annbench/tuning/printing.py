"""A tuning's result on standard output."""

from collections.abc import Iterator, Sequence

from annbench._util.terminal import printable
from annbench.reporting import print_table, say
from annbench.reporting.ranking import BRUTE_FORCE, grouped
from annbench.reporting.sections import Cell, TextTable, figure
from annbench.reporting.words import (
    duration,
    listed,
    milliseconds,
    number,
    params_text,
    score,
    size,
)
from annbench.tuning.models import Selected
from annbench.tuning.outcome import Dropped, Finalist, Tuning

COLUMNS = ("Algorithm", "Setting", "Recall", "Accuracy", "Queries/s", "Latency", "Build", "Memory")


def print_tuning(tuning: Tuning | Selected) -> None:
    """The code comes last, and as it is, so that it can be copied."""
    if isinstance(tuning, Selected):
        _print_selected(tuning)
        return
    if tuning.choice:
        print_table(_table([tuning.choice, *tuning.runners_up]))
    for line in (*_dropped(tuning.dropped), "", *verdict(tuning)):
        say(line)
    compiling = f", of which {duration(tuning.compiling_seconds)} on compiling"
    took = duration(tuning.seconds) + compiling * (tuning.compiling_seconds > 1)
    print(printable(f"Took {took}. Written: {tuning.path} and {tuning.folder / 'report.html'}"))
    if tuning.python:
        print(f"\n{tuning.python}", end="")


def _print_selected(found: Selected) -> None:
    rows = [
        [Cell(str(model)), figure(model.score, score)] for model in (found.best, *found.runners_up)
    ]
    print_table(TextTable(("Model", found.objective), rows, "Over the folds"))
    result = f"{found.objective} {_with_interval(found.confirmed_score, found.interval)}"
    against = f"the baseline has {score(found.baseline_score)} (p = {found.p_value:.2g})"
    print(
        f"\nChoice: {found.choice}."
        if found.choice
        else "\nNo model is confirmed as better than the baseline."
    )
    print(f"On {found.queries:,} held-out rows: {result}; {against}.")
    print(printable(f"Written: {found.path} and {found.folder / 'report.html'}"))
    if found.choice:
        print(f"\n{found.python}", end="")


def _table(finalists: Sequence[Finalist]) -> TextTable:
    rows = [
        [
            Cell(each.algorithm),
            Cell(params_text(each.build_params, each.query_params)),
            Cell(_with_interval(each.confirmed_recall, each.recall_interval)),
            Cell(_with_interval(each.confirmed_accuracy, each.accuracy_interval)),
            Cell(
                number(each.qps)
                + f" ({' to '.join(map(number, each.qps_range))})" * (len(set(each.qps_range)) > 1)
            ),
            figure(each.latency_p50_ms, milliseconds),
            figure(each.build_seconds, duration),
            figure(each.serving_bytes, size),
        ]
        for each in finalists
    ]
    caption = "On fresh queries, with 95% intervals, and the slowest and fastest pass"
    return TextTable(COLUMNS, rows, caption).without_empty_columns()


def _with_interval(value: float | None, interval: tuple[float, float] | None) -> str:
    if value is None or interval is None:
        return ""
    return f"{score(value)} ({' to '.join(map(score, interval))})"


def _dropped(dropped: Sequence[Dropped]) -> Iterator[str]:
    for why, group in grouped(dropped, lambda each: each.why).items():
        if why == "slower":
            names = dict.fromkeys(each.algorithm for each in group)
            yield f"Dropped as far slower: {', '.join(names)}"
            continue
        for reason, alike in grouped(group, lambda each: each.reason).items():
            yield f"{', '.join(dict.fromkeys(each.algorithm for each in alike))}: {why}: {reason}"


def verdict(tuning: Tuning) -> Iterator[str]:
    goal, choice = tuning.goal, tuning.choice
    untried = any(each.why == "no time" for each in tuning.dropped)
    limited = [each for each in tuning.dropped if each.why == "over a limit"]
    if choice is None:
        yield f"Nothing meets the target of {goal} within the budget and the limits."
        scored = [(each.best_score, each.algorithm) for each in tuning.dropped if each.best_score]
        if scored:
            best, name = max(scored)
            yield f"The nearest is {name}, at {goal.score} {score(best)}."
    else:
        setting = params_text(choice.build_params, choice.query_params)
        yield f"Choice for {goal.objective} at {goal}: {choice.algorithm} {setting}".strip()
        yield f"Tuned on {choice.queries:,} queries and confirmed on {choice.queries:,} others."
        if choice.exact:
            kind = "Brute force" if choice.algorithm == BRUTE_FORCE else "Exact search"
            among = " among those that had time" * untried
            among += " within the limits" * bool(limited)
            yield f"{kind} is the right answer{among}: nothing at the target was clearly faster."
        if limited:
            names = listed(dict.fromkeys(each.algorithm for each in limited), most=20)
            yield f"A limit may have decided this: it ruled out builds of {names}."
        if goal.score == "accuracy":
            yield from choice.accuracy_notes
        if choice.second_try:
            yield "A lesser effort missed the target on those others, so this one is a second try."
        if choice.flags:
            yield f"Flagged: {'; '.join(choice.flags)}."
    if untried:
        yield "Some had no time: raise --budget or narrow --algos."
