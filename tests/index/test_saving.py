"""Saved indexes. The stored folder and pickles are never regenerated."""

import lzma
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import annbench
from annbench.index import files
from annbench.plugin.registry import load_registry

HERE = Path(__file__).parent
ROWS, QUERIES = np.split(np.random.RandomState(0).normal(size=(720, 64)).astype("f4"), [700])
OWN = {"ids": [f"id{n}" for n in range(700)], "attributes": {"tenant": np.arange(700) % 3}}


def dense_algorithms():
    for name, entry in load_registry().algorithms.items():
        kind = entry.algorithm
        slow = name in ("gpu-exact", "pynndescent", "weighted-knn") or "databases" in kind.groups
        if entry.plugin.built_in and "float32" in kind.vector_types and not slow:
            needs = [pytest.mark.needs("peers", *kind.requires)] * ("peers" in kind.groups)
            yield pytest.param(name, marks=needs)


@pytest.mark.parametrize("name", list(dense_algorithms()))
def test_a_loaded_index_answers_as_before(name, tmp_path):
    index = annbench.build(name, ROWS, **OWN)
    index.save(tmp_path / "index")
    loaded = annbench.load_index(tmp_path / "index")
    for asked in (None, {"tenant": 1}):
        before, after = (each.search(QUERIES, 5, filter=asked) for each in (index, loaded))
        assert after.tolist() == before.tolist()


@pytest.fixture
def saved(tmp_path):
    index = annbench.build("kmeans-tree", ROWS[:650], ids=OWN["ids"][:650])
    index.add(ROWS[650:], ids=OWN["ids"][650:])
    index.remove(["id0"])
    index.save(tmp_path / "index")
    return tmp_path / "index"


def test_a_loaded_index_can_change_and_replace_its_own_files(saved):
    index = annbench.load_index(saved)
    index.add(QUERIES[:1], ids=["new"])
    assert len(annbench.load_index(saved)) == 699
    index.save(saved)
    for each in (index, annbench.load_index(saved)):
        assert each.search([QUERIES[0], ROWS[699]], 1).tolist() == [["new"], ["id699"]]
    assert len(list(saved.glob("files-*"))) == 1


def test_a_loaded_index_keeps_its_centre(tmp_path):
    rows = ROWS[:, :4].astype(np.float64) + 1.7e9  # float32 has steps of 128 here
    annbench.build("brute-force", rows).save(tmp_path)
    found = annbench.load_index(tmp_path).search(rows[:50], 1)
    assert found.ravel().tolist() == list(range(50))


@pytest.mark.parametrize("step", ["_checksums", "_opened"])
def test_a_save_during_a_load_gives_the_new_index(saved, monkeypatch, step):
    original = getattr(files, step)

    def overtaken(*arguments):
        monkeypatch.setattr(files, step, original)
        annbench.build("brute-force", ROWS[:9]).save(saved)
        return original(*arguments)

    monkeypatch.setattr(files, step, overtaken)
    assert len(annbench.load_index(saved)) == 9


SUBCLASS = """
import annbench
from annbench_plugins.kmeans_tree import KMeansTree

class Backwards(KMeansTree):
    name = {name!r}

    def __init__(self, train):
        super().__init__(train)
        self.own = {own}

    def search(self, queries, k):
        return super().search(queries, k)[:, ::-1]

@annbench.hookimpl
def annbench_algorithms():
    return [Backwards]
"""


@pytest.mark.parametrize("own", ["-1", "train.vectors[::2]", "{'a': object()}"])
def test_a_plugin_that_extends_a_built_in_loads(tmp_path, own):
    (plugin := tmp_path / "backwards.py").write_text(SUBCLASS.format(name="backwards", own=own))
    index = annbench.build("backwards", ROWS, plugins=plugin)
    index.save(tmp_path / "index")
    loaded = annbench.load_index(tmp_path / "index", plugins=plugin)
    assert loaded.search(QUERIES, 3).tolist() == index.search(QUERIES, 3).tolist()
    assert str(loaded.algorithm.own)[:9] == str(index.algorithm.own)[:9]


@pytest.mark.parametrize("name", ["mine", "kmeans-tree"])
def test_so_does_a_class_that_is_no_plugin(tmp_path, name):
    exec(SUBCLASS.format(name=name, own=0), script := {"__name__": "script"})
    annbench.build(script["Backwards"], ROWS).save(tmp_path)
    assert type(annbench.load_index(tmp_path).algorithm) is script["Backwards"]


def test_any_damage_is_noticed(saved):
    for file in [file for file in saved.rglob("*") if file.is_file() and file.stat().st_size]:
        whole = file.read_bytes()
        flipped = bytearray(whole)
        flipped[len(whole) // 2] ^= 1
        for damaged in (flipped, whole[:-2]):
            file.write_bytes(damaged)
            with pytest.raises(annbench.InputError, match=r"damaged|not a saved"):
                annbench.load_index(saved)
        file.write_bytes(whole)


def test_anothers_folder_is_neither_loaded_nor_replaced(tmp_path):
    (tmp_path / "index.json").write_text('{"mine": 1}')
    for call in (annbench.load_index, annbench.build("brute-force", ROWS).save):
        with pytest.raises(annbench.InputError):
            call(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ['{"mine": 1}']


def test_format_1_opens(tmp_path):
    index = annbench.load_index(shutil.copytree(HERE / "format-1", tmp_path / "index"))
    rows = np.arange(1, 100, 3)
    expected = rows[cdist(QUERIES[:, :8], ROWS[rows, :8], "cosine").argmin(axis=1)]
    found = index.search(QUERIES[:, :8], 1, filter={"tenant": 1}, checks=1000)
    assert (len(index), found.ravel().tolist()) == (99, [f"id{row}" for row in expected])


def test_another_process_and_cpu(saved):
    code = "import annbench, sys; i = annbench.load_index(sys.argv[1]); "
    code += f"print(i.search([{ROWS[7].tolist()}], 1).item())"
    environment = os.environ | {"ANNBENCH_SIMD": "float32"}
    command = [sys.executable, "-c", code, saved]
    assert subprocess.check_output(command, env=environment, text=True).strip() == "id7"


def test_the_pickles_of_0_1_0_are_rebuilt(tmp_path):
    stored = pickle.loads(lzma.decompress((HERE / "pickles-0.1.0.pickle.xz").read_bytes()))
    for name, (data, queries, answers) in stored.items():
        (path := tmp_path / name).write_bytes(data)
        loaded = annbench.load_index(path)
        found = loaded.predict(queries) if hasattr(loaded, "predict") else loaded.search(queries, 1)
        assert found.tolist() == answers.tolist(), name


def test_a_pickles_code_is_not_run(tmp_path):
    class Hostile:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (path := tmp_path / "index.pickle").write_bytes(pickle.dumps(Hostile()))
    with pytest.raises(annbench.InputError, match="neither a saved index"):
        annbench.load_index(path)
    assert not (tmp_path / "ran").exists()


def test_a_save_that_would_lose_anothers_changes_is_refused(saved):
    first, second = annbench.load_index(saved), annbench.load_index(saved)
    first.remove(["id1"])
    first.save(saved)
    second.remove(["id2"])
    with pytest.raises(annbench.InputError, match="changes would be lost"):
        second.save(saved)
    assert "id1" not in annbench.load_index(saved)
    second.save(saved, overwrite=True)
    assert "id1" in annbench.load_index(saved)
