"""The run folder: its records, writing them safely, and reading them back as scored rows."""

from annbench.results.describing import describe_run, library_versions, this_machine
from annbench.results.reading import Results, ScenarioResults, read_results
from annbench.results.records import Answer, Job, Machine, Run, Status
from annbench.results.rows import Row
from annbench.results.writing import RunWriter

__all__ = [
    "Answer",
    "Job",
    "Machine",
    "Results",
    "Row",
    "Run",
    "RunWriter",
    "ScenarioResults",
    "Status",
    "describe_run",
    "library_versions",
    "read_results",
    "this_machine",
]
