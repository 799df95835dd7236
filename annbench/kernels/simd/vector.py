"""A vector type for Numba. LLVM fits it to the CPU's registers; only one step names a CPU.

Offsets count elements from the start of a C-ordered array, and are checked only under
`NUMBA_BOUNDSCHECK=1`.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from annbench.kernels.simd.cpu import CPU
from annbench.kernels.simd.emitting import (
    F32,
    I8,
    I32,
    I64,
    as_lanes,
    call,
    emitter,
    in_every_lane,
    operation,
    pick,
)

WIDTH = CPU.width
LINE = 16
"""32-bit lanes in a cache line."""
BYTE_RANGE, BYTE_OFFSET = float(CPU.byte_range), CPU.byte_offset

type Vector = Any


class VectorType(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"{element}x{lanes}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def _address(
    context: Any, builder: Any, signature: Any, values: Any, pointee: Any, checked: bool = True
) -> Any:
    array, offset = context.make_array(signature.args[0])(context, builder, values[0]), values[1]
    if checked and context.enable_boundscheck:
        element_bytes = signature.args[0].dtype.bitwidth // 8
        last = builder.add(offset, I64(context.get_abi_sizeof(pointee) // element_bytes - 1))
        for end in (offset, last):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.bitcast(builder.gep(array.data, [offset]), pointee.as_pointer())


def _lanes_that(builder: Any, relation: str, position: Any, vector: Any) -> Any:
    """Which of a vector's places stand in this relation to `position`."""
    position = in_every_lane(builder, builder.trunc(position, I32), vector.type.count)
    return builder.icmp_signed(relation, position.type(list(range(vector.type.count))), position)


@operation
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, values, kind), align=1)

    return VectorType(array.dtype, lanes.literal_value)(array, types.intp, lanes), emit


@operation
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, values[2].type)
        builder.store(values[2], address, align=1)

    return types.none(array, types.intp, vector), emit


@operation
def item(_: Any, array: Any, offset: Any) -> Any:
    """One element, without the cost of Python's negative indices."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(array.dtype)
        return builder.load(_address(context, builder, signature, values, kind))

    return array.dtype(array, types.intp), emit


@operation
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, I8, checked=False)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    return types.none(array, types.intp), emit


@operation
def per_line(_: Any, array: Any) -> Any:
    """How many of the array's elements fill a cache line, as a constant."""
    count = 32 * LINE // array.dtype.bitwidth
    return types.intp(array), emitter(lambda builder, array: I64(count))


@operation
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """`value` in every lane."""

    def emit(builder: Any, value: Any, _: Any) -> Any:
        return in_every_lane(builder, value, lanes.literal_value)

    element = types.unliteral(value)
    return VectorType(element, lanes.literal_value)(element, lanes), emitter(emit)


@operation
def lane(_: Any, vector: Any, position: Any) -> Any:
    return vector.element(vector, types.intp), emitter(ir.IRBuilder.extract_element)


@operation
def shift_in(_: Any, before: Any, vector: Any) -> Any:
    """The last lane of `before`, then all but the last of `vector`."""
    lanes = range(vector.lanes - 1, 2 * vector.lanes - 1)
    return vector(before, vector), emitter(lambda builder, a, b: pick(builder, a, b, lanes))


@operation
def low_halves(_: Any, vector: Any) -> Any:
    """The lower 32 bits of each 64-bit lane."""
    result = VectorType(types.int32, vector.lanes)
    return result(vector), emitter(lambda b, v: b.trunc(v, ir.VectorType(I32, vector.lanes)))


@operation
def joined(_: Any, high: Any, low: Any) -> Any:
    """64-bit lanes from their two halves."""

    def emit(builder: Any, first: Any, second: Any) -> Any:
        lanes = (place for at in range(low.lanes) for place in (at, low.lanes + at))
        pairs = pick(builder, second, first, lanes)
        return builder.bitcast(pairs, ir.VectorType(I64, low.lanes))

    return VectorType(types.int64, low.lanes)(high, low), emitter(emit)


