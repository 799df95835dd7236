"""An algorithm in use, as a run's worker and `annbench.Index` both need it."""
