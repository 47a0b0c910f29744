"""Counts of words by topics, as a list for each word of the topics that it has.

A cell is `count << 16 | topic`. A cell whose count falls to 0 stays until another topic takes it.
A word that has many of the topics, or too many tokens for a cell, has a full row of counts instead.
A row of `extents` is the word's first cell and the number in use, or `DENSE_ROW`.
"""

import numpy as np
from numpy import uint32, uint64
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import LANES, aligned_zeros, find_empty, find_topic
from mlptm_spark.sampling.state import CsrArrays, csr_arrays

DENSE_ROW = -1
ONE_TOKEN = 1 << 16
_DENSE_SHARE = 0.25  # of the topics: beyond it, reading them all beats gathering those in the list


def build_lists(
    counts: csr_array, rows: np.ndarray, local_tokens: np.ndarray, corpus_tokens: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cells and spans of these rows, with room for each of our tokens to take a new topic."""
    topics = counts.shape[1]
    length = np.diff(counts.indptr)[rows].astype(np.int64)
    dense = (length > _DENSE_SHARE * topics) | (corpus_tokens + local_tokens >= ONE_TOKEN)
    capacity = np.where(dense, topics, length + local_tokens).clip(1, topics)
    capacity, length = (-(-cells // LANES) * LANES for cells in (capacity, length.clip(1)))
    extents = np.column_stack([np.cumsum(capacity) - capacity, np.where(dense, DENSE_ROW, length)])
    cells = aligned_zeros(1, int(capacity.sum()), uint32).ravel()
    _fill(csr_arrays(counts), rows, cells, extents)
    return cells, extents


@kernel
def _fill(counts: CsrArrays, rows: np.ndarray, cells: np.ndarray, extents: np.ndarray) -> None:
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
def insert(cells: np.ndarray, extents: np.ndarray, row: int, topic: int) -> None:
    """Count one more token."""
    first = extents[uint64(row), 0]
    length = extents[uint64(row), 1]
    if length == DENSE_ROW:
        cells[uint64(first + topic)] += 1
        return
    free = first + length
    for start in range(first, first + length, LANES):
        lane = find_topic(cells, start, topic)
        if lane < LANES:
            cells[uint64(start + lane)] += ONE_TOKEN
            return
        empty = find_empty(cells, start)
        if empty < LANES and start < free:
            free = start + empty
    cells[uint64(free)] = ONE_TOKEN + topic
    extents[uint64(row), 1] += LANES * (free == first + length)


@inlined
def expand_row(cells: np.ndarray, extents: np.ndarray, row: int, counts: np.ndarray) -> None:
    """Write the word's count in every topic."""
    first = extents[row, 0]
    length = extents[row, 1]
    for topic in range(len(counts)):
        counts[topic] = cells[uint64(first + topic)] if length == DENSE_ROW else 0
    for cell in range(first, first + length):
        counts[cells[cell] % ONE_TOKEN] += cells[cell] // ONE_TOKEN
