"""What the harness itself costs: per timed query, per job, and as a share of a large run.

    python benchmarks/overhead.py                                     # the first two
    python benchmarks/overhead.py --large sklearn,hnswlib,faiss-hnsw  # the share, with these

This file is also the do-nothing plugin that it measures. Exit status 1 means a missed budget.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import annbench

JOBS = 11


class DoNothing(annbench.Algorithm):
    name = "do-nothing"

    def __init__(self, train, copy=0):
        self._ids = np.tile(np.arange(10), (10_000, 1))
        self._one = self._ids[:1]

    def search(self, queries, k):
        return self._one if len(queries) == 1 else self._ids[: len(queries)]


@annbench.hookimpl
def annbench_algorithms():
    return [DoNothing]


def seconds_to_run(out, *options):
    start = time.perf_counter()
    command = [sys.executable, "-m", "annbench", "run", "--out", out, *options]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def do_nothing_costs(scratch):
    """The whole latency of a search that does nothing bounds what the harness adds to one."""
    from annbench.results import read_results

    options = ["--dataset", "mnist", "--plugin", __file__, "--algos", DoNothing.name]
    copies = ",".join(map(str, range(JOBS)))
    seconds_to_run(scratch, *options, "--param", f"do-nothing.copy={copies}")
    latency = np.median([row.latency_p50_ms for row in read_results(scratch).rows])
    # From one job's stored answer to the next lies everything that a job costs.
    stored = sorted(path.stat().st_mtime for path in scratch.glob("jobs/*/*.h5"))
    return [
        ("microseconds per timed query", 1000 * latency, 1),
        ("seconds per job", np.mean(np.diff(stored)), 1),
    ]


def share_of_large_run(scratch, algos, dataset):
    """All that is not a timed build or search counts as the harness's, warm-ups included."""
    from annbench.results.folder import Folder

    total = seconds_to_run(scratch, "--dataset", dataset, "--algos", algos)
    folder, inside = Folder(scratch), 0.0
    for path in folder.job_paths():
        job, _ = folder.read_job(path)
        if answers := [a for params in job.sweep if (a := folder.read_answer(job, params, 0, 0))]:
            inside += answers[0].build_seconds
        for answer in answers:
            times = answer.pass_seconds, answer.ignored_seconds, answer.latency_seconds
            inside += sum(map(np.sum, times))
    print(f"{algos} on {dataset}: {total:.1f} s, of which {inside:.1f} s building and searching")
    return [("percent of the run", 100 * (total - inside) / total, 5)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--large", metavar="ALGOS", help="measure the share of a run of these")
    parser.add_argument("--dataset", default="mnist", help="the data of the large run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.large:
            figures = share_of_large_run(Path(scratch), arguments.large, arguments.dataset)
        else:
            figures = do_nothing_costs(Path(scratch))
    for name, value, budget in figures:
        print(f"{name}: {value:.2f} (budget {budget})")
    sys.exit(any(value >= budget for _, value, budget in figures))


if __name__ == "__main__":
    main()
