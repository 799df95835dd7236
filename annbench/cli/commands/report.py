"""`annbench report`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Where to write. Default: the run's folder, or reports/side-by-side for several.",
        ),
    ] = None,
    skip_missing: Annotated[
        bool, typer.Option("--skip-missing", help="Name the runs that do not exist, and go on.")
    ] = False,
) -> None:
    """Rebuild a report, or put runs side by side."""
    from annbench._util.terminal import printable
    from annbench.reporting import rebuild_reports

    folder = rebuild_reports(runs, out, skip_missing)
    print(printable(f"Report: {folder / 'report.html'}"))
