"""Compiling a function only as far as its callers need.

Numba optimises each function and makes its machine code, and then does both again inside every
caller. What only kernels call can wait for them, which takes a third off first use.
"""

import gc
from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_Library: Any = JITCodeLibrary
_Compiler: Any = Compiler


class _Unoptimised(_Library):  # type: ignore[misc]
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


class LinkedOnly(_Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unoptimised(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class Uncollected(_Compiler):  # type: ignore[misc]
    """Compiling makes millions of objects, which the garbage collector would walk many times."""

    def compile_extra(self, function: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()
