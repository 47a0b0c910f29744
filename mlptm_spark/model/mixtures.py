"""Truncating a mixture to its heaviest topics, which is how mixtures are stored."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.sampling.state import CsrArrays, csr_arrays
from mlptm_spark.storage import schemas


def top_topics(weights: np.ndarray, topic_ids: np.ndarray, mass: float) -> tuple[np.ndarray, ...]:
    """The ids and shares of the fewest topics whose shares add up to `mass`, largest first."""
    order = _heaviest_first(weights)
    weights = weights / weights.sum(dtype=np.float64)
    if mass < 1:
        order = order[: np.searchsorted(np.cumsum(weights[order]), mass) + 1]
    return topic_ids[order].astype(np.int32), weights[order]


def _heaviest_first(weights: np.ndarray) -> np.ndarray:
    """Ties keep their order. Sorting keys is many times quicker than a stable `argsort`."""
    bits = weights.astype(np.float32).view(np.int32)  # they order as weights of 0 or more do
    keys = (-bits.astype(np.int64) << 32) + np.arange(len(weights))
    return np.asarray(np.sort(keys) & 0xFFFFFFFF)


def top_topics_of_counts(
    counts: csr_array, alpha: np.ndarray, mass: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`top_topics` of each row of `counts + alpha`, without sorting all topics for each.

    Returns the rows' offsets (rows + 1,), and their topics' numbers and shares, end to end.
    """
    by_alpha = np.argsort(-alpha, kind="stable")
    return _merge_with_prior(csr_arrays(counts), alpha, by_alpha, mass if mass < 1 else np.inf)


def group_mixtures(
    group_ids: pa.Array, counts: csr_array, topic_ids: np.ndarray, alpha: np.ndarray, mass: float
) -> pa.Table:
    """Rows of `doc_topics`, from counts (groups, topics)."""
    starts, topics, weights = top_topics_of_counts(counts, alpha, mass)
    lists = (pa.ListArray.from_arrays(starts, x) for x in (topic_ids[topics], weights))
    return pa.table([group_ids, *lists], schemas.GROUP_TOPICS.names)


@kernel
def _merge_with_prior(
    counts: CsrArrays, alpha: np.ndarray, by_alpha: np.ndarray, mass: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge two descending lists: the topics that a row has, and the others by their prior."""
    data, indices, indptr = counts
    starts = np.zeros(len(indptr), np.int32)
    topics = np.empty((len(indptr) - 1) * len(alpha), np.int32)
    shares = np.empty(len(topics))
    row_of_topic = np.full(len(alpha), -1)
    alpha_sum = alpha.sum()
    written = 0
    for row in range(len(indptr) - 1):
        own = indices[indptr[row] : indptr[row + 1]]
        tokens = data[indptr[row] : indptr[row + 1]]
        weights = tokens + alpha[own]
        order = np.argsort(-weights, kind="mergesort")
        row_of_topic[own] = row
        total = tokens.sum() + alpha_sum
        next_own = 0
        next_other = 0
        covered = 0.0
        while covered < mass and written - starts[row] < len(alpha):
            while next_other < len(alpha) and row_of_topic[by_alpha[next_other]] == row:
                next_other += 1
            prior = alpha[by_alpha[next_other]] if next_other < len(alpha) else -1.0
            if next_own < len(own) and weights[order[next_own]] >= prior:
                topics[written] = own[order[next_own]]
                shares[written] = weights[order[next_own]] / total
                next_own += 1
            else:
                topics[written] = by_alpha[next_other]
                shares[written] = prior / total
                next_other += 1
            covered += shares[written]
            written += 1
        starts[row + 1] = written
    return starts, topics[:written], shares[:written]
