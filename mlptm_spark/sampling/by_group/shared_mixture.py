"""The collapsed Gibbs sweep of BiLDA, MixLDA and SwitchLDA, where a group has one mixture.

For a token of word w and vocabulary l, left out of every count, topic k has the weight

    (in_group[k] + alpha[k]) / (totals[l, k] + V[l] * beta[l])  *  (words[w, k] + beta[l])

`in_group[k]` counts the group's tokens in topic k. The first factor is the *coefficient*. Each
stream stores it for all topics, since a token changes only those of its old and its new topic.
SwitchLDA multiplies it by `(totals[l, k] + eta) / (sum(totals[:, k]) + languages * eta)`.

One stream (see `draw_buffers`) is exact Gibbs sampling. Several streams sample that many groups at
once, which makes the counts stale in two ways. The other streams' current tokens are left out of
the counts too. And a stream sees their changes to `totals[l, k]` only when it starts a side or
itself touches topic k. With `group_lists`, a topic that the group lacks has the total that it had
when the sweep began.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import aligned_zeros
from mlptm_spark.sampling.by_group import group_lists, topic_draw
from mlptm_spark.sampling.by_group.topic_draw import Extents, resum_coefficients, set_coefficient
from mlptm_spark.sampling.diagonals import first_token_from, tokens_of
from mlptm_spark.sampling.draw_buffers import DrawBuffers, new_buffers, stream_count, width_of
from mlptm_spark.sampling.state import ALL_ROWS, Counts, Layout, Priors, RowRange, Sample
from mlptm_spark.sampling.topic_lists import ONE_TOKEN


class _Inputs(NamedTuple):
    """The counts, flattened, and the priors, in the types that the kernel computes with."""

    words: np.ndarray  # `Counts.words`, flattened
    totals: np.ndarray  # int64 (vocabularies * width,)
    alpha: np.ndarray  # float32 (topics,)
    beta: np.ndarray  # float32 (vocabularies,)
    beta_sum: np.ndarray  # float32 (vocabularies,): V * beta
    own_side_weight: float32
    eta: float32
    rows: RowRange
    # A boolean that numba knows as it compiles: a tuple of length 1 for true, and of 0 for false.
    is_switchlda: tuple[int, ...]


# A stream's position. The first four fields are token offsets, the next two side numbers.
_CURSOR_FIELDS = "token slice_end side_start side_end next_side group_end vocabulary".split()
_CURSOR = np.dtype([(name, np.int64) for name in _CURSOR_FIELDS])


def sweep(
    layout: Layout,
    sample: Sample,
    counts: Counts,
    priors: Priors,
    seed: int,
    streams: int | None = None,
    rows: RowRange = ALL_ROWS,
    switch: bool = False,
) -> None:
    """Draw each token whose row is in `rows`, updating `sample` and `counts` in place.

    `streams` overrides the number of groups that are sampled at once. `switch` selects SwitchLDA.
    """
    width = counts.totals.shape[1]
    streams = streams or stream_count(layout.groups, width)
    inputs = _Inputs(
        counts.words.ravel(),
        counts.totals.ravel(),
        priors.alpha.astype(float32),
        priors.beta.astype(float32),
        (priors.beta * priors.vocabulary_sizes).astype(float32),
        float32(priors.own_side_weight),
        float32(priors.eta),
        rows,
        (0,) * switch,
    )
    in_group = aligned_zeros(streams, width).ravel()
    cursors = np.zeros(streams, _CURSOR)
    totals = counts.totals[:, : len(priors.alpha)]
    bases = priors.base_coefficients(totals)
    if switch:
        bases *= (totals + priors.eta) / (totals + priors.eta).sum(axis=0)
    buffers = new_buffers(streams, counts, seed, bases=bases)
    _sweep(layout, sample.topics, inputs, counts.extents, buffers, in_group, cursors)


@kernel
def _sweep(
    layout: Layout,
    topics: np.ndarray,
    inputs: _Inputs,
    extents: Extents,
    buffers: DrawBuffers,
    in_group: np.ndarray,
    cursors: np.ndarray,
) -> None:
    """Give each stream a group, and step all streams together until one reaches a side's end.

    topics    uint16 (tokens,): the sample
    in_group  float32 (streams * width,): the topic counts of each stream's group
    cursors   `_CURSOR` (streams,): each stream's position
    """
    streams = len(cursors)
    next_group = 0
    width = width_of(buffers)
    while streams:
        s = 0
        steps = len(topics)
        while s < streams:
            cursor = cursors[s]
            if cursor.token < cursor.slice_end:
                steps = min(steps, cursor.slice_end - cursor.token)
                s += 1
            elif cursor.next_side < cursor.group_end:
                _start_side(layout, topics, inputs, cursor, in_group[s * width :][:width])
                if cursor.token < cursor.slice_end:
                    _compute_coefficients(inputs, extents, buffers, in_group, s, cursor.vocabulary)
            elif next_group < len(layout.group_starts) - 1:
                _start_group(layout, topics, next_group, cursor, in_group[s * width :][:width])
                group_lists.start_list(buffers.lists, s, width, in_group[s * width :][:width])
                next_group += 1
            else:  # no group is left: the last stream takes this one's place
                streams -= 1
                cursors[s] = cursors[streams]
                for k in range(width):
                    in_group[s * width + k] = in_group[streams * width + k]
                group_lists.start_list(buffers.lists, s, width, in_group[s * width :][:width])
                _compute_coefficients(inputs, extents, buffers, in_group, s, cursors[s].vocabulary)
        for _ in range(steps if streams else 0):
            _step(layout.token_rows, topics, inputs, extents, buffers, in_group, cursors, streams)


@inlined
def _step(
    rows: np.ndarray,
    topics: np.ndarray,
    inputs: _Inputs,
    extents: Extents,
    buffers: DrawBuffers,
    in_group: np.ndarray,
    cursors: np.ndarray,
    streams: int,
) -> None:
    """Resample one token of each stream."""
    for s in range(streams):
        token = cursors[s].token
        vocabulary = cursors[s].vocabulary
        topic = topics[uint64(token)]
        topic_draw.select_word(buffers, s, rows, token, inputs.beta[uint64(vocabulary)], extents)
        topic_draw.remove_token(buffers, s, topic, inputs.words, extents)
        _update_counts(inputs, extents, buffers, in_group, s, vocabulary, topic, -1)
    topic_draw.draw_topics(buffers, streams, inputs.words, extents, len(inputs.alpha), None)
    for s in range(streams):
        cursor = cursors[s]
        drawn = buffers.topics[s]
        topics[uint64(cursor.token)] = drawn
        topic_draw.add_token(buffers, s, inputs.words, extents)
        _update_counts(inputs, extents, buffers, in_group, s, cursor.vocabulary, drawn, 1)
        cursor.token += 1


@inlined
def _update_counts(
    inputs: _Inputs,
    extents: Extents,
    buffers: DrawBuffers,
    in_group: np.ndarray,
    stream: int,
    vocabulary: int,
    topic: int,
    change: int,
) -> None:
    """Add `change` to a topic's count in the group and in the totals; update its coefficient."""
    width = width_of(buffers)
    group_cell = uint64(stream * width + topic)
    total_cell = uint64(vocabulary * width + topic)
    in_group[group_cell] = tokens = in_group[group_cell] + float32(change) * inputs.own_side_weight
    inputs.totals[total_cell] = total = inputs.totals[total_cell] + change
    value = _coefficient(inputs, tokens, total, vocabulary, topic, width)
    set_coefficient(buffers.coefficients, buffers.chunk_sums, stream, topic, width, value, extents)


