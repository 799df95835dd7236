"""Arrays that last for one call of a kernel. Twenty from the heap take a fifth of a quick search.

`on_stack()` reserves room in the kernel that calls it. An array from that room must not leave the
kernel, and nothing counts references to it. What does not fit comes from the heap.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from annbench.kernels.simd.memory import Array

type Scratch = int
"""The address of the room, whose first word counts the bytes in use."""
HEAP: Scratch = 0
"""No room, for arrays that go back to Python."""

_ROOM, _LINE = 2**16, 64
_I8, _I64 = ir.IntType(8), ir.IntType(64)


def _reserve(_: Any) -> Any:
    def emit(context: Any, builder: Any, *_: Any) -> Any:
        room = cgutils.alloca_once(builder, _I64, _ROOM // 8)
        room.align = _LINE
        builder.store(_I64(_LINE), room)
        return builder.ptrtoint(room, _I64)

    return types.intp(), emit


def _take(context: Any, builder: Any, scratch: Any, size: Any) -> tuple[Any, Any]:
    """The address of so many bytes, and their owner if they have one."""
    counter, nobody = builder.inttoptr(scratch, _I64.as_pointer()), _I8.as_pointer()(None)
    data, owner = (cgutils.alloca_once_value(builder, nobody) for _ in range(2))
    with builder.if_then(cgutils.is_not_null(builder, scratch)):
        used = builder.load(counter)
        stop = builder.and_(builder.add(builder.add(used, size), _I64(_LINE - 1)), _I64(-_LINE))
        with builder.if_then(builder.icmp_unsigned("<=", stop, _I64(_ROOM))):
            builder.store(stop, counter)
            builder.store(builder.inttoptr(builder.add(scratch, used), nobody.type), data)
    with builder.if_then(cgutils.is_null(builder, builder.load(data))):
        builder.store(own := context.nrt.meminfo_alloc_aligned(builder, size, _LINE), owner)
        builder.store(context.nrt.meminfo_data(builder, own), data)
    return builder.load(data), builder.load(owner)


def _maker(byte: int | None) -> Callable[..., Array]:
    """As `numpy.empty`, with a scratch first. Every byte is set to `byte`, if there is one."""

    def make(_: Any, scratch: Any, shape: Any, dtype: Any) -> Any:
        axes = len(shape) if isinstance(shape, types.BaseTuple) else 1
        kind = types.Array(dtype.instance_type, axes, "C")

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            lengths = [values[1]] if axes == 1 else cgutils.unpack_tuple(builder, values[1])
            strides = [_I64(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
            for length in reversed(lengths):
                strides.insert(0, builder.mul(strides[0], length))
            data, owner = _take(context, builder, values[0], size := strides.pop(0))
            if byte is not None:
                cgutils.memset(builder, data, size, byte)
            array = context.make_array(kind)(context, builder)
            data = builder.bitcast(data, array.data.type)
            context.populate_array(
                array,
                data=data,
                shape=lengths,
                strides=strides,
                itemsize=strides[-1],
                meminfo=owner,
            )
            return array._getvalue()

        sizes = types.intp if axes == 1 else types.UniTuple(types.intp, axes)
        return kind(types.intp, sizes, dtype), emit

    return cast(Callable[..., Array], intrinsic(make))


on_stack: Any = intrinsic(_reserve)
empty, zeroed, minus_ones = map(_maker, (None, 0, 255))
