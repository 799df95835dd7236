"""The tables of settings, failures and conditions."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from annbench.reporting.ranking import (
    BASELINE,
    HEADLINE_RECALL,
    Arena,
    Point,
    arenas,
    grouped,
    reaches,
    workload_words,
)
from annbench.reporting.sections import Cell, TextTable, figure
from annbench.reporting.words import (
    duration,
    milliseconds,
    number,
    params_text,
    percent,
    score,
    setting,
    size,
    times,
)
from annbench.results import Results, Row, ScenarioResults

LEARNED = "A recall in brackets is agreement with exact search: that algorithm learns its metric."
MOST_COLUMNS = 6


def summary_table(arena: Arena) -> TextTable:
    """Per algorithm, its fastest setting at the headline recall, or else its best."""
    points = arena.headlines()
    baselines = {p.run_name: p.qps for p in reversed(points) if p.row.algorithm == BASELINE}
    several_metrics = len({point.row.metric for point in points}) > 1

    def cells(point: Point) -> dict[str, Cell]:
        baseline = baselines.get(point.run_name)
        speed_up = point.qps / baseline if baseline else None
        return {
            "algorithm": Cell(point.algorithm),
            "run": Cell(point.run_name),
            "recall": _recall(point),
            "queries/s": figure(point.qps, number),
            f"vs {BASELINE}": figure(speed_up, times),
            "accuracy": figure(point.row.accuracy, score),
            "R²": figure(point.row.r2, score),
            "latency": figure(point.row.latency_p50_ms, milliseconds),
            "p99": figure(point.row.latency_p99_ms if point.row.clients else None, milliseconds),
            "memory": figure(point.memory, size),
            "build": figure(point.build_seconds, duration),
            "short answers": figure(point.row.short_answers if point.row.filter else None, percent),
            "inserts/s": figure(point.row.inserts_per_second, number),
            "deletes/s": figure(point.row.deletes_per_second, number),
            "metric": Cell(point.row.metric if several_metrics else ""),
            "method": Cell(point.row.method),
            "setting": Cell(setting(point.row)),
        }

    caption = f"Each algorithm's fastest setting at recall {HEADLINE_RECALL} or more"
    if not all(reaches(p, HEADLINE_RECALL) and not p.row.learns_metric for p in points):
        caption += ", or else its best"
    caption += f" ({arena.name})." if arena.name else "."
    return _table(map(cells, points), caption, points)


def settings_table(points: Sequence[Point]) -> TextTable:
    several_metrics = len({point.row.metric for point in points}) > 1
    scenarios = {point: arena.name for arena in arenas(points) for point in arena.points}
    several_hosts = len({point.row.host for point in points}) > 1

    def cells(point: Point) -> dict[str, Cell]:
        row = point.row
        return {
            "algorithm": Cell(point.algorithm),
            "run": Cell(point.run_name),
            "recall": _recall(point),
            "queries/s": figure(row.qps, number),
            "built with": Cell(params_text(row.build_params)),
            "searched with": Cell(params_text(row.query_params)),
            "scenario": Cell(scenarios[point]),
            "metric": Cell(row.metric if several_metrics else ""),
            "accuracy": figure(row.accuracy, score),
            "R²": figure(row.r2, score),
            "RMSE": figure(row.rmse, number),
            "build": figure(row.build_seconds, duration),
            "single queries/s": figure(row.single_qps, number),
            "latency p50": figure(row.latency_p50_ms, milliseconds),
            "latency p99": figure(row.latency_p99_ms, milliseconds),
            "serving": figure(row.serving_bytes, size),
            "index": figure(row.index_bytes, size),
            "peak": figure(row.peak_bytes, size),
            "balanced accuracy": figure(row.balanced_accuracy, score),
            "queries under recall 0.5": figure(row.tail_recall, percent),
            "short answers": figure(row.short_answers if row.filter else None, percent),
            "inserts/s": figure(row.inserts_per_second, number),
            "deletes/s": figure(row.deletes_per_second, number),
            "method": Cell(row.method),
            "recall, 95%": _range(row.recall_low, row.recall_high, score),
            "accuracy, 95%": _range(row.accuracy_low, row.accuracy_high, score),
            "queries/s, all passes": Cell("one pass")
            if row.passes == 1
            else _range(row.qps_low, row.qps_high, number),
            "chosen": Cell(params_text(row.chosen)),
            "host": Cell(row.host if several_hosts else ""),
            "flags": Cell("; ".join(filter(None, ["outdated" * row.outdated, row.flags]))),
        }

    return _table(map(cells, points), "", points)


def runs_table(arena: Arena) -> TextTable:
    """Algorithms down, runs across."""
    headlines = arena.headlines()
    runs = list(dict.fromkeys(point.run_name for point in arena.points))
    rows = []
    for (algorithm, metric), points in grouped(
        headlines, lambda point: (point.algorithm, point.row.metric)
    ).items():
        found = {p.run_name: Cell(f"{number(p.qps)} at {_recall(p).text}", p.qps) for p in points}
        rows.append([Cell(algorithm), Cell(metric), *(found.get(run, Cell("")) for run in runs)])
    caption = f"Queries/s at recall, for each algorithm's headline setting. {arena.name}"
    return TextTable(["algorithm", "metric", *runs], rows, caption.strip())


def failures_table(runs: Mapping[str, Results]) -> TextTable:
    """Settings of one algorithm that ended alike share a line."""

    def cells(run_name: str, rows: Sequence[Row]) -> dict[str, Cell]:
        first = rows[0]
        more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
        return {
            "algorithm": Cell(first.algorithm),
            "run": Cell(run_name),
            "setting": Cell(setting(first) + more),
            "status": Cell(first.status),
            "reason": Cell(first.reason),
            "log": Cell(first.log),
        }

    return _table(
        cells(name, rows) for name, results in runs.items() for rows in failure_groups(results)
    )


def failure_groups(results: Results) -> list[list[Row]]:
    unmeasured = (row for row in results.rows if row.status != "ok")
    return list(grouped(unmeasured, lambda row: (row.algorithm, row.status, row.reason)).values())


def conditions_table(runs: Mapping[str, Results]) -> TextTable:
    titles, columns = [], []
    for name, results in runs.items():
        for place, each in enumerate(results.scenarios, 1):
            titles.append(
                f"{name} scenario {place}".strip() if len(results.scenarios) > 1 else name
            )
            columns.append(_conditions(each))
    names = dict.fromkeys(name for column in columns for name, text in column.items() if text)
    if len(columns) > MOST_COLUMNS:
        merged = {
            name: "; ".join(dict.fromkeys(column.get(name, "") for column in columns))
            for name in names
        }
        titles, columns = ["over all scenarios"], [merged]
    rows = [[Cell(name), *(Cell(column.get(name, "")) for column in columns)] for name in names]
    return TextTable(["condition", *(title or "value" for title in titles)], rows)


def _conditions(results: ScenarioResults) -> dict[str, str]:
    run, scenario, rows = results.run, results.scenario, results.rows
    versions = {pair for row in rows for pair in row.versions.items()} | run.versions.items()
    versions = {(name, version) for name, version in versions if name != "code"}  # a hash per job
    return {
        "data set": scenario.dataset,
        "size": f"{scenario.rows:,} x {scenario.dimensions:,}, {scenario.queries:,} queries",
        "data hash": scenario.data_hash,
        "notes": "; ".join(scenario.notes),
        **{name: str(getattr(scenario, name)) for name in ("metric", "k", "folds")},
        "workload": ", ".join(filter(None, workload_words(scenario))),
        **{name: str(getattr(run, name)) for name in ("threads", "seed")},
        "tied votes": run.ties if scenario.classes else "",
        **{name: str(value) for name, value in run.options.items() if value is not None},
        "started": run.started,
        "machine": _distinct(row.machine for row in rows) or run.machine.kind,
        "BLAS": _distinct(row.blas.replace(", ", "; ") for row in rows),
        "versions": ", ".join(f"{name} {version}" for name, version in sorted(versions)),
    }


def _distinct(texts: Iterable[str]) -> str:
    return "; ".join(sorted({part for text in texts for part in text.split("; ") if part}))


def _recall(point: Point) -> Cell:
    text = score(point.recall)
    return Cell(f"({text})" if point.row.learns_metric else text, point.recall)


def _range(low: float | None, high: float | None, words: Callable[[float], str]) -> Cell:
    if low is None or high is None:
        return Cell("")
    return Cell(f"{words(low)} to {words(high)}", low)


def _table(
    records: Iterable[Mapping[str, Cell]], caption: str = "", points: Sequence[Point] = ()
) -> TextTable:
    rows = list(records)
    if any(point.row.learns_metric for point in points):
        caption = f"{caption} {LEARNED}".strip()
    columns = list(rows[0]) if rows else []
    algorithms = [point.algorithm for point in points]
    table = TextTable(columns, [list(row.values()) for row in rows], caption, algorithms)
    return table.without_empty_columns()
