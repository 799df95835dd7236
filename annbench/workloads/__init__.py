"""What is asked of an index: scenarios, and the steps that they yield."""

from annbench.workloads.describing import describe_scenario
from annbench.workloads.scenario import Scenario
from annbench.workloads.schedule import steps_of
from annbench.workloads.steps import Build, Delete, Insert, Search, Step, Update

__all__ = [
    "Build",
    "Delete",
    "Insert",
    "Scenario",
    "Search",
    "Step",
    "Update",
    "describe_scenario",
    "steps_of",
]
