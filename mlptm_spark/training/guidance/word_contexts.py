"""Finding words of two languages that stand among the same words, from a dictionary and plain text.

Each language gets word vectors from its own text. The dictionary's pairs give the rotation that
lays one language's vectors over the other's. Words that are then each other's nearest join the
pairs, and the rotation is found again. This is the self-learning of Artetxe, Labaka and Agirre.
"""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, diags_array
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

MOST_WORDS = 20_000  # of a language, the commonest, get a vector
_CONTEXT_WORDS = 2000
_CANDIDATES = 5000  # only these commonest words, whose topics are known well, can be neighbours
_WINDOW = 200  # tokens that count as one context
_DIMENSIONS = 100
_PRIOR_COUNT = 0.5  # added to two words' observed and expected contexts
_REFINEMENTS = 3
_CSLS_NEIGHBOURS = 4
_CSLS_STRIDE = 3  # hubness is measured against every third word
_TILE_ROWS = 2000


def context_vectors(documents: pa.ListArray, word_count: int) -> np.ndarray:
    """Unit vectors (words, dimensions) of the first word ids: an SVD of their mutual information.

    A word that the documents lack gets zeros.
    """
    size = min(word_count, MOST_WORDS)
    words = np.asarray(documents.flatten())
    rows = np.asarray(documents.value_parent_indices())
    places = np.arange(len(words)) - np.searchsorted(rows, np.arange(len(documents)))[rows]
    windows = np.cumsum(places % _WINDOW == 0)
    cells = (windows[words < size], words[words < size])
    shape = (windows.max(initial=0) + 1, size)
    contains = csr_array((np.ones(len(cells[0]), np.float32), cells), shape=shape).sign()
    scales = diags_array(np.maximum(contains.sum(axis=1), 1) ** -0.5)
    together = (contains.T @ (scales @ contains[:, :_CONTEXT_WORDS])).toarray()
    np.fill_diagonal(together, 0)
    totals = together.sum(axis=1)
    expected = np.outer(totals, together.sum(axis=0) / max(totals.sum(), 1))
    together += _PRIOR_COUNT
    together /= expected + _PRIOR_COUNT
    information = np.log(together, out=together)
    dimensions = min(_DIMENSIONS, *information.shape)
    left, values, _ = randomized_svd(information, dimensions, n_iter=3, random_state=0)
    vectors = normalize(left * np.sqrt(values))
    return np.asarray(normalize(vectors - vectors.mean(axis=0)) * (totals > 0)[:, None])


def nearest_words(
    first: np.ndarray, second: np.ndarray, links: csr_array, top: int
) -> tuple[csr_array, csr_array]:
    """Each word's `top` neighbours in the other language, as ones, in both directions.

    `first` and `second` are `context_vectors`, and `links` has the dictionary between their words.
    """
    by_first, by_second = (diags_array(np.maximum(links.sum(axis=x), 1) ** -0.5) for x in (1, 0))
    given = first.T @ (by_first @ links @ by_second @ second).astype(np.float32)
    sides = _rotated(first, second, given)
    for _ in range(_REFINEMENTS):
        left, right = (side[:_CANDIDATES] for side in sides)
        forward = _nearest(left, right, 1)[:, 0]
        backward = _nearest(right, left, 1)[:, 0]
        mutual = np.flatnonzero(backward[forward] == np.arange(len(forward)))
        sides = _rotated(first, second, given + first[mutual].T @ second[forward[mutual]])
    left, right = sides
    return _neighbour_matrix(left, right, top), _neighbour_matrix(right, left, top)


def _rotated(first: np.ndarray, second: np.ndarray, covariance: np.ndarray) -> list[np.ndarray]:
    """Both in one space, whose directions weigh as much as the pairs agree on them."""
    left, agreement, right = np.linalg.svd(covariance, full_matrices=False)
    return [normalize(first @ (left * agreement)), normalize(second @ (right.T * agreement))]


def _nearest(words: np.ndarray, candidates: np.ndarray, top: int) -> np.ndarray:
    """(words, up to `top`): the rows of the best candidates by CSLS, in any order."""
    cosines = candidates @ words[:_CANDIDATES:_CSLS_STRIDE].T
    closest = min(_CSLS_NEIGHBOURS, cosines.shape[1])
    hubness = np.partition(cosines, -closest, axis=1)[:, -closest:].mean(axis=1)
    penalties = np.where(candidates.any(axis=1), hubness / 2, np.inf).astype(np.float32)
    top = min(top, len(candidates))
    found = []
    for start in range(0, len(words), _TILE_ROWS):
        costs = penalties - words[start : start + _TILE_ROWS] @ candidates.T
        best = costs.argmin(axis=1)[:, None] if top == 1 else costs.argpartition(top - 1)[:, :top]
        found.append(best.copy())
    return np.concatenate(found)


def _neighbour_matrix(words: np.ndarray, others: np.ndarray, top: int) -> csr_array:
    columns = _nearest(words, others[:_CANDIDATES], top)
    rows, ranks = np.nonzero(
        words.any(axis=1, keepdims=True) & np.take(others.any(axis=1), columns)
    )
    cells = (rows, columns[rows, ranks])
    return csr_array((np.ones(len(rows)), cells), shape=(len(words), len(others)))
