"""The draws of `shared_mixture`, word by word, for counts that are far larger than the cache.

Group by group, every token waits for its word's counts. Word by word, those are read once for all
of the word's tokens, and a token needs only its group's short list of topics. As in F+LDA (Yu et
al. 2015), topic k's weight is split into two buckets:

- `coefficient[k] * in_group[k]`, which is summed over the group's list for each draw.
- `coefficient[k] * alpha[k]`, the smoothing bucket, whose sum is kept up to date.

The token's own topic is weighed apart from the buckets. Most tokens keep it, and change no count.

Here the *coefficient* is `(words[w, k] + beta) * scale[k]`, and the *scale* is
`1 / (totals[l, k] + V * beta)`, times SwitchLDA's factor. The draws are exact Gibbs sampling.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import float32, float64, uint64

from mlptm_spark.jit import simd
from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import LANES, aligned_zeros, last_lane, load, prefix_sum, splat, store
from mlptm_spark.sampling.by_word.group_counts import GroupCounts, one_token
from mlptm_spark.sampling.by_word.word_order import LOOKAHEAD, WordOrder
from mlptm_spark.sampling.draw_buffers import next_uniform
from mlptm_spark.sampling.state import Counts, Priors
from mlptm_spark.sampling.topic_lists import DENSE_ROW, ONE_TOKEN, insert

_SEARCH_STEP = 4 * LANES
_signed: Any = np.int64  # numba's own `int` leaves a number unsigned


class _Inputs(NamedTuple):
    alpha: np.ndarray  # float32 (width,), in the units of the groups' counts
    beta: np.ndarray  # float32 (vocabularies,)
    beta_sum: np.ndarray  # float32 (vocabularies,): V * beta
    eta: float32
    is_switchlda: bool
    is_in_groups: bool  # whether the groups' counts have the tokens yet
    is_in_words: bool  # whether `Counts` has the tokens; if not, it stays as it is


class _Buffers(NamedTuple):
    """All but `lane_cdf` are (width,)."""

    word: np.ndarray  # int32: the visited word's counts
    scales: np.ndarray
    coefficients: np.ndarray
    lane_sums: np.ndarray  # cumulative weights within each lane
    lane_cdf: np.ndarray  # 16 zeros, then the lanes' cumulative totals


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
    side `1 / priors.own_side_weight`. The last two arguments are those of `_Inputs`.
    """
    width = counts.totals.shape[1]
    alpha = aligned_zeros(1, width).ravel()
    alpha[: len(priors.alpha)] = priors.alpha / priors.own_side_weight
    inputs = _Inputs(
        alpha,
        priors.beta.astype(float32),
        (priors.beta * priors.vocabulary_sizes).astype(float32),
        float32(priors.eta),
        switch,
        is_in_groups,
        is_in_words,
    )
    buffers = _Buffers(
        aligned_zeros(1, width, np.int32).ravel(),
        aligned_zeros(1, width).ravel(),
        aligned_zeros(1, width).ravel(),
        aligned_zeros(1, width).ravel(),
        aligned_zeros(2, LANES).ravel(),
    )
    _draw_visits(order, visits.start, visits.stop, groups, counts, inputs, buffers, uint64(seed))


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
    inputs: _Inputs,
    buffers: _Buffers,
    random_state: uint64,
) -> None:
    vocabulary = -1
    for visit in range(first, end):
        if order.vocabularies[visit] != vocabulary:
            vocabulary = order.vocabularies[visit]
            for topic in range(len(buffers.scales)):
                buffers.scales[topic] = _scale(counts.totals, inputs, vocabulary, topic, 0)
        smoothing = _open_word(counts, order.rows[visit], inputs, vocabulary, buffers)
        for token in range(order.starts[visit], order.starts[visit + 1]):
            _prefetch_groups(order, groups, token)
            random_state, uniform = next_uniform(random_state)
            smoothing = _resample(
                order, token, groups, counts.totals, inputs, vocabulary, buffers, smoothing, uniform
            )
        if inputs.is_in_words:
            _close_word(counts, order.rows[visit], buffers.word)


