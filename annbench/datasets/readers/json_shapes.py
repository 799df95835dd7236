"""The records in one JSON document, which may hold a table by its rows or by its columns.

`{name: [numbers]}` may be vectors by their ids, or columns by their names. Where nothing tells,
`--header` says that the outer keys name columns, and `--no-header` that they name rows.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from annbench.datasets.labels import LABEL_NAMES
from annbench.datasets.named_arrays import listed
from annbench.datasets.request import ReadRequest
from annbench.datasets.tables.column_roles import NUMBERED_EMBEDDING
from annbench.errors import InputError

Record = Mapping[str, Any]

_LONGEST_COLUMN_NAME = 24
"""Longer keys are UUIDs, hashes or titles."""
_EMBEDDING_SIZES = {16, 32, *range(64, 4097, 64)}


def as_record(row: Any) -> Record:
    if isinstance(row, dict):
        return row
    values = row if isinstance(row, list) else [row]
    return {str(place): value for place, value in enumerate(values)}


def records_in(document: Any, path: Path, request: ReadRequest) -> Iterable[Record]:
    if isinstance(document, list):
        return map(as_record, document)
    if not isinstance(document, dict):
        raise InputError(f"{path} holds a single value, not rows")
    if document.keys() in ({"columns", "data"}, {"columns", "index", "data"}):  # pandas's "split"
        names = list(map(str, document["columns"]))
        return (dict(zip(names, row, strict=True)) for row in document["data"])
    parts = {key: value for key, value in document.items() if value is not None}
    if parts and all(isinstance(value, dict) for value in parts.values()):
        if _outer_keys_are_fields(parts, path, request):
            return _by_field_and_id(parts)
        return ({"id": key, **record} for key, record in parts.items())
    vectors = [value for value in parts.values() if value != []]
    is_keyed = len(vectors) > 1 and all(map(_is_vector, vectors))
    if is_keyed and not _lists_are_columns(parts, path, request):
        return ({"id": key, "embedding": vector} for key, vector in document.items())
    lists = {name: value for name, value in document.items() if isinstance(value, list)}
    are_flat = all(_is_vector(value) or _is_text(value) for value in lists.values())
    has_single_values = len(lists) < len(parts)
    if not is_keyed and are_flat and (has_single_values or len(lists) == 1):
        return [document]  # one record, whose lists are its vector and its tags
    return _by_column(lists, path)


def _by_column(lists: Mapping[str, list[Any]], path: Path) -> Iterator[Record]:
    """Beside its columns a store may list some names, such as those of the fields it includes."""
    longest = max(map(len, lists.values()), default=0)
    columns = {name: cells for name, cells in lists.items() if len(cells) == longest}
    if not all(_is_text(cells) for name, cells in lists.items() if name not in columns):
        raise InputError(
            f"{path}: the lists {listed(lists)} differ in length, so they are not the columns "
            "of one table; save each table in a file of its own"
        )
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _by_field_and_id(document: Mapping[str, Record]) -> Iterator[Record]:
    for key in _inner_keys(document):
        yield {"id": key, **{field: cells.get(key) for field, cells in document.items()}}


def _lists_are_columns(lists: Mapping[str, list[Any]], path: Path, request: ReadRequest) -> bool:
    if request.like:
        return request.like.columns is not None
    if request.options.header is not None:
        return request.options.header
    if _name_columns(lists, request):
        return True
    length = max(map(len, lists.values()))
    whole = [values for values in lists.values() if len(values) == length]
    if len(whole) < len(lists) or len(lists) >= length:
        return False
    if len({type(values[0]) for values in whole}) > 1 and _has_whole_numbers_alone(whole):
        return True
    are_ids = min(map(len, lists)) > _LONGEST_COLUMN_NAME
    if are_ids or length in _EMBEDDING_SIZES or _have_one_length(whole):
        return False
    raise _either_way(path, f"{len(lists):,} lists of {length:,} numbers")


def _outer_keys_are_fields(
    document: Mapping[str, Record], path: Path, request: ReadRequest
) -> bool:
    """As in LlamaIndex's store and in pandas's default; otherwise they are the rows' ids."""
    inner_keys = _inner_keys(document)
    places = [(o, i) for o, inner in document.items() for i in inner if _is_vector(inner[i])]
    if places:  # all the vectors belong to one field, or to a few
        most_in_outer = max(Counter(outer for outer, _ in places).values())
        most_in_inner = max(Counter(inner for _, inner in places).values())
        return most_in_outer > most_in_inner or "embedding_dict" in document
    if request.options.header is not None:
        return request.options.header
    if _name_columns(document, request) != _name_columns(inner_keys, request):
        return _name_columns(document, request)
    if _count_up(document) != _count_up(inner_keys):
        return _count_up(inner_keys)
    if request.like and request.like.columns is not None:
        return len(document) == len(request.like.columns) or len(document) < len(inner_keys)
    if len(document) < len(inner_keys):
        return True
    raise _either_way(path, f"{len(document):,} objects of {len(inner_keys):,} values")


def _either_way(path: Path, found: str) -> InputError:
    return InputError(
        f"{path} holds {found}; pass --header if their keys name columns, "
        "or --no-header if each is a row"
    )


def _name_columns(keys: Iterable[str], request: ReadRequest) -> bool:
    options = request.options
    known = {"id", *LABEL_NAMES, options.label, options.id, *options.ignore, *options.keep}
    return any(key in known or NUMBERED_EMBEDDING.fullmatch(key) for key in keys)


def _count_up(keys: Iterable[str]) -> bool:
    """As the numbers of a frame's rows do."""
    return all(map(str.isdecimal, keys))


def _inner_keys(document: Mapping[str, Record]) -> list[str]:
    return list(dict.fromkeys(key for inner in document.values() for key in inner))


def _has_whole_numbers_alone(lists: list[list[Any]]) -> bool:
    return any(all(isinstance(value, int) for value in values) and any(values) for values in lists)


def _have_one_length(lists: list[list[Any]]) -> bool:
    """As normalised embeddings have."""
    if not all(isinstance(value, int | float) for values in lists for value in values):
        return False
    return bool(np.allclose(np.linalg.norm(np.array(lists, np.float64), axis=1), 1, atol=0.02))


def _is_vector(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], int | float)


def _is_text(values: list[Any]) -> bool:
    return all(isinstance(value, str) for value in values)
