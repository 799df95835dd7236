"""Jobs and shards on a Dask cluster. This needs the extra `dask`.

In the runner's process, which keeps the run folder and does the scoring:
  connecting  reaching or starting a cluster     hosts  finding and claiming its hosts
  host        calls on one Dask worker           bench  a run's data, plans and truth there
  jobs        a job on one host, or in shards    shards splitting rows and merging answers
  exact       the algorithm that finds the truth
In a Dask worker's:
  site        the data and the contained workers that one run has on this host
"""
