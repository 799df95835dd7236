"""The hosts of a cluster: finding them, checking their software and claiming them for a job."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import metadata
from itertools import count

from distributed import Client, Lock

from annbench.cluster.host import POLL_SECONDS, Host
from annbench.cluster.site import LostError, Site
from annbench.errors import InputError
from annbench.registry import Registered
from annbench.results import library_versions, this_machine
from annbench.running.progress import Progress
from annbench.running.source import source_of, versions_of

FIRST_WORKER_SECONDS = 5
REPLACEMENT_SECONDS = 30


class Hosts:
    """One Dask worker serves each host name. Any others there stand by to replace it.

    A host is used only if it has the `required` algorithms as this process has them.
    """

    def __init__(self, client: Client, required: Sequence[Registered], progress: Progress) -> None:
        self._client, self._required, self._progress = client, required, progress
        self._hosts: dict[str, Host] = {}
        self._names: dict[str, str] = {}
        """The host of each worker that was seen, by its address."""
        self._locks: dict[str, Lock] = {}
        self._holders: dict[int, Host] = {}
        """By shard."""
        self._finding = threading.Lock()
        self._stopped = threading.Event()
        names = [host.machine.host for host in self.live(FIRST_WORKER_SECONDS)]
        progress.note(f"Hosts: {', '.join(names)}")

    def live(self, patience: float = REPLACEMENT_SECONDS) -> list[Host]:
        """At least one, or else an `InputError` after so many seconds."""
        with self._finding, self._needing_scheduler():
            for _ in range(round(patience / POLL_SECONDS)):
                self._find()
                if self._hosts:
                    return [self._hosts[name] for name in sorted(self._hosts)]
                self._pause()
        raise InputError("the Dask scheduler has no workers; start some with `dask worker`")

    @contextmanager
    def claim(self, shards: int) -> Iterator[list[Host]]:
        """The host of each shard. No other job runs on them meanwhile, not even another run's."""
        for tries in count(1):
            hosts = self.live()
            for choice in (
                [[host] for host in hosts] if shards == 1 else [self._place(shards, hosts)]
            ):
                with ExitStack() as held:
                    names = sorted({host.machine.host for host in choice})
                    if all(self._lock(name, held) for name in names):
                        yield choice
                        return
            if tries == 10:
                self._progress.note("Waiting for hosts that another job holds")
            self._pause()

    def stop(self) -> None:
        """End every thread's calls and waits."""
        self._stopped.set()
        for host in list(self._hosts.values()):
            host.give_up()

    def _pause(self, seconds: float = POLL_SECONDS) -> None:
        if self._stopped.wait(seconds):
            raise CancelledError

    @contextmanager
    def _needing_scheduler(self) -> Iterator[None]:
        lost = InputError("lost the Dask scheduler; to go on, repeat the run with its --out")
        self._pause(0)
        if self._client.status != "running":
            raise lost
        try:
            yield
        except OSError as error:
            raise lost from error

    def _find(self) -> None:
        for name, host in list(self._hosts.items()):
            if host.lost:
                self._progress.note(f"Lost {host}")
                host.give_up()
                del self._hosts[name]
        for address in sorted(self._client.nthreads()):
            if self._names.get(address) not in self._hosts:
                with suppress(LostError, OSError):
                    self._adopt(address)

    def _adopt(self, address: str) -> None:
        # Asked through the standard library, since our own code may be what is missing.
        try:
            [found] = self._client.run(metadata.version, "annbench", workers=[address]).values()
        except metadata.PackageNotFoundError:
            raise InputError(f"the worker {address} has no annbench installed") from None
        if found != (ours := metadata.version("annbench")):
            raise InputError(f"the worker {address} has annbench {found}, and this is {ours}")
        [machine] = self._client.run(this_machine, workers=[address]).values()
        self._names[address] = machine.host
        if machine.host in self._hosts:
            return
        host = Host(self._client, address, machine)
        for entry in self._required:
            wanted = library_versions() | versions_of(entry)
            if not entry.plugin:
                del wanted["code"]  # the class itself is sent
            host.call(partial(Site.require, source=source_of(entry), wanted=wanted))
        self._hosts[machine.host] = host

    def _place(self, shards: int, hosts: Sequence[Host]) -> list[Host]:
        """A shard stays where its data is. Others go to the hosts that have the fewest."""
        self._holders = {shard: host for shard, host in self._holders.items() if host in hosts}
        for shard in range(shards):
            self._holders.setdefault(shard, min(hosts, key=list(self._holders.values()).count))
        return [self._holders[shard] for shard in range(shards)]

    def _lock(self, name: str, held: ExitStack) -> bool:
        """Try to take a host's lock. The scheduler frees it if this process dies."""
        client = self._client
        with self._finding, self._needing_scheduler():
            if name not in self._locks:
                self._locks[name] = Lock(
                    f"annbench-{name}", scheduler_rpc=client.scheduler, loop=client.loop
                )
            if taken := self._locks[name].acquire(blocking=False):
                held.callback(self._unlock, name)
        return bool(taken)

    def _unlock(self, name: str) -> None:
        if self._client.status == "running":
            self._locks[name].release()
