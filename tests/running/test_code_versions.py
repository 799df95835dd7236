"""Which edits to annbench make a stored job outdated."""

from pathlib import Path

import pytest

import annbench
import annbench_plugins
from annbench.plugin.registry import load_registry
from annbench.running.source import versions_of

THIRD_PARTY = """
import annbench

class Mine(annbench.Algorithm):
    name = "mine"

    def __init__(self, train):
        from annbench.kernels.indexes.exact import ExactIndex

@annbench.hookimpl
def annbench_algorithms():
    return [Mine]
"""
NAMES = {"mine", "brute-force", "cosine-knn", "graph", "sklearn", "hnswlib"}


@pytest.mark.parametrize(
    ("edited", "outdated"),
    [
        ("verdict.py", set()),
        ("errors.py", set()),
        ("timing.py", NAMES),
        ("tile.py", NAMES - {"sklearn", "hnswlib"}),
        ("brute_force.py", {"brute-force", "cosine-knn"}),
        ("hnswlib.py", {"hnswlib"}),
    ],
)
def test_only_what_is_measured_or_how_counts(tmp_path, monkeypatch, edited, outdated):
    folders = [Path(package.__file__).parent for package in (annbench, annbench_plugins)]
    [file] = [file for folder in folders for file in folder.rglob(edited)]
    (plugin := tmp_path / "mine.py").write_text(THIRD_PARTY)
    entries = {name: load_registry([plugin]).find(name) for name in NAMES}
    before = {name: versions_of(entry) for name, entry in entries.items()}
    read = Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"1" * (path == file))
    assert {name for name in NAMES if versions_of(entries[name]) != before[name]} == outdated
