"""Multiplying bytes, by the instruction that each kind of CPU has for it."""

from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

from annbench.kernels.simd.cpu import CPU
from annbench.kernels.simd.emitting import I8, I16, I32, as_lanes, call, emitter, operation, pick

_IN_PAIRS = CPU.byte_dot == "pmaddubsw"
SMALL_SUM = 2**15 - 1 if _IN_PAIRS else 2**40
"""The most that the products of two of a lane's bytes may add up to in `small_dot4`."""


def _bytes(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(I8, 4 * vector.type.count))


def _vpdpbusd(builder: Any, sums: Any, *sides: Any) -> Any:
    if llvm.llvm_version_info[0] >= 22:
        sides = tuple(_bytes(builder, side) for side in sides)
    return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * CPU.lanes}", sums.type, sums, *sides)


def _pairs(builder: Any, *sides: Any) -> Any:
    name = {8: "llvm.x86.avx2.pmadd.ub.sw", 16: "llvm.x86.avx512.pmaddubs.w.512"}[CPU.lanes]
    kind = ir.VectorType(I16, 2 * CPU.lanes)
    return call(builder, name, kind, *(_bytes(builder, side) for side in sides))


def _add_pairs(builder: Any, sums: Any, *sides: Any) -> Any:
    pairs = _pairs(builder, *sides)
    return builder.bitcast(builder.add(builder.bitcast(sums, pairs.type), pairs), sums.type)


def _add_widened(builder: Any, sums: Any, pairs: Any) -> Any:
    name = {8: "llvm.x86.avx2.pmadd.wd", 16: "llvm.x86.avx512.pmaddw.d.512"}[CPU.lanes]
    kind = ir.VectorType(I16, 2 * CPU.lanes)
    return builder.add(sums, call(builder, name, sums.type, builder.bitcast(pairs, kind), kind(1)))


def _pmaddubsw(builder: Any, sums: Any, *sides: Any) -> Any:
    return _add_widened(builder, sums, _pairs(builder, *sides))


def _sdot(builder: Any, sums: Any, *sides: Any) -> Any:
    """In assembly, since LLVM aborts on its intrinsic for a CPU whose model it does not know."""
    llvm.initialize_native_asmparser()
    values = [sums, *(_bytes(builder, side) for side in sides)]
    kind = ir.FunctionType(sums.type, [value.type for value in values])
    text = ".arch_extension dotprod\nsdot $0.4s, $2.16b, $3.16b"
    # The result takes the register of the sums; `w` is any SIMD register.
    instruction = ir.InlineAsm(kind, text, "=w,0,w,w")
    return builder.call(instruction, values, attrs=("readnone", "nounwind"))


def _portable(builder: Any, sums: Any, *sides: Any) -> Any:
    """Slow. No codec is chosen that needs it, but the kernels still compile."""
    octets = [_bytes(builder, side) for side in sides]
    for byte in range(4):
        a, b = (pick(builder, v, v, range(byte, v.type.count, 4)) for v in octets)
        sums = builder.add(
            sums, builder.mul(builder.zext(a, sums.type), builder.sext(b, sums.type))
        )
    return sums


def _by_registers(native: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        if (count := values[0].type.count) <= (CPU.lanes or CPU.width):
            return native(builder, *(as_lanes(builder, value, I32) for value in values))
        halves = range(count // 2), range(count // 2, count)
        low, high = (emit(builder, *(pick(builder, v, v, h) for v in values)) for h in halves)
        return pick(builder, low, high, range(count))

    return emitter(emit)


_DOT = {"vpdpbusd": _vpdpbusd, "pmaddubsw": _pmaddubsw, "sdot": _sdot, "": _portable}[CPU.byte_dot]


@operation
def dot4(_: Any, sums: Any, offset: Any, signed: Any) -> Any:
    """Per int32 lane: `sums` plus the dot product of four bytes, BYTE_OFFSET too high, and four."""
    return sums(sums, offset, signed), _by_registers(_DOT)


@operation
def small_dot4(_: Any, small: Any, offset: Any, signed: Any) -> Any:
    """As `dot4`, for `add_small`. Without VNNI it sums in 16 bits, at half the multiplications."""
    return small(small, offset, signed), _by_registers(_add_pairs if _IN_PAIRS else _DOT)


@operation
def add_small(_: Any, sums: Any, small: Any) -> Any:
    emit = _by_registers(_add_widened) if _IN_PAIRS else emitter(ir.IRBuilder.add)
    return sums(sums, small), emit
