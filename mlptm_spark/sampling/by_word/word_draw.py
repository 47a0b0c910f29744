"""The draws of `shared_mixture`, word by word. `word_weights` defines the terms.

A batch's tokens are drawn from the same counts, each with only itself left out. A batch has at most
a small share of its word's tokens. With one token, as for a rare word, it is exact Gibbs sampling.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import float32, float64, uint64

from mlptm_spark.jit import simd
from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import LANES, last_lane, load, prefix_sum, splat
from mlptm_spark.sampling.by_word.group_counts import GroupCounts, one_token
from mlptm_spark.sampling.by_word.word_order import LOOKAHEAD, WordOrder
from mlptm_spark.sampling.by_word.word_weights import (
    MAX_BATCH,
    Buffers,
    Inputs,
    list_weight,
    open_vocabulary,
    open_word,
    own_weight,
    scale_of,
    signed,
    sum_lists,
    topic_and_count,
)
from mlptm_spark.sampling.draw_buffers import next_uniform
from mlptm_spark.sampling.state import Counts, Priors
from mlptm_spark.sampling.topic_lists import DENSE_ROW, ONE_TOKEN, insert

_BATCH_SHARE = 1 / 8  # of the word's tokens in the corpus
_SEARCH_STEP = 4 * LANES
_NO_CELL = -1

# A token's draw. `threshold` is what remains of its random number beyond its old topic. `own` is
# the weight that the list's sums give to that topic.
_MOVE = np.dtype(
    [(name, np.int64) for name in ("token", "entry", "old", "new", "position")]
    + [("threshold", float32), ("own", float32)]
)


def draw_visits(
    order: WordOrder,
    visits: range,
    groups: GroupCounts,
    counts: Counts,
    priors: Priors,
    seed: int,
    switch: bool = False,
    is_in_groups: bool = True,
    is_in_words: bool = True,
) -> None:
    """Draw the tokens of these visits, updating `order`, `groups` and `counts` in place.

    `counts` must be topic lists. In `groups`, each of these tokens counts 1, and a token of another
    side `1 / priors.own_side_weight`. The last two arguments are those of `Inputs`.
    """
    width = counts.totals.shape[1]
    inputs = Inputs.of(priors, width, switch, is_in_groups, is_in_words)
    scratch = (Buffers.of(width), np.zeros(MAX_BATCH, _MOVE))
    bounds = (visits.start, visits.stop)
    _draw_visits(order, *bounds, groups, counts, inputs, *scratch, _BATCH_SHARE, uint64(seed))


@kernel
def reweigh(order: WordOrder, first: int, end: int, groups: GroupCounts, change: int) -> None:
    """Add 1 or -1 to the groups' counts, for each token of the visits from `first` up to `end`."""
    for token in range(order.starts[first], order.starts[end]):
        ahead = uint64(min(token + LOOKAHEAD, len(order.positions) - 1))
        simd.prefetch(groups.cells, groups.extents[order.groups[ahead], 0] + order.positions[ahead])
        group = order.groups[uint64(token)]
        cell = groups.extents[group, 0] + order.positions[uint64(token)]
        groups.cells[uint64(cell)] += change * one_token(groups, group)


@kernel
def _draw_visits(
    order: WordOrder,
    first: int,
    end: int,
    groups: GroupCounts,
    counts: Counts,
    inputs: Inputs,
    buffers: Buffers,
    moves: np.ndarray,
    batch_share: float,
    random_state: uint64,
) -> None:
    vocabulary = -1
    for visit in range(first, end):
        if order.vocabularies[visit] != vocabulary:
            vocabulary = order.vocabularies[visit]
            open_vocabulary(counts.totals, inputs, vocabulary, buffers)
        smoothing, tokens = open_word(counts, order.rows[visit], inputs, vocabulary, buffers)
        batch = max(1, min(MAX_BATCH, int(tokens * batch_share)))
        word = (counts.totals, inputs, vocabulary, buffers)
        for start in range(order.starts[visit], order.starts[visit + 1], batch):
            stop = min(start + batch, order.starts[visit + 1])
            sum_lists(order, start, stop, groups, buffers)
            random_state, leaving = _find_moves(
                order, start, stop, groups, word, float32(smoothing), moves, random_state
            )
            bits = leaving
            while bits:
                _pick(order, groups, inputs, buffers, moves[trailing_zeros(bits)])
                bits &= bits - uint64(1)
            smoothing += _make_moves(order, groups, word, moves, leaving)
        if inputs.is_in_words:
            _close_word(counts, order.rows[visit], buffers.word)


