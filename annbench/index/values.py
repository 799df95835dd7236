"""The types that an attribute may have, other than times.

Each is an Arrow type, with rules for the values that fit it. It *stores* a value in a form that
NumPy sorts as the value itself sorts: as int64, as a float or as text.
"""

import math
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from annbench.datasets.cell_values import EXACT_IN_FLOAT64
from annbench.datasets.rows import Array

INTEGERS = (int, np.integer, np.bool_)
FLOATS = (float, np.floating)


class MisfitError(Exception):
    """A value does not fit a type. The message, if there is one, says what to do."""


@dataclass(frozen=True)
class ValueType:
    """A subclass's fields are saved with an index, beside its `kind`."""

    kind: ClassVar[str]

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of the stored values."""
        return np.dtype(object)

    def arrow(self) -> Any:
        import pyarrow as pa  # slow to import, and seldom needed

        return pa.type_for_alias(str(self))

    def __str__(self) -> str:
        return self.kind

    def store(self, value: Any) -> Any:
        """Raises `MisfitError` if that would lose anything."""
        raise NotImplementedError

    def stores_as_it_is(self, values: Array) -> bool:
        """Whether a cast to `dtype` stores all of these rightly, which is far quicker."""
        return False

    def restored(self, stored: Array) -> list[Any]:
        """As the user gave them."""
        return list(stored.tolist())

    def stored_comparison(self, comparison: str) -> str:
        """The one that goes with `bound`."""
        return comparison

    def bound(self, value: Any, comparison: str) -> Any:
        """A stored value that admits the same rows as `value`, or None if that admits no row."""
        return self.store(value)


class Text(ValueType):
    kind = "string"

    def store(self, value: Any) -> str:
        if type(value) is str:
            return value
        if not isinstance(value, str | uuid.UUID):
            raise MisfitError
        # An enum's own `__str__` would give its name.
        return str.__str__(value) if isinstance(value, str) else str(value)


class Uuid(ValueType):
    """Stored as its usual text, which sorts as its number does."""

    kind = "uuid"

    def arrow(self) -> Any:
        import pyarrow as pa

        return pa.uuid()

    def store(self, value: Any) -> str:
        try:
            return str(value if isinstance(value, uuid.UUID) else uuid.UUID(value))
        except AttributeError, TypeError, ValueError:
            raise MisfitError from None

    def restored(self, stored: Array) -> list[Any]:
        return [uuid.UUID(text) for text in stored]


@dataclass(frozen=True)
class Float(ValueType):
    kind = "float"
    name: str = "float64"

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.name)

    def __str__(self) -> str:
        return self.name

    def store(self, value: Any) -> Any:
        if type(value) is float and self.name == "float64":
            return value
        rounded = self._rounded(value)
        if not _means_the_same(value, rounded):
            raise MisfitError("round it yourself, or build the index with a wider type")
        return rounded

    def stores_as_it_is(self, values: Array) -> bool:
        return values.dtype.kind == "f" and values.itemsize <= self.dtype.itemsize

    def bound(self, value: Any, comparison: str) -> Any:
        if comparison == "=" and isinstance(value, INTEGERS) and is_rounded_id(value):
            raise MisfitError(
                "floats cannot keep such large numbers apart, so store them as integers or as text"
            )
        rounded = self._rounded(value)
        if _means_the_same(value, rounded):
            return rounded
        if comparison == "=":
            return None
        # No row lies between the value and the next float, so rounding that way changes no answer.
        should_go_up = comparison in ("<", ">=")
        went_down = float(rounded) < _python_number(value)
        if went_down != should_go_up:
            return rounded
        return np.nextafter(rounded, self.dtype.type(np.inf if should_go_up else -np.inf))

    def _rounded(self, value: Any) -> Any:
        number = _python_number(value)
        # NumPy would warn of such a number, and Python raise.
        if abs(number) > float(np.finfo(self.dtype).max):
            return self.dtype.type(np.inf if number > 0 else -np.inf)
        return self.dtype.type(float(number))


def _means_the_same(value: Any, rounded: Any) -> bool:
    """Equal; or printed alike, since whoever writes 19.99 means the float32 that prints so."""
    number = _python_number(value)
    if float(rounded) == number:
        return True
    # A whole number may be a code, which must not pass for the code beside it.
    if not math.isfinite(rounded) or number == int(number):
        return False
    return Decimal(str(rounded)) == Decimal(str(number))


def _python_number(value: Any) -> Any:
    """An int, a float or a Decimal. Python compares any two of those exactly; NumPy would round."""
    if isinstance(value, INTEGERS):
        return int(value)
    if isinstance(value, FLOATS):
        return float(value)
    if isinstance(value, Decimal):
        return value
    raise MisfitError


def is_rounded_id(number: Any) -> bool:
    """Whether a float of this size may stand for several 64-bit ids."""
    return bool(EXACT_IN_FLOAT64 <= abs(_python_number(number)) <= 2**64)


class Stepped(ValueType):
    """A type whose values are whole numbers of some step, from `least` to `most`."""

    least = -(2**63)
    most = 2**63 - 1
    advice = ""

    @property
    def dtype(self) -> np.dtype[Any]:
        return _INT64

    def steps(self, value: Any) -> int | Fraction | float:
        """Exactly. It may lie between two steps, or beyond the last."""
        raise NotImplementedError

    def from_steps(self, steps: int) -> Any:
        return steps

    def store(self, value: Any) -> Any:
        stored = self.bound(value, "=")
        if stored is None:
            raise MisfitError(self.advice)
        return stored

    def stored_comparison(self, comparison: str) -> str:
        """An inclusive bound can admit the very last step, and so every row."""
        return _INCLUSIVE.get(comparison, comparison)

    def bound(self, value: Any, comparison: str) -> Any:
        steps = max(min(self.steps(value), self.most + 1), self.least - 1)
        if comparison == "=":
            whole = math.floor(steps)
            if whole != steps:
                return None
        elif comparison == "<":
            whole = min(math.ceil(steps) - 1, self.most)
        elif comparison == "<=":
            whole = min(math.floor(steps), self.most)
        elif comparison == ">":
            whole = max(math.floor(steps) + 1, self.least)
        else:
            whole = max(math.ceil(steps), self.least)
        return self.from_steps(whole) if self.least <= whole <= self.most else None


_INT64 = np.dtype(np.int64)
_INCLUSIVE = {"<": "<=", ">": ">="}


class Integer(Stepped):
    kind = "int64"
    advice = "for fractions, build the index with floats; for numbers beyond 2**63, with text"

    def steps(self, value: Any) -> int | Fraction | float:
        number: int | float | Decimal = _python_number(value)
        return _exact(number) if isinstance(number, Decimal) else number

    def store(self, value: Any) -> Any:
        if type(value) is int and self.least <= value <= self.most:
            return value
        return super().store(value)

    def stores_as_it_is(self, values: Array) -> bool:
        return bool(np.can_cast(values.dtype, _INT64))

    def bound(self, value: Any, comparison: str) -> Any:
        # pandas makes floats of whole numbers with a gap among them, and may have rounded them.
        if comparison == "=" and isinstance(value, FLOATS) and is_rounded_id(value):
            raise MisfitError(
                "a float that large may have lost digits, so give integers, "
                "with None or pandas's Int64 for gaps"
            )
        return super().bound(value, comparison)


class Boolean(Integer):
    kind = "bool"
    least = 0
    most = 1
    advice = "build the index with integers"

    def stores_as_it_is(self, values: Array) -> bool:
        return values.dtype.kind == "b"

    def restored(self, stored: Array) -> list[Any]:
        return list(stored.astype(bool).tolist())


class Decimals(Stepped):
    """The widest of Arrow's decimals. Its steps exceed int64, so they are stored as padded text."""

    kind = "decimal"
    digits = 76
    places = 38
    most = 10**digits - 1
    least = -most
    advice = "a decimal may have 38 digits on each side of the point"

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(object)

    def arrow(self) -> Any:
        import pyarrow as pa

        return pa.decimal256(self.digits, self.places)

    def steps(self, value: Any) -> int | Fraction | float:
        # Whoever writes the float 19.99 means that decimal.
        number = Decimal(str(value) if isinstance(value, FLOATS) else _python_number(value))
        scale: int = 10**self.places
        return _exact(number) * scale

    def from_steps(self, steps: int) -> str:
        return f"{steps - self.least:0{self.digits + 1}d}"

    def restored(self, stored: Array) -> list[Any]:
        with localcontext(prec=self.digits):
            return [Decimal(int(text) + self.least) / 10**self.places for text in stored]


