"""Cutting a large sparse matrix into parts of whole rows, and joining such parts.

Matrices are written and read part by part, so that no step holds a second copy of one.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

PART_CELLS = 1_000_000


def in_parts(matrix: csr_array) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the rows, columns and values of each part's cells. There is at least one part."""
    matrix.sort_indices()
    firsts = np.searchsorted(matrix.indptr, np.arange(PART_CELLS, matrix.nnz, PART_CELLS))
    for first, end in pairwise([0, *firsts, matrix.shape[0]]):
        starts = matrix.indptr[first : end + 1]
        cells = slice(starts[0], starts[-1])
        rows = np.repeat(np.arange(first, end, dtype=np.int32), np.diff(starts))
        yield rows, matrix.indices[cells], matrix.data[cells]


def from_parts(parts: Iterable[Sequence[np.ndarray]], shape: tuple[int, ...]) -> csr_array:
    """Join what `in_parts` gave. The parts must come in the order of their rows."""
    starts = np.zeros(shape[0] + 1, np.int32)
    data = []
    indices = []
    for rows, columns, values in parts:
        part = csr_array((values, (rows, columns)), shape=shape)
        starts += part.indptr
        data.append(part.data)
        indices.append(part.indices.astype(np.int32))
    values = np.concatenate(data)
    data.clear()
    return csr_array((values, np.concatenate(indices), starts), shape=shape)