_Word = tuple[np.ndarray, Inputs, int, Buffers]  # the totals, and the visited word's vocabulary


@inlined
def _find_moves(
    order: WordOrder,
    first: int,
    end: int,
    groups: GroupCounts,
    word: _Word,
    smoothing: float32,
    moves: np.ndarray,
    random_state: uint64,
) -> tuple[uint64, uint64]:
    """Weigh the batch's tokens, without a branch. Returns a bit for each that leaves its topic."""
    totals, inputs, vocabulary, buffers = word
    leaving = uint64(0)
    for token in range(first, end):
        number = buffers.entry_of_token[uint64(token - first)]
        position = signed(order.positions[uint64(token)])
        old, in_group = topic_and_count(groups, buffers.entries[number], position)
        staying = coefficient = float32(0)
        if inputs.is_in_groups:
            staying = own_weight(totals, inputs, vocabulary, buffers, old, in_group)
            coefficient = buffers.coefficients[uint64(old)]
        own = float32(in_group) * coefficient
        others = list_weight(buffers, number) - own
        others += smoothing - inputs.alpha[uint64(old)] * coefficient
        random_state, uniform = next_uniform(random_state)
        move = moves[uint64(token - first)]
        move.threshold = threshold = uniform * (staying + others) - staying
        move.own = own
        move.token = token
        move.entry = number
        move.old = old
        leaving |= uint64(threshold > 0) << uint64(token - first)
    return random_state, leaving


@inlined
def _pick(
    order: WordOrder, groups: GroupCounts, inputs: Inputs, buffers: Buffers, move: np.record
) -> None:
    """Set the move's `new` topic, and its `position` if the list gave it."""
    threshold = move.threshold
    listed = list_weight(buffers, move.entry) - move.own
    if threshold >= listed:
        coefficient = buffers.coefficients[uint64(move.old)]
        buffers.coefficients[uint64(move.old)] = coefficient * (not inputs.is_in_groups)
        move.new = _pick_by_alpha(inputs.alpha, buffers, threshold - listed, move.old)
        buffers.coefficients[uint64(move.old)] = coefficient
        move.position = _NO_CELL
        return
    entry = buffers.entries[uint64(move.entry)]
    lanes = (2 * move.entry + 1) * LANES
    old_position = signed(order.positions[uint64(move.token)])
    before_own = buffers.lane_cdfs[uint64(lanes - 1 + (old_position & (LANES - 1)))]
    before_own += buffers.lane_sums[uint64(entry.offset + old_position)]
    threshold += move.own * float32(threshold > before_own)
    lane = min(LANES - 1, simd.count_below(load(buffers.lane_cdfs, lanes), splat(threshold)))
    threshold -= buffers.lane_cdfs[uint64(lanes - 1 + lane)]
    position = lane
    step = LANES
    while step < entry.length:
        position += LANES * (buffers.lane_sums[uint64(entry.offset + lane + step)] < threshold)
        step += LANES
    move.new, in_group = topic_and_count(groups, entry, position)
    move.position = position
    if not in_group:  # rounding lands on an empty cell about once in ten million draws
        move.new = move.old
        move.position = _NO_CELL


