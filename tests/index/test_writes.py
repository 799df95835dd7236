"""What a write costs, and what searches in other threads and processes see of it."""

import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import annbench
from annbench.index import segment
from annbench.plugin.registry import load_registry

ROWS = np.random.default_rng(0).normal(size=(3000, 64)).astype(np.float32)
PATIENCE = 60


class Counting(annbench.Algorithm):
    name = "counting"
    builds = 0
    gate = None
    """If it is set, a build waits there twice."""

    def __init__(self, train):
        type(self).builds += 1
        self.rows = train.vectors.copy()
        if self.gate:
            self.gate.wait()
            self.gate.wait()

    def search(self, queries, k):
        return cdist(queries, self.rows).argsort()[:, :k]


@pytest.fixture
def counting():
    return type("Own", (Counting,), {})


def test_an_algorithm_that_cannot_update_is_not_built_at_each_write(counting):
    index = annbench.build(counting, ROWS[:1000])
    for row in range(1000, 1400):
        index.add(ROWS[row : row + 1])
        index.remove([row - 1000])
    assert counting.builds == 1
    assert index.search(ROWS[:1400], 1).ravel()[400:].tolist() == list(range(400, 1400))
    index.add(ROWS[1400:1600])
    assert counting.builds == 2


def test_searches_that_lose_time_to_the_tail_bring_the_build_on(counting):
    index = annbench.build(counting, ROWS[:1000])
    for row in range(1000, 1300):
        index.add(ROWS[row : row + 1])
    for _ in range(4):
        index.search(ROWS, 1)
    index.add(ROWS[:1])
    assert counting.builds == 2


def test_searches_go_on_during_a_merge(counting):
    index = annbench.build(counting, ROWS[:100])
    counting.gate = threading.Barrier(2, timeout=PATIENCE)
    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(index.add, ROWS[100:200])
        counting.gate.wait()
        assert index.search(ROWS[150:151], 1).item() < 100
        counting.gate.wait()
        adding.result()
    assert index.search(ROWS[150:151], 1).item() == 150


@pytest.mark.parametrize("name", ["brute-force", "kmeans-tree"])
def test_a_merge_leaves_the_earlier_object_as_it_was(name):
    index = annbench.build(name, ROWS[:2000])
    index.add(ROWS[2000:2100])
    earlier = index.segment
    before = earlier.search(ROWS, 5)
    for start in range(0, 600, 200):
        index.remove(range(start, start + 200))
        index.add(ROWS[2100 + start : 2300 + start])
    assert index.segment.algorithm is not earlier.algorithm
    assert earlier.search(ROWS, 5).tolist() == before.tolist()


@pytest.mark.parametrize("name", ["kmeans-tree", "sklearn"])
def test_no_search_misses_a_row_that_is_being_replaced(name):
    index = annbench.build(name, ROWS[:500], ids=[f"doc{n}" for n in range(500)])

    def replace():
        for _ in range(700):
            index.upsert(ROWS[:1], ids=["doc0"])

    with ThreadPoolExecutor(1) as pool:
        replacing = pool.submit(replace)
        while not replacing.done():
            first, second = index.search(ROWS[:1], 2)[0]
            assert first == "doc0" != second
            assert "doc0" in index
        replacing.result()


def test_a_pickle_made_during_writes_is_whole():
    index = annbench.build("kmeans-tree", ROWS[:500], attributes={"version": [0] * 500})

    def write():
        for version in range(1, 200):
            index.upsert(ROWS[:9], ids=range(9), attributes={"version": [version] * 9})

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        while not writing.done():
            copy = pickle.loads(pickle.dumps(index))
            assert len(copy) == 500
            assert len(set(copy.get(range(9)).attributes["version"])) == 1
        writing.result()


