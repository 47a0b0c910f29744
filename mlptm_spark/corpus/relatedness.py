"""Whether paired texts are more alike than texts that chance has paired, in any two scripts.

Three signs count. Counterparts share names and numbers. A long text has a long counterpart. And
texts that resemble each other have counterparts that do so too, which needs no shared word.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.vectors.words import count_words

LEAST_PAIRS = 20  # among fewer, true counterparts often show no sign
_SHUFFLES = 200
# Pairs are shuffled among so many neighbours, since both files may be sorted by subject or date.
_NEIGHBOURS = 10
# The evidence that true pairs must give, in standard deviations, among so many pairs.
_NEEDED = {LEAST_PAIRS: 2.5, 50: 3.0, 150: 4.0}


def are_related(first: Sequence[str], second: Sequence[str]) -> bool:
    """Each text is words between spaces, and the pairs are in the order of their ids."""
    needed = np.interp(len(first), list(_NEEDED), list(_NEEDED.values()))
    return len(first) < LEAST_PAIRS or bool(evidence(first, second) >= needed)


def evidence(first: Sequence[str], second: Sequence[str]) -> float:
    """By how many standard deviations the pairs beat shuffled ones, in their best sign or in all.

    It is infinite if shuffling changes nothing, since such texts cannot tell.
    """
    size = len(first)
    vectors = _tf_idf([*first, *second])
    cosines = (vectors @ vectors.T).toarray()
    np.fill_diagonal(cosines, 0)
    # Roots, or a few near copies would outweigh all other pairs.
    shared, among_first, among_second = (
        _centred(np.sqrt(x))
        for x in (cosines[:size, size:], cosines[:size, :size], cosines[size:, size:])
    )
    for among in (among_first, among_second):
        np.fill_diagonal(among, 0)
    lengths = [_ranks([text.count(" ") for text in side]) for side in (first, second)]
    rows = np.arange(size)

    def signs(order: np.ndarray) -> tuple[float, float, float]:
        resemblance = np.vdot(among_first, among_second.take(order, 0).take(order, 1))
        return shared[rows, order].sum(), lengths[0] @ lengths[1][order], float(resemblance)

    random = np.random.default_rng(0)
    orders = (np.argsort(rows // _NEIGHBOURS + random.random(size)) for _ in range(_SHUFFLES))
    by_chance = np.array(list(map(signs, orders)))
    spread = by_chance.std(axis=0)
    if not (varies := spread > 1e-9).any():
        return np.inf
    scores = (signs(rows) - by_chance.mean(axis=0))[varies] / spread[varies]
    return float(max(scores.max(), scores.sum() / np.sqrt(len(scores))))


def _tf_idf(texts: list[str]) -> csr_array:
    """Rows of length 1. Importing scikit-learn for this would take longer than all the rest."""
    counts = count_words(pa.array(texts))
    columns = counts.matrix.indices
    idf = 1 + np.log((1 + len(texts)) / (1 + np.bincount(columns)))
    weights = counts.with_values((1 + np.log(counts.matrix.data)) * idf[columns])
    return weights.normalized().matrix.astype(float)


def _ranks(values: list[int]) -> np.ndarray:
    """Equal values share their mean rank."""
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2


def _centred(matrix: np.ndarray) -> np.ndarray:
    """A long text resembles all others, which says nothing."""
    return np.asarray(matrix - matrix.mean(axis=0) - matrix.mean(axis=1)[:, None] + matrix.mean())
