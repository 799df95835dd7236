"""From whatever names a data set to its contents."""

import ast
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from annbench._util.signatures import signature_of
from annbench.datasets import readers
from annbench.datasets.folders import read_path
from annbench.datasets.in_memory import contents_of
from annbench.datasets.numbered_features import equally_wide
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import with_row_numbers
from annbench.datasets.splitting import rows_needed
from annbench.datasets.table import Contents, Table
from annbench.datasets.vector_types import as_sparse
from annbench.errors import InputError, unknown
from annbench.options import DataOptions
from annbench.plugin.named_set import NamedSet
from annbench.plugin.reader import Reader

type Source = Any
"""A set's name, a path, vectors, a DataFrame, `(vectors, labels)`, a mapping or a `Dataset`."""


def open_source(
    source: Source,
    options: DataOptions,
    named_sets: Mapping[str, NamedSet],
    formats: Sequence[Reader],
) -> tuple[str, Contents]:
    """The source's name and contents, joined with those of the files that the options name."""
    name = None
    if isinstance(source, str):
        named = named_sets.get(source.partition(":")[0])
        if named is not None:
            name, source = source, _call(named, source.partition(":")[2], options.seed)
        elif not re.search(r"[./\\*]", source.partition(":")[0]) and not os.path.lexists(source):
            if "://" in source:
                raise InputError(f"{source} is an address; download the file and pass its path")
            raise unknown("data set", source.partition(":")[0], named_sets)
    request = ReadRequest(options, rows_needed(options), readers=formats)
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        contents = read_path(path, request)
        own = Path(os.path.abspath(path if path.exists() else path.parent))  # noqa: PTH100
        name = name or (own.name if own.is_dir() else Path(own.name.removesuffix(".gz")).stem)
    else:
        own_name, contents = contents_of(source, name or "the data", request)
        name = name or own_name
    by_name = options.ignore or not all(map(str.isdigit, options.keep))  # an array keeps them all
    if by_name and not contents.train.all_columns:
        raise InputError(f"{contents.train.origin} has no named columns for --ignore or --keep")
    if options.label is not None and contents.train.label_column is None:
        raise InputError(
            f"{contents.train.origin} has no named columns for --label; pass --label-file instead"
        )
    if options.id is not None and contents.train.ids is None:
        raise InputError(f"{contents.train.origin} has no named columns for --id")
    if options.vectors is not None and not (
        contents.train.vector_column or contents.train.all_columns
    ):
        raise InputError(f"{contents.train.origin} has no named columns for --vectors")
    contents = _with_separate_files(contents, replace(request, limit=None))
    train, test = contents.train, contents.test
    if test is not None and test.dimensions != train.dimensions:
        raise InputError(
            f"dimensions differ: {train.origin} has {train.dimensions:,} "
            f"and {test.origin} has {test.dimensions:,}"
        )
    return name, contents


def _call(named: NamedSet, text: str, seed: int) -> Source:
    arguments = {}
    for item in filter(None, re.split(r",(?![^\[(]*[\])])", text)):  # a list's commas stay
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals:
            raise InputError(f"{named.name}: expected NAME=VALUE, found {item!r}")
        if key in arguments:
            raise InputError(f"{named.name}: {key} is given twice")
        arguments[key] = _literal(value)
    signature = signature_of(named.load)
    if "seed" in signature.parameters:
        arguments.setdefault("seed", seed)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(f"data set {named.name}: {error}") from error
    try:
        return named.load(**arguments)
    except MemoryError as error:
        raise InputError(f"data set {named.name} does not fit in memory: {error}") from error


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.title() if text in ("true", "false", "none") else text)
    except ValueError, SyntaxError:
        return text


def _with_separate_files(contents: Contents, request: ReadRequest) -> Contents:
    options = request.options
    train, test, truth, notes = contents.train, contents.test, contents.truth, [*contents.notes]
    if options.query_file is not None:
        found = read_path(Path(options.query_file).expanduser(), replace(request, like=train))
        test, truth = found.test or found.train, None
        notes += [f"Queries: {test.origin}", *found.notes]
        train, test = equally_wide([train, test])
    if options.label_file is not None:
        train = _labelled(train, Path(options.label_file).expanduser(), notes, request)
    if test is None and (options.query_label_file or options.truth_file):
        raise InputError("--query-label-file and --truth-file need queries: pass --query-file")
    if test is not None and options.query_label_file is not None:
        test = _labelled(test, Path(options.query_label_file).expanduser(), notes, request)
    if options.tag_file is not None and options.query_tag_file is not None:
        if test is None:
            raise InputError("--query-tag-file needs queries: pass --query-file")
        train = _tagged(train, Path(options.tag_file).expanduser(), request)
        test = _tagged(test, Path(options.query_tag_file).expanduser(), request)
    if options.truth_file is not None:
        truth = readers.read_truth(Path(options.truth_file).expanduser(), request)
    truth = with_row_numbers(truth, train.ids)
    return replace(contents, train=train, test=test, truth=truth, notes=notes)


def _tagged(table: Table, path: Path, request: ReadRequest) -> Table:
    matrix = as_sparse(readers.read(path, ReadRequest(readers=request.readers)).train.rows)
    if len(matrix) < len(table):  # more may belong to a file that was cropped
        raise InputError(
            f"{path} has tags for {len(matrix):,} rows, but {table.origin} has {len(table):,}"
        )
    tags = np.split(matrix.indices, matrix.indptr[1 : len(table) + 1])[:-1]
    return replace(
        table, attributes={**table.attributes, "tags": np.fromiter(tags, object, len(table))}
    )


def _labelled(table: Table, path: Path, notes: list[str], request: ReadRequest) -> Table:
    labels = readers.read_labels(path, len(table), request)
    if len(labels) != len(table):
        raise InputError(
            f"{path} has {len(labels):,} labels, but {table.origin} has {len(table):,} rows"
        )
    notes.append(f"Labels: {path}")
    return replace(table, labels=labels, label_column=None)
