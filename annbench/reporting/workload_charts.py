"""Charts of filters, updates and clients, for each algorithm's headline setting."""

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
from annbench.reporting.ranking import HEADLINE_RECALL, Arena, Point, grouped
from annbench.reporting.sections import Chart
from annbench.reporting.words import milliseconds, number, percent, score, size

AT_HEADLINE = f"Each algorithm's fastest setting at recall {HEADLINE_RECALL}, or else its best."


def selectivity_charts(arenas: Sequence[Arena], looks: Looks) -> Iterator[Chart]:
    def other_conditions(arena: Arena) -> tuple[object, ...]:
        own = arena.scenario
        return own.dataset, own.rows, own.metric, own.k, own.updates, own.clients, own.standardized

    for (dataset, _, _, k, *_), group in grouped(
        (a for a in arenas if a.scenario.filter), other_conditions
    ).items():
        data = [
            datum(
                p,
                {"filter": a.scenario.filter, "short answers": percent(p.row.short_answers or 0)},
                x=a.scenario.selectivity,
                qps=p.qps,
                short=100 * (p.row.short_answers or 0),
            )
            for a in group
            for p in _headlines(a)
        ]
        if len(group) > 1 and data:
            x = log_axis("x", "share of the rows that pass", [each["x"] for each in data])
            for kind, title, y in (
                (
                    "speed",
                    "Throughput",
                    log_axis("qps", "queries per second", [each["qps"] for each in data]),
                ),
                ("recall", "Recall", _linear("recall", "recall")),
                (
                    "short",
                    "Short answers",
                    _linear("short", "% of queries with too few rows", zero=True),
                ),
            ):
                yield _lines(
                    f"filter-{kind}",
                    f"{title} against selectivity",
                    AT_HEADLINE,
                    data,
                    x,
                    y,
                    looks,
                    f"{dataset}, k={k}",
                )


def update_charts(arena: Arena, looks: Looks) -> Iterator[Chart]:
    data = [
        datum(
            point,
            {
                "step": str(row.step),
                "recall": score(row.recall or 0),
                "queries/s": number(row.qps or 0),
                "memory": size(row.serving_bytes or 0),
            },
            x=row.step,
            found=row.recall,
            qps=row.qps,
            megabytes=(row.serving_bytes or 0) / 1e6,
        )
        for point in _headlines(arena)
        for row in point.row.steps
    ]
    if data:
        x = _linear("x", "search step") | {"axis": {"tickMinStep": 1}}
        for kind, title, y in (
            ("recall", "Recall", _linear("found", "recall")),
            (
                "speed",
                "Throughput",
                log_axis("qps", "queries per second", [each["qps"] for each in data]),
            ),
            ("memory", "Memory", _linear("megabytes", "megabytes to serve", zero=True)),
        ):
            yield _lines(
                f"updates-{kind}", f"{title} between updates", AT_HEADLINE, data, x, y, looks
            )


def load_charts(arena: Arena, looks: Looks) -> Iterator[Chart]:
    for kind, title in (("p50", "Median latency"), ("p99", "99th-percentile latency")):
        data = [
            datum(
                point,
                {"offered": f"{number(load.offered_qps)} queries/s", kind: milliseconds(ms)},
                x=load.offered_qps,
                ms=ms,
            )
            for point in _headlines(arena)
            for load in point.row.loads
            if (ms := getattr(load, f"{kind}_ms"))
        ]
        if data:
            x = log_axis("x", "queries offered per second", [each["x"] for each in data])
            y = log_axis("ms", "milliseconds", [each["ms"] for each in data])
            caption = f"From when each request was due, so waiting counts. {AT_HEADLINE}"
            yield _lines(f"load-{kind}", f"{title} against load", caption, data, x, y, looks)


def _headlines(arena: Arena) -> list[Point]:
    own = arena.scenario.metric
    return [p for p in arena.headlines() if p.row.metric == own and not p.row.learns_metric]


def _linear(field: str, title: str, zero: bool = False) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, "scale": {"zero": zero}}


def _lines(
    kind: str,
    title: str,
    caption: str,
    data: Sequence[Spec],
    x: Spec,
    y: Spec,
    looks: Looks,
    about: str = "",
) -> Chart:
    names = [name for name in looks if any(each["algorithm"] == name for each in data)]
    shared = {
        "x": x,
        "y": y,
        "color": by_algorithm(names, (looks[name].colour for name in names)),
        "detail": {"field": "run"},
    }
    shapes = {
        "shape": by_algorithm(names, (looks[name].shape for name in names)),
        "opacity": FADING,
    }
    layers = [
        {"mark": {"type": "line", "strokeWidth": 1.5}, "encoding": shared},
        {"mark": {"type": "point", "filled": True, "size": 60}, "encoding": shared | shapes},
    ]
    return Chart(kind, title, caption, layered(data, layers, 240), names, about)
