"""`annbench.tune`."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from annbench.api.commands import call_text, chosen, folds_of, out_folder, reported
from annbench.api.load import with_arrays
from annbench.api.models import select_model
from annbench.api.snippet import snippet, spec_of
from annbench.api.specs import with_origins
from annbench.datasets import Dataset, Source
from annbench.errors import InputError
from annbench.options import MODEL_OBJECTIVES, TuneOptions
from annbench.plugin.grids import is_exact
from annbench.plugin.registry import Choice, Registered
from annbench.reporting.ranking import points_of
from annbench.results import Job, Run, ScenarioResults, describe_run
from annbench.results.writing import continued
from annbench.running.executors import Placed, executor_for
from annbench.running.meters import watching_compiler
from annbench.running.progress import Progress
from annbench.running.runner import Runner
from annbench.tuning.deadline import Deadline
from annbench.tuning.goal import Goal
from annbench.tuning.models import Selected
from annbench.tuning.outcome import (
    CHOICE_FILE,
    Dropped,
    Finalist,
    Tuning,
    finalist_from,
    require_writable,
)
from annbench.tuning.pilot import Candidate, piloted
from annbench.tuning.printing import verdict
from annbench.tuning.racing import Race, concluded, is_decided
from annbench.tuning.trials import Exam
from annbench.workloads import Scenario, describe_scenario
from annbench.workloads.filtered import matching_rows

LEAST_QUERIES = 20
USEFUL_QUERIES = 400, 20_000
TRUTH_WORK_PER_SECOND = 1e10
"""Rows x dimensions x queries per second of budget, so that the truth takes a small part of it."""
ENDING_SECONDS = 2.0
"""To end the last worker and write the report."""
EXACT_BONUS = 1.05
"""Timings do not resolve less than this, and exact search wins a tie."""


def tune(
    dataset: Source,
    algos: Choice | Iterable[Choice] = "all",
    *,
    progress: bool = True,
    **options: Any,
) -> Any:
    """Find the fastest setting that meets a target, as `annbench tune` does.

    The result's `choice` is None if nothing meets it. The target is `recall`, by default 0.95, or
    `accuracy`; `budget` is in seconds of wall time. `annbench.options.TuneOptions` lists the
    options, and the data is given as to `annbench.run`. With `objective="accuracy"`,
    `"balanced-accuracy"` or `"r2"`, it chooses k, the metric, the scaling and the vote instead.
    """
    started = time.monotonic()
    command = call_text("tune", {"dataset": dataset, "algos": algos, **options})
    values = with_arrays(dataset, {"algos": algos, **options})
    return tune_with(values, command, Progress(progress), started)


def tune_with(
    values: Mapping[str, Any], command: str, progress: Progress, started: float
) -> Tuning | Selected:
    first, *others = TuneOptions.for_each_scenario(values)
    if first.objective in MODEL_OBJECTIVES:
        return select_model([first, *others], set(values), command, progress)
    if others:
        raise InputError("tuning for speed takes one value of each option; `run` compares several")
    return find_choice(first, command, progress, started)


def find_choice(options: TuneOptions, command: str, progress: Progress, started: float) -> Tuning:
    """Tune, and write choice.json and a run folder. `started` is on the monotonic clock."""
    goal = Goal.of(options)
    ending = min(ENDING_SECONDS, goal.budget / 10)
    deadline = Deadline(started + goal.budget - ending - time.monotonic())
    # A third party's import or planning may hang, and must not take the budget with it.
    patience = max(goal.budget / 5, 2)
    registry, selection, given = chosen(options, patience, progress)
    with executor_for(options, selection.algorithms, progress, alike=True) as executor:
        [data] = folds_of(options, registry, options.k)
        placed = executor.place([_with_shuffled_queries(data, goal, options.seed)])
        [data] = placed.folds
        asked = {name: value for name, value in asdict(goal).items() if name != "budget"}
        scenario = describe_scenario([data.with_queries(slice(len(data.test) // 2))], options)
        scenario = scenario.asking(options.k, asked | {"params": repr(given)}, options.clients)
        scenario = with_origins(scenario, options, data, registry)
        run, out = describe_run(options, [scenario], command), out_folder(options.out, data.name)
        require_writable(out / CHOICE_FILE)
        with reported(_run_folder(out, run), run, options.again, progress) as writer:
            runner = Runner(
                options, selection, given, executor, writer, progress, patience, deadline.excuse
            )
            with watching_compiler(deadline.excuse):
                jobs, dropped = _race(runner, placed, scenario, goal, deadline)
            [results] = [
                s for s in writer.write_results().scenarios if s.scenario.key == scenario.key
            ]
            entries = {entry.name: entry for entry in selection.algorithms}
            choice = next(iter(finalists := _finalists(jobs, results, entries)), None)
            spec = None
            python = ""
            if choice:
                entry = entries[choice.algorithm]
                spec = spec_of(options, data, registry, entry, choice)
                python = snippet(options, data, entry, choice, spec, out / CHOICE_FILE)
            tuning = Tuning(
                spec=spec,
                choice=choice,
                runners_up=finalists[1:],
                dropped=dropped,
                python=python,
                goal=goal,
                dataset=data.name,
                k=options.k,
                threads=options.threads,
                seed=options.seed,
                seconds=0,
                compiling_seconds=deadline.excused_seconds,
                path=out / CHOICE_FILE,
                folder=writer.path,
            )
            writer.save_scenario(replace(scenario, verdict=list(verdict(tuning))))
    tuning = replace(tuning, seconds=time.monotonic() - started)
    tuning.write()
    return tuning


def _with_shuffled_queries(data: Dataset, goal: Goal, seed: int) -> Dataset:
    """As many as the budget can find the truth for. A file's order may follow its classes."""
    if goal.score == "accuracy" and data.task != "classification":
        raise InputError(
            f"{data.name} has no {'classes' if data.task else 'labels'}, "
            "so it has no accuracy; use --recall"
        )
    if data.filter:
        data = data.with_queries(np.flatnonzero(matching_rows(data)))
    if len(data.test) < LEAST_QUERIES:
        raise InputError(
            f"tuning needs at least {LEAST_QUERIES} queries, and {data.name} has {len(data.test)}"
        )
    affordable = (
        TRUTH_WORK_PER_SECOND
        * goal.budget
        / (data.train.nnz if data.vector_type == "sparse" else np.prod(data.train.shape))
    )
    count = min(int(np.clip(affordable, *USEFUL_QUERIES)), len(data.test)) // 2 * 2
    return data.with_queries(np.random.default_rng(seed).permutation(len(data.test))[:count])