def _exact(number: Decimal) -> Fraction | float:
    # The fraction of 1E+999999999 would fill the memory. Nearer to 1, it is out of range too.
    if not number.is_finite() or number.adjusted() > 100:
        return -math.inf if number < 0 else math.inf
    if number and number.adjusted() < -100:
        return Fraction(-1 if number < 0 else 1, 10**100)
    return Fraction(number)


@dataclass(frozen=True)
class Ordered(Stepped):
    """Categories that have an order of their own. Each is stored as its rank."""

    kind = "ordered"
    categories: Sequence[Any] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "categories", tuple(map(_label, self.categories)))

    def __str__(self) -> str:
        return "ordered categories"

    def arrow(self) -> Any:
        import pyarrow as pa

        return pa.dictionary(pa.int32(), pa.array(self.categories).type, ordered=True)

    @cached_property
    def _ranks(self) -> dict[Any, int]:
        return {category: rank for rank, category in enumerate(self.categories)}

    @property
    def advice(self) -> str:  # type: ignore[override]
        return f"its categories are {' < '.join(map(repr, self.categories))}"

    def steps(self, value: Any) -> int:
        if _label(value) not in self._ranks:
            raise MisfitError(self.advice)
        return self._ranks[_label(value)]

    def bound(self, value: Any, comparison: str) -> Any:
        if comparison == "=":
            return self._ranks.get(_label(value))
        return super().bound(value, comparison)

    def restored(self, stored: Array) -> list[Any]:
        return [self.categories[rank] for rank in stored.tolist()]


def _label(category: Any) -> str | int | float:
    """A plain value, so that it can be saved. An interval of `pandas.cut` goes by its text."""
    if isinstance(category, np.number | np.bool_):
        category = category.item()
    return category if isinstance(category, int | float) else str(category)
