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
) -> None:
    """Compare two runs; exit with status 1 on a regression."""
    from annbench.reporting import compare, print_comparison
    from annbench.results import read_results

    comparison = compare(read_results(base), read_results(new), tolerance)
    print_comparison(comparison)
    raise typer.Exit(int(comparison.regressed))
