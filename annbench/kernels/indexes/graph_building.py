"""Building the graph: near points from a k-means tree, pruned to spread in all directions.

Near points alone leave clumps cut off. So each node is then searched for as if it were a new query.
If the search ends where no edge leads to it, it gets one; if it ends far off, searches also start
from that node. Each node links to the next too, so all are in reach.
"""

import math

import numpy as np

from annbench._util.arrays import BLOCK_VALUES, fingerprints
from annbench.kernels.codecs.blocks import pack, padded
from annbench.kernels.codecs.codec import ID, Codec
from annbench.kernels.codecs.encoding import decoded
from annbench.kernels.codecs.small import SQ4, nibble_rows
from annbench.kernels.codecs.subsample import lengths
from annbench.kernels.distances import EUCLIDEAN, IP
from annbench.kernels.indexes.codec_choice import with_corrections
from annbench.kernels.indexes.graph import ProximityGraph, walk
from annbench.kernels.indexes.kmeans import divided_by_length, nearest_centres
from annbench.kernels.indexes.kmeans_search import route
from annbench.kernels.indexes.kmeans_tree import ClusterTree, Shape, build_kmeans_tree
from annbench.kernels.indexes.points import Points
from annbench.kernels.search.candidates import Candidates, cheapest
from annbench.kernels.search.keys import (
    EMPTY,
    KEY_LANES,
    RUN,
    holds,
    insert,
    key_cost,
    key_row,
    make_key,
    sort,
)
from annbench.kernels.search.leaves import Leaves, batch_size, scan_visits
from annbench.kernels.search.selectors import EVERYTHING
from annbench.kernels.simd.compiling import inline, kernel, stage, step
from annbench.kernels.simd.memory import Array, aligned_zeros, prefetch_row, round_up
from annbench.kernels.simd.scratch import Scratch, empty, on_stack
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.vector import item

_SLACK = 1.25
"""An edge is dropped if a kept neighbour is nearer to its end by this factor, squared distance."""
_MANY_AXES, _SURVEYED = 128, 4096
_EVENING = 0.4
_TRIAL_BEAM = 4
_FAR_OFF = 4
"""Times the cost of a node's nearest neighbour, and of a typical node's."""


def build_graph(points: Points, degree: int, vectors: Array) -> ProximityGraph:
    codec, codes, corrections, node_codec, seed, threads = points
    assert corrections is not None
    (rows, next_copy), plain = _distinct_rows(vectors, threads), codec._replace(metric=EUCLIDEAN)
    places = _in_order(codec, codes, rows, threads)
    if codec.metric == IP:
        # The Euclidean graph of x / |x|^2 serves inner products (Zhou and others, 2019).
        places = divided_by_length(codec, places, 2.0)
    if codec.metric != IP and _has_hubs(plain, places):
        evened = divided_by_length(plain, places.copy(), _EVENING)
        order, _, edges = _near_edges(plain, evened, degree, seed, threads)
        places = _in_order(codec, places, order, threads)
    else:
        order, places, edges = _near_edges(plain, places, degree, seed, threads)
    rows, count = rows[order], len(rows)
    spacing = round(math.sqrt(count))
    entries = np.arange(0, count, spacing)
    # The middle may be near to many queries. Under ip, inverting has put the longest rows there.
    middle = np.argsort(_lengths(codec, places, threads), kind="stable")
    entries = np.union1d(entries, middle[: spacing if codec.metric == IP else 4])
    graph = ProximityGraph(
        plain, places, edges, pack(plain, places, padded(entries)), rows, next_copy
    )
    trials = in_slices(lambda s: _try(plain, graph, s.start, places[s]), count, threads)
    gaps, nearest, lost = map(np.concatenate, zip(*trials, strict=True))
    _connect(plain, graph, np.flatnonzero(lost))
    far_off = np.flatnonzero(gaps > _FAR_OFF * np.maximum(nearest, abs(np.median(nearest))))
    worst_first = far_off[np.argsort(-gaps[far_off], kind="stable")]
    entries = np.union1d(entries, _outposts(plain, graph, worst_first, gaps, 2 * spacing))

    nodes = _in_order(codec, codes, rows, threads) if codec.metric == IP else places
    corrections = corrections[rows]
    blocks = pack(node_codec, nodes, padded(entries), corrections)
    nodes = with_corrections(codec, nodes, corrections)
    nodes = nibble_rows(node_codec, nodes, threads) if isinstance(node_codec, SQ4) else nodes
    return graph._replace(codec=node_codec, codes=nodes, entries=blocks)


