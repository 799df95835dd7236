import sys

import pytest

from annbench.cli import main


def test_bad_input_cannot_drive_the_terminal(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["annbench", "report", "a\x1b[2J\nb"])
    with pytest.raises(SystemExit, match="2"):
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert r"a\x1b[2J\nb" in line
