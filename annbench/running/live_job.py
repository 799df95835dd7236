"""One job while it lives: a contained worker on cores of its own, driven call by call."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Self

from annbench.algorithm import Params
from annbench.cache import CACHE_VARIABLE, cache_folder
from annbench.containment.child import Child, over_memory_limit
from annbench.results import Machine
from annbench.running.cores import claim_cores, thread_environment
from annbench.running.meters import BUSY, COMPILED
from annbench.running.shared import SharedFold
from annbench.running.timing import Sampling, Timing
from annbench.running.worker import Built, Recipe, Worker

NO_OWN_CORES = "had fewer free cores than threads"
NOTABLE_INTERFERENCE = 1.25
ALL_ROWS = slice(None)


@dataclass(frozen=True)
class Measurement:
    """One setting on one fold, not yet scored."""

    built: Built
    timing: Timing
    flags: Sequence[str]
    interference: float = 1.0
    machine: Machine | None = None
    shard_machines: Sequence[Machine] = ()


class LiveJob:
    """`build` a fold's index, then `measure` settings on it, in any order and number.

    Both raise `ChildError` with a status and a reason. If the plugin only raised or gave a bad
    answer, the job is still `alive`.
    """

    def __init__(
        self, recipe: Recipe, folds: Sequence[SharedFold], seconds: float, memory_bytes: int | None
    ) -> None:
        self._folds = folds
        self._warm = False
        # The cache is named, so that if it is a temporary one, all workers share this process's.
        environment = {CACHE_VARIABLE: str(cache_folder()), "PYTHONHASHSEED": "0"}
        environment |= thread_environment(recipe.threads)
        with ExitStack() as stack:
            cores = stack.enter_context(claim_cores(recipe.threads))
            crowded = cores is not None and len(cores) < recipe.threads
            self.flags = {NO_OWN_CORES} if crowded else set()
            self.child = stack.enter_context(
                Child(
                    partial(Worker, recipe, None if crowded else cores),
                    seconds,
                    memory_bytes,
                    environment,
                    sorted({fold.train.descriptor for fold in folds}),
                )
            )
            """Its `seconds` limit each step, and its `output` is the job's log."""
            self.child.data_bytes = max(fold.nbytes for fold in folds)
            self._resources = stack.pop_all()

    @property
    def alive(self) -> bool:
        return self.child.alive

    @property
    def output(self) -> str:
        return self.child.output

    def warm_up(self, fold: int, query_params: Params) -> None:
        """Get imports and compilation done, unless they are."""
        if not self._warm:
            self.child.call(Worker.warm_up, self._folds[fold], query_params)
            self._warm = True

    def build(self, fold: int, warm_up_params: Params) -> Built:
        """Replace the index. The first build is preceded by a warm-up with these query params."""
        self.warm_up(fold, warm_up_params)
        built = self.child.call(Worker.build, self._folds[fold])
        if COMPILED in built.flags:  # the warm-up was too small to reach that code
            built = self.child.call(Worker.build, self._folds[fold])
        self._check_peak(built.peak_bytes)
        return built

    def measure(
        self, query_params: Params, sampling: Sampling, rows: slice = ALL_ROWS
    ) -> Measurement:
        """Time a search for these rows of the fold's queries."""
        searched = self.child.call(Worker.search, query_params, rows, sampling)
        self._check_peak(searched.built.peak_bytes)
        flags = self.flags | searched.built.flags | searched.timing.flags
        flags |= {BUSY} if searched.interference > NOTABLE_INTERFERENCE else set()
        return Measurement(searched.built, searched.timing, sorted(flags), searched.interference)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_peak(self, peak_bytes: int | None) -> None:
        """Catches a spike that fell between two looks at the worker's memory."""
        if peak_bytes and peak_bytes > self.child.memory_bytes:
            raise over_memory_limit(self.child.memory_bytes)
