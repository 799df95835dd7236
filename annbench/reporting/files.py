"""Writing a report's files, beside one run or in a folder of their own."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from annbench._util.atomic import write_atomically
from annbench._util.terminal import printable
from annbench.errors import InputError
from annbench.results import Results, read_results
from annbench.results.spreadsheet import write_csv
from annbench.results.writing import holds_nothing, sole_writer

SIDE_BY_SIDE = Path("reports", "side-by-side")
MARKER = ".annbench-report"
"""Marks a folder that holds only a report, and so may be written again."""
_PICTURE = re.compile(
    r"(accuracy|build|memory|latency|payback|models|(recall|filter|updates|load)-[a-z]+\d*)(-\d+)?\.(png|svg)"
)


def write_reports(results: Results) -> None:
    """Write report.html, report.md and charts/ into a run folder whose lock the caller holds."""
    _write({"": results}, results.path)


def rebuild_reports(paths: Sequence[Path], out: Path | None = None) -> Path:
    """Derive results.csv and the reports from the raw answers, and return their folder."""
    distinct = list({path.resolve(): path for path in paths}.values())
    runs = [read_results(path) for path in distinct]
    out = out or (distinct[0] if len(runs) == 1 else SIDE_BY_SIDE)
    in_place = len(runs) == 1 and out.resolve() == distinct[0].resolve()
    if not (in_place or holds_nothing(out) or (out / MARKER).exists()):
        raise InputError(f"{out} holds other files; choose another --out")
    with sole_writer(out):
        if not in_place:
            write_atomically(out / MARKER, "")
        named = dict(zip(_names(distinct), runs, strict=True))
        write_csv(out / "results.csv", {name: each.rows for name, each in named.items()})
        _write(named, out)
    return out


def _names(paths: Sequence[Path]) -> list[str]:
    """What tells the folders apart."""
    if len(paths) == 1:
        return [""]
    resolved = [path.resolve() for path in paths]
    common = os.path.commonpath([path.parent for path in resolved])
    return [printable(path.relative_to(common).as_posix()) for path in resolved]


def _write(runs: Mapping[str, Results], out: Path) -> None:
    from annbench.reporting import document, rendering  # loads Jinja and the chart renderer

    report = document.compose(runs)
    write_atomically(out / "report.html", rendering.as_html(report))
    obsolete = {path for path in out.glob("charts/*") if _PICTURE.fullmatch(path.name)}
    for chart in report.charts:
        for suffix, picture in rendering.as_pictures(chart).items():
            write_atomically(path := out / "charts" / f"{chart.kind}.{suffix}", picture)
            obsolete.discard(path)
    for path in obsolete:
        path.unlink()
    write_atomically(out / "report.md", rendering.as_markdown(report))
