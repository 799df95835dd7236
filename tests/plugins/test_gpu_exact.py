"""The logic of gpu-exact, on PyTorch's CPU device and on a GPU if there is one."""

from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import annbench
from annbench import InputError, Problem, TrainingSet
from annbench.checking import assert_conforms
from annbench_plugins.gpu_exact import GpuExact

pytestmark = pytest.mark.needs("gpu", "torch")


class OnCpu(GpuExact):
    name = "cpu-exact"
    device = "cpu"


@pytest.fixture
def algorithm():
    return OnCpu if GpuExact.skip_reason(Problem(1, 1)) else GpuExact


def points(kind):
    random = np.random.default_rng(0)
    normal = random.standard_normal((640, 24))
    made = {
        "plain": lambda: normal,
        "far-apart-clumps": lambda: normal + 1e4 * random.integers(-1, 2, (640, 1)),
        "heavy-tails": lambda: random.standard_cauchy(normal.shape) ** 3,
        "huge": lambda: normal * 1e30,
        "minute": lambda: normal * 1e-30,
        "huge-queries": lambda: np.vstack([normal[:600] * 1e-20, normal[600:] * 1e20]),
        "duplicates": lambda: np.tile(normal[:4], (160, 1)),
    }[kind]().astype(np.float32)
    made.flags.writeable = False
    return made[:600], made[600:]


def assert_exact(ids, vectors, queries, metric):
    vectors, queries = vectors.astype(float), queries.astype(float)
    distances = -queries @ vectors.T if metric == "ip" else cdist(queries, vectors, metric)
    np.testing.assert_allclose(
        np.take_along_axis(distances, ids, axis=1),
        np.sort(distances, axis=1)[:, : ids.shape[1]],
        rtol=1e-11,
        atol=1e-14 if metric == "cosine" else 0,
    )
    assert all(len(set(row)) == len(row) for row in ids.tolist())


@pytest.mark.parametrize("metric", GpuExact.metrics)
@pytest.mark.parametrize("megabytes", [None, 0.15])
@pytest.mark.parametrize(
    "kind",
    ["plain", "far-apart-clumps", "heavy-tails", "huge", "minute", "huge-queries", "duplicates"],
)
def test_gives_the_neighbours_of_float64(algorithm, kind, megabytes, metric):
    vectors, queries = points(kind)
    index = algorithm(TrainingSet(vectors, metric=metric), megabytes)
    assert_exact(index.search(queries, 7), vectors, queries, metric)


def test_data_larger_than_the_memory_is_sent_block_by_block(algorithm, monkeypatch):
    import torch

    vectors, queries = points("plain")
    budget = vectors.nbytes // 2
    sent, send = [], torch.tensor
    monkeypatch.setattr(
        torch, "tensor", lambda values, **where: sent.append(values.nbytes) or send(values, **where)
    )
    index = algorithm(TrainingSet(vectors), budget / 1e6)
    kept = sum(sent)
    assert 0 < 2 * kept < budget  # each kept value is held twice
    ids = index.search(queries[:1], 50)  # more than a block holds
    assert_exact(ids, vectors, queries[:1], "euclidean")
    assert sum(sent) >= vectors.nbytes
    assert max(sent) < budget / 4


def test_pads_when_k_exceeds_the_rows(algorithm):
    vectors = np.array([[0.0], [3.0], [1.0]], np.float32)
    assert algorithm(TrainingSet(vectors)).search(vectors[:1], 5).tolist() == [[0, 2, 1, -1, -1]]


def test_products_stay_float32_whatever_the_process_asked_for(algorithm, monkeypatch, request):
    import torch

    settings = (torch.backends.cuda if algorithm.device == "cuda" else torch.backends.mkldnn).matmul
    request.addfinalizer(partial(setattr, settings, "fp32_precision", settings.fp32_precision))
    settings.fp32_precision = "tf32"
    seen, multiply = set(), torch.addmm

    def watched(*arguments, **options):
        product = multiply(*arguments, **options)
        seen.add((settings.fp32_precision, product.dtype))
        return product

    monkeypatch.setattr(torch, "addmm", watched)
    vectors, queries = points("plain")
    with torch.autocast(algorithm.device):
        algorithm(TrainingSet(vectors)).search(queries, 3)
    assert seen == {("ieee", torch.float32)}
    assert settings.fp32_precision == "tf32"


def test_refuses_no_memory(algorithm):
    with pytest.raises(InputError, match="megabytes"):
        algorithm(TrainingSet(points("plain")[0]), 0)


def test_conforms(algorithm):
    assert_conforms(algorithm)


def test_a_run_without_a_gpu_skips_it_with_the_reason(monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    row = annbench.run(points("plain")[0], "gpu-exact", out=tmp_path).iloc[0]
    assert (row["status"], row["reason"]) == ("skipped", "PyTorch finds no GPU")
