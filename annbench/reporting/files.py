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
    _write({"": results}, results.path, absent={})


def rebuild_reports(
    paths: Sequence[Path], out: Path | None = None, skip_missing: bool = False
) -> Path:
    """Derive results.csv and the reports from the raw answers, and return their folder.

    With `skip_missing`, a folder that holds no run is named in the report, and is no error.
    """
    distinct = list({path.resolve(): path for path in paths}.values())
    runs: dict[str, Results] = {}
    absent: dict[str, str] = {}
    for name, path in zip(_names(distinct), distinct, strict=True):
        try:
            runs[name] = read_results(path)
        except InputError as error:
            if not skip_missing:
                raise
            absent[name] = printable(error) if path.exists() else "its folder does not exist"
    if not runs:
        raise InputError(f"none of these holds a run: {', '.join(map(str, distinct))}")
    out = out or (distinct[0] if len(distinct) == 1 else SIDE_BY_SIDE)
    in_place = len(distinct) == 1 and out.resolve() == distinct[0].resolve()
    if not (in_place or holds_nothing(out) or (out / MARKER).exists()):
        raise InputError(f"{out} holds other files; choose another --out")
    with sole_writer(out):
        if not in_place:
            write_atomically(out / MARKER, "")
        write_csv(out / "results.csv", {name: each.rows for name, each in runs.items()})
        _write(runs, out, absent)
    return out


def _names(paths: Sequence[Path]) -> list[str]:
    """What tells the folders apart."""
    if len(paths) == 1:
        return [""]
    resolved = [path.resolve() for path in paths]
    common = os.path.commonpath([path.parent for path in resolved])
    return [printable(path.relative_to(common).as_posix()) for path in resolved]


def _write(runs: Mapping[str, Results], out: Path, absent: Mapping[str, str]) -> None:
    from annbench.reporting import document, rendering  # loads Jinja and the chart renderer

    report = document.compose(runs, absent)
    write_atomically(out / "report.html", rendering.as_html(report))
    obsolete = {path for path in out.glob("charts/*") if _PICTURE.fullmatch(path.name)}
    for chart in report.charts:
        for suffix, picture in rendering.as_pictures(chart).items():
            write_atomically(path := out / "charts" / f"{chart.kind}.{suffix}", picture)
            obsolete.discard(path)
    for path in obsolete:
        path.unlink()
    write_atomically(out / "report.md", rendering.as_markdown(report))
