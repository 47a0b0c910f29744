"""The collapsed Gibbs sweep of the models in which a group's sides share one mixture.

With the token itself left out of every count, topic k has the weight

    (in_group[k] + alpha[k]) / (totals[l, k] + V[l] * beta[l])  *  (words[w, k] + beta[l])

The first factor, the coefficient, is kept for each group in hand and changes in two places a token.
SwitchLDA multiplies it by `(totals[l, k] + eta) / (sum(totals[:, k]) + languages * eta)`.

One stream is exact Gibbs sampling. Several streams sample that many groups at once, which allows
two kinds of staleness: the other streams' current tokens are left out of the counts too, and a
stream sees their changes to `totals[l, k]` only when it starts a side or itself touches topic k.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import aligned_zeros
from mlptm_spark.sampling.draw import (
    Spans,
    aim,
    count_drawn,
    draw,
    leave_out,
    renewed,
    set_coefficient,
)
from mlptm_spark.sampling.draws import Draws, new_draws, stream_count, width_of
from mlptm_spark.sampling.state import Counts, Layout, Priors, Sample


class _Model(NamedTuple):
    words: np.ndarray  # (rows * width,)
    totals: np.ndarray  # int64 (vocabularies * width,)
    alpha: np.ndarray  # float32 (topics,)
    beta: np.ndarray  # float32 (vocabularies,)
    beta_sum: np.ndarray  # float32 (vocabularies,)
    own_side: float32
    eta: float32
    switch: tuple[int, ...]  # one element or none: a length is known when compiling


_CURSOR_FIELDS = ("token", "side_start", "side_end", "next_side", "group_end", "vocabulary")
_CURSOR = np.dtype([(name, np.int64) for name in _CURSOR_FIELDS])


def sweep(
    layout: Layout,
    sample: Sample,
    counts: Counts,
    priors: Priors,
    seed: int,
    streams: int | None = None,
    switch: bool = False,
) -> None:
    """Draw every token's topic once, updating `sample` and `counts` in place."""
    width = counts.totals.shape[1]
    streams = streams or stream_count(layout.groups, width)
    model = _Model(
        counts.words.ravel(),
        counts.totals.ravel(),
        priors.alpha.astype(float32),
        priors.beta.astype(float32),
        (priors.beta * priors.sizes).astype(float32),
        float32(priors.own_side),
        float32(priors.eta),
        (0,) * switch,
    )
    in_group = aligned_zeros(streams, width).ravel()
    cursors = np.zeros(streams, _CURSOR)
    draws = new_draws(streams, counts, seed)
    _sweep(layout, sample.topics, model, counts.spans, draws, in_group, cursors)


@kernel
def _sweep(
    layout: Layout,
    topics: np.ndarray,
    model: _Model,
    spans: Spans,
    draws: Draws,
    in_group: np.ndarray,
    cursors: np.ndarray,
) -> None:
    streams = len(cursors)
    next_group = 0
    width = width_of(draws)
    while streams:
        s = 0
        steps = len(topics)
        while s < streams:
            cursor = cursors[s]
            if cursor.token < cursor.side_end:
                steps = min(steps, cursor.side_end - cursor.token)
                s += 1
            elif cursor.next_side < cursor.group_end:
                _start_side(layout, topics, model.own_side, cursor, in_group[s * width :][:width])
                _renew(model, spans, draws, in_group, s, cursor.vocabulary)
            elif next_group < len(layout.group_starts) - 1:
                _start_group(layout, topics, next_group, cursor, in_group[s * width :][:width])
                next_group += 1
            else:  # no group is left: the last stream takes this one's place
                streams -= 1
                cursors[s] = cursors[streams]
                for k in range(width):
                    in_group[s * width + k] = in_group[streams * width + k]
                _renew(model, spans, draws, in_group, s, cursors[s].vocabulary)
        for _ in range(steps if streams else 0):
            _step(layout.rows, topics, model, spans, draws, in_group, cursors, streams)


