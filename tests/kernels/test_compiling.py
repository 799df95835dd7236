"""What is compiled, how often, and who may call it."""

import ast
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import annbench
from annbench.kernels.indexes import exact_dense

CALLS = """
from annbench.kernels.simd.compiling import inline, kernel, routine

@routine
def doubled(value):
    return 2 * value

@inline
def between(value):
    return doubled(value) + 1

@kernel
def first(value):
    return between(value)

@kernel
def second(value):
    return doubled(value) + 2

def show(function):
    print(function(20), *(len(each.stats.cache_misses) for each in (function, doubled)))
"""
INNER = "inline", "step", "stage", "routine"
OUTER = "kernel", "operation"


def output(script, folder, hash_seed=0):
    environment = os.environ | {"ANNBENCH_CACHE": str(folder), "PYTHONPATH": str(folder)}
    environment["PYTHONHASHSEED"] = str(hash_seed)
    return subprocess.check_output([sys.executable, "-c", script], env=environment).decode().split()


def test_a_routine_is_compiled_once_for_all_kernels_and_processes(tmp_path):
    def compiled(name):
        """The answer, and whether the kernel and the routine were compiled."""
        return output(f"from calls import *; show({name})", tmp_path, next(seeds))

    seeds = itertools.count()
    (tmp_path / "calls.py").write_text(CALLS)
    assert compiled("first") == ["41", "1", "1"]
    assert compiled("second") == ["42", "1", "0"]
    assert compiled("first") == ["41", "0", "0"]
    for damage in (Path.unlink, lambda file: file.write_bytes(b"damaged")):
        for file in list(tmp_path.rglob("*doubled*.nb?")):
            damage(file)
        assert compiled("first") == ["41", "0", "1"]


def test_one_query_and_a_batch_share_a_kernel():
    rows = np.random.default_rng(0).normal(size=(6500, 40)).astype(np.float32)
    index = annbench.build("brute-force", rows).algorithm
    index.search(rows[:50], 3)
    index.search(rows[:1], 3)
    assert {signature[1].mutable for signature in exact_dense._search.signatures} == {False}


def test_python_calls_no_step_that_only_kernels_may_call():
    """Such a step has no wrapper, so the call would end the process."""
    files = Path(annbench.__file__).with_name("kernels").rglob("*.py")
    nodes = {file: list(ast.walk(ast.parse(file.read_text()))) for file in files}
    functions = [n for own in nodes.values() for n in own if isinstance(n, ast.FunctionDef)]

    def marked(function, *names):
        return any(ast.unparse(each) in names for each in function.decorator_list)

    inner = {each.name for each in functions if marked(each, *INNER)}
    inner -= {each.name for each in functions if marked(each, *OUTER)}
    methods = {each.name for each in functions if marked(each, "method")}
    calls = {
        (function.name, ast.unparse(call.func))
        for function in functions
        if not marked(function, *INNER, *OUTER)
        for call in ast.walk(function)
        if isinstance(call, ast.Call) and function.name not in methods
    }
    assert {pair for pair in calls if pair[1] in inner} == set()


PLUGIN = """
import numba
from annbench.kernels import kernel

@kernel
def squares(count):
    return sum([each * each for each in range(count)])

@numba.njit
def plain(count):
    return squares(count) + 1

def times(factor):
    return kernel(lambda value: factor * value)

double, triple = times(2), times(3)

@kernel
def both(value):
    return double(value), triple(value)

print(squares(4), plain(4), *both(5))
"""


def test_a_plugins_kernel_may_use_all_of_numba(tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    for _ in ("compiled", "loaded"):
        assert output("import plugin", tmp_path) == ["14", "15", "10", "15"]
