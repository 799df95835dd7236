"""Check `annbench tune` on the real sets: its budget, its choice and its margin.

    python benchmarks/tuning.py choices SETS SWEEPS OUT
    python benchmarks/tuning.py seeds SETS OUT

`choices` tunes each set, and holds the choice against the best setting in SWEEPS, which has a run
folder named for each. Both are timed again, in turns, on the sweep's queries. `seeds` tunes one set
with 20 seeds. What OUT already holds is reused; delete it to start over. Exits with 1 on a miss.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median
from timeit import timeit
from typing import Any

from threadpoolctl import threadpool_limits

import annbench
from annbench.datasets import metric_named
from annbench.reporting.ranking import Point, fastest_at, points_of
from annbench.reporting.words import params_text
from annbench.results import read_results
from annbench.scoring import find_truth, references_for, true_distances

REAL_SETS, SIFT_ROWS = ("mnist", "fashion", "wordnet", "sift"), 300_000
RECALL = 0.95
LEAST_SHARE, MOST_OVERRUN = 0.9, 1.1
SEEDS, LEAST_HELD = 20, 19
TURNS = 7


def tuned(data: Path, out: Path, *options: object) -> dict[str, Any]:
    """choice.json, with the command's wall time as seen from outside."""
    clock = out / "wall-seconds.txt"
    if not clock.exists():
        words = ("--dataset", data, "--recall", RECALL, "--out", out, *options)
        started = time.perf_counter()
        command = [sys.executable, "-m", "annbench", "tune", *map(str, words)]
        if subprocess.run(command, stdout=sys.stderr).returncode not in (0, 1):
            sys.exit(f"tuning {data} failed")
        clock.write_text(f"{time.perf_counter() - started:.2f}")
    return json.loads((out / "choice.json").read_text()) | {"wall": float(clock.read_text())}


def in_turns(data: Path, best: Point, settings: Sequence[dict[str, Any]]) -> list[float]:
    """Each setting's queries per second, under the conditions of the sweep that found `best`."""
    scenario, searches = best.results.scenario, []
    fold = annbench.load(data, train_size=scenario.rows, queries=scenario.queries)
    with threadpool_limits(1):
        for each in settings:
            index = annbench.build(
                each["algorithm"], fold.train, metric=fold.metric, threads=1, **each["build_params"]
            )
            searches.append(partial(index.search, fold.test, scenario.k, **each["query_params"]))
        turns = [[timeit(search, number=1) for search in searches] for _ in range(TURNS)]
    return [scenario.queries / median(seconds) for seconds in zip(*turns, strict=True)]


def recall_of(ids: annbench.Ids, data: annbench.Dataset) -> float:
    metric = metric_named(data.metric)
    truth = find_truth(data.train, data.test, metric, ids.shape[1]).ids
    distances = true_distances(data.train, data.test, ids, metric)
    [reference] = references_for(data, metric, truth, [ids.shape[1]], "nearest", 1)
    marks = reference.mark(ids, distances, "nearest")
    return float(marks.hits.mean() / ids.shape[1])


def described(setting: dict[str, Any]) -> str:
    params = params_text(setting["build_params"], setting["query_params"])
    return f"`{setting['algorithm']}` {params}"


def choices(arguments: argparse.Namespace) -> bool:
    print(
        "| Set | Wall time | Choice | Recall | Queries/s | Best of the sweep | Queries/s | Share |"
    )
    print("|---|--:|---|--:|--:|---|--:|--:|")
    holds, notes = True, []
    for name in arguments.sets:
        data, sweep = arguments.data / f"{name}.hdf5", arguments.sweeps / name
        rows = ("--train-size", SIFT_ROWS) if name == "sift" else ()
        choice = tuned(data, arguments.out / name, "--budget", arguments.budget, *rows)
        budget = choice["goal"]["budget"]
        points = points_of(read_results(sweep)) if (sweep / "run.json").exists() else []
        points = [
            point
            for point in points
            if point.row.metric == point.results.scenario.metric and point.build_seconds <= budget
        ]
        if not (choice["algorithm"] and (best := fastest_at(points, RECALL))):
            holds = False
            lacking = "sweep" if choice["algorithm"] else "choice"
            notes.append(f"- {name}: took {choice['wall']:.1f} s; there is no {lacking}.")
            continue
        rival = {
            key: getattr(best.row, key) for key in ("algorithm", "build_params", "query_params")
        }
        ours, theirs = in_turns(data, best, [choice, rival])
        holds &= ours >= LEAST_SHARE * theirs and choice["wall"] <= MOST_OVERRUN * budget
        print(
            f"| {name} | {choice['wall']:.1f} s | {described(choice)} "
            f"| {choice['confirmed_recall']:.4f} | {ours:,.0f} "
            f"| {described(rival)}, at {best.recall:.4f} | {theirs:,.0f} | {ours / theirs:.0%} |",
            flush=True,
        )
        notes.append(f"- Swept on {name}: {', '.join(sorted({p.algorithm for p in points}))}.")
    print("", *notes, sep="\n")
    return holds


def seeds(arguments: argparse.Namespace) -> bool:
    """Each seed holds out other queries and builds another index.

    A second try counts as a miss. The printed code is then run on queries that tuning never had.
    """
    name = arguments.set
    whole = annbench.load(arguments.data / f"{name}.hdf5", train_size=arguments.rows)
    confirmed, unseen = [], []
    for seed in range(SEEDS):
        out = arguments.out / f"{name}-seed-{seed}"
        if not (record := out / "recalls.json").exists():
            options = {"seed": seed, "metric": whole.metric, "queries": arguments.queries}
            tuning = annbench.tune(
                whole.train, arguments.algos, budget=arguments.budget, out=out, **options
            )
            first_try = tuning.choice and not tuning.choice.second_try
            recalls = [tuning.choice.confirmed_recall if tuning.choice and first_try else 0, 0]
            if tuning.choice:
                train = annbench.load(whole.train, **options).train
                names: dict[str, Any] = {"vectors": train, "queries": whole.test}
                exec(tuning.python, names)
                unseen_data = annbench.Dataset(name, train, whole.test, whole.metric)
                recalls[1] = recall_of(names["ids"], unseen_data)
            record.write_text(json.dumps(recalls))
        on_fresh, on_unseen = json.loads(record.read_text())
        confirmed.append(on_fresh)
        unseen.append(on_unseen)
    held = []
    for title, recalls in (("confirming", confirmed), ("set's own", unseen)):
        held.append(sum(recall >= RECALL for recall in recalls))
        span = f"{min(recalls):.4f} to {max(recalls):.4f}"
        print(f"On the {title} queries: held {held[-1]} of {SEEDS} times; recall {span}")
    return min(held) >= LEAST_HELD


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(required=True)
    for part, folders in ((choices, ("data", "sweeps", "out")), (seeds, ("data", "out"))):
        own = parts.add_parser(part.__name__)
        own.set_defaults(part=part)
        for folder in folders:
            own.add_argument(folder, type=Path)
        own.add_argument("--budget", type=float, default=60)
        if part is choices:
            own.add_argument("--sets", nargs="+", choices=REAL_SETS, default=REAL_SETS)
        else:
            own.add_argument("--set", choices=REAL_SETS, default="mnist")
            own.add_argument("--algos", default="all")
            own.add_argument("--rows", type=int, help="use only this many")
            own.add_argument("--queries", type=int, default=2000, help="to hold out of them")
    arguments = parser.parse_args()
    sys.exit(not arguments.part(arguments))


if __name__ == "__main__":
    main()