@inlined
def _prefetch_groups(order: WordOrder, groups: GroupCounts, token: int) -> None:
    simd.prefetch(groups.extents, 2 * order.groups[uint64(token + LOOKAHEAD)])
    start = groups.extents[order.groups[uint64(token + LOOKAHEAD // 2)], 0]
    length = groups.extents[order.groups[uint64(token + LOOKAHEAD // 2)], 1]
    simd.prefetch(groups.cells, start)
    simd.prefetch(groups.cells, start + LANES * (length > LANES))
    simd.prefetch(groups.cells, start + 2 * LANES * (length > 2 * LANES))


@inlined
def _scale(totals: np.ndarray, inputs: _Inputs, vocabulary: int, topic: int, less: int) -> float32:
    """The topic's scale, if it had so many tokens `less`."""
    total = float32(totals[uint64(vocabulary), uint64(topic)] - less)
    scale = float32(1) / (total + inputs.beta_sum[uint64(vocabulary)])
    if inputs.is_switchlda:
        topic_total = 0
        for language in range(len(totals)):
            topic_total += totals[language, uint64(topic)]
        all_etas = float32(len(totals)) * inputs.eta
        scale *= (total + inputs.eta) / (float32(topic_total - less) + all_etas)
    return float32(scale)


@inlined
def _count(
    totals: np.ndarray, inputs: _Inputs, buffers: _Buffers, vocabulary: int, topic: int, change: int
) -> float64:
    """Add `change` to the word's count and the total. Returns the smoothing bucket's change."""
    k = uint64(topic)
    totals[uint64(vocabulary), k] += change
    buffers.word[k] += change
    buffers.scales[k] = scale = _scale(totals, inputs, vocabulary, topic, 0)
    before = buffers.coefficients[k]
    after = (float32(buffers.word[k]) + inputs.beta[uint64(vocabulary)]) * scale
    buffers.coefficients[k] = after
    return float64(inputs.alpha[k] * after) - float64(inputs.alpha[k] * before)


@inlined
def _open_word(
    counts: Counts, row: int, inputs: _Inputs, vocabulary: int, buffers: _Buffers
) -> float64:
    """Fill the buffers for this word, and return the smoothing bucket's sum."""
    assert counts.extents is not None
    start = counts.extents[row, 0]
    length = counts.extents[row, 1]
    word = buffers.word
    if length == DENSE_ROW:
        for topic in range(len(word)):
            word[uint64(topic)] = counts.words[uint64(start + topic)]
    else:
        word[:] = 0
        for cell in counts.words[start : start + length]:
            word[uint64(cell % ONE_TOKEN)] += cell // ONE_TOKEN
    beta = splat(inputs.beta[vocabulary])
    total = splat(float32(0))
    for k in range(0, len(word), LANES):
        coefficients = (load(word, k) + beta) * load(buffers.scales, k)
        store(buffers.coefficients, k, coefficients)
        total = total + coefficients * load(inputs.alpha, k)
    return float64(last_lane(prefix_sum(total)))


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
            topic = first + _signed(trailing_zeros(bits))
            bits &= bits - uint64(1)
            counts.words[uint64(end)] = word[uint64(topic)] * ONE_TOKEN + topic
            end += 1
    counts.words[end : start + length] = 0
    counts.extents[row, 1] = max(LANES, -((start - end) // LANES) * LANES)


@inlined
def _resample(
    order: WordOrder,
    token: int,
    groups: GroupCounts,
    totals: np.ndarray,
    inputs: _Inputs,
    vocabulary: int,
    buffers: _Buffers,
    smoothing: float64,
    uniform: float32,
) -> float64:
    """Draw the token's topic, and update the counts. Returns the smoothing bucket's new sum."""
    cells, extents = groups
    group = order.groups[uint64(token)]
    start = extents[group, 0]
    is_dense = extents[group, 1] == DENSE_ROW
    length = len(buffers.coefficients) if is_dense else extents[group, 1]
    old_position = _signed(order.positions[uint64(token)])
    old_cell = _signed(cells[uint64(start + old_position)])
    old = old_position if is_dense else old_cell % ONE_TOKEN
    in_group = (old_cell if is_dense else old_cell // ONE_TOKEN) - inputs.is_in_groups
    alpha = inputs.alpha[uint64(old)]
    coefficient = buffers.coefficients[uint64(old)]
    in_word = float32(buffers.word[uint64(old)] - inputs.is_in_words)
    scale = _scale(totals, inputs, vocabulary, old, inputs.is_in_words)
    own_weight = (float32(in_group) + alpha) * (in_word + inputs.beta[uint64(vocabulary)]) * scale
    other_smoothing = float32(max(0.0, smoothing - float64(alpha * coefficient)))

    buffers.coefficients[uint64(old)] = 0
    list_weight = _sum_list(buffers, cells, start, length, is_dense)
    threshold = uniform * (own_weight + other_smoothing + list_weight) - own_weight
    position = old_position
    new = old
    if threshold >= list_weight:
        new = _pick_by_alpha(inputs.alpha, buffers, threshold - list_weight, old)
        position = new if is_dense else -1
    elif threshold > 0:
        position = _position_of(buffers, length, threshold)
        cell = _signed(cells[uint64(start + position)])
        # Rounding can land on an empty cell, about once in ten million draws.
        if cell >= one_token(groups, group):
            new = position if is_dense else cell % ONE_TOKEN
        else:
            position = -1 if not is_dense else old
    buffers.coefficients[uint64(old)] = coefficient
    if new == old and inputs.is_in_groups:
        return smoothing

    cells[uint64(start + old_position)] -= one_token(groups, group) * inputs.is_in_groups
    if is_dense or (position >= 0 and new != old):
        cells[uint64(start + position)] += one_token(groups, group)
    else:
        position = insert(cells, extents, group, new) - start
    order.positions[uint64(token)] = position
    if inputs.is_in_words:
        smoothing += _count(totals, inputs, buffers, vocabulary, old, -1)
        smoothing += _count(totals, inputs, buffers, vocabulary, new, 1)
    return smoothing


@inlined
def _sum_list(
    buffers: _Buffers, cells: np.ndarray, start: int, length: int, is_dense: bool
) -> float32:
    """Store the cumulative weights of the group's list, and return their sum."""
    total = splat(float32(-0.0))
    if is_dense:
        for k in range(0, length, LANES):
            total = total + load(buffers.coefficients, k) * load(cells, start + k)
            store(buffers.lane_sums, k, total)
    else:
        k = 0
        while k < length:
            coefficients = simd.gather(buffers.coefficients, 0, cells, start + k)
            total = total + coefficients * simd.cell_counts(cells, start + k)
            store(buffers.lane_sums, k, total)
            k += LANES
    lane_cdf = prefix_sum(total)
    store(buffers.lane_cdf, LANES, lane_cdf)
    return float32(last_lane(lane_cdf))


@inlined
def _position_of(buffers: _Buffers, length: int, threshold: float32) -> int:
    """Where the summed weights reach the threshold: pick a lane, then count along it."""
    lane = simd.count_below(load(buffers.lane_cdf, LANES), splat(threshold))
    threshold -= buffers.lane_cdf[uint64(LANES - 1 + lane)]
    position = lane
    while position + LANES < length and buffers.lane_sums[uint64(position)] < threshold:
        position += LANES
    return int(position)


@inlined
def _pick_by_alpha(alpha: np.ndarray, buffers: _Buffers, threshold: float32, otherwise: int) -> int:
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
