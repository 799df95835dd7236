"""One host of a cluster, reached through one of its Dask workers."""

import asyncio
import pickle
import uuid
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import partial
from operator import methodcaller
from typing import Any, TypeVar, cast

from distributed import Client

from annbench.arrays import Readable, in_blocks
from annbench.cluster.site import LostError, Site, open_site, serve
from annbench.errors import InputError
from annbench.results import Machine
from annbench.running.shared import SharedArray

Result = TypeVar("Result")

POLL_SECONDS = 0.2


class Host:
    """Calls raise `LostError` once the worker is gone."""

    def __init__(self, client: Client, address: str, machine: Machine) -> None:
        self.machine, self.address, self._client = machine, address, client
        self._sent: dict[Hashable, SharedArray] = {}
        self._given_up = False
        key = f"annbench-{uuid.uuid4().hex}"
        # An empty result on that worker. Dask tells us if it is lost, and the worker if we are.
        self._anchor = client.submit(int, key=key, workers=[address])
        self._in_loop(self._open()).result()

    def __str__(self) -> str:
        return f"the worker {self.address} on {self.machine.host}"

    @property
    def lost(self) -> bool:
        return self._given_up or self._anchor.status != "finished"

    def give_up(self) -> None:
        """End the calls in progress, and have the worker drop all that it holds for the run."""
        self._given_up = True
        self._anchor.release()

    def start(self, work: Callable[[Site], Result]) -> Future[Result]:
        return self._in_loop(self._call(work))

    def call(self, work: Callable[[Site], Result]) -> Result:
        return self.start(work).result()

    def share(self, name: Hashable, array: Readable, rows: range) -> SharedArray:
        """Send these rows block by block, unless they are there already."""
        if name not in self._sent:
            shape = (len(rows), *array.shape[1:])
            shared = self.call(partial(Site.begin, shape=shape, dtype=array.dtype))
            for block in in_blocks(array, rows.start, rows.stop):
                self.call(methodcaller("write", block))
            self._sent[name] = shared
        return self._sent[name]

    def _in_loop(self, coroutine: Any) -> Future[Any]:
        loop: Any = self._client.loop
        return asyncio.run_coroutine_threadsafe(coroutine, loop.asyncio_loop)

    async def _open(self) -> None:
        while self._anchor.status == "pending":
            await asyncio.sleep(POLL_SECONDS / 10)
            if self.address not in await self._client.nthreads():
                break
        await self._run(open_site)

    async def _call(self, work: Callable[[Site], Result]) -> Result:
        outcome = pickle.loads(await self._run(serve, work))
        if isinstance(outcome, LostError):
            self.give_up()
            raise LostError(self)
        if isinstance(outcome, InputError):
            raise InputError(f"{self}: {outcome}")
        if isinstance(outcome, Exception):
            raise outcome
        return cast(Result, outcome)

    async def _run(self, function: Callable[..., Any], *arguments: object) -> Any:
        if not self.lost:
            reply = asyncio.ensure_future(
                self._client.run(function, self._anchor.key, *arguments, workers=[self.address])
            )
            while not (reply.done() or self.lost):
                await asyncio.wait([reply], timeout=POLL_SECONDS)
            if not reply.cancel() and not isinstance(reply.exception(), OSError):
                return reply.result()[self.address]
        self.give_up()
        raise LostError(self)
