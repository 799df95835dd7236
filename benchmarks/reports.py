"""Time scoring one answer, and writing a report of 2,000 settings: python benchmarks/reports.py"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from timeit import repeat

import numpy as np

from annbench.datasets import Dataset, metric_named
from annbench.options import Options
from annbench.results import Answer, Job, RunWriter, describe_run
from annbench.scoring import Reference, find_truth, references_for, true_distances
from annbench.scoring.audit import audit
from annbench.workloads import describe_scenario

ROWS, QUERIES, DIMENSIONS, K = 60_000, 1000, 128, 10
ALGORITHMS, SETTINGS = 40, 50


def write_run(path: Path, data: Dataset, reference: Reference) -> None:
    random = np.random.default_rng(0)
    answers = []
    for share in np.geomspace(0.5, 0.0005, SETTINGS):
        lost = random.random((QUERIES, K)) < share
        answers.append(
            (np.where(lost, -1, reference.truth), np.where(lost, np.inf, reference.distances))
        )
    scenario = describe_scenario([data], Options(k=K))
    with RunWriter(path, describe_run(Options(), [scenario], "made up")) as writer:
        for name in ["brute-force", *(f"algorithm-{n}" for n in range(1, ALGORITHMS))]:
            writer.save_reference(job := Job(scenario.key, name, "euclidean"), 0, reference)
            for effort, found in enumerate(answers):
                passes = random.uniform(0.5, 1, 5) * (1 + effort)
                latencies = random.uniform(1e-4, 1e-3, 1000)
                costs = {"index_bytes": 10**7, "peak_bytes": 10**8}
                writer.save(
                    job, Answer({"effort": effort}, 0, *found, 1, passes, latencies, **costs)
                )


def main() -> None:
    random = np.random.default_rng(0)
    vectors = random.random((ROWS + QUERIES, DIMENSIONS), dtype=np.float32)
    vectors.flags.writeable = False
    labels = np.split(random.integers(0, 10, ROWS + QUERIES), [ROWS])
    data = Dataset("random", *np.split(vectors, [ROWS]), "euclidean", *labels, tuple("0123456789"))
    metric = metric_named("euclidean")
    truth = find_truth(data.train, data.test, metric, K).ids
    [reference] = references_for(data, metric, truth, [K], "nearest", 1)
    for name, work in {
        "score one answer": lambda: reference.mark(
            truth, true_distances(data.train, data.test, truth, metric), "nearest"
        ),
        "audit the truth": partial(audit, data.train, data.test, truth, metric),
    }.items():
        print(f"{name}: {np.median(repeat(work, number=1, repeat=5)) * 1e3:.0f} ms")
    with tempfile.TemporaryDirectory() as folder:
        write_run(Path(folder), data, reference)
        for _ in range(2):
            start = time.perf_counter()
            command = [sys.executable, "-m", "annbench", "report", folder]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            print(f"report {ALGORITHMS * SETTINGS} settings: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
