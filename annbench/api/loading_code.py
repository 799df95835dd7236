"""Python that loads all rows of a run's data again."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from annbench._util.python_text import call, literal
from annbench._util.terminal import printable
from annbench.api.ids import checked_keys
from annbench.datasets import Dataset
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
    if not isinstance(source, str | os.PathLike):
        names = (
            "vectors, queries"
            + ", labels" * bool(data.task)
            + ", attributes, wanted" * bool(options.filter)
        )
        columns = [f"# {printable(note)}" for note in data.notes if note.startswith("Columns used")]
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
        *[f"labels = {labels}"] * bool(data.task),
    ]
    if for_index:
        lines.append(
            "row_ids = data.train_ids"
            if _has_usable_ids(data)
            else "row_ids = data.train_rows  # as the source counts its rows"
        )
        lines += _filter_lines(options, data, side, some)
    if data.shift is not None:
        change = "standardized" if options.standardize else "centred"
        lines.append(f"# These are {change}. For your own: queries = data.prepare(yours)")
    return lines


def absolute(path: Any) -> str:
    return str(Path(path).expanduser().absolute())


def _has_usable_ids(data: Dataset) -> bool:
    borrowed = data.test_ids if data.held_out else ()
    if data.train_ids is None or borrowed is None:
        return False
    try:
        checked_keys([*data.train_ids.tolist(), *borrowed], None)
    except InputError:
        return False
    return True


def _filter_lines(options: Options, data: Dataset, side: str, some: str) -> list[str]:
    def cells(name: str, side: str) -> str:
        return (
            f"data.label_values(data.{side}_labels)"
            if is_label(data, name)
            else f"data.{side}_attributes[{literal(name)}]"
        )

    wanted: dict[str, list[str]] = {}
    for name, comparison, text in options.conditions:
        assert data.attributes is not None
        value = (
            cells(name, side) + some
            if text is None
            else literal(value_of(text, data.attributes[name]))
        )
        wanted.setdefault(name, []).append(f"{literal(comparison)}: {value}")
    if not wanted:
        return []
    columns = (f"{literal(name)}: {cells(name, 'train')}" for name in wanted)
    conditions = (f"{literal(name)}: {{{', '.join(own)}}}" for name, own in wanted.items())
    return [f"attributes = {{{', '.join(columns)}}}", f"wanted = {{{', '.join(conditions)}}}"]
