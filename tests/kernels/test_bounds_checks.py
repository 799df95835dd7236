"""The kernels, compiled so that every access to an array is checked."""

import os
import subprocess
import sys

SCRIPT = """
import numpy as np
import annbench
from annbench.kernels.codecs import subsample
from annbench.kernels.simd.vector import load, total
from numba import njit

try:
    njit(lambda row: total(load(row, 1, 16)))(np.zeros(16, np.int32))
except IndexError:
    print("checked")

random = np.random.default_rng(0)
for subsample.HAS_BYTE_DOT in (True, False):
    for rows, dimensions in ((1, 1), (7, 3), (33, 13), (300, 131), (6301, 70)):
        vectors = random.normal(size=(rows, 6)) @ random.normal(size=(6, dimensions))
        for name in ("brute-force", "kd-tree", "kd-forest", "kmeans-tree", "graph"):
            for metric in ("euclidean", "cosine", "ip")[: 2 if name.startswith("kd") else 3]:
                index = annbench.build(name, vectors, metric=metric)
                for k in {1, min(rows, 9), min(rows, 300)}:
                    for count in (1, 5):
                        index.search(vectors[:count] + 0.1, k)
vectors = random.normal(size=(999, 2)).round(1) + 9
for leaf_size in (1, 33):
    index = annbench.build("kd-tree", vectors, leaf_size=leaf_size)
    for k in (15, 16, 999):
        index.search(vectors, k)
print("done")
"""


def test_no_kernel_reads_or_writes_outside_an_array():
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == ["checked", "done"], done.stderr
