"""Sparse counts in about two bytes a cell, which is how they travel between executors.

A cell is the gap from the row's previous topic, and its count. Each takes one byte. A value that
does not fit has the byte 255, and is stored in an array of wider numbers.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy import uint64
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.sampling.state import CsrArrays

_WIDE = 255


class PackedCounts(NamedTuple):
    topic_count: int
    lengths: np.ndarray  # uint16 (rows,)
    gaps: np.ndarray  # uint8 (cells,)
    counts: np.ndarray  # uint8 (cells,)
    wide_gaps: np.ndarray  # uint16, with one spare element at the end
    wide_counts: np.ndarray  # int64

    @classmethod
    def of(cls, matrix: csr_array) -> Self:
        """Pack a matrix of positive integers."""
        matrix.sort_indices()
        indices = matrix.indices.astype(np.int32, copy=False)
        starts = matrix.indptr.astype(np.int32, copy=False)
        lengths = np.diff(starts).astype(np.uint16)
        return cls(matrix.shape[1], lengths, *_pack((matrix.data, indices, starts)))

    def matrix(self, dtype: DTypeLike = np.int32) -> csr_array:
        return stacked([self], dtype)


def stacked(parts: list[PackedCounts], dtype: DTypeLike = np.int32) -> csr_array:
    """Unpack matrices into one, each below the one before."""
    starts = np.cumsum(np.concatenate([[0], *(part.lengths for part in parts)]), dtype=np.int32)
    data = np.empty(starts[-1], dtype)
    indices = np.empty(starts[-1], np.int32)
    first = 0
    for part in parts:
        cells = slice(first, first + len(part.gaps))
        _unpack(*part[1:], data[cells], indices[cells])
        first = cells.stop
    matrix = csr_array((data, indices, starts), shape=(len(starts) - 1, parts[0].topic_count))
    matrix.has_canonical_format = True
    return matrix


def summed(parts: Sequence[PackedCounts], dtype: DTypeLike = np.int32) -> csr_array:
    """By halves, so that no cell is copied more than a few times."""
    if len(parts) == 1:
        return parts[0].matrix(dtype)
    return summed(parts[: len(parts) // 2], dtype) + summed(parts[len(parts) // 2 :], dtype)


@kernel
def _pack(matrix: CsrArrays) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    data, indices, starts = matrix
    cells = starts[-1]
    gaps = np.empty(cells, np.uint8)
    counts = np.empty(cells, np.uint8)
    wide_gaps = np.empty(cells + 1, np.uint16)
    wide_counts = np.empty(cells, np.int64)
    wide_gap = 0
    wide_count = 0
    for row in range(len(starts) - 1):
        previous = 0
        for cell in range(uint64(starts[row]), uint64(starts[row + 1])):
            gap = indices[cell] - previous
            previous = indices[cell]
            gaps[cell] = min(gap, _WIDE)
            wide_gaps[uint64(wide_gap)] = gap  # no branch: wide gaps are common and irregular
            wide_gap += gap >= _WIDE
            counts[cell] = min(data[cell], _WIDE)
            if data[cell] >= _WIDE:
                wide_counts[wide_count] = data[cell]
                wide_count += 1
    wide_gaps[wide_gap] = 0
    return gaps, counts, wide_gaps[: wide_gap + 1].copy(), wide_counts[:wide_count].copy()


@kernel
def _unpack(
    lengths: np.ndarray,
    gaps: np.ndarray,
    counts: np.ndarray,
    wide_gaps: np.ndarray,
    wide_counts: np.ndarray,
    data: np.ndarray,
    indices: np.ndarray,
) -> None:
    first = 0
    wide_gap = np.int64(0)
    wide_count = 0
    for length in lengths:
        topic = np.int64(0)
        for cell in range(uint64(first), uint64(first + length)):
            is_wide = np.int64(gaps[cell] == _WIDE)
            topic += np.int64(gaps[cell]) + is_wide * (
                np.int64(wide_gaps[uint64(wide_gap)]) - _WIDE
            )
            wide_gap += is_wide
            indices[cell] = topic
            data[cell] = counts[cell]
            if counts[cell] == _WIDE:
                data[cell] = wide_counts[wide_count]
                wide_count += 1
        first += length
