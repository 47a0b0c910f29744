"""Fitting Dirichlet priors to counts by Minka's fixed-point iteration, and the counts' likelihood.

Both need only histograms of the counts (how often each count occurs), which partitions can add up.
Throughout, `cells` is the histogram of a count matrix's cells and `sums` that of its row sums,
where a row is one draw from the Dirichlet: a group for alpha, and a topic for beta.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma, gammaln

from mlptm_spark.jit.compiler import kernel

_ITERATIONS = 5  # in one call. The next round's call goes on from the result
_SMALL_VALUES = 32  # counts below this are tallied in a dense table, which needs no sorting
_MAX_COUNT = 2**31 - 1  # a histogram's columns: a sparse matrix pays nothing for empty ones
_MIN_PRIOR = 1e-4  # so that a topic that has emptied can fill again
_MAX_PRIOR = 100.0  # on counts without structure the likelihood has no maximum
_MIN_SHARE = 1e-9  # a topic's least share in the HDP, for the same reason as `_MIN_PRIOR`
_MAX_CONCENTRATION = 10_000.0  # the counterpart of `_MAX_PRIOR` for a Dirichlet process


class CountHistogram(NamedTuple):
    """A histogram of a count matrix's non-zero cells. The three arrays have one length.

    In column `columns[i]`, the count `values[i]` occurs `occurrences[i]` times.
    """

    columns: np.ndarray
    values: np.ndarray
    occurrences: np.ndarray


def histogram_of_values(values: np.ndarray) -> CountHistogram:
    """The histogram of the non-zero `values`, treated as one column."""
    distinct, occurrences = np.unique(values[values > 0], return_counts=True)
    return CountHistogram(np.zeros(len(distinct), np.intp), distinct, occurrences)


def histogram_of_row(matrix: csr_array, row: int) -> CountHistogram:
    """One row of a `histogram_matrix`, as the histogram of one column."""
    cells = slice(*matrix.indptr[row : row + 2])
    values = matrix.indices[cells]
    return CountHistogram(np.zeros(len(values), np.intp), values, matrix.data[cells])


def column_histograms(counts: csr_array) -> csr_array:
    """The histograms of `counts` (rows, topics), as one matrix that can be added to others.

    Cell (k, n) is how many rows have the count n in column k. An extra last row is the histogram of
    the row sums.
    """
    topic_count = counts.shape[1]
    sums = counts.sum(axis=1)
    sums = sums[sums > 0]
    of_sums = histogram_matrix(np.full(len(sums), topic_count), sums, topic_count + 1)
    return histogram_matrix(counts.indices, counts.data, topic_count + 1) + of_sums


def histogram_matrix(rows: np.ndarray, values: np.ndarray, height: int) -> csr_array:
    """A matrix of `height` rows, whose cell (r, n) is how often row r is paired with value n."""
    shape = (height, _MAX_COUNT)
    rows = rows.astype(np.int32, copy=False)
    values = values.astype(np.int32, copy=False)
    common, others = _count_small_values(rows, values, height)
    small = np.nonzero(common)
    cells = (np.concatenate([small[0], rows[others]]), np.concatenate([small[1], values[others]]))
    occurrences = np.concatenate([common[small], np.ones(len(others), np.int64)])
    return csr_array((occurrences, cells), shape=shape)


@kernel
def _count_small_values(
    rows: np.ndarray, values: np.ndarray, height: int
) -> tuple[np.ndarray, np.ndarray]:
    """The histograms (height, `_SMALL_VALUES`), and the positions of all larger values."""
    common = np.zeros((height, _SMALL_VALUES), np.int64)
    others = np.empty(len(rows), np.int64)
    other_count = 0
    for position, value in enumerate(values):
        if value < _SMALL_VALUES:
            common[rows[position], value] += 1
        else:
            others[other_count] = position
            other_count += 1
    return common, others[:other_count]


def unpack_histograms(matrix: csr_array) -> tuple[CountHistogram, CountHistogram]:
    """Turn the matrix of `column_histograms` into `cells` and `sums`."""
    columns = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    cells = slice(matrix.indptr[-2])
    sums = slice(matrix.indptr[-2], None)
    return (
        CountHistogram(columns[cells], matrix.indices[cells], matrix.data[cells]),
        CountHistogram(columns[sums], matrix.indices[sums], matrix.data[sums]),
    )


def fit_alpha(alpha: np.ndarray, cells: CountHistogram, sums: CountHistogram) -> np.ndarray:
    """Move an asymmetric prior, with a value for each column, toward its most likely value."""
    for _ in range(_ITERATIONS):
        alpha = _clipped(expected_tables(alpha, cells) / _terms(digamma, sums, alpha.sum()).sum())
    return alpha


def fit_equal_alpha(alpha: np.ndarray, cells: CountHistogram, sums: CountHistogram) -> np.ndarray:
    return np.full(len(alpha), fit_beta(alpha.mean(), len(alpha), cells, sums))


def fit_beta(beta: float, size: int, cells: CountHistogram, sums: CountHistogram) -> float:
    """Move a symmetric prior over `size` columns toward its most likely value."""
    for _ in range(_ITERATIONS):
        numerator = _terms(digamma, cells, beta).sum()
        denominator = size * _terms(digamma, sums, size * beta).sum()
        beta = float(_clipped(beta * numerator / denominator))
    return beta


def fit_sigma(sigma: float, flags: csr_array) -> float:
    """Move the prior on a group's flags toward its most likely value, given `flag_histogram`."""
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
    """The expected number of tables that serve each topic, in a Chinese restaurant franchise."""
    terms = np.bincount(cells.columns, _terms(digamma, cells, alpha[cells.columns]), len(alpha))
    return np.asarray(alpha * terms)


def fit_concentration(concentration: float, tables: float, customers: CountHistogram) -> float:
    """Move a Dirichlet process's concentration toward the one that expects `tables` tables.

    `customers` is the histogram of the restaurants' sizes.
    """
    for _ in range(_ITERATIONS):
        concentration = tables / _terms(digamma, customers, concentration).sum()
    return float(np.float32(min(concentration, _MAX_CONCENTRATION)))


def topic_priors(concentration: float, weights: np.ndarray) -> np.ndarray:
    """Each topic's prior `alpha * psi[k]`, where `psi` is the `weights`, normalized."""
    shares = np.maximum(weights / weights.sum(), _MIN_SHARE).astype(np.float32).astype(float)
    return np.asarray(concentration * shares / shares.sum())


def log_likelihood(
    prior: np.ndarray | float, total: float, cells: CountHistogram, sums: CountHistogram
) -> float:
    """The counted tokens' Dirichlet-multinomial log-likelihood. `total` is the prior's sum."""
    cell_priors = prior[cells.columns] if isinstance(prior, np.ndarray) else prior
    return float(_terms(gammaln, cells, cell_priors).sum() - _terms(gammaln, sums, total).sum())


def _terms(function: np.ufunc, counts: CountHistogram, prior: np.ndarray | float) -> np.ndarray:
    """The terms of `sum(f(count + prior) - f(prior))` over the cells, one for each bin."""
    return np.asarray(counts.occurrences * (function(counts.values + prior) - function(prior)))


def _clipped(prior: np.ndarray) -> np.ndarray:
    """Clip a prior to its bounds, and round off the last bits, in which processors may differ."""
    return np.array(np.clip(prior, _MIN_PRIOR, _MAX_PRIOR), np.float32).astype(np.float64)
