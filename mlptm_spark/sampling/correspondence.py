"""The collapsed Gibbs sweep of the correspondence models.

A group has a few *slots*, each a pivot that a token's flag may name, and each side belongs to one.
`own[m, k]` counts the tokens of topic k whose side and flag are both slot m. For a token of slot l,
left out of every count, flag m and topic k have the weight

    (flags[m] + base[m]) * own[m, k] / sum(own[m]) * word(k)

with `alpha[k]` added to `own[l, k]`. Summing over m leaves a blend of two rows of coefficients, one
for keeping its own pivot and one for copying: the topic is drawn first, then the flag. With two
slots a token changes each row in two places; with more, the second is made anew for each token.

Several streams allow the same staleness as in `shared_mixture`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import WIDTH, aligned_zeros, load, splat, store
from mlptm_spark.sampling.draw import (
    Spans,
    aim,
    count_drawn,
    draw,
    leave_out,
    renewed,
    set_coefficient,
)
from mlptm_spark.sampling.draws import (
    Blend,
    Draws,
    new_draws,
    new_masses,
    stream_count,
    uniform,
    width_of,
)
from mlptm_spark.sampling.state import FLAG_TYPE, Counts, Layout, Priors, Sample


class Pivots(NamedTuple):
    """What sets one correspondence model apart from another."""

    slots: np.ndarray  # uint16 (sides,)
    bases: np.ndarray  # float32 (sides,): of the side's slot
    follow_flags: bool  # otherwise `flags[m]` counts as 0


class _Model(NamedTuple):
    words: np.ndarray  # (rows * width,)
    totals: np.ndarray  # int64 (vocabularies * width,)
    alpha: np.ndarray  # float32 (topics,)
    beta: np.ndarray  # float32 (vocabularies,)
    beta_sum: np.ndarray  # float32 (vocabularies,)
    alpha_sum: float32
    flag_weight: float32
    many: tuple[int, ...]  # one element if there are over two slots: known when compiling


class _Hand(NamedTuple):
    """The groups in hand. A stream's slots start at its cursor's `first`."""

    cursors: np.ndarray  # (streams,)
    slots: np.ndarray  # (streams * most slots,)
    own: np.ndarray  # float32 (streams * most slots * width,)
    scales: np.ndarray  # float32 (streams * width,): word(k)'s factor, kept up only for many slots
    blend: Blend


_CURSOR_FIELDS = "token side_end next_side group_end vocabulary first slot slots".split()
_CURSOR = np.dtype([(name, np.int64) for name in _CURSOR_FIELDS])
_SLOT = np.dtype([(name, float32) for name in ("named", "base", "own", "share")])


def first_flags(layout: Layout, pivots: Pivots) -> np.ndarray:
    """Each token starts as its own pivot, where it may be one."""
    return np.repeat((pivots.slots * (pivots.bases > 0)).astype(FLAG_TYPE), layout.lengths)


def sweep(
    pivots_of: Callable[[Layout, Priors], Pivots],
    layout: Layout,
    sample: Sample,
    counts: Counts,
    priors: Priors,
    seed: int,
    streams: int | None = None,
) -> None:
    """Draw every token's topic and flag once, updating `sample` and `counts` in place."""
    pivots = pivots_of(layout, priors)
    width = counts.totals.shape[1]
    streams = streams or stream_count(layout.groups, width)
    most = max(2, int(pivots.slots.max(initial=0)) + 1)
    model = _Model(
        counts.words.ravel(),
        counts.totals.ravel(),
        priors.alpha.astype(float32),
        priors.beta.astype(float32),
        (priors.beta * priors.sizes).astype(float32),
        float32(priors.alpha.sum()),
        float32(pivots.follow_flags),
        (0,) * (most > 2),
    )
    hand = _Hand(
        np.zeros(streams, _CURSOR),
        np.zeros(streams * most, _SLOT),
        aligned_zeros(streams * most, width).ravel(),
        aligned_zeros(streams, width).ravel(),
        Blend(
            aligned_zeros(streams, width).ravel(),
            new_masses(streams, width),
            *np.zeros((2, streams), float32),
        ),
    )
    hand.cursors["first"] = most * np.arange(streams)
    _sweep(layout, sample, pivots, model, counts.spans, new_draws(streams, counts, seed), hand)