@operation
def with_lane(_: Any, vector: Any, position: Any, value: Any) -> Any:
    """`value` must be in every lane. Storing one lane would stall the next load of them all."""

    def emit(builder: Any, vector: Any, position: Any, value: Any) -> Any:
        return builder.select(_lanes_that(builder, "==", position, vector), value, vector)

    return vector(vector, types.intp, value), emitter(emit)


@operation
def store_chosen(_: Any, array: Any, offset: Any, vector: Any, mask: Any) -> Any:
    """The 64-bit lanes that `mask` names, side by side. It may write as far as all would reach."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (data, offset, vector, mask), step = values, 8 if "+avx512f" in CPU.needs else 1
        for first in range(0, vector.type.count, step):
            part = pick(builder, vector, vector, range(first, first + step))
            bits = builder.and_(builder.lshr(mask, I64(first)), I64(2**step - 1))
            if step > 1:
                chosen = builder.bitcast(builder.trunc(bits, I8), ir.VectorType(ir.IntType(1), 8))
                name = "llvm.x86.avx512.mask.compress.v8i64"
                part = call(builder, name, part.type, part, part, chosen)
            builder.store(part, _address(context, builder, signature, (data, offset), part.type), 1)
            offset = builder.add(offset, builder.ctpop(bits))
        return offset

    return types.intp(array, types.intp, vector, types.int64), emit


def _choice(relation: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.select(builder.icmp_signed(relation, a, b), a, b)

    return operation(lambda _, a, b: (a(a, b), emitter(emit)))


def _comparison(relation: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed(relation, a, b), ir.IntType(a.type.count))
        return builder.zext(bits, I64)

    return operation(lambda _, a, b: (types.int64(a, b), emitter(emit)))


# On integer lanes. A comparison gives a mask with one bit for each lane.
minimum, maximum = _choice("<"), _choice(">")
less, equal = _comparison("<"), _comparison("==")


@operation
def first_lane(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit."""
    return types.int64(types.int64), emitter(lambda b, mask: b.cttz(mask, cgutils.true_bit))


@operation
def ones_in(_: Any, bits: Any) -> Any:
    """The number of set bits: of a number, or in each lane."""

    def emit(builder: Any, value: Any) -> Any:
        if isinstance(bits, VectorType):
            return call(builder, f"llvm.ctpop.v{bits.lanes}i32", value.type, value)
        return builder.ctpop(value)

    return bits(bits), emitter(emit)


