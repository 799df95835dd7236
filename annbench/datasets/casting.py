"""Fitting a filter's numbers, or those of new rows, to a column of another type of number."""

import numpy as np

from annbench.datasets.cell_values import EXACT_IN_FLOAT64
from annbench.datasets.rows import Array
from annbench.errors import InputError


def for_storing(name: str, values: Array, held: Array) -> Array:
    """New values in a type that joins those `held`, which ascend, with no change to either."""
    if values.dtype == held.dtype or not _are_numbers(values, held):
        return values
    if held.dtype.kind == "f":
        rounded = _rounded(values, held.dtype)
        changed = ~_mean_the_same(values, rounded)
        if changed.any():
            raise InputError(
                f"attribute {name!r} holds {held.dtype}, which would change "
                f"{values[changed].item(0)!r}; convert the new values to it yourself, or build "
                "the index with a column of int64 or float64"
            )
        return rounded
    # pandas gives floats for whole numbers with a gap among them, and may have rounded them.
    doubtful = _beyond_exact(values)
    fractional = values != np.rint(values)
    if doubtful.any():
        raise _float_among_integers(name, values[doubtful])
    if not (fractional.any() or np.isinf(values).any()):
        return values.astype(np.int64)
    if _reaches_beyond_exact(held):
        raise _float_among_integers(name, values[fractional | np.isinf(values)])
    return values.astype(np.float64)


def for_comparing(name: str, comparison: str, values: Array, held: Array) -> Array:
    """A filter's values in a type in which NumPy compares them exactly with those `held`."""
    if not _are_numbers(values, held):
        return values
    if held.dtype.kind == "f":
        return _bounds_among_floats(name, comparison, values, held)
    if values.dtype.kind == "i" or not _reaches_beyond_exact(held):
        return values
    # NumPy would compare as floats, which is exact unless the filter's value is that large too.
    wide = values.astype(np.float64)
    doubtful = _beyond_exact(wide) & (np.abs(wide) <= 2**63)
    if not doubtful.any():
        return wide
    if comparison == "=" or (np.abs(wide) >= 2**63).any():
        raise _float_among_integers(name, wide[doubtful])
    whole = np.ceil(wide) if comparison in ("<", ">=") else np.floor(wide)
    return np.asarray(whole.astype(np.int64))


def _bounds_among_floats(name: str, comparison: str, values: Array, held: Array) -> Array:
    if comparison == "=":
        merged = _beyond_exact(values)
        if merged.any() and _reaches_beyond_exact(held):
            raise InputError(
                f"attribute {name!r} holds floats, which cannot keep numbers as large as "
                f"{values[merged].item(0)!r} apart; store it as integers or as text"
            )
    if values.dtype == held.dtype:
        return values
    rounded = _rounded(values, held.dtype)
    changed = ~_mean_the_same(values, rounded)
    if not changed.any():
        return rounded
    if comparison == "=":
        return np.where(changed, values, rounded).astype(np.float64)  # no row has those
    # Between the bound and the next float lies no row, so rounding that way changes no answer.
    went_down = rounded.astype(object) < values.astype(object)  # Python compares them exactly
    should_go_up = comparison in ("<", ">=")
    wrong_way = changed & (went_down == should_go_up)
    towards = held.dtype.type(np.inf if should_go_up else -np.inf)
    rounded[wrong_way] = np.nextafter(rounded[wrong_way], towards)
    return rounded


def _rounded(values: Array, dtype: np.dtype) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(dtype)


def _mean_the_same(values: Array, rounded: Array) -> Array:
    """Equal; or printed alike, since whoever writes 19.99 means the float32 that prints so."""
    same: Array = rounded == values
    if values.dtype.kind == "i":
        large = _beyond_exact(values)
        same[large] = rounded[large].astype(object) == values[large].astype(object)
    elif not same.all():
        fractions = ~same & (values != np.rint(values))  # a whole number may be a code
        same[fractions] = rounded[fractions].astype(str).astype(np.float64) == values[fractions]
    return same


def _are_numbers(values: Array, held: Array) -> bool:
    return bool(len(values) and len(held) and held.dtype.kind in "if")


def _beyond_exact(numbers: Array) -> Array:
    sizes = np.abs(numbers.astype(np.float64))
    return np.asarray((sizes >= EXACT_IN_FLOAT64) & (sizes < np.inf))


def _reaches_beyond_exact(ascending: Array) -> bool:
    return bool(max(-ascending.item(0), ascending.item(-1)) >= EXACT_IN_FLOAT64)


def _float_among_integers(name: str, floats: Array) -> InputError:
    return InputError(
        f"attribute {name!r} holds whole numbers, and with the float {floats.item(0)!r} those "
        "above 2**53 would lose digits; give integers, with None or pandas's Int64 for gaps"
    )
