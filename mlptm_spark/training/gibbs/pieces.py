"""The counts are cut into *pieces*, which are ranges of words, and a shard holds several pieces.

The pieces follow from the corpus and the number of topics alone. Whatever is rounded, pruned or
hashed is done piece by piece, so the model does not depend on the number of shards.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.engine.runner import Dataset

_MIN_PIECE_CELLS = 250_000
_MAX_PIECES = 256  # apart from the cuts between languages

Cells = tuple[np.ndarray, np.ndarray, np.ndarray]  # word indices, topics and counts
ByPiece = dict[int, csr_array]  # a shard's matrices (the piece's words, topics)


class Pieces(NamedTuple):
    starts: np.ndarray  # (pieces + 1,): each piece's first word index
    shards: int

    @classmethod
    def of(
        cls, frequencies: np.ndarray, language_starts: np.ndarray, topic_count: int, shards: int
    ) -> Self:
        """Pieces that can hold about equally many cells. None spans two languages."""
        cells = np.cumsum(np.minimum(frequencies, topic_count))
        size = max(_MIN_PIECE_CELLS, cells[-1] // _MAX_PIECES)
        starts = np.union1d(
            np.searchsorted(cells, np.arange(size, cells[-1], size)), language_starts
        )
        return cls(starts, min(shards, len(starts) - 1))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def of_shard(self, shard: int) -> range:
        return range(shard * self.size // self.shards, (shard + 1) * self.size // self.shards)

    def words(self, piece: int) -> slice:
        return slice(int(self.starts[piece]), int(self.starts[piece + 1]))

    def words_of_shard(self, shard: int) -> slice:
        pieces = self.of_shard(shard)
        return slice(int(self.starts[pieces.start]), int(self.starts[pieces.stop]))

    def language(self, piece: int, language_starts: np.ndarray) -> int:
        return int(np.searchsorted(language_starts, self.starts[piece], side="right")) - 1


def read_by_piece(
    tables: Dataset[pa.Table],
    cells_of: Callable[[pa.Table], Cells],
    pieces: Pieces,
    topic_count: int,
    scope: ExitStack,
) -> Dataset[ByPiece]:
    """Send a table's cells to their shards."""
    received = tables.map(cells_of).send(partial(_by_shard, pieces), pieces.shards, scope)
    return received.map(partial(_matrices, pieces, topic_count))


def renumbered(counts: csr_array, numbers: np.ndarray | None, topic_count: int) -> csr_array:
    """Move topic k to column `numbers[k]`, of `topic_count`.

    Topics that meet are added up, and those with a negative number are dropped. Without `numbers`,
    every topic stays, and the new columns are empty.
    """
    if numbers is None:
        cells = (counts.data, counts.indices, counts.indptr)
        return csr_array(cells, shape=(counts.shape[0], topic_count))
    old = np.flatnonzero(numbers >= 0).astype(np.int32)
    moves = (np.ones(len(old), counts.dtype), (old, numbers[old].astype(np.int32)))
    return (counts @ csr_array(moves, shape=(counts.shape[1], topic_count))).sorted_indices()


def _by_shard(pieces: Pieces, cells: Cells) -> Iterator[tuple[int, Cells]]:
    words, topics, counts = cells
    for shard in range(pieces.shards):
        span = pieces.words_of_shard(shard)
        own = (words >= span.start) & (words < span.stop)
        if own.any():
            yield shard, (words[own].astype(np.int32), topics[own].astype(np.int32), counts[own])


def _matrices(pieces: Pieces, topic_count: int, received: tuple[int, list[Cells]]) -> ByPiece:
    shard, messages = received
    shape = (int(pieces.starts[-1]), topic_count)
    matrix = csr_array(shape, dtype=np.int64)
    if messages:
        words, topics, counts = map(np.concatenate, zip(*messages, strict=True))
        matrix = csr_array((counts, (words, topics)), shape=shape)
    return {piece: matrix[pieces.words(piece)] for piece in pieces.of_shard(shard)}
