"""Python that loads all rows of a run's data again."""

import os
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from annbench._util.python_text import call, literal
from annbench._util.terminal import printable
from annbench.api.ids import checked_keys
from annbench.datasets import Dataset
from annbench.datasets.tables.lookalikes import ID_NAME
from annbench.errors import InputError
from annbench.options import DataOptions, Options
from annbench.plugin.registry import Registry
from annbench.workloads.filtered import is_label, value_of

_LEFT_OUT = ("train_size", "queries", "folds", "truth_file")


def loading_lines(
    options: Options, data: Dataset, registry: Registry, for_index: bool = True
) -> list[str]:
    """They define `vectors`, `labels`, `queries` and `row_ids`; and `attributes` and `wanted`."""
    source = options.dataset
    columns = [f"# {printable(note)}" for note in data.notes if note.startswith("Columns used")]
    if not isinstance(source, str | os.PathLike):
        names = (
            "vectors, queries"
            + ", labels" * bool(data.task)
            + ", attributes, wanted" * bool(options.filter)
        )
        own = f"# {names} are your own{', standardized' * options.standardize}."
        return [own, *columns, *["row_ids = None  # or your own"] * for_index]
    named = isinstance(source, str) and registry.registered_sets.get(source.partition(":")[0])
    keywords = {
        field.name: absolute(value) if field.name.endswith("_file") else value
        for field in fields(DataOptions)
        if (value := getattr(options, field.name)) != field.default and field.name not in _LEFT_OUT
    }
    if named and named.plugin.path:
        keywords["plugins"] = absolute(named.plugin.path)
    elif not named and (files := registry.files_with_readers()):
        keywords["plugins"] = [absolute(path) for path in files]
    # Rows that were held out were only borrowed, and belong in the index.
    side, some = ("train", "[:10]") if data.held_out else ("test", "")
    keywords |= {"queries": 0} if data.held_out else {}
    labels = "data.train_labels"
    if not for_index and data.classes:
        labels = "data.label_values(data.train_labels)"
    lines = [
        call("data = annbench.load", [literal(source if named else absolute(source))], keywords),
        f"vectors, queries = data.train, data.{side}{some}",
        *columns * (not for_index),
        *[f"labels = {labels}"] * bool(data.task),
    ]
    if for_index:
        lines.append(f"row_ids = {_ids(data)}")
        lines += _filter_lines(options, data, side, some)
    if data.shift is not None:
        change = "standardized" if options.standardize else "centred"
        lines.append(f"# These are {change}. For your own: queries = data.prepare(yours)")
    return lines


def absolute(path: Any) -> str:
    return str(Path(path).expanduser().absolute())


def _ids(data: Dataset) -> str:
    """The first column that is named like an id, and is one for each row."""
    columns = {"data.train_ids": (data.train_ids, data.test_ids)} | {
        f"data.train_attributes[{literal(name)}]": (cells, data.test_attributes.get(name))
        for name, cells in data.train_attributes.items()
        if ID_NAME.fullmatch(name)
    }
    for code, (own, of_queries) in columns.items():
        borrowed = of_queries if data.held_out else ()
        if own is not None and borrowed is not None:
            with suppress(InputError):
                checked_keys([*own.tolist(), *borrowed], None)
                return code
            if all(isinstance(key, int) for key in own.tolist()):  # beyond an index's 63 bits
                with suppress(InputError):
                    checked_keys([*map(str, own.tolist()), *map(str, borrowed)], None)
                    return f"{code}.astype(str)"
    return "data.train_rows  # as the source counts its rows; see --id"


def _filter_lines(options: Options, data: Dataset, side: str, some: str) -> list[str]:
    def cells(name: str, side: str) -> str:
        return (
            f"data.label_values(data.{side}_labels)"
            if is_label(data, name)
            else f"data.{side}_attributes[{literal(name)}]"
        )

    wanted: dict[str, dict[str, str]] = {}
    texts: dict[tuple[str, str], list[str | None]] = {}
    for name, comparison, text in options.conditions:
        texts.setdefault((name, comparison), []).append(text)
    for (name, comparison), own in texts.items():
        assert data.attributes is not None
        values = [value_of(text, data.attributes[name]) for text in own if text is not None]
        signs = wanted.setdefault(name, {})
        if len(set(values)) > 1 and comparison == "=":
            signs["="] = f"{{{', '.join(map(literal, values))}}}"
        elif values:
            signs[comparison] = literal((min if "<" in comparison else max)(values))
        if None in own:  # equality has two spellings, so one dict can hold both conditions
            signs["==" if values else "="] = cells(name, side) + some
    if not wanted:
        return []
    columns = (f"{literal(name)}: {cells(name, 'train')}" for name in wanted)
    conditions = (
        f"{literal(name)}: {{{', '.join(f'{literal(c)}: {v}' for c, v in own.items())}}}"
        for name, own in wanted.items()
    )
    return [f"attributes = {{{', '.join(columns)}}}", f"wanted = {{{', '.join(conditions)}}}"]
