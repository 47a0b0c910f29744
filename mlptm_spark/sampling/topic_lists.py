"""Sparse counts of words by topics: each word has a list of the topics that it occurs in.

  cells    uint32 (all lists' capacity,): the lists end to end. A cell is `count << 16 | topic`.
  extents  int64 (rows, 2): a list's first cell, and its length, which is a multiple of 16.

A cell whose count falls to 0 stays until another topic takes it. A word that has many of the
topics, or too many tokens for 16 bits, has a dense row of plain counts in place of a list. Its
length is given as `DENSE_ROW`.
"""

import numpy as np
from numpy import uint32, uint64
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import LANES, aligned_zeros, find_empty, find_topic
from mlptm_spark.sampling.state import CsrArrays, csr_arrays

DENSE_ROW = -1
ONE_TOKEN = 1 << 16  # adding it to a cell raises the cell's count by 1
_DENSE_SHARE = 0.25  # of the topics: beyond it, reading them all beats gathering the listed ones


def build_lists(
    counts: csr_array, rows: np.ndarray, local_tokens: np.ndarray, corpus_tokens: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cells and extents of these `rows` of `counts`.

    `local_tokens` (rows,) is how many tokens of each word will be sampled; its list has room for
    each of them to take a new topic. `corpus_tokens` (rows,) is the sum of each word's counts.
    """
    topic_count = counts.shape[1]
    length = np.diff(counts.indptr)[rows].astype(np.int64)
    dense = (length > _DENSE_SHARE * topic_count) | (corpus_tokens + local_tokens >= ONE_TOKEN)
    capacity = np.where(dense, topic_count, length + local_tokens).clip(1, topic_count)
    capacity = -(-capacity // LANES) * LANES  # rounded up to whole vectors
    length = -(-length.clip(1) // LANES) * LANES
    extents = np.column_stack([np.cumsum(capacity) - capacity, np.where(dense, DENSE_ROW, length)])
    cells = aligned_zeros(1, int(capacity.sum()), uint32).ravel()
    _fill(csr_arrays(counts), rows, cells, extents)
    return cells, extents


@kernel
def _fill(counts: CsrArrays, rows: np.ndarray, cells: np.ndarray, extents: np.ndarray) -> None:
    """Copy these `rows` of `counts` into `cells`, at the positions that `extents` gives."""
    data, indices, indptr = counts
    for local_row, row in enumerate(rows):
        first = extents[local_row, 0]
        dense = extents[local_row, 1] == DENSE_ROW
        for position, cell in enumerate(range(indptr[row], indptr[row + 1])):
            if dense:
                cells[first + indices[cell]] = data[cell]
            else:
                cells[first + position] = data[cell] * ONE_TOKEN + indices[cell]


@inlined
def insert(cells: np.ndarray, extents: np.ndarray, row: int, topic: int) -> int:
    """Add a token to a list's cell of the topic, or else take an empty cell, or lengthen it.

    Returns the cell.
    """
    first = extents[uint64(row), 0]
    length = extents[uint64(row), 1]
    free = first + length
    for start in range(first, first + length, LANES):
        lane = find_topic(cells, start, topic)
        if lane < LANES:
            cells[uint64(start + lane)] += ONE_TOKEN
            return int(start + lane)
        empty = find_empty(cells, start)
        if empty < LANES and start < free:
            free = start + empty
    cells[uint64(free)] = ONE_TOKEN + topic
    extents[uint64(row), 1] += LANES * (free == first + length)
    return int(free)


@inlined
def expand_row(cells: np.ndarray, extents: np.ndarray, row: int, counts: np.ndarray) -> None:
    """Write the word's count in every topic into `counts` (topics,)."""
    first = extents[row, 0]
    length = extents[row, 1]
    for topic in range(len(counts)):
        counts[topic] = cells[uint64(first + topic)] if length == DENSE_ROW else 0
    for cell in range(first, first + length):
        counts[cells[cell] % ONE_TOKEN] += cells[cell] // ONE_TOKEN
