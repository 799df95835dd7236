"""Charts of what each algorithm's headline setting costs."""

from collections.abc import Iterator, Sequence

from annbench.reporting.chart_style import (
    FADING,
    Looks,
    Spec,
    by_algorithm,
    datum,
    layered,
    log_axis,
)
from annbench.reporting.ranking import BASELINE, BRUTE_FORCE, Arena, Point, payback_queries
from annbench.reporting.sections import Chart
from annbench.reporting.words import listed, milliseconds, number, size

SHORTEST_SECONDS = 1e-6
"""A log axis has no zero."""


def cost_charts(arena: Arena, looks: Looks) -> Iterator[Chart]:
    points = arena.headlines()
    data = [datum(point, low=max(point.build_seconds, SHORTEST_SECONDS)) for point in points]
    yield Chart("build", "Build time", "Left is better.", _dots(data, "seconds", looks))

    if data := [each for point in points if (each := _memory(point))]:
        caption = (
            "The dot is all that searching needs, with the rows if the index keeps them. "
            "The line ends at the job's peak."
        )
        if any(point.row.serving_bytes is None for point in points):
            caption += " A run of annbench 0.1.0 has no figure for the rows, so they are left out."
        yield Chart("memory", "Memory", caption, _dots(data, "megabytes", looks, log=False))

    if data := [
        datum(
            point,
            {"p50": milliseconds(p50), "p99": milliseconds(p99) if p99 else "too few calls"},
            low=p50,
            high=p99 or p50,
        )
        for point in points
        for p50, p99 in [(point.row.latency_p50_ms, point.row.latency_p99_ms)]
        if p50
    ]:
        caption = (
            "One query at a time. The dot is the median; the line ends at the 99th percentile, "
            "where enough calls support one."
        )
        yield Chart("latency", "Latency", caption, _dots(data, "milliseconds", looks))

    yield from _payback_chart(points, looks)


def _memory(point: Point) -> Spec | None:
    row = point.row
    if row.index_bytes is None:
        return None
    serving = point.memory or row.index_bytes
    peak = serving - row.index_bytes + (row.peak_bytes or row.index_bytes)
    tips = {"serving": size(serving), "index alone": size(row.index_bytes), "peak": size(peak)}
    return datum(point, tips, low=serving / 1e6, high=peak / 1e6)


def _payback_chart(points: Sequence[Point], looks: Looks) -> Iterator[Chart]:
    baselines = {
        (point.run_name, point.row.metric): point
        for algorithm in (BASELINE, BRUTE_FORCE)  # the later one wins
        for point in points
        if point.row.algorithm == algorithm
    }
    data, never = [], []
    for point in points:
        baseline = baselines.get((point.run_name, point.row.metric), point)
        if point is baseline or point.row.learns_metric:
            continue
        if (queries := payback_queries(point, baseline)) is None:
            never.append(point.series)
        else:
            tips = {"repaid after": f"{number(queries)} queries"}
            data.append(datum(point, tips, low=max(queries, 1)))
    if data:
        against = listed(sorted({point.algorithm for point in baselines.values()}))
        caption = f"After this many queries, build and search have cost less than with {against}."
        if never:
            caption += f" Never, being no faster: {listed(never, most=20)}."
        title = "Queries until the build is repaid"
        yield Chart("payback", title, caption, _dots(data, "queries", looks))


def _dots(data: list[Spec], unit: str, looks: Looks, log: bool = True) -> Spec:
    """A line for each algorithm, with a dot at `low` and, if there is one, a tail to `high`."""
    data.sort(key=lambda each: each["low"])
    for place, each in enumerate(data):
        each["place"] = place
        each["label"] = "\n".join(filter(None, [each["algorithm"], each["run"]]))
    values = [each[end] for each in data for end in ("low", "high") if end in each]
    values.append(min(values) * 10)  # at least a decade, so that small differences look small
    linear = {"field": "low", "type": "quantitative", "title": unit, "axis": {"tickCount": 5}}
    names = sorted({each["algorithm"] for each in data})
    lines = 2 if data[0]["run"] else 1
    axis = {"labelLimit": 160, "labelOverlap": False, "grid": True, "ticks": False}
    axis |= {"labelPadding": 8, "labelOffset": -6 * (lines - 1)}
    by_line = {"labelExpr": "split(datum.value, '\\n')"}
    shared = {
        "x": log_axis("low", unit, values) if log else linear,
        "y": {
            "field": "label",
            "sort": {"field": "place", "op": "min"},
            "title": None,
            "axis": axis | by_line,
        },
        "color": by_algorithm(names, (looks[name].colour for name in names)) | {"legend": None},
        "opacity": FADING,
    }
    shape = by_algorithm(names, (looks[name].shape for name in names)) | {"legend": None}
    dot = {"type": "point", "filled": True, "size": 90}
    layers = [{"mark": dot, "encoding": shared | {"shape": shape}}]
    if "high" in data[0]:
        tail = {"type": "rule", "strokeWidth": 2}
        layers.append({"mark": tail, "encoding": shared | {"x2": {"field": "high"}}})
    return layered(data, layers, (10 + 12 * lines) * len(data))
