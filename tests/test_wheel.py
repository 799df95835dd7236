"""A third party's path, from the built wheel alone: new-plugin, install, check, run, report."""

import csv
import os
import site
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np

from annbench.datasets import load_lazily, metric_named
from annbench.options import DataOptions
from annbench.scoring import find_truth

ROOT = Path(__file__).parents[1]


def test_a_new_plugin_beside_the_wheel(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*line, cwd=tmp_path):
        done = subprocess.run(line, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(project):
        wheels = tmp_path / f"wheels-of-{project.name}"
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", wheels, cwd=project)
        run(python, "-m", "installer", "--no-compile-bytecode", *wheels.iterdir())

    # The new environment borrows this one's libraries. It reads none of their .pth files, so an
    # editable checkout stays out of sight.
    venv.create(tmp_path / "env", symlinks=True)
    python, annbench = tmp_path / "env/bin/python", tmp_path / "env/bin/annbench"
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    install(ROOT)
    assert run(python, "-c", "import annbench; print(annbench.__file__)").startswith(str(packages))

    run(annbench, "new-plugin", "my-tree")
    install(tmp_path / "my-tree")
    assert "broken" not in run(annbench, "list")
    # Compiling the other built-in algorithms again for this environment would take minutes.
    (entry_points,) = packages.glob("annbench-*.dist-info/entry_points.txt")
    entry_points.write_text(
        "[annbench]\nsklearn = annbench_plugins.scikit_learn\nreaders = annbench_plugins.readers\n"
    )

    assert "my-tree of annbench-my-tree passes: 12 passed" in run(annbench, "check", "my-tree")
    np.save(tmp_path / "points.npy", np.random.default_rng(0).normal(size=(99, 3)))
    (points,) = load_lazily(tmp_path / "points.npy", DataOptions(), {})
    find_truth(
        points.read().train, points.test, metric_named("euclidean"), 10
    )  # cached, for the same reason
    settings = ["--param", "my-tree.directions=8", "--param", "my-tree.candidates=99"]
    run(annbench, "run", "--algos", "all", "--dataset", "points.npy", "--out", "out", *settings)
    with (tmp_path / "out/results.csv").open() as file:
        recalls = {row["algorithm"]: float(row["recall"]) for row in csv.DictReader(file)}
    assert recalls == {"my-tree": 1, "sklearn": 1}
    for report in ("report.md", "report.html"):
        assert "my-tree" in (tmp_path / "out" / report).read_text()
