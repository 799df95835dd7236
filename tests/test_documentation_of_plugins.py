"""The code on the tutorial, protocol and Python pages runs as it stands."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import annbench
from annbench.checking.checks import CHECKS
from annbench.cli import make_app
from annbench.plugin.registry import load_registry

ROOT = Path(__file__).parents[1]
TUTORIAL, PROTOCOL, PYTHON = (
    (ROOT / "docs" / f"{page}.md").read_text() for page in ("plugin-tutorial", "protocol", "python")
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def saved_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])  # a plugin file adds its folder
    for page in (TUTORIAL, PROTOCOL):
        names = re.findall(r"Save\sthis\sas\s`(.+?)`", page)
        for name, code in zip(names, blocks(page, "python"), strict=True):
            Path(name).write_text(code)


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_first_plugin_takes_fifteen_lines():
    assert len(Path("scipy_tree.py").read_text().splitlines()) <= 15


def test_the_tutorials_commands(monkeypatch):
    output = ""
    for line in "".join(blocks(TUTORIAL, "sh")).splitlines():
        if line.startswith("pip install"):  # test_wheel.py installs it in earnest
            monkeypatch.setenv("PYTHONPATH", "my-tree")
        elif line.startswith("annbench"):
            done = CliRunner().invoke(make_app(), shlex.split(line)[1:], catch_exceptions=False)
            assert done.exit_code == 0, done.output
            output += done.stdout
        else:
            output += python("-m", *shlex.split(line))
    assert "scipy-tree of scipy_tree.py passes" in output
    assert "tuned-tree of tuned.py passes" in output
    assert "1 passed in" in output
    assert "scipy-tree" in next(Path("reports").glob("*/report.md")).read_text()


def test_the_protocols_plugins():
    registry = load_registry(["ring.py", "ported.py"])
    ring = annbench.load("ring:rows=500", queries=20, plugins="ring.py")
    index = annbench.build(registry.find("ported").algorithm, ring.train)
    nearest = (ring.test.astype(float) @ ring.train.T).argmax(axis=1)
    assert np.allclose(
        ring.train[index.search(ring.test, 1, eps=0)[:, 0]], ring.train[nearest], 0, 1e-3
    )


def test_the_protocol_lists_every_check_and_attribute():
    documented = set(re.findall(r"^\| `([\w-]+)", PROTOCOL, re.MULTILINE))
    public = {name for name in dir(annbench.Algorithm) if not name.startswith("_")}
    assert {*CHECKS, *public} <= documented


def test_the_python_page():
    Path("page.py").write_text("".join(blocks(PYTHON, "python")))
    results = runpy.run_path("page.py")["results"]
    assert results["recall"].tolist() == [1]
    assert Path(results.attrs["report"]).is_file()


@pytest.mark.parametrize("name", ["index-tutorial", "model-tutorial", "writes"])
def test_a_tutorial_runs_and_prints_what_it_shows(name):
    page, names, output = (ROOT / "docs" / f"{name}.md").read_text(), {}, ""
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(code, names)
        elif language == "sh":
            output = "".join(python("-m", *shlex.split(line)) for line in code.splitlines())
        else:
            assert " ".join(code.split()[:3]) in " ".join(output.split())
