from pathlib import Path

import pytest

from annbench import InputError
from annbench.plugin.scaffold import write_plugin

ROOT = Path(__file__).parents[1]


def files_in(folder):
    return {
        path.relative_to(folder): path.read_text()
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def test_the_example_is_the_template(tmp_path, monkeypatch):
    monkeypatch.setattr("annbench.plugin.scaffold.find_spec", lambda module: None)
    assert files_in(write_plugin("example", tmp_path)) == files_in(ROOT / "plugins" / "example")


def test_nothing_keeps_the_name_of_the_example(tmp_path):
    files = files_in(write_plugin("My_tree-2", tmp_path))
    assert 'name = "My_tree-2"' in files[Path("annbench_my_tree_2/__init__.py")]
    assert "example" not in str(files).lower()


@pytest.mark.parametrize(
    "name",
    ["", "../up", "2d", "a b", 'a"b', "a-", "a\n", "é", "a" * 41, "all", "sklearn", "plugins"],
)
def test_a_bad_name_writes_nothing(tmp_path, name):
    with pytest.raises(InputError):
        write_plugin(name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_existing_folder_is_left_alone(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "README.md").write_text("notes")
    with pytest.raises(InputError, match="exists"):
        write_plugin("mine", tmp_path)
    assert files_in(tmp_path / "mine") == {Path("README.md"): "notes"}
