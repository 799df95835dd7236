"""The search gives the neighbours of float64, whatever its products lose."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from annbench import gpu

pytestmark = pytest.mark.needs("gpu", "torch", "triton")

ROWS = 2500
QUERIES = 6
KINDS = {
    "plain": lambda normal, random: normal,
    "far-apart-clumps": lambda normal, random: (
        normal + 1e4 * random.integers(-1, 2, (len(normal), 1))
    ),
    "clumps-that-float16-blurs": lambda normal, random: (
        normal + 60 * random.integers(-1, 2, (len(normal), 1))
    ),
    "heavy-tails": lambda normal, random: random.standard_cauchy(normal.shape) ** 3,
    "huge": lambda normal, random: normal * 1e30,
    "minute": lambda normal, random: normal * 1e-30,
    "huge-queries": lambda normal, random: np.vstack([normal[:ROWS] * 1e-20, normal[ROWS:] * 1e20]),
    "lengths-of-all-sizes": lambda normal, random: (
        normal * 10.0 ** random.integers(-9, 9, (len(normal), 1))
    ),
    "duplicates": lambda normal, random: normal[np.arange(len(normal)) % 4],
}


def points(kind="plain", dimensions=24):
    random = np.random.default_rng(0)
    normal = random.standard_normal((ROWS + QUERIES, dimensions))
    made = KINDS[kind](normal, random).astype(np.float32)
    made.flags.writeable = False
    return made[:ROWS], made[ROWS:]


def searcher(*arguments, **options):
    from annbench.gpu.search import GpuSearch

    return GpuSearch(*arguments, **options)


def true_distances(vectors, queries, metric):
    vectors = vectors.astype(float)
    queries = queries.astype(float)
    return -queries @ vectors.T if metric == "ip" else cdist(queries, vectors, metric)


def assert_exact(ids, vectors, queries, metric):
    distances = true_distances(vectors, queries, metric)
    np.testing.assert_allclose(
        np.take_along_axis(distances, ids, axis=1),
        np.sort(distances, axis=1)[:, : ids.shape[1]],
        rtol=1e-11,
        atol=1e-14 if metric == "cosine" else 0,
    )
    assert all(len(set(row)) == len(row) for row in ids.tolist())


@pytest.mark.parametrize("metric", gpu.METRICS)
@pytest.mark.parametrize("kind", KINDS)
def test_gives_the_neighbours_of_float64(device, products, kind, metric):
    vectors, queries = points(kind)
    search = searcher(vectors, metric, device)
    assert search.describe()["products"] == products
    assert_exact(search.nearest(queries, 7), vectors, queries, metric)


@pytest.mark.parametrize("metric", gpu.METRICS)
@pytest.mark.parametrize("dimensions", [2, 150])
def test_any_number_of_dimensions(device, products, dimensions, metric):
    vectors, queries = points(dimensions=dimensions)
    search = searcher(vectors, metric, device)
    assert search.describe()["products"] == products
    assert_exact(search.nearest(queries, 3), vectors, queries, metric)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "float16", "float32"])
@pytest.mark.parametrize("metric", ["euclidean", "ip"])
def test_ties_go_to_the_lowest_id_across_blocks(device, products, dtype, metric):
    random = np.random.default_rng(0)
    vectors = random.integers(0, 4, (ROWS, 24)).astype(dtype)
    queries = random.integers(0, 4, (QUERIES, 24)).astype(np.float32)
    ids = searcher(vectors, metric, device, memory=400_000).nearest(queries, 20)
    distances = true_distances(vectors, queries, metric)
    assert ids.tolist() == distances.argsort(axis=1, kind="stable")[:, :20].tolist()


@pytest.mark.parametrize("group_size", [2, 8, 32])
@pytest.mark.parametrize("dimensions", [24, 150])
def test_the_kernel_gives_the_least_bound_of_each_group(device, triton, group_size, dimensions):
    import torch

    from annbench.gpu.frame import Rounded
    from annbench.gpu.fused import FusedSteps

    steps = FusedSteps(dimensions, "euclidean")
    random = np.random.default_rng(0)
    # Small whole numbers, whose products nothing rounds.
    queries = random.integers(-9, 9, (300, steps.width)).astype(np.float16)
    rows = random.integers(-9, 9, (2 * steps.row_multiple, steps.width)).astype(np.float16)
    offsets = random.integers(-99, 99, len(rows)).astype(np.float32)
    sent = partial(torch.tensor, device=device)
    found = steps.bounds(sent(queries), Rounded(sent(rows), sent(offsets)), group_size)
    bounds = offsets - queries.astype(float) @ rows.astype(float).T
    np.testing.assert_array_equal(found.cpu(), bounds.reshape(300, -1, group_size).min(axis=2))


@settings(max_examples=60)
@given(
    metric=st.sampled_from(gpu.METRICS),
    kind=st.sampled_from(list(KINDS)),
    dtype=st.sampled_from(["float16", "float32"]),
    dimensions=st.integers(1, 300),
)
def test_no_bound_exceeds_its_distance(metric, kind, dtype, dimensions):
    import torch

    from annbench.gpu.frame import Frame

    vectors, queries = points(kind, dimensions)
    frame = Frame(vectors, metric, torch.device("cpu"))
    dtype = getattr(torch, dtype)
    rows = frame.rounded_rows(frame.rows(vectors, range(ROWS), ROWS, 999), dtype, dimensions, 999)
    asked = frame.queries(queries)
    rounded = frame.rounded(asked.placed, dtype, dimensions)
    bounds = rows.offsets - rounded.values.float() @ rows.values.float().T
    bounds = (bounds + rounded.offsets[:, None]) * asked.units[:, None]
    distances = true_distances(vectors, queries, metric)
    if metric == "euclidean":
        distances = distances**2 / 2
    assert (bounds.numpy() <= distances + (1e-15 if metric == "cosine" else 0)).all()


@pytest.mark.parametrize("count", [1, 5, 60])
def test_the_least_of_long_lines(device, count):
    import torch

    from annbench.gpu.search import _least

    bounds = np.random.default_rng(0).random((9, 3200), np.float32)
    least, columns = _least(torch.tensor(bounds, device=device), count)
    columns = columns.cpu().numpy()
    np.testing.assert_array_equal(np.sort(columns), np.sort(bounds.argsort()[:, :count]))
    np.testing.assert_array_equal(least.cpu(), np.take_along_axis(bounds, columns, axis=1))


def test_a_row_of_zeros_has_cosine_distance_1(device, products):
    vectors = np.array([[0, 0], [-1, 1], [1, 3], [1, 0]], np.float32)
    ids = searcher(vectors, "cosine", device).nearest(vectors[3:], 4)
    assert ids.tolist() == [[3, 2, 0, 1]]


def test_pads_when_k_exceeds_the_rows(device, products):
    vectors = np.array([[0.0], [3.0], [1.0]], np.float32)
    ids = searcher(vectors, "euclidean", device).nearest(vectors[:1], 5)
    assert ids.tolist() == [[0, 2, 1, -1, -1]]


def test_data_larger_than_the_memory_is_sent_block_by_block(device, products):
    vectors, queries = points()
    search = searcher(vectors, "euclidean", device, memory=500_000)
    assert 0 < search.describe()["rows_kept"] < ROWS
    assert_exact(search.nearest(queries, 1100), vectors, queries, "euclidean")  # more than a block


def test_without_triton_it_warns_and_is_still_exact(device, triton, monkeypatch):
    def fail(*_):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr("annbench.gpu.fused.FusedSteps.bounds", fail)
    vectors, queries = points()
    with pytest.warns(RuntimeWarning, match="C compiler"):
        search = searcher(vectors, "euclidean", device)
    assert search.describe()["products"] == "float32"
    assert_exact(search.nearest(queries, 7), vectors, queries, "euclidean")


def test_products_stay_float32_whatever_the_process_asked_for(device, monkeypatch, request):
    import torch

    backend = (torch.backends.cuda if device == "cuda" else torch.backends.mkldnn).matmul
    request.addfinalizer(partial(setattr, backend, "fp32_precision", backend.fp32_precision))
    backend.fp32_precision = "tf32"
    seen = set()
    multiply = torch.addmm

    def watched(*arguments, **options):
        product = multiply(*arguments, **options)
        seen.add((backend.fp32_precision, product.dtype))
        return product

    monkeypatch.setattr(torch, "addmm", watched)
    vectors, queries = points("far-apart-clumps")
    with torch.autocast(device):
        searcher(vectors, "euclidean", device).nearest(queries, 3)
    assert seen == {("ieee", torch.float32)}
    assert backend.fp32_precision == "tf32"
