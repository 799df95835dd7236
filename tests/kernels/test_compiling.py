"""The disk cache of compiled kernels."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import annbench

SCRIPT = """
import numpy as np
from annbench.kernels.distances import _measure, distances_to
print(distances_to(np.array([[3, 4]]), np.zeros((1, 2)), [[0]], "euclidean").item())
print("loaded" if _measure.stats.cache_hits else "compiled")
"""


def test_a_damaged_cache_is_rebuilt(tmp_path):
    def run():
        environment = os.environ | {"ANNBENCH_CACHE": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment).split()

    assert run() == [b"5.0", b"compiled"]
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:40])
    assert run() == [b"5.0", b"compiled"]
    assert run() == [b"5.0", b"loaded"]


def test_python_calls_no_step_that_only_kernels_may_call():
    """Such a step has no wrapper, so the call would end the process."""
    files = Path(annbench.__file__).with_name("kernels").rglob("*.py")
    nodes = {file: list(ast.walk(ast.parse(file.read_text()))) for file in files}
    functions = [n for own in nodes.values() for n in own if isinstance(n, ast.FunctionDef)]

    def marked(function, *names):
        return any(ast.unparse(each) in names for each in function.decorator_list)

    inner = {each.name for each in functions if marked(each, "inline", "step", "stage")}
    inner -= {each.name for each in functions if marked(each, "kernel", "_operation")}
    methods = {each.name for each in functions if marked(each, "method")}
    calls = {
        (function.name, ast.unparse(call.func))
        for function in functions
        if not marked(function, "inline", "step", "stage", "kernel", "_operation")
        for call in ast.walk(function)
        if isinstance(call, ast.Call) and function.name not in methods
    }
    assert {pair for pair in calls if pair[1] in inner} == set()
