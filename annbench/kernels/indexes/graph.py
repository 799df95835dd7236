"""A proximity graph over coded points, and its search by a beam."""

import math
from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.codec import FAR, Blocks, Codec, float_cost
from annbench.kernels.codecs.encoding import encode_queries
from annbench.kernels.search.candidates import (
    Candidates,
    candidate_rows,
    cheapest,
    new_candidates,
    offer,
)
from annbench.kernels.search.keys import key_cost, key_row, make_key
from annbench.kernels.search.leaves import scan_all
from annbench.kernels.search.matching import (
    ROW_COST,
    gather_where_short,
    gathering_cost,
    shortest_term,
)
from annbench.kernels.search.priority_queue import PriorityQueue, new_queue, pop, push
from annbench.kernels.search.refine import refine
from annbench.kernels.search.selectors import has_terms
from annbench.kernels.search.visited import forget, new_visited, visit
from annbench.kernels.simd.compiling import inline, kernel, routine
from annbench.kernels.simd.held import Held
from annbench.kernels.simd.memory import Array, prefetch_row
from annbench.kernels.simd.scratch import Scratch, empty, on_stack
from annbench.kernels.simd.vector import item

_OPENED = 2
"""Nodes opened at once, so that their waits for memory overlap."""
_SCANNED, _SMALL = 3, 50_000
"""A beam with this many edges for each node would visit most, which a scan does more quickly."""
_NODE_COST, _SAMPLED = 40 * ROW_COST, 256
NO_NODES = np.empty(0, np.int32)


class ProximityGraph(NamedTuple):
    """A node is a distinct row. Near nodes have near numbers."""

    codec: Codec  # of its nodes, which may have fewer bits than the queries
    codes: Array
    edges: Array  # (nodes, degree) int32; a node's own number fills the unused places
    entries: Blocks  # nodes all over the data, from the nearest of which a search starts
    rows: Array  # (nodes,) the first row of each
    next_copy: Array  # for each row, the next that equals it or -1; empty if none do


@kernel
def search_graph(
    handle: Held, queries: Array, out: Array, distances: Array, efforts: tuple[int, int, Array]
) -> None:
    """The last of `efforts` is empty, or names the node, if any, that each query must avoid."""
    scratch = on_stack()
    (codec, graph, store), (beam, candidates, hidden) = handle.index, efforts
    lists = walk(
        scratch,
        graph,
        encode_queries(scratch, codec, queries).codes,
        beam,
        candidates,
        hidden,
    )
    found = candidate_rows(scratch, lists, candidates)
    for query in range(len(found)):
        for rank in range(candidates):
            if found[query, rank] >= 0:
                found[query, rank] = item(graph.rows, found[query, rank])
    refine(scratch, store, queries, found, out, distances)
    if len(graph.next_copy):
        _add_copies(graph.next_copy, out.copy(), out, distances.copy(), distances)


@kernel
def search_graph_filtered(
    handle: Held,
    beside: Held,
    queries: Array,
    terms: Array,
    runs: Array,
    out: Array,
    efforts: tuple[int, int, Array],
) -> None:
    """Walk with a beam that is wide enough to hold the matching rows too, unless they are few."""
    scratch = on_stack()
    (codec, graph, store), (held,), (beam, candidates, nobody) = handle.index, beside.index, efforts
    codes = encode_queries(scratch, codec, queries).codes
    lists = new_candidates(scratch, len(codes), candidates)
    for run in range(len(runs) - 1):
        own, (rows, all_match) = terms[runs[run]], shortest_term(held.postings, terms[runs[run]])
        stride, found = 1 + len(rows) // _SAMPLED, 0
        for at in range(0, len(rows), stride):
            found += stride * (all_match or has_terms(held.postings, own, rows[at]))
        share = min(max(found, 1) / held.postings.value_starts[1], 1.0)
        width = int(max(beam / math.sqrt(share), 1.5 * candidates / share))
        if width * _NODE_COST < gathering_cost(found, runs[run + 1] - runs[run]):
            for query in range(runs[run], runs[run + 1]):
                near = walk(scratch, graph, codes[query : query + 1], width, width, nobody)
                for key in near.keys[0, : cheapest(near, 0, width)]:
                    row = graph.rows[key_row(key)]
                    while row >= 0 and key_cost(key) < lists.limits[query]:
                        if has_terms(held.postings, own, row):
                            offer(lists, query, make_key(key_cost(key), row))
                        row = graph.next_copy[row] if len(graph.next_copy) else -1
    gather_where_short(
        scratch, held, terms, runs, codes, lists, (candidates + min(out.shape[1], candidates)) // 2
    )
    refine(
        scratch,
        store,
        queries,
        candidate_rows(scratch, lists, candidates),
        out,
        empty(scratch, (0, 0), np.float64),
    )


