"""Each group's tokens by topic, as `topic_lists` with a row for each group.

A cell keeps its place while it has tokens. So `word_draw` knows a token's topic by its *position*:
that of its cell in the group's list. In a dense row, the position is the topic.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.sampling.state import TOPIC_TYPE, Layout
from mlptm_spark.sampling.topic_lists import DENSE_ROW, ONE_TOKEN, build_lists


class GroupCounts(NamedTuple):
    cells: np.ndarray
    extents: np.ndarray


def new_group_counts(layout: Layout, by_group: csr_array, weight: int = 1) -> GroupCounts:
    """From `count_by_group`'s matrix. Each token counts `weight` times."""
    tokens = np.diff(layout.side_starts[layout.group_starts])
    room = tokens - np.diff(by_group.indptr)
    groups = np.arange(layout.groups)
    return GroupCounts(*build_lists(by_group * weight, groups, room, weight * tokens))


@kernel
def positions_of(layout: Layout, groups: GroupCounts, topics: np.ndarray) -> np.ndarray:
    """Each token's position, as uint16 (tokens,)."""
    positions = topics.copy()
    of_topic = np.zeros(ONE_TOKEN, TOPIC_TYPE)
    starts = layout.side_starts[layout.group_starts]
    for group in range(len(starts) - 1):
        first, length = groups.extents[group]
        if length == DENSE_ROW:
            continue
        for position, cell in enumerate(groups.cells[first : first + length]):
            if cell >= ONE_TOKEN:
                of_topic[cell % ONE_TOKEN] = position
        for token in range(uint64(starts[group]), uint64(starts[group + 1])):
            positions[token] = of_topic[topics[token]]
    return positions


@kernel
def turn_into_topics(layout: Layout, groups: GroupCounts, positions: np.ndarray) -> None:
    """Undo `positions_of`, in place."""
    starts = layout.side_starts[layout.group_starts]
    for group in range(len(starts) - 1):
        first, length = groups.extents[group]
        if length != DENSE_ROW:
            for token in range(uint64(starts[group]), uint64(starts[group + 1])):
                positions[token] = groups.cells[uint64(first + positions[token])] % ONE_TOKEN


@inlined
def one_token(groups: GroupCounts, group: int) -> int:
    """What a token adds to a cell of this group."""
    return 1 if groups.extents[uint64(group), 1] == DENSE_ROW else ONE_TOKEN
