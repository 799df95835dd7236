"""What each kind of CPU offers the kernels."""

from typing import NamedTuple

from annbench.kernels.simd.compiling import cpu_features


class InstructionSet(NamedTuple):
    name: str
    needs: tuple[str, ...]
    """LLVM's names of the features."""
    width: int
    """32-bit lanes in a working vector: two registers on x86."""
    byte_dot: bool


INSTRUCTION_SETS = (
    InstructionSet("AVX-512 VNNI", ("+avx512f", "+avx512vnni"), 32, True),
    InstructionSet("AVX-512", ("+avx512f",), 32, False),
    InstructionSet("AVX2", ("+avx2",), 16, False),
    InstructionSet("portable", (), 16, False),
)
CPU = next(each for each in INSTRUCTION_SETS if set(each.needs) <= set(cpu_features()))
