"""The trees and the graph: recall against scikit-learn, threads, and pickled copies."""

import pickle
import weakref

import numba
import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

import annbench
from annbench.kernels.codecs import subsample
from annbench.kernels.codecs.blocks import centre_costs, pack, padded
from annbench.kernels.codecs.encoding import encode_all
from annbench.kernels.codecs.small import SQ4, nibble_rows
from annbench.kernels.codecs.sq8 import SQ8
from annbench.kernels.indexes.codec_choice import with_corrections
from annbench.kernels.search import batches

ROWS, K = 6500, 10
EFFORTS = {
    "kmeans-tree": {"checks": ROWS // 2},
    "kd-forest": {"checks": 4 * ROWS},
    "graph": {"beam": 256},
}
SHAPES = {
    "plain": lambda points, random: points,
    "offset": lambda points, random: points + 1e4,
    "tiny": lambda points, random: points * 1e-20,
    "huge": lambda points, random: points * 1e20,
    "heavy tails": lambda points, random: np.exp(1.5 * points / points.std()),
    "unlike units": lambda points, random: points * random.lognormal(0, 2, points.shape[1]),
    "outliers": lambda points, random: points * np.r_[np.ones(len(points) - 3), [1e6] * 3][:, None],
    "three features": lambda points, random: points[:, :3],
}


@pytest.fixture(params=["SQ8", "Float32"])
def codes(request, monkeypatch):
    """Each kind of code, on any CPU: without a byte dot product, a slow stand-in computes it."""
    monkeypatch.setattr(subsample, "HAS_BYTE_DOT", request.param == "SQ8")
    return request.param


def make_data(shape="plain"):
    random = np.random.default_rng(0)
    points = random.normal(size=(ROWS + 100, 8)) @ random.normal(size=(8, 70))
    points = SHAPES[shape](points + 0.2 * random.normal(size=points.shape), random)
    return points[100:].astype(np.float32), points[:100].astype(np.float32)


def recall(ids, vectors, queries, metric):
    vectors, queries = vectors.astype(np.float64), queries.astype(np.float64)
    if metric == "ip":
        truth = np.argsort(-queries @ vectors.T)[:, :K]
    else:
        search = NearestNeighbors(metric=metric, algorithm="brute").fit(vectors)
        truth = search.kneighbors(queries, K, return_distance=False)
    return np.mean(
        [len(set(found) & set(true)) / K for found, true in zip(ids, truth, strict=True)]
    )


@pytest.mark.parametrize(
    ("name", "build", "effort", "least"),
    [
        ("kmeans-tree", {}, {"checks": ROWS // 25}, 0.8),
        ("kmeans-tree", {"spill": True}, {"checks": ROWS // 25}, 0.75),
        ("kd-forest", {"leaf_size": 32}, {"checks": ROWS // 20}, 0.6),
        ("graph", {"degree": 16}, {"beam": 12}, 0.9),
    ],
)
def test_a_small_share_of_the_rows_gives_most_neighbours(codes, name, build, effort, least):
    """Leaves of random rows would give a recall of 0.05."""
    vectors, queries = make_data()
    index = annbench.build(name, vectors, **build)
    assert (index.describe()["codec"] == "Float32") == (codes == "Float32")
    assert recall(index.search(queries, K, **effort), vectors, queries, "euclidean") >= least


@pytest.mark.parametrize("name", EFFORTS)
def test_no_answer_holds_an_id_twice(name):
    rows = np.random.default_rng(0).normal(size=(22_000, 8))
    index = annbench.build(name, rows[2000:], **{"spill": True} if name == "kmeans-tree" else {})
    assert (np.diff(np.sort(index.search(rows[:2000], K))) > 0).all()


@pytest.mark.parametrize("name", ["kmeans-tree", "graph"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "ip"])
@pytest.mark.parametrize("scale", [2.0**-80, 2.0**80])
def test_the_answers_ignore_the_scale(name, metric, scale):
    vectors, queries = make_data()
    plain, scaled = (
        annbench.build(name, vectors[:1500] * factor, metric=metric).search(queries * factor, K)
        for factor in (1, scale)
    )
    np.testing.assert_array_equal(scaled, plain)


@pytest.mark.parametrize("name", EFFORTS)
def test_components_are_honoured_on_few_rows(name):
    assert annbench.build(name, make_data()[0][:500], components=6).describe()["axes"] == 6


@pytest.mark.parametrize("name", EFFORTS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("copy_rows", [False, True])
def test_enough_effort_reaches_high_recall(name, shape, copy_rows):
    vectors, queries = make_data(shape)
    ids = annbench.build(name, vectors, copy_rows=copy_rows).search(queries, K, **EFFORTS[name])
    assert recall(ids, vectors, queries, "euclidean") >= 0.99


@pytest.mark.parametrize(
    ("name", "metric"),
    [*((name, "cosine") for name in EFFORTS), ("kmeans-tree", "ip"), ("graph", "ip")],
)
@pytest.mark.parametrize("copy_rows", [False, True])
def test_other_metrics(name, metric, copy_rows):
    vectors, queries = make_data()
    vectors *= np.random.default_rng(1).uniform(0.5, 2, (ROWS, 1))
    index = annbench.build(name, vectors, metric=metric, copy_rows=copy_rows)
    ids = index.search(queries, K, **EFFORTS[name])
    assert recall(ids, vectors, queries, metric) >= 0.99


@pytest.mark.parametrize("spill", [False, True])
def test_a_deep_tree_holds_every_point_and_answers_each_once(spill):
    vectors, queries = make_data()
    index = annbench.build("kmeans-tree", vectors, branching=3, leaf_size=8, spill=spill)
    assert recall(index.search(queries, K, checks=2 * ROWS), vectors, queries, "euclidean") == 1
    assert sorted(index.search(queries[:1], ROWS)[0]) == list(range(ROWS))


@pytest.mark.parametrize("name", [*EFFORTS, "kd-tree", "brute-force"])
def test_threads_and_pickling_leave_the_answers_alone(name):
    vectors, queries = make_data()
    index = annbench.build(name, vectors)
    wanted = index.search(queries, K)
    for other in (annbench.build(name, vectors, threads=2), pickle.loads(pickle.dumps(index))):
        np.testing.assert_array_equal(other.search(queries, K), wanted)


def test_an_algorithm_from_another_kind_of_cpu_is_refused(monkeypatch):
    stored = pickle.dumps(annbench.build("brute-force", np.eye(3)).algorithm)
    monkeypatch.setattr(batches, "LAYOUT", 8)
    with pytest.raises(annbench.InputError, match="another kind of CPU"):
        pickle.loads(stored).search(np.eye(3), 1)


@pytest.mark.parametrize("bits", [2, 4])
@pytest.mark.parametrize("metric", ["euclidean", "ip"])
@pytest.mark.parametrize("dimensions", [64, 70, 77])
def test_small_codes_rank_well_alone_and_in_a_batch(bits, metric, dimensions, monkeypatch):
    monkeypatch.setattr(subsample, "HAS_BYTE_DOT", True)
    random = np.random.default_rng(0)
    centres = random.normal(size=(100, dimensions))
    vectors = np.repeat(centres, K, axis=0) + 0.3 * random.normal(size=(100 * K, dimensions))
    index = annbench.build("kmeans-tree", vectors, metric=metric, bits=bits)
    assert index.describe()["codec"] == f"SQ{bits}"
    ids = index.search(centres, K, checks=1000, rerank=K)  # so it rests on the codes alone
    assert recall(ids, vectors, centres, metric) > 0.98
    np.testing.assert_array_equal(index.search(centres[:1], K, checks=1000, rerank=K), ids[:1])


@pytest.mark.parametrize("name", EFFORTS)
@pytest.mark.parametrize("shape", ["plain", "outliers", "heavy tails"])
def test_a_compact_build_lets_the_rows_go_where_it_can_rank_without_them(name, shape):
    vectors, queries = make_data(shape)
    kept, train = weakref.ref(vectors), annbench.TrainingSet(vectors)
    index = annbench.build(name, vectors[:9]).algorithm.__class__(train, compact=True)
    assert recall(index.search(queries, K, **EFFORTS[name]), vectors, queries, "euclidean") > 0.96
    del vectors, train
    assert (kept() is None) == (index.describe()["refine"] != "rows")
    assert kept() is None or shape != "plain"


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "ip"])
def test_codes_that_order_well_serve_alone_through_updates_and_saving(metric, tmp_path):
    random = np.random.default_rng(0)
    queries, vectors = np.split(random.normal(size=(ROWS + 100, 6)).astype(np.float32), [100])
    parity = np.arange(ROWS) % 2
    index = annbench.build(
        "kmeans-tree",
        vectors[:6000],
        metric=metric,
        attributes={"odd": parity[:6000]},
        compact=True,
    )
    assert index.describe()["refine"] == "none"
    index.add(vectors[6000:], attributes={"odd": parity[6000:]})
    index.remove(np.arange(200))
    index.save(tmp_path / "index")
    for each in (index, annbench.load_index(tmp_path / "index")):
        ids = each.search(queries, K, checks=ROWS)
        assert recall(ids - 200, vectors[200:], queries, metric) > 0.98
        ids = each.search(queries, K, checks=ROWS, filter={"odd": 1})
        assert recall((ids - 201) / 2, vectors[201::2], queries, metric) > 0.98


def test_a_compact_build_still_serves_queries_along_axes_that_its_codes_drop(codes):
    random = np.random.default_rng(0)
    points = random.normal(size=(ROWS + 100, 8)) @ random.normal(size=(8, 70))
    points += 0.2 * random.normal(size=points.shape)
    vectors, queries = points[100:].astype(np.float32), points[:100].astype(np.float32) + 50
    ids = annbench.build("kmeans-tree", vectors, compact=True).search(queries, K, checks=ROWS)
    assert recall(ids, vectors, queries, "euclidean") > 0.95


def test_a_tree_in_few_dimensions_keeps_no_rows_and_stops_at_its_checks():
    queries, vectors = np.split(make_data()[0][:, :4], [100])
    train = annbench.TrainingSet(vectors.copy())
    kept = weakref.ref(train.vectors)
    index = annbench.build("kd-tree", vectors[:9]).algorithm.__class__(train, leaf_size=16)
    del train
    assert kept() is None
    few, more, every = (
        recall(index.search(queries, K, checks), vectors, queries, "euclidean")
        for checks in (16, 64, None)
    )
    assert 0.2 < few < more < every == 1


def test_the_default_effort_allows_for_points_near_the_middle():
    """As in token embeddings: many axes, loose topics, and a clump that is near to everything."""
    random = np.random.default_rng(0)
    topics = random.normal(size=(1000, 300))
    points = topics[random.integers(1000, size=9100)] + 1.1 * random.normal(size=(9100, 300))
    points[-100:] *= 0.4
    index = annbench.build("kmeans-tree", points[100:])
    ids = index.search(points[:100], K)
    assert recall(ids, points[100:], points[:100], "euclidean") > 0.95


@pytest.mark.parametrize("metric", ["euclidean", "ip"])
@pytest.mark.parametrize("dimensions", [53, 112, 113, 150, 250])
def test_rows_of_four_bits_cost_what_their_blocks_do(metric, dimensions):
    vectors = np.random.default_rng(0).normal(size=(64, dimensions)).astype(np.float32)
    sample = subsample.Subsample(annbench.TrainingSet(vectors, metric=metric), True)
    codec = SQ4(*sample.plain_codec(SQ8, whole_lines=True))
    codes = encode_all(codec, vectors, 1).codes
    queries = encode_all(codec, vectors[::-1], 1, as_queries=True).codes
    by_blocks = centre_costs(codec, pack(codec, codes, padded(np.arange(64))), queries)
    rows = nibble_rows(codec, with_corrections(codec, codes, np.zeros(64)))
    np.testing.assert_allclose(row_costs(codec, rows, queries), by_blocks, atol=1e-5)


@numba.njit
def row_costs(codec, rows, queries):
    return [[codec.score_row(rows, row, queries, at) for row in range(64)] for at in range(64)]


def test_clumps_that_bytes_cannot_tell_apart_get_floats():
    """As in patches of a photograph, a few in a hundred rows are nearly flat."""
    random = np.random.default_rng(0)
    points = random.normal(size=(30_000, 6)) @ random.normal(size=(6, 40))
    points[::25] = 20 + 0.01 * points[::25]
    vectors, queries = points[500:].astype(np.float32), points[:500].astype(np.float32)
    found = annbench.build("kmeans-tree", vectors).search(queries, K, checks=1500)
    assert recall(found, vectors, queries, "euclidean") > 0.995


@pytest.mark.parametrize("name", ["kmeans-tree", "graph"])
def test_rows_of_bytes_come_in_order_for_whole_and_other_queries(name):
    random = np.random.default_rng(0)
    vectors = random.integers(256, size=(600, 70)).astype(np.float32)
    index, queries = annbench.build(name, vectors), vectors[:30] + np.c_[[0, 0.4, -300] * 10]
    ids, distances = index.search(queries, 50, return_distances=True)
    true = np.linalg.norm(vectors[ids] - queries[:, None].astype(np.float32), axis=2)
    np.testing.assert_allclose(distances, true, rtol=1e-5, atol=1e-9)
    assert (np.diff(true) >= -1e-3).all()
