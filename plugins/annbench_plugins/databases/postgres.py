"""Reaching PostgreSQL: the server that the user names, or a private one that we remove."""

import atexit
import fcntl
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from annbench import InputError

VARIABLE = "ANNBENCH_POSTGRES"
INSTALL = (
    "micromamba create -y -p ./pg -c conda-forge postgresql pgvector, "
    "and put ./pg/bin first on the PATH"
)
_PREFIX = "annbench-postgres-"
_START_SECONDS = 60
_SETTINGS = {"listen_addresses": "", "max_connections": 300, "autovacuum": "off", "jit": "off"}
_private: list[PrivateServer] = []


class PrivateServer:
    """It listens on a Unix socket in a folder that only its owner may enter."""

    def __init__(self) -> None:
        if not (program := shutil.which("postgres")):
            raise InputError(f"no postgres on the PATH: {INSTALL}")
        _remove_abandoned()
        self.folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._claim = os.open(self.folder, os.O_RDONLY)
        fcntl.flock(self._claim, fcntl.LOCK_EX)
        self._process: subprocess.Popen[bytes] | None = None
        self.address: dict[str, Any] = {
            "host": str(self.folder),
            "user": "annbench",
            "dbname": "postgres",
            "port": 5432,
        }
        # A quarter of the memory, as PostgreSQL's manual advises. Only what is used is taken.
        buffers = min(psutil.virtual_memory().available // 4, 2**33) // 2**20
        self._settings = _SETTINGS | {"shared_buffers": f"{buffers}MB", "port": 5432}
        self._programs = Path(program).resolve().parent

    def start(self) -> None:
        import psycopg

        owner: dict[str, Any] = {"cwd": self.folder, "stdin": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self.folder, "nobody")
            owner |= {"user": "nobody", "group": 65534, "extra_groups": []}
        data, log = self.folder / "data", self.folder / "log"
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        with log.open("wb") as output:
            owner |= {"stdout": output, "stderr": output}
            plain = ["-U", "annbench", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
            making = [str(self._programs / "initdb"), "-D", str(data), *plain]
            if subprocess.run(making, **owner).returncode == 0:
                self._process = subprocess.Popen(
                    [self._programs / "postgres", "-D", data, "-k", self.folder, *settings], **owner
                )
        deadline = time.monotonic() + _START_SECONDS
        while self._process and self._process.poll() is None and time.monotonic() < deadline:
            with (
                suppress(psycopg.OperationalError),
                psycopg.connect(autocommit=True, **self.address) as link,
            ):
                with suppress(psycopg.NotSupportedError, psycopg.errors.UndefinedFile):
                    link.execute("CREATE EXTENSION vector")
                return
            time.sleep(0.05)
        raise InputError(
            f"PostgreSQL did not start: {' '.join(log.read_text(errors='replace').split())[-300:]}"
        )

    def stop(self) -> None:
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(6)
        shutil.rmtree(self.folder, ignore_errors=True)
        os.close(self._claim)


def connect() -> Any:
    """No message of this holds the address that the user gave, since that may hold a password."""
    import psycopg

    if not (named := os.environ.get(VARIABLE)) and not _private:
        _private.append(PrivateServer())
        atexit.register(stop_private)
        try:
            _private[0].start()
        except BaseException:
            stop_private()
            raise
    try:
        address: Any = psycopg.conninfo.conninfo_to_dict(named) if named else _private[0].address
    except psycopg.Error:
        address = None
    if (
        address is None
        or "@" in address.get("host", "").lstrip("@")
        or not str(address.get("port", 0)).replace(",", "").isdigit()
    ):
        raise InputError(f"{VARIABLE} is not a connection string; write @ in a password as %40")
    try:
        return psycopg.connect(autocommit=True, **{"connect_timeout": 10} | address)
    except psycopg.Error as error:
        cause = " ".join(str(error).split()).rpartition("failed: ")[2]
    secret = address.get("password") or os.environ.get("PGPASSWORD")
    raise InputError(
        f"cannot connect to PostgreSQL: {cause.replace(secret, '***') if secret else cause}"
    )


def stop_private() -> None:
    while _private:
        _private.pop().stop()


def _remove_abandoned() -> None:
    """The folder of a run that was killed is no longer locked."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            claim = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW | os.O_DIRECTORY)
            try:
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if (folder / "log").exists():
                    shutil.rmtree(folder)
            finally:
                os.close(claim)
