"""A partition's tokens in the order of their words, which is how `word_draw` visits them."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.jit.simd import prefetch
from mlptm_spark.sampling.state import TOPIC_TYPE, Layout

LOOKAHEAD = 32  # tokens: `WordOrder.groups` has so many zeros at its end, for prefetching


class WordOrder(NamedTuple):
    """A *visit* is all of one word's tokens, group after group."""

    rows: np.ndarray  # (visits,): each one's word
    vocabularies: np.ndarray  # (visits,)
    starts: np.ndarray  # (visits + 1,): offsets into the tokens
    groups: np.ndarray  # uint32 (tokens + LOOKAHEAD,)
    positions: np.ndarray  # uint16 (tokens,): see `group_counts`


def order_by_word(
    layout: Layout, positions: np.ndarray, row_count: int, rarest_first: bool = False
) -> WordOrder:
    """Visit the words that the layout has, in the order of their rows unless `rarest_first`."""
    frequencies, vocabularies = _describe_rows(layout, row_count)
    rows = np.flatnonzero(frequencies)
    if rarest_first:
        rows = rows[np.argsort(frequencies[rows], kind="stable")]
    order = WordOrder(
        rows,
        vocabularies[rows],
        np.r_[0, np.cumsum(frequencies[rows], dtype=np.int64)],
        np.zeros(len(positions) + LOOKAHEAD, np.uint32),
        np.empty(len(positions), TOPIC_TYPE),
    )
    _scatter(layout, positions, _first_places(order), order.groups, order.positions)
    return order


def copy_back(order: WordOrder, layout: Layout, positions: np.ndarray) -> None:
    """Write the order's positions into `positions`, which is in the layout's order."""
    _gather(layout.token_rows, order.positions, _first_places(order), positions)


def _first_places(order: WordOrder) -> np.ndarray:
    places = np.zeros(order.rows.max(initial=0) + 1, np.uint32)
    places[order.rows] = order.starts[:-1]
    return places


@kernel
def _describe_rows(layout: Layout, row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's number of tokens, and its vocabulary."""
    frequencies = np.zeros(row_count, np.uint32)
    vocabularies = np.zeros(row_count, np.int64)
    for side, vocabulary in enumerate(layout.side_vocabularies):
        for row in layout.token_rows[layout.side_starts[side] : layout.side_starts[side + 1]]:
            if frequencies[row] == 0:
                vocabularies[row] = vocabulary
            frequencies[row] += 1
    return frequencies, vocabularies


@kernel
def _scatter(
    layout: Layout,
    positions: np.ndarray,
    places: np.ndarray,
    groups: np.ndarray,
    ordered: np.ndarray,
) -> None:
    rows = layout.token_rows
    starts = layout.side_starts[layout.group_starts]
    for group in range(len(starts) - 1):
        for token in range(starts[group], starts[group + 1]):
            upcoming = places[rows[uint64(min(token + LOOKAHEAD, len(rows) - 1))]]
            prefetch(groups, upcoming)
            prefetch(ordered, upcoming)
            row = rows[uint64(token)]
            groups[places[row]] = group
            ordered[places[row]] = positions[uint64(token)]
            places[row] += 1


@kernel
def _gather(
    rows: np.ndarray, ordered: np.ndarray, places: np.ndarray, positions: np.ndarray
) -> None:
    for token, row in enumerate(rows):
        positions[token] = ordered[places[row]]
        places[row] += 1
