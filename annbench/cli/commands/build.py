"""`annbench build`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    choice: Annotated[
        Path, typer.Argument(metavar="CHOICE.json", help="From `annbench tune`, or its folder.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to save the index.")],
    dataset: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Index this data, and not what the choice was tuned on."),
    ] = None,
) -> None:
    """Build a tuning's choice on all rows, and save it."""
    from annbench._util.terminal import counted, printable
    from annbench.api.build import build
    from annbench.api.specs import data_of, load_spec
    from annbench.index.files import require_ours
    from annbench.reporting.words import params_text

    spec = load_spec(choice)
    require_ours(out.expanduser())  # before the work, which may take minutes
    index = build(spec, data_of(spec, {} if dataset is None else {"dataset": dataset}))
    try:
        index.save(out)
    finally:
        index.close()
    setting = f"{spec.algorithm} {params_text(spec.build_params, spec.query_params)}".strip()
    print(printable(f"Saved {setting}, with {counted(len(index), 'row')}, to {out}"))
    print(printable(f"Open it with annbench.load_index({str(out)!r})"))
