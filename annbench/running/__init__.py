"""Measuring algorithms under identical conditions: the only place that reads a clock.

In the runner's process:
  plan       which jobs a run has                bench    the data, truth and limits they share
  sweep      which efforts a job tries           live_job one worker, driven call by call
  runner     jobs into a run folder              cores, shared, source  what a worker is handed
In the worker's, which loads nothing heavier than NumPy and its one plugin:
  worker     builds and searches on request      timing, meters         how it measures
"""
