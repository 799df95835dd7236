"""Giving a data set the filter that the options ask for."""

from dataclasses import replace
from typing import Any

import numpy as np

from annbench.datasets import Dataset
from annbench.datasets.attribute_cells import attribute_of, condition_of, shared_condition
from annbench.errors import InputError, unknown
from annbench.options import Options
from annbench.plugin.attributes import Attribute, Attributes
from annbench.plugin.filters import Filter
from annbench.plugin.grids import parse_number
from annbench.workloads.filter_columns import lookalike_note, refuse_range_on_text

RANDOM = "random rank"
_WINDOWS = 16
"""Of the rows in a random order. Each query may use one."""


def with_filter(data: Dataset, options: Options) -> Dataset:
    columns: dict[str, Attribute] = {}
    conditions, by_label = [], False
    for name, comparison, text in options.conditions:
        by_label |= is_label(data, name)
        cells, own = _label_cells(data) if is_label(data, name) else _cells(data, name)
        column = columns[name] = columns.get(name) or attribute_of(name, cells)
        if text is None and own is None:
            raise InputError(
                f"the queries have no column {name!r}; give one value, "
                f"as in --filter '{name}=VALUE'"
            )
        if text is None:
            conditions.append(condition_of(name, column, comparison, own))
        else:
            if comparison != "=":
                refuse_range_on_text(name, column)
            conditions.append(shared_condition(name, column, comparison, value_of(text, column)))
    if options.selectivity:
        random, rows = np.random.default_rng(options.seed), len(data.train)
        column = columns[RANDOM] = attribute_of(RANDOM, random.permutation(rows))
        width = max(round(options.selectivity * rows), 1)
        starts = random.choice(np.linspace(0, rows - width, _WINDOWS).astype(int), len(data.test))
        conditions += [
            condition_of(RANDOM, column, *each) for each in ((">=", starts), ("<", starts + width))
        ]
    if not conditions:
        return data
    truth = None if options.selectivity else data.truth  # no file knows of a random filter
    data = replace(data, attributes=Attributes(columns), filter=Filter(conditions), truth=truth)
    if not (counts := matching_rows(data)).any():
        raise InputError(f"no row of {data.name} passes the filter {filter_text(options)}")
    notes = [
        f"Filter: {filter_text(options)}; the median query may use {np.median(counts):,.0f} rows"
    ]
    notes += filter(None, (lookalike_note(name, column) for name, column in columns.items()))
    if unanswerable := int((counts == 0).sum()):
        notes.append(
            f"No row passes the filter of {unanswerable:,} queries, so they have no recall"
        )
    if by_label:
        notes.append("No accuracy: the filter gives the label away")
        data = replace(data, train_labels=None, test_labels=None, classes=())
    return replace(data, notes=(*data.notes, *notes))


def matching_rows(data: Dataset) -> Any:
    """How many each query may use."""
    counts = np.full(len(data.test), len(data.train))
    if data.attributes and data.filter:
        for queries, rows in data.attributes.groups(data.filter, len(counts)):
            counts[queries] = len(rows)
    return counts


def filter_text(options: Options) -> str:
    return " and ".join(
        [*options.filter, *[f"random {options.selectivity}"] * bool(options.selectivity)]
    )


def is_label(data: Dataset, name: str) -> bool:
    return name == data.label_column or (name == "label" and name not in data.train_attributes)


def _cells(data: Dataset, name: str) -> tuple[Any, Any]:
    if name not in data.train_attributes:
        raise InputError(f"--filter: {unknown('column', name, data.train_attributes)}")
    return data.train_attributes[name], data.test_attributes.get(name)


def _label_cells(data: Dataset) -> tuple[Any, Any]:
    if data.train_labels is None or data.test_labels is None:
        raise InputError(f"--filter label: {data.name} has no labels")
    return data.label_values(data.train_labels), data.label_values(data.test_labels)


def value_of(text: str, column: Attribute) -> Any:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    if column.values.dtype.kind in "OM":
        return text
    return {"true": 1, "false": 0}.get(text.lower(), parse_number(text))
