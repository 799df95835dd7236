"""Time every command and API call, with peak memory: `python benchmarks/timing.py [PART...]`.

Each is a process of its own, timed from outside, so start-up counts. Its first use has an empty
cache; on the larger inputs the kernels are kept, since compiling does not depend on the data.
Exit status 1 means a missed budget. The budgets need the extra `peers`.
"""

import argparse
import os
import shlex
import sys
import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from make_sets import write_set
from usage import watch

import annbench
from annbench._util.cache import CACHE_VARIABLE, cache_folder

PARTS = ("budgets", "commands", "digits", "mnist", "mnist-x10")
BUILT_INS = "core,brute-force,graph"
SEARCHES = "brute-force,kmeans-tree,graph"
HNSWLIB = (
    "--algos hnswlib,sklearn --param hnswlib.M=16 --param hnswlib.ef_construction=200 "
    "--param hnswlib.ef=10,20,40,80"
)
LOAD = "import annbench; data = annbench.load('{data}')"
MOST_BYTES = 2e9


@dataclass(frozen=True)
class Case:
    title: str
    words: str
    """The arguments of `annbench`, or Python. `{use}` is `first` or `later`."""
    budgets: tuple[float | None, float | None] = (None, None)
    statuses: tuple[int, ...] = (0,)

    def command(self, data, use):
        text = self.words.format(data=data, use=use)
        if text.startswith("import"):
            return [sys.executable, "-c", text]
        return [sys.executable, "-m", "annbench", *shlex.split(text)]


BUDGETS = [
    Case("`run`, all built-ins, digits", f"run --algos {BUILT_INS} --dataset digits", (None, 15)),
    Case("`run`, all built-ins, MNIST", f"run --algos {BUILT_INS} --dataset mnist", (180, 90)),
    Case("`run`, `hnswlib` and `sklearn`, MNIST", f"run {HNSWLIB} --dataset mnist", (120, 120)),
]
COMMANDS = [
    Case("`--help`", "--help"),
    Case("`list`", "list"),
    Case("`new-plugin`", "new-plugin {use}"),
    Case("`check kmeans-tree`", "check kmeans-tree"),
]
ON_DATA = [
    Case("`run`", f"run --algos {SEARCHES} --dataset '{{data}}' --max-recall 0.99 --out {{use}}"),
    Case("`report`", "report {use}"),
    Case("`compare`", "compare first later", statuses=(0, 1)),
    Case("`tune`", f"tune --algos {SEARCHES} --dataset '{{data}}'", statuses=(0, 1)),
    Case("`annbench.load`", LOAD),
    Case(
        "`annbench.build`, `search`",
        f"{LOAD}; annbench.build('kmeans-tree', data.train).search(data.test)",
    ),
    Case(
        "classifier `fit`, `predict`",
        f"{LOAD}; from annbench.estimators import NeighborsClassifier as Classifier; "
        "Classifier().fit(data.train, data.train_labels).predict(data.test)",
    ),
    Case("`annbench.run`", "import annbench; annbench.run('{data}', 'brute-force')"),
]


def ten_times_mnist(path):
    """Each image moved by ten small steps."""
    data = annbench.load("mnist")
    images = data.train.reshape(-1, 28, 28)
    steps = [*product((-1, 0, 1), repeat=2), (0, 2)]
    train = np.concatenate([np.roll(images, step, (1, 2)).reshape(-1, 784) for step in steps])
    labels = {"train_labels": np.tile(data.train_labels, 10), "test_labels": data.test_labels}
    write_set(path, "euclidean", {"train": train, "test": data.test, **labels})
    return path


def measure(case, part, data, folder):
    """Prints a line of the table, and returns whether it is within its budgets."""
    with tempfile.TemporaryDirectory() as cache:
        if part.startswith("mnist"):
            Path(cache, "kernels").symlink_to(cache_folder("kernels"))
        environment = os.environ | {CACHE_VARIABLE: cache}
        usages = [
            watch(case.command(data, use), environment, case.statuses, folder)
            for use in ("first", "later")
        ]
    peak = max(usage.largest for usage in usages)
    holds, cells = part != "budgets" or peak < MOST_BYTES, []
    for usage, budget in zip(usages, case.budgets, strict=True):
        cells.append(f"{usage.seconds:.1f} s" + (f" (aim {budget})" if budget else ""))
        holds &= not budget or usage.seconds <= budget
    title = f"{case.title}, {part}" if data else case.title
    print(f"| {title} | {' | '.join(cells)} | {peak / 1e6:,.0f} MB |", flush=True)
    return holds


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}")
    if any(part.startswith("mnist") for part in parts):
        with tempfile.TemporaryDirectory() as folder:  # compiles the kernels
            annbench.run("mnist", SEARCHES, train_size=8000, queries=99, out=folder, progress=False)
    print("| What | First use | Later | Largest process |\n|---|--:|--:|--:|")
    holds = True
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            cases = {"budgets": BUDGETS, "commands": COMMANDS}.get(part, ON_DATA)
            data = part if cases is ON_DATA else None
            if part == "mnist-x10":
                data = ten_times_mnist(Path(folder, "mnist-x10.hdf5"))
            for case in cases:
                holds &= measure(case, part, data, folder)
    sys.exit(not holds)


if __name__ == "__main__":
    main()
