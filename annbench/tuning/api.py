"""`annbench.tune`, and the steps that it shares with the command line."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from annbench import grids
from annbench.api import BaseRequest, named_sets, out_folder
from annbench.datasets import Dataset, Source, load
from annbench.errors import InputError
from annbench.loader import source_and_options
from annbench.registry import Choice, Registered, Selection
from annbench.running.bench import Bench
from annbench.running.meters import watching_compiler
from annbench.running.options import Conditions, parse_size
from annbench.running.plan import Given, NoPlan
from annbench.running.progress import Progress
from annbench.scoring import Ties
from annbench.tuning.contest import Contest
from annbench.tuning.deadline import Clock, Deadline
from annbench.tuning.goal import Goal, Objective, checked_goal
from annbench.tuning.outcome import CHOICE_FILE, Dropped, Tuning, require_writable
from annbench.tuning.probes import Candidate, probe_all
from annbench.tuning.snippet import loading_lines, snippet

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

LEAST_QUERIES = 20
USEFUL_QUERIES = 400, 20_000
TRUTH_WORK_PER_SECOND = 1e10
"""Rows x dimensions x queries per second of budget, so that the truth takes a small part of it."""
ENDING_SECONDS = 0.4
"""To end the last worker, write and exit."""


def tune(
    dataset: Source,
    algos: Choice | Iterable[Choice] = "all",
    *,
    recall: float | None = None,
    accuracy: float | None = None,
    budget: float = 60,
    objective: Objective = "throughput",
    max_build_seconds: float | None = None,
    max_index_size: int | str | None = None,
    queries: int | ArrayLike | None = None,
    labels: ArrayLike | None = None,
    query_labels: ArrayLike | None = None,
    k: int = 10,
    threads: int = 1,
    params: Mapping[str, Any] | str | Iterable[str] = (),
    ties: Ties = "nearest",
    plugins: str | Path | Iterable[str | Path] = (),
    memory_limit: int | str | None = None,
    out: str | Path | None = None,
    progress: bool = True,
    **data_options: Any,
) -> Tuning:
    """Find the fastest setting that meets a target, as `annbench tune` does.

    The result's `choice` is None if nothing meets it. The target is `recall`, by default 0.95, or
    `accuracy`; `budget` is in seconds of wall time. The rest is as for `annbench.run`.
    """
    started = time.monotonic()
    goal = checked_goal(recall, accuracy, objective, budget, max_build_seconds, max_index_size)
    source, data = source_and_options(
        dataset, queries, labels, query_labels, data_options, tune.__annotations__
    )
    request = Request(
        dataset=source,
        data=data,
        algos=algos,
        params=grids.parse_params(params),
        plugins=plugins,
        conditions=Conditions(k, threads, data.seed, ties, memory_limit=parse_size(memory_limit)),
        goal=goal,
        out=out,
        started=started,
    )
    return find_choice(request, Progress(progress))


@dataclass(frozen=True, kw_only=True)
class Request(BaseRequest):
    goal: Goal
    started: float
    """When the budget began, on the monotonic clock."""


def find_choice(request: Request, progress: Progress) -> Tuning:
    """Tune, and write choice.json."""
    goal = request.goal
    if request.data.folds:
        raise InputError("tuning splits the queries itself, and takes no --folds")
    deadline = Deadline(request.started + goal.budget - ENDING_SECONDS, Clock())
    # A third party's import or planning may hang, and must not take the budget with it.
    conditions = replace(request.conditions, timeout=max(goal.budget / 5, 2))
    registry, selection, given = replace(request, conditions=conditions).chosen(progress)
    (data,) = load(request.dataset, request.data, named_sets(registry, progress))
    data.require_rows(conditions.k)
    data = _with_shuffled_queries(data, goal, conditions.seed)
    path = out_folder(request.out, data.name) / CHOICE_FILE
    one_metric = goal.score == "recall" or request.data.metric is not None
    with Bench([data], conditions, one_metric) as bench, watching_compiler(deadline.clock.stop_for):
        data = bench.folds[0]
        require_writable(path)
        for note in data.notes:
            progress.note(note)
        candidates, unplanned = _candidates(bench, selection, given, goal, deadline)
        if len(candidates) > 1 and not deadline.passed():
            probe_all(candidates, bench, goal, deadline, progress)
        contest = Contest(bench, goal, deadline, progress)
        contest.run(candidates)
    choice, python = next(iter(contest.finalists), None), ""
    if choice:
        entry = next(each for each in selection.algorithms if each.name == choice.algorithm)
        loading = loading_lines(request.dataset, request.data, data, registry)
        skips = isinstance(request.dataset, str | os.PathLike) and bool(
            request.data.drop_invalid or request.data.train_size
        )
        python = snippet(loading, entry, choice, conditions, data.train_labels is not None, skips)
    tuning = Tuning(
        choice=choice,
        runners_up=contest.finalists[1:],
        dropped=[*contest.dropped, *unplanned],
        python=python,
        goal=goal,
        dataset=data.name,
        k=conditions.k,
        threads=conditions.threads,
        seed=conditions.seed,
        seconds=time.monotonic() - request.started,
        compiling_seconds=deadline.clock.stopped_seconds,
        path=path,
    )
    tuning.write()
    return tuning


def _with_shuffled_queries(data: Dataset, goal: Goal, seed: int) -> Dataset:
    """As many as the budget can find the truth for. A file's order may follow its classes."""
    if goal.score == "accuracy" and data.test_labels is None:
        raise InputError(f"{data.name} has no labels, so it has no accuracy; use --recall")
    if len(data.test) < LEAST_QUERIES:
        raise InputError(
            f"tuning needs at least {LEAST_QUERIES} queries, and {data.name} has {len(data.test)}"
        )
    count = int(np.clip(TRUTH_WORK_PER_SECOND * goal.budget / data.train.size, *USEFUL_QUERIES))
    return data.with_queries(np.random.default_rng(seed).permutation(len(data.test))[:count])


def _candidates(
    bench: Bench, selection: Selection, given: Mapping[str, Given], goal: Goal, deadline: Deadline
) -> tuple[list[Candidate], list[Dropped]]:
    candidates: list[Candidate] = []
    dropped = [Dropped(fault.name, {}, "failed", str(fault)) for fault in selection.faults]

    def add(entry: Registered, values: Given) -> Dropped | None:
        if entry.algorithm.learns_metric and goal.score == "recall":
            return Dropped(entry.name, {}, "skipped", "it ranks by a distance of its own")
        if deadline.passed():
            return Dropped(entry.name, {}, "no time", "the budget ended first")
        plans = bench.plan(entry, values)
        if isinstance(plans, NoPlan):
            skipped = plans.status == "skipped"
            return Dropped(entry.name, {}, "skipped" if skipped else "failed", plans.reason)
        candidates.extend(Candidate(entry, values, plan, n) for n, plan in enumerate(plans))
        return None

    outcomes = [add(entry, given.get(entry.name, ({}, {}))) for entry in selection.algorithms]
    return candidates, [*dropped, *filter(None, outcomes)]
