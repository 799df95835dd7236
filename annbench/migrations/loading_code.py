"""0.2.0 recorded a data set as Python that loads it. That text is parsed here, and never run."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any


def with_source(scenario: Mapping[str, Any]) -> Mapping[str, Any]:
    """A stored scenario, with a `source` for its lines of `loading`."""
    if "loading" not in scenario:
        return scenario
    return {**scenario, "source": _source_in("\n".join(scenario["loading"]))}


def with_spec(choice: Mapping[str, Any]) -> Mapping[str, Any]:
    """A choice.json, with the fields of a spec that only its `python` had."""
    if "data" in choice:
        return choice
    code = choice.get("python") or ""
    spec: dict[str, Any] = {"data": _source_in(code)}
    for _, keywords in _calls_of("build", code):
        spec["task"] = keywords.get("task")
        spec["plugins"] = [keywords["plugins"]] if "plugins" in keywords else []
    return {**choice, **spec}


def _source_in(code: str) -> dict[str, Any] | None:
    for first, keywords in _calls_of("load", code):
        return {"dataset": first, **keywords}
    return None


def _calls_of(function: str, code: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The first argument and the keywords of each `annbench.function(...)`, if plain."""
    try:
        tree = ast.parse(code)
    except SyntaxError, ValueError:
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == f"annbench.{function}":
            first = (
                node.args[0].value if node.args and isinstance(node.args[0], ast.Constant) else None
            )
            keywords = {}
            for keyword in node.keywords:
                with suppress(ValueError):  # such as ids=row_ids
                    keywords[str(keyword.arg)] = ast.literal_eval(keyword.value)
            yield first, keywords
