"""The ways in which kernels are compiled."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numba
from numba import types
from numba.core.cpu_options import FastMathOptions
from numba.core.dispatcher import Dispatcher
from numba.extending import overload_method

from annbench.kernels.simd.caching import keep_on_disk
from annbench.kernels.simd.linking import CalledInPlace, LinkedOnly, call_in_place

_overload_method: Any = overload_method
_njit: Any = numba.njit  # its stubs lack the options that start with `_` or `no_`

# Sums may be reordered, which lets them use SIMD. Infinities keep their meaning.
# A list, since a routine's symbol spells the flags out, and each process orders a set its own way.
_FAST_MATH: Any = cast(Any, FastMathOptions)(False)
_FAST_MATH.flags = ["contract", "nsz", "reassoc"]
_OPTIONS = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
_ALONE = _OPTIONS | {"nogil": True, "_nrt": True}
_SHARED = _ALONE | {"forceinline": False, "pipeline_class": CalledInPlace}
_CALLED = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": LinkedOnly}
_INLINED = _CALLED | {"forceinline": True, "_nrt": False}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function for Python and kernels. It may allocate, frees the GIL and is cached."""
    return _shared(function)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a large step once for all the kernels that call it. Python cannot."""
    return _shared(function, no_cpython_wrapper=True)


def plugin_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that may use all of Numba. It frees the GIL and is cached.

    Ours take short cuts that rule out closures, comprehensions and calls from `numba.njit`.
    """
    dispatcher = _njit(**_ALONE)(function)
    keep_on_disk(dispatcher, of_plugin=True)
    return cast(Function, dispatcher)


def _jitted[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Numba would compile it again for each constant that it is given. LLVM folds them anyway."""
    dispatcher = _njit(**options)(function)
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda given, named: template(
        tuple(map(types.unliteral, given)), named
    )
    return cast(Function, dispatcher)


def _shared[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    dispatcher = _jitted(function, **_SHARED, **options)
    call_in_place(dispatcher)
    keep_on_disk(dispatcher)
    return dispatcher


def entry_point(function: Any, *arguments: object) -> Callable[..., None]:
    """For arguments of these types alone. Not asking for their types saves half a microsecond."""
    if not isinstance(function, Dispatcher):
        return cast(Callable[..., None], function)
    if (kinds := tuple(map(numba.typeof, arguments))) not in function.overloads:
        function.compile(kinds)
    return cast(Callable[..., None], cast(Any, function.overloads[kinds]).entry_point)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a step of an inner loop. It counts no references, so it must return no array."""
    return _jitted(function, **_INLINED)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """As `inline`, but left as a call, for what is long or seldom reached."""
    return _jitted(function, **_INLINED | {"forceinline": False})


def method[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call a named tuple's method of this name. Its class decides which one."""

    @wraps(function)  # Numba binds a call's arguments by this signature
    def choose(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, function.__name__)

    _overload_method(types.BaseNamedTuple, function.__name__, jit_options=_INLINED, strict=False)(
        choose
    )
    return function


def stage[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a short step that only kernels call, and that may allocate."""
    return _jitted(function, _nrt=True, **_CALLED)
