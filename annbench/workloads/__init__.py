"""What is asked of an index: scenarios, and the steps that they yield."""

from annbench.workloads.scenario import Scenario, describe_scenario
from annbench.workloads.static import static_steps
from annbench.workloads.steps import Build, Search, Step

__all__ = ["Build", "Scenario", "Search", "Step", "describe_scenario", "static_steps"]