def _reduction(name: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        element, count = vector.type.element, vector.type.count
        return call(builder, f"llvm.vector.reduce.{name}.v{count}{element}", element, vector)

    return operation(lambda _, vector: (vector.element(vector), emitter(emit)))


# On integer lanes.
smallest, largest, total = map(_reduction, ("smin", "smax", "add"))


@operation
def float_total(_: Any, vector: Any) -> Any:
    """The sum of 32-bit lanes that hold floats."""

    def emit(builder: Any, vector: Any) -> Any:
        vector = as_lanes(builder, vector, F32)
        while (half := vector.type.count // 2) > 0:
            low, high = (pick(builder, vector, vector, range(at, at + half)) for at in (0, half))
            vector = builder.fadd(low, high)
        return builder.extract_element(vector, I32(0))

    return types.float32(vector), emitter(emit)


@operation
def to_floats(_: Any, vector: Any) -> Any:
    """Integer lanes, converted."""
    convert = ir.IRBuilder.sitofp if vector.element.signed else ir.IRBuilder.uitofp
    result = VectorType(types.float32, vector.lanes)
    return result(vector), emitter(lambda b, v: convert(b, v, ir.VectorType(F32, vector.lanes)))


def _arithmetic(name: str, element: Any) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        result = getattr(builder, name)(
            as_lanes(builder, a, element), as_lanes(builder, b, element)
        )
        return builder.bitcast(result, a.type)

    return operation(lambda _, a, b: (a(a, b), emitter(emit)))


add, xor, both, shifted_right = (_arithmetic(name, I32) for name in ("add", "xor", "and_", "lshr"))
# On 32-bit lanes that hold floats, whatever their declared type.
plus, minus, times = (_arithmetic(name, F32) for name in ("fadd", "fsub", "fmul"))


@operation
def magnitudes(_: Any, vector: Any) -> Any:
    """Of lanes that hold floats."""

    def emit(builder: Any, vector: Any) -> Any:
        bits = as_lanes(builder, vector, I32)
        return builder.bitcast(builder.and_(bits, bits.type(0x7FFFFFFF)), vector.type)

    return vector(vector), emitter(emit)


@operation
def below(_: Any, a: Any, b: Any) -> Any:
    """As `less`, on lanes that hold floats."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        lanes = builder.fcmp_ordered("<", as_lanes(builder, a, F32), as_lanes(builder, b, F32))
        return builder.zext(builder.bitcast(lanes, ir.IntType(a.type.count)), I64)

    return types.int64(a, b), emitter(emit)


@operation
def first_lanes(_: Any, vector: Any, count: Any) -> Any:
    """With zeros in the others. For a constant, LLVM would use `vpexpand`, which stalls on Zen."""

    def emit(builder: Any, vector: Any, count: Any) -> Any:
        return builder.select(_lanes_that(builder, "<", count, vector), vector, vector.type(None))

    return vector(vector, types.intp), emitter(emit)


@operation
def multiply_add(_: Any, sums: Any, a: Any, b: Any) -> Any:
    """`sums + a * b` on 32-bit lanes that hold floats, whatever their declared type."""

    def emit(builder: Any, *values: Any) -> Any:
        start, left, right = (as_lanes(builder, value, F32) for value in values)
        result = call(builder, f"llvm.fmuladd.v{sums.lanes}f32", start.type, left, right, start)
        return builder.bitcast(result, values[0].type)

    return sums(sums, a, b), emitter(emit)


@operation
def squared_gaps(_: Any, octets: Any, shorts: Any) -> Any:
    """Between unsigned bytes and 16-bit lanes, summed in pairs."""

    def emit(builder: Any, octets: Any, shorts: Any) -> Any:
        count = shorts.type.count
        gaps = builder.sub(builder.zext(octets, shorts.type), shorts)
        gaps = builder.sext(gaps, ir.VectorType(I32, count))
        squares = builder.mul(gaps, gaps)
        return builder.add(*(pick(builder, squares, squares, range(at, count, 2)) for at in (0, 1)))

    return VectorType(types.int32, shorts.lanes // 2)(octets, shorts), emitter(emit)


@operation
def sortable(_: Any, bits: Any) -> Any:
    """Turn the bits of floats into int32 that sort in the same order, or back again."""

    def emit(builder: Any, bits: Any) -> Any:
        sign = builder.ashr(bits, bits.type(31))
        return builder.xor(bits, builder.lshr(sign, bits.type(1)))

    kind = bits if isinstance(bits, VectorType) else types.int32
    return kind(kind), emitter(emit)


@operation
def to_bits(_: Any, value: Any) -> Any:
    return types.int32(types.float32), emitter(lambda builder, value: builder.bitcast(value, I32))


def _from_half(builder: Any, bits: Any) -> Any:
    """By hand, since without F16C, LLVM would call a routine that may be absent."""
    wide = builder.zext(bits, I32)
    size = builder.bitcast(builder.shl(builder.and_(wide, I32(0x7FFF)), I32(13)), F32)
    size = builder.bitcast(builder.fmul(size, F32(2.0**112)), I32)
    sign = builder.shl(builder.and_(wide, I32(0x8000)), I32(16))
    return builder.bitcast(builder.or_(size, sign), F32)


@operation
def as_double(_: Any, value: Any) -> Any:
    """A stored value as float64. 16 bits are those of a float16."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if value == types.uint16:
            return builder.fpext(_from_half(builder, values[0]), ir.DoubleType())
        return context.cast(builder, values[0], value, types.float64)

    return types.float64(value), emit


@operation
def from_bits(_: Any, bits: Any) -> Any:
    return types.float32(types.int32), emitter(lambda builder, bits: builder.bitcast(bits, F32))
