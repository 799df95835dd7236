"""Checks of what an algorithm may do beyond plain search."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast
from weakref import finalize

import numpy as np

from annbench._util.arrays import Ids, read_only
from annbench.checking.trial import (
    FaultError,
    K,
    NotApplicableError,
    Rehearsal,
    inspect_answer,
    types_under,
)
from annbench.datasets import metric_named
from annbench.datasets.vector_types import vector_type
from annbench.index import Index, Spec
from annbench.index.building import new_index
from annbench.index.filters import bound, parsed
from annbench.index.fitting import numbered_classes
from annbench.index.intake import Intake
from annbench.index.schema import stored_columns
from annbench.index.vectors import InMemory
from annbench.plugin.grids import combinations
from annbench.plugin.protocol import Algorithm, MetricName, Params, VectorType, implements

LEAST_SHARE = 0.5
"""Of the eligible neighbours, at the greatest effort."""


def vector_types(algorithm: type[Algorithm]) -> None:
    if tuple(algorithm.vector_types) == ("float32",):
        raise NotApplicableError("it takes float32 alone")
    under: dict[str, str] = {
        kind: m for m in reversed(algorithm.metrics) for kind in types_under(algorithm, m)
    }
    if unused := set(algorithm.vector_types) - under.keys():
        raise FaultError(
            f"none of its metrics is defined on {min(unused)}; take it out of vector_types"
        )
    cases = [(kind, under[kind]) for kind in algorithm.vector_types]
    if "jaccard" in algorithm.metrics:  # its two types need different code
        cases += [(kind, "jaccard") for kind in types_under(algorithm, "jaccard")]
    for kind, metric in dict.fromkeys(cases):
        trial = Rehearsal(
            algorithm, metric=cast(MetricName, metric), vector_type=cast(VectorType, kind)
        )
        recall = trial.recall(trial.build().search())
        if recall < (0.999 if algorithm.exact is True else 0.3) and not algorithm.learns_metric:
            raise FaultError(
                f"recall is {recall:.2f} on {kind} rows; widen them before any arithmetic, "
                f"or take {kind!r} out of vector_types"
            )


def filters(algorithm: type[Algorithm]) -> None:
    if not implements(algorithm, "search_filtered"):
        raise NotApplicableError("it has no search_filtered, so a run over-fetches for it")
    trial = Rehearsal(algorithm)
    rows, asking = np.arange(len(trial.train.vectors)), np.arange(len(trial.queries))
    columns = {
        "group": [f"g{row % 3}" for row in rows],
        "rank": rows,
        "tags": [{row % 2, 2 + row % 5} for row in rows.tolist()],
    }
    cases: dict[str, tuple[Any, Any]] = {
        "a value for each query": (
            {"group": [f"g{at % 3}" for at in asking]},
            rows % 3 == asking[:, None] % 3,
        ),
        "a range and a value": (
            {"rank": {">=": 100, "<": 700}, "group": "g1"},
            (rows >= 100) & (rows < 700) & (rows % 3 == 1),
        ),
        "two tags": ({"tags": {1, 4}}, rows % 10 == 7),
        "three matching rows": ({"rank": {"<": 3}}, rows < 3),
        "no matching row": ({"group": "other"}, rows < 0),
    }
    index, params = _index(trial, rows, columns)
    schema, _ = stored_columns(None, columns, len(rows))
    for case, (asked, allowed) in cases.items():
        filter = bound(parsed(asked), schema, len(asking), has_tag=lambda column, tag: True)
        assert filter is not None
        ids = index.algorithm.search_filtered(trial.queries, K, filter, **params)
        _require_among(
            trial,
            ids,
            np.broadcast_to(allowed, (len(asking), len(rows))),
            f"under a filter with {case}",
        )


def updates(algorithm: type[Algorithm]) -> None:
    if not (implements(algorithm, "insert") or implements(algorithm, "delete")):
        raise NotApplicableError("it has no insert or delete, so a run rebuilds it")
    trial = Rehearsal(algorithm)
    rows = np.arange(len(trial.train.vectors))
    index, params = _index(trial, rows[:900])
    index.remove(rows[:50])
    for coming, live in ((rows[:0], (rows >= 50) & (rows < 900)), (rows[900:], rows >= 50)):
        if len(coming):
            labels = None if trial.train.labels is None else trial.train.labels[coming]
            index.add(trial.train.vectors[coming], labels, ids=coming)
        index.merge()
        found = index.algorithm.search(trial.queries, K, **params)
        inspect_answer(found, len(trial.queries), K, len(index.train.vectors))
        ids = index.segment.rows.ids.take(np.asarray(found))
        _require_among(
            trial,
            ids,
            np.tile(live, (len(ids), 1)),
            f"after {'an insert' if len(coming) else 'a delete'}",
        )
    if not (ids >= 900).any():
        raise FaultError("no inserted row is ever found; number each as `rows` says")


def saving(algorithm: type[Algorithm]) -> None:
    if not implements(algorithm, "save"):
        raise NotApplicableError("it has no save, so loading builds it again")
    trial = Rehearsal(algorithm)
    built = trial.build()
    before = built.search().copy()
    with TemporaryDirectory() as folder:
        built.index.save(Path(folder), trial.train)
        if (loaded := algorithm.load(Path(folder), trial.train)) is None:
            raise FaultError(
                "load turned down what save had just written; "
                "define a classmethod load(folder, train)"
            )
        if not np.array_equal(replace(built, index=loaded).search(), before):
            raise FaultError("a loaded index answers differently; save all that search depends on")
        algorithm.close(loaded)


def _index(trial: Rehearsal, rows: Ids, attributes: Any = None) -> tuple[Index, Params]:
    """Of these rows, whose numbers are its ids; and its greatest effort."""
    train = trial.train
    kind = trial.algorithm
    spec = Spec(kind.name, train.metric, trial.build_settings[0], {}, train.seed, train.threads)
    labels = None if train.labels is None else read_only(train.labels[rows])
    classes = numbered_classes(labels)
    own_type = vector_type(train.vectors, metric_named(train.metric))
    intake = Intake(train.metric, own_type, train.vectors.shape[1], classes=classes)
    vectors = InMemory(read_only(train.vectors[rows]))
    index = new_index(kind, spec, intake, vectors, labels, rows, attributes)
    finalize(trial, index.close)
    return index, combinations(trial.query_grid(spec.build_params))[-1]


def _require_among(trial: Rehearsal, ids: Any, allowed: Any, case: str) -> None:
    if allowed.sum(axis=1).min() > K:
        inspect_answer(ids, len(allowed), K, allowed.shape[1])
    ids = np.asarray(ids, np.intp)
    if wrong := np.count_nonzero((ids >= 0) & ~np.take_along_axis(allowed, ids, axis=1)):
        raise FaultError(
            f"{case}, it returned {wrong} rows that are not eligible; leave those out, "
            "and pad with -1"
        )
    distances = np.where(allowed, trial.distances(), np.inf)
    limits = np.sort(distances, axis=1)[:, K - 1 : K] + 1e-5
    hits = np.count_nonzero((ids >= 0) & (np.take_along_axis(distances, ids, axis=1) <= limits))
    wanted = np.minimum(allowed.sum(axis=1), K).sum()
    if hits < LEAST_SHARE * wanted and not trial.algorithm.learns_metric:
        raise FaultError(
            f"{case}, recall is {hits / wanted:.2f} at the greatest effort; "
            "return the nearest eligible rows"
        )
