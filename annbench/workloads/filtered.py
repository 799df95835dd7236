"""Giving a data set the filter that the options ask for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from annbench.datasets import Dataset
from annbench.errors import InputError, unknown
from annbench.index.columns import attributes_of
from annbench.index.filters import And, Compare, PerQuery, Where, bound
from annbench.index.schema import Field, Schema, stored_columns
from annbench.index.values import Decimals, Float, Integer, Ordered, Text
from annbench.options import DataOptions, Options
from annbench.plugin.attributes import Attributes
from annbench.plugin.grids import parse_number
from annbench.workloads.filter_columns import (
    lookalike_note,
    refuse_range_on_text,
    refuse_rounded_ids,
)

RANDOM = "random rank"
_WINDOWS = 16
"""Of the rows in a random order. Each query may use one."""


@dataclass(frozen=True, eq=False)
class Filtering:
    """A filter as a user would give it to an index."""

    cells: Mapping[str, Any]
    """The training rows' attributes."""
    schema: Schema
    attributes: Attributes
    where: Where

    def __getitem__(self, queries: Any) -> Filtering:
        return replace(self, where=self.where[queries])


def filtering_of(
    data: Dataset, options: DataOptions, selectivity: float | None = None
) -> Filtering | None:
    of_rows: dict[str, Any] = {}
    of_queries: dict[str, Any] = {}
    for name, _, _ in options.conditions:
        of_rows[name], of_queries[name] = _cells(data, name)
    at_random = []
    if selectivity:
        random = np.random.default_rng(options.seed)
        rows = len(data.train)
        of_rows[RANDOM] = random.permutation(rows)
        width = max(round(selectivity * rows), 1)
        starts = random.choice(np.linspace(0, rows - width, _WINDOWS).astype(int), len(data.test))
        at_random.append(Compare(RANDOM, ">=", PerQuery(starts)))
        at_random.append(Compare(RANDOM, "<", PerQuery(starts + width)))
    if not of_rows:
        return None
    schema, stored = stored_columns(None, of_rows, len(data.train))
    attributes = Attributes(attributes_of(stored, schema))
    asked = []
    for name, comparison, text in options.conditions:
        value_type = schema[name].type
        if comparison == "=" and isinstance(value_type, Float):
            refuse_rounded_ids(name, attributes[name])
        if comparison != "=" and isinstance(value_type, Text):
            refuse_range_on_text(name, attributes[name])
        if text is not None:
            asked.append(Compare(name, comparison, _value_of(text, schema[name])))
        elif of_queries[name] is not None:
            asked.append(Compare(name, comparison, PerQuery(of_queries[name])))
        else:
            raise InputError(
                f"the queries have no column {name!r}; give one value, "
                f"as in --filter '{name}=VALUE'"
            )
    return Filtering(of_rows, schema, attributes, And((*asked, *at_random)))


def with_filter(data: Dataset, options: Options) -> Dataset:
    filtering = filtering_of(data, options, options.selectivity)
    if filtering is None:
        return data
    attributes = filtering.attributes

    def has_tag(column: str, tag: str) -> bool:
        return tag in attributes[column].values.tolist()

    data = replace(
        data,
        filtering=filtering,
        attributes=attributes,
        filter=bound(filtering.where, filtering.schema, len(data.test), has_tag),
        truth=None if options.selectivity else data.truth,  # no file knows of a random filter
    )
    counts = matching_rows(data)
    if not counts.any():
        raise InputError(f"no row of {data.name} passes the filter {filter_text(options)}")
    notes = [
        f"Filter: {filter_text(options)}; the median query may use {np.median(counts):,.0f} rows"
    ]
    texts = (name for name, field in filtering.schema.items() if isinstance(field.type, Text))
    notes += filter(None, (lookalike_note(name, attributes[name]) for name in texts))
    if unanswerable := int((counts == 0).sum()):
        notes.append(
            f"No row passes the filter of {unanswerable:,} queries, so they have no recall"
        )
    if any(_is_label(data, name) for name, _, _ in options.conditions):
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
    parts = list(options.filter)
    if options.selectivity:
        parts.append(f"random {options.selectivity}")
    return " and ".join(parts)


def _is_label(data: Dataset, name: str) -> bool:
    return name == data.label_column or (name == "label" and name not in data.train_attributes)


def _cells(data: Dataset, name: str) -> tuple[Any, Any]:
    """Of the training rows, and of the queries if they have that column."""
    if name in data.train_attributes and (
        name in data.test_attributes or not _is_label(data, name)
    ):
        return data.train_attributes[name], data.test_attributes.get(name)
    if not _is_label(data, name):
        raise InputError(f"--filter: {unknown('column', name, data.train_attributes)}")
    if data.train_labels is None or data.test_labels is None:
        raise InputError(f"--filter label: {data.name} has no labels")
    return data.label_values(data.train_labels), data.label_values(data.test_labels)


def _value_of(text: str, field: Field) -> Any:
    """What the text of a flag stands for in that column."""
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    if isinstance(field.type, Decimals):
        try:
            return Decimal(text)
        except InvalidOperation:
            return text
    is_ranked_number = isinstance(field.type, Ordered) and text not in field.type.categories
    if isinstance(field.type, Integer | Float) or is_ranked_number:
        return {"true": 1, "false": 0}.get(text.lower(), parse_number(text))
    return text
