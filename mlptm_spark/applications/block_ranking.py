"""Ranking at scale: score every left block against every right block, and keep each row's top k."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import RDD

from mlptm_spark.applications.collection import Collection
from mlptm_spark.similarity.ranking import Ranking

# Scores the contents of a left and a right block, and yields tiles of (left rows, right rows).
Scorer = Callable[[Any, Any], Iterable[np.ndarray]]


class ScoringBlock(NamedTuple):
    """A block of documents, queries or words, in the form in which it is scored."""

    row_keys: pa.Array  # (rows,): what a ranking reports for each row, of any Arrow type
    content: Any  # vectors, mixtures or queries: whatever the `Scorer` function takes


ScoringBlocks = RDD[tuple[int, ScoringBlock]]  # keyed by block number, one block a partition


def joined_blocks(
    collections: Sequence[Collection], convert: Callable[[str, pa.RecordBatch], ScoringBlock]
) -> ScoringBlocks:
    """The blocks of all languages, numbered through. `convert` takes a language and a block."""
    parts = []
    first = 0
    for each in collections:
        parts.append(each.blocks.map(partial(_converted, convert, each.lang, first)))
        first += each.blocks.getNumPartitions()
    return parts[0].context.union(parts) if len(parts) > 1 else parts[0]


def rank_blocks(
    left: ScoringBlocks, right: ScoringBlocks, tiles: Scorer, top: int
) -> RDD[tuple[pa.Array, Ranking]]:
    """For each left block, its ids and its rows' `top` best matches among all right blocks.

    One task scores one pair of blocks, so a task's memory does not grow with the collections.
    """
    parts = left.cartesian(right).map(partial(_rank, tiles, top))
    if right.getNumPartitions() == 1:  # nothing to merge, so no shuffle
        return parts.map(lambda part: part[1][1:])
    return parts.groupByKey(left.getNumPartitions(), int).values().map(partial(_merge, top))


def collect_pairs(rankings: RDD[tuple[pa.Array, Ranking]]) -> tuple[np.ndarray, ...]:
    """Bring rankings of int32 ids to the driver: left ids, right ids and scores, each (pairs,)."""
    parts = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))]
    for left_ids, ranking in rankings.collect():
        rows, right_ids, _, scores = ranking.flattened()
        parts.append((np.asarray(left_ids)[rows], np.asarray(right_ids), scores))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _converted(
    convert: Callable[[str, pa.RecordBatch], ScoringBlock],
    lang: str,
    first: int,
    numbered: tuple[int, pa.RecordBatch],
) -> tuple[int, ScoringBlock]:
    return first + numbered[0], convert(lang, numbered[1])


def _rank(
    tiles: Scorer, top: int, pair: tuple[tuple[int, ScoringBlock], ...]
) -> tuple[int, tuple[int, pa.Array, Ranking]]:
    (left_number, left), (right_number, right) = pair
    ranking = Ranking.of(tiles(left.content, right.content), right.row_keys, top)
    return left_number, (right_number, left.row_keys, ranking)


def _merge(top: int, parts: Iterable[tuple[int, pa.Array, Ranking]]) -> tuple[pa.Array, Ranking]:
    """Join one left block's rankings. They are sorted first, so ties fall alike in every run."""
    _, ids, rankings = zip(*sorted(parts, key=lambda part: part[0]), strict=True)
    return ids[0], Ranking.merged(rankings, top)
