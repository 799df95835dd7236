"""What all tests share: the `needs` marker, repeatable property tests and made-up runs."""

import os
import shutil
import tempfile
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from annbench._util.cache import CACHE_VARIABLE, cache_folder
from annbench.results import Answer, Job, Machine, Run, RunWriter
from annbench.scoring import Reference
from annbench.workloads import Scenario

GROUPS = ("peers", "databases", "dask", "gpu", "browser")

settings.register_profile("annbench", derandomize=True, deadline=None, database=None)
settings.load_profile("annbench")


def pytest_addoption(parser):
    parser.addoption(
        "--require",
        choices=GROUPS,
        action="append",
        default=[],
        help="run just the tests that need this extra, and fail those that would be skipped",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(group, *import_names): needs an extra or a browser")
    # A cache of the tests' own, but for the compiled kernels, which take minutes to make.
    kernels, own = cache_folder("kernels").resolve(), tempfile.TemporaryDirectory()
    config.add_cleanup(own.cleanup)
    Path(own.name, "kernels").symlink_to(kernels)
    os.environ[CACHE_VARIABLE] = own.name


@pytest.fixture(scope="session")
def until():
    """Waits for a condition, and returns its value."""

    def wait(condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.005)
        return result

    return wait


def _groups(item):
    return {marker.args[0] for marker in item.iter_markers("needs")}


def _can_be_installed(item):
    """ScaNN has no build for Python 3.14, so no environment can require it."""
    return not any("scann" in marker.args for marker in item.iter_markers("needs"))


def pytest_collection_modifyitems(config, items):
    for item in items:
        if unknown := _groups(item) - set(GROUPS):
            raise pytest.UsageError(f"{item.nodeid} needs {unknown}; choose from {GROUPS}")
    if required := set(config.getoption("require")):
        chosen = [item for item in items if _groups(item) & required and _can_be_installed(item)]
        config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
        items[:] = chosen


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        group, *modules = marker.args
        missing = [module for module in modules if find_spec(module) is None]
        if group == "browser" and not shutil.which("chromium"):
            missing.append("chromium on PATH")
        if missing:
            reason = f"needs {', '.join(missing)} ({group})"
            if group in item.config.getoption("require"):
                pytest.fail(reason, pytrace=False)
            pytest.skip(reason)


@pytest.fixture(scope="session")
def make_run():
    """Writes a run folder from made-up answers, without running any algorithm."""
    return _make_run


def _make_run(
    path, curves, *, classes=("cat", "dog", "owl"), queries=400, failures=(), jobs=None, **changes
):
    """`curves` maps a name to settings: (recall, queries/s[, fields of `Answer`]).

    `jobs` gives further fields of a name's `Job`, and `changes` those of the `Run`.
    A query's vote is right if it has half of its neighbours or more, so accuracy rises with recall.
    """
    machine = Machine("here", "Test CPU", 2, 8, "Linux x86_64")
    own = {"dataset": "toy", "data_hash": "ab" * 16, "rows": 1000, "dimensions": 8, "folds": 1}
    own |= {"queries": queries, "metric": "euclidean", "classes": classes, "k": 10}
    scenario = Scenario(**{name: changes.pop(name, value) for name, value in own.items()})
    scenario = scenario.asking(scenario.k)
    conditions = {
        "threads": 1,
        "seed": 0,
        "ties": "nearest",
        "machine": machine,
        "started": "today",
    }
    conditions |= {
        "versions": {"python": "3"},
        "commands": ["annbench run"],
        "scenarios": [scenario],
    }
    # Row n is of class n // 10, so ten rows make a unanimous vote. Distance 1 is a hit, 2 a miss.
    count, ranks = len(classes) or 1, np.arange(10)
    labels, train_labels = np.arange(queries) % count, np.arange(10 * count) // 10
    reference = Reference(10 * labels[:, None] + ranks, radius=np.ones(queries))
    if classes:
        reference = replace(reference, labels=labels, votes=labels, train_labels=train_labels)
    with RunWriter(path, Run(**conditions | changes)) as writer:
        for name, curve in curves.items():
            job = Job(scenario.key, name, **{"metric": "euclidean"} | (jobs or {}).get(name, {}))
            writer.save_reference(job, 0, reference)
            for effort, (recall, qps, *extra) in enumerate(curve):
                hits = np.clip(round(recall * queries * 10) - 10 * np.arange(queries), 0, 10)
                ids = 10 * ((labels + (hits < 5)) % count)[:, None] + ranks
                distances = 1.0 + (ranks >= hits[:, None])
                costs = {"build_seconds": qps / 1e4, "index_bytes": round(qps * 100)}
                costs |= {"pass_seconds": np.array([0.99, 1, 1.01]) * queries / qps}
                costs |= {"latency_seconds": np.linspace(1, 3, 50) / qps, "peak_bytes": 10**7}
                costs |= extra[0] if extra else {}
                writer.save(job, Answer({"effort": effort}, 0, ids, distances, **costs))
        for name, status, reason in failures:
            writer.fail(Job(scenario.key, name, "euclidean"), {}, status, reason)
        return writer.write_results()