def in_a_fork(work):
    """Whether it gives True there, in time."""
    import signal

    if not (child := os.fork()):
        signal.alarm(PATIENCE)
        try:
            os._exit(0 if work() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
@pytest.mark.parametrize("during", ["search", "insert"])
def test_a_fork_while_another_thread_is_inside_the_algorithm(during):
    gate = threading.Barrier(2, timeout=PATIENCE)
    parent = os.getpid()

    def pause(method):
        if method == during and os.getpid() == parent:
            gate.wait()
            gate.wait()

    class Pausing(Counting):
        def search(self, queries, k):
            pause("search")
            return super().search(queries, k)

        def insert(self, train, rows):
            self.rows = None
            pause("insert")
            self.rows = train.vectors.copy()
            return True

    def use():
        [added] = index.add(ROWS[500:501])
        index.merge()
        return (added, index.search(ROWS[500:501], 1).item()) == (100, 100)

    index = annbench.build(Pausing, ROWS[:100])
    with ThreadPoolExecutor(1) as pool:
        pool.submit(index.search if during == "search" else index.add, ROWS[100:200])
        gate.wait()
        worked = in_a_fork(use)
        gate.wait()
    assert worked


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_fork_does_not_write_to_its_parents_rows(monkeypatch, counting):
    monkeypatch.setattr(segment, "LEAST_FILE_BYTES", 1)
    index = annbench.build("kmeans-tree", ROWS[:1000], compact=True)
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.read(reading, 1)
            index.add(ROWS[2000:2100])
        finally:
            os._exit(0)
    ids = index.add(ROWS[1000:1100])
    os.write(writing, b"!")
    os.waitpid(child, 0)
    assert index.get(ids).vectors.tolist() == ROWS[1000:1100].tolist()


def test_searches_with_different_k_run_side_by_side(monkeypatch):
    index = annbench.build("kmeans-tree", ROWS)
    meeting = threading.Barrier(2, timeout=PATIENCE)
    inner = index.algorithm._index
    search = inner.search
    monkeypatch.setattr(inner, "search", lambda *given: (meeting.wait(), search(*given))[1])
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda k: index.search(ROWS[:1], k).shape, (10, 20))
    assert list(found) == [(1, 10), (1, 20)]


def every_algorithm():
    for name, entry in load_registry().algorithms.items():
        kind = entry.algorithm
        if entry.plugin.built_in and name not in ("gpu-exact", "pynndescent"):
            extras = {"peers", "databases"}.intersection(kind.groups)
            yield pytest.param(
                kind, id=name, marks=[pytest.mark.needs(e, *kind.requires) for e in extras]
            )


@pytest.mark.parametrize("kind", list(every_algorithm()))
def test_every_algorithm_starts_empty_and_takes_every_write(kind, monkeypatch):
    monkeypatch.setattr(segment, "LEAST_FILE_BYTES", 1)
    rows = ROWS[:1400, :32] + 3 * ROWS[np.arange(1400) // 20, 32:]
    rows = {"bits": ROWS[:1400] > 0, "sparse": csr_array(np.maximum(ROWS[:1400], 0))}.get(
        kind.vector_types[0], rows
    )
    index = annbench.build(kind, rows[:0])

    def put(write, numbers, ids):
        attributes = {"odd": np.asarray(ids) % 2 == 1}
        write(rows[numbers], np.asarray(numbers) // 700, ids=ids, attributes=attributes)

    assert index.search(rows[:1], 2).tolist() == [[-1, -1]]
    put(index.add, [0], [0])
    assert index.search(rows[:1], 2).tolist() == [[0, -1]]
    put(index.add, range(1, 300), range(1, 300))
    put(index.add, range(300, 1300), range(300, 1300))
    put(index.upsert, [1399], [4])
    assert index.remove(filter={"odd": True}) == 650
    index.remove([0])
    found = index.search(rows[[1399, *range(100)]], 3)
    assert (len(index), 4 in index, 0 in index) == (649, True, False)
    assert (found % 2 == 0).all() and found.min() > 0
    assert found[0, 0] == 4
    assert np.mean(found[7::2, 0] == np.arange(6, 100, 2)) > 0.8
    index.close()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "ip", "manhattan", "hamming", "jaccard"])
@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_the_tail_is_searched_exactly(metric, scale):
    rows = ROWS[:230] > 0 if metric in ("hamming", "jaccard") else scale * ROWS[:230]
    index = annbench.build("brute-force", rows[:100], metric=metric)
    for row in range(100, 200):
        index.add(rows[row : row + 1])
    index.remove([3, 150])
    wide = rows.astype(float)
    name = {"manhattan": "cityblock", "hamming": "cityblock", "ip": lambda a, b: -a @ b}
    true = cdist(wide[200:], wide[:200], name.get(metric, metric))
    true[:, [3, 150]] = np.inf
    ids, distances = index.search(rows[200:], 7, return_distances=True)
    np.testing.assert_allclose(distances, np.sort(true)[:, :7], rtol=1e-9)
    np.testing.assert_allclose(np.take_along_axis(true, ids, 1), distances, rtol=1e-9)


@pytest.mark.parametrize("asked", [{}, {"a": [1, 2]}, {"a": {}}])
def test_remove_refuses_a_filter_that_may_be_a_mistake(asked):
    index = annbench.build("brute-force", ROWS[:2], attributes={"a": [1, 2]})
    with pytest.raises(annbench.InputError):
        index.remove(filter=asked)
    assert len(index) == 2
