"""Changes to the counts, packed for the way from a task to the driver."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array


class CountDelta(NamedTuple):
    """The cells that changed, and no other: usually 4 bytes a cell and 6 a word."""

    shape: tuple[int, int]
    words: np.ndarray  # ascending indices
    lengths: np.ndarray  # of each word's run of cells
    topics: np.ndarray
    amounts: np.ndarray

    @classmethod
    def of(cls, matrix: csr_array, words: np.ndarray | None = None, size: int = 0) -> Self:
        """The matrix may have rows for just these `words`, of `size` in all."""
        lengths = np.diff(matrix.indptr)
        changed = np.flatnonzero(lengths)
        fits_16_bits = max(matrix.data.max(initial=0), -matrix.data.min(initial=0)) < 1 << 15
        return cls(
            (size or matrix.shape[0], matrix.shape[1]),
            (changed if words is None else words[changed]).astype(np.uint32),
            lengths[changed].astype(np.uint16),
            matrix.indices.astype(np.uint16),
            matrix.data.astype(np.int16 if fits_16_bits else np.int32),
        )

    def matrix(self) -> csr_array:
        starts = np.zeros(self.shape[0] + 1, np.int32)
        starts[self.words + 1] = self.lengths
        cells = (self.amounts.astype(np.int32), self.topics.astype(np.int32))
        return csr_array((*cells, np.cumsum(starts, dtype=np.int32)), shape=self.shape)
