"""A vector type for Numba. LLVM fits it to the CPU's registers; only two steps name a CPU.

Offsets count elements from the start of a C-ordered array, and are checked only under
`NUMBA_BOUNDSCHECK=1`.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from annbench.kernels.simd.cpu import CPU

WIDTH = CPU.width
LINE = 16
"""32-bit lanes in a cache line."""
BYTE_RANGE, BYTE_OFFSET = float(CPU.byte_range), CPU.byte_offset

Vector: TypeAlias = Any
_I8, _I16, _I32, _I64 = map(ir.IntType, (8, 16, 32, 64))
_F32 = ir.FloatType()


class VectorType(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"{element}x{lanes}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def _operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    """`typer` maps argument types to a signature and a function that emits the code."""
    return intrinsic(prefer_literal=True)(typer)


def _emit(body: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: body(builder, *values)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _address(
    context: Any, builder: Any, signature: Any, values: Any, pointee: Any, checked: bool = True
) -> Any:
    array, offset = context.make_array(signature.args[0])(context, builder, values[0]), values[1]
    if checked and context.enable_boundscheck:
        element_bytes = signature.args[0].dtype.bitwidth // 8
        last = builder.add(offset, _I64(context.get_abi_sizeof(pointee) // element_bytes - 1))
        for end in (offset, last):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.bitcast(builder.gep(array.data, [offset]), pointee.as_pointer())


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(lanes))(lanes))


def _as(builder: Any, vector: Any, element: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(element, vector.type.count))


def _lanes_that(builder: Any, relation: str, position: Any, vector: Any) -> Any:
    """Which of a vector's places stand in this relation to `position`."""
    kind = ir.VectorType(_I32, count := vector.type.count)
    first = builder.insert_element(kind(None), builder.trunc(position, _I32), _I32(0))
    places = kind(list(range(count)))
    return builder.icmp_signed(relation, places, _pick(builder, first, first, [0] * count))


@_operation
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, values, kind), align=1)

    return VectorType(array.dtype, lanes.literal_value)(array, types.intp, lanes), emit


@_operation
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, values[2].type)
        builder.store(values[2], address, align=1)

    return types.none(array, types.intp, vector), emit


@_operation
def item(_: Any, array: Any, offset: Any) -> Any:
    """One element, without the cost of Python's negative indices."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(array.dtype)
        return builder.load(_address(context, builder, signature, values, kind))

    return array.dtype(array, types.intp), emit


@_operation
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, _I8, checked=False)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.none(array, types.intp), emit


@_operation
def per_line(_: Any, array: Any) -> Any:
    """How many of the array's elements fill a cache line, as a constant."""
    count = 32 * LINE // array.dtype.bitwidth
    return types.intp(array), _emit(lambda builder, array: _I64(count))


@_operation
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """`value` in every lane."""

    def emit(builder: Any, value: Any, _: Any) -> Any:
        empty = ir.VectorType(value.type, lanes.literal_value)(None)
        first = builder.insert_element(empty, value, _I32(0))
        return _pick(builder, first, empty, [0] * lanes.literal_value)

    element = types.unliteral(value)
    return VectorType(element, lanes.literal_value)(element, lanes), _emit(emit)


@_operation
def lane(_: Any, vector: Any, position: Any) -> Any:
    return vector.element(vector, types.intp), _emit(ir.IRBuilder.extract_element)


@_operation
def shift_in(_: Any, before: Any, vector: Any) -> Any:
    """The last lane of `before`, then all but the last of `vector`."""
    lanes = range(vector.lanes - 1, 2 * vector.lanes - 1)
    return vector(before, vector), _emit(lambda builder, a, b: _pick(builder, a, b, lanes))


@_operation
def low_halves(_: Any, vector: Any) -> Any:
    """The lower 32 bits of each 64-bit lane."""
    result = VectorType(types.int32, vector.lanes)
    return result(vector), _emit(lambda b, v: b.trunc(v, ir.VectorType(_I32, vector.lanes)))


@_operation
def joined(_: Any, high: Any, low: Any) -> Any:
    """64-bit lanes from their two halves."""

    def emit(builder: Any, first: Any, second: Any) -> Any:
        lanes = (place for at in range(low.lanes) for place in (at, low.lanes + at))
        pairs = _pick(builder, second, first, lanes)
        return builder.bitcast(pairs, ir.VectorType(_I64, low.lanes))

    return VectorType(types.int64, low.lanes)(high, low), _emit(emit)


@_operation
def with_lane(_: Any, vector: Any, position: Any, value: Any) -> Any:
    """`value` must be in every lane. Storing one lane would stall the next load of them all."""

    def emit(builder: Any, vector: Any, position: Any, value: Any) -> Any:
        return builder.select(_lanes_that(builder, "==", position, vector), value, vector)

    return vector(vector, types.intp, value), _emit(emit)


