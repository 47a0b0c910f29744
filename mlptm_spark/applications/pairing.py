"""Every block of one side against every block of the other, keeping only each row's best."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import RDD

from mlptm_spark.similarity.ranking import Ranking

Tiles = Callable[[Any, Any], Iterable[np.ndarray]]


class ScoringBlock(NamedTuple):
    ids: pa.Array  # of any type
    content: Any  # what `Tiles` takes


def best_answers(
    left: RDD[tuple[int, ScoringBlock]],
    right: RDD[tuple[int, ScoringBlock]],
    tiles: Tiles,
    top: int,
) -> RDD[tuple[pa.Array, Ranking]]:
    """Each left block's ids and ranking. `tiles` scores the contents of two blocks."""
    parts = left.cartesian(right).map(partial(_rank, tiles, top))
    if right.getNumPartitions() == 1:
        return parts.map(lambda part: part[1][1:])
    return parts.groupByKey(left.getNumPartitions(), int).values().map(partial(_merge, top))


def _rank(
    tiles: Tiles, top: int, pair: tuple[tuple[int, ScoringBlock], ...]
) -> tuple[int, tuple[int, pa.Array, Ranking]]:
    (number, left), (other, right) = pair
    return number, (other, left.ids, Ranking.of(tiles(left.content, right.content), right.ids, top))


def _merge(top: int, parts: Iterable[tuple[int, pa.Array, Ranking]]) -> tuple[pa.Array, Ranking]:
    _, ids, rankings = zip(*sorted(parts, key=lambda part: part[0]), strict=True)
    return ids[0], Ranking.merged(rankings, top)
