"""`annbench new-plugin`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The algorithm's name: my-tree.")],
) -> None:
    """Start a plugin: a working algorithm and its test."""
    from annbench.plugin.scaffold import write_plugin

    folder = write_plugin(name, Path())
    (source,) = folder.glob("*/__init__.py")
    print(f"Wrote {folder}; the algorithm is in {source}. Next:\n")
    print(f"    pip install -e ./{folder}")
    print(f"    annbench check {name}")
    print(f"    annbench run --algos {name},brute-force --dataset make_classification")
