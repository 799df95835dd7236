"""Jobs on a Dask cluster, which locks its hosts and repeats what a lost worker was doing.

No plugin's code runs in a Dask worker itself, only in the contained workers that it starts.
"""

import asyncio
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from importlib import metadata
from operator import call
from typing import Any

from distributed import Client, KilledWorker, Lock, as_completed, get_worker

from annbench._util.processes.child import Child, ChildError
from annbench.datasets import Dataset
from annbench.errors import InputError
from annbench.plugin.registry import IMPORT_SECONDS, Registered
from annbench.results import Machine, library_versions, this_machine
from annbench.running.engine import Compiled, Event, RunContext
from annbench.running.executors.base import Placed, Tell
from annbench.running.executors.local import mapped
from annbench.running.progress import Progress
from annbench.running.shards import Host, LostHostError, Shard, ShardedHandle, split
from annbench.running.shared import SharedFile
from annbench.running.source import AlgorithmSource, source_of, versions_of

CONNECT_SECONDS = FIRST_WORKER_SECONDS = 5
REPLACEMENT_SECONDS = 30
MOST_LOSSES = 3
KEEP_GOING = "to go on, repeat the run with its --out"


class Cluster:
    def __init__(self, scheduler: str, progress: Progress, alike: bool) -> None:
        try:
            self.client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, TypeError, RuntimeError) as error:  # the last two are for TLS settings
            cause = " ".join(str(error.__cause__ or error).rpartition(">: ")[2].split())
            raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {cause}") from error
        self.progress, self._alike = progress, alike
        self._machines: dict[str, Machine] = {}
        self._required: Sequence[Registered] = ()

    def require(self, algorithms: Sequence[Registered]) -> None:
        """A worker is used only if it has these algorithms as this process has them."""
        self._required = algorithms
        hosts = self.hosts(FIRST_WORKER_SECONDS)
        self.progress.note(f"Hosts: {', '.join(machine.host for machine in hosts.values())}")

    def hosts(self, patience: float = REPLACEMENT_SECONDS) -> dict[str, Machine]:
        """By the address of one worker on each."""
        try:
            self.client.wait_for_workers(1, patience)
            addresses = sorted(self.client.nthreads())
        except TimeoutError:
            raise InputError(
                "the Dask scheduler has no workers; start some with `dask worker`"
            ) from None
        except OSError as error:
            raise InputError(f"lost the Dask scheduler; {KEEP_GOING}") from error
        for address in set(addresses) - self._machines.keys():
            self._machines[address] = self._checked(address)
        by_host = {self._machines[address].host: address for address in addresses}
        hosts = {by_host[host]: self._machines[by_host[host]] for host in sorted(by_host)}
        kind = next(iter(hosts.values())).kind
        return {at: each for at, each in hosts.items() if each.kind == kind or not self._alike}

    def ask[Result](self, function: Callable[[], Result]) -> Result:
        return self.client.submit(call, function, workers=[*self.hosts()][:1], pure=False).result()  # type: ignore[no-any-return]

    def close(self) -> None:
        self.client.close()

    def _checked(self, address: str) -> Machine:
        def there(function: Callable[..., Any], *arguments: object) -> Any:
            return self.client.run(function, *arguments, workers=[address])[address]

        # Asked through the standard library, since our own code may be what is missing.
        try:
            found = there(metadata.version, "annbench")
        except metadata.PackageNotFoundError:
            raise InputError(f"the worker {address} has no annbench installed") from None
        if found != (ours := metadata.version("annbench")):
            raise InputError(f"the worker {address} has annbench {found}, and this is {ours}")
        machine: Machine = there(_adopt)
        for entry in self._required if machine not in self._machines.values() else ():
            wanted = library_versions() | versions_of(entry)
            if not entry.plugin:
                del wanted["code"]  # the class itself is sent
            if fault := there(_difference, source_of(entry), wanted):
                raise InputError(f"the worker {address} on {machine.host}: {fault}")
        return machine


