"""A refine store that can do without the float32 rows."""

import numpy as np

from annbench.kernels.indexes.probes import Probes
from annbench.kernels.search.refine import refine_all
from annbench.kernels.search.refine_store import RefineStore, make_refine_store, without_rows

_LEAST_RECALL = 0.97
_LEAST_IF_PREFERRED = 0.95
"""Near one limit, a few more rows would tip the choice, and the index that is shipped would be
far larger or smaller than the one that was measured."""


def compact_store(probes: Probes, preferred_bits: int | None = None) -> RefineStore:
    """In 8 bits or else 16, if that orders the probes' neighbours well. Otherwise, the rows."""
    train, k = probes.train, min(10, probes.distances.shape[1])
    for bits in (16,) if preferred_bits == 16 else (8, 16):
        least = _LEAST_IF_PREFERRED if bits == preferred_bits else _LEAST_RECALL
        store = make_refine_store(train, True, lossy=bits == 8)
        if not (len(store.narrow) or len(store.wide)):
            return store  # the rows are bytes already
        store = without_rows(store)
        found = np.empty((len(probes.rows), k + 1), np.int32)
        refine_all(store, probes.queries, probes.neighbours, found)
        recalls = probes.recalls(found, k) if k else np.ones(len(found))
        if min(recalls[kind].mean() for kind in (probes.unusual, ~probes.unusual)) >= least:
            return store
    return make_refine_store(train, False)
