"""Kill runs at random moments, resume each, and compare with a run that was left alone.

    python benchmarks/kills.py [--runs 20] [--algos kmeans-tree,brute-force] [--seed 0]

Exit status 1 means that some resumed run has other settings, ids or scores.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from annbench.results import read_results
from annbench.results.folder import Folder


def start(out, algos):
    options = ["--dataset", "digits", "--algos", algos, "--out", out]
    return subprocess.Popen(
        [sys.executable, "-m", "annbench", "run", *options],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def finish(out, algos):
    """Every setting's ids and scores, once the run has ended."""
    if status := start(out, algos).wait():
        sys.exit(f"the run in {out} ended with status {status}")
    folder = Folder(out)
    jobs = [folder.read_job(path)[0] for path in folder.job_paths()]
    ids = {
        folder.answer_path(job, params, 0, 0).relative_to(out): answer and answer.ids.tobytes()
        for job in jobs
        for params in job.sweep
        for answer in [folder.read_answer(job, params, 0, 0)]
    }
    rows = read_results(out).rows
    return ids, [(r.algorithm, r.build_params, r.query_params, r.recall, r.accuracy) for r in rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--algos", default="kmeans-tree,brute-force")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    moments, differing = random.Random(arguments.seed), 0
    with tempfile.TemporaryDirectory() as scratch:
        began = time.perf_counter()
        expected = finish(Path(scratch, "undisturbed"), arguments.algos)
        duration = time.perf_counter() - began
        for number in range(arguments.runs):
            out = Path(scratch, str(number))
            process = start(out, arguments.algos)
            time.sleep(moment := moments.uniform(0, duration))
            process.kill()
            state = "killed" if process.wait() else "already over"
            stored = f"{len(list(out.glob('jobs/*/*.h5')))} of {len(expected[0])} settings stored"
            same = finish(out, arguments.algos) == expected
            differing += not same
            print(f"{state} at {moment:.2f} s, {stored}: {'same' if same else 'DIFFERENT'}")
    sys.exit(differing > 0)


if __name__ == "__main__":
    main()
