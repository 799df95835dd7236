import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from annbench.reporting import print_summary
from annbench.reporting.classes import class_tables
from annbench.reporting.document import compose
from annbench.results import Machine

TREE = [(0.92, 9000), (0.97, 5000), (0.98, 2000)]


def verdict(results):
    [section] = [each for each in compose({"": results}).sections if each.title == "Verdict"]
    return [" ".join(finding) for finding in section.findings]


def test_the_fastest_setting_at_each_recall(make_run, tmp_path):
    curves = {"tree": TREE, "graph": [(0.96, 7000)], "learner": [(1, 1e6)]}
    results = make_run(tmp_path, curves, jobs={"learner": {"learns_metric": True}})
    at_90, at_95, at_99, accuracy = verdict(results)
    assert "0.9: tree (effort=0). It answers 9,000 queries/s" in at_90
    assert "0.95: graph (effort=0)" in at_95
    assert "1.40 times as fast" in at_95
    assert "may be under 0.95" in at_95
    assert "No setting reaches recall 0.99" in at_99
    assert "classifier: learner" in accuracy
    assert "confirms its lead over tree" in accuracy


def test_close_results_are_not_called(make_run, tmp_path):
    speed, accuracy = verdict(make_run(tmp_path, {"a": [(1, 1000)], "b": [(0.995, 1020)]}))
    assert "too close to call against a" in speed
    assert "too close to call against b" in accuracy


def test_unlike_hosts_and_metrics_are_ranked_apart(make_run, tmp_path):
    elsewhere = {"machine": Machine("there", "Quick CPU", 64, 512, "Linux x86_64")}
    curves = {"a": [(1, 10)], "b": [(1, 900, elsewhere)], "c": [(1, 500)]}
    lines = verdict(make_run(tmp_path, curves, classes=(), jobs={"c": {"metric": "cosine"}}))
    assert [line.split("): ")[1][0] for line in lines] == ["a", "c", "b"]
    assert not any("runner-up" in line for line in lines)


def test_the_final_table(make_run, tmp_path, capsys):
    curves = {"sklearn": [(1, 100)], "tree": TREE, "weak": [(0.5, 9e4), (0.7, 8e4)]}
    print_summary(make_run(tmp_path, curves, classes=(), failures=[("bad", "timeout", "too slow")]))
    output = capsys.readouterr().out
    assert [line.split()[:4] for line in output.splitlines()[3:6]] == [
        ["tree", "0.9700", "5,000", "50.0x"],
        ["sklearn", "1.0000", "100", "1.00x"],
        ["weak", "0.7000", "80,000", "800x"],
    ]
    assert [line.split()[-1][-1] for line in output.splitlines()[3:6]] == ["1", "0", "1"]
    assert "bad: timeout: too slow" in output
    assert str(tmp_path / "results.csv") in output


def test_when_an_index_repays_its_build(make_run, tmp_path):
    curves = {
        "brute-force": [(1, 100, {"build_seconds": 1})],
        "tree": [(1, 200, {"build_seconds": 6})],
        "slow": [(1, 50)],
    }
    chart = compose({"": make_run(tmp_path, curves)}).charts[-1]
    assert [each["low"] for each in chart.spec["data"]["values"]] == [pytest.approx(1000)]
    assert "no faster: slow" in chart.caption


def test_legends_list_the_fastest_first(make_run, tmp_path):
    curves = {"a": [(1, 10)], "b": [(0.5, 9000)], "c": [(0.96, 500)]}
    assert compose({"": make_run(tmp_path, curves)}).charts[0].legend == ["c", "a", "b"]


def test_class_tables_agree_with_scikit_learn():
    labels, votes = np.random.default_rng(0).integers(0, 4, size=(2, 200))
    per_class, confusion = (
        np.array([[cell.value for cell in row[1:]] for row in table.rows])
        for table in class_tables("a", "wxyz", labels, votes)
    )
    assert pytest.approx(np.array(precision_recall_fscore_support(labels, votes))) == per_class.T
    assert confusion.tolist() == confusion_matrix(labels, votes).tolist()


def test_thousands_of_classes_give_short_tables():
    labels = np.arange(5000)
    per_class, mistakes = class_tables("a", (), labels, labels - 1)
    assert (len(per_class.rows), len(mistakes.rows)) == (100, 30)


@pytest.mark.parametrize("swept_to", [0.97, 0])
def test_no_verdict_where_a_rival_was_not_allowed_to_try(make_run, tmp_path, swept_to):
    curves, jobs = {"tree": TREE, "flat": [(1, 100)]}, {"tree": {"swept_to": swept_to}}
    _, at_95, at_99 = verdict(make_run(tmp_path, curves, jobs=jobs, classes=()))
    assert at_95.startswith("Fastest at recall 0.95: tree")
    assert at_99.startswith("No verdict at recall 0.99. --max-recall")


def test_a_lone_stall_does_not_hide_a_lead(make_run, tmp_path):
    stalled = {"pass_seconds": np.array([1, 1.01, 30, 0.99]) * 400 / 8700}
    [speed] = verdict(make_run(tmp_path, {"a": [(1, 8700, stalled)], "b": [(1, 1000)]}, classes=()))
    assert "8.66 times as fast" in speed


def test_single_qps_is_the_rate_of_one_query_calls(make_run, tmp_path):
    calls = {"latency_seconds": [0.001] * 10 + [0.003] * 10 + [7]}
    assert make_run(tmp_path, {"a": [(1, 9, calls)]}).rows[0].single_qps == pytest.approx(500)
