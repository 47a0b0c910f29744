"""Dirichlet priors that fit the counts, by Minka's fixed point, and the counts' likelihood.

Both need only how often each count occurs, which partitions can add up.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma, gammaln

_STEPS = 5
_ANY_COUNT = 2**31 - 1  # a sparse matrix pays nothing for empty columns
_SMALLEST = 1e-4  # an emptied topic keeps a chance to fill again
_LARGEST = 100.0  # on counts without structure the likelihood has no maximum


class Tally(NamedTuple):
    """The non-zero cells of a count matrix: `times[i]` of column `columns[i]` hold `values[i]`."""

    columns: np.ndarray
    values: np.ndarray
    times: np.ndarray


def tally(values: np.ndarray) -> Tally:
    """Tally counts whose columns need not be told apart."""
    distinct, times = np.unique(values[values > 0], return_counts=True)
    return Tally(np.zeros(len(distinct), np.intp), distinct, times)


def histogram(counts: csr_array) -> csr_array:
    """Cell (k, n) is how many rows hold n in column k. The last row does so for the rows' sums."""
    topics = counts.shape[1]
    sums = counts.sum(axis=1)
    sums = sums[sums > 0]
    cells = (np.r_[counts.indices, np.full(len(sums), topics)], np.r_[counts.data, sums])
    return csr_array((np.ones(len(cells[0]), np.int64), cells), shape=(topics + 1, _ANY_COUNT))


def split_histogram(matrix: csr_array) -> tuple[Tally, Tally]:
    """The tallies of the cells and of the rows' sums."""
    columns = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    cells, sums = slice(matrix.indptr[-2]), slice(matrix.indptr[-2], None)
    return (
        Tally(columns[cells], matrix.indices[cells], matrix.data[cells]),
        Tally(columns[sums], matrix.indices[sums], matrix.data[sums]),
    )


def fit_alpha(alpha: np.ndarray, cells: Tally, sums: Tally) -> np.ndarray:
    """Move a prior with one value a column toward its most likely value."""
    for _ in range(_STEPS):
        gains = np.bincount(cells.columns, _rise(digamma, cells, alpha[cells.columns]), len(alpha))
        alpha = _settle(alpha * gains / _rise(digamma, sums, alpha.sum()).sum())
    return alpha


def fit_beta(beta: float, size: int, cells: Tally, sums: Tally) -> float:
    """Move a symmetric prior over `size` columns toward its most likely value."""
    for _ in range(_STEPS):
        gain = _rise(digamma, cells, beta).sum()
        beta = float(_settle(beta * gain / (size * _rise(digamma, sums, size * beta).sum())))
    return beta


def log_likelihood(prior: np.ndarray | float, total: float, cells: Tally, sums: Tally) -> float:
    """Of the tokens behind the counts, with each row's distribution integrated out."""
    of_cells = prior[cells.columns] if isinstance(prior, np.ndarray) else prior
    return float(_rise(gammaln, cells, of_cells).sum() - _rise(gammaln, sums, total).sum())


def _rise(function: np.ufunc, counts: Tally, prior: np.ndarray | float) -> np.ndarray:
    rises: np.ndarray = counts.times * (function(counts.values + prior) - function(prior))
    return rises


def _settle(prior: np.ndarray) -> np.ndarray:
    """Bound, and round off the last bits, in which processors' logarithms may differ."""
    return np.array(np.clip(prior, _SMALLEST, _LARGEST), np.float32).astype(np.float64)
