"""Averaging the samples of the last rounds into the model's counts.

Each sample has non-zero cells that the others lack, so in time their sum would fill the matrix.
Once the sum is over a budget, its smallest cells are dropped. At the end each word's row is scaled
so that it adds up to the word's number of tokens.
"""

import numpy as np
from scipy.sparse import csr_array

CELL_BUDGET = 8_000_000  # the sum may keep this many cells, or half a sample's if that is more


def add_sample(summed: csr_array, counts: csr_array, pieces: int = 1) -> csr_array:
    """Return `summed + counts`, for one of so many pieces. This may prune `summed` in place."""
    budget = max(CELL_BUDGET // pieces, counts.nnz // 2)
    if summed.nnz > budget:
        rank = summed.nnz - budget - 1
        summed.data[summed.data <= np.partition(summed.data, rank)[rank]] = 0
        summed.eliminate_zeros()
    summed.sort_indices()
    return summed.astype(np.int64, copy=False) + counts


def rescaled_mean(summed: csr_array, frequencies: np.ndarray) -> csr_array:
    """Scale each row of `summed` (words, topics) to add up to that word's frequency.

    Every row must have a non-zero cell, as it has after `add_sample`.
    """
    samples = summed.sum(axis=1) / frequencies
    data = summed.data / np.repeat(samples, np.diff(summed.indptr))
    return csr_array((data, summed.indices, summed.indptr), shape=summed.shape)
