"""The checks. Each takes an algorithm, and raises FaultError saying what to change."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any, cast

import numpy as np

from annbench._util.arrays import is_sparse
from annbench._util.signatures import signature_of
from annbench.checking.abilities import filters, saving, updates, vector_types
from annbench.checking.threads import busy_threads
from annbench.checking.trial import CheckData, FaultError, K, NotApplicableError, Rehearsal
from annbench.datasets import metric_named
from annbench.errors import InputError
from annbench.plugin.grids import check_build_params, check_query_params, combinations, values_of
from annbench.plugin.protocol import METRICS, Algorithm, MetricName, Params

LEAST_RECALL = 0.1
"""Ten times what guessing gets."""
RECALL_SLACK = 0.05
"""Approximate search is not exactly monotone, and a batch may round otherwise than one query."""
ORDER_SLACK = 0.05
"""Quantised distances may swap neighbours that differ by this share of the distances' spread."""
MOST_THREADS = 1.3


def grids(algorithm: type[Algorithm]) -> None:
    trial = Rehearsal(algorithm)
    for build_params in trial.build_settings:
        _fits(algorithm, "build", build_params)
        for query_params in combinations(trial.query_grid(build_params)):
            _fits(algorithm, "query", query_params)


def _fits(algorithm: type[Algorithm], stage: str, params: Params) -> None:
    method: Callable[..., Any]
    if stage == "build":
        check, method, leading = check_build_params, algorithm.__init__, "self, train"
    else:
        check, method, leading = check_query_params, algorithm.search, "self, queries, k"
    try:
        check(algorithm, params)
        signature_of(method).bind(*leading.split(), **params)
    except (InputError, TypeError) as error:
        wanted = ", ".join([leading, *(f"{name}=..." for name in params)])
        name = "__init__" if stage == "build" else "search"
        raise FaultError(
            f"{stage}_grid does not fit: {error}; change the grid, or write {name}({wanted})"
        ) from None


def shape(algorithm: type[Algorithm]) -> None:
    trial = Rehearsal(algorithm)
    for build_params in trial.build_settings:
        built = trial.build(build_params)
        for query_params in combinations(built.query_grid):
            with _case(f"with {build_params | query_params or 'no parameters'}"):
                built.search(query_params)


def order(algorithm: type[Algorithm]) -> None:
    if algorithm.learns_metric:
        raise NotApplicableError("it ranks by a distance of its own")
    for trial in _each_metric(algorithm):
        ids = trial.build().search().astype(np.intp)
        distances = trial.distances()
        found = np.where(ids >= 0, np.take_along_axis(distances, ids, axis=1), np.inf)
        slack = ORDER_SLACK * distances.std(axis=1, keepdims=True)
        disordered = np.any(found + slack < np.maximum.accumulate(found, axis=1), axis=1)
        if disordered.mean() > 0.25:
            raise FaultError(
                f"under {trial.metric}, {disordered.sum()} of {len(ids)} answers have a farther "
                "row before a nearer one; sort each answer by distance, nearest first"
            )


def metrics(algorithm: type[Algorithm]) -> None:
    for trial in _each_metric(algorithm):
        with _case(f"under {trial.metric}"):
            ids = trial.build().search()
            rivals = (
                ()
                if metric_named(trial.metric).needs
                else (m for m in METRICS if not metric_named(m).needs)
            )
            recalls = {metric: trial.recall(ids, metric) for metric in (trial.metric, *rivals)}
            recall, best = recalls[trial.metric], max(recalls, key=recalls.__getitem__)
            if recalls[best] > recall + 2 * RECALL_SLACK and not algorithm.learns_metric:
                raise FaultError(
                    f"recall is {recall:.2f}, but {recalls[best]:.2f} under {best}; "
                    f"follow train.metric, or take {trial.metric!r} out of `metrics`"
                )
            if recall < LEAST_RECALL and not algorithm.learns_metric:
                raise FaultError(
                    f"recall is {recall:.2f} at the greatest effort; return the nearest rows, "
                    "numbered as in train.vectors"
                )


def one_neighbour(algorithm: type[Algorithm]) -> None:
    trial = Rehearsal(algorithm, k=1)
    built = trial.build()
    built.search(queries=trial.queries[:1])
    recall = trial.recall(built.search())
    if recall < LEAST_RECALL and not algorithm.learns_metric:
        raise FaultError(f"recall is {recall:.2f} with k=1; return the nearest row")


def one_query(algorithm: type[Algorithm]) -> None:
    trial = Rehearsal(algorithm)
    built = trial.build()
    batch = built.search().copy()
    answers = [built.search(queries=trial.queries[at : at + 1]) for at in range(len(batch))]
    if np.shares_memory(answers[0], answers[-1]):
        raise FaultError("a search overwrites the last one's answer; return a new array each time")
    pairs = zip(answers, batch, strict=True)
    agreement = np.mean([np.isin(alone, together) for alone, together in pairs])
    if agreement < 1 - 2 * RECALL_SLACK:
        raise FaultError(
            f"queries sent one by one get {agreement:.0%} of the neighbours that they get in a "
            "batch; make each answer depend on its own query alone"
        )


