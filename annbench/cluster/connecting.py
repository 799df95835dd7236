"""A client of the user's scheduler, or of a cluster of our own on loopback."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
from distributed import Client, LocalCluster, Security

from annbench.errors import InputError

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 5


@contextmanager
def connect(scheduler: str | None) -> Iterator[Client]:
    with ExitStack() as stack:
        target = scheduler or stack.enter_context(_local_cluster())
        try:
            client = Client(target, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, TypeError, RuntimeError) as error:  # the last two are for TLS settings
            cause = " ".join(str(error.__cause__ or error).rpartition(">: ")[2].split())
            raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {cause}") from error
        stack.callback(client.close)
        yield client


@contextmanager
def _local_cluster() -> Iterator[LocalCluster]:
    """One Dask worker is enough for a host, since each shard has a process of its own.

    It runs in this process, so a script needs no `__main__` guard. Every address is given:
    Dask would otherwise open its web server, or look for this machine's address, on the network.
    """
    with (
        tempfile.TemporaryDirectory(prefix="annbench-") as scratch,
        dask.config.set({"temporary-directory": scratch}),
        LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            processes=False,
            memory_limit=0,
            protocol="tcp://",
            host=LOOPBACK,
            security=Security(require_encryption=False),
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
            silence_logs=logging.ERROR,
        ) as cluster,
    ):
        yield cluster
