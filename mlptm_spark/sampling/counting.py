"""Between tokens' topics and count matrices. Matrices travel sparse and are sampled dense."""

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.sampling.compiler import kernel
from mlptm_spark.sampling.state import Layout
from mlptm_spark.sampling.vectors import aligned_zeros, padded

_REMOVED = 1 << 16  # marks a token's old topic, above any topic's number


def count_topics(
    rows: np.ndarray, topics: np.ndarray, shape: tuple[int, int], before: np.ndarray | None = None
) -> csr_array:
    """How many tokens of each row have each topic, less what they had `before`."""
    old = topics[:0] if before is None else before
    return csr_array(_count(rows, topics, old, *shape), shape=shape)


def count_by_group(layout: Layout, topics: np.ndarray, topic_count: int) -> csr_array:
    """The matrix of groups by topics."""
    starts = layout.side_starts[layout.group_starts]
    return csr_array(_sum_runs(topics, starts, topic_count), shape=(layout.groups, topic_count))


def dense_rows(counts: csr_array, rows: np.ndarray, largest: int) -> np.ndarray:
    """The given rows, padded and aligned for the kernels. No count may grow past `largest`."""
    narrow = largest <= np.iinfo(np.uint16).max  # half the bytes, so fewer cache misses
    dense = aligned_zeros(len(rows), padded(counts.shape[1]), np.uint16 if narrow else np.int32)
    _fill(counts.data, counts.indices, counts.indptr, rows, dense)
    return dense


@kernel
def _fill(
    data: np.ndarray, indices: np.ndarray, starts: np.ndarray, rows: np.ndarray, dense: np.ndarray
) -> None:
    for target, row in enumerate(rows):
        for cell in range(starts[row], starts[row + 1]):
            dense[target, indices[cell]] = data[cell]


@kernel
def _count(
    rows: np.ndarray, topics: np.ndarray, before: np.ndarray, row_count: int, topic_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort the tokens that changed by row, with a counting sort, and sum each row's run."""
    compare = len(before) > 0
    changed, found = np.empty(len(rows) + 1, np.uint32), 0
    for token in range(len(rows)):
        changed[found] = token
        found += not compare or before[token] != topics[token]
    starts = np.zeros(row_count + 1, np.int64)
    for token in changed[:found]:
        starts[rows[token] + 1] += 1 + compare
    starts = np.cumsum(starts)
    entries, ends = np.empty(starts[-1], np.uint32), starts.copy()
    for token in changed[:found]:
        end = ends[rows[token]]
        entries[end] = topics[token]
        if compare:
            entries[end + 1] = before[token] | _REMOVED
        ends[rows[token]] = end + 1 + compare
    return _sum_runs(entries, starts, topic_count)


@kernel
def _sum_runs(
    entries: np.ndarray, starts: np.ndarray, topic_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The CSR arrays of a matrix with a row for each run. A row's topics are in no order."""
    data, indices = np.empty(len(entries) + 1, np.int32), np.empty(len(entries) + 1, np.int32)
    row_starts, sums, cells = np.zeros(len(starts), np.int32), np.zeros(topic_count, np.int32), 0
    for row in range(len(starts) - 1):
        run = entries[starts[row] : starts[row + 1]]
        for entry in run:
            sums[np.uint16(entry)] += 1 - 2 * (entry >= _REMOVED)
        for entry in run:
            topic = np.uint16(entry)
            data[cells], indices[cells] = sums[topic], topic
            cells += sums[topic] != 0
            sums[topic] = 0
        row_starts[row + 1] = cells
    return data[:cells].copy(), indices[:cells].copy(), row_starts