@inlined
def _coefficient(
    inputs: _Inputs, tokens: float32, total: int, vocabulary: int, topic: int, width: int
) -> float32:
    """The coefficient of a topic that has `tokens` in the group and `total` in the vocabulary."""
    beta_sum = inputs.beta_sum[uint64(vocabulary)]
    value = (tokens + inputs.alpha[uint64(topic)]) / (float32(total) + beta_sum)
    if len(inputs.is_switchlda):
        topic_total = float32(0)
        for language in range(len(inputs.beta)):
            topic_total += float32(inputs.totals[uint64(language * width + topic)]) + inputs.eta
        value *= (float32(total) + inputs.eta) / topic_total
    return float32(value)


@inlined
def _compute_coefficients(
    inputs: _Inputs,
    extents: Extents,
    buffers: DrawBuffers,
    in_group: np.ndarray,
    stream: int,
    vocabulary: int,
) -> None:
    """Recompute all of a stream's coefficients from the current counts."""
    width = width_of(buffers)
    if extents is not None and buffers.lists.is_on:
        topic_draw.reset_to_bases(buffers, stream, vocabulary)
        for position in range(buffers.lists.lengths[stream]):
            topic = buffers.lists.topics[uint64(stream * width + position)] % ONE_TOKEN
            _update_counts(inputs, extents, buffers, in_group, stream, vocabulary, topic, 0)
        return
    for k in range(len(inputs.alpha)):
        cell = uint64(stream * width + k)
        total = inputs.totals[uint64(vocabulary * width + k)]
        buffers.coefficients[cell] = _coefficient(
            inputs, in_group[cell], total, vocabulary, k, width
        )
    resum_coefficients(buffers.coefficients, buffers.chunk_sums, stream, width, extents)


@inlined
def _start_group(
    layout: Layout, topics: np.ndarray, group: int, cursor: np.record, in_group: np.ndarray
) -> None:
    """Move the cursor to the group's start, and count its topics into `in_group` (width,)."""
    cursor.next_side = layout.group_starts[group]
    cursor.group_end = layout.group_starts[group + 1]
    cursor.side_start = cursor.side_end = layout.side_starts[cursor.next_side]
    cursor.token = cursor.slice_end = cursor.side_start
    in_group[:] = 0
    _add_to_group(topics[tokens_of(layout, group)], float32(1), in_group)


@inlined
def _start_side(
    layout: Layout, topics: np.ndarray, inputs: _Inputs, cursor: np.record, in_group: np.ndarray
) -> None:
    """Move the cursor to the group's next side."""
    side = cursor.next_side
    start = layout.side_starts[side]
    end = layout.side_starts[side + 1]
    weight = inputs.own_side_weight
    if weight != 1:  # the finished side gets its full weight back, and this one is discounted
        _add_to_group(topics[cursor.side_start : cursor.side_end], float32(1) - weight, in_group)
        _add_to_group(topics[start:end], weight - float32(1), in_group)
    cursor.side_start = start
    cursor.token = first_token_from(layout.token_rows, start, end, inputs.rows[0])
    cursor.slice_end = first_token_from(layout.token_rows, cursor.token, end, inputs.rows[1])
    cursor.side_end = end
    cursor.vocabulary = layout.side_vocabularies[side]
    cursor.next_side += 1


@inlined
def _add_to_group(topics: np.ndarray, weight: float32, in_group: np.ndarray) -> None:
    for topic in topics:
        in_group[topic] += weight
