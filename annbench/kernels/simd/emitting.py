"""Helpers for writing an operation in LLVM's own instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

I8, I16, I32, I64 = map(ir.IntType, (8, 16, 32, 64))
F32 = ir.FloatType()


def operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    """`typer` maps argument types to a signature and a function that emits the code."""
    return intrinsic(prefer_literal=True)(typer)


def emitter(body: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: body(builder, *values)


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(lanes))


def as_lanes(builder: Any, vector: Any, element: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(element, vector.type.count))


def in_every_lane(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, I32(0))
    return pick(builder, first, first, [0] * lanes)