@inlined
def _make_moves(
    order: WordOrder, groups: GroupCounts, word: _Word, moves: np.ndarray, leaving: uint64
) -> float64:
    """Update the counts. Returns the change in the smoothing bucket's sum."""
    totals, inputs, vocabulary, buffers = word
    cells, extents = groups
    change = float64(0)
    unplaced = uint64(0)
    while leaving:
        number = trailing_zeros(leaving)
        leaving &= leaving - uint64(1)
        move = moves[number]
        entry = buffers.entries[uint64(move.entry)]
        old_cell = uint64(entry.start + order.positions[uint64(move.token)])
        cells[old_cell] -= signed(inputs.is_in_groups) << entry.shift
        if move.position == _NO_CELL:
            unplaced |= uint64(1) << number
        else:
            cells[uint64(entry.start + move.position)] += 1 << entry.shift
            order.positions[uint64(move.token)] = move.position
        if inputs.is_in_words:
            left = _count(totals, inputs, buffers, vocabulary, move.old, -1)
            change += left + _count(totals, inputs, buffers, vocabulary, move.new, 1)
    # Only now may a topic take a cell that has emptied.
    while unplaced:
        move = moves[trailing_zeros(unplaced)]
        unplaced &= unplaced - uint64(1)
        entry = buffers.entries[uint64(move.entry)]
        position = move.new
        if entry.shift:
            position = insert(cells, extents, entry.group, move.new) - entry.start
        else:
            cells[uint64(entry.start + position)] += 1
        order.positions[uint64(move.token)] = position
    return change


@inlined
def _count(
    totals: np.ndarray, inputs: Inputs, buffers: Buffers, vocabulary: int, topic: int, change: int
) -> float64:
    """Add `change` to the word's count and the total. Returns the smoothing bucket's change."""
    k = uint64(topic)
    totals[uint64(vocabulary), k] += change
    buffers.word[k] += change
    buffers.scales[k] = scale = scale_of(totals, inputs, vocabulary, topic, 0)
    before = buffers.coefficients[k]
    after = (float32(buffers.word[k]) + inputs.beta[uint64(vocabulary)]) * scale
    buffers.coefficients[k] = after
    return float64(inputs.alpha[k] * after) - float64(inputs.alpha[k] * before)


@inlined
def _close_word(counts: Counts, row: int, word: np.ndarray) -> None:
    """Write the word's counts back."""
    assert counts.extents is not None
    start = counts.extents[row, 0]
    length = counts.extents[row, 1]
    if length == DENSE_ROW:
        for topic in range(len(word)):
            counts.words[uint64(start + topic)] = word[uint64(topic)]
        return
    end = start
    for first in range(0, len(word), 64):
        bits = uint64(0)
        for k in range(first, min(first + 64, len(word)), LANES):
            bits |= simd.nonzero_lanes(load(word, k)) << uint64(k - first)
        while bits:
            topic = first + signed(trailing_zeros(bits))
            bits &= bits - uint64(1)
            counts.words[uint64(end)] = word[uint64(topic)] * ONE_TOKEN + topic
            end += 1
    counts.words[end : start + length] = 0
    counts.extents[row, 1] = max(LANES, -((start - end) // LANES) * LANES)


@inlined
def _pick_by_alpha(alpha: np.ndarray, buffers: Buffers, threshold: float32, otherwise: int) -> int:
    """Draw from the smoothing bucket. Rounding may leave no topic, and gives `otherwise` then."""
    for first in range(0, len(alpha), _SEARCH_STEP):
        end = min(first + _SEARCH_STEP, len(alpha))
        total = splat(float32(0))
        for k in range(first, end, LANES):
            total = total + load(alpha, k) * load(buffers.coefficients, k)
        weight = last_lane(prefix_sum(total))
        if threshold < weight:
            for k in range(first, end, LANES):
                sums = prefix_sum(load(alpha, k) * load(buffers.coefficients, k))
                if threshold < last_lane(sums):
                    topic = k + simd.count_below(sums, splat(threshold))
                    return topic if alpha[uint64(topic)] > 0 else otherwise
                threshold -= last_lane(sums)
            return otherwise
        threshold -= weight
    return otherwise
