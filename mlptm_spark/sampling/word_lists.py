"""Counts of words by topics, as a list for each word of the topics that it has.

A cell is `count << 16 | topic`. A cell whose count falls to 0 stays until another topic takes it.
A word that has many of the topics, or too many tokens for a cell, has a full row of counts instead.
A row of `spans` is the word's first cell and the number in use, or `FULL`.
"""

import numpy as np
from numpy import uint32, uint64
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import WIDTH, aligned_zeros, first_empty, first_holding

FULL = -1
ONE = 1 << 16
_FULL_SHARE = 0.25  # of the topics: beyond it, reading them all beats gathering those in the list


def list_rows(
    counts: csr_array, rows: np.ndarray, own_tokens: np.ndarray, totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cells and spans of these rows, with room for each of our tokens to take a new topic."""
    topics = counts.shape[1]
    used = np.diff(counts.indptr)[rows].astype(np.int64)
    full = (used > _FULL_SHARE * topics) | (totals + own_tokens >= ONE)
    room = np.where(full, topics, used + own_tokens).clip(1, topics)
    room, used = (-(-cells // WIDTH) * WIDTH for cells in (room, used.clip(1)))
    spans = np.column_stack([np.cumsum(room) - room, np.where(full, FULL, used)])
    cells = aligned_zeros(1, int(room.sum()), uint32).ravel()
    _fill(counts.data, counts.indices, counts.indptr, rows, cells, spans)
    return cells, spans


@kernel
def _fill(
    data: np.ndarray,
    indices: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    cells: np.ndarray,
    spans: np.ndarray,
) -> None:
    for target, row in enumerate(rows):
        first = spans[target, 0]
        full = spans[target, 1] == FULL
        for place, cell in enumerate(range(starts[row], starts[row + 1])):
            if full:
                cells[first + indices[cell]] = data[cell]
            else:
                cells[first + place] = data[cell] * ONE + indices[cell]


@inlined
def insert(cells: np.ndarray, spans: np.ndarray, row: int, topic: int) -> None:
    """Count one more token."""
    first = spans[uint64(row), 0]
    used = spans[uint64(row), 1]
    if used == FULL:
        cells[uint64(first + topic)] += 1
        return
    free = first + used
    for start in range(first, first + used, WIDTH):
        lane = first_holding(cells, start, topic)
        if lane < WIDTH:
            cells[uint64(start + lane)] += ONE
            return
        empty = first_empty(cells, start)
        if empty < WIDTH and start < free:
            free = start + empty
    cells[uint64(free)] = ONE + topic
    spans[uint64(row), 1] += WIDTH * (free == first + used)


@inlined
def spread_row(cells: np.ndarray, spans: np.ndarray, row: int, counts: np.ndarray) -> None:
    """Write the word's count in every topic."""
    first = spans[row, 0]
    used = spans[row, 1]
    for topic in range(len(counts)):
        counts[topic] = cells[uint64(first + topic)] if used == FULL else 0
    for cell in range(first, first + used):
        counts[cells[cell] % ONE] += cells[cell] // ONE
