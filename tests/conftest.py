"""What all tests share: the `needs` marker and repeatable property tests."""

import shutil
from importlib.util import find_spec

import pytest
from hypothesis import settings

GROUPS = ("peers", "dask", "gpu", "browser")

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


def _groups(item):
    return {marker.args[0] for marker in item.iter_markers("needs")}


def pytest_collection_modifyitems(config, items):
    for item in items:
        if unknown := _groups(item) - set(GROUPS):
            raise pytest.UsageError(f"{item.nodeid} needs {unknown}; choose from {GROUPS}")
    if required := set(config.getoption("require")):
        config.hook.pytest_deselected(items=[i for i in items if not _groups(i) & required])
        items[:] = [item for item in items if _groups(item) & required]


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
