"""Sparse vectors whose columns have names, so that two blocks of them need no shared numbering."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from mlptm_spark.jit.compiler import kernel

_TILE_CELLS = 1 << 20


@dataclass(frozen=True)
class SparseVectors:
    columns: pa.Array  # distinct names
    matrix: csr_array  # float32

    @classmethod
    def of(cls, height: int, rows: np.ndarray, names: pa.Array, values: np.ndarray) -> Self:
        """From cells. Those of one row and name add up."""
        distinct = names.dictionary_encode()
        cells = (np.asarray(rows, np.int32), np.asarray(distinct.indices))
        shape = (height, len(distinct.dictionary))
        return cls(distinct.dictionary, csr_array((np.float32(values), cells), shape=shape))

    @classmethod
    def beside(cls, parts: Sequence["SparseVectors"]) -> Self:
        """The parts must have no column in common."""
        matrix = hstack([part.matrix for part in parts], format="csr", dtype=np.float32)
        return cls(pa.concat_arrays([part.columns for part in parts]), matrix)

    @classmethod
    def summed(cls, parts: Sequence["SparseVectors"]) -> Self:
        return cls.of(
            len(parts[0]),
            np.concatenate([part.row_of_cell for part in parts]),
            pa.concat_arrays([part.name_of_cell for part in parts]),
            np.concatenate([part.matrix.data for part in parts]),
        )

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def row_of_cell(self) -> np.ndarray:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.matrix.indptr))

    @property
    def name_of_cell(self) -> pa.Array:
        return self.columns.take(self.matrix.indices)

    def take(self, rows: np.ndarray | slice) -> "SparseVectors":
        return SparseVectors(self.columns, self.matrix[rows])

    def holding(self, values: np.ndarray) -> "SparseVectors":
        """The same cells with other values."""
        cells = (np.asarray(values, np.float32), self.matrix.indices, self.matrix.indptr)
        return SparseVectors(self.columns, csr_array(cells, shape=self.matrix.shape))

    def scaled(self, factors: np.ndarray | float) -> "SparseVectors":
        """Each row times its factor."""
        return self.holding(
            self.matrix.data * np.broadcast_to(factors, len(self))[self.row_of_cell]
        )

    def unit(self, weight: float = 1.0) -> "SparseVectors":
        """Each row scaled so that its product with itself is `weight`."""
        squares = np.bincount(self.row_of_cell, self.matrix.data**2, len(self))
        return self.scaled(np.sqrt(weight / np.maximum(squares, 1e-30)))

    def strongest(self, most: int) -> "SparseVectors":
        """Each row's largest cells, with those that tie with them, and no empty column."""
        floors = _floors(self.matrix.data, self.matrix.indptr, most)
        kept = self._where(self.matrix.data >= floors[self.row_of_cell])
        used = np.bincount(kept.indices, minlength=len(self.columns)) > 0
        cells = (kept.data, (np.cumsum(used, dtype=np.int32) - 1)[kept.indices], kept.indptr)
        return SparseVectors(
            self.columns.filter(used), csr_array(cells, shape=(len(self), used.sum()))
        )

    def over(self, columns: pa.Array) -> csr_array:
        """The matrix with the given columns. Cells of any other are left out."""
        found = places(self.columns, columns)
        kept = self._where(found[self.matrix.indices] >= 0)
        cells = (kept.data, found[kept.indices], kept.indptr)
        return csr_array(cells, shape=(len(self), len(columns)))

    def through(self, meanings: "SparseVectors") -> "SparseVectors":
        """Put its row of `meanings` in the place of each column."""
        return SparseVectors(meanings.columns, self.matrix @ meanings.matrix)

    def _where(self, kept: np.ndarray) -> csr_array:
        starts = np.r_[0, np.cumsum(kept)][self.matrix.indptr].astype(np.int32)
        cells = (self.matrix.data[kept], self.matrix.indices[kept], starts)
        return csr_array(cells, shape=self.matrix.shape)


def places(names: pa.Array, among: pa.Array) -> np.ndarray:
    """Where each name first stands among the others, or -1."""
    return np.asarray(pc.index_in(names, among).fill_null(-1))


def bands(height: int, width: int) -> Iterator[slice]:
    """Runs of rows whose scores, against `width` others, make a small tile."""
    step = max(16, _TILE_CELLS // max(1, width))
    return (slice(start, start + step) for start in range(0, height, step))


def products(left: SparseVectors, right: SparseVectors) -> Iterator[tuple[slice, np.ndarray]]:
    """Every left row's product with every right row, a tile at a time."""
    rows = left.over(right.columns)
    postings = right.matrix.T.tocsr()
    return ((band, dense_product(rows[band], postings)) for band in bands(len(left), len(right)))


def dense_product(left: csr_array, right: csr_array) -> np.ndarray:
    tile = np.zeros((left.shape[0], right.shape[1]), np.float32)
    _accumulate(
        tile, (left.data, left.indices, left.indptr), (right.data, right.indices, right.indptr)
    )
    return tile


@kernel
def _accumulate(
    tile: np.ndarray, left: tuple[np.ndarray, ...], right: tuple[np.ndarray, ...]
) -> None:
    (weights, terms, starts) = left
    (values, others, other_starts) = right
    for row in range(len(tile)):
        sums = tile[row]
        for cell in range(starts[row], starts[row + 1]):
            weight = weights[cell]
            term = terms[cell]
            # Unsigned indices spare numba its test for negative ones.
            for at in range(np.uint64(other_starts[term]), np.uint64(other_starts[term + 1])):
                sums[np.uint32(others[at])] += weight * values[at]


def _floors(data: np.ndarray, starts: np.ndarray, most: int) -> np.ndarray:
    floors = np.full(len(starts) - 1, -np.inf, np.float32)
    for row in np.flatnonzero(np.diff(starts) > most):
        floors[row] = np.partition(data[starts[row] : starts[row + 1]], -most)[-most]
    return floors
