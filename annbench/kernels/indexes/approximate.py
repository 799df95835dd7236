"""What every approximate index starts from, and the effort that it takes by default."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from annbench._util.arrays import Ids, Vectors
from annbench.errors import InputError
from annbench.kernels.codecs.codec import Codec
from annbench.kernels.codecs.encoding import encode_all
from annbench.kernels.codecs.subsample import Subsample, described
from annbench.kernels.indexes.codec_choice import Distortion, choose_codec, residual_corrections
from annbench.kernels.indexes.probes import NEIGHBOURS, Probes, make_probes
from annbench.kernels.search.batches import Searcher
from annbench.kernels.search.candidates import most_queries
from annbench.kernels.search.effort import whole_number
from annbench.kernels.search.leaves import batch_size
from annbench.kernels.search.refine import make_refine_store
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.threads import blas_threads
from annbench.plugin.protocol import TrainingSet

_SHORT_ROW = 128
"""Up to this many dimensions, a compact copy of the rows is no faster to read than they are."""
_TARGETS = {1: 0.97, 10: 0.95, NEIGHBOURS: 0.95}
"""The default recall by k. One neighbour for each probe is a noisy sample, so it aims higher."""
_RISE = 1.3


class ApproximateIndex:
    """A structure over codes that finds candidates, and full rows that refine their order.

    `build(codec, codes, corrections)` makes the structure; the corrections stand for what the codes
    leave out. A search kernel finds `(codec, structure, rows)` in its handle.
    """

    knob: str
    rotate, whole_lines = True, False
    least_per_neighbour = 0
    """Of the default effort for a large k, which may reach beyond a clump that calibration saw."""
    _last = 0, 0, 0

    def __init__(
        self,
        train: TrainingSet,
        build: Callable[[Codec, Array, Array], Any],
        components: int | None,
        copy_rows: bool | None,
    ) -> None:
        axes = None if components is None else whole_number("components", components)
        self.rows, dimensions = train.vectors.shape
        if axes and axes > dimensions:
            raise InputError(f"components can be {dimensions} at most, the data's dimensions")
        if axes and axes < dimensions and train.metric == "ip":
            raise InputError("components cannot be set under ip, which scans every dimension")
        with blas_threads(train.threads):
            probes = make_probes(sample := Subsample(train, self.rotate, axes))
            codec, self.distortion = choose_codec(sample, probes, self.whole_lines)
        codes, statistics = encode_all(codec, train.vectors, train.threads)
        structure = build(codec, codes, residual_corrections(statistics))
        del codes, statistics, sample
        store = make_refine_store(
            train, dimensions > _SHORT_ROW if copy_rows is None else copy_rows
        )
        self.searcher = Searcher((codec, structure, store), dimensions, train.threads)
        self._calibrate(probes)

    def search(self, queries: Vectors, k: int, effort: int | None, rerank: int | None) -> Ids:
        effort = _for_k(self._defaults, k) if effort is None else whole_number(self.knob, effort)
        if rerank is not None:
            depth = min(max(whole_number("rerank", rerank), k), self.rows)
        elif (last := self._last)[0] == k and last[1] == effort:  # saves a tenth of a quick query
            depth = last[2]
        else:
            depth = min(self._depth(max(k, 1), effort, _for_k(self._ordinary, k)), self.rows)
            self._last = k, effort, depth
        return self._answer(queries, k, effort, depth)

    def describe(self) -> dict[str, object]:
        codec, _, store = self.searcher.index
        copy = "uint8" if len(store.narrow) else "uint16" if len(store.wide) else "float32"
        return described(codec) | {"refine": copy, self.knob: _for_k(self._defaults, 10)}

    def _answer(self, queries: Vectors, k: int, effort: int, depth: int) -> Ids:
        raise NotImplementedError

    def _depth(self, k: int, effort: int, ordinary: int) -> int:
        """How many to re-rank, where the `ordinary` effort gives a recall of about 0.95."""
        raise NotImplementedError

    def _efforts_range(self) -> tuple[int, int]:
        """The least that is worth trying, and one that reaches every row."""
        raise NotImplementedError

    def _probe(self, probes: Probes, k: int, effort: int, depth: int) -> Ids:
        """A search in which the probes gain nothing from being in the index."""
        return self._answer(probes.queries, k, effort, depth)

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
    kernel: Callable[..., None]
    counted = 1
    """How many checks a point can take."""

    def _answer(self, queries: Vectors, k: int, effort: int, depth: int) -> Ids:
        checks, most = max(effort, depth * self.counted), 1
        if len(queries) > 1:
            leaves = self.searcher.index[1].leaves
            most = min(batch_size(leaves, checks * leaves.copies), most_queries(depth))
        return self.searcher.answer(type(self).kernel, queries, k, checks, depth, most=most)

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
    share = (0.25 + 3.3 * distortion.near) * math.log2(1.2 + relative_effort)
    depth = k + (k + 4) * share * math.pow(min(1, 100 / k), 0.25)
    return max(k + 1, 4 * int(depth / 4 + 0.4))  # a list of keys grows in steps
