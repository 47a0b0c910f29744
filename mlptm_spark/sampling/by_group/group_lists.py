"""Drawing a common word's topic from its group's topics, at a cost that does not follow K.

A common word has a dense row, but its group has few of the topics. Each stream lists those. Every
other topic's coefficient is its *base*: the coefficient of a topic that the group lacks, as it was
when the sweep began. So `sum(coefficient * count)` is a sum over the list, plus a part of the
word's *base weight*, `sum(base * count)`, which each token changes in two terms.

The list already covers its own topics, so a draw from the base weight that gives a listed topic is
made again. Only that draw reads the whole row, and it is about as rare as a new topic in a group.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import float32, uint32, uint64

from mlptm_spark.jit.compiler import inlined
from mlptm_spark.jit.simd import (
    LANES,
    aligned_zeros,
    last_lane,
    load,
    nonzero_lanes,
    prefix_sum,
    splat,
)
from mlptm_spark.sampling.topic_lists import ONE_TOKEN

MIN_WIDTH = 512  # a narrower row is quicker to read whole
_COST_OF_LISTED = 5  # weighing a listed topic takes as long as weighing this many in a row
_SEARCH_STEP = 4 * LANES


class GroupLists(NamedTuple):
    is_on: bool
    topics: np.ndarray  # uint32 (streams * width,): cells with a count of 1, and then zeros
    lengths: np.ndarray  # int64 (streams,)
    is_listed: np.ndarray  # uint8 (streams * width,)
    bases: np.ndarray  # float32 (vocabularies * width,)
    base_offsets: np.ndarray  # int64 (streams,): where the stream's vocabulary starts in `bases`
    base_weights: np.ndarray  # float64 (rows,); 0 until the word is first drawn


def new_group_lists(streams: int, width: int, rows: int, bases: np.ndarray | None) -> GroupLists:
    """`bases` is (vocabularies, topics). Without them, the lists are off."""
    is_on = bases is not None and width >= MIN_WIDTH
    padded_bases = aligned_zeros(0, width)
    if bases is not None and is_on:
        padded_bases = aligned_zeros(len(bases), width)
        padded_bases[:, : bases.shape[1]] = bases
    size = streams * width * is_on
    return GroupLists(
        is_on,
        np.zeros(size, uint32),
        np.zeros(streams, np.int64),
        np.zeros(size, np.uint8),
        padded_bases.ravel(),
        np.zeros(streams, np.int64),
        np.zeros(rows * is_on),
    )


@inlined
def start_list(lists: GroupLists, stream: int, width: int, counts: np.ndarray) -> None:
    """List the topics of the stream's new group. `counts` is one or more rows of topic counts."""
    if not lists.is_on:
        return
    first = uint64(stream * width)
    for position in range(first, first + uint64(lists.lengths[stream])):
        lists.is_listed[first + uint64(lists.topics[position] % ONE_TOKEN)] = 0
        lists.topics[position] = 0
    end = first
    for word in range(0, width, 64):  # topics by the 64, since a loop's end is hard to predict
        bits = uint64(0)
        for row in range(0, len(counts), width):
            for k in range(word, min(word + 64, width), LANES):
                bits |= nonzero_lanes(load(counts, row + k)) << uint64(k - word)
        while bits:
            topic = uint64(word) + trailing_zeros(bits)
            bits &= bits - uint64(1)
            lists.topics[end] = uint64(ONE_TOKEN) + topic
            lists.is_listed[first + topic] = 1
            end += uint64(1)
    lists.lengths[stream] = end - first


@inlined
def list_topic(lists: GroupLists, stream: int, width: int, topic: int) -> None:
    """A topic stays listed when the group loses it, until the stream starts another group."""
    if lists.is_on and not lists.is_listed[uint64(stream * width + topic)]:
        lists.is_listed[uint64(stream * width + topic)] = 1
        lists.topics[uint64(stream * width + lists.lengths[stream])] = ONE_TOKEN + topic
        lists.lengths[stream] += 1


@inlined
def is_worth_using(lists: GroupLists, stream: int, width: int) -> bool:
    return bool(lists.is_on and lists.lengths[stream] * _COST_OF_LISTED <= width)


@inlined
def change_base_weight(lists: GroupLists, stream: int, row: int, topic: int, change: int) -> None:
    """Note that the dense row's count in `topic` has changed by this much."""
    if lists.is_on and lists.base_weights[uint64(row)] != 0:
        base = np.float64(lists.bases[uint64(lists.base_offsets[stream] + topic)])
        lists.base_weights[uint64(row)] += change * base


@inlined
def base_weight(
    lists: GroupLists, stream: int, width: int, row: int, cells: np.ndarray, start: int
) -> float32:
    """That of the dense row at `start` in `cells`."""
    if lists.base_weights[uint64(row)] == 0:
        lists.base_weights[uint64(row)] = _weight_of(lists, stream, cells, start, 0, width)
    return max(float32(0), float32(lists.base_weights[uint64(row)]))


@inlined
def pick_unlisted(
    lists: GroupLists, stream: int, width: int, cells: np.ndarray, start: int, threshold: float32
) -> int:
    """The topic at which the base weight reaches `threshold`, or -1 if the draw is to be redone."""
    for first in range(0, width, _SEARCH_STEP):
        end = min(first + _SEARCH_STEP, width)
        weight = _weight_of(lists, stream, cells, start, first, end)
        if threshold < weight:
            for topic in range(first, end):
                base = lists.bases[uint64(lists.base_offsets[stream] + topic)]
                threshold -= base * float32(cells[uint64(start + topic)])
                if threshold < 0:
                    return -1 if lists.is_listed[uint64(stream * width + topic)] else topic
            return -1
        threshold -= weight
    return -1


@inlined
def _weight_of(
    lists: GroupLists, stream: int, cells: np.ndarray, start: int, first: int, end: int
) -> float32:
    """The base weight of the topics from `first` up to `end`."""
    total = splat(float32(0))
    for k in range(first, end, LANES):
        total = total + load(lists.bases, lists.base_offsets[stream] + k) * load(cells, start + k)
    return float32(last_lane(prefix_sum(total)))
