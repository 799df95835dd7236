"""What a report or a tuning prints runs as it stands."""

import html
import re
import shlex
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import annbench
from annbench.plugin.grids import build_parameters, combinations, query_parameters
from annbench.plugin.protocol import implements
from annbench.plugin.registry import load_registry
from annbench.reporting.choice import code_of
from annbench.reporting.ranking import points_of
from annbench.results import read_results

ROWS = np.random.default_rng(0).normal(size=(900, 64)).astype(np.float32)
FILE = "it's $(my) rows.parquet"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = {"id": [f"doc{n}" for n in range(900)], "tenant": [*"abc"] * 300, "v": list(ROWS)}
    pd.DataFrame(columns).to_parquet(FILE)


def assert_ships_all_rows(code):
    """The code's own answer is that of exact search among each query's tenant."""
    exec(code, names := {})
    same_tenant = np.arange(10)[:, None] % 3 == np.arange(900) % 3
    nearest = np.where(same_tenant, cdist(ROWS[:10], ROWS), np.inf).argsort()[:, :10]
    assert names["ids"].tolist() == [[f"doc{row}" for row in rows] for rows in nearest]
    index = annbench.load_index("my-index")
    assert len(index) == 900
    assert index.search(ROWS[4:5], 1, filter={"tenant": "b"}).item() == "doc4"


def test_the_reports_code_and_repeat_command(tmp_path):
    words = ["run", "--algos", "brute-force", "--dataset", FILE, "--id", "id", "--filter", "tenant"]
    subprocess.run([sys.executable, "-m", "annbench", *words, "--out", "run"], check=True)
    page = (tmp_path / "run" / "report.html").read_text().partition("<script")[0]
    code, *_, command = map(html.unescape, re.findall(r"<pre[^>]*>(.*?)</pre>", page, re.DOTALL))
    assert_ships_all_rows(code)
    subprocess.run(f"{shlex.quote(sys.executable)} -m {command} --again", shell=True, check=True)
    assert pd.read_csv("run/results.csv").recall.tolist() == [1]


def test_the_code_of_a_tuning():
    options = {"id": "id", "filter": "tenant", "progress": False}
    assert_ships_all_rows(annbench.tune(FILE, "brute-force", **options).python)


def test_the_code_keeps_ids_beyond_63_bits():
    ids = np.arange(900, dtype=np.uint64) + 2**63
    pd.DataFrame({"id": ids, "v": list(ROWS)}).to_parquet("wide.parquet")
    exec(annbench.tune("wide.parquet", "brute-force", progress=False).python, names := {})
    assert names["ids"][:, 0].tolist() == list(map(str, ids[:10]))


def test_the_code_keeps_a_fixed_tag_beside_each_querys_own():
    tags = [[own] + ["new"] * (n % 2) for n, own in enumerate("abc" * 300)]
    pd.DataFrame({"tags": tags, "v": list(ROWS)}).to_parquet("tags.parquet")
    tuning = annbench.tune(
        "tags.parquet", "brute-force", filter=["tags", "tags=new"], progress=False
    )
    exec(tuning.python, names := {})
    found = annbench.load_index("my-index").search(ROWS[:10], 20, filter=names["wanted"])
    assert (found % 2 == 1).all() and (found % 3 == np.arange(10)[:, None] % 3).all()


def peers():
    for name, entry in load_registry().algorithms.items():
        kind = entry.algorithm
        if implements(kind, "own_calls") and "float32" in kind.vector_types:
            yield pytest.param(kind, id=name, marks=pytest.mark.needs("peers", *kind.requires))


@pytest.mark.parametrize("kind", list(peers()))
def test_a_peers_own_calls(kind):
    problem = annbench.Problem(900, 64, 5)
    build = combinations(kind.build_grid_for(problem))[0]
    params = {n: p.default for n, p in (build_parameters(kind) | query_parameters(kind)).items()}
    params |= build | annbench.build(kind, ROWS, params=build).describe()
    params |= combinations(kind.query_grid_for(problem, build))[-1]
    exec(kind.own_calls(problem, params), names := {"vectors": ROWS, "queries": ROWS[:20] + 0.1})
    truth = cdist(ROWS[:20] + 0.1, ROWS).argsort()[:, :5]
    assert np.mean([np.isin(*pair) for pair in zip(truth, names["rows"], strict=True)]) > 0.8


@pytest.fixture
def with_queries():
    """Queries of their own, so that the rows that are shipped are the rows that were measured."""
    random = np.random.default_rng(1)
    for name, count in {"rows": 3000, "asked": 400}.items():
        columns = {
            "id": [f"{name}{n}" for n in range(count)],
            "tenant": random.choice([*"ab"], count),
            "v": list(random.normal(5, 2, size=(count, 24))),
        }
        pd.DataFrame(columns).to_parquet(f"{name}.parquet")
    return {"dataset": "rows.parquet", "query_file": "asked.parquet", "progress": False}


def stored_ids(folder):
    [file] = Path(folder).glob("jobs/kmeans-tree-*/*.h5")
    with h5py.File(file) as answer:
        return [[f"rows{row}" for row in rows] for rows in answer["ids"][:]]


SETTING = {"kmeans-tree": {"spill": False, "compact": False, "checks": 64}}


@pytest.mark.parametrize("options", [{}, {"filter": "tenant"}, {"standardize": True}])
def test_the_code_of_a_run_gives_the_ids_that_it_stored(with_queries, options):
    results = annbench.run(
        algos="kmeans-tree", params=SETTING, out="run", **with_queries, **options
    )
    assert results.recall.item() < 0.9  # so another effort, seed or build would show
    [scenario] = read_results("run").scenarios
    exec(code_of(*points_of(scenario)), names := {})
    assert names["ids"].tolist() == stored_ids("run")


def test_so_do_the_code_of_a_tuning_and_the_build_command(with_queries):
    options = with_queries | {"params": SETTING, "recall": 0.2, "standardize": True, "out": "tuned"}
    tuning = annbench.tune(algos="kmeans-tree", **options)
    exec(tuning.python, names := {})
    command = [sys.executable, "-m", "annbench", "build", "tuned/choice.json", "--out", "built"]
    subprocess.run(command, check=True)
    raw_queries = np.stack(pd.read_parquet("asked.parquet").v)
    assert annbench.load_index("built").search(raw_queries).tolist() == names["ids"].tolist()
    confirming = stored_ids("tuned")
    assert len(confirming) == 200
    assert all(ids in names["ids"].tolist() for ids in confirming)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[", "not JSON"),
        ("[]", "not a tuning"),
        ('{"program": "annbench", "algorithm": null}', "nothing met"),
        ('{"program": "annbench", "objective": "r2"}', "a model"),
        ('{"algorithm": "brute-force", "build_params": 3}', "build_params"),
        ('{"algorithm": "brute-force"}', "in memory"),
    ],
)
def test_a_choice_that_cannot_be_built_is_refused(content, message):
    Path("choice.json").write_text(content)
    with pytest.raises(annbench.InputError, match=message):
        annbench.load(annbench.load_spec("choice.json"))