def seed(algorithm: type[Algorithm]) -> None:
    if not algorithm.repeatable:
        raise NotApplicableError("it declares `repeatable = False`")
    trial = Rehearsal(algorithm)
    first, second = trial.build(), trial.build()
    for params in combinations(first.query_grid):
        if not np.array_equal(first.search(params).copy(), second.search(params)):
            raise FaultError(
                "two indexes of one seed gave different answers; draw all randomness from "
                "train.seed, or declare `repeatable = False` if the library cannot be seeded"
            )


def inputs(algorithm: type[Algorithm]) -> None:
    for trial in _each_metric(algorithm):
        given = {
            "train.vectors": trial.train.vectors,
            "train.labels": np.asarray(trial.train.labels),
            "the queries": trial.queries,
        }
        given = {name: array.data if is_sparse(array) else array for name, array in given.items()}
        before = {name: array.copy() for name, array in given.items()}
        trial.build().search()
        for name, array in given.items():
            if not np.array_equal(array, before[name]):
                raise FaultError(f"under {trial.metric}, it changed {name}; work on a copy")


def threads(algorithm: type[Algorithm]) -> None:
    trial = Rehearsal(algorithm)
    built = trial.build()
    batch = trial.train.vectors
    params = combinations(built.query_grid)[-1]
    built.search(queries=batch)
    stages: dict[str, Callable[[], object]] = {
        "building": trial.build,
        "searching": lambda: built.index.search(batch, K, **params),
    }
    for stage, work in stages.items():
        # A second look, since a library's new pool may spin for a moment.
        if busy_threads(work) > MOST_THREADS and (busy := busy_threads(work)) > MOST_THREADS:
            raise FaultError(
                f"{stage} kept {busy:.1f} threads busy under a limit of 1; "
                "give train.threads to whatever starts threads"
            )


def tiny_data(algorithm: type[Algorithm]) -> None:
    for rows, dimensions, k in [(1, 4, 1), (2, 3, 2), (7, 5, 7), (30, 1, 3)]:
        sample = CheckData.draw(rows, dimensions)
        case = f"on {rows} rows of {dimensions} dimensions with k={k}"
        _copes(algorithm, sample, k, case, ", or turn it down in `skip_reason`")


def duplicates(algorithm: type[Algorithm]) -> None:
    sample = CheckData.draw(300)
    repeated = np.tile(sample.vectors[:15], (20, 1))
    repeated[:, 1] = 0
    with_zeros = np.vstack([np.zeros_like(repeated[:20]), sample.vectors])
    cases = {
        "on 15 rows repeated 20 times, with a constant feature": repeated,
        "on data with rows of zeros": with_zeros,
        "on 300 equal rows": np.ones_like(repeated),
    }
    for case, vectors in cases.items():
        _copes(algorithm, CheckData(vectors, np.vstack([vectors[:5], sample.queries])), K, case)


def _copes(
    algorithm: type[Algorithm], sample: CheckData, k: int, case: str, way_out: str = ""
) -> None:
    for trial in _each_metric(algorithm, sample, k):
        with _case(f"{case}, under {trial.metric}; handle such data{way_out}"):
            trial.build().search()


def effort(algorithm: type[Algorithm]) -> None:
    trial = Rehearsal(algorithm)
    built = trial.build()
    if not built.query_grid:
        raise NotApplicableError("it has no query grid")
    if algorithm.learns_metric:
        raise NotApplicableError("it ranks by a distance of its own")
    *others, knob = built.query_grid
    values = values_of(knob, built.query_grid[knob])
    for params in combinations({name: built.query_grid[name] for name in others}):
        recalls = [(value, trial.recall(built.search(params | {knob: value}))) for value in values]
        for (less, before), (more, after) in [*pairwise(recalls), (recalls[0], recalls[-1])]:
            if after < before - RECALL_SLACK:
                raise FaultError(
                    f"recall falls from {before:.2f} at {knob}={less!r} to {after:.2f} at "
                    f"{knob}={more!r}; put the effort knob last in query_grid, least effort first"
                )
        if len(values) > 1 and recalls[-1][1] <= recalls[0][1] < 0.5:
            raise FaultError(
                f"recall stays at {recalls[0][1]:.2f} whatever {knob} is; make search use it"
            )


def _each_metric(
    algorithm: type[Algorithm], sample: CheckData | None = None, k: int = K
) -> list[Rehearsal]:
    trials = []
    for metric in algorithm.metrics:
        with suppress(NotApplicableError):
            trials.append(Rehearsal(algorithm, sample, cast(MetricName, metric), k))
    if not trials and sample is None:
        raise NotApplicableError("it turns down the data under every metric")
    return trials


@contextmanager
def _case(description: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"seen {description}")
        raise


CHECKS: dict[str, Callable[[type[Algorithm]], None]] = {
    check.__name__.replace("_", "-"): check
    for check in (
        grids,
        shape,
        inputs,
        order,
        metrics,
        one_neighbour,
        one_query,
        seed,
        effort,
        tiny_data,
        duplicates,
        vector_types,
        filters,
        updates,
        saving,
        threads,
    )
}
