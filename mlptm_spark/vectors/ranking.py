"""The top k of each row of scores. Ties go to the earlier column, and -inf is never ranked."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from mlptm_spark.jit.compiler import kernel


class Ranking(NamedTuple):
    """The best candidates for each row of a block. A row with too few is padded with -inf."""

    scores: np.ndarray  # float32 (rows, top), best first
    ids: pa.Array  # (rows * top,): the candidates that have those scores, row after row

    @classmethod
    def of(cls, tiles: Iterable[np.ndarray], ids: pa.Array, top: int) -> Self:
        """From the tiles of a block's rows, in order. `ids` names the tiles' columns."""
        scores, columns = zip(*(top_k(tile, top) for tile in tiles), strict=True)
        return cls(np.concatenate(scores), ids.take(np.concatenate(columns).ravel()))

    @classmethod
    def merged(cls, parts: Sequence[Self], top: int) -> Self:
        """Join rankings of the same rows against different blocks of candidates."""
        scores, columns = top_k(np.hstack([part.scores for part in parts]), top)
        starts = np.cumsum([0, *(part.scores.size for part in parts)])
        cells = [
            start + np.arange(part.scores.size).reshape(part.scores.shape)
            for start, part in zip(starts, parts, strict=False)
        ]
        chosen = np.take_along_axis(np.hstack(cells), columns, axis=1)
        return cls(scores, pa.concat_arrays([part.ids for part in parts]).take(chosen.ravel()))

    def flattened(self) -> tuple[np.ndarray, pa.Array, np.ndarray, np.ndarray]:
        """Four arrays with an item for each result: its row, id, rank from 1, and score."""
        found = self.scores > -np.inf
        rows, ranks = np.nonzero(found)
        return rows, self.ids.filter(found.ravel()), ranks.astype(np.int32) + 1, self.scores[found]


def top_k(tile: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's highest scores and their columns, best first. Both are (rows, top) at most."""
    scores, columns = _top_k_heaps(np.ascontiguousarray(tile, np.float32), min(top, tile.shape[1]))
    order = np.lexsort((columns, -scores))
    return np.take_along_axis(scores, order, 1), np.take_along_axis(columns, order, 1)


@kernel
def _top_k_heaps(tile: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """As `top_k`, but each row is left as a min-heap, whose root is the score to beat."""
    heaps = np.full((len(tile), top), -np.inf, np.float32)
    columns = np.zeros((len(tile), top), np.int32)
    for row in range(len(tile)):
        scores = tile[row]
        heap = heaps[row]
        heap_columns = columns[row]
        worst = np.float32(-np.inf)
        for column in range(len(scores)):
            score = scores[column]
            if score > worst:
                parent = 0
                child = 1
                while child < top:
                    # Follow the worse child: the lower score, or of equals the later column.
                    if child + 1 < top and (heap[child + 1], heap_columns[child]) < (
                        heap[child],
                        heap_columns[child + 1],
                    ):
                        child += 1
                    if heap[child] >= score:
                        break
                    heap[parent] = heap[child]
                    heap_columns[parent] = heap_columns[child]
                    parent = child
                    child = 2 * child + 1
                heap[parent] = score
                heap_columns[parent] = column
                worst = heap[0]
    return heaps, columns
