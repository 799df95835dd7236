"""Choosing k, the metric, the scaling and the vote: on folds, and confirmed on other rows."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from annbench.api.commands import chosen, folds_of, out_folder
from annbench.api.run import benchmark
from annbench.api.snippet import pipeline_snippet
from annbench.datasets import Dataset, load_lazily, metric_named
from annbench.errors import InputError
from annbench.options import RunOptions, TuneOptions
from annbench.reporting.ranking import BRUTE_FORCE
from annbench.running.progress import Progress
from annbench.scoring import find_truth, references_for
from annbench.tuning.models import SIGNIFICANT, Model, Selected, confirmation, ranked_models
from annbench.tuning.outcome import CHOICE_FILE, require_writable

FOLDS, KS, LEAST_QUERIES = 5, (1, 3, 5, 7, 11, 15, 25, 51), 10
WORK_PER_SECOND = 2e9
"""Rows x rows x dimensions for each second of the budget."""


def select_model(
    asked: Sequence[TuneOptions], given: Collection[str], command: str, progress: Progress
) -> Selected:
    """`given` names the options that the user set. Of the others, several values are tried."""
    options = replace(
        asked[0], scaling="raw", folds=None, metric=None if len(asked) > 1 else asked[0].metric
    )
    registry, _, _ = chosen(replace(options, algos=BRUTE_FORCE), options.budget, progress)
    [data] = folds_of(options, registry, 1)
    _require_suitable(data, options.objective)
    for note in data.notes:
        progress.note(note)
    out, folds = out_folder(options.out, data.name), asked[0].folds or FOLDS
    require_writable(out / CHOICE_FILE)
    random, width = np.random.default_rng(options.seed), _width(data)
    rows = random.permutation(len(data.train))[
        : max(int(math.sqrt(WORK_PER_SECOND * options.budget / width)), 2000)
    ]
    if len(rows) < len(data.train):
        progress.note(f"The folds use {len(rows):,} of the rows; a larger --budget uses more")
    axes = _axes(data, len(rows) * (folds - 1) // folds) | {
        name: list(dict.fromkeys(getattr(each, name) for each in asked))
        for name in ("k", "metric", "scaling", "vote")
        if name in given
    }
    if asked[0].standardize and "scaling" not in given:
        axes["scaling"] = ["standardized"]
    sample = replace(
        data.with_queries(slice(0)),
        train=data.train[rows],
        train_labels=np.asarray(data.train_labels)[rows],
        train_ids=None,
        train_attributes={},
        truth=None,
    )
    shared = {
        name: getattr(options, name)
        for name in ("seed", "threads", "again", "memory_limit", "scheduler")
    }
    grid = {
        "dataset": sample,
        "algos": BRUTE_FORCE,
        "folds": folds,
        "ties": "lowest-label",
        "out": out,
        "drop_invalid": True,
    }
    results, _ = benchmark(RunOptions.for_each_scenario(grid | shared | axes), command, progress)
    scored = [  # the folder may hold those of an earlier command too
        row
        for row in results.rows
        if row.k in axes["k"]
        and row.metric in (metric_named(name).name for name in axes["metric"])
        and row.vote in (None, *axes["vote"])
        and ("standardized" if row.standardized else "raw") in axes["scaling"]
    ]
    if not any(row.status == "ok" for row in scored):
        raise InputError(f"no model could be scored: {scored[0].reason}")
    best, *others = ranked_models(scored, options.objective)
    score, baseline, p_value = confirmation(options.objective, *_held_out(data, best, options))
    selected = Selected(
        choice=best if score.value > baseline and p_value < SIGNIFICANT else None,
        best=best,
        runners_up=others[:5],
        objective=options.objective,
        confirmed_score=score.value,
        interval=(score.low, score.high),
        baseline_score=baseline,
        p_value=p_value,
        queries=len(data.test),
        python=pipeline_snippet(options, data, registry, best),
        path=out / CHOICE_FILE,
        folder=out,
    )
    selected.write()
    return selected


def _require_suitable(data: Dataset, objective: str) -> None:
    if data.task != ("regression" if objective == "r2" else "classification"):
        has = {
            None: "no labels; see --label",
            "regression": "a numeric target; use r2",
            "classification": "classes; use accuracy",
        }
        raise InputError(f"--objective {objective}: {data.name} has {has[data.task]}")
    if len(data.test) < LEAST_QUERIES:
        raise InputError(
            f"confirming a choice needs {LEAST_QUERIES} queries, "
            f"and {data.name} has {len(data.test)}"
        )


def _width(data: Dataset) -> float:
    return float(
        data.train.nnz / len(data.train) + 100
        if data.vector_type == "sparse"
        else data.train.shape[1] + 30
    )


def _axes(data: Dataset, rows: int) -> dict[str, list[Any]]:
    dense = data.vector_type not in ("bits", "sparse")
    others = (
        name
        for name in ("euclidean", "manhattan", "cosine")
        if not data.unsuited_to(metric_named(name))
    )
    metrics = [*others] if data.train.shape[1] > 1 else []
    return {
        "k": [k for k in KS if k <= max(rows // 2, 1)],
        "metric": metrics or [data.metric],
        "scaling": ["raw", "standardized"][: 1 + dense],
        "vote": ["uniform", "distance"],
    }


def _held_out(data: Dataset, model: Model, options: TuneOptions) -> tuple[Any, Any, Any]:
    """Their labels, the model's votes, and the baseline's."""
    own = RunOptions(metric=model.metric, standardize=model.standardized, drop_invalid=True)
    [fitted] = load_lazily(replace(data.read(), truth=None), own)
    fitted, metric = fitted.read(), metric_named(model.metric)
    truth = find_truth(fitted.train, fitted.test, metric, model.k, threads=options.threads).ids
    [reference] = references_for(fitted, metric, truth, [model.k], "lowest-label", options.threads)
    assert reference.distances is not None
    votes = reference.mark(truth, reference.distances, "lowest-label", weights=model.vote).votes
    return reference.labels, votes, reference.baseline()
