"""The top k of each row of scores. Ties go to the earlier column, and -inf is never ranked."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from mlptm_spark.jit.compiler import inlined, kernel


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
    return best_first(
        *_top_k_heaps(np.ascontiguousarray(tile, np.float32), min(top, tile.shape[1]))
    )


@kernel
def best_first(heaps: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort each row's heap, in place."""
    for row in range(len(heaps)):
        heap = heaps[row]
        own = columns[row]
        for last in range(len(heap) - 1, 0, -1):
            worst = (heap[0], own[0])
            replace_worst(heap[:last], own[:last], heap[last], own[last])
            heap[last], own[last] = worst
    return heaps, columns


@kernel
def _top_k_heaps(tile: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    heaps = np.full((len(tile), top), -np.inf, np.float32)
    columns = np.zeros((len(tile), top), np.int32)
    for row in range(len(tile) if top else 0):
        scores = tile[row]
        heap = heaps[row]
        heap_columns = columns[row]
        worst = np.float32(-np.inf)
        for column in range(len(scores)):
            if scores[column] > worst:
                replace_worst(heap, heap_columns, scores[column], np.int32(column))
                worst = heap[0]
    return heaps, columns


@inlined
def replace_worst(
    heap: np.ndarray, columns: np.ndarray, score: np.float32, column: np.int32
) -> None:
    """The heap's root is its worst: the lowest score, or of equals the latest column."""
    parent = np.uint64(0)
    child = np.uint64(1)
    size = np.uint64(len(heap))
    while child < size:
        other = min(child + np.uint64(1), size - np.uint64(1))
        child += np.uint64(_is_worse(heap[other], columns[other], heap[child], columns[child]))
        if not _is_worse(heap[child], columns[child], score, column):
            break
        heap[parent] = heap[child]
        columns[parent] = columns[child]
        parent = child
        child += child + np.uint64(1)
    heap[parent] = score
    columns[parent] = column


@inlined
def _is_worse(
    score: np.float32, column: np.int32, other: np.float32, other_column: np.int32
) -> bool:
    return bool((score < other) | (score == other) & (column > other_column))
