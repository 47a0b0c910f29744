"""Guessing each vector's nearest among many, without scoring all pairs.

A *posting* is one cell of a vector, listed under its column. For a query vector we add up only the
most promising postings: those of a high weight, in a short list, of a column that weighs much in
the query. The vectors with the best such sums are the query's *candidates*.

A posting's promise is rounded to one of `_LEVELS` steps, so that no list needs sorting.
"""

import numpy as np

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import prefetch
from mlptm_spark.similarity.sparse_vectors import SparseVectors, index_in

_LEVELS = 16
_LEVELS_PER_HALVING = 3
_HEAVIEST = 0.4  # a weight of at least this has level 0; vectors have length 1
_LENGTH_POWER = 0.5  # a list's length divides its postings' promise with this exponent
_DEEPEST = 128  # levels: a tiny weight's 56, and the handicap of a list of 2 ** 20
_WEIGHT_BITS = 12  # of a posting; the other 20 hold its row
_LARGEST_WEIGHT = (1 << _WEIGHT_BITS) - 1
_ONE = 1 << 15  # the 16-bit sum that stands for a dot product of 1
_PENALTY_SHARE = 0.5  # a sum has only a part of the product, so it bears a part of the penalty
_STRIPES = 2080  # no power of two, which would crowd a stripe into few of the cache's sets
_LOOKAHEAD = 4  # lists

Arrays = tuple[np.ndarray, ...]


