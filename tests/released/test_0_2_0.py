"""What 0.2.0 stored opens whole. The folder `0.2.0` is never regenerated."""

import json
import lzma
import pickle
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import neighbors

import annbench
from annbench.kernels.search import batches
from annbench.reporting import rebuild_reports
from annbench.results import read_results

STORED = Path(__file__).with_name("0.2.0")
INPUT = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("store_0_2_0.py"))))
ROWS = INPUT.vectors(INPUT.ROWS + 20, seed=0)
QUERIES = INPUT.vectors(10, seed=1)
FULL_EFFORT = {
    "brute-force": {},
    "kd-tree": {},
    "kd-forest": {"checks": 1000},
    "kmeans-tree": {"checks": 1000},
    "graph": {"beam": 400},
}


def unpickled(name):
    return pickle.loads(lzma.decompress((STORED / name).read_bytes()))


def assert_is_the_updated_index(index, effort):
    cells = INPUT.cells()
    ids = np.array([f"doc{n}" for n in range(len(ROWS))])
    live = ~np.isin(ids, INPUT.REMOVED)
    cases = [
        (None, True),
        ({"tenant": "b"}, np.array(cells["tenant"]) == "b"),
        ({"owner": 2**60 + 1}, cells["owner"] == 2**60 + 1),
        ({"price": {"<": 2.5}}, cells["price"] < 2.5),
        ({"when": {">=": "2025-01-10"}}, cells["when"] >= np.datetime64("2025-01-10")),
        ({"tags": {"new", "red"}}, np.array([{"new", "red"} <= own for own in cells["tags"]])),
    ]
    assert len(index) == live.sum()
    for asked, passes in cases:
        distances = np.where(live & passes, cdist(QUERIES, ROWS), np.inf)
        found = index.search(QUERIES, 3, filter=asked, **effort)
        assert found.tolist() == ids[distances.argsort()[:, :3]].tolist(), asked
    cells = {name: column[:1] for name, column in cells.items()}
    index.add(QUERIES[:1], ids=["later"], attributes=cells)
    assert index.search(QUERIES[:1], 1, **effort).item() == "later"


def test_a_run_with_a_filter_and_updates(tmp_path):
    columns = ["step", "recall", "qps", "inserts_per_second", "serving_bytes"]
    written = pd.read_csv(STORED / "run" / "results.csv")
    read = read_results(STORED / "run").frame()
    assert len(read) == 22
    np.testing.assert_allclose(read[columns].astype(float), written[columns])
    folder = rebuild_reports([shutil.copytree(STORED / "run", tmp_path / "run")])
    assert "## Updates" in (folder / "report.md").read_text()


def test_a_saved_index():
    index = annbench.load_index(STORED / "kmeans-tree")
    assert_is_the_updated_index(index, FULL_EFFORT["kmeans-tree"])


def test_a_forest_keeps_the_one_tree_that_was_the_default(tmp_path):
    one_tree = annbench.build("kd-forest", ROWS[: INPUT.ROWS], leaf_size=16, trees=1)
    wanted = one_tree.search(QUERIES, 5, checks=32).tolist()
    loaded = annbench.load_index(STORED / "kd-forest")
    assert loaded.search(QUERIES, 5, checks=32).tolist() == wanted
    assert unpickled("indexes.pickle.xz")["kd-forest"].spec.build_params == {"trees": 1}


def test_bytes_that_were_indexed_as_sets_stay_sets():
    counts = INPUT.counts()
    index = annbench.load_index(STORED / "sets")
    _, distances = index.search(counts[:9], 4, return_distances=True)
    wanted = np.sort(cdist(counts[:9] > 0, counts > 0, "jaccard"))[:, :4]
    np.testing.assert_allclose(distances, wanted, atol=1e-12)


@pytest.mark.parametrize("elsewhere", [{}, {"layout": (64, 0, 0)}], ids=["this CPU", "another"])
def test_pickled_indexes(elsewhere, monkeypatch):
    restore = batches.Searcher.__setstate__
    monkeypatch.setattr(
        batches.Searcher, "__setstate__", lambda self, state: restore(self, state | elsewhere)
    )
    indexes = unpickled("indexes.pickle.xz")
    for name, effort in FULL_EFFORT.items():
        assert_is_the_updated_index(indexes[name], effort)


def test_pickled_algorithms_answer_on_the_kind_of_cpu_that_they_are_for():
    nearest = cdist(QUERIES, ROWS[: INPUT.ROWS]).argsort()[:, :3]
    is_avx2 = batches.LAYOUT == (16, 79, 128)
    for name, algorithm in unpickled("algorithms.pickle.xz").items():
        if is_avx2:
            assert algorithm.search(QUERIES, 3, **FULL_EFFORT[name]).tolist() == nearest.tolist()
        else:
            with pytest.raises(annbench.InputError, match="another kind of CPU"):
                algorithm.search(QUERIES, 3)


@pytest.mark.filterwarnings("ignore:Data was converted to boolean")
def test_estimators_that_joblib_dumped():
    stored = joblib.load(STORED / "estimators.joblib")
    rows = ROWS[: INPUT.ROWS].astype(np.float64)
    classes = np.where(rows[:, 0] > 0, "up", "down")
    for name, count in {"classifier": 3, "forest": 5}.items():
        reference = neighbors.KNeighborsClassifier(count).fit(rows, classes)
        assert stored[name].predict(QUERIES).tolist() == reference.predict(QUERIES).tolist()
    reference = neighbors.KNeighborsRegressor().fit(rows, rows[:, 1])
    np.testing.assert_allclose(stored["regressor"].predict(QUERIES), reference.predict(QUERIES))
    for name, metric in {"bits": "hamming", "sets": "jaccard"}.items():
        wanted = np.sort(cdist(QUERIES > 0, rows > 0, metric))[:, :5]
        np.testing.assert_allclose(stored[name].kneighbors(QUERIES > 0)[0], wanted, atol=1e-12)


def test_a_choice_builds_its_index(tmp_path):
    """That release named the data only in the Python that it printed."""
    path = tmp_path / "it's rows.parquet"
    pd.DataFrame({"key": list("abcdef"), "t": [0, 1] * 3, "v": list(ROWS[:6])}).to_parquet(path)
    python = f"""import annbench

data = annbench.load({str(path)!r}, id='key', filter=('t',), queries=0)
vectors, queries = data.train, data.train[:10]
index = annbench.build('kmeans-tree', vectors, ids=row_ids, metric='cosine', seed=0, threads=1)
"""
    choice = {"program": "annbench", "algorithm": "kmeans-tree", "metric": "cosine"}
    choice |= {"build_params": {"spill": True}, "query_params": {"checks": 9}, "python": python}
    (tmp_path / "choice.json").write_text(json.dumps(choice))
    spec = annbench.load_spec(tmp_path)
    index = annbench.build(spec, annbench.load(spec))
    assert index.search(ROWS[3:4], 1, filter={"t": 1}).item() == "d"
    assert index.spec.query_params == {"checks": 9}


def test_a_run_keeps_the_source_of_its_data():
    [scenario] = read_results(STORED / "run").run.scenarios
    assert scenario.source["dataset"] == "digits"
    assert scenario.source["filter"]


def test_importing_leaves_no_stand_in_modules():
    code = "import sys, annbench; print(*(n for n, m in sys.modules.items() if not m.__spec__))"
    assert b"annbench" not in subprocess.check_output([sys.executable, "-c", code])
