"""Python that builds a setting on all rows, searches it and saves it."""

from collections.abc import Mapping, Sequence
from typing import Any

from annbench._util.python_text import call, is_name, literal
from annbench.plugin.grids import OVERFETCH
from annbench.plugin.protocol import Params

_ARGUMENTS = {
    "name",
    "vectors",
    "labels",
    "metric",
    "ids",
    "attributes",
    "task",
    "seed",
    "threads",
    "plugins",
    "params",
}
"""Those of `annbench.build`."""


def index_lines(
    algorithm: str,
    k: int,
    keywords: Mapping[str, Any],
    build_params: Params,
    query_params: Params,
    labelled: bool,
    filtered: bool,
) -> list[str]:
    """`algorithm` is already Python. They use what `Scenario.loading` defines."""
    plain = all(is_name(name) and name not in _ARGUMENTS for name in build_params)
    arguments = [
        algorithm,
        "vectors",
        *["labels"] * labelled,
        "ids=row_ids",
        *["attributes=attributes"] * filtered,
    ]
    asked = ["queries", str(k), *["filter=wanted"] * filtered]
    # Left to itself, an index fetches as many as each filter needs.
    efforts = {name: value for name, value in query_params.items() if name != OVERFETCH}
    return [
        call(
            "index = annbench.build",
            arguments,
            {**keywords, **(build_params if plain else {"params": build_params})},
        ),
        call("ids = index.search", asked, efforts),
        f"index.save({literal('my-index')})  # annbench.load_index opens it",
    ]


def program(*parts: Sequence[str]) -> str:
    return "\n\n".join("\n".join(part) for part in (["import annbench"], *parts) if part) + "\n"
