"""An object that lives in a contained process, and calls on it under time and memory limits."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from multiprocessing import Pipe
from typing import IO, Concatenate, Literal, Self, cast

import psutil

from annbench._util.machine import free_memory
from annbench._util.processes.memory import allocated_bytes, borrowed_bytes
from annbench._util.processes.supervisor import KILLED_BY_SIGNAL, Excused, Raised

type FailureStatus = Literal["failed", "timeout", "out-of-memory"]

KEPT_OUTPUT_BYTES = 256 * 1024
"""This much of the start of a child's output is kept, and as much of the end."""

SHARE_OF_FREE_MEMORY = 0.9
MOST_EXCUSED_SECONDS = 1800

_POLL_SECONDS = 0.05
_CENSUS_SECONDS = 0.5
_EXIT_SECONDS = 30
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:];"
    "from annbench._util.processes.supervisor import main; main(int(sys.argv[1]))"
)


class ChildError(Exception):
    """A call gave no reply. If it merely raised, the child is still `alive`."""

    def __init__(self, status: FailureStatus, reason: str) -> None:
        super().__init__(status, reason)
        self.status = status
        self.reason = reason

    def __str__(self) -> str:
        return self.reason


def default_memory_limit() -> int:
    return int(SHARE_OF_FREE_MEMORY * free_memory())


def over_memory_limit(limit_bytes: float) -> ChildError:
    limit = f"{limit_bytes / 1e6:,.0f} MB"
    return ChildError("out-of-memory", f"it went over the memory limit of {limit}")


class Child[Served]:
    """`make()` in a fresh process. Closing it ends that process and all that it started."""

    def __init__(
        self,
        make: Callable[[], Served],
        seconds: float,
        memory_bytes: int | None = None,
        environment: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
    ) -> None:
        self.seconds = seconds
        """The time limit of each call; it may be changed between calls."""
        self.cancelled: Callable[[], bool] = lambda: False
        """Asked while a call runs."""
        self.memory_bytes = memory_bytes or default_memory_limit()
        self.data_bytes = 0
        """The size of the shared data that the child maps, which its limit leaves out."""
        self.on_excuse: Callable[[float], None] = lambda _: None
        """Told of the seconds that the child has asked to `excuse`."""
        self._borrowed: dict[int, int] = {}
        self._connection, theirs = Pipe()
        with theirs:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-u", "-c", _PROGRAM, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                pass_fds=[theirs.fileno(), *descriptors],
                env={**os.environ, **(environment or {})},
                start_new_session=True,
            )
        self._output = _Output(cast(IO[bytes], self._supervisor.stdout))
        self._descendants: list[psutil.Process] = []
        self._next_census = 0.0
        self._make: Callable[[], Served] | None = make

    @property
    def alive(self) -> bool:
        return not self._connection.closed

    @property
    def output(self) -> str:
        """What the child has printed. It is complete once the child is closed."""
        return self._output.text()

    def call[**Arguments, Reply](
        self,
        function: Callable[Concatenate[Served, Arguments], Reply],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Reply:
        """Call an importable function on the child's object, or raise ChildError."""
        try:
            self._connection.send((self._make, function, arguments, keywords))
            self._make = None
            reply = self._reply()
        except EOFError, ConnectionError:
            raise self._death() from None
        except BaseException:
            self.close()
            raise
        if isinstance(reply, Raised):
            raise ChildError("out-of-memory" if reply.out_of_memory else "failed", reply.summary)
        return cast(Reply, reply)

    def close(self) -> None:
        cast(IO[bytes], self._supervisor.stdin).close()
        self._connection.close()
        try:
            self._supervisor.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._supervisor.kill()
        self._output.finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _reply(self) -> object:
        self._borrowed = {}
        deadline = time.monotonic() + self.seconds
        latest = deadline + MOST_EXCUSED_SECONDS
        while True:
            replied = self._connection.poll(_POLL_SECONDS)
            if self._is_over_limit(closely=False) and self._is_over_limit(closely=True):
                raise over_memory_limit(self.memory_bytes)
            if replied:
                if not isinstance(reply := self._connection.recv(), Excused):
                    return reply
                deadline = min(deadline + reply.seconds, latest)
                self.on_excuse(reply.seconds)
            if time.monotonic() > deadline:
                raise ChildError("timeout", f"it went over the time limit of {self.seconds:.3g} s")
            if self.cancelled():
                raise ChildError("timeout", "it was cancelled")

    def _is_over_limit(self, closely: bool) -> bool:
        # Listing descendants reads every process on the machine, so it is done less often.
        if not self._descendants or time.monotonic() > self._next_census:
            with contextlib.suppress(psutil.Error):
                self._descendants = psutil.Process(self._supervisor.pid).children(recursive=True)
            self._next_census = time.monotonic() + _CENSUS_SECONDS
        total = 0
        for process in self._descendants:
            with contextlib.suppress(psutil.Error, OSError):
                allocated = allocated_bytes(process.pid)
                if closely:
                    self._borrowed[process.pid] = borrowed_bytes(process.pid, self.data_bytes)
                total += max(allocated - self._borrowed.get(process.pid, 0), 0)
        return total > self.memory_bytes

    def _death(self) -> ChildError:
        # The supervisor is given time to see the server's own exit before it is told to kill it.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._supervisor.wait(1)
        self.close()
        status = self._supervisor.wait()
        number = -status if status < 0 else status - KILLED_BY_SIGNAL
        if number == signal.SIGKILL:
            return ChildError("failed", "it was killed (SIGKILL), perhaps for lack of memory")
        if number in set(signal.Signals):
            return ChildError("failed", f"it crashed ({signal.Signals(number).name})")
        return ChildError("failed", f"it exited with status {status}")


class _Output:
    """Drains a pipe, so that a flood neither blocks its writer nor fills the memory or the disk."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._start = bytearray()
        self._end = bytearray()
        self._size = 0
        self._thread = threading.Thread(target=self._drain, args=(pipe,), daemon=True)
        self._thread.start()

    def finish(self) -> None:
        self._thread.join(1)

    def text(self) -> str:
        dropped = self._size - len(self._start) - len(self._end)
        gap = f"\n[{dropped:,} bytes left out]\n".encode() if dropped > 0 else b""
        return (self._start + gap + self._end).decode(errors="replace")

    def _drain(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := pipe.read(65536):
                room = KEPT_OUTPUT_BYTES - len(self._start)
                self._start += chunk[:room]
                self._end += chunk[room:]
                del self._end[:-KEPT_OUTPUT_BYTES]
                self._size += len(chunk)
