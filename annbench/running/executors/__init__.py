"""Where jobs run: here, in shards, or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec

from annbench.errors import InputError
from annbench.options import Options
from annbench.plugin.registry import Registered
from annbench.running.executors.base import Executor, Placed
from annbench.running.executors.local import LocalExecutor, ShardedExecutor
from annbench.running.progress import Progress

__all__ = ["Executor", "LocalExecutor", "Placed", "executor_for"]


@contextmanager
def executor_for(
    options: Options, algorithms: Sequence[Registered], progress: Progress, alike: bool = False
) -> Iterator[Executor]:
    """With `alike`, only hosts of one kind are used, so that all times can be compared."""
    with ExitStack() as stack:
        if options.scheduler is None:
            local = ShardedExecutor(options.shards) if options.shards else LocalExecutor()
            yield stack.enter_context(closing(local))
            return
        if not find_spec("distributed"):
            raise InputError("--scheduler needs Dask: pip install distributed")

        from annbench.running.executors.cluster import Cluster, DaskExecutor, DaskShardedExecutor

        cluster = stack.enter_context(closing(Cluster(options.scheduler, progress, alike)))
        cluster.require([entry for entry in algorithms if not entry.missing])
        yield (
            DaskShardedExecutor(cluster, options.shards)
            if options.shards
            else DaskExecutor(cluster)
        )
