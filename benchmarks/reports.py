"""Time scoring one answer, and writing a report of 500 settings: python benchmarks/reports.py"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from timeit import repeat

import numpy as np

from annbench.datasets import Dataset
from annbench.results import Answer, Job, RunWriter, describe_run
from annbench.scoring import Scorer
from annbench.scoring.audit import audit

ROWS, QUERIES, DIMENSIONS, K = 60_000, 10_000, 128, 10
ALGORITHMS, SETTINGS = 20, 25


def write_run(path: Path, data: Dataset, scorer: Scorer) -> None:
    random = np.random.default_rng(0)
    answers = []
    for share in np.geomspace(0.5, 0.0005, SETTINGS):
        ids = np.where(random.random((QUERIES, K)) < share, -1, scorer.truth.ids)
        answers.append((ids, scorer.mark(ids)))
    run = describe_run([data], k=K, threads=1, seed=0, ties="nearest", command="made up")
    with RunWriter(path, run) as writer:
        writer.save_reference("euclidean", 0, scorer)
        for name in ["brute-force", *(f"algorithm-{n}" for n in range(1, ALGORITHMS))]:
            job = Job(name, "euclidean", sweep=[{"effort": n} for n in range(SETTINGS)])
            for (params, _), (ids, marks) in zip(writer.start(job), answers, strict=True):
                passes = random.uniform(0.5, 1, 5) * (1 + params["effort"])
                latencies = random.uniform(1e-4, 1e-3, 1000)
                costs = {"index_bytes": 10**7, "peak_bytes": 10**8}
                writer.save(job, Answer(params, 0, ids, marks, 1, passes, latencies, **costs))


def main() -> None:
    random = np.random.default_rng(0)
    vectors = random.random((ROWS + QUERIES, DIMENSIONS), dtype=np.float32)
    vectors.flags.writeable = False
    labels = np.split(random.integers(0, 10, ROWS + QUERIES), [ROWS])
    data = Dataset("random", *np.split(vectors, [ROWS]), "euclidean", *labels, tuple("0123456789"))
    scorer = Scorer(data, "euclidean", K)
    for name, work in {
        "score one answer": partial(scorer.mark, scorer.truth.ids),
        "audit the truth": partial(audit, data.train, data.test, scorer.truth.ids, "euclidean"),
    }.items():
        print(f"{name}: {np.median(repeat(work, number=1, repeat=5)) * 1e3:.0f} ms")
    with tempfile.TemporaryDirectory() as folder:
        write_run(Path(folder), data, scorer)
        for _ in range(2):
            start = time.perf_counter()
            command = [sys.executable, "-m", "annbench", "report", folder]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            print(f"report {ALGORITHMS * SETTINGS} settings: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
