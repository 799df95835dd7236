"""The disk cache never gives machine code that is stale or damaged, and is read where it is."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import annbench

SCRIPT = """
import numpy as np
from annbench.kernels.distances import _measure, distances_to
print(distances_to(np.array([[3, 4]]), np.zeros((1, 2)), [[0]], "euclidean").item())
print("loaded" if _measure.stats.cache_hits else "compiled")
"""
# Root may write anywhere, so the disk's refusal is staged.
READ_ONLY = """
import errno, os, sys

def refuse(event, arguments):
    writes = event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if writes and str(arguments[0]).startswith(os.environ["ANNBENCH_CACHE"]):
        raise OSError(errno.EROFS, "Read-only file system")

sys.addaudithook(refuse)
"""
IN_A_WORKER = f"""
import subprocess
from annbench._util.cache import cache_environment

for _ in range(2):
    command = [sys.executable, "-c", {READ_ONLY + SCRIPT!r}]
    subprocess.run(command, env=os.environ | cache_environment())
"""


def output(script, folder):
    environment = os.environ | {"ANNBENCH_CACHE": str(folder / "cache")}
    environment["PYTHONDONTWRITEBYTECODE"] = "1"
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, env=environment, cwd=folder, text=True).split()


def cut_short(content):
    return content[:40]


def with_a_page_of_zeros(content):
    start = content.index(b"\x7fELF" if sys.platform == "linux" else b"\xcf\xfa\xed\xfe") + 100
    return content[:start] + bytes(4096) + content[start + 4096 :]


def test_damaged_machine_code_is_compiled_again(tmp_path):
    assert output(SCRIPT, tmp_path) == ["5.0", "compiled"]
    for damaged in (with_a_page_of_zeros, cut_short):
        for file in tmp_path.rglob("*.nbc"):
            file.write_bytes(damaged(file.read_bytes()))
        assert output(SCRIPT, tmp_path) == ["5.0", "compiled"]
    assert output(SCRIPT, tmp_path) == ["5.0", "loaded"]


def test_a_read_only_cache_is_used_and_workers_share_what_it_lacks(tmp_path):
    assert output(READ_ONLY + IN_A_WORKER, tmp_path) == ["5.0", "compiled", "5.0", "loaded"]
    assert output(SCRIPT, tmp_path) == ["5.0", "compiled"]
    assert output(READ_ONLY + SCRIPT, tmp_path) == ["5.0", "loaded"]
    assert output(READ_ONLY + IN_A_WORKER, tmp_path) == ["5.0", "loaded"] * 2


@pytest.mark.parametrize(
    ("edited", "counts"),
    [("plugin/attributes.py", True), ("plugin/protocol.py", True), ("reporting/words.py", False)],
)
def test_the_key_covers_what_kernels_import(tmp_path, edited, counts):
    unneeded = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(Path(annbench.__file__).parent, tmp_path / "annbench", ignore=unneeded)
    script = "import annbench.kernels as kernels; print(kernels.kernel_version())"
    before = output(script, tmp_path)
    with (copy / edited).open("a") as file:
        file.write("# edited\n")
    assert (output(script, tmp_path) != before) == counts


PLUGIN = """
from annbench.kernels import kernel
import parts
from parts import SCALE

@kernel
def work(pair):
    return SCALE * pair.first + parts.offset()

print(work(parts.Pair(first=1, second=2)), len(work.stats.cache_hits))
"""
PARTS = """
import collections, numba

Pair = collections.namedtuple("Pair", "{fields}")
SCALE = {scale}

@numba.njit
def offset():
    return STEP

STEP = {step}
"""


def test_a_plugins_kernel_follows_what_it_takes_from_other_files(tmp_path):
    def answer_and_hits(fields, scale, step):
        (tmp_path / "parts.py").write_text(PARTS.format(fields=fields, scale=scale, step=step))
        return output("import plugin", tmp_path)

    (tmp_path / "plugin.py").write_text(PLUGIN)
    assert answer_and_hits("first second", 10, 0) == ["10", "0"]
    assert answer_and_hits("first second", 10, 0) == ["10", "1"]
    assert answer_and_hits("second first", 10, 0) == ["10", "0"]
    assert answer_and_hits("second first", 20, 0) == ["20", "0"]
    assert answer_and_hits("second first", 20, 3) == ["23", "0"]
