"""Which jobs an algorithm has, from its grids and the user's values."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from annbench._util.processes.child import Child, ChildError, FailureStatus
from annbench._util.processes.supervisor import summarize
from annbench.index.fitting import unfit_reason
from annbench.index.merging import takes_writes
from annbench.index.overfetch import overfetch_grid
from annbench.plugin import grids
from annbench.plugin.grids import OVERFETCH
from annbench.plugin.protocol import Algorithm, Grid, Params, Problem, implements
from annbench.plugin.registry import Registered
from annbench.running.source import AlgorithmSource, source_of
from annbench.workloads import Scenario

Given = tuple[Grid, Grid]
"""The user's build and query values, as `grids.split_params` returns them."""


@dataclass(frozen=True)
class JobPlan:
    build_params: Params
    query_grid: Grid
    knob: str | None
    """The parameter that is swept adaptively. Without one, every combination is measured."""
    narrowed: bool = False
    """The user gave query values, so the algorithm may be able to do better."""
    exact: Sequence[Params] = ()
    """The settings whose answer for a smaller k is the start of that for a larger one."""
    updates_itself: bool = False
    thread_safe: bool = False

    def serves_smaller_k(self, params: Params) -> bool:
        return params in self.exact

    def method(self, scenario: Scenario) -> list[str]:
        """What stands in for an ability that the algorithm lacks."""
        stand_ins = {
            "over-fetched": OVERFETCH in self.query_grid,
            "rebuilt to take writes": scenario.updates and not self.updates_itself,
            "one call at a time": (scenario.clients or 0) > 1 and not self.thread_safe,
        }
        return [words for words, applies in stand_ins.items() if applies]

    @property
    def lines(self) -> list[dict[str, Any]]:
        """The combinations of the other query parameters; each gets a sweep of the knob."""
        return grids.combinations({n: v for n, v in self.query_grid.items() if n != self.knob})

    @property
    def efforts(self) -> Sequence[Any]:
        return (None,) if self.knob is None else self.query_grid[self.knob]

    def setting(self, line: Params, effort: Any) -> Params:
        return line if self.knob is None else {**line, self.knob: effort}


@dataclass(frozen=True)
class NoPlan:
    status: FailureStatus | Literal["skipped"]
    reason: str
    log: str = ""


Remote = Callable[[Callable[[], Any]], Any]
"""Calls a function on a host of the cluster."""


def plan_jobs(
    entry: Registered, problem: Problem, given: Given, seconds: float, remote: Remote | None = None
) -> Sequence[JobPlan] | NoPlan:
    """Asking for grids runs the plugin's code, so a third party's is asked in a child.

    That code may look at the machine, so on a cluster it runs on a `remote` one.
    """
    if entry.missing:
        return NoPlan("skipped", f"needs {', '.join(entry.missing)}, which is not installed")
    if problem.metric not in entry.algorithm.metrics:
        offered = ", ".join(entry.algorithm.metrics)
        return NoPlan("skipped", f"it has no {problem.metric} metric, only {offered}; see --metric")
    if reason := unfit_reason(entry.algorithm, problem):
        return NoPlan("skipped", reason)
    trusted_here = entry.plugin and entry.plugin.built_in and not remote
    if trusted_here or not _has_planning_code(entry.algorithm):
        return _plan(entry.algorithm, problem, given)
    planning = partial(_plan_in_child, source_of(entry), problem, given, seconds)
    return remote(planning) if remote else planning()


def _plan_in_child(
    source: AlgorithmSource, problem: Problem, given: Given, seconds: float
) -> Sequence[JobPlan] | NoPlan:
    with Child(source.load, seconds) as child:
        try:
            return child.call(_plan, problem, given)
        except ChildError as error:
            child.close()
            return NoPlan(error.status, f"on planning, {error.reason}", child.output)


def _has_planning_code(algorithm: type[Algorithm]) -> bool:
    overriders = algorithm.__mro__[: algorithm.__mro__.index(Algorithm)]
    methods = {"build_grid_for", "query_grid_for", "skip_reason"}
    return any(methods.intersection(vars(each)) for each in overriders)


def _plan(algorithm: type[Algorithm], problem: Problem, given: Given) -> Sequence[JobPlan] | NoPlan:
    try:
        if reason := algorithm.skip_reason(problem):
            return NoPlan("skipped", str(reason))
        build_grid = {**algorithm.build_grid_for(problem), **given[0]}
        builds = grids.combinations(build_grid)
        if algorithm.compact_build and not given[0]:
            builds += grids.combinations({**builds[0], **algorithm.compact_build})
        return [
            _job(algorithm, build_params, _query_grid(algorithm, problem, build_params), given[1])
            for build_params in builds
        ]
    except Exception as error:
        return NoPlan("failed", f"on planning, {summarize(error)}", traceback.format_exc())


def _query_grid(algorithm: type[Algorithm], problem: Problem, build_params: Params) -> Grid:
    """If it must be over-fetched, that becomes the knob, at the middle and the top of its own."""
    grid = algorithm.query_grid_for(problem, build_params)
    if not problem.filtered or implements(algorithm, "search_filtered"):
        return grid
    axes = {name: grids.values_of(name, values) for name, values in grid.items()}
    thinned = {name: values[-1:] for name, values in axes.items()}
    for name, values in [*axes.items()][-1:]:
        thinned[name] = values[len(values) // 2], values[-1]
    return thinned | {OVERFETCH: overfetch_grid(problem)}


def _job(algorithm: type[Algorithm], build_params: Params, own: Grid, given: Grid) -> JobPlan:
    grid: Mapping[str, Sequence[Any]] = {
        name: grids.values_of(name, values) for name, values in {**own, **given}.items()
    }
    grids.check_build_params(algorithm, build_params)
    for query_params in grids.combinations(grid):
        grids.check_query_params(algorithm, query_params, filtered=OVERFETCH in own)
    knob = next(reversed(list(own)), None)
    adaptive = (
        knob is not None
        and knob not in given
        and (knob == OVERFETCH or not algorithm.learns_metric)
        and not any(isinstance(effort, str | bool) for effort in grid[knob])
    )
    exact = [
        params
        for params in grids.combinations(grid)
        if OVERFETCH not in own
        and (grids.is_exact(algorithm, params) or (algorithm.learns_metric and not own))
    ]
    return JobPlan(
        build_params,
        grid,
        knob if adaptive else None,
        bool(given),
        exact,
        takes_writes(algorithm),
        algorithm.thread_safe,
    )
