import sys

import pytest

from annbench.cli import main


def test_bad_input_cannot_drive_the_terminal(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["annbench", "report", "a\x1b[2J\nb"])
    with pytest.raises(SystemExit, match="2"):
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert r"a\x1b[2J\nb" in line


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rn", "No such command"),
        ("run", "--dataset"),
        ("run --dataset", "requires an argument"),
        ("run --dataset digits --algo sklearn", "--algos"),
        ("tune --dataset a --dataset b", "--dataset is given more than once"),
        ("tune --dataset a -k 1 --k 3", "takes one value of each option"),
        ("run --dataset digits --seed ten", "`annbench run --help`"),
    ],
)
def test_a_mistyped_command_is_one_line(monkeypatch, capsys, words, message):
    monkeypatch.setattr(sys, "argv", ["annbench", *words.split()])
    with pytest.raises(SystemExit, match="2"):
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(("words", "start"), [([], "Usage:"), (["--version"], "annbench 0.")])
def test_no_command_is_needed_for_the_help_or_the_version(monkeypatch, capsys, words, start):
    monkeypatch.setattr(sys, "argv", ["annbench", *words])
    with pytest.raises(SystemExit):
        main()
    assert "".join(capsys.readouterr()).startswith(start)


def test_ctrl_c_exits_with_130(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("annbench.plugin.registry.load_registry", interrupt)
    monkeypatch.setattr(sys, "argv", ["annbench", "check", "graph"])
    with pytest.raises(SystemExit, match="130"):
        main()
