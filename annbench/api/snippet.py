"""Python that builds the choice. Every value in it is a literal, so text cannot become code."""

import keyword
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from annbench._util.terminal import printable
from annbench.api.index import build
from annbench.datasets import Dataset
from annbench.options import DataOptions, Options
from annbench.plugin.protocol import Params
from annbench.plugin.registry import Registered, Registry
from annbench.tuning.outcome import Finalist

WIDTH = 100


def loading_lines(options: Options, data: Dataset, registry: Registry) -> list[str]:
    """Lines that define `vectors`, `queries` and `labels`; a comment, for data in memory."""
    source = options.dataset
    if not isinstance(source, str | os.PathLike):
        scaled = ", standardized" if options.standardize else ""
        columns = [f"# {printable(note)}" for note in data.notes if note.startswith("Columns used")]
        return [f"# vectors, queries and labels are your own{scaled}.", *columns]
    named = isinstance(source, str) and registry.registered_sets.get(source.partition(":")[0])
    keywords = {
        field.name: _absolute(value) if field.name.endswith("_file") else value
        for field in fields(DataOptions)
        if (value := getattr(options, field.name)) != field.default
    }
    if named and named.plugin.path:
        keywords["plugins"] = _absolute(named.plugin.path)
    elif not named and (files := registry.files_with_readers()):
        keywords["plugins"] = [_absolute(path) for path in files]
    name = source if named else _absolute(source)
    queries = "data.test"
    if data.held_out:  # they were only borrowed for tuning, and belong in the index
        keywords["queries"], queries = 0, "data.train[:10]"
    lines = [
        _call("data = annbench.load", [_literal(name)], keywords),
        f"vectors, queries, labels = data.train, {queries}, data.train_labels",
    ]
    if data.shift is not None:
        change = "standardized" if options.standardize else "centred"
        lines.append(f"# These are {change}. For your own: queries = data.prepare(yours)")
    return lines


def snippet(
    loading: Sequence[str], entry: Registered, choice: Finalist, options: Options, labelled: bool
) -> str:
    keywords: dict[str, Any] = {
        "metric": choice.metric,
        "seed": options.seed,
        "threads": options.threads,
    }
    if entry.plugin and entry.plugin.path:
        keywords["plugins"] = _absolute(entry.plugin.path)
    params = choice.build_params
    if all(_is_name(name) and name not in build.__annotations__ for name in params):
        keywords |= params
    else:
        keywords["params"] = params
    own_class = not entry.plugin and _is_name(entry.algorithm.__name__)
    algorithm = entry.algorithm.__name__ if own_class else _literal(entry.name)
    arguments = [algorithm, "vectors", *(["labels"] if labelled else [])]
    lines = [
        "import annbench\n",
        *loading,
        _call("index = annbench.build", arguments, keywords),
        _call("ids = index.search", ["queries", str(options.k)], choice.query_params),
    ]
    if isinstance(options.dataset, str | os.PathLike) and (
        options.drop_invalid or options.train_size
    ):
        lines.append(
            "ids[ids >= 0] = data.train_rows[ids[ids >= 0]]  # as the source counts its rows"
        )
    return "\n".join(lines) + "\n"


def _call(start: str, arguments: Sequence[str], keywords: Params) -> str:
    words = [*arguments]
    for name, value in keywords.items():
        words.append(
            f"{name}={_literal(value)}" if _is_name(name) else f"**{_literal({name: value})}"
        )
    if len(line := f"{start}({', '.join(words)})") <= WIDTH:
        return line
    return "\n".join([f"{start}(", *(f"    {word}," for word in words), ")"])


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_literal(n)}: {_literal(v)}' for n, v in value.items())}}}"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return ascii(value.item() if hasattr(value, "item") else value)


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


def _absolute(path: Any) -> str:
    return str(Path(path).expanduser().absolute())
