"""Dirichlet priors that fit the counts, by Minka's fixed point, and the counts' likelihood.

Both need only how often each count occurs, which partitions can add up.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma, gammaln

_ITERATIONS = 5
_SMALL = 1 << 12  # smaller counts are tallied without sorting
_MAX_COUNT = 2**31 - 1  # a sparse matrix pays nothing for empty columns
_MIN_PRIOR = 1e-4  # an emptied topic keeps a chance to fill again
_MAX_PRIOR = 100.0  # on counts without structure the likelihood has no maximum
_MIN_SHARE = 1e-9
_MAX_CONCENTRATION = 10_000.0


class CountHistogram(NamedTuple):
    """The non-zero cells of a count matrix: `times[i]` of column `columns[i]` hold `values[i]`."""

    columns: np.ndarray
    values: np.ndarray
    occurrences: np.ndarray


def histogram_of_values(values: np.ndarray) -> CountHistogram:
    """Tally counts whose columns need not be told apart."""
    common = np.bincount(np.minimum(values, _SMALL).astype(np.intp), minlength=1)[:_SMALL]
    small = np.flatnonzero(common[1:]) + 1
    large, occurrences = np.unique(values[values >= _SMALL], return_counts=True)
    distinct = np.r_[small, large]
    occurrences = np.r_[common[small], occurrences]
    return CountHistogram(np.zeros(len(distinct), np.intp), distinct, occurrences)


def column_histograms(counts: csr_array) -> csr_array:
    """Cell (k, n) is how many rows hold n in column k. The last row does so for the rows' sums."""
    topics = counts.shape[1]
    sums = counts.sum(axis=1)
    sums = sums[sums > 0]
    rows = np.r_[counts.indices, np.full(len(sums), topics)]
    return histogram_matrix(rows, np.r_[counts.data, sums], topics + 1)


def histogram_matrix(rows: np.ndarray, values: np.ndarray, height: int) -> csr_array:
    return csr_array((np.ones(len(rows), np.int64), (rows, values)), shape=(height, _MAX_COUNT))


def unpack_histograms(matrix: csr_array) -> tuple[CountHistogram, CountHistogram]:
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
    for _ in range(_ITERATIONS):
        alpha = _clipped(expected_tables(alpha, cells) / _terms(digamma, sums, alpha.sum()).sum())
    return alpha


def fit_beta(beta: float, size: int, cells: CountHistogram, sums: CountHistogram) -> float:
    """Move a symmetric prior over `size` columns toward its most likely value."""
    for _ in range(_ITERATIONS):
        numerator = _terms(digamma, cells, beta).sum()
        denominator = size * _terms(digamma, sums, size * beta).sum()
        beta = float(_clipped(beta * numerator / denominator))
    return beta


def fit_sigma(sigma: float, flags: csr_array) -> float:
    """The same for the prior on a group's flags, from their `flag_histogram`."""
    entries = flags.tocoo()
    cells, sums = (
        CountHistogram(entries.row[part], entries.col[part], entries.data[part])
        for part in (entries.row == 0, entries.row > 0)
    )
    for _ in range(_ITERATIONS if flags.nnz else 0):
        denominator = sums.columns @ _terms(digamma, sums, sums.columns * sigma)
        sigma = float(_clipped(sigma * _terms(digamma, cells, sigma).sum() / denominator))
    return sigma


def expected_tables(alpha: np.ndarray, cells: CountHistogram) -> np.ndarray:
    """How many tables of a Chinese restaurant franchise serve each topic, on average."""
    terms = np.bincount(cells.columns, _terms(digamma, cells, alpha[cells.columns]), len(alpha))
    return np.asarray(alpha * terms)


def fit_concentration(concentration: float, tables: float, customers: CountHistogram) -> float:
    """Move a Dirichlet process's concentration toward the one that seats them at so many tables."""
    for _ in range(_ITERATIONS):
        concentration = tables / _terms(digamma, customers, concentration).sum()
    return float(np.float32(min(concentration, _MAX_CONCENTRATION)))


def topic_priors(concentration: float, weights: np.ndarray) -> np.ndarray:
    """The prior of each topic, `alpha * psi[k]`."""
    shares = np.maximum(weights / weights.sum(), _MIN_SHARE).astype(np.float32).astype(float)
    return np.asarray(concentration * shares / shares.sum())


def log_likelihood(
    prior: np.ndarray | float, total: float, cells: CountHistogram, sums: CountHistogram
) -> float:
    """Of the tokens behind the counts, with each row's distribution integrated out."""
    cell_priors = prior[cells.columns] if isinstance(prior, np.ndarray) else prior
    return float(_terms(gammaln, cells, cell_priors).sum() - _terms(gammaln, sums, total).sum())


def _terms(function: np.ufunc, counts: CountHistogram, prior: np.ndarray | float) -> np.ndarray:
    return np.asarray(counts.occurrences * (function(counts.values + prior) - function(prior)))


def _clipped(prior: np.ndarray) -> np.ndarray:
    """Bound, and round off the last bits, in which processors' logarithms may differ."""
    return np.array(np.clip(prior, _MIN_PRIOR, _MAX_PRIOR), np.float32).astype(np.float64)