class DaskExecutor:
    """Whole jobs, side by side, one on each host. Their events come back when they end."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def place(self, folds: Sequence[Dataset]) -> Placed:
        return Placed(folds, [], self._cluster.ask)

    def run[Result](
        self, jobs: Iterable[Callable[[RunContext], Result]], data: Placed, tell: Tell, rough: bool
    ) -> Iterator[Result]:
        client, waiting, losses = self._cluster.client, iter(jobs), 0
        running: dict[Any, tuple[str, Callable[[RunContext], Result]]] = {}
        lost: list[Callable[[RunContext], Result]] = []
        while True:
            busy = {host for host, _ in running.values()}
            for address, machine in self._cluster.hosts().items():
                if machine.host not in busy and (
                    job := lost.pop() if lost else next(waiting, None)
                ):
                    # Wrapped, so that Dask does not look for tasks inside it.
                    task = client.submit(
                        partial(_run_job, job), *self._sent(data),
                        workers=[address], allow_other_workers=True, pure=False,
                    )  # fmt: skip
                    running[task] = machine.host, job
            if not running:
                return
            _, job = running.pop(task := next(as_completed(running, loop=client.loop)))
            try:
                events, result = task.result()
            except CancelledError, KilledWorker:  # the data went with the worker
                if (losses := losses + 1) > MOST_LOSSES:
                    raise InputError(f"lost {losses} Dask workers; {KEEP_GOING}") from None
                lost.append(job)
                continue
            for event in events:
                tell(event)
            yield result

    def _sent(self, data: Placed) -> list[Any]:
        """The folds, as they lie on the workers. They are sent once, unless they were lost."""
        if not data.handle or any(part.status != "finished" for part in data.handle):
            scatter = partial(self._cluster.client.scatter, broadcast=True, hash=False)
            data.handle[:] = [scatter([fold.read()])[0] for fold in data.folds]
        return list(data.handle)


class DaskShardedExecutor:
    """One job at a time, driven from here, with its shards spread over the hosts."""

    def __init__(self, cluster: Cluster, shards: int) -> None:
        self._cluster, self._count = cluster, shards

    def place(self, folds: Sequence[Dataset]) -> Placed:
        return Placed(folds, [], self._cluster.ask)

    def run[Result](
        self, jobs: Iterable[Callable[[RunContext], Result]], data: Placed, tell: Tell, rough: bool
    ) -> Iterator[Result]:
        for job in jobs:
            for losses in range(1, MOST_LOSSES + 1):
                try:
                    result = self._run(job, data, tell)
                    break
                except LostHostError as error:
                    data.handle.clear()
                    self._cluster.progress.note(f"Lost {error}")
                    if losses == MOST_LOSSES:
                        raise InputError(f"lost {losses} Dask workers; {KEEP_GOING}") from None
            yield result

    def _run[Result](self, job: Callable[[RunContext], Result], data: Placed, tell: Tell) -> Result:
        client, shards = self._cluster.client, data.handle
        if not shards:
            hosts = [(self._connect(at), each) for at, each in self._cluster.hosts().items()]
            for number, rows in enumerate(split(data.folds, self._count)):
                shards.append(Shard(*hosts[number % len(hosts)], rows).with_data(data.folds))
        with ExitStack() as locks:
            for host in sorted({shard.machine.host for shard in shards}):
                locks.enter_context(_lock(host, scheduler_rpc=client.scheduler, loop=client.loop))
            return job(
                RunContext(data.folds, lambda s, _: ShardedHandle(shards, data.folds, s), tell)
            )

    def _connect(self, address: str) -> Callable[[Callable[[Host], Any]], Any]:
        future = self._cluster.client.submit(_HostActor, actor=True, workers=[address], pure=False)
        with self._cluster.client.as_current():  # an actor binds to the current client
            actor: Any = future.result()

        def on_host(work: Callable[[Host], Any]) -> Any:
            with suppress(OSError, RuntimeError, CancelledError):
                reply = actor.do(work)
                while future.status == "finished":
                    with suppress(TimeoutError):
                        return reply.result(timeout=1)
            raise LostHostError(f"the worker {address}")

        return on_host


class _HostActor(Host):
    """It lasts as long as the run holds its future, which Dask drops even if the run is killed."""

    async def do(self, work: Callable[[Host], Any]) -> Any:
        return await asyncio.to_thread(work, self)

    __del__ = Host.close


def _lock(host: str, **connection: Any) -> Any:
    """No other job runs on a host meanwhile, not even another run's."""
    return Lock(f"annbench-{host}", **connection)


def _run_job[Result](
    job: Callable[[RunContext], Result], *folds: Dataset
) -> tuple[list[Event], Result]:
    worker, machine = get_worker(), this_machine()
    task = worker.state.tasks[worker.get_current_task()]
    events: list[Event] = []
    with _lock(machine.host), closing(SharedFile()) as file:
        data = mapped(file, folds)
        context = RunContext(
            data.folds, data.handle, events.append, lambda: task.state == "cancelled", machine
        )
        result = job(context)
    compiled = Compiled(sum(each.seconds for each in events if isinstance(each, Compiled)))
    return [compiled, *(each for each in events if not isinstance(each, Compiled))], result


def _adopt() -> Machine:
    # A nanny sets this, and jobs that inherited it would allocate more slowly than local ones.
    os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
    return this_machine()


async def _difference(source: AlgorithmSource, wanted: dict[str, str]) -> str:
    with Child(partial(AlgorithmSource, **vars(source)), IMPORT_SECONDS) as child:
        try:
            found = await asyncio.to_thread(child.call, _versions)
        except ChildError as error:
            return f"cannot load {source.name}: {error}"
    differences = ", ".join(
        f"{name} ({found.get(name, 'missing')} there, {version} here)"
        for name, version in wanted.items()
        if found.get(name) != version
    )
    return differences and f"{source.name} differs in {differences}"


def _versions(source: AlgorithmSource) -> dict[str, str]:
    plugin = None if isinstance(source.origin, bytes) else source.origin
    if plugin and plugin.version:
        plugin = replace(plugin, version=metadata.version(plugin.package))
    entry = Registered(source.load(), plugin)
    if entry.missing:
        raise ModuleNotFoundError(f"it needs {', '.join(entry.missing)}, which is not installed")
    return library_versions() | versions_of(entry)
