"""Several data sets, sizes, metrics and k in one run."""

import numpy as np
import pytest

from annbench import InputError
from annbench.reporting import compare
from annbench.reporting.ranking import arenas, points_of


def scores(rows):
    return [(r.dataset, r.rows, r.k, r.metric, r.query_params, r.recall, r.accuracy) for r in rows]


def test_each_scenario_scores_as_it_does_alone(benchmark, arrays, tmp_path):
    paths = [tmp_path / folder / "x.npz" for folder in "ab"]
    for shift, path in enumerate(paths):
        path.parent.mkdir()
        np.savez(path, **arrays | {"test": arrays["test"] + shift})
    lists = {"dataset": paths, "k": "1,5", "train_size": [300, 1100]}
    results, succeeded = benchmark("partial", tmp_path / "all", **lists)
    assert succeeded
    names = [arena.name for arena in arenas(points_of(results))]
    assert (len(set(names)), names[0]) == (8, "x, 300 rows, k=1")
    assert names[-1] == f"{paths[1]}, 1,100 rows, k=5"
    alone, _ = benchmark("partial", tmp_path / "one", dataset=paths[0], k=5, train_size=300)
    assert scores(results.scenarios[1].rows) == scores(alone.rows)
    lost = [change for change in compare(results, alone).changes if change.throughput is None]
    assert [change.worse for change in lost] == [["missing from the new run"]] * 7


@pytest.mark.parametrize(("name", "builds"), [("closes", 1), ("depends-on-k", 2)])
def test_an_index_is_built_once_for_all_its_k(benchmark, tmp_path, name, builds):
    params = {name: {"notes": str(notes := tmp_path / "notes")}}
    results, _ = benchmark(name, tmp_path / "out", k=[1, 5, 10], params=params)
    assert [(row.k, row.recall) for row in results.rows] == [(1, 1), (5, 1), (10, 1)]
    assert notes.read_text().count("built") == 2 * builds  # each has a warm-up


def test_metrics_are_ranked_apart_and_a_folder_takes_more_scenarios(benchmark, tmp_path):
    first, _ = benchmark("exact", tmp_path)
    results, _ = benchmark("exact", tmp_path, metric="l2,euclidean,cosine")
    assert [(row.metric, row.status) for row in results.rows] == [
        ("euclidean", "ok"),
        ("cosine", "skipped"),
    ]
    assert results.rows[0].qps == first.rows[0].qps


def test_a_lost_index_fails_every_k(benchmark, tmp_path):
    results, _ = benchmark("cannot-build", tmp_path, k=[1, 5])
    assert [(row.k, row.status) for row in results.rows] == [(1, "failed"), (5, "failed")]


@pytest.mark.parametrize(
    "options", [{"k": "1,x"}, {"k": []}, {"k": [1, 5000]}, {"metric": "l2,l3"}]
)
def test_one_bad_value_is_refused_before_any_job(benchmark, tmp_path, options):
    with pytest.raises(InputError):
        benchmark("exact", tmp_path, **options)
    assert not list(tmp_path.iterdir())
