"""The run folder: its records, writing them safely and reading them back as rows.

with RunWriter(path, describe_run(folds, ...)) as writer:
    writer.save_reference(metric, fold, scorer)
    writer.plan([job])
    writer.start(job)
    if not writer.answer(job, query_params, fold):
        writer.save(job, Answer(query_params, fold, ids, scorer.mark(ids), ...))
    writer.fail(job, "timeout", reason)  # settings that have no answers yet
    writer.finish(job)
    writer.write_results()
results = read_results(path)
"""

from annbench.results.describing import describe_run, library_versions, this_machine
from annbench.results.reading import Results, read_results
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
    "Status",
    "describe_run",
    "library_versions",
    "read_results",
    "this_machine",
]
