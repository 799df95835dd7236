"""The contained program: a server of calls, under a supervisor that leaves no process behind.

The program forks before it imports anything else. One half serves calls. The other half waits
until the server ends or standard input closes, as it does even when the caller is killed, and
then kills everything that descends from the server.
"""

import contextlib
import ctypes
import faulthandler
import os
import pickle
import resource
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, NoReturn

KILLED_BY_SIGNAL = 128
"""The supervisor's exit status is the server's, or this plus the signal that killed the server."""

FAREWELL_SECONDS = 10
_PR_SET_CHILD_SUBREAPER = 36


class Raised(NamedTuple):
    """The reply to a call that raised. The traceback goes to the output."""

    summary: str
    out_of_memory: bool


class Excused(NamedTuple):
    """Sent before a call's reply."""

    seconds: float


_connection: Connection
_farewells: list[Callable[[], None]] = []


class _Ended(BaseException):
    pass


def excuse(seconds: float) -> None:
    """Ask the caller not to count the last seconds of its call against the time limit."""
    _connection.send(Excused(seconds))


def at_end(farewell: Callable[[], None]) -> None:
    """Call this before the server ends, even if the caller gives up on a call or is killed."""

    def unwind(*_: object) -> NoReturn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise _Ended

    _farewells.append(farewell)
    signal.signal(signal.SIGTERM, unwind)


def summarize(error: BaseException) -> str:
    """An exception's type and message on one line."""
    message = " ".join(str(error).split())[:500]
    if isinstance(error, SystemExit):
        return f"it called exit({message})"
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def main(channel: int) -> NoReturn:
    global _connection
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        # Orphans, even those in a session of their own, become children of this process.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if server := os.fork():
        os.close(channel)
        _guard(server)
    os.setpgid(0, 0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.set_inheritable(channel, False)
    faulthandler.enable(c_stack=False)
    with contextlib.suppress(_Ended):
        with contextlib.suppress(EOFError, ConnectionError):
            _connection = Connection(channel)
            _serve(_connection)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for farewell in _farewells:
        farewell()
    os._exit(0)


def _serve(connection: Connection) -> NoReturn:
    """Call one function per message on the object that the first message makes."""
    served = None
    while True:
        request = connection.recv_bytes()
        try:
            make, function, arguments, keywords = pickle.loads(request)
            served = make() if make else served
            reply: Any = function(served, *arguments, **keywords)
        except _Ended:
            raise
        except BaseException as error:
            traceback.print_exc()
            reply = Raised(summarize(error), isinstance(error, MemoryError))
        connection.send(reply)


def _guard(server: int) -> NoReturn:
    import psutil  # after the fork, so that the server does not wait for it

    def kill_server_when_caller_is_gone() -> None:
        os.read(0, 1)
        with contextlib.suppress(ProcessLookupError):
            os.kill(server, signal.SIGTERM)
            time.sleep(FAREWELL_SECONDS)
            os.kill(server, signal.SIGKILL)

    threading.Thread(target=kill_server_when_caller_is_gone, daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(server, 0)[1])
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(server, signal.SIGKILL)
    while descendants := psutil.Process().children(recursive=True):
        for descendant in descendants:
            with contextlib.suppress(psutil.Error):
                descendant.kill()
        os.wait()
    os._exit(status if status >= 0 else KILLED_BY_SIGNAL - status)