@kernel
def _sweep(
    layout: Layout,
    sample: Sample,
    pivots: Pivots,
    model: _Model,
    spans: Spans,
    draws: Draws,
    hand: _Hand,
) -> None:
    streams = len(hand.cursors)
    next_group = 0
    while streams:
        s = 0
        steps = len(layout.rows)
        while s < streams:
            cursor = hand.cursors[s]
            stale = True
            if cursor.token < cursor.side_end:
                steps = min(steps, cursor.side_end - cursor.token)
                s = s + 1
                stale = False
            elif cursor.next_side < cursor.group_end:
                _start_side(layout, pivots, cursor)
            elif next_group < len(layout.group_starts) - 1:
                _start_group(layout, sample, pivots, next_group, cursor, hand, width_of(draws))
                next_group = next_group + 1
                stale = False
            else:  # no group is left: the last stream takes this one's place
                streams -= 1
                hand.cursors[s] = hand.cursors[streams]
            if stale:
                _renew(model, spans, draws, hand, s)
        for _ in range(steps if streams else 0):
            _step(layout.rows, sample, model, spans, draws, hand, streams)


@inlined
def _step(
    rows: np.ndarray,
    sample: Sample,
    model: _Model,
    spans: Spans,
    draws: Draws,
    hand: _Hand,
    streams: int,
) -> None:
    """Resample one token of each stream."""
    for s in range(streams):
        cursor = hand.cursors[s]
        token = uint64(cursor.token)
        topic = uint64(sample.topics[token])
        flag = sample.flags[token]
        aim(draws, s, rows, cursor.token, model.beta[uint64(cursor.vocabulary)], spans)
        leave_out(draws, s, topic, model.words, spans)
        _count(model, spans, draws, hand, s, topic, flag, -1)
    for s in range(streams):
        _weigh_pivots(model, spans, hand, s, width_of(draws))
    draw(draws, streams, model.words, spans, len(model.alpha), hand.blend)
    for s in range(streams):
        flag = _draw_flag(model, draws, hand, s, uint64(draws.topics[s]))
        sample.flags[uint64(hand.cursors[s].token)] = flag
    for s in range(streams):
        cursor = hand.cursors[s]
        topic = uint64(draws.topics[s])
        sample.topics[uint64(cursor.token)] = topic
        count_drawn(draws, s, model.words, spans)
        _count(model, spans, draws, hand, s, topic, sample.flags[uint64(cursor.token)], 1)
        cursor.token += 1


@inlined
def _count(
    model: _Model,
    spans: Spans,
    draws: Draws,
    hand: _Hand,
    stream: int,
    topic: uint64,
    flag: int,
    change: int,
) -> None:
    """Change a topic's total and its count of own tokens, and renew its coefficients."""
    cursor = hand.cursors[stream]
    width = width_of(draws)
    slot = hand.slots[uint64(cursor.first + flag)]
    if_own = float32(np.int32(change * (cursor.first + flag == cursor.slot)))
    slot.named += float32(change)
    slot.own += if_own
    vocabulary = uint64(cursor.vocabulary)
    cell = uint64(stream * width) + topic
    shared = vocabulary * uint64(width) + topic
    of_slot = uint64(cursor.slot * width) + topic
    copied = hand.own[uint64((cursor.slot ^ 1) * width) + topic] if not len(model.many) else 0
    model.totals[shared] = total = model.totals[shared] + change
    hand.own[of_slot] = own = hand.own[of_slot] + if_own
    scale = float32(1) / (float32(total) + model.beta_sum[vocabulary])
    keeping = (own + model.alpha[topic]) * scale
    blend = hand.blend
    set_coefficient(draws.coefficients, draws.masses, stream, topic, width, keeping, spans)
    if len(model.many):
        hand.scales[cell] = scale
    else:
        copying = float32(copied) * scale
        set_coefficient(blend.others, blend.masses, stream, topic, width, copying, spans)


@inlined
def _renew(model: _Model, spans: Spans, draws: Draws, hand: _Hand, stream: int) -> None:
    """All of a stream's coefficients, in loops simple enough for LLVM to make vectors of."""
    cursor = hand.cursors[stream]
    width = width_of(draws)
    topics = len(model.alpha)
    cells = stream * width
    own = cursor.slot * width
    other = (cursor.slot ^ 1) * width
    totals = cursor.vocabulary * width
    beta_sum = model.beta_sum[cursor.vocabulary]
    for k in range(topics):
        total = float32(model.totals[uint64(totals + k)])
        hand.scales[uint64(cells + k)] = float32(1) / (total + beta_sum)
    for k in range(topics):
        tokens = hand.own[uint64(own + k)] + model.alpha[k]
        draws.coefficients[uint64(cells + k)] = tokens * hand.scales[uint64(cells + k)]
    for k in range(0, 0 if len(model.many) else width, WIDTH):
        store(
            hand.blend.others, cells + k, load(hand.own, other + k) * load(hand.scales, cells + k)
        )
    renewed(draws.coefficients, draws.masses, stream, width, spans)
    renewed(hand.blend.others, hand.blend.masses, stream, width, spans)