def _run_folder(out: Path, run: Run) -> Path:
    """`out` itself, unless it holds other things."""
    try:
        continued(out, run)
    except InputError:
        return out / f"tuning-{run.scenarios[0].key}-seed{run.seed}-threads{run.threads}"
    return out


def _race(
    runner: Runner, data: Placed, scenario: Scenario, goal: Goal, deadline: Deadline
) -> tuple[list[Job], list[Dropped]]:
    """The jobs that met the target, and why the others did not."""
    for note in scenario.notes:
        runner.progress.note(note)
    one_metric = goal.score == "recall" or runner.options.metric is not None
    planned, unplanned = runner.plan(data, scenario, one_metric)
    runner.compile(planned, data)
    jobs, candidates, exams, builds = [], [], {}, Counter[str]()
    for each in planned:
        if each.job.learns_metric and goal.score == "recall":
            outcome = {"why": "skipped", "reason": "it ranks by a distance of its own"}
            jobs.append(concluded(each.job, outcome, "", runner.store))
            continue
        candidates.append(Candidate(each, builds[each.entry.name]))
        builds[each.entry.name] += 1
        if (metric := each.job.metric) not in exams:
            [reference] = runner.references(data.folds[0], metric, [scenario.k])
            runner.writer.save_reference(each.job, 0, reference.of_queries(slice(scenario.queries)))
            exams[metric] = Exam(
                goal, reference, scenario.queries, runner.options.ties, False, runner.options.vote
            )
    decided = [each for each in candidates if is_decided(each.planned.job)]
    if len(candidates) > 1 and (undecided := [each for each in candidates if each not in decided]):
        candidates = decided + piloted(runner, undecided, data.folds[0], goal, deadline)
    (race := Race(runner, scenario, exams, deadline, candidates)).run(data)
    dropped = [
        Dropped(
            job.algorithm,
            {**job.build_params},
            why,
            job.tuned["reason"],
            job.tuned.get("best_score"),
        )
        for job in (*race.ended, *jobs)
        if (why := job.tuned.get("why"))
    ]
    dropped += [
        Dropped(
            each.job.algorithm, {}, "skipped" if each.status == "skipped" else "failed", each.reason
        )
        for each in unplanned
    ]
    return [job for job in race.ended if "params" in job.tuned], dropped


def _finalists(
    jobs: Sequence[Job], results: ScenarioResults, entries: Mapping[str, Registered]
) -> list[Finalist]:
    """The best first."""
    ranked = []
    for job in jobs:
        setting = job.algorithm, job.metric, job.build_params, job.tuned["params"]
        exact = is_exact(entries[job.algorithm].algorithm, job.tuned["params"])
        ranked += [
            (job.tuned["cost"] / (EXACT_BONUS if exact else 1), finalist_from(job, point, exact))
            for point in points_of(results)
            if ((row := point.row).algorithm, row.metric, row.build_params, row.query_params)
            == setting
        ]
    return [finalist for _, finalist in sorted(ranked, key=lambda entry: entry[0])]
