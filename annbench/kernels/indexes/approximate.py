"""What every approximate index starts from, and the effort that it takes by default."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from annbench._util.arrays import Ids, Vectors
from annbench.errors import InputError
from annbench.kernels.codecs.encoding import encode_all
from annbench.kernels.codecs.small import BY_BITS
from annbench.kernels.codecs.subsample import Subsample, described
from annbench.kernels.indexes.codec_choice import Distortion, choose_codec, residual_corrections
from annbench.kernels.indexes.compact import compact_store
from annbench.kernels.indexes.points import Points
from annbench.kernels.indexes.probes import NEIGHBOURS, Probes, make_probes
from annbench.kernels.search.batches import Searcher
from annbench.kernels.search.candidates import most_queries
from annbench.kernels.search.effort import whole_number
from annbench.kernels.search.leaves import batch_size
from annbench.kernels.search.refine import make_refine_store
from annbench.kernels.simd.threads import blas_threads
from annbench.plugin.protocol import TrainingSet

_TARGETS = {1: 0.97, 10: 0.95, NEIGHBOURS: 0.95}
"""The default recall by k. One neighbour for each probe is a noisy sample, so it aims higher."""
_RISE = 1.3


class ApproximateIndex:
    """A structure over codes that finds candidates, and full rows that refine their order.

    A search kernel finds `(codec, structure, rows)` in its handle, and takes a pair of efforts.
    """

    knob: str
    kernel: Callable[..., None]
    rotate, whole_lines = True, False
    least_per_neighbour = 0
    """Of the default effort for a large k, which may reach beyond a clump that calibration saw."""
    _last: tuple[Any, ...] = (None,) * 4

    def __init__(
        self,
        train: TrainingSet,
        build: Callable[[Points], Any],
        components: int | None,
        copy_rows: bool | None,
        compact: bool,
        bits: int | None = 8,
    ) -> None:
        axes = None if components is None else whole_number("components", components)
        self.rows, dimensions = train.vectors.shape
        if axes and axes > dimensions:
            raise InputError(f"components can be {dimensions} at most, the data's dimensions")
        if axes and axes < dimensions and train.metric == "ip":
            raise InputError("components cannot be set under ip, which scans every dimension")
        if bits not in (None, *BY_BITS):
            raise InputError(f"bits must be 8, 4 or 2, not {bits!r}")
        with blas_threads(train.threads):
            probes = make_probes(sample := Subsample(train, self.rotate, axes))
            codec, leaf_codec, self.distortion = choose_codec(
                sample, probes, self.whole_lines, bits, compact
            )
        codes, statistics = encode_all(codec, train.vectors, train.threads)
        corrections = residual_corrections(statistics)
        structure = build(Points(codec, codes, corrections, leaf_codec, train.seed, train.threads))
        del codes, statistics, sample
        store = compact_store(probes) if compact else make_refine_store(train, copy_rows)
        self.searcher = Searcher((codec, structure, store), dimensions, train.threads)
        self._leaf_codec = type(leaf_codec).__name__
        self._calibrate(probes)

    def search(self, queries: Vectors, k: int, effort: int | None, rerank: int | None) -> Ids:
        last = self._last  # working the efforts out would take a tenth of a quick query's time
        if last[0] is not k or last[1] is not effort or last[2] is not rerank:
            last = self._last = k, effort, rerank, self._chosen_efforts(k, effort, rerank)
        most = self._batch_size(*last[3]) if len(queries) > 1 else 1
        return self.searcher.answer(type(self).kernel, queries, k, last[3], most)

    def _chosen_efforts(self, k: int, effort: int | None, rerank: int | None) -> tuple[int, int]:
        k = max(int(k), 1)
        effort = _for_k(self._defaults, k) if effort is None else whole_number(self.knob, effort)
        if rerank is None:
            depth = self._depth(k, effort, _for_k(self._ordinary, k))
        else:
            depth = max(whole_number("rerank", rerank), k)
        return self._efforts(k, effort, min(depth, self.rows))

    def describe(self) -> dict[str, object]:
        codec, _, store = self.searcher.index
        copy = "uint8" if len(store.narrow) else "uint16" if len(store.wide) else "float32"
        own = {"codec": self._leaf_codec, "refine": copy, self.knob: _for_k(self._defaults, 10)}
        return described(codec) | own

    def _efforts(self, k: int, effort: int, depth: int) -> tuple[int, int]:
        """As the kernel takes them."""
        raise NotImplementedError

    def _batch_size(self, effort: int, depth: int) -> int:
        raise NotImplementedError

    def _depth(self, k: int, effort: int, ordinary: int) -> int:
        """How many to re-rank, where the `ordinary` effort gives a recall of about 0.95."""
        raise NotImplementedError

    def _efforts_range(self) -> tuple[int, int]:
        """The least that is worth trying, and one that reaches every row."""
        raise NotImplementedError

    def _probe(self, probes: Probes, k: int, effort: int, depth: int) -> Ids:
        """A search in which the probes gain nothing from being in the index."""
        efforts = self._efforts(k, effort, depth)
        most = self._batch_size(*efforts)
        return self.searcher.answer(type(self).kernel, probes.queries, k, efforts, most)

    def _calibrate(self, probes: Probes) -> None:
        """Find for each k the least efforts that serve the ordinary probes, and all."""
        effort, most = self._efforts_range()
        ordinaries: list[int] = []
        defaults: list[int] = []
        for wanted, target in _TARGETS.items():
            k, ordinary = min(wanted, probes.distances.shape[1]), 0
            while k and effort < most:
                depth = min(self._depth(k, effort, ordinary or effort) + 1, self.rows)
                recalls = probes.recalls(self._probe(probes, k + 1, effort, depth), k)
                recall = recalls[~probes.unusual].mean()
                ordinary = ordinary or effort * (recall >= target)
                if ordinary and (recall := recalls[probes.unusual].mean()) >= _TARGETS[10]:
                    break
                effort = math.ceil(effort * (_RISE if recall > target - 0.1 else 2))
            defaults.append(max([min(effort, most), *defaults]))
            ordinaries.append(effort := int(ordinary or defaults[-1]))
        defaults[-1] = min(max(defaults[-1], self.least_per_neighbour * NEIGHBOURS), most)
        self._ordinary, self._defaults = (*ordinaries, most), (*defaults, most)


class LeafIndex(ApproximateIndex):
    """One whose structure has `leaves`, of which a search scans `checks` points."""

    knob, least_per_neighbour = "checks", 16
    counted = 1
    """How many checks a point can take."""

    def _efforts(self, k: int, effort: int, depth: int) -> tuple[int, int]:
        return max(effort, depth * self.counted), depth

    def _batch_size(self, effort: int, depth: int) -> int:
        leaves = self.searcher.index[1].leaves
        return min(batch_size(leaves, effort * leaves.copies), most_queries(depth))

    def _depth(self, k: int, effort: int, ordinary: int) -> int:
        share = min(effort / self._efforts_range()[1], 1)
        # However poor the codes are for a query, enough effort makes up for them.
        growth = effort * (self.distortion.far + share / 256) + self.rows * (
            share**4 / 16 + share**32
        )
        return rerank_depth(self.distortion, k, effort / ordinary) + int(growth)

    def _efforts_range(self) -> tuple[int, int]:
        return math.ceil(math.sqrt(self.rows)), self.rows * self.counted


@lru_cache
def _for_k(efforts: tuple[int, ...], k: int) -> int:
    """From one for each k of _TARGETS, and the most. Past those, effort is proportional to k."""
    *known, most = efforts
    if k <= NEIGHBOURS:
        return round(math.exp(np.interp(np.log(max(k, 1)), np.log([*_TARGETS]), np.log(known))))
    return max(known[-1], math.ceil(min(known[-1] * k / NEIGHBOURS, 0.8 * most)))


def rerank_depth(distortion: Distortion, k: int, relative_effort: float) -> int:
    """More with more effort, and where codes rank poorly."""
    share = (0.25 + 3.3 * distortion.near + 15 * max(distortion.middle - 0.04, 0)) * math.log2(
        1.2 + relative_effort
    )
    depth = k + (k + 4) * share * math.pow(min(1, 100 / k), 0.25)
    return max(k + 1, 4 * int(depth / 4 + 0.4))  # a list of keys grows in steps
