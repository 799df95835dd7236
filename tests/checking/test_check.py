"""The checks as an author runs them: in a process of their own, from pytest or the command."""

import subprocess
import sys

import pytest

import annbench
from annbench.checking import assert_conforms, check

PLUGIN = """
import ctypes, time
import annbench

class Broken(annbench.Algorithm):
    name = "broken"

    def search(self, queries, k):
        {body}

@annbench.hookimpl
def annbench_algorithms():
    return [Broken]
"""


@pytest.fixture
def write(tmp_path):
    def write(body):
        path = tmp_path / "broken.py"
        path.write_text(PLUGIN.format(body=body))
        return path

    return write


def command(*arguments):
    line = [sys.executable, "-m", "annbench", "check", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)


def test_a_crash_is_a_failure_that_names_the_line(write):
    done = command("broken", "--plugin", write("ctypes.string_at(0)"))
    assert done.returncode == 1
    assert "failed   shape          it crashed (SIGSEGV)" in done.stdout
    assert 'broken.py", line 9 in search' in done.stdout
    assert "broken of broken.py does not pass" in done.stdout
    assert done.stderr == ""


def test_a_hang_is_cut_short(write):
    outcomes = check("broken", [write("time.sleep(600)")], timeout=0.5)
    (failed,) = [outcome for outcome in outcomes if outcome.status == "failed"]
    assert (failed.check, "time limit of 0.5 s" in failed.message) == ("shape", True)
    assert outcomes[-1].status == "skipped"


def test_an_unknown_name_is_bad_input():
    done = command("sklern")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "annbench: unknown algorithm 'sklern'; did you mean 'sklearn'?\n"


def test_turning_down_all_the_data_is_no_pass():
    class Choosy(annbench.Algorithm):
        name = "choosy"

        @classmethod
        def skip_reason(cls, problem):
            return "it needs a million rows"

    with pytest.raises(AssertionError, match="it needs a million rows"):
        assert_conforms(Choosy)


def test_a_missing_requirement_is_named():
    class Needy(annbench.Algorithm):
        name = "needy"
        requires = ("no_such_library",)

    with pytest.raises(annbench.InputError, match="install no_such_library"):
        check(Needy)