@_operation
def store_chosen(_: Any, array: Any, offset: Any, vector: Any, mask: Any) -> Any:
    """The 64-bit lanes that `mask` names, side by side. It may write as far as all would reach."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (data, offset, vector, mask), step = values, 8 if "+avx512f" in CPU.needs else 1
        for first in range(0, vector.type.count, step):
            part = _pick(builder, vector, vector, range(first, first + step))
            bits = builder.and_(builder.lshr(mask, _I64(first)), _I64(2**step - 1))
            if step > 1:
                chosen = builder.bitcast(builder.trunc(bits, _I8), ir.VectorType(ir.IntType(1), 8))
                name = "llvm.x86.avx512.mask.compress.v8i64"
                part = _call(builder, name, part.type, part, part, chosen)
            builder.store(part, _address(context, builder, signature, (data, offset), part.type), 1)
            offset = builder.add(offset, builder.ctpop(bits))
        return offset

    return types.intp(array, types.intp, vector, types.int64), emit


def _choice(relation: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.select(builder.icmp_signed(relation, a, b), a, b)

    return _operation(lambda _, a, b: (a(a, b), _emit(emit)))


def _comparison(relation: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed(relation, a, b), ir.IntType(a.type.count))
        return builder.zext(bits, _I64)

    return _operation(lambda _, a, b: (types.int64(a, b), _emit(emit)))


# On integer lanes. A comparison gives a mask with one bit for each lane.
minimum, maximum = _choice("<"), _choice(">")
less, equal = _comparison("<"), _comparison("==")


@_operation
def first_lane(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit."""
    return types.int64(types.int64), _emit(lambda b, mask: b.cttz(mask, cgutils.true_bit))


@_operation
def ones_in(_: Any, bits: Any) -> Any:
    """The number of set bits: of a number, or in each lane."""

    def emit(builder: Any, value: Any) -> Any:
        if isinstance(bits, VectorType):
            return _call(builder, f"llvm.ctpop.v{bits.lanes}i32", value.type, value)
        return builder.ctpop(value)

    return bits(bits), _emit(emit)


