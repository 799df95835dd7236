"""The contained program: a server of calls, under a guardian that leaves no process behind.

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
import traceback
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, NoReturn

KILLED_BY_SIGNAL = 128
"""The guardian's exit status is the server's, or this plus the signal that killed the server."""

_PR_SET_CHILD_SUBREAPER = 36


class Raised(NamedTuple):
    """The reply to a call that raised. The traceback goes to the output."""

    summary: str
    out_of_memory: bool


class Notice(NamedTuple):
    """Sent before a call's reply."""

    content: Any


_connection: Connection


def notify(content: Any) -> None:
    """Tell the caller something while its call runs."""
    _connection.send(Notice(content))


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
    faulthandler.enable()
    with contextlib.suppress(EOFError, ConnectionError):
        _connection = Connection(channel)
        _serve(_connection)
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
        except BaseException as error:
            traceback.print_exc()
            reply = Raised(summarize(error), isinstance(error, MemoryError))
        connection.send(reply)


def _guard(server: int) -> NoReturn:
    import psutil  # after the fork, so that the server does not wait for it

    def kill_server_when_caller_is_gone() -> None:
        os.read(0, 1)
        with contextlib.suppress(ProcessLookupError):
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
