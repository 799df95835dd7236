"""Compiling each function once, and only as far as its callers need.

Numba optimises each function and makes its machine code, and then does both again inside every
caller. Here a small function waits for its callers to do that, and a large one is called where it
lies, so that all kernels and processes share its machine code.
"""

import gc
import pkgutil
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_Library: Any = JITCodeLibrary
_Compiler: Any = Compiler


class Callee(NamedTuple):
    """Machine code that must be loaded before that of its caller."""

    function: str
    arguments: tuple[Any, ...]
    symbol: str

    def __call__(self) -> None:
        dispatcher = pkgutil.resolve_name(self.function)
        dispatcher.compile(self.arguments)
        if dispatcher.overloads[self.arguments].fndesc.mangled_name != self.symbol:
            raise LookupError(f"{self.function} has another symbol than its caller knows")


def call_in_place(dispatcher: Any) -> None:
    """Callers get no copy of what this compiles or loads."""
    add_overload, function = dispatcher.add_overload, dispatcher.py_func

    def added(result: Any) -> None:
        name = f"{function.__module__}:{function.__qualname__}"
        result.library.callee = Callee(name, result.signature.args, result.fndesc.mangled_name)
        add_overload(result)

    dispatcher.add_overload = added


class _Calling(_Library):  # type: ignore[misc]
    def __init__(self, state: Any, function: Any) -> None:
        """Numba calls each of `reload_init` before it loads a cached function."""
        super().__init__(state.targetctx.codegen(), function.__qualname__)
        self.callees = state.reload_init

    def add_linking_library(self, library: Any) -> None:
        if hasattr(library, "callee"):
            self.callees.append(library.callee)
        else:
            self.callees.extend(getattr(library, "callees", ()))
            super().add_linking_library(library)


class _MachineCode(_Calling):
    def _get_module_for_linking(self) -> Any:
        """Nothing links it, so its cache needs only the names. Whole bitcode is slow to load."""
        names = (each.name for each in self.get_defined_functions())
        return llvm.parse_assembly(
            "\n".join(f'define void @"{name}"() {{ unreachable }}' for name in names)
        )


class _Unoptimised(_Calling):
    _final_module: Any

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        """Numba needs an address for the function's environment, and for nothing else."""
        code = self._final_module
        self._globals = self._final_module = llvm.parse_assembly(
            "\n".join(str(each) for each in code.global_variables if "NumbaEnv" in each.name)
        )
        super()._finalize_final_module()
        self._final_module = code


_UNUSED_PASSES = "inline_closure_likes", "nopython_rewrites", "inline_overloads"


class _Plain(_Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        """Kernels have no closures, comprehensions or array expressions to look for."""
        [passes] = super().define_pipelines()
        passes.passes = [each for each in passes.passes if each[0].name() not in _UNUSED_PASSES]
        passes.finalize()
        return [passes]


class LinkedOnly(_Plain):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unoptimised(self.state, function)
        return super().compile_extra(function)


class CalledInPlace(_Plain):
    def compile_extra(self, function: Any) -> Any:
        """Compiling makes millions of objects, which the garbage collector would walk often."""
        self.state.library = _MachineCode(self.state, function)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()

    def _compile_bytecode(self) -> Any:
        """Numba counts functions into their symbols, which would differ between processes."""
        self.state.func_id.unique_id = 0
        return super()._compile_bytecode()
