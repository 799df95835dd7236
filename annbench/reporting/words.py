"""Figures and names as people read them."""

import math
from collections.abc import Iterable

from annbench._util.terminal import printable
from annbench.plugin.protocol import Params
from annbench.results import Row


def number(value: float) -> str:
    """Three significant digits, or the whole number."""
    decimals = max(2 - math.floor(math.log10(abs(value))), 0) if value else 0
    return f"{value:,.{decimals}f}"


def score(value: float) -> str:
    """Only a perfect score reads 1.0000."""
    return f"{value if value >= 1 else min(value, 0.9999):.4f}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{number(seconds / size)} {unit}"
    return f"{number(seconds * 1e6)} µs"


def milliseconds(value: float) -> str:
    return duration(value / 1e3)


def times(ratio: float) -> str:
    return f"{number(ratio)}x"


def percent(share: float) -> str:
    return f"{share:.1%}"


def size(count: float) -> str:
    for unit, step in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= step:
            return f"{number(count / step)} {unit}"
    return f"{count:.0f} B"


def listed(names: Iterable[str], most: int = 4) -> str:
    items = list(names)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def setting(row: Row) -> str:
    build, search = params_text(row.build_params), params_text(row.query_params)
    return f"build {build}; search {search}" if build and search else build or search


def params_text(*params: Params) -> str:
    return printable(" ".join(f"{name}={value}" for each in params for name, value in each.items()))
