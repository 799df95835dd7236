"""The conditions that a user sets for every job. This module loads no NumPy."""

import re
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

from annbench.errors import InputError, unknown

TIES = ("nearest", "lowest-label")
TIMEOUT_SECONDS = 1800.0
MAX_THREADS = 1024
MAX_SEED = 2**32 - 1
MAX_SHARDS = 1024
_ADDRESS = r"((tcp|tls)://)?([\w.-]+|\[[\w:.%]+\]):(?P<port>\d{1,5})"


@dataclass(frozen=True)
class Conditions:
    k: int = 10
    threads: int = 1
    seed: int = 0
    ties: Literal["nearest", "lowest-label"] = "nearest"
    timeout: float = TIMEOUT_SECONDS
    """Seconds for each step of a job: the warm-up, a build, a setting."""
    memory_limit: int | None = None
    """Bytes for a job's processes together; by default, most of what is free."""
    max_recall: float = 1.0
    """A sweep stops raising the effort here."""

    def __post_init__(self) -> None:
        _make_whole(self, "k", 1, 2**31 - 1)
        _make_whole(self, "threads", 1, MAX_THREADS)
        _make_whole(self, "seed", 0, MAX_SEED)
        if self.ties not in TIES:
            raise unknown("tie rule", str(self.ties), TIES)
        if not (isinstance(self.timeout, Real) and self.timeout > 0):
            raise InputError(f"the timeout must be above 0 seconds, not {self.timeout!r}")
        if not (isinstance(self.max_recall, Real) and 0 < self.max_recall <= 1):
            raise InputError(f"the max recall must be above 0, up to 1, not {self.max_recall!r}")


@dataclass(frozen=True)
class Spread:
    """Where jobs run. By default they run here, whole."""

    scheduler: str | None = None
    shards: int | None = None

    def __post_init__(self) -> None:
        if self.shards is not None:
            _make_whole(self, "shards", 1, MAX_SHARDS)
        if self.scheduler is not None:
            match = isinstance(self.scheduler, str) and re.fullmatch(_ADDRESS, self.scheduler)
            if not (match and 0 < int(match["port"]) < 2**16):
                raise InputError(
                    "the scheduler must be an address such as tcp://HOST:8786 or "
                    f"tls://HOST:8786, not {self.scheduler!r}"
                )

    @property
    def needs_cluster(self) -> bool:
        return bool(self.scheduler or self.shards)


def _make_whole(options: object, name: str, least: int, most: int) -> None:
    """Turn a field of frozen options into a plain int within these bounds, or refuse it."""
    value = getattr(options, name)
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    object.__setattr__(options, name, int(value))


def parse_size(size: str | float | None) -> int | None:
    """Bytes, from a number or a text such as `500MB`, `2G` or `1.5GiB`."""
    if size is None:
        return None
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d\d?)?) *([kmgt]?)(i?)b?", str(size).strip().lower())
    if match:
        number, prefix, binary = match.groups()
        count = float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " ")
        if count >= 1e6:
            return int(count)
    raise InputError(f"the memory limit must be a size such as 500MB or 4GiB, not {size!r}")
