"""The change that a round made to the counts, packed small for a task to send to the driver."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array


class CountDelta(NamedTuple):
    """Only the cells that changed, word by word. It usually takes 4 bytes a cell and 6 a word."""

    shape: tuple[int, int]  # (word indices, topics)
    words: np.ndarray  # uint32: the indices of the words that changed, ascending
    lengths: np.ndarray  # uint16: how many cells each of those words has
    topics: np.ndarray  # uint16 (cells,)
    amounts: np.ndarray  # int16 or int32 (cells,)

    @classmethod
    def of(cls, matrix: csr_array, words: np.ndarray | None = None, size: int = 0) -> Self:
        """Pack a matrix. If it covers only some of `size` words, `words` gives their indices."""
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
        """Unpack, as int32 (word indices, topics)."""
        starts = np.zeros(self.shape[0] + 1, np.int32)
        starts[self.words + 1] = self.lengths
        cells = (self.amounts.astype(np.int32), self.topics.astype(np.int32))
        return csr_array((*cells, np.cumsum(starts, dtype=np.int32)), shape=self.shape)