@inline
def _add_copies(
    next_copy: Array, distinct: Array, out: Array, gaps: Array, distances: Array
) -> None:
    for query in range(len(out)):
        row, taken = -1, 0
        for rank in range(out.shape[1]):
            if row < 0:
                row, taken = distinct[query, taken], taken + 1
            out[query, rank] = row
            if len(distances):
                distances[query, rank] = gaps[query, taken - 1]
            row = next_copy[row] if row >= 0 else row


@routine
def walk(
    scratch: Scratch,
    graph: ProximityGraph,
    codes: Array,
    beam: int,
    length: int,
    hidden: Array,
) -> Candidates:
    codec, (count, degree) = graph.codec, graph.edges.shape
    lists = new_candidates(scratch, len(codes), max(beam, length))
    if beam * degree > max(_SCANNED * count, _SMALL):
        _scan_nodes(codec, graph.codes, codes, lists)
        return lists
    scan_all(codec, graph.entries, codes, lists)
    queue = new_queue(scratch, min(count, 1024 + lists.length * degree))
    visited, fresh = new_visited(scratch, count), empty(scratch, _OPENED * degree + 1, np.int32)
    values = empty(scratch, len(fresh), np.float32)
    for query in range(len(codes)):
        if query:
            forget(visited)
        if len(hidden) and hidden[query] >= 0:
            visit(visited, hidden[query])
        _walk(codec, graph, codes, query, beam, lists, queue, visited, fresh, values)
    return lists


@inline
def _scan_nodes(codec: Codec, nodes: Array, codes: Array, lists: Candidates) -> None:
    chunk = 1 + 8192 // nodes.shape[1]
    for first in range(0, len(nodes), chunk):
        for query in range(len(codes)):
            for node in range(first, min(first + chunk, len(nodes))):
                value = codec.score_row(nodes, node, codes, query)
                if value < item(lists.limits, query):
                    offer(lists, query, make_key(value, node))


@inline
def _walk(
    codec: Codec,
    graph: ProximityGraph,
    codes: Array,
    query: int,
    beam: int,
    lists: Candidates,
    queue: PriorityQueue,
    visited: Array,
    fresh: Array,
    values: Array,
) -> None:
    """Follow the edges of the cheapest open node until it is not among the `beam` best."""
    edges, pushes, short = graph.edges, 0, not lists.buffered
    starts = lists.keys[
        query, : cheapest(lists, query, lists.keys.shape[1] if short else lists.length)
    ]
    for rank in range(len(starts)):
        visit(visited, key_row(starts[rank]))
        pushes = push(queue, pushes, np.int32(starts[rank] >> 32), key_row(starts[rank]))
    while True:
        count = opened = 0
        limit = lists.keys[query, beam - 1] >> 32 if short else float_cost(lists.limits[query])
        while opened < _OPENED:
            cost, node = pop(queue, pushes)
            if cost >= FAR or cost > limit:
                break
            opened += 1
            for edge in range(edges.shape[1]):
                other = item(edges, node * edges.shape[1] + edge)
                if other == node:
                    break
                fresh[np.uint64(count)] = other
                count += visit(visited, other)
        if opened == 0:
            return
        for at in range(count):
            prefetch_row(graph.codes, item(fresh, at))
        kept, worst = 0, item(lists.limits, query)
        for at in range(count):  # with no branch, so that the rows' sums overlap
            other = item(fresh, at)
            value = codec.score_row(graph.codes, other, codes, query)
            fresh[np.uint64(kept)], values[np.uint64(kept)] = other, value
            kept += value < worst
        for at in range(kept):
            other, value = item(fresh, at), item(values, at)
            if value < item(lists.limits, query):
                offer(lists, query, make_key(value, other))
                if pushes < len(queue.costs):
                    pushes = push(queue, pushes, float_cost(value), other)
                    prefetch_row(edges, other)