@inlined
def _step(
    rows: np.ndarray,
    topics: np.ndarray,
    model: _Model,
    spans: Spans,
    draws: Draws,
    in_group: np.ndarray,
    cursors: np.ndarray,
    streams: int,
) -> None:
    """Resample one token of each stream."""
    for s in range(streams):
        token = cursors[s].token
        vocabulary = cursors[s].vocabulary
        topic = topics[uint64(token)]
        aim(draws, s, rows, token, model.beta[uint64(vocabulary)], spans)
        leave_out(draws, s, topic, model.words, spans)
        _count(model, spans, draws, in_group, s, vocabulary, topic, -1)
    draw(draws, streams, model.words, spans, len(model.alpha), None)
    for s in range(streams):
        cursor = cursors[s]
        drawn = draws.topics[s]
        topics[uint64(cursor.token)] = drawn
        count_drawn(draws, s, model.words, spans)
        _count(model, spans, draws, in_group, s, cursor.vocabulary, drawn, 1)
        cursor.token += 1


@inlined
def _count(
    model: _Model,
    spans: Spans,
    draws: Draws,
    in_group: np.ndarray,
    stream: int,
    vocabulary: int,
    topic: int,
    change: int,
) -> None:
    """Change a topic's count in the group and in the totals, and renew its coefficient."""
    width = width_of(draws)
    own = uint64(stream * width + topic)
    shared = uint64(vocabulary * width + topic)
    in_group[own] = tokens = in_group[own] + float32(change) * model.own_side
    model.totals[shared] = total = model.totals[shared] + change
    value = _coefficient(model, tokens, total, vocabulary, topic, width)
    set_coefficient(draws.coefficients, draws.masses, stream, topic, width, value, spans)


@inlined
def _coefficient(
    model: _Model, tokens: float32, total: int, vocabulary: int, topic: int, width: int
) -> float32:
    value = (tokens + model.alpha[uint64(topic)]) / (
        float32(total) + model.beta_sum[uint64(vocabulary)]
    )
    if len(model.switch):
        of_topic = float32(0)
        for each in range(len(model.beta)):
            of_topic += float32(model.totals[uint64(each * width + topic)]) + model.eta
        value *= (float32(total) + model.eta) / of_topic
    return float32(value)


@inlined
def _renew(
    model: _Model, spans: Spans, draws: Draws, in_group: np.ndarray, stream: int, vocabulary: int
) -> None:
    width = width_of(draws)
    for k in range(len(model.alpha)):
        own = uint64(stream * width + k)
        total = model.totals[uint64(vocabulary * width + k)]
        draws.coefficients[own] = _coefficient(model, in_group[own], total, vocabulary, k, width)
    renewed(draws.coefficients, draws.masses, stream, width, spans)


@inlined
def _start_group(
    layout: Layout, topics: np.ndarray, group: int, cursor: np.record, in_group: np.ndarray
) -> None:
    cursor.next_side = layout.group_starts[group]
    cursor.group_end = layout.group_starts[group + 1]
    cursor.side_start = cursor.token = cursor.side_end = layout.side_starts[cursor.next_side]
    in_group[:] = 0
    _add(topics[cursor.token : layout.side_starts[cursor.group_end]], float32(1), in_group)


@inlined
def _start_side(
    layout: Layout, topics: np.ndarray, own_side: float32, cursor: np.record, in_group: np.ndarray
) -> None:
    side = cursor.next_side
    start = layout.side_starts[side]
    end = layout.side_starts[side + 1]
    if own_side != 1:  # the finished side gets its full weight back, and this one is discounted
        _add(topics[cursor.side_start : cursor.side_end], float32(1) - own_side, in_group)
        _add(topics[start:end], own_side - float32(1), in_group)
    cursor.side_start = start
    cursor.token = start
    cursor.side_end = end
    cursor.vocabulary = layout.side_vocabularies[side]
    cursor.next_side += 1


@inlined
def _add(topics: np.ndarray, weight: float32, in_group: np.ndarray) -> None:
    for topic in topics:
        in_group[topic] += weight
