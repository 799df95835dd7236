"""The rows that match a filter: estimating how many there are, and scanning just those."""

from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.blocks import write_point
from annbench.kernels.codecs.codec import BIAS, FAR, HEADER, Blocks, Codec, term
from annbench.kernels.search.candidates import Candidates, cheapest, offer
from annbench.kernels.search.keys import EMPTY, make_key
from annbench.kernels.search.leaves import scan_block
from annbench.kernels.search.selectors import EVERYTHING, has_terms
from annbench.kernels.simd.compiling import inline, stage
from annbench.kernels.simd.memory import Array, prefetch_row
from annbench.kernels.simd.scratch import Scratch, empty, zeroed
from annbench.kernels.simd.tile import GROUP, group_among
from annbench.kernels.simd.vector import WIDTH, item
from annbench.plugin.attributes import Postings

# In units of one point scanned in a block for one query.
ROW_COST, _LAYING_COST = 6.0, 16.0
_AHEAD = 12


class Gathering(NamedTuple):
    """What an index with attributes keeps beside its structure."""

    postings: Postings
    codec: Codec
    codes: Array  # row by row, each with its correction in its bias
    homes: Array  # each row's leaf, if there are leaves


@stage
def shortest_term(postings: Postings, terms: Array) -> tuple[Array, bool]:
    """Its rows, and whether all of those match the other terms too."""
    starts, first, stop, restricting = postings.value_starts, 0, postings.value_starts[1], 0
    for term_at in range(len(terms)):
        low, high = starts[terms[term_at, 0]], starts[terms[term_at, 1]]
        restricting += high - low < starts[1]
        if high - low < stop - first:
            first, stop = low, high
    return postings.rows[first:stop], restricting <= 1


@inline
def gathering_cost(rows: float, queries: int) -> float:
    """For each of the queries that share a filter."""
    return rows * min(ROW_COST, 1 + _LAYING_COST / queries)


@stage
def gather_where_short(
    scratch: Scratch,
    held: Gathering,
    terms: Array,
    runs: Array,
    codes: Array,
    lists: Candidates,
    least: int,
) -> None:
    """Give each query with fewer than `least` candidates the best of all its matching rows."""
    members = empty(scratch, len(codes), np.int64)
    block = Blocks(
        zeroed(scratch, (1, held.codec.block_words(), WIDTH), np.int32),
        zeroed(scratch, (1, HEADER, WIDTH), np.int32),
    )
    for run in range(len(runs) - 1):
        count = 0
        for query in range(runs[run], runs[run + 1]):
            if cheapest(lists, query, lists.length) < least:
                lists.keys[query].fill(EMPTY)
                lists.counts[query], lists.limits[query] = 0, np.inf
                members[count], count = query, count + 1
        if count:
            rows, all_match = shortest_term(held.postings, terms[runs[run]])
            if not all_match:
                rows = _matching(held.postings, terms[runs[run]], rows)
            _gather(held.codec, held.codes, rows, codes, members[:count], block, lists)


@stage
def _matching(postings: Postings, terms: Array, rows: Array) -> Array:
    kept, count = np.empty(len(rows) + 1, np.int32), 0
    for row in rows:
        kept[count] = row
        count += has_terms(postings, terms, row)
    return kept[:count]


@inline
def _gather(
    codec: Codec,
    stored: Array,
    rows: Array,
    codes: Array,
    members: Array,
    block: Blocks,
    lists: Candidates,
) -> None:
    """For several queries, it pays to lay the rows out in a block first."""
    one_by_one = gathering_cost(1.0, len(members)) >= ROW_COST
    for at in range(len(rows)):
        prefetch_row(stored, item(rows, min(at + _AHEAD, len(rows) - 1)))
        row = item(rows, at)
        if one_by_one:
            for query in members:
                cost = codec.score_row(stored, row, codes, query)
                if cost < item(lists.limits, query):
                    offer(lists, query, make_key(cost, row))
            continue
        write_point(codec, block, at % WIDTH, stored[row], row, term(stored, row, BIAS))
        if (at + 1) % WIDTH == 0 or at + 1 == len(rows):
            for slot in range(at % WIDTH + 1, WIDTH):
                block.headers[0, BIAS, slot] = FAR
            for first in range(0, len(members), GROUP):
                group = group_among(members, first, len(members))
                scan_block(codec, block, 0, codes, group, len(members) - first, lists, EVERYTHING)
