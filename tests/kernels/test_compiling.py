"""The disk cache of compiled kernels."""

import os
import subprocess
import sys

SCRIPT = """
import numpy as np
from annbench.kernels.distances import _measure, distances_to
print(distances_to(np.array([[3, 4]]), np.zeros((1, 2)), [[0]], "euclidean").item())
print("loaded" if _measure.stats.cache_hits else "compiled")
"""


def test_a_damaged_cache_is_rebuilt(tmp_path):
    def run():
        environment = os.environ | {"ANNBENCH_CACHE": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment).split()

    assert run() == [b"5.0", b"compiled"]
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:40])
    assert run() == [b"5.0", b"compiled"]
    assert run() == [b"5.0", b"loaded"]
