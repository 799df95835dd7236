"""What only a real card can show."""

import numpy as np
import pytest

import annbench
from annbench import gpu

pytestmark = pytest.mark.needs("card", "torch")

VECTORS = np.random.default_rng(0).standard_normal((101_000, 128), np.float32)
ROWS_BYTES = 100_000 * 128 * 4


def test_a_run_counts_what_the_card_holds(tmp_path):
    rows = annbench.run(VECTORS, ["gpu-exact", "brute-force"], queries=1000, out=tmp_path)
    rows = rows.set_index("algorithm")
    on_card = rows.loc["gpu-exact"]
    assert on_card["recall"] == 1
    # The rows as given and in float16, and a few numbers for each.
    assert on_card["gpu_bytes"] == pytest.approx(1.5 * ROWS_BYTES, rel=0.1)
    assert on_card["serving_bytes"] == on_card["gpu_bytes"] + on_card["index_bytes"]
    assert on_card["gpu_peak_bytes"] > on_card["gpu_bytes"]
    assert np.isnan(rows.loc["brute-force", "gpu_bytes"])


@pytest.mark.parametrize("spread", [0, 1000], ids=["plain", "tight-clumps"])
def test_it_stays_within_its_memory(products, spread):
    import torch

    from annbench.gpu.search import GpuSearch

    vectors = VECTORS + spread * (np.arange(len(VECTORS), dtype=np.float32) % 10)[:, None]
    GpuSearch(vectors[:5000], "euclidean").nearest(vectors[:10], 10)  # cuBLAS takes its workspace
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    GpuSearch(vectors, "euclidean", memory=ROWS_BYTES).nearest(vectors[:200], 10)
    assert torch.cuda.max_memory_allocated() - before < ROWS_BYTES


def test_finding_the_truth_gives_the_memory_back():
    import torch

    torch.cuda.empty_cache()
    before = torch.cuda.memory_reserved()
    assert gpu.search_once(VECTORS, VECTORS[:10], "euclidean", 1).ravel().tolist() == [*range(10)]
    assert torch.cuda.memory_reserved() <= before
