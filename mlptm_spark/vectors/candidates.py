"""Guessing each vector's nearest among many, without scoring all pairs.

A *posting* is one cell of a vector, listed under its column. For a query vector we add up only the
most promising postings: those of a high weight, in a short list, of a column that weighs much in
the query. The vectors with the best such sums are the query's *candidates*.

A posting's promise is rounded to one of `_LEVELS` steps, so that no list needs sorting.

Each vector has a *slot* for its sum. Every `_STRIPES`-th slot forms a *stripe*, and the stripes'
maxima quickly rule out most vectors.
"""

import numpy as np

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import prefetch
from mlptm_spark.vectors.largest_cells import Arrays, kth_largest
from mlptm_spark.vectors.sparse_vectors import SparseVectors, index_in

_LEVELS = 16
_LEVELS_PER_HALVING = 3
_HEAVIEST = 0.4  # a weight of at least this has level 0; vectors have length 1
_DEEPEST = 128  # levels: a tiny weight's 56, and the handicap of a list of 2 ** 20
_WEIGHT_BITS = 12  # of a posting; the other 20 hold its slot
_LARGEST_WEIGHT = (1 << _WEIGHT_BITS) - 1
_ONE = 1 << 15  # the 16-bit sum that stands for a dot product of 1
_PENALTY_SHARE = 0.5  # a sum has only a part of the product, so it bears a part of the penalty
_STRIPES = 2080  # no power of two, which would crowd a stripe into few of the cache's sets
_LOOKAHEAD = 4  # lists
_CELLS_AHEAD = 32
_LARGEST_SUM = (1 << 16) - 1


def candidates(
    queries: SparseVectors, vectors: SparseVectors, penalties: np.ndarray, count: int, budget: int
) -> np.ndarray:
    """(queries, count): rows of `vectors`, in no order, or -1. A query reads `budget` postings.

    The `penalties` (vectors,), from 0 to 1, will be taken off the dot products. There may be a
    million vectors. No vector or query may be longer than 1.
    """
    advantages = np.where(np.diff(vectors.matrix.indptr) > 0, penalties.max() - penalties, 0)
    rows, head_starts = _in_stripes(advantages * _PENALTY_SHARE * _ONE)
    # A column that the vectors lack becomes a further one, with no postings.
    width = len(vectors.columns) + 1
    asked = (*queries.cells, index_in(queries.columns, vectors.columns) % width)
    lists = _invert(vectors.cells, rows, width)
    order = similar_together(queries)
    slots = _search(asked, order, lists, head_starts, len(rows), count, budget)
    return np.asarray(np.append(rows, np.int32(-1))[slots])


def similar_together(vectors: SparseVectors) -> np.ndarray:
    """An order of the rows in which each finds much of what it reads in the processor's cache."""
    return np.argsort(_heaviest_columns(*vectors.cells))


