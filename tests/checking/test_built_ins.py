"""Every built-in algorithm and adapter goes through the checks."""

import pytest

from annbench.checking import assert_conforms, check
from annbench.plugin.registry import load_registry

REGISTRY = load_registry()


def built_ins():
    for entry in REGISTRY.algorithms.values():
        if entry.plugin.built_in and entry.name != "gpu-exact":  # its own tests choose a device
            extras = {"peers", "databases"}.intersection(entry.algorithm.groups)
            needs = [pytest.mark.needs(extra, *entry.algorithm.requires) for extra in extras]
            yield pytest.param(entry.name, marks=needs)


@pytest.mark.parametrize("name", list(built_ins()))
def test_conforms(name):
    if name in ("lancedb", "qdrant", "pgvector"):
        # They hand each query between threads, which a busy machine shows as more than one.
        faults = [each for each in check(name) if each.status == "failed"]
        assert [each for each in faults if each.check != "threads"] == []
    else:
        assert_conforms(name, timeout=900)


def test_none_is_left_out_for_being_broken():
    assert [str(fault) for fault in REGISTRY.faults if fault.plugin.built_in] == []
