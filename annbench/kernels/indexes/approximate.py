"""What every approximate index starts from, and the effort that it takes by default."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np

from annbench._util.arrays import Ids, Unpacked, Vectors
from annbench.errors import InputError
from annbench.kernels.codecs.bits import Bits, with_bits
from annbench.kernels.codecs.codec import Codec
from annbench.kernels.codecs.encoding import encode_sparingly
from annbench.kernels.codecs.small import BY_BITS
from annbench.kernels.codecs.subsample import Subsample, described
from annbench.kernels.distances import as_array
from annbench.kernels.indexes.codec_choice import (
    Distortion,
    Fit,
    choose_codec,
    in_whole_lines,
    with_corrections,
)
from annbench.kernels.indexes.compact import compact_store
from annbench.kernels.indexes.kmeans_search import MOST_WIDENED
from annbench.kernels.indexes.kmeans_tree import ClusterTree
from annbench.kernels.indexes.kmeans_updates import homes_of
from annbench.kernels.indexes.points import Points
from annbench.kernels.indexes.probes import NEIGHBOURS, Probes, make_probes
from annbench.kernels.search.batches import NO_DISTANCES, Searcher
from annbench.kernels.search.candidates import most_queries
from annbench.kernels.search.effort import whole_number
from annbench.kernels.search.leaves import batch_size
from annbench.kernels.search.matching import Gathering
from annbench.kernels.search.refine import refine_all
from annbench.kernels.search.refine_store import empty_store, make_refine_store
from annbench.kernels.simd.memory import Array, frozen
from annbench.kernels.simd.threads import blas_threads, in_slices
from annbench.plugin.attributes import Attributes, same_terms
from annbench.plugin.filters import Filter
from annbench.plugin.protocol import TrainingSet

_TARGETS = {1: 0.97, 10: 0.95, NEIGHBOURS: 0.95}
"""The default recall by k. One neighbour for each probe is a noisy sample, so it aims higher."""
RISE = 1.3
_SHORT_OF_CEILING = 0.02
"""A compact build cannot reach a recall of 1. It aims no nearer than this to what it can reach."""
_MOST_SETTINGS_KEPT = 256


class ApproximateIndex:
    """A structure over codes that finds candidates, and full rows that refine their order.

    A search kernel finds `(codec, structure, rows)` in its handle, and takes a pair of efforts.
    """

    knob: str
    kernel: Callable[..., None]
    filtered_kernel: Callable[..., None] | None = None
    _attributes: Attributes | None
    rotate, whole_lines, may_skip_refining = True, False, False
    least_per_neighbour = 0
    """Of the default effort for a large k, which may reach beyond a clump that calibration saw."""

    def __init__(
        self,
        train: TrainingSet,
        build: Callable[[Points], Any],
        components: int | None,
        copy_rows: bool | None,
        compact: bool,
        bits: int | None = 8,
        refine_bits: int | None = None,
    ) -> None:
        axes = None if components is None else whole_number("components", components)
        self._unpacks, train = train.metric == "hamming", as_numbers(train)
        self.rows, dimensions = train.vectors.shape
        if axes and axes > dimensions:
            raise InputError(f"components can be {dimensions} at most, the data's dimensions")
        if axes and axes < dimensions and train.metric == "ip":
            raise InputError("components cannot be set under ip, which scans every dimension")
        if bits not in (None, *BY_BITS):
            raise InputError(f"bits must be 8, 4 or 2, not {bits!r}")
        if refine_bits not in (None, 8, 16):
            raise InputError(f"refine_bits must be 8 or 16, not {refine_bits!r}")
        with blas_threads(1):  # its idle threads would spin on the cores that ours need
            probes = make_probes(sample := Subsample(train, self.rotate, axes))
            if self._unpacks:
                codec = with_bits(sample.codec(dimensions, sample.precisions(dimensions)[0]))
                leaf_codec, self.distortion = cast(Codec, Bits(*codec)), Distortion()
            else:
                codec, leaf_codec, self.distortion = choose_codec(
                    sample, probes, self.whole_lines, bits, compact
                )
                if train.attributes:
                    codec, leaf_codec = in_whole_lines(codec), in_whole_lines(leaf_codec)
        codes, statistics = encode_sparingly(codec, train.vectors, train.threads)
        self._fit = Fit.of(statistics)
        corrections = self._fit.corrections(statistics)
        del statistics, sample
        structure = build(Points(codec, codes, corrections, leaf_codec, train.seed, train.threads))
        # An axis that the rows hardly use may still matter to a query.
        suffices = self.distortion.is_slight and codec.pca.kept in (0, dimensions)
        self._refines = not (self._unpacks or (compact and self.may_skip_refining and suffices))
        if not self._refines:
            store = empty_store()
        else:
            store = (
                compact_store(probes, refine_bits)
                if compact
                else make_refine_store(train, copy_rows)
            )
        self.searcher = Searcher((codec, structure, store), dimensions, train.threads)
        self._leaf_codec, self._attributes = type(leaf_codec).__name__, None
        if train.attributes and self.filtered_kernel:
            self._keep_for_filters(train, with_corrections(codec, codes[:], corrections))
        del codes, corrections
        self._calibrate(probes, self._best_answers(probes) if compact else probes.neighbours)

    def search(
        self,
        queries: Vectors,
        k: int,
        effort: int | None,
        rerank: int | None,
        distances: Array = NO_DISTANCES,
    ) -> Ids:
        try:
            efforts, most = self._worked_out[k, effort, rerank]
        except KeyError, TypeError:
            efforts = self._chosen_efforts(k, effort, rerank)
            most = self._batch_size(*efforts[:2])
            if len(self._worked_out) >= _MOST_SETTINGS_KEPT:
                self._worked_out = {}
            self._worked_out[k, effort, rerank] = efforts, most
        if self._unpacks:
            queries = Unpacked(queries)[:]
        return self.searcher.answer(type(self).kernel, queries, k, efforts, most, distances)

    def search_with_distances(
        self, queries: Vectors, k: int, effort: int | None, rerank: int | None
    ) -> tuple[Ids, Array]:
        if not (self._unpacks or len(as_array(self.searcher.index[2].stored))):
            raise NotImplementedError("a compact build has only estimates")
        distances = np.empty((len(queries), k))
        return self.search(queries, k, effort, rerank, distances), distances

    def search_filtered(
        self, queries: Vectors, k: int, filter: Filter, effort: int | None, rerank: int | None
    ) -> Ids:
        if self._attributes is None:
            raise InputError("this index was built without attributes")
        searcher, efforts = self.searcher, self._chosen_efforts(k, effort, rerank)
        queries = searcher.checked(Unpacked(queries)[:] if self._unpacks else queries, k)
        terms = self._attributes.terms(filter, len(queries))
        (order, runs), out = same_terms(terms), np.empty((len(queries), k), np.int32)
        search: Any = type(self).filtered_kernel

        def answer(part: slice) -> None:
            own, handles = order[part], (searcher.handle, self._beside.handle)
            bounds = (
                runs if len(own) == len(order) else np.unique((runs - part.start).clip(0, len(own)))
            )
            found = np.empty((len(own), k), np.int32)
            search(*handles, frozen(queries[own]), terms[own], bounds, found, efforts)
            out[own] = found

        most = self._batch_size(MOST_WIDENED * efforts[0], efforts[1]) if len(out) > 1 else 1
        in_slices(answer, len(out), searcher.threads, most)
        return out

    def _keep_for_filters(self, train: TrainingSet, codes: Array) -> None:
        assert train.attributes is not None
        codec, structure, _ = self.searcher.index
        homes = homes_of(structure) if isinstance(structure, ClusterTree) else np.empty(0, np.int32)
        self._attributes, codec = train.attributes, Bits(*codec) if self._unpacks else codec
        self._beside = self.searcher.holding(
            Gathering(train.attributes.postings, codec, codes, homes)
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name != "_worked_out"}

    @cached_property
    def _worked_out(self) -> dict[tuple[Any, ...], tuple[tuple[Any, ...], int]]:
        """Each setting's efforts and batch size, which take a tenth of a quick query's time."""
        return {}

    def _chosen_efforts(self, k: int, effort: int | None, rerank: int | None) -> tuple[Any, ...]:
        k = max(int(k), 1)
        effort = _for_k(self._defaults, k) if effort is None else whole_number(self.knob, effort)
        if not self._refines:
            depth = k
        elif rerank is None:
            depth = self._depth(k, effort, _for_k(self._ordinary, k))
        else:
            depth = max(whole_number("rerank", rerank), k)
        return self._efforts(k, effort, min(depth, self.rows))

    def describe(self) -> dict[str, object]:
        codec, _, store = self.searcher.index
        copy = "uint8" if len(store.narrow) else "uint16" if len(store.wide) else "rows"
        copy = copy if self._refines else "none"
        own = {"codec": self._leaf_codec, "refine": copy, self.knob: _for_k(self._defaults, 10)}
        if copy in ("uint8", "uint16") and not len(as_array(store.stored)):
            own["refine_bits"] = 8 if copy == "uint8" else 16
        return described(codec) | own

    def _efforts(self, k: int, effort: int, depth: int) -> tuple[Any, ...]:
        """As the kernel takes them."""
        raise NotImplementedError

    def _batch_size(self, effort: int, depth: int) -> int:
        raise NotImplementedError

    def _depth(self, k: int, effort: int, ordinary: float) -> int:
        """How many to re-rank, where the `ordinary` effort gives a recall of about 0.95."""
        raise NotImplementedError

    def _rerank_depth(self, k: int, relative_effort: float) -> int:
        """More with more effort, where codes rank poorly, and where rows are quick to read."""
        store, (near, middle, *_) = self.searcher.index[2], self.distortion
        row_bytes = len(store.low) * (1 if len(store.narrow) else 2 if len(store.wide) else 4)
        poorness = 3.3 * near + 15 * max(middle - 0.04, 0)
        share = 0.25 + poorness * min(max((800 / row_bytes) ** 0.25, 0.85), 1.6)
        growth = math.log2(1.6 + min(relative_effort, 4) * relative_effort)
        spare: float = 3 * (k + 2) ** 0.6 * max(1, k / 100) ** 0.15
        return k + math.ceil(spare * share * growth)

    def _efforts_range(self) -> tuple[int, int]:
        """The least that is worth trying, and one that reaches every row."""
        raise NotImplementedError

    def _probe(self, probes: Probes, k: int, effort: int, depth: int) -> Ids:
        """A search in which the probes gain nothing from being in the index."""
        efforts = self._efforts(k, effort, depth)
        most = self._batch_size(*efforts[:2])
        return self.searcher.answer(type(self).kernel, probes.queries, k, efforts, most)

    def _best_answers(self, probes: Probes) -> Ids:
        """What the greatest effort would find, where the rows are not there to put it in order."""
        count = probes.neighbours.shape[1]
        if not self._refines:
            return self._probe(probes, count, self._efforts_range()[1], count)
        found = np.empty(probes.neighbours.shape, np.int32)
        refine_all(self.searcher.index[2], probes.queries, probes.neighbours, found)
        return found

    def _calibrate(self, probes: Probes, best: Ids) -> None:
        """Find for each k the least efforts that serve the ordinary probes, and all.

        The first is found with ample re-ranking, since it is what the depth is reckoned from.
        """
        effort, most = self._efforts_range()
        ordinaries: list[int] = []
        defaults: list[int] = []
        for wanted, target in _TARGETS.items():
            k, ordinary = min(wanted, probes.distances.shape[1]), 0
            unusual_target = _TARGETS[10]
            if k:
                ceilings = probes.recalls(best[:, : k + 1], k) - _SHORT_OF_CEILING
                target = min(target, ceilings[~probes.unusual].mean())
                unusual_target = min(unusual_target, ceilings[probes.unusual].mean())
            while k and effort < most:
                depth = self._depth(k, effort, ordinary or effort / 2) if self._refines else k
                depth = min(depth + 1, self.rows)
                recalls = probes.recalls(self._probe(probes, k + 1, effort, depth), k)
                recall = recalls[~probes.unusual].mean()
                if recall >= target and not ordinary:
                    ordinary = effort
                    continue
                if (
                    recall >= target
                    and (recall := recalls[probes.unusual].mean()) >= unusual_target
                ):
                    break
                effort = math.ceil(effort * (RISE if recall > target - 0.1 else 2))
            defaults.append(max([min(effort, most), *defaults]))
            ordinaries.append(effort := int(ordinary or defaults[-1]))
        defaults[-1] = min(max(defaults[-1], self.least_per_neighbour * NEIGHBOURS), most)
        self._ordinary, self._defaults = (*ordinaries, most), (*defaults, most)


class LeafIndex(ApproximateIndex):
    """One whose structure has `leaves`, of which a search scans `checks` points."""

    knob, least_per_neighbour, may_skip_refining = "checks", 16, True
    counted = 1
    """How many checks a point can take."""

    def _efforts(self, k: int, effort: int, depth: int) -> tuple[int, int]:
        return max(effort, depth * self.counted), depth

    def _batch_size(self, effort: int, depth: int) -> int:
        leaves = self.searcher.index[1].leaves
        return min(batch_size(leaves, effort * leaves.copies), most_queries(depth))

    def _depth(self, k: int, effort: int, ordinary: float) -> int:
        share = min(effort / self._efforts_range()[1], 1)
        # However poor the codes are for a query, enough effort makes up for them.
        growth = effort * (self.distortion.far + share / 256) + self.rows * (
            share**4 / 16 + share**32
        )
        return self._rerank_depth(k, effort / ordinary) + int(growth)

    def _efforts_range(self) -> tuple[int, int]:
        return math.ceil(math.sqrt(self.rows)), self.rows * self.counted


def as_numbers(train: TrainingSet) -> TrainingSet:
    """Hamming distances between bits are squared Euclidean ones between zeros and ones."""
    if train.metric != "hamming":
        return train
    return replace(train, vectors=cast(Vectors, Unpacked(train.vectors)), metric="euclidean")


@lru_cache
def _for_k(efforts: tuple[int, ...], k: int) -> int:
    """From one for each k of _TARGETS, and the most. Past those, effort is proportional to k."""
    *known, most = efforts
    if k <= NEIGHBOURS:
        return round(math.exp(np.interp(np.log(max(k, 1)), np.log([*_TARGETS]), np.log(known))))
    return max(known[-1], math.ceil(min(known[-1] * k / NEIGHBOURS, 0.8 * most)))
