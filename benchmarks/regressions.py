"""Does `annbench compare` tell a change from noise? python benchmarks/regressions.py

One algorithm is run eleven times unchanged, then slowed by 30%, then losing 0.02 of its recall.
Exit status 1 means a false alarm or a missed fault.
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import annbench

FAULT = "REGRESSIONS_FAULT"


class Subject(annbench.Algorithm):
    name = "subject"
    query_grid = {"eps": (2.0, 1.0, 0.0)}

    def __init__(self, train):
        from scipy.spatial import KDTree

        self._tree, self._fault = KDTree(train.vectors), os.environ.get(FAULT)

    def search(self, queries, k, eps=0.0):
        start = time.perf_counter()
        ids = self._tree.query(queries, k, eps=eps)[1].reshape(len(queries), k)
        if self._fault == "slower":
            end = start + 1.3 * (time.perf_counter() - start)
            while time.perf_counter() < end:
                pass
        if self._fault == "lossy":
            one_query_in_five = queries[:, 0].view("i4") % 5 == 0
            ids[one_query_in_five, 0] = -1
        return ids


@annbench.hookimpl
def annbench_algorithms():
    return [Subject]


def run(out: Path, fault: str = "") -> Path:
    data = "make_classification:n_samples=12000,n_features=8"
    options = ["--plugin", __file__, "--algos", "subject", "--dataset", data, "--out", str(out)]
    command = [sys.executable, "-m", "annbench", "run", *options]
    subprocess.run(command, env=os.environ | {FAULT: fault}, check=True, capture_output=True)
    return out


def main() -> None:
    from annbench.reporting import compare
    from annbench.results import read_results

    with tempfile.TemporaryDirectory() as folder:
        same = [run(Path(folder, str(number))) for number in range(11)]
        faulty = [run(Path(folder, fault), fault) for fault in ("slower", "lossy")]
        cases = {"unchanged": list(pairwise(same))}
        cases |= {path.name: [(base, path) for base in same] for path in faulty}
        mistakes = 0
        for name, pairs in cases.items():
            changes = [compare(*map(read_results, pair)).changes[0] for pair in pairs]
            ratios = [change.throughput - 1 for change in changes]
            regressed = sum(bool(change.worse) for change in changes)
            mistakes += regressed if name == "unchanged" else len(pairs) - regressed
            print(
                f"{name}: {regressed} of {len(pairs)} regress; "
                f"throughput {min(ratios):+.1%} to {max(ratios):+.1%}, "
                f"recall {changes[0].scores['recall']:+.4f}"
            )
    sys.exit(mistakes > 0)


if __name__ == "__main__":
    main()
