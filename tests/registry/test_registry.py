import pytest

from annbench.errors import InputError
from annbench.plugin.registry import load_registry

SOUND = """
import annbench

class Mine(annbench.Algorithm):
    name = "{name}"
    groups = ("mine",)

@annbench.hookimpl
def annbench_algorithms():
    return [Mine]
"""
BROKEN = {
    "raises": ("raise ValueError('oh')", "ValueError: oh"),
    "syntax": ("def", "SyntaxError"),
    "exits": ("import sys; sys.exit(0)", "exit(0)"),
    "segfaults": ("import ctypes; ctypes.string_at(0)", "SIGSEGV"),
    "misspelt": (SOUND.replace("_algorithms", "_algorithm"), "did you mean 'annbench_algorithms'"),
    "unmarked": (SOUND.replace("@annbench.hookimpl", ""), "put @annbench.hookimpl"),
    "empty": ("", "no hook"),
    "bare": (SOUND.replace("[Mine]", "Mine"), "must return a list"),
    "stranger": (SOUND.replace("[Mine]", "[dict]"), "not a subclass"),
    "nameless": (SOUND.replace("name =", "title ="), "needs a `name`"),
    "metric": (SOUND.replace('groups = ("mine",)', 'metrics = "cosine"'), "tuple of names"),
    "twin": (SOUND.format(name="sklearn"), "'sklearn' is taken by annbench"),
}


def install(folder, name, source):
    """A distribution with one entry point, as pip would leave it."""
    info = folder / f"pkg_{name}-1.2.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: pkg-{name}\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text(f"[annbench]\n{name} = plugin_{name}\n")
    (folder / f"plugin_{name}.py").write_text(source)


def test_broken_packages_are_named_and_harm_no_other(tmp_path, monkeypatch, capsys):
    for name, (source, _) in BROKEN.items():
        install(tmp_path, name, source)
    install(tmp_path, "sound", SOUND.format(name="sound") + "print('noise')")
    monkeypatch.syspath_prepend(tmp_path)
    registry = load_registry()

    faults = {fault.plugin.name: str(fault) for fault in registry.faults}
    assert faults.keys() == BROKEN.keys()
    for name, (_, cause) in BROKEN.items():
        assert cause in faults[name]
        assert f"pkg-{name} 1.2" in faults[name]
    sound = registry.find("sound")
    assert (sound.package, sound.version) == ("pkg-sound", "1.2")
    assert registry.find("sklearn").package == "annbench"
    assert "digits" in registry.named_sets
    assert capsys.readouterr().out == ""

    assert len(registry.select("all").faults) == len(BROKEN)
    assert [entry.name for entry in registry.select("mine, sklearn,sound").algorithms] == [
        "sound",
        "sklearn",
    ]
    assert not registry.select("sound").faults
    assert [fault.name for fault in registry.select("raises").faults] == ["raises"]
    with pytest.raises(InputError, match="pkg-raises"):
        registry.find("raises")


def test_an_import_that_hangs_is_given_up(tmp_path):
    (tmp_path / "stuck.py").write_text("while True: pass")
    faults = load_registry([tmp_path / "stuck.py"], import_seconds=0.5).faults
    assert [fault.status for fault in faults if fault.name == "stuck"] == ["timeout"]


def test_a_file_may_import_its_neighbour_and_is_read_again_when_edited(tmp_path):
    (tmp_path / "neighbour_of_plugin.py").write_text("")
    for name in ("one", "two"):
        (tmp_path / "mine.py").write_text("import neighbour_of_plugin" + SOUND.format(name=name))
        assert load_registry([tmp_path / "mine.py"]).find(name).package == "mine.py"


@pytest.mark.parametrize(
    ("choice", "message"),
    [("sklern", "did you mean 'sklearn'"), ("cor", "did you mean 'core'"), (",", "no algorithm")],
)
def test_mistyped_choices(choice, message):
    with pytest.raises(InputError, match=message):
        load_registry().select(choice)


def test_a_missing_file_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        load_registry([tmp_path / "absent.py"])
