"""The sum of the samples that a model is the mean of.

Each sample brings cells that the others lack, so in time the sum would fill the matrix. Past a
budget its smallest cells are dropped, and each word's mean is scaled back to the word's tokens.
"""

import numpy as np
from scipy.sparse import csr_array

CELL_BUDGET = 8_000_000


def add_sample(summed: csr_array, counts: csr_array) -> csr_array:
    """The given `summed` is spoiled."""
    budget = max(CELL_BUDGET, counts.nnz // 2)
    if summed.nnz > budget:
        rank = summed.nnz - budget - 1
        summed.data[summed.data <= np.partition(summed.data, rank)[rank]] = 0
        summed.eliminate_zeros()
    needs_64_bits = int(summed.data.max(initial=0)) + int(counts.data.max(initial=0)) >= 2**31
    summed.sort_indices()
    return summed.astype(np.int64 if needs_64_bits else np.int32, copy=False) + counts


def mean(summed: csr_array, frequencies: np.ndarray) -> csr_array:
    """Every word must have a cell, as it has after `add_sample`."""
    data = summed.data.astype(np.float64)
    samples = np.add.reduceat(data, summed.indptr[:-1]) / frequencies
    step = max(1, len(samples) // 16)  # in parts, to spare a copy of the whole
    for first in range(0, len(samples), step):
        starts = summed.indptr[first : first + step + 1]
        data[starts[0] : starts[-1]] /= np.repeat(samples[first : first + step], np.diff(starts))
    return csr_array((data, summed.indices, summed.indptr), shape=summed.shape)
