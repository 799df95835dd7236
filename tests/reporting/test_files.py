import csv
import re
import shutil

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from annbench import InputError
from annbench._util.terminal import printable
from annbench.reporting import print_summary, rebuild_reports


def test_names_stay_text_in_markdown(awkward):
    tokens = (
        MarkdownIt("commonmark").enable("table").parse((awkward.path / "report.md").read_text())
    )
    inline = [child for token in tokens for child in token.children or ()]
    code = [token.content for token in inline if token.type == "code_inline"]
    assert code == ["--out", "--again"]
    ours = {"text", "strong_open", "strong_close", "image", "code_inline"}
    assert {token.type for token in inline} == ours
    assert {printable(name) for name in awkward.run.scenarios[0].classes} <= {
        token.content for token in inline
    }
    pictures = [awkward.path / token.attrs["src"] for token in inline if token.type == "image"]
    assert [picture.read_bytes()[:4] for picture in pictures] == [b"\x89PNG"] * 6


def test_names_stay_text_in_html_csv_and_the_terminal(awkward, capsys):
    assert "<script>alert" not in (awkward.path / "report.html").read_text()
    with (awkward.path / "results.csv").open(newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert set(awkward.run.scenarios[0].classes) - cells == {"=1+1"}
    assert "'=1+1" in cells
    print_summary(awkward)
    output = capsys.readouterr().out
    assert "\x1b" not in output
    assert all(printable(name) in output for name in awkward.run.scenarios[0].classes)


def test_everything_is_rebuilt_from_the_raw_answers(awkward, tmp_path):
    derived = ("results.csv", "report.md", "report.html", "charts")
    copy = shutil.copytree(awkward.path, tmp_path / "run", ignore=lambda *_: derived)
    assert rebuild_reports([copy]) == copy
    for name in derived[:3]:
        assert (copy / name).read_bytes() == (awkward.path / name).read_bytes()


def test_runs_side_by_side(make_run, tmp_path):
    runs = [
        make_run(tmp_path / name / "run", {"tree": [(1, qps)]}, classes=()).path
        for name, qps in (("old", 100), ("new", 200))
    ]
    out = rebuild_reports(runs, tmp_path / "both")
    text = (out / "report.md").read_text()
    assert "| tree | euclidean | 100 at 1.0000 | 200 at 1.0000 |" in text
    assert re.search(r"\| tree \| euclidean \| \+100.0% .* faster", text)
    assert pd.read_csv(out / "results.csv").run.tolist() == ["old/run", "new/run"]
    with pytest.raises(InputError, match="holds other files"):
        rebuild_reports(runs, runs[0])
    with pytest.raises(InputError, match="not an annbench run folder"):
        rebuild_reports([tmp_path])


def test_a_run_in_which_nothing_worked_has_a_report(make_run, tmp_path):
    make_run(tmp_path, {}, failures=[("tree", "failed", "no luck")])
    text = (rebuild_reports([tmp_path]) / "report.md").read_text()
    assert "No setting was measured" in text
    assert "| tree | failed | no luck |" in text
