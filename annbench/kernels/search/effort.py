"""The effort knobs that the approximate algorithms share."""

import math
from numbers import Integral

from annbench.errors import InputError
from annbench.plugin.protocol import Problem

_LARGEST = 2**31 - 1


def whole_number(name: str, value: object, least: int = 1) -> int:
    """A parameter as a plain int. Kernels check no bounds, so nothing else may reach them."""
    if type(value) is int and least <= value <= _LARGEST:  # the checks below take a microsecond
        return value
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}")
    return min(int(value), _LARGEST)


def doublings(first: float, last: int) -> tuple[int, ...]:
    """About `first`, twice that and so on, ending with `last`."""
    steps = range(max(0, round(math.log2(first))), math.ceil(math.log2(max(last, 1))))
    return (*(2**step for step in steps), last)


def checks_grid(problem: Problem, copies: int = 1) -> tuple[int, ...]:
    """From a glance to every stored point. A sweep stops once recall is complete."""
    return doublings(max(math.sqrt(problem.rows), 4 * problem.k), copies * problem.rows)
