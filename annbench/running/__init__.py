"""Measuring algorithms under identical conditions.

plan       which jobs a run has                 runner  all of them, into a run folder
engine     one index, asked setting by setting  job     a sweep, played on the engine
knob       the search for an effort             executors  where jobs run
handle     a contained worker, from outside     shards  an index that wraps several of those

In the worker's process, which loads nothing heavier than NumPy and its one plugin:
worker     builds and searches on request       timing, meters  how it measures
"""
