"""`annbench compare`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    base: Annotated[Path, typer.Argument(metavar="BASE", help="The run folder to compare with.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The run folder to judge.")],
    tolerance: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="The loss of throughput that counts as noise. Default: 0.15."
        ),
    ] = None,
    quality_only: Annotated[
        bool, typer.Option("--quality-only", help="Judge scores and failures, not times or memory.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON in place of the table.")
    ] = False,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a summary for a pull request.")
    ] = None,
) -> None:
    """Compare two runs; exit with 1 on a regression.

    \b
    annbench compare reports/base reports/new --quality-only --markdown summary.md
    """
    from annbench._util.atomic import write_atomically
    from annbench.reporting import compare, print_comparison
    from annbench.results import read_results

    comparison = compare(read_results(base), read_results(new), tolerance, quality_only)
    if markdown:
        from annbench.reporting.rendering import comparison_markdown

        write_atomically(markdown, comparison_markdown(comparison))
    if as_json:
        print(comparison.as_json())
    else:
        print_comparison(comparison)
    raise typer.Exit(int(comparison.regressed))
