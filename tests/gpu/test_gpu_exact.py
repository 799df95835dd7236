"""The search as an algorithm in a run, and as the finder of the truth."""

import lzma
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import annbench
from annbench import InputError, TrainingSet, gpu
from annbench.checking import assert_conforms
from annbench.datasets import load_lazily, metric_named
from annbench.scoring import find_truth
from annbench_plugins.gpu_exact import GpuExact

pytestmark = pytest.mark.needs("gpu", "torch")

VECTORS = np.random.default_rng(0).standard_normal((600, 24), np.float32)


class OnCpu(GpuExact):
    name = "cpu-exact"
    device = "cpu"


@pytest.fixture
def algorithm(device):
    return OnCpu if device == "cpu" else GpuExact


@pytest.fixture
def truth_on_device(device, monkeypatch):
    """Every job is large enough for a GPU, and no truth is in the cache."""
    from annbench.gpu.search import GpuSearch

    monkeypatch.setattr("annbench.scoring.truth.GPU_WORK_PER_THREAD", 0)
    monkeypatch.setattr("annbench.scoring.truth.read_entry", lambda *_: None)
    monkeypatch.setattr("annbench.gpu.has_gpu", lambda: True)
    monkeypatch.setattr("annbench.gpu.search.GpuSearch", partial(GpuSearch, device=device))


def test_refuses_no_memory(algorithm):
    with pytest.raises(InputError, match="megabytes"):
        algorithm(TrainingSet(VECTORS), 0)


def test_conforms(algorithm):
    assert_conforms(algorithm)


def test_a_run_without_a_gpu_skips_it_with_the_reason(monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    row = annbench.run(VECTORS, "gpu-exact", out=tmp_path).iloc[0]
    assert (row["status"], row["reason"]) == ("skipped", "PyTorch finds no GPU")


def test_a_pickle_of_0_2_0_opens(device, monkeypatch):
    """It holds `VECTORS[:50]`."""
    monkeypatch.setattr(GpuExact, "device", device)
    stored = Path(__file__).parents[1] / "released" / "0.2.0" / "gpu-exact.pickle.xz"
    index = pickle.loads(lzma.decompress(stored.read_bytes()))
    expected = cdist(VECTORS[50:60], VECTORS[:50]).argsort(axis=1)[:, :3]
    assert index.search(VECTORS[50:60], 3).tolist() == expected.tolist()


@pytest.mark.parametrize("metric", gpu.METRICS)
def test_the_truth_is_found_on_a_gpu_from_rows_that_are_read_lazily(truth_on_device, metric):
    rows = (VECTORS[50:] * 30).astype(np.int8)
    [data] = load_lazily({"train": rows, "test": VECTORS[:50]})
    truth = find_truth(data.train, VECTORS[:50], metric_named(metric), 10)
    assert truth.origin == "computed on the GPU"
    distances = -VECTORS[:50] @ rows.T if metric == "ip" else cdist(VECTORS[:50], rows, metric)
    assert truth.ids.tolist() == distances.argsort()[:, :10].tolist()


def test_the_truth_is_found_on_the_cpu_if_the_card_is_full(truth_on_device, monkeypatch):
    import torch

    def fail(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr("annbench.gpu.search.GpuSearch", fail)
    with pytest.warns(RuntimeWarning, match="out of memory"):
        truth = find_truth(VECTORS[50:], VECTORS[:50], metric_named("euclidean"), 3)
    assert truth.origin == "computed"
    assert truth.ids.tolist() == cdist(VECTORS[:50], VECTORS[50:]).argsort()[:, :3].tolist()