def candidates(
    queries: SparseVectors, vectors: SparseVectors, penalties: np.ndarray, count: int, budget: int
) -> np.ndarray:
    """(queries, count): rows of `vectors`, in no order, or -1. A query reads `budget` postings.

    The `penalties` (vectors,), from 0 to 1, will be taken off the dot products. There may be a
    million vectors. No vector or query may be longer than 1.
    """
    matrix = vectors.matrix
    # A column that the vectors lack becomes a further one, with no postings.
    lengths = np.bincount(matrix.indices, minlength=len(vectors.columns) + 1)
    columns = index_in(queries.columns, vectors.columns) % len(lengths)
    handicaps = (
        _LENGTH_POWER * _LEVELS_PER_HALVING * np.log2(np.maximum(lengths, 1), dtype=np.float32)
    )
    lists = (*_invert((matrix.data, matrix.indices, matrix.indptr), len(lengths)), handicaps)
    asked = (queries.matrix.data, queries.matrix.indices, queries.matrix.indptr, columns)
    head_starts = np.zeros((len(vectors) // _STRIPES + 1) * _STRIPES, np.uint16)
    advantages = np.where(np.diff(matrix.indptr) > 0, penalties.max() - penalties, 0)
    head_starts[: len(vectors)] = advantages * _PENALTY_SHARE * _ONE
    return _search(asked, similar_together(queries), lists, head_starts, count, budget)


def similar_together(vectors: SparseVectors) -> np.ndarray:
    """An order of the rows in which each finds much of what it reads in the processor's cache."""
    matrix = vectors.matrix
    return np.argsort(_heaviest_columns(matrix.data, matrix.indices, matrix.indptr))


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
    ratio = np.float32(_HEAVIEST) / max(weight, np.float32(1e-6))
    return np.float32(_LEVELS_PER_HALVING * np.log2(max(ratio, np.float32(1))))


@inlined
def _rounded(weight: np.float32) -> int:
    return min(int(weight * _LARGEST_WEIGHT), _LARGEST_WEIGHT)


@kernel
def _invert(cells: Arrays, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The postings by column and level, and where each level starts: (width * _LEVELS + 1,).

    Cells that are negative, or next to 0, are left out.
    """
    weights, columns, row_starts = cells
    level_of = np.empty(_LARGEST_WEIGHT + 1, np.uint8)
    for rounded in range(len(level_of)):
        level_of[rounded] = min(int(_depth(np.float32(rounded / _LARGEST_WEIGHT))), _LEVELS - 1)
    starts = np.zeros(width * _LEVELS + 2, np.uint32)
    for cell in range(len(weights)):
        rounded = _rounded(weights[cell])
        if rounded > 0:
            starts[columns[cell] * _LEVELS + level_of[rounded] + 2] += 1
    for place in range(2, len(starts)):
        starts[place] += starts[place - 1]
    postings = np.empty(starts[-1], np.uint32)
    for row in range(len(row_starts) - 1):
        for cell in range(row_starts[row], row_starts[row + 1]):
            rounded = _rounded(weights[cell])
            if rounded > 0:
                place = columns[cell] * _LEVELS + level_of[rounded] + 1
                postings[starts[place]] = row << _WEIGHT_BITS | rounded
                starts[place] += 1
    return postings, starts[:-1]


@kernel
def _search(
    queries: Arrays,
    order: np.ndarray,
    lists: Arrays,
    head_starts: np.ndarray,
    count: int,
    budget: int,
) -> np.ndarray:
    query_weights, query_columns, query_starts, column_map = queries
    postings, starts, handicaps = lists
    found = np.full((len(order), count), -1, np.int32)
    sums = np.empty_like(head_starts)
    for query in order:
        own = slice(query_starts[query], query_starts[query + 1])
        weights = np.maximum(query_weights[own], np.float32(0))
        spans = _spans(weights, column_map[query_columns[own]], starts, handicaps, budget)
        for row in range(len(sums)):  # far quicker than by a slice
            sums[row] = head_starts[row]
        _add_postings(sums, postings, weights, spans)
        _find_largest(sums, found[query])
    return found


@kernel
def _spans(
    weights: np.ndarray, columns: np.ndarray, starts: np.ndarray, handicaps: np.ndarray, budget: int
) -> np.ndarray:
    """(columns, 2): the part of each list that a query reads, up to `budget` postings in all."""
    for column in columns:
        prefetch(starts, column * _LEVELS)
        prefetch(starts, (column + 1) * _LEVELS)
        prefetch(handicaps, column)
    depths = np.empty(len(columns), np.int32)
    by_depth = np.zeros(_DEEPEST, np.int64)
    for place, column in enumerate(columns):
        depths[place] = int(_depth(weights[place]) + handicaps[column])
        own_depths = by_depth[depths[place] :]
        own_starts = starts[column * _LEVELS :]
        for level in range(_LEVELS):
            own_depths[level] += own_starts[level + 1] - own_starts[level]
    limit = 0
    while limit < _DEEPEST and by_depth[limit] <= budget:
        budget -= by_depth[limit]
        limit += 1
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


@kernel
def _add_postings(
    sums: np.ndarray, postings: np.ndarray, weights: np.ndarray, spans: np.ndarray
) -> None:
    bits = np.uint32(_WEIGHT_BITS)
    for place in range(len(weights)):
        if place + _LOOKAHEAD < len(weights):
            prefetch(postings, spans[place + _LOOKAHEAD, 0])
            prefetch(postings, spans[place + _LOOKAHEAD, 0] + 16)
        weight = np.uint32(weights[place] * _ONE)
        for at in range(np.uint64(spans[place, 0]), np.uint64(spans[place, 1])):
            product = weight * (postings[at] & np.uint32(_LARGEST_WEIGHT))
            sums[postings[at] >> bits] += np.uint16(product >> bits)


@kernel
def _find_largest(sums: np.ndarray, rows: np.ndarray) -> None:
    """Fill `rows`, which are -1, with those of the largest sums above 0.

    Every `_STRIPES`-th row forms a stripe. The stripes' maxima quickly rule out most rows.
    """
    maxima = np.zeros(_STRIPES, np.uint16)
    for first in range(0, len(sums), _STRIPES):
        own = sums[first : first + _STRIPES]
        for stripe in range(_STRIPES):
            maxima[stripe] = max(maxima[stripe], own[stripe])
    heap = np.zeros(len(rows), np.uint16)
    for stripe in range(_STRIPES):
        if maxima[stripe] > heap[0]:
            _replace_least(heap, rows, maxima[stripe], stripe)
    stripes = rows[rows >= 0]
    heap[:] = max(heap[0], 1) - 1
    rows[:] = -1
    for stripe in stripes:
        for row in range(stripe, len(sums), _STRIPES):
            if sums[row] > heap[0]:
                _replace_least(heap, rows, sums[row], row)


@inlined
def _replace_least(heap: np.ndarray, rows: np.ndarray, value: np.uint16, row: int) -> None:
    """In a min-heap of values, each with its row."""
    parent = 0
    child = 1
    while child < len(heap):
        child += child + 1 < len(heap) and heap[child + 1] < heap[child]
        if heap[child] >= value:
            break
        heap[parent] = heap[child]
        rows[parent] = rows[child]
        parent = child
        child = 2 * child + 1
    heap[parent] = value
    rows[parent] = row
