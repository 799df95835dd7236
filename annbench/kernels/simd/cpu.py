"""What each kind of CPU offers the kernels."""

import os
import sys
from importlib import import_module
from typing import Any, NamedTuple

import numba
from numba.core.registry import cpu_target

from annbench.errors import InputError

SWITCH = "ANNBENCH_SIMD"
TARGET = tuple(map(str, cpu_target.target_context.codegen().magic_tuple()))
"""The system, CPU and features that Numba compiles for."""


class InstructionSet(NamedTuple):
    name: str
    needs: tuple[str, ...]
    """LLVM's names of the features."""
    width: int
    """32-bit lanes in a block."""
    byte_dot: str = ""
    """The instruction that multiplies bytes, if there is one."""
    lanes: int = 0
    """32-bit lanes in that instruction."""

    @property
    def byte_range(self) -> int:
        """`pmaddubsw` saturates at 16 bits, which 2 * (128 + 79) * 79 just fits."""
        return 79 if self.byte_dot == "pmaddubsw" else 127

    @property
    def byte_offset(self) -> int:
        """What makes one side of a product unsigned. ARM's takes both signed."""
        return 0 if self.byte_dot == "sdot" else 128


INSTRUCTION_SETS = (
    InstructionSet("avx512-vnni", ("+avx512f", "+avx512vnni"), 32, "vpdpbusd", 16),
    InstructionSet("avx512", ("+avx512f", "+avx512bw"), 32, "pmaddubsw", 16),
    InstructionSet("avx-vnni", ("+avx2", "+avxvnni"), 16, "vpdpbusd", 8),
    InstructionSet("avx2", ("+avx2",), 16, "pmaddubsw", 8),
    InstructionSet("neon-dot", ("+dotprod",), 16, "sdot", 4),
    InstructionSet("float32", ("+avx512f",), 32),
    InstructionSet("float32", (), 16),
)


def _has_arm_dot_product() -> bool:
    """LLVM's list of an ARM CPU's features leaves this one out, so the system is asked."""
    if not TARGET[0].startswith(("aarch64", "arm64")):
        return False
    settings: Any = numba.config
    if settings.CPU_NAME is not None or settings.CPU_FEATURES is not None:
        return False  # the code is meant for a named CPU, which need not be this one
    if sys.platform == "darwin":
        return True  # every ARM Mac has it
    features = import_module("numpy._core._multiarray_umath").__cpu_features__
    return bool(features.get("ASIMDDP"))


def _offered() -> dict[str, InstructionSet]:
    """By name, the best first."""
    features = set(TARGET[2].split(","))
    if _has_arm_dot_product():
        features.add("+dotprod")
    offered: dict[str, InstructionSet] = {}
    for instruction_set in INSTRUCTION_SETS:
        if features.issuperset(instruction_set.needs):
            offered.setdefault(instruction_set.name, instruction_set)
    return offered


OFFERED = _offered()
_WANTED = os.environ.get(SWITCH) or next(iter(OFFERED))
if _WANTED not in OFFERED:
    raise InputError(f"{SWITCH} is {_WANTED!r}, but this CPU offers {', '.join(OFFERED)}")
CPU = OFFERED[_WANTED]