def _in_stripes(advantages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row in each slot, or -1, and each stripe's head start.

    Rows of like advantage share a stripe, so a query needs no second number for each slot.
    """
    height = -(-len(advantages) // _STRIPES)
    rows = np.full(height * _STRIPES, -1, np.int32)
    rows[: len(advantages)] = np.argsort(-advantages, kind="stable")
    by_stripe = rows.reshape(_STRIPES, height)
    return by_stripe.T.ravel(), np.append(advantages, 0)[by_stripe].mean(axis=1).astype(np.uint16)


@kernel
def _heaviest_columns(weights: np.ndarray, columns: np.ndarray, starts: np.ndarray) -> np.ndarray:
    heaviest = np.zeros(len(starts) - 1, np.int32)
    for row in range(len(heaviest)):
        largest = np.float32(0)
        for cell in range(starts[row], starts[row + 1]):
            if weights[cell] > largest:
                largest = weights[cell]
                heaviest[row] = columns[cell]
    return heaviest


@inlined
def _depth(weight: np.float32) -> np.float32:
    """How many levels a weight lies below the heaviest."""
    ratio = np.float32(_HEAVIEST) / max(weight, np.float32(1e-9))
    return np.float32(_LEVELS_PER_HALVING * np.log2(max(ratio, np.float32(1))))


@inlined
def _rounded(weight: np.float32) -> int:
    return min(int(weight * _LARGEST_WEIGHT), _LARGEST_WEIGHT)


@kernel
def _invert(cells: Arrays, rows: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The postings by column and level, and where each level starts: (width * _LEVELS + 1,).

    `rows` has each slot's. Cells that are negative, or next to 0, are left out.
    """
    weights, columns, row_starts = cells
    level_of = np.empty(_LARGEST_WEIGHT + 1, np.uint8)
    for rounded in range(len(level_of)):
        level_of[rounded] = min(int(_depth(np.float32(rounded / _LARGEST_WEIGHT))), _LEVELS - 1)
    starts = np.zeros(width * _LEVELS + 2, np.uint32)
    for cell in range(len(weights)):
        prefetch(starts, columns[min(cell + _CELLS_AHEAD, len(weights) - 1)] * _LEVELS + 8)
        rounded = _rounded(weights[cell])
        if rounded > 0:
            starts[columns[cell] * _LEVELS + level_of[rounded] + 2] += 1
    for place in range(2, len(starts)):
        starts[place] += starts[place - 1]
    postings = np.empty(starts[-1], np.uint32)
    places = np.empty(np.diff(row_starts).max(), np.uint32)
    entries = np.empty_like(places)
    for slot, row in enumerate(rows):
        if row < 0:
            continue
        # In three steps, so that a row's cache misses overlap.
        for cell in range(row_starts[row], row_starts[row + 1]):
            prefetch(starts, columns[cell] * _LEVELS + 8)
        size = 0
        for cell in range(row_starts[row], row_starts[row + 1]):
            rounded = _rounded(weights[cell])
            if rounded > 0:
                place = columns[cell] * _LEVELS + level_of[rounded] + 1
                prefetch(postings, starts[place])
                places[size] = starts[place]
                entries[size] = slot << _WEIGHT_BITS | rounded
                starts[place] += 1
                size += 1
        for entry in range(size):
            postings[places[entry]] = entries[entry]
    return postings, starts[:-1]


@kernel
def _search(
    queries: Arrays,
    order: np.ndarray,
    lists: Arrays,
    head_starts: np.ndarray,
    slots: int,
    count: int,
    budget: int,
) -> np.ndarray:
    """(queries, count): slots, or -1."""
    query_weights, query_columns, query_starts, column_map = queries
    postings, starts = lists
    found = np.full((len(order), count), -1, np.int32)
    sums = np.empty(slots, np.uint16)
    contenders = (np.empty(slots, np.uint16), np.empty(slots, np.int32))
    for query in order:
        own = slice(query_starts[query], query_starts[query + 1])
        weights = np.maximum(query_weights[own], np.float32(0))
        spans = _spans(weights, column_map[query_columns[own]], starts, budget)
        sums[:] = 0
        _add_postings(sums, postings, weights, spans)
        _find_largest(sums, head_starts, contenders, found[query])
    return found


@kernel
def _spans(weights: np.ndarray, columns: np.ndarray, starts: np.ndarray, budget: int) -> np.ndarray:
    """(columns, 2): the part of each list that a query reads, up to `budget` postings in all."""
    for column in columns:
        prefetch(starts, column * _LEVELS)
        prefetch(starts, (column + 1) * _LEVELS)
    promises = np.empty(len(columns), np.float32)
    for place, column in enumerate(columns):
        length = starts[(column + 1) * _LEVELS] - starts[column * _LEVELS]
        weight = min(max(weights[place], np.float32(1e-6)), np.float32(_HEAVIEST))
        promises[place] = weight / np.sqrt(np.float32(max(length, 1)))
    depths = np.empty(len(columns), np.int32)
    for place in range(len(columns)):
        depths[place] = _depth(promises[place])
    limit = 0  # the deepest that the budget covers
    beyond = _DEEPEST + 1
    while limit + 1 < beyond:
        middle = (limit + beyond) // 2
        if _postings_above(middle, depths, columns, starts) <= budget:
            limit = middle
        else:
            beyond = middle
    budget -= _postings_above(limit, depths, columns, starts)
    spans = np.empty((len(columns), 2), np.int64)
    for place, column in enumerate(columns):
        level = limit - depths[place]
        first = column * _LEVELS
        spans[place, 0] = starts[first]
        spans[place, 1] = starts[first + min(max(level, 0), _LEVELS)]
        if 0 <= level < _LEVELS:  # what is left of the budget goes to a part of this level
            taken = min(budget, starts[first + level + 1] - spans[place, 1])
            spans[place, 1] += taken
            budget -= taken
    return spans


@inlined
def _postings_above(limit: int, depths: np.ndarray, columns: np.ndarray, starts: np.ndarray) -> int:
    total = np.int64(0)
    for place in range(len(columns)):
        first = columns[place] * _LEVELS
        levels = min(max(limit - depths[place], 0), _LEVELS)
        total += np.int64(starts[np.uint64(first + levels)]) - np.int64(starts[np.uint64(first)])
    return int(total)


@kernel
def _add_postings(
    sums: np.ndarray, postings: np.ndarray, weights: np.ndarray, spans: np.ndarray
) -> None:
    for place in range(len(weights)):
        if place + _LOOKAHEAD < len(weights):
            prefetch(postings, spans[place + _LOOKAHEAD, 0])
            prefetch(postings, spans[place + _LOOKAHEAD, 0] + 16)
        weight = np.uint32(weights[place] * _ONE)
        own = postings[spans[place, 0] : spans[place, 1]]
        # Eight are read at a time: on many virtual machines a read waits until the address of
        # every earlier write is known.
        for step in range(len(own) >> 3):
            at = step << 3
            front = (own[at], own[at + 1], own[at + 2], own[at + 3])
            back = (own[at + 4], own[at + 5], own[at + 6], own[at + 7])
            _add_four(sums, front, weight)
            _add_four(sums, back, weight)
        for at in range(np.uint64(len(own) & -8), np.uint64(len(own))):
            _add(sums, own[at], weight)


@inlined
def _add_four(sums: np.ndarray, postings: tuple[np.uint32, ...], weight: np.uint32) -> None:
    _add(sums, postings[0], weight)
    _add(sums, postings[1], weight)
    _add(sums, postings[2], weight)
    _add(sums, postings[3], weight)


@inlined
def _add(sums: np.ndarray, posting: np.uint32, weight: np.uint32) -> None:
    bits = np.uint32(_WEIGHT_BITS)
    sums[posting >> bits] += np.uint16(weight * (posting & np.uint32(_LARGEST_WEIGHT)) >> bits)


@kernel
def _find_largest(
    sums: np.ndarray, head_starts: np.ndarray, contenders: Arrays, found: np.ndarray
) -> None:
    """Fill `found`, which is -1, with the slots of the largest totals above 0.

    A total is a sum and its stripe's head start. `contenders` is room for totals and their slots.
    """
    maxima = np.zeros(_STRIPES, np.uint16)
    for first in range(0, len(sums), _STRIPES):
        own = sums[first : first + _STRIPES]
        for stripe in range(_STRIPES):
            maxima[stripe] = max(maxima[stripe], own[stripe])
    for stripe in range(_STRIPES):
        maxima[stripe] += head_starts[stripe]
    least = kth_largest(maxima, len(found), 1, _LARGEST_SUM)
    totals, slots = contenders
    size = 0
    for stripe in range(_STRIPES):
        if maxima[stripe] >= least:
            for slot in range(np.uint64(stripe), np.uint64(len(sums)), np.uint64(_STRIPES)):
                if sums[slot] + head_starts[stripe] >= least:
                    totals[size] = sums[slot] + head_starts[stripe]
                    slots[size] = slot
                    size += 1
    least = kth_largest(totals[:size], len(found), least, _LARGEST_SUM)
    ties = len(found) - np.count_nonzero(totals[:size] > least)  # that there is room for
    filled = 0
    for contender in range(size):
        ties -= totals[contender] == least
        if totals[contender] > least or (totals[contender] == least and ties >= 0):
            found[filled] = slots[contender]
            filled += 1
