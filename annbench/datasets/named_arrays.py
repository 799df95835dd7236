"""Telling the arrays of an HDF5 file, an .npz file or a mapping apart by their names."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from annbench.datasets.labels import as_label_list
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Rows
from annbench.datasets.table import NUMBER_KINDS, Contents, Table
from annbench.errors import InputError, unknown

TRAIN = ("train", "x_train", "train_x", "train_images", "dataset", "base", "xb")
TEST = ("test", "x_test", "test_x", "test_images", "query", "queries", "xq")
UNSPLIT = ("x", "data", "vectors", "embeddings", "features", "images", "fea")
TRAIN_LABELS = ("train_labels", "y_train", "train_y", "labels", "label", "y", "target", "gnd")
TEST_LABELS = ("test_labels", "y_test", "test_y", "query_labels")
TRUTH = (
    "neighbors",
    "neighbours",
    "match",
    "groundtruth",
    "gt",
    "truth",
    "neighbors_id",
    "indices",
)
# Stored distances follow many conventions, so they are always recomputed and not worth a note.
DISTANCES = ("distances", "avg_distances", "dists")


def contents_of_arrays(arrays: Mapping[str, Rows], origin: str, request: ReadRequest) -> Contents:
    label = None if request.like else request.options.label
    wanted, ids = (None, None) if request.like else (request.options.vectors, request.options.id)
    for flag, name in {"label": label, "vectors": wanted, "id": ids}.items():
        if name is not None and name not in arrays:
            raise InputError(f"{origin}: --{flag}: {unknown('array', name, arrays)}")
    if request.like and request.like.vector_column in arrays:
        wanted = request.like.vector_column
    test, truth = find(arrays, TEST), find(arrays, TRUTH)
    train_labels, test_labels = label or find(arrays, TRAIN_LABELS), find(arrays, TEST_LABELS)
    if request.like and test:
        return Contents(_table(arrays, origin, test, test_labels))
    others = arrays.keys() - {test, truth, train_labels, test_labels, ids, *DISTANCES}
    test = None if test == wanted else test
    train = wanted or find(arrays, TRAIN + UNSPLIT) or _only_matrix(arrays, others, origin)
    notes = []
    if left_out := sorted(others - {train}):
        notes.append(f"Arrays: vectors from {train!r}; left out {listed(left_out)}")
    return Contents(
        replace(_table(arrays, origin, train, train_labels), ids=arrays[ids][:] if ids else None),
        None if test is None else _table(arrays, origin, test, test_labels),
        None if truth is None else arrays[truth],
        notes=notes,
    )


def only_array(
    arrays: Mapping[str, Rows], names: Iterable[str], origin: object, rows: int | None
) -> Rows:
    """The array with one of these names and this many rows, or else the only one there is."""
    fitting = [name for name, array in arrays.items() if rows in (None, array.shape[0])]
    if name := find(fitting, names):
        return arrays[name]
    if len(arrays) != 1:
        raise InputError(f"{origin}: cannot tell which array to use among {listed(arrays)}")
    return next(iter(arrays.values()))


def find(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    """The name that is the earliest of `wanted`, in any case."""
    lowered = {name.lower(): name for name in names}
    return next((lowered[name] for name in wanted if name in lowered), None)


def listed(names: Iterable[str], most: int = 12) -> str:
    """Quoted names for a message, with the middle of a long list left out."""
    quoted = [repr(name if len(name) <= 80 else f"{name[:77]}...") for name in names]
    if len(quoted) > most:
        quoted[most // 2 : -2] = ["..."]
    return ", ".join(quoted)


def _only_matrix(arrays: Mapping[str, Rows], names: set[str], origin: str) -> str:
    matrices = [
        name
        for name in sorted(names)
        if len(arrays[name].shape) > 1 and arrays[name].dtype.kind in NUMBER_KINDS
    ]
    if len(matrices) != 1:
        raise InputError(
            f"{origin}: cannot tell which array holds the vectors; it has "
            f"{listed(arrays) or 'none'}; name one with --vectors"
        )
    return matrices[0]


def _table(arrays: Mapping[str, Rows], origin: str, name: str, labels: str | None) -> Table:
    where = origin if len(arrays) == 1 else f"{origin}[{name!r}]"
    if labels is None:
        return Table(where, arrays[name], vector_column=name)
    found = as_label_list(arrays[labels][:], f"{origin}[{labels!r}]")
    return Table(where, arrays[name], found, label_column=labels, vector_column=name)
