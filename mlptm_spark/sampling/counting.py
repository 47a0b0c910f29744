"""Counting tokens' topics into sparse matrices, and making a sampler's `Counts` from those."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uint64
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.jit.simd import aligned_zeros, padded
from mlptm_spark.jit.threads import in_threads
from mlptm_spark.sampling.diagonals import Grid, first_token_from
from mlptm_spark.sampling.state import Counts, CsrArrays, Layout, RowRange, csr_arrays
from mlptm_spark.sampling.topic_lists import build_lists

_MAX_DENSE_TOPICS = 256  # with more, a draw from topic lists is faster
_MAX_DENSE_CELLS = 100_000_000  # with more, a dense matrix takes too much memory


def count_topics(rows: np.ndarray, topics: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """Count tokens by row and topic. `rows` and `topics` have one element for each token."""
    ordered, starts = _order_by_row(rows, topics, shape[0])
    return count_runs(ordered, starts, shape[1])


def count_by_group(layout: Layout, topics: np.ndarray, topic_count: int) -> csr_array:
    """Count tokens by group and topic, as (groups, topics)."""
    return count_runs(topics, layout.side_starts[layout.group_starts], topic_count)


def count_runs(topics: np.ndarray, starts: np.ndarray, topic_count: int) -> csr_array:
    """Count each run `topics[starts[i] : starts[i + 1]]` into row i of a matrix."""
    matrix = csr_array(_sum_runs(topics, starts, topic_count), shape=(len(starts) - 1, topic_count))
    matrix.has_canonical_format = True
    return matrix


def topics_by_row(grid: Grid, topics: np.ndarray, starts: np.ndarray, threads: int) -> np.ndarray:
    """Reorder the tokens' topics into a run for each row. `starts` (rows,) says where each is."""
    ordered = np.empty_like(topics)
    places = starts.copy()

    def scatter(word_slice: int) -> None:
        _scatter(grid.layout, topics, grid.rows_of(word_slice), places, ordered)

    in_threads(scatter, grid.partitions, threads)
    return ordered


@kernel
def column_sums(counts: CsrArrays, first_row: int, end_row: int, width: int) -> np.ndarray:
    """The sum of these rows, as int64 (width,)."""
    data, indices, indptr = counts
    sums = np.zeros(width, np.int64)
    for cell in range(uint64(indptr[first_row]), uint64(indptr[end_row])):
        sums[uint64(indices[cell])] += data[cell]
    return sums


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
def _scatter(
    layout: Layout, topics: np.ndarray, rows: RowRange, places: np.ndarray, ordered: np.ndarray
) -> None:
    """Write each token of one slice to its row's next place in `ordered`."""
    token_rows = layout.token_rows
    for side in range(len(layout.side_starts) - 1):
        side_end = layout.side_starts[side + 1]
        first = first_token_from(token_rows, layout.side_starts[side], side_end, rows[0])
        end = first_token_from(token_rows, first, side_end, rows[1])
        for token in range(uint64(first), uint64(end)):
            ordered[uint64(places[token_rows[token]])] = topics[token]
            places[token_rows[token]] += 1


@kernel
def _order_by_row(
    rows: np.ndarray, topics: np.ndarray, row_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort. Returns the topics in their rows' order, and each row's start."""
    starts = np.zeros(row_count + 1, np.int64)
    for row in rows:
        starts[row + 1] += 1
    starts = np.cumsum(starts)
    ordered = np.empty_like(topics)
    places = starts.copy()
    for token, row in enumerate(rows):
        ordered[places[row]] = topics[token]
        places[row] += 1
    return ordered, starts


@kernel
def _sum_runs(topics: np.ndarray, starts: np.ndarray, topic_count: int) -> CsrArrays:
    """The kernel of `count_runs`.

    A bitmap of the topics that a run has gives them in ascending order, without sorting.
    """
    capacity = 0
    for row in range(len(starts) - 1):
        capacity += min(starts[row + 1] - starts[row], topic_count)
    data = np.empty(capacity, np.int32)
    indices = np.empty(capacity, np.int32)
    row_starts = np.zeros(len(starts), np.int32)
    sums = np.zeros(topic_count, np.int32)
    cells = 0
    seen = np.zeros(topic_count // 64 + 1, uint64)
    seen_words = np.zeros(len(seen) // 64 + 1, uint64)  # which of `seen` are not 0
    for row in range(len(starts) - 1):
        for place in range(uint64(starts[row]), uint64(starts[row + 1])):
            topic = uint64(topics[place])
            sums[topic] += 1
            seen[topic >> uint64(6)] |= uint64(1) << (topic & uint64(63))
            seen_words[topic >> uint64(12)] |= uint64(1) << ((topic >> uint64(6)) & uint64(63))
        for upper in range(len(seen_words)):
            while seen_words[upper]:
                word = uint64(64 * upper) + trailing_zeros(seen_words[upper])
                seen_words[upper] &= seen_words[upper] - uint64(1)
                bits = seen[word]
                seen[word] = 0
                while bits:
                    topic = uint64(64) * word + trailing_zeros(bits)
                    data[uint64(cells)] = sums[topic]
                    indices[uint64(cells)] = topic
                    cells += 1
                    sums[topic] = 0
                    bits &= bits - uint64(1)
        row_starts[row + 1] = cells
    return data[:cells], indices[:cells], row_starts
