"""What each kind of CPU offers the kernels."""

import os
from typing import NamedTuple

from numba.core.registry import cpu_target

from annbench.errors import InputError

SWITCH = "ANNBENCH_SIMD"
TARGET = tuple(cpu_target.target_context.codegen().magic_tuple())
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
OFFERED: dict[str, InstructionSet] = {}
for _each in INSTRUCTION_SETS:
    if set(_each.needs) <= set(str(TARGET[2]).split(",")):
        OFFERED.setdefault(_each.name, _each)
if (_wanted := os.environ.get(SWITCH) or next(iter(OFFERED))) not in OFFERED:
    raise InputError(f"{SWITCH} is {_wanted!r}, but this CPU offers {', '.join(OFFERED)}")
CPU = OFFERED[_wanted]
