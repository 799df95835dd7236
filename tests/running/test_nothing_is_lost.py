"""Whatever commands follow one another, no stored answer goes without its successor."""

import itertools
import os
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from annbench.results import read_results

PLUGIN = """
import numpy as np
import annbench

class Dial(annbench.Algorithm):
    name = "dial"
    query_grid = {{"effort": ("low", "middle", "high")}}

    def search(self, queries, k, effort="low"):
        assert effort != {fails_at!r}
        return np.tile({version} + np.arange(k), (len(queries), 1))

@annbench.hookimpl
def annbench_algorithms():
    return [Dial]
"""
EFFORTS = {"low", "middle", "high"}


class Killed(BaseException):
    """Stands for `kill -9`: from then on, no file is replaced or removed."""


def killed_at(patch, change):
    changes = itertools.count()

    def dying(real):
        def call(path, *rest, **options):
            if "jobs" in str(path) and next(changes) >= change:
                raise Killed
            return real(path, *rest, **options)

        return call

    for name in ("replace", "unlink"):
        patch.setattr(os, name, dying(getattr(os, name)))


def command(edit=None, again=False, only=None, kill=None):
    return edit, again, only, kill


COMMANDS = st.builds(
    command,
    st.sampled_from([None, "new", "fails", "typo", "slow"]),
    st.booleans(),
    st.sampled_from([None, "middle"]),
    st.none() | st.integers(0, 40),
)


@settings(max_examples=12)
@given(commands=st.lists(COMMANDS, min_size=2, max_size=4))
@example([command(again=True, only="middle")])
@example([command("slow", again=True), command("typo"), command("fails")])
@example([command("new", kill=9), command("new", kill=20), command(again=True, kill=12)])
def test_no_answer_disappears_without_its_successor(benchmark, tmp_path_factory, commands):
    folder = tmp_path_factory.mktemp("sequence")
    plugin, out, version = folder / "dial.py", folder / "out", 0

    def run(**options):
        return benchmark("dial", out, plugins=[plugin], folds=2, **options)

    def stored():
        rows = [row for row in read_results(out).rows if row.status == "ok"]
        assert len(rows) == len(EFFORTS)
        return {row.query_params["effort"]: row for row in rows}

    plugin.write_text(PLUGIN.format(version=version, fails_at=None))
    run()
    marks = {row.versions["code"]: row.hits for row in stored().values()}
    for edit, again, only, kill in commands:
        before = stored()
        if edit in ("new", "fails", "typo"):
            version += 100
            text = PLUGIN.format(version=version, fails_at="middle" if edit == "fails" else None)
            plugin.write_text(text + "def (" * (edit == "typo"))
        options = {"timeout": 0.001} if edit == "slow" else {}
        results = None
        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            if kill is not None:
                killed_at(patch, kill)
            params = {"dial.effort": only} if only else {}
            results, succeeded = run(again=again, params=params, **options)
        after = stored()
        assert after.keys() == EFFORTS
        for effort, row in after.items():
            # Every fold of a row is from the version that it names.
            assert np.array_equal(marks.setdefault(row.versions["code"], row.hits), row.hits)
            if edit in ("typo", "slow") or only not in (None, effort):
                assert (row.qps, row.versions) == (before[effort].qps, before[effort].versions)
        if results and not succeeded:
            assert any(row.status in ("failed", "timeout") for row in results.rows)

    plugin.write_text(PLUGIN.format(version=1, fails_at=None))
    results, succeeded = run()
    assert (succeeded, results.unfinished_jobs) == (True, [])
    assert [(row.status, row.outdated) for row in results.rows] == [("ok", False)] * 3
    assert len(list(out.rglob("jobs/*/*.h5"))) == 6
