"""A spec with its data: recording where the data came from, and reading both back."""

import json
import os
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from annbench.datasets import Dataset, load_lazily
from annbench.errors import InputError
from annbench.index import Spec
from annbench.migrations.loading_code import with_spec
from annbench.options import DataOptions, Options
from annbench.plugin.registry import Registry, load_registry
from annbench.results.folder import PROGRAM
from annbench.tuning.outcome import CHOICE_FILE
from annbench.workloads import Scenario
from annbench.workloads.filtered import filtering_of
from annbench.workloads.row_ids import own_ids
from annbench.workloads.spec_data import SpecData

_ONLY_FOR_MEASURING = ("train_size", "queries", "folds", "truth_file")
_EXAMPLE_QUERIES = 10
_FIELD_TYPES: dict[str, Any] = {
    "algorithm": str,
    "metric": str,
    "build_params": Mapping,
    "query_params": Mapping,
    "seed": int,
    "threads": int,
    "task": str | None,
    "plugins": list | tuple,
    "data": Mapping | None,
    "chosen": Mapping,
}


def load_spec(source: str | Path | Mapping[str, Any]) -> Spec:
    """The spec in a tuning's choice.json or its folder, or in a dict with the same fields.

    Building it imports the plugin files that it names, so load only what you trust.

    >>> spec = annbench.load_spec("reports/mine/choice.json")
    >>> index = annbench.build(spec, annbench.load(spec))
    """
    record = source if isinstance(source, Mapping) else _choice_in(Path(source).expanduser())
    origin = "the spec" if isinstance(source, Mapping) else str(source)
    if "algorithm" not in record:
        raise InputError(f"{origin} names no algorithm")
    known = {name: record[name] for name in _FIELD_TYPES if name in record}
    for name, value in known.items():
        if not isinstance(value, _FIELD_TYPES[name]):
            raise InputError(f"{origin}: {name} cannot be {value!r}")
    return Spec(**known)


def source_of(options: Options, data: Dataset, registry: Registry) -> dict[str, Any] | None:
    """The arguments of `annbench.load` that give all rows again. None for data in memory."""
    dataset = options.dataset
    if not isinstance(dataset, str | os.PathLike):
        return None
    named = isinstance(dataset, str) and registry.registered_sets.get(dataset.partition(":")[0])
    source: dict[str, Any] = {"dataset": dataset if named else absolute(dataset)}
    for field in fields(DataOptions):
        value = getattr(options, field.name)
        if value != field.default and field.name not in _ONLY_FOR_MEASURING:
            source[field.name] = absolute(value) if field.name.endswith("_file") else _plain(value)
    files = [named.plugin.path] if named else registry.files_with_readers()
    if any(files):
        source["plugins"] = [absolute(path) for path in files]
    if data.held_out:  # those rows were only borrowed, and belong in the index
        source["queries"] = 0
    return source


def with_origins(
    scenario: Scenario, options: Options, data: Dataset, registry: Registry
) -> Scenario:
    """With all that a report needs to write the spec of any of its settings."""
    entries = registry.algorithms.items()
    return replace(
        scenario,
        source=source_of(options, data, registry),
        loads_filter=bool(options.filter),
        plugin_files={
            name: absolute(entry.plugin.path)
            for name, entry in entries
            if entry.plugin and entry.plugin.path
        },
        given_labels=[
            name for name, entry in entries if scenario.labelled and entry.may_need_labels
        ],
    )


def data_of(spec: Spec, changes: Mapping[str, Any]) -> SpecData:
    """`changes` replace the spec's `dataset`, or the options that read it."""
    values: dict[str, Any] = {**(spec.data or {"metric": spec.metric, "queries": 0}), **changes}
    if "dataset" not in values:
        raise InputError("the spec is of data that was in memory, so give a dataset for it")
    source = values.pop("dataset")
    registry = load_registry(values.pop("plugins", ()))
    options = DataOptions.given(values)
    data = load_lazily(source, options, registry.named_sets, True, registry.readers)[0].read()
    if not len(data.test):
        data = data.with_rows_as_queries(_EXAMPLE_QUERIES)
    ids = own_ids(data.with_queries(slice(0)))
    if ids is None and not np.array_equal(data.train_rows, np.arange(len(data.train))):  # type: ignore[arg-type]
        ids = data.train_rows  # some were dropped, and the others go by their place in the file
    queries = data.test if data.shift is None else data.test * data.scale + data.shift
    filtering = filtering_of(data, options)
    if filtering is None:
        return SpecData(data, ids, {}, queries, None)
    return SpecData(data, ids, filtering.cells, queries, filtering.where)


def absolute(path: Any) -> str:
    return str(Path(path).expanduser().absolute())


def _plain(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _choice_in(path: Path) -> Mapping[str, Any]:
    if path.is_dir():
        path = path / CHOICE_FILE
    try:
        record = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from error
    if not isinstance(record, dict):
        raise InputError(f"{path} is not a tuning's {CHOICE_FILE}")
    if record.get("program") != PROGRAM:
        return record
    if "objective" in record:
        raise InputError(f"{path} holds a model, not an index; its `python` fits that")
    if record.get("algorithm") is None:
        raise InputError(f"{path} holds no choice, since nothing met the tuning's target")
    return with_spec(record)
