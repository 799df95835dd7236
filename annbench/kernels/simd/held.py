"""An index laid out as kernels read it. Converting its arrays in each call outlasts a search."""

from typing import Any, Self

import numba
import numpy as np
from numba import types
from numba.core.imputils import lower_getattr
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, models, register_model, typeof_impl, unbox


class Held(int):
    """The address of `index`, which is a tuple of numbers, arrays and named tuples of those."""

    index: Any
    _record: np.ndarray
    _numba_type_: _HeldType

    def __new__(cls, index: tuple[Any, ...]) -> Self:
        layout, values = _as_record(index)
        record = np.array(values, layout)
        held = super().__new__(cls, record.ctypes.data)
        held.index, held._record, held._numba_type_ = index, record, _HeldType(numba.typeof(index))
        return held


def _as_record(part: Any) -> tuple[np.dtype, Any]:
    if isinstance(part, np.ndarray):  # with no owners, so that no search counts references
        part = 0, 0, part.size, part.itemsize, part.ctypes.data, *part.shape, *part.strides
    if not isinstance(part, tuple):
        return np.asarray(part).dtype, part
    layouts, values = zip(*map(_as_record, part), strict=True)
    return np.dtype([("", layout) for layout in layouts], align=True), values


class _HeldType(types.Type):
    def __init__(self, index: Any) -> None:
        self.index = index
        super().__init__(f"Held({index})")

    @property
    def key(self) -> Any:
        return self.index


register_model(_HeldType)(models.OpaqueModel)
typeof_impl.register(Held, lambda held, _: held._numba_type_)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _HeldType

    def resolve_index(self, held: _HeldType) -> Any:
        return held.index


@unbox(_HeldType)  # type: ignore[untyped-decorator]
def _address(_: Any, held: Any, unboxing: Any) -> Any:
    return NativeValue(unboxing.pyapi.long_as_voidptr(held))


@lower_getattr(_HeldType, "index")  # type: ignore[untyped-decorator]
def _index(context: Any, builder: Any, held: _HeldType, address: Any) -> Any:
    return builder.load(builder.bitcast(address, context.get_value_type(held.index).as_pointer()))
