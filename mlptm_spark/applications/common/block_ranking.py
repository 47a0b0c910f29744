"""Ranking at scale: score every left block against every right block, and keep each row's top k."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mlptm_spark.applications.common.collection import Collection
from mlptm_spark.engine.runner import Dataset, Value, union
from mlptm_spark.vectors.ranking import Ranking

# Scores the contents of a left and a right block, and yields tiles of (left rows, right rows).
Scorer = Callable[[Any, Any], Iterable[np.ndarray]]


class ScoringBlock(NamedTuple):
    """A block of documents, queries or words, in the form in which it is scored."""

    row_keys: pa.Array  # (rows,): what a ranking reports for each row, of any Arrow type
    content: Any  # vectors, mixtures or queries: whatever the `Scorer` function takes


ScoringBlocks = Dataset[tuple[int, ScoringBlock]]  # keyed by block number, at most one in a place
# The numbers of a left and a right block, the left one's ids, and what they found in the right one.
RankedPart = tuple[int, tuple[int, tuple[pa.Array, Ranking]]]


def joined_blocks(
    collections: Sequence[Collection], convert: Callable[[str, pa.RecordBatch], ScoringBlock]
) -> ScoringBlocks:
    """The blocks of all languages, numbered through. `convert` takes a language and a block."""
    parts = []
    first = 0
    for each in collections:
        parts.append(each.blocks.map(partial(_converted, convert, each.lang, first)))
        first += each.blocks.places
    return union(parts).keep()


def rank_blocks(
    left: ScoringBlocks, right: ScoringBlocks, tiles: Scorer, top: int
) -> Dataset[tuple[pa.Array, Ranking]]:
    """For each left block, its ids and its rows' `top` best matches among all right blocks.

    One task scores one pair of blocks, so a task's memory does not grow with the collections.
    """
    return merged_rankings(left.pairs(right).map(partial(_rank, tiles, top)), left.places, top)


def merged_rankings(
    parts: Dataset[RankedPart], places: int, top: int
) -> Dataset[tuple[pa.Array, Ranking]]:
    return gathered(parts, places).map(partial(_merge, top))


def gathered(
    pieces: Dataset[tuple[int, tuple[int, Value]]], places: int, scope: ExitStack | None = None
) -> Dataset[tuple[int, list[Value]]]:
    """From pieces as (place, (order, value)), each place that gets any, and its values in order."""

    def in_order(got: tuple[int, list[tuple[int, Value]]]) -> Iterator[tuple[int, list[Value]]]:
        if ordered := sorted(got[1], key=itemgetter(0)):
            yield got[0], [value for _, value in ordered]

    return pieces.send(lambda piece: [piece], places, scope).flat_map(in_order)


def collect_pairs(rankings: Dataset[tuple[pa.Array, Ranking]]) -> tuple[np.ndarray, ...]:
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


def _rank(tiles: Scorer, top: int, pair: tuple[tuple[int, ScoringBlock], ...]) -> RankedPart:
    (left_number, left), (right_number, right) = pair
    ranking = Ranking.of(tiles(left.content, right.content), right.row_keys, top)
    return left_number, (right_number, (left.row_keys, ranking))


def _merge(
    top: int, placed: tuple[int, list[tuple[pa.Array, Ranking]]]
) -> tuple[pa.Array, Ranking]:
    """Join one left block's rankings."""
    ids, rankings = zip(*placed[1], strict=True)
    return ids[0], Ranking.merged(rankings, top)
