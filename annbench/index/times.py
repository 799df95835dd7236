"""The types of dates and times. They are stored as NumPy's, in UTC."""

import datetime
import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from annbench.datasets.rows import Array
from annbench.index.values import MisfitError, Stepped

_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
_NANOSECONDS = {
    "W": 7 * 86_400 * 10**9,
    "D": 86_400 * 10**9,
    "h": 3600 * 10**9,
    "m": 60 * 10**9,
    "s": 10**9,
    "ms": 10**6,
    "us": 1000,
    "ns": 1,
}
_BEYOND_MICROSECONDS = re.compile(r"[.,]\d{6}(\d{1,3})")


@dataclass(frozen=True)
class Time(Stepped):
    """A value without a zone is in the column's. A column without a zone is in UTC."""

    kind = "time"
    least = -(2**63) + 1  # the one below is NumPy's "not a time"
    advice = "round it yourself, or build the index with a type that can hold it"
    unit: str = "us"
    """D for dates; us; or ns."""
    zone: str | None = None

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"datetime64[{self.unit}]")

    def __str__(self) -> str:
        if self.unit == "D":
            return "dates"
        return f"times in {'nanoseconds' if self.unit == 'ns' else 'microseconds'}"

    def arrow(self) -> Any:
        import pyarrow as pa

        return pa.date32() if self.unit == "D" else pa.timestamp(self.unit, self.zone)

    def steps(self, value: Any) -> int | Fraction:
        nanoseconds, offset = _on_the_clock(value)
        if offset is None and self.zone:
            offset = self._offset_at(nanoseconds)
        if offset:
            nanoseconds -= 1000 * (offset // _MICROSECOND)
        steps, rest = divmod(nanoseconds, _NANOSECONDS[self.unit])
        return Fraction(nanoseconds, _NANOSECONDS[self.unit]) if rest else steps

    def from_steps(self, steps: int) -> Any:
        return self.dtype.type(steps, self.unit)

    def stores_as_it_is(self, values: Array) -> bool:
        return self.zone is None and self.holds_instants(values)

    def holds_instants(self, instants: Array) -> bool:
        """Whether a cast changes none of these. NumPy's wraps around in silence."""
        if instants.dtype.kind != "M":
            return False
        try:
            return bool((instants.astype(self.dtype).astype(instants.dtype) == instants).all())
        except OverflowError:
            return False

    def restored(self, stored: Array) -> list[Any]:
        import pyarrow as pa

        try:
            return list(pa.array(stored, self.arrow()).to_pylist())
        except OverflowError, ValueError:  # beyond Python's year 9999
            return list(stored)

    def _offset_at(self, nanoseconds: int) -> datetime.timedelta | None:
        assert self.zone
        is_offset = self.zone.startswith(("+", "-"))
        zone = datetime.time.strptime(self.zone, "%z").tzinfo if is_offset else ZoneInfo(self.zone)
        # Beyond Python's years, the offset is that of its first or last day.
        first = (datetime.datetime.min - _EPOCH) // _MICROSECOND
        last = (datetime.datetime.max - _EPOCH) // _MICROSECOND
        clock = _EPOCH + min(max(nanoseconds // 1000, first), last) * _MICROSECOND
        earlier, later = (clock.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1))
        if earlier != later:
            raise MisfitError(f"clocks in {self.zone} skip or repeat that time, so give its offset")
        return earlier


def time_type(values: list[Any]) -> Time:
    """Of dates and times from Python, NumPy or pandas. Those of several zones go by UTC."""
    units = {_unit_of(value) for value in values}
    unit = next(each for each in ("ns", "us", "D") if each in units)
    by_identity = {id(zone): zone for value in values if (zone := getattr(value, "tzinfo", None))}
    zones = {_name_of(zone) for zone in by_identity.values()}
    return Time(unit, "UTC" if len(zones) > 1 else min(zones, default=None))


def stored_unit(unit: str) -> str:
    """Seconds are widened, since a later time from Python will have microseconds."""
    if unit in ("Y", "M", "W", "D"):
        return "D"
    return "us" if unit in ("h", "m", "s", "ms", "us") else "ns"


def _unit_of(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return stored_unit(np.datetime_data(value.dtype)[0])
    if isinstance(value, datetime.datetime):
        return stored_unit(getattr(value, "unit", "us"))  # pandas's have one
    return "D"


def _name_of(zone: datetime.tzinfo) -> str:
    import pyarrow as pa

    return str(pa.scalar(datetime.datetime(2000, 1, 1, tzinfo=zone)).type.tz)


def _on_the_clock(value: Any) -> tuple[int, datetime.timedelta | None]:
    """What its own clock shows, in nanoseconds since 1970; and that clock's offset, if known."""
    beyond = getattr(value, "nanosecond", 0)
    if isinstance(value, str):
        if digits := _BEYOND_MICROSECONDS.search(value):
            beyond = int(digits[1].ljust(3, "0"))
        value = _parsed(value)
    if isinstance(value, np.datetime64):
        unit, multiple = np.datetime_data(value.dtype)
        if unit in ("Y", "M"):  # these differ in length
            return _on_the_clock(value.astype("datetime64[D]"))
        if unit in _NANOSECONDS:
            return int(value.astype(np.int64)) * multiple * _NANOSECONDS[unit], None
    if isinstance(value, datetime.datetime):
        clock = datetime.datetime.combine(value.date(), value.time())
        return 1000 * ((clock - _EPOCH) // _MICROSECOND) + beyond, value.utcoffset()
    if isinstance(value, datetime.date):
        return (value - _EPOCH.date()).days * _NANOSECONDS["D"], None
    raise MisfitError


def _parsed(text: str) -> Any:
    """ISO 8601. NumPy alone would take 20250601 for a year."""
    try:
        if re.fullmatch(r"\d{4}(-\d\d)?", text):
            return np.datetime64(text)
        return datetime.datetime.fromisoformat(text)
    except ValueError:
        raise MisfitError("write a time as 2025-06-01 or 2025-06-01T12:30") from None
