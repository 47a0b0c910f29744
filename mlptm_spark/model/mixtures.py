"""Truncating a mixture to its heaviest topics, which is how mixtures are stored."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.model.encoder import MixtureEncoder
from mlptm_spark.sampling.state import CsrArrays, csr_arrays
from mlptm_spark.storage import schemas
from mlptm_spark.vectors.largest_cells import best_of_rows


def main_topics(mixtures: np.ndarray, tokens: np.ndarray, mass: float) -> np.ndarray:
    """bool (documents, topics): the fewest topics that explain this share of each one's tokens.

    `tokens` has how many each topic explains. The others have little but the prior's weight.
    """
    if mass == 1:
        return np.broadcast_to(mixtures.any(axis=1, keepdims=True), mixtures.shape)
    ascending = np.sort(tokens, axis=1)
    sums = np.cumsum(ascending, axis=1)
    spared = np.count_nonzero(sums[:, :-1] <= (1 - mass) * sums[:, -1:], axis=1)
    return np.asarray((tokens >= ascending[np.arange(len(tokens)), spared, None]) & (mixtures > 0))


def heaviest_first(mixtures: np.ndarray, is_kept: np.ndarray) -> tuple[np.ndarray, ...]:
    """The rows' offsets (rows + 1,), and their kept topics' columns and shares, end to end."""
    rows, columns = np.nonzero(is_kept)
    starts = np.searchsorted(rows, np.arange(len(mixtures) + 1)).astype(np.int32)
    shares = mixtures[is_kept] / mixtures.sum(axis=1, dtype=float)[rows]
    best, _ = best_of_rows(shares, starts, np.diff(starts).max(initial=0))
    return starts, columns[best], shares[best]


def shown_topics(
    model: MixtureEncoder,
    mixtures: np.ndarray,
    known: np.ndarray,
    is_shown: np.ndarray,
    mass: float,
) -> tuple[np.ndarray, ...]:
    """`heaviest_first` of the topics that explain `mass` of each text's `known` tokens.

    Hidden topics are then left out, and the others keep their weights.
    """
    is_main = main_topics(mixtures, model.tokens_by_document(mixtures, known), mass)
    return heaviest_first(mixtures, is_main & is_shown)


def top_topics_of_counts(
    counts: csr_array, alpha: np.ndarray, mass: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fewest topics whose shares of each row of `counts + alpha` add up to `mass`.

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
