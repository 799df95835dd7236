"""The Python that a report or a tuning ends with."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from annbench._util.python_text import call, literal
from annbench.index import Spec


def spec_line(spec: Spec) -> str:
    """With the spec written out, so that it holds wherever the report is sent."""
    parts = {field.name: getattr(spec, field.name) for field in fields(spec)}
    lines = [
        f"    {literal(name)}: {literal(part)},"
        for name, part in parts.items()
        if part or part == 0
    ]
    return "\n".join(["spec = annbench.load_spec({", *lines, "})"])


def index_code(first_line: str, spec: Spec, k: int, filtered: bool, standardized: bool) -> str:
    """Builds `spec` on all rows, searches it and saves it. The `first_line` defines it."""
    if spec.data is not None:
        lines = ["data = annbench.load(spec)  # every row", "index = annbench.build(spec, data)"]
        lines.append("queries = data.queries")
        if filtered:
            lines.append("wanted = data.filter")
    else:
        arguments = ["vectors", "labels"] if spec.task else ["vectors"]
        names = [*arguments, "queries"]
        if filtered:
            arguments.append("attributes=attributes")
            names += ["attributes", "wanted"]
        lines = [
            _your_own(names, standardized),
            f"index = annbench.build(spec, {', '.join(arguments)})",
        ]
    lines.append(f"ids = index.search(queries, {k}{', filter=wanted' if filtered else ''})")
    lines.append("index.save('my-index')  # annbench.load_index opens it")
    return program([first_line, *lines])


def own_calls_code(calls: str, spec: Spec, filtered: bool) -> str:
    """What follows `index_code` for an algorithm that wraps a library."""
    lines = ["# The same with the library alone, which answers in row numbers"]
    if filtered:
        lines[0] += " and here has no filter"
    if spec.data is not None:
        lines.append("vectors, queries = data.dataset.widened().train, data.dataset.test")
    return "\n".join(["", *lines, calls, ""])


def loading_lines(source: Mapping[str, Any] | None, has_classes: bool) -> list[str]:
    """They define the `vectors` and `labels` of a model."""
    if source is None:
        return [_your_own(["vectors", "labels"], standardized=False)]
    keywords = {name: value for name, value in source.items() if name != "dataset"}
    labels = "data.label_values(data.train_labels)" if has_classes else "data.train_labels"
    return [
        call("data = annbench.load", [literal(source["dataset"])], keywords),
        "vectors = data.train",
        f"labels = {labels}",
    ]


def program(*parts: Sequence[str]) -> str:
    return "\n\n".join("\n".join(part) for part in (["import annbench"], *parts) if part) + "\n"


def _your_own(names: Sequence[str], standardized: bool) -> str:
    return f"# {', '.join(names)} are your own{', standardized' if standardized else ''}."
