"""Each way of multiplying that this CPU offers, and a CPU without vector extensions."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from numpy._core import _multiarray_umath

from annbench.kernels.simd import cpu
from annbench.kernels.simd.cpu import CPU, OFFERED, SWITCH

SCRIPT = Path(__file__).with_name("check_answers.py")
OTHERS = [pytest.param({SWITCH: name}, name, id=name) for name in OFFERED if name != CPU.name]


def checked(environment, *arguments):
    command = [sys.executable, SCRIPT, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("environment", "name"),
    [pytest.param({"NUMBA_CPU_NAME": "generic", SWITCH: ""}, "float32", id="generic"), *OTHERS],
)
def test_the_answers_are_right(environment, name):
    done = checked(environment)
    assert done.stdout.split() == [name], done.stderr


def test_a_path_that_the_cpu_lacks_is_refused():
    assert "this CPU offers" in checked({SWITCH: "mmx"}).stderr


@pytest.mark.parametrize(
    ("system", "triple", "reported", "name"),
    [
        ("linux", "aarch64-unknown-linux-gnu", True, "neon-dot"),
        ("linux", "aarch64-unknown-linux-gnu", False, "float32"),
        ("darwin", "arm64-apple-darwin23.0.0", False, "neon-dot"),
    ],
)
def test_arms_dot_product_is_found_without_llvm(monkeypatch, system, triple, reported, name):
    monkeypatch.setattr(cpu, "TARGET", (triple, "generic", "+neon,+crc"))
    monkeypatch.setattr(cpu.sys, "platform", system)
    monkeypatch.setitem(vars(_multiarray_umath)["__cpu_features__"], "ASIMDDP", reported)
    assert next(iter(cpu._offered())) == name
