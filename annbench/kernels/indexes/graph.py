"""A proximity graph over coded points, and its search by a beam."""

from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.codec import FAR, Blocks, Codec, CodedRows
from annbench.kernels.codecs.encoding import encode_queries
from annbench.kernels.codecs.rows import prefetch_node
from annbench.kernels.search.batches import Held
from annbench.kernels.search.candidates import (
    EMPTY,
    cost_to_beat,
    holds,
    insert,
    key_row,
    make_key,
    new_candidates,
)
from annbench.kernels.search.leaves import scan_all
from annbench.kernels.search.priority_queue import PriorityQueue, new_queue, pop, push
from annbench.kernels.search.refine import refine
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array, prefetch_row
from annbench.kernels.simd.vector import item

_OPENED = 2
"""Nodes opened at once, so that their waits for memory overlap."""


class ProximityGraph(NamedTuple):
    nodes: CodedRows
    edges: Array  # (rows, degree) int32; a node's own number fills the unused places
    entries: Blocks  # points all over the data, from the nearest of which a search starts


@kernel
def search_graph(handle: Held, queries: Array, out: Array, beam: int, candidates: int) -> None:
    codec, graph, rows = handle.index
    codes = encode_queries(codec, queries).codes
    count, degree = len(codes), graph.edges.shape[1]
    lists = new_candidates(count, max(beam, candidates))
    scan_all(codec, graph.entries, codes, lists)
    slots = 1024
    while slots < 2 * min(beam * degree, len(graph.edges)):
        slots *= 2
    queue = new_queue(slots + lists.shape[1])
    seen, fresh = np.empty(slots, np.int32), np.empty(_OPENED * degree + 1, np.int32)
    for query in range(count):
        _walk(codec, graph, codes, query, beam, lists, queue, seen, fresh)
    refine(rows, queries, lists, candidates, out)


@inline
def _walk(
    codec: Codec,
    graph: ProximityGraph,
    codes: Array,
    query: int,
    beam: int,
    lists: Array,
    queue: PriorityQueue,
    seen: Array,
    fresh: Array,
) -> None:
    """Follow the edges of the cheapest open node until it is not among the `beam` best.

    `seen` is a hash table that forgets on a collision, which costs a repeated distance at worst.
    """
    nodes, edges, last_slot, pushes = graph.nodes, graph.edges, len(seen) - 1, 0
    for slot in range(len(seen)):
        seen[slot] = -1
    for rank in range(beam):
        key = lists[query, rank]
        if key < EMPTY:
            seen[key_row(key) & last_slot] = key_row(key)
            pushes = push(queue, pushes, np.int32(key >> 32), key_row(key))
    while True:
        count = opened = 0
        while opened < _OPENED:
            cost, node = pop(queue, pushes)
            if cost >= FAR or cost > lists[query, beam - 1] >> 32:
                break
            opened += 1
            for edge in range(edges.shape[1]):
                row = item(edges, node * edges.shape[1] + edge)
                fresh[count] = row
                count += item(seen, row & last_slot) != row
                seen[row & last_slot] = row
        if opened == 0:
            return
        for at in range(count):
            prefetch_node(nodes, item(fresh, at))
        for at in range(count):
            row = item(fresh, at)
            cost = codec.score_row(nodes, row, codes, query)
            if cost < cost_to_beat(lists, query) and not holds(lists, query, row):
                insert(lists, query, make_key(cost, row))
                if pushes < len(queue.costs):
                    pushes = push(queue, pushes, cost, row)
                    prefetch_row(edges, row)