def _has_hubs(codec: Codec, codes: Array) -> bool:
    """Whether some point of a sample is among the three nearest of a third of the others.

    Such points would take all edges, so edges are chosen among points of more even length.
    """
    if codec.axes() < _MANY_AXES or len(codes) < _SURVEYED:
        return False
    sample = codes[:: len(codes) // _SURVEYED]
    nearest = nearest_centres(codec, sample, sample[::16].copy(), 1)[:, 1:4]
    return bool(np.bincount(nearest.ravel()).max() > len(nearest) / 3)


def _near_edges(
    codec: Codec, codes: Array, degree: int, seed: int, threads: int
) -> tuple[Array, Array, Array]:
    """For each node: its row of `codes`, its code, and its edges."""
    count = len(codes)
    shape = Shape(4096, 4, max(64, round(math.sqrt(count) / 2)), spill=True)
    tree = build_kmeans_tree(Points(codec, codes, None, codec, seed, threads), shape)
    order = _renumber(tree.leaves)
    codes = _in_order(codec, codes, order, threads)
    forward = np.empty((count, degree - 1), np.int32)
    checks = max(16 * round(math.sqrt(count)), 8 * degree)
    most = batch_size(tree.leaves, checks)
    in_slices(
        lambda s: _link(codec, tree, codes, s.start, checks, forward[s]), count, threads, most
    )
    backward = _reversed(forward, threads)
    edges = aligned_zeros((count, degree), np.int32)
    in_slices(
        lambda s: _link_back(codec, codes, s.start, forward, *backward, edges[s]), count, threads
    )
    return order, codes, edges


def _distinct_rows(vectors: Array, threads: int) -> tuple[Array, Array]:
    size = BLOCK_VALUES // vectors.shape[1] + 1
    prints = np.concatenate(
        in_slices(lambda s: fingerprints(vectors[s]), len(vectors), threads, size)
    )
    order = np.argsort(prints, kind="stable").astype(np.int32)
    pairs = np.flatnonzero(prints[order[1:]] == prints[order[:-1]])
    before, after = order[pairs], order[pairs + 1]
    same = in_slices(
        lambda s: (vectors[before[s]] == vectors[after[s]]).all(1), len(pairs), 1, size
    )
    before, after = before[np.concatenate(same)], after[np.concatenate(same)]
    next_copy = np.full(len(vectors) if len(after) else 0, -1, np.int32)
    next_copy[before] = after
    return np.delete(np.arange(len(vectors), dtype=np.int32), after), next_copy


def _renumber(leaves: Leaves) -> Array:
    """Number the points in leaf order, so that near ones share caches. Gives the old numbers."""
    ids = leaves.blocks.headers[:, ID]
    slots = ids[ids >= 0]
    places = np.arange(len(slots))
    # A spilled point has two slots, and is numbered by the first.
    first_places = np.full(leaves.rows, len(slots))
    np.minimum.at(first_places, slots, places)
    order = slots[first_places[slots] == places]
    new_numbers = np.empty_like(order)
    new_numbers[order] = np.arange(len(order))
    ids[ids >= 0] = new_numbers[slots]
    return np.asarray(order)


def _in_order(codec: Codec, codes: Array, order: Array, threads: int) -> Array:
    ordered = aligned_zeros((len(order), codec.stride), np.int32)

    def copy(part: slice) -> None:
        ordered[part] = codes[order[part]]

    in_slices(copy, len(order), threads)
    return ordered


def _lengths(codec: Codec, codes: Array, threads: int) -> Array:
    parts = in_slices(lambda s: lengths(decoded(codec, codes[s])), len(codes), threads)
    return np.concatenate(parts)


@kernel
def _link(
    codec: Codec, tree: ClusterTree, codes: Array, first: int, checks: int, edges: Array
) -> None:
    scratch = on_stack()
    queries, run = codes[first : first + len(edges)], empty(scratch, RUN, np.int64)
    visits = route(scratch, codec, tree, queries, checks)
    lists = scan_visits(scratch, tree.leaves, queries, visits, 2 * edges.shape[1], EVERYTHING)
    for at in range(len(edges)):
        near = lists.keys[at, : cheapest(lists, at, lists.length)]
        if lists.buffered:
            sort(near, run)
        _prune(codec, codes, first + at, near, edges[at])


def _reversed(edges: Array, threads: int) -> tuple[Array, Array]:
    """`sources[starts[node]:starts[node + 1]]` have an edge to `node`.

    Each thread reads all the edges and minds those that end in its own range, so none needs a lock.
    """
    count = len(edges)
    counts = np.zeros(count, np.int64)
    no_sources = np.empty(0, np.int32)
    in_slices(lambda s: _list_sources(edges, s.start, counts[s], no_sources), count, threads, count)
    starts = np.concatenate([[0], np.cumsum(counts)])
    sources = np.empty(starts[-1], np.int32)
    cursors = starts[:-1].copy()
    in_slices(lambda s: _list_sources(edges, s.start, cursors[s], sources), count, threads, count)
    return starts, sources


@kernel
def _list_sources(edges: Array, first: int, cursors: Array, sources: Array) -> None:
    """Advance the cursor of each node from `first` on for each edge to it.

    The edge's source is written at the cursor, unless there is no room for `sources`.
    """
    for node in range(len(edges)):
        for target in edges[node]:
            if first <= target < first + len(cursors) and target != node:
                if len(sources):
                    sources[cursors[target - first]] = node
                cursors[target - first] += 1


@kernel
def _link_back(
    codec: Codec,
    codes: Array,
    first: int,
    forward: Array,
    starts: Array,
    sources: Array,
    edges: Array,
) -> None:
    """Give each node the next one and its edges in both directions, pruned if they are too many."""
    near = np.empty(round_up(4 * edges.shape[1], KEY_LANES), np.int64)
    for node in range(first, first + len(edges)):
        near.fill(EMPTY)
        for others in (forward[node], sources[starts[node] : starts[node + 1]]):
            for other in others:
                if other != node and not holds(near, 0, len(near), other):
                    key = make_key(codec.score_row(codes, other, codes, node), other)
                    insert(near, 0, len(near), key)
        edges[node - first, 0], own = (node + 1) % len(codes), edges[node - first, 1:]
        if near[len(own)] < EMPTY:
            _prune(codec, codes, node, near, own)
        else:
            for rank in range(len(own)):
                own[rank] = key_row(near[rank]) if near[rank] < EMPTY else node


@step
def _prune(codec: Codec, codes: Array, node: int, near: Array, edges: Array) -> None:
    """Keep, nearest first, each point of `near` to which no kept one is a short cut."""
    for rank in range(len(near)):
        prefetch_row(codes, key_row(near[rank]))
    kept = 0
    for rank in range(len(near)):
        other, direct = key_row(near[rank]), key_cost(near[rank])
        if near[rank] >= EMPTY or kept == len(edges):
            break
        if other == node:
            continue
        for edge in range(kept):
            detour = codec.score_row(codes, item(edges, edge), codes, other)
            # Of points with the node's own code, which no detour beats, a few are enough.
            if _SLACK * detour < direct or (detour <= 0 and 2 * kept >= len(edges)):
                break
        else:
            edges[kept] = other
            kept += 1
    for edge in range(kept, len(edges)):
        edges[edge] = node


@kernel
def _try(codec: Codec, graph: ProximityGraph, first: int, codes: Array) -> tuple[Array, ...]:
    """Per node: the costs of what its search finds and of its nearest, and whether it is lost."""
    scratch = on_stack()
    lists = _trial_walk(scratch, graph, first, codes)
    costs, lost = np.empty((2, len(codes)), np.float32), np.empty(len(codes), np.bool_)
    for at in range(len(codes)):
        costs[0, at] = key_cost(lists.keys[at, 0])
        costs[1, at] = codec.score_row(graph.codes, graph.edges[first + at, 1], codes, at)
        lost[at] = not _leads_to(graph.edges, lists.keys[at], first + at)
    return costs[0], costs[1], lost


@stage
def _trial_walk(scratch: Scratch, graph: ProximityGraph, first: int, codes: Array) -> Candidates:
    hidden = empty(scratch, len(codes), np.int32)
    for at in range(len(codes)):
        hidden[at] = first + at
    return walk(scratch, graph, codes, _TRIAL_BEAM, KEY_LANES, hidden)


@inline
def _leads_to(edges: Array, found: Array, node: int) -> bool:
    links = 0
    for rank in range(len(found)):
        for edge in range(edges.shape[1] * (found[rank] < EMPTY)):
            links += item(edges, key_row(found[rank]) * edges.shape[1] + edge) == node
    return links > 0


@kernel
def _outposts(codec: Codec, graph: ProximityGraph, nodes: Array, gaps: Array, most: int) -> Array:
    """One of `nodes` for each clump."""
    chosen, count, codes = np.empty(most, np.int64), 0, graph.codes
    for node in nodes:
        for at in range(count):
            if _FAR_OFF * codec.score_row(codes, chosen[at], codes, node) < gaps[node]:
                break
        else:
            chosen[count], count = node, count + 1
            if count == most:
                break
    return chosen[:count]


@kernel
def _connect(codec: Codec, graph: ProximityGraph, nodes: Array) -> None:
    """One by one, since the edge to one node of a clump leads to the others too."""
    scratch = on_stack()
    edges = graph.edges
    for node in nodes:
        found = _trial_walk(scratch, graph, node, graph.codes[node : node + 1]).keys[0]
        if not _leads_to(edges, found, node):
            for key in found:
                if key < EMPTY and edges[key_row(key), -1] == key_row(key):
                    own, free = edges[key_row(key)], 0
                    while own[free] != key_row(key):
                        free += 1
                    own[free] = node
                    break
