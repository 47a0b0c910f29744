"""Dirichlet priors that fit the counts, by Minka's fixed point, and the counts' likelihood.

Both need only how often each count occurs, which partitions can add up.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma, gammaln

_STEPS = 5
_COMMON = 1 << 12  # smaller counts are tallied without sorting
_ANY_COUNT = 2**31 - 1  # a sparse matrix pays nothing for empty columns
_SMALLEST = 1e-4  # an emptied topic keeps a chance to fill again
_LARGEST = 100.0  # on counts without structure the likelihood has no maximum
_SMALLEST_SHARE = 1e-9
_LARGEST_CONCENTRATION = 10_000.0


class CountHistogram(NamedTuple):
    """The non-zero cells of a count matrix: `times[i]` of column `columns[i]` hold `values[i]`."""

    columns: np.ndarray
    values: np.ndarray
    times: np.ndarray


def tally(values: np.ndarray) -> CountHistogram:
    """Tally counts whose columns need not be told apart."""
    common = np.bincount(np.minimum(values, _COMMON).astype(np.intp), minlength=1)[:_COMMON]
    small = np.flatnonzero(common[1:]) + 1
    large, times = np.unique(values[values >= _COMMON], return_counts=True)
    distinct = np.r_[small, large]
    times = np.r_[common[small], times]
    return CountHistogram(np.zeros(len(distinct), np.intp), distinct, times)


def histogram(counts: csr_array) -> csr_array:
    """Cell (k, n) is how many rows hold n in column k. The last row does so for the rows' sums."""
    topics = counts.shape[1]
    sums = counts.sum(axis=1)
    sums = sums[sums > 0]
    rows = np.r_[counts.indices, np.full(len(sums), topics)]
    return histogram_of(rows, np.r_[counts.data, sums], topics + 1)


def histogram_of(rows: np.ndarray, values: np.ndarray, height: int) -> csr_array:
    return csr_array((np.ones(len(rows), np.int64), (rows, values)), shape=(height, _ANY_COUNT))


def split_histogram(matrix: csr_array) -> tuple[CountHistogram, CountHistogram]:
    """The tallies of the cells and of the rows' sums."""
    columns = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    cells = slice(matrix.indptr[-2])
    sums = slice(matrix.indptr[-2], None)
    return (
        CountHistogram(columns[cells], matrix.indices[cells], matrix.data[cells]),
        CountHistogram(columns[sums], matrix.indices[sums], matrix.data[sums]),
    )


def fit_alpha(alpha: np.ndarray, cells: CountHistogram, sums: CountHistogram) -> np.ndarray:
    """Move a prior with one value a column toward its most likely value."""
    for _ in range(_STEPS):
        alpha = _settle(expected_tables(alpha, cells) / _rise(digamma, sums, alpha.sum()).sum())
    return alpha


def fit_beta(beta: float, size: int, cells: CountHistogram, sums: CountHistogram) -> float:
    """Move a symmetric prior over `size` columns toward its most likely value."""
    for _ in range(_STEPS):
        gain = _rise(digamma, cells, beta).sum()
        beta = float(_settle(beta * gain / (size * _rise(digamma, sums, size * beta).sum())))
    return beta


def fit_sigma(sigma: float, flags: csr_array) -> float:
    """The same for the prior on a group's flags, from their `flag_histogram`."""
    found = flags.tocoo()
    cells, sums = (
        CountHistogram(found.row[part], found.col[part], found.data[part])
        for part in (found.row == 0, found.row > 0)
    )
    for _ in range(_STEPS if flags.nnz else 0):
        spread = sums.columns @ _rise(digamma, sums, sums.columns * sigma)
        sigma = float(_settle(sigma * _rise(digamma, cells, sigma).sum() / spread))
    return sigma


def expected_tables(alpha: np.ndarray, cells: CountHistogram) -> np.ndarray:
    """How many tables of a Chinese restaurant franchise serve each topic, on average."""
    rises = np.bincount(cells.columns, _rise(digamma, cells, alpha[cells.columns]), len(alpha))
    return np.asarray(alpha * rises)


def fit_concentration(concentration: float, tables: float, customers: CountHistogram) -> float:
    """Move a Dirichlet process's concentration toward the one that seats them at so many tables."""
    for _ in range(_STEPS):
        concentration = tables / _rise(digamma, customers, concentration).sum()
    return float(np.float32(min(concentration, _LARGEST_CONCENTRATION)))


def divide(concentration: float, weights: np.ndarray) -> np.ndarray:
    """The prior of each topic, `alpha * psi[k]`."""
    shares = np.maximum(weights / weights.sum(), _SMALLEST_SHARE).astype(np.float32).astype(float)
    return np.asarray(concentration * shares / shares.sum())


def log_likelihood(
    prior: np.ndarray | float, total: float, cells: CountHistogram, sums: CountHistogram
) -> float:
    """Of the tokens behind the counts, with each row's distribution integrated out."""
    of_cells = prior[cells.columns] if isinstance(prior, np.ndarray) else prior
    return float(_rise(gammaln, cells, of_cells).sum() - _rise(gammaln, sums, total).sum())


def _rise(function: np.ufunc, counts: CountHistogram, prior: np.ndarray | float) -> np.ndarray:
    rises: np.ndarray = counts.times * (function(counts.values + prior) - function(prior))
    return rises


def _settle(prior: np.ndarray) -> np.ndarray:
    """Bound, and round off the last bits, in which processors' logarithms may differ."""
    return np.array(np.clip(prior, _SMALLEST, _LARGEST), np.float32).astype(np.float64)
