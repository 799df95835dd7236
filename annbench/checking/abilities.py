"""Checks of what an algorithm may do beyond plain search."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast
from weakref import finalize

import numpy as np

from annbench.checking.trial import (
    FaultError,
    K,
    NotApplicableError,
    Rehearsal,
    inspect_answer,
    types_under,
)
from annbench.datasets.attribute_cells import attribute_of, filter_of
from annbench.plugin.attributes import Attributes
from annbench.plugin.grids import combinations
from annbench.plugin.protocol import Algorithm, MetricName, Params, VectorType, implements
from annbench.serving.collection import Collection, rows_of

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
        "group": attribute_of("group", [f"g{row % 3}" for row in rows]),
        "rank": attribute_of("rank", rows),
        "tags": attribute_of("tags", [{row % 2, 2 + row % 5} for row in rows.tolist()]),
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
    held, params = _collection(trial, replace(trial.train, attributes=Attributes(columns)))
    for case, (asked, allowed) in cases.items():
        ids = held.searcher(params, True)(trial.queries, K, filter_of(asked, columns, len(asking)))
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
    held, params = _collection(trial, rows_of(trial.train, rows[:900]))
    held.delete(rows[:50])
    for coming, live in ((rows[:0], (rows >= 50) & (rows < 900)), (rows[900:], rows >= 50)):
        if len(coming):
            held.insert(rows_of(trial.train, coming), coming, {})
        held.settle()
        found = held.searcher(params, False)(trial.queries, K)
        inspect_answer(found, len(trial.queries), K, len(held.train.vectors))
        ids = found if held.keys is None else np.append(held.keys, -1)[found]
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


def _collection(trial: Rehearsal, train: Any) -> tuple[Collection, Params]:
    """With its greatest effort."""
    (held := Collection(trial.algorithm, train, trial.build_settings[0])).build()
    finalize(trial, held.close)
    return held, combinations(trial.query_grid(held.params))[-1]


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