def _reduction(name: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        element, count = vector.type.element, vector.type.count
        return _call(builder, f"llvm.vector.reduce.{name}.v{count}{element}", element, vector)

    return _operation(lambda _, vector: (vector.element(vector), _emit(emit)))


# On integer lanes.
smallest, largest, total = map(_reduction, ("smin", "smax", "add"))


@_operation
def float_total(_: Any, vector: Any) -> Any:
    """The sum of 32-bit lanes that hold floats."""

    def emit(builder: Any, vector: Any) -> Any:
        vector = _as(builder, vector, _F32)
        while (half := vector.type.count // 2) > 0:
            low, high = (_pick(builder, vector, vector, range(at, at + half)) for at in (0, half))
            vector = builder.fadd(low, high)
        return builder.extract_element(vector, _I32(0))

    return types.float32(vector), _emit(emit)


@_operation
def to_floats(_: Any, vector: Any) -> Any:
    """Integer lanes, converted."""
    convert = ir.IRBuilder.sitofp if vector.element.signed else ir.IRBuilder.uitofp
    result = VectorType(types.float32, vector.lanes)
    return result(vector), _emit(lambda b, v: convert(b, v, ir.VectorType(_F32, vector.lanes)))


def _arithmetic(name: str, element: Any) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        result = getattr(builder, name)(_as(builder, a, element), _as(builder, b, element))
        return builder.bitcast(result, a.type)

    return _operation(lambda _, a, b: (a(a, b), _emit(emit)))


add, xor, both, shifted_right = (_arithmetic(name, _I32) for name in ("add", "xor", "and_", "lshr"))
# On 32-bit lanes that hold floats, whatever their declared type.
plus, minus, times = (_arithmetic(name, _F32) for name in ("fadd", "fsub", "fmul"))


@_operation
def magnitudes(_: Any, vector: Any) -> Any:
    """Of lanes that hold floats."""

    def emit(builder: Any, vector: Any) -> Any:
        bits = _as(builder, vector, _I32)
        return builder.bitcast(builder.and_(bits, bits.type(0x7FFFFFFF)), vector.type)

    return vector(vector), _emit(emit)


@_operation
def below(_: Any, a: Any, b: Any) -> Any:
    """As `less`, on lanes that hold floats."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        lanes = builder.fcmp_ordered("<", _as(builder, a, _F32), _as(builder, b, _F32))
        return builder.zext(builder.bitcast(lanes, ir.IntType(a.type.count)), _I64)

    return types.int64(a, b), _emit(emit)


@_operation
def first_lanes(_: Any, vector: Any, count: Any) -> Any:
    """With zeros in the others. For a constant, LLVM would use `vpexpand`, which stalls on Zen."""

    def emit(builder: Any, vector: Any, count: Any) -> Any:
        return builder.select(_lanes_that(builder, "<", count, vector), vector, vector.type(None))

    return vector(vector, types.intp), _emit(emit)


@_operation
def multiply_add(_: Any, sums: Any, a: Any, b: Any) -> Any:
    """`sums + a * b` on 32-bit lanes that hold floats, whatever their declared type."""

    def emit(builder: Any, *values: Any) -> Any:
        start, left, right = (_as(builder, value, _F32) for value in values)
        result = _call(builder, f"llvm.fmuladd.v{sums.lanes}f32", start.type, left, right, start)
        return builder.bitcast(result, values[0].type)

    return sums(sums, a, b), _emit(emit)


@_operation
def squared_gaps(_: Any, octets: Any, shorts: Any) -> Any:
    """Between unsigned bytes and 16-bit lanes, summed in pairs."""

    def emit(builder: Any, octets: Any, shorts: Any) -> Any:
        count = shorts.type.count
        gaps = builder.sub(builder.zext(octets, shorts.type), shorts)
        gaps = builder.sext(gaps, ir.VectorType(_I32, count))
        squares = builder.mul(gaps, gaps)
        return builder.add(
            *(_pick(builder, squares, squares, range(at, count, 2)) for at in (0, 1))
        )

    return VectorType(types.int32, shorts.lanes // 2)(octets, shorts), _emit(emit)


def _bytes(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(_I8, 4 * vector.type.count))


def _vpdpbusd(builder: Any, sums: Any, *sides: Any) -> Any:
    if llvm.llvm_version_info[0] >= 22:
        sides = tuple(_bytes(builder, side) for side in sides)
    return _call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * CPU.lanes}", sums.type, sums, *sides)


def _pmaddubsw(builder: Any, sums: Any, *sides: Any) -> Any:
    first, second = {
        8: ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"),
        16: ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"),
    }[CPU.lanes]
    kind = ir.VectorType(_I16, 2 * CPU.lanes)
    pairs = _call(builder, first, kind, *(_bytes(builder, side) for side in sides))
    return builder.add(sums, _call(builder, second, sums.type, pairs, kind(1)))


def _sdot(builder: Any, sums: Any, *sides: Any) -> Any:
    octets = (_bytes(builder, side) for side in sides)
    return _call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, *octets)


def _portable_dot(builder: Any, sums: Any, *sides: Any) -> Any:
    """Slow. No codec is chosen that needs it, but the kernels still compile."""
    octets = [_bytes(builder, side) for side in sides]
    for byte in range(4):
        a, b = (_pick(builder, v, v, range(byte, v.type.count, 4)) for v in octets)
        sums = builder.add(
            sums, builder.mul(builder.zext(a, sums.type), builder.sext(b, sums.type))
        )
    return sums


@_operation
def dot4(_: Any, sums: Any, offset: Any, signed: Any) -> Any:
    """Per int32 lane: `sums` plus the dot product of four bytes, BYTE_OFFSET too high, and four."""
    native = {"vpdpbusd": _vpdpbusd, "pmaddubsw": _pmaddubsw, "sdot": _sdot, "": _portable_dot}

    def emit(builder: Any, *values: Any) -> Any:
        if (count := values[0].type.count) <= (CPU.lanes or WIDTH):
            return native[CPU.byte_dot](builder, *(_as(builder, value, _I32) for value in values))
        halves = range(count // 2), range(count // 2, count)
        low, high = (emit(builder, *(_pick(builder, v, v, h) for v in values)) for h in halves)
        return _pick(builder, low, high, range(count))

    return sums(sums, offset, signed), _emit(emit)


@_operation
def sortable(_: Any, bits: Any) -> Any:
    """Turn the bits of floats into int32 that sort in the same order, or back again."""

    def emit(builder: Any, bits: Any) -> Any:
        sign = builder.ashr(bits, bits.type(31))
        return builder.xor(bits, builder.lshr(sign, bits.type(1)))

    kind = bits if isinstance(bits, VectorType) else types.int32
    return kind(kind), _emit(emit)


@_operation
def to_bits(_: Any, value: Any) -> Any:
    return types.int32(types.float32), _emit(lambda builder, value: builder.bitcast(value, _I32))


def _from_half(builder: Any, bits: Any) -> Any:
    """By hand, since without F16C, LLVM would call a routine that may be absent."""
    wide = builder.zext(bits, _I32)
    size = builder.bitcast(builder.shl(builder.and_(wide, _I32(0x7FFF)), _I32(13)), _F32)
    size = builder.bitcast(builder.fmul(size, _F32(2.0**112)), _I32)
    sign = builder.shl(builder.and_(wide, _I32(0x8000)), _I32(16))
    return builder.bitcast(builder.or_(size, sign), _F32)


@_operation
def as_double(_: Any, value: Any) -> Any:
    """A stored value as float64. 16 bits are those of a float16."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if value == types.uint16:
            return builder.fpext(_from_half(builder, values[0]), ir.DoubleType())
        return context.cast(builder, values[0], value, types.float64)

    return types.float64(value), emit


@_operation
def from_bits(_: Any, bits: Any) -> Any:
    return types.float32(types.int32), _emit(lambda builder, bits: builder.bitcast(bits, _F32))
