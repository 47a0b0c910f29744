"""The best few of each row of scores. Ties go to the earlier column; -inf is no answer."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from mlptm_spark.jit.compiler import kernel


class Ranking(NamedTuple):
    scores: np.ndarray  # float32 (rows, top), best first
    answers: pa.Array  # their ids, row after row

    @classmethod
    def of(cls, tiles: Iterable[np.ndarray], ids: pa.Array, top: int) -> Self:
        """From tiles that have a column for each id."""
        scores, columns = zip(*(best(tile, top) for tile in tiles), strict=True)
        return cls(np.concatenate(scores), ids.take(np.concatenate(columns).ravel()))

    @classmethod
    def merged(cls, parts: Sequence[Self], top: int) -> Self:
        """From rankings of the same rows among different answers."""
        scores, columns = best(np.hstack([part.scores for part in parts]), top)
        starts = np.cumsum([0, *(part.scores.size for part in parts)])
        cells = [
            start + np.arange(part.scores.size).reshape(part.scores.shape)
            for start, part in zip(starts, parts, strict=False)
        ]
        chosen = np.take_along_axis(np.hstack(cells), columns, axis=1)
        return cls(scores, pa.concat_arrays([part.answers for part in parts]).take(chosen.ravel()))

    def cells(self) -> tuple[np.ndarray, pa.Array, np.ndarray, np.ndarray]:
        """Each answer's row, id, rank and score."""
        found = self.scores > -np.inf
        rows, ranks = np.nonzero(found)
        return (
            rows,
            self.answers.filter(found.ravel()),
            ranks.astype(np.int32) + 1,
            self.scores[found],
        )


def best(tile: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's highest scores, and their columns."""
    scores, columns = _candidates(np.ascontiguousarray(tile, np.float32), min(top, tile.shape[1]))
    order = np.lexsort((columns, -scores))
    return np.take_along_axis(scores, order, 1), np.take_along_axis(columns, order, 1)


@kernel
def _candidates(tile: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best as a heap, with the worst of them at its root."""
    heaps = np.full((len(tile), top), -np.inf, np.float32)
    columns = np.zeros((len(tile), top), np.int32)
    for row in range(len(tile)):
        scores = tile[row]
        heap = heaps[row]
        held = columns[row]
        worst = np.float32(-np.inf)
        for column in range(len(scores)):
            score = scores[column]
            if score > worst:
                at = 0
                child = 1
                while child < top:
                    if child + 1 < top and (heap[child + 1], held[child]) < (
                        heap[child],
                        held[child + 1],
                    ):
                        child += 1
                    if heap[child] >= score:
                        break
                    heap[at] = heap[child]
                    held[at] = held[child]
                    at = child
                    child = 2 * child + 1
                heap[at] = score
                held[at] = column
                worst = heap[0]
    return heaps, columns
