"""The pairs of two sets of vectors in which either is among the other's nearest."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.jit.simd import prefetch
from mlptm_spark.vectors.candidates import candidates, similar_together
from mlptm_spark.vectors.largest_cells import Arrays
from mlptm_spark.vectors.ranking import top_k
from mlptm_spark.vectors.sparse_vectors import SparseVectors, dot_products, index_in

HUBNESS_NEIGHBOURS = 10
_CELLS_PER_LINE = 16  # of the processor's cache


class Effort(NamedTuple):
    """How much work each vector gets."""

    candidates: int
    postings: int | None  # that it reads to find them; None to score all pairs


def near_pairs(
    left: SparseVectors, right: SparseVectors, effort: Effort, by_csls: bool = False
) -> csr_array:
    """(left, right): the exact dot products of the pairs that either side proposes, if above 0.

    Asking both sides finds many pairs that one would miss. If `by_csls`, left proposes by the dot
    product less half of the other's hubness.
    """
    backward = proposed_pairs(right, left, np.zeros(len(left)), effort)
    if left is right:
        return backward.maximum(backward.T)
    penalties = hubness(highest(backward)) / 2 if by_csls else np.zeros(len(right))
    return proposed_pairs(left, right, penalties, effort).maximum(backward.T)


def highest(pairs: csr_array) -> np.ndarray:
    """(rows, HUBNESS_NEIGHBOURS): each row's highest values, and then zeros."""
    cells = best_cells(pairs.data, pairs.indptr, HUBNESS_NEIGHBOURS)
    return np.asarray(np.r_[pairs.data, np.float32(0)][cells])


def highest_of_columns(pairs: csr_array) -> np.ndarray:
    """`highest` of the transpose."""
    return _highest_of_columns(pairs.data, pairs.indices, pairs.shape[1])


def hubness(similarities: np.ndarray) -> np.ndarray:
    """(rows,): the mean of each row's highest similarities."""
    return np.asarray(top_k(similarities, HUBNESS_NEIGHBOURS)[0].mean(axis=1))


def ranked(pairs: csr_array, scores: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best cells by `scores`, as their values and their columns, both (rows, top).

    A row with too few is padded with the value -inf.
    """
    cells = best_cells(scores, pairs.indptr, top)
    values = np.r_[pairs.data, np.float32(-np.inf)][cells]
    return values, np.r_[pairs.indices, np.int32(0)][cells]


def best_cells(scores: np.ndarray, starts: np.ndarray, top: int) -> np.ndarray:
    """(rows, top): the places of each CSR row's highest scores, best first, and then -1."""
    return _best_cells(np.asarray(scores, np.float32), starts.astype(np.int64), top)


def proposed_pairs(
    queries: SparseVectors, vectors: SparseVectors, penalties: np.ndarray, effort: Effort
) -> csr_array:
    """(queries, vectors): the dot products of each query with its candidates."""
    count = min(effort.candidates, len(vectors))
    if effort.postings is None:
        tiles = (tile for _, tile in dot_products(queries, vectors))
        scores = (np.where(tile > 0, tile - np.float32(penalties), -np.inf) for tile in tiles)
        best, rows = map(np.vstack, zip(*(top_k(each, count) for each in scores), strict=True))
        rows[best == -np.inf] = -1
    else:
        rows = candidates(queries, vectors, penalties, count, effort.postings)
    rows.sort()
    is_found = rows >= 0
    starts = np.r_[0, np.cumsum(is_found.sum(axis=1))].astype(np.int32)
    others = rows[is_found]
    width = len(vectors.columns) + 1  # the last column stands for those that the vectors lack
    columns = index_in(queries.columns, vectors.columns) % width
    asked = (*queries.cells, columns)
    products = _products(asked, similar_together(queries), vectors.cells, width, others, starts)
    pairs = csr_array((np.maximum(products, 0), others, starts), shape=(len(queries), len(vectors)))
    pairs.eliminate_zeros()
    return pairs


@kernel
def _products(
    left: Arrays,
    order: np.ndarray,
    right: Arrays,
    width: int,
    others: np.ndarray,
    firsts: np.ndarray,
) -> np.ndarray:
    """The dot product of each pair. `others` and `firsts` list the pairs, as in CSR."""
    left_weights, left_columns, left_starts, column_map = left
    weights, columns, starts = right
    products = np.empty(len(others), np.float32)
    dense = np.zeros(width, np.float32)
    for row in order:
        for cell in range(left_starts[row], left_starts[row + 1]):
            dense[column_map[left_columns[cell]]] = left_weights[cell]
        for pair in range(firsts[row], firsts[row + 1]):
            prefetch(starts, others[min(pair + 4, len(others) - 1)])
            following = others[min(pair + 2, len(others) - 1)]
            for cell in range(starts[following], starts[following + 1], _CELLS_PER_LINE):
                prefetch(weights, cell)
                prefetch(columns, cell)
            first = starts[others[pair]]
            half = (starts[others[pair] + 1] - first) // 2
            front = back = np.float32(0)  # two sums, so that no addition waits for the one before
            for cell in range(first, first + half):
                near = np.uint64(cell)
                far = np.uint64(cell + half)
                front += weights[near] * dense[np.uint32(columns[near])]
                back += weights[far] * dense[np.uint32(columns[far])]
            for cell in range(first + 2 * half, starts[others[pair] + 1]):
                back += weights[cell] * dense[columns[cell]]
            products[pair] = front + back
        for cell in range(left_starts[row], left_starts[row + 1]):
            dense[column_map[left_columns[cell]]] = 0
    return products


@kernel
def _highest_of_columns(values: np.ndarray, columns: np.ndarray, width: int) -> np.ndarray:
    best = np.zeros((width, HUBNESS_NEIGHBOURS), np.float32)
    for cell, column in enumerate(columns):
        place = HUBNESS_NEIGHBOURS - 1
        if values[cell] > best[column, place]:
            while place and best[column, place - 1] < values[cell]:
                best[column, place] = best[column, place - 1]
                place -= 1
            best[column, place] = values[cell]
    return best


@kernel
def _best_cells(scores: np.ndarray, starts: np.ndarray, top: int) -> np.ndarray:
    """By insertion. Ties go to the earlier cell, and -inf is never ranked."""
    best = np.full((len(starts) - 1, top), -1, np.int32)
    kept = np.empty(top, np.float32)
    for row in range(len(best)):
        kept[:] = -np.inf
        filled = 0
        for cell in range(starts[row], starts[row + 1]):
            if scores[cell] > kept[top - 1]:
                place = min(filled, top - 1)
                while place and kept[place - 1] < scores[cell]:
                    kept[place] = kept[place - 1]
                    best[row, place] = best[row, place - 1]
                    place -= 1
                kept[place] = scores[cell]
                best[row, place] = cell
                filled += 1
    return best