@inlined
def _weigh_pivots(model: _Model, spans: Spans, hand: _Hand, stream: int, width: int) -> None:
    cursor = hand.cursors[stream]
    blend = hand.blend
    cells = stream * width
    own = hand.slots[uint64(cursor.slot)]
    blend.first[stream] = (own.named * model.flag_weight + own.base) / (own.own + model.alpha_sum)
    if not len(model.many):
        blend.second[stream] = _share(model, hand.slots[uint64(cursor.slot ^ 1)])
        return
    for m in range(cursor.first, cursor.first + cursor.slots):
        hand.slots[uint64(m)].share = _share(model, hand.slots[uint64(m)])
    own.share = 0
    blend.second[stream] = 1
    for k in range(0, width, WIDTH):
        copies = splat(float32(0))
        for m in range(cursor.first, cursor.first + cursor.slots):
            copies = copies + splat(hand.slots[uint64(m)].share) * load(hand.own, m * width + k)
        store(blend.others, cells + k, copies * load(hand.scales, cells + k))
    renewed(blend.others, blend.masses, stream, width, spans)


@inlined
def _share(model: _Model, slot: np.record) -> float32:
    """A slot without own tokens has a row of zeros, which any share leaves at zero."""
    return float32((slot.named * model.flag_weight + slot.base) / max(slot.own, float32(1)))


@inlined
def _draw_flag(model: _Model, draws: Draws, hand: _Hand, stream: int, topic: uint64) -> int:
    cursor = hand.cursors[stream]
    blend = hand.blend
    width = width_of(draws)
    cell = uint64(stream * width) + topic
    keeping = blend.first[stream] * draws.coefficients[cell]
    copying = blend.second[stream] * blend.others[cell]
    left = uniform(draws) * (keeping + copying) - keeping
    if not len(model.many):
        return int((cursor.slot - cursor.first) ^ (left > 0))
    chosen = cursor.slot
    for m in range(cursor.first, cursor.first + cursor.slots):
        weight = hand.slots[uint64(m)].share * hand.own[uint64(m * width) + topic]
        chosen += (m - chosen) * ((left > 0) & (weight > 0))
        left -= weight * hand.scales[cell]
    return int(chosen - cursor.first)


@inlined
def _start_side(layout: Layout, pivots: Pivots, cursor: np.record) -> None:
    side = cursor.next_side
    cursor.token = layout.side_starts[side]
    cursor.side_end = layout.side_starts[side + 1]
    cursor.vocabulary = layout.side_vocabularies[side]
    cursor.slot = cursor.first + pivots.slots[side]
    cursor.next_side = side + 1


@inlined
def _start_group(
    layout: Layout,
    sample: Sample,
    pivots: Pivots,
    group: int,
    cursor: np.record,
    hand: _Hand,
    width: int,
) -> None:
    cursor.next_side = layout.group_starts[group]
    cursor.group_end = layout.group_starts[group + 1]
    cursor.slots = 2
    for side in range(cursor.next_side, cursor.group_end):
        cursor.slots = max(cursor.slots, pivots.slots[side] + 1)
    hand.own[cursor.first * width : (cursor.first + cursor.slots) * width] = 0
    for m in range(cursor.first, cursor.first + cursor.slots):
        hand.slots[m].named = hand.slots[m].base = hand.slots[m].own = 0
    for side in range(cursor.next_side, cursor.group_end):
        own = cursor.first + pivots.slots[side]
        hand.slots[own].base = pivots.bases[side]
        for token in range(layout.side_starts[side], layout.side_starts[side + 1]):
            named = uint64(cursor.first + sample.flags[uint64(token)])
            if_own = float32(np.int32(named == uint64(own)))
            hand.slots[named].named += float32(1)
            hand.slots[named].own += if_own
            hand.own[named * uint64(width) + sample.topics[uint64(token)]] += if_own
