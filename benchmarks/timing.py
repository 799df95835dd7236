"""Time every command and API call, with peak memory: `python benchmarks/timing.py [PART...]`.

Each is a process of its own, timed from outside, so start-up counts. Its first use has an empty
cache. Only the budgets and the commands without data compile: the others keep the kernels.
Exit status 1 means a missed budget.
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
SEARCH_SAVED = "index = annbench.load_index('saved'); index.search(index.train.vectors[:1])"
QUICK = "--algos kmeans-tree --dataset '{data}' --max-recall 0.95 --queries 1000"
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
    Case("`run`, all built-ins, digits", f"run --algos {BUILT_INS} --dataset digits", (25, 15)),
    Case("`run`, all built-ins, MNIST", f"run --algos {BUILT_INS} --dataset mnist", (75, 60)),
    Case("`load_index`, `search`, MNIST", f"import annbench; {SEARCH_SAVED}", (4, None)),
]
COMMANDS = [
    Case("`--help`", "--help"),
    Case("`list`", "list"),
    Case("`new-plugin`", "new-plugin {use}"),
    Case("`check kmeans-tree`", "check kmeans-tree"),
]
ON_DATA = [
    Case(
        "`run`",
        f"run --algos {SEARCHES} --dataset '{{data}}' --max-recall 0.99 --queries 1000 --out "
        f"{{use}}",
    ),
    Case("`report`", "report {use}"),
    Case("`compare`", "compare first later", statuses=(0, 1)),
    Case("`tune`", f"tune --algos {SEARCHES} --dataset '{{data}}'", statuses=(0, 1)),
    Case("`run --filter`", f"run {QUICK} --filter label"),
    Case("`run --updates`", f"run {QUICK} --updates sliding"),
    Case("`run --clients`", f"run {QUICK} --clients 2"),
    Case(
        "`tune --objective accuracy`",
        "tune --dataset '{data}' --objective accuracy --budget 10",
        statuses=(0, 1),
    ),
    Case("`annbench.load`", LOAD),
    Case(
        "`build`, `search`, `save`",
        f"{LOAD}; index = annbench.build('kmeans-tree', data.train); index.search(data.test); "
        "index.save('saved')",
    ),
    Case("`load_index`, `search`", f"import annbench; {SEARCH_SAVED}"),
    Case(
        "`load_index`, `add`, `remove`",
        f"import annbench; {SEARCH_SAVED}; index.remove(index.add(index.train.vectors[:1000] + 0))",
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
        if data:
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
    if set(parts) - {"budgets", "commands"}:
        for case in ON_DATA[:1] + ON_DATA[4:6]:  # these compile the kernels
            with tempfile.TemporaryDirectory() as folder:
                watch(case.command("digits", "first"), os.environ, folder=folder)
    print("| What | First use | Later | Largest process |\n|---|--:|--:|--:|")
    holds = True
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            cases = {"budgets": BUDGETS, "commands": COMMANDS}.get(part, ON_DATA)
            data = part if cases is ON_DATA else None
            if part == "budgets":
                annbench.build("kmeans-tree", annbench.load("mnist").train).save(
                    Path(folder, "saved")
                )
            if part == "mnist-x10":
                data = ten_times_mnist(Path(folder, "mnist-x10.hdf5"))
            for case in cases:
                holds &= measure(case, part, data, folder)
    sys.exit(not holds)


if __name__ == "__main__":
    main()
