"""A run's memory figure is what a fresh process holds for the index that the user builds."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import annbench

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

ROWS = 40_000
DIMENSIONS = 192

HOLDING = """
import ctypes, gc, re, sys
from pathlib import Path
import numpy as np, pandas as pd
import annbench

def resident():
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return 1024 * int(re.search(r"VmRSS:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

def made(count):
    ids = [f"doc{n}" for n in range(count)]
    index = annbench.build(spec, rows[:count], ids=ids, attributes={"t": tenants[:count]})
    index.search(rows[-200:], filter={"t": 1})
    return index

def write(index):
    for row in range(900):  # past a merge
        index.upsert(rows[row : row + 1], ids=[f"doc{row}"], attributes={"t": [1]})
    index.search(rows[-200:], return_distances=True)

table = pd.read_parquet(sys.argv[1])
rows, tenants, spec = np.stack(table.v), table.t.to_numpy(), annbench.load_spec(sys.argv[2])
index = made(len(rows))  # once before, so that every kernel is compiled or loaded
write(index)
index.save(sys.argv[3])
write(annbench.load_index(sys.argv[3]))
del index
before = resident()
index = made(len(rows))
print(resident() - before)
write(index)
print(resident() - before)
index.save(sys.argv[3])
del index
index = annbench.load_index(sys.argv[3])
write(index)
print(resident() - before)
"""


@pytest.mark.parametrize("compact", [False, True])
def test_serving_bytes_before_and_after_writes(tmp_path, compact):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(200, DIMENSIONS))[random.integers(200, size=ROWS)]
    vectors = (vectors + random.normal(size=vectors.shape)).astype(np.float32)
    ids = [f"doc{n}" for n in range(ROWS)]
    table = pd.DataFrame({"id": ids, "t": random.integers(4, size=ROWS), "v": list(vectors)})
    table.to_parquet(path := tmp_path / "rows.parquet")
    params = {"kmeans-tree": {"compact": compact, "spill": False, "checks": 4000}}
    options = {"filter": "t", "queries": 200, "recall": 0.5, "budget": 900, "progress": False}
    tuning = annbench.tune(path, "kmeans-tree", params=params, out=tmp_path / "run", **options)
    reported = tuning.choice.serving_bytes
    command = [sys.executable, "-c", HOLDING, path, tuning.path, tmp_path / "index"]
    held = list(map(int, subprocess.check_output(command, text=True).split()))
    # The allocator leaves a megabyte or two in doubt.
    doubt = 0.1 * reported + 2e6
    built, written, loaded = held
    assert [built, written] == pytest.approx([reported] * 2, abs=doubt)
    assert loaded < reported + doubt  # its pages come in only as searches need them
    assert (max(held) < vectors.nbytes) == compact
