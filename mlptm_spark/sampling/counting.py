"""Counting tokens' topics into sparse matrices, and making a sampler's `Counts` from those."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uint64
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.jit.simd import aligned_zeros, padded
from mlptm_spark.sampling.state import Counts, CsrArrays, Layout, csr_arrays
from mlptm_spark.sampling.topic_lists import build_lists

_MAX_DENSE_TOPICS = 256  # with more, a draw from topic lists is faster
_MAX_DENSE_CELLS = 100_000_000  # with more, a dense matrix takes too much memory
_REMOVED = 1 << 16  # a bit, above any topic's number, that marks a topic as one to subtract


def count_topics(
    rows: np.ndarray, topics: np.ndarray, shape: tuple[int, int], before: np.ndarray | None = None
) -> csr_array:
    """Count tokens by row and topic. With `before`, subtract the counts of those older topics.

    `rows`, `topics` and `before` each have one element for each token.
    """
    old = topics[:0] if before is None else before
    return csr_array(_count(rows, topics, old, *shape), shape=shape)


def count_by_group(layout: Layout, topics: np.ndarray, topic_count: int) -> csr_array:
    """Count tokens by group and topic, as (groups, topics)."""
    starts = layout.side_starts[layout.group_starts]
    return csr_array(_sum_runs(topics, starts, topic_count), shape=(layout.groups, topic_count))


def delta_of(swept: Counts, counts: csr_array, rows: np.ndarray) -> csr_array:
    """`swept.words - counts[rows]`: what sweeps changed in a dense copy of these rows."""
    cells = _differences(csr_arrays(counts), rows, swept.words)
    return csr_array(cells, shape=(len(rows), counts.shape[1]))


def prefers_lists(rows: int, topic_count: int) -> bool:
    """Whether topic lists beat dense counts, in time or in memory."""
    return topic_count > _MAX_DENSE_TOPICS or rows * topic_count > _MAX_DENSE_CELLS


def copy_for_sampling(
    counts: csr_array,
    totals: np.ndarray,
    rows: np.ndarray,
    local_tokens: np.ndarray,
    lists: bool | None = None,
) -> Counts:
    """Copy these `rows` of the global counts into a form that a sweep can update in place.

    `local_tokens` (rows,) is how many tokens of each word will be sampled. `lists` overrides the
    choice between dense counts and topic lists.
    """
    tokens = _row_sums(counts.data, counts.indptr, rows)
    if prefers_lists(len(rows), counts.shape[1]) if lists is None else lists:
        cells, extents = build_lists(counts, rows, local_tokens, tokens)
        return Counts(cells, totals.copy(), extents)
    # Half the bytes mean fewer cache misses.
    dtype = np.uint16 if (tokens + local_tokens).max(initial=0) < 2**16 else np.int32
    dense = aligned_zeros(len(rows), padded(counts.shape[1]), dtype)
    _fill(csr_arrays(counts), rows, dense)
    return Counts(dense, totals.copy())


@kernel
def _row_sums(data: np.ndarray, indptr: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The sum of each of these `rows`, as int64 (rows,)."""
    sums = np.zeros(len(rows), np.int64)
    for local_row, row in enumerate(rows):
        for cell in range(indptr[row], indptr[row + 1]):
            sums[local_row] += data[cell]
    return sums


@kernel
def _fill(counts: CsrArrays, rows: np.ndarray, dense: np.ndarray) -> None:
    """Copy `counts[rows]` into `dense` (rows, width)."""
    data, indices, indptr = counts
    for local_row, row in enumerate(rows):
        for cell in range(indptr[row], indptr[row + 1]):
            dense[local_row, indices[cell]] = data[cell]


@kernel
def _differences(counts: CsrArrays, rows: np.ndarray, dense: np.ndarray) -> CsrArrays:
    """`dense - counts[rows]`, without its zeros. `dense` is (rows, width)."""
    data, indices, indptr = counts
    capacity = np.count_nonzero(dense) + (indptr[1:] - indptr[:-1])[rows].sum() + 1
    amounts = np.empty(capacity, np.int32)
    topics = np.empty(capacity, np.int32)
    row_starts = np.zeros(len(rows) + 1, np.int32)
    difference = np.empty(dense.shape[1], np.int32)
    cells = 0
    for local_row, row in enumerate(rows):
        for topic in range(len(difference)):
            difference[topic] = dense[local_row, topic]
        for cell in range(indptr[row], indptr[row + 1]):
            difference[indices[cell]] -= data[cell]
        for topic in range(len(difference)):
            amounts[uint64(cells)] = difference[topic]
            topics[uint64(cells)] = topic
            cells += difference[topic] != 0
        row_starts[local_row + 1] = cells
    return amounts[:cells], topics[:cells], row_starts


@kernel
def _count(
    rows: np.ndarray, topics: np.ndarray, before: np.ndarray, row_count: int, topic_count: int
) -> CsrArrays:
    """The kernel of `count_topics`; `before` is empty if there is nothing to subtract.

    A counting sort orders the tokens that changed by row. `_sum_runs` then sums each row's topics.
    """
    compare = len(before) > 0
    changed = np.empty(len(rows) + 1, np.uint32)
    changed_count = 0
    for token in range(len(rows)):
        changed[changed_count] = token
        changed_count += not compare or before[token] != topics[token]
    starts = np.zeros(row_count + 1, np.int64)
    for token in changed[:changed_count]:
        starts[rows[token] + 1] += 1 + compare
    starts = np.cumsum(starts)
    entries = np.empty(starts[-1], np.uint32)
    ends = starts.copy()
    for token in changed[:changed_count]:
        end = ends[rows[token]]
        entries[end] = topics[token]
        if compare:
            entries[end + 1] = before[token] | _REMOVED
        ends[rows[token]] = end + 1 + compare
    return _sum_runs(entries, starts, topic_count)


@kernel
def _sum_runs(entries: np.ndarray, starts: np.ndarray, topic_count: int) -> CsrArrays:
    """Count the topics in each run `entries[starts[i] : starts[i + 1]]` into row i of a matrix.

    An entry is a topic. It counts 1, or -1 if it has the bit `_REMOVED`. A bitmap of the topics
    that a run has gives them in ascending order, without sorting.
    """
    data = np.empty(len(entries) + 1, np.int32)
    indices = np.empty(len(entries) + 1, np.int32)
    row_starts = np.zeros(len(starts), np.int32)
    sums = np.zeros(topic_count, np.int32)
    cells = 0
    seen = np.zeros(topic_count // 64 + 1, uint64)
    for row in range(len(starts) - 1):
        for place in range(starts[row], starts[row + 1]):
            topic = uint64(np.uint16(entries[uint64(place)]))
            sums[topic] += 1 - 2 * (entries[uint64(place)] >= _REMOVED)
            seen[topic >> uint64(6)] |= uint64(1) << (topic & uint64(63))
        for bitmap_word in range(len(seen) if starts[row] < starts[row + 1] else 0):
            bits = seen[bitmap_word]
            seen[bitmap_word] = 0
            while bits:
                topic = uint64(64 * bitmap_word) + trailing_zeros(bits)
                data[uint64(cells)] = sums[topic]
                indices[uint64(cells)] = topic
                cells += sums[topic] != 0
                sums[topic] = 0
                bits &= bits - uint64(1)
        row_starts[row + 1] = cells
    return data[:cells], indices[:cells], row_starts
