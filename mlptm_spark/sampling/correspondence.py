"""The collapsed Gibbs sweep of CorrLDA, SymCorrLDA and NPSymCorrLDA (Cai et al. 2015).

A flag's value is a *slot* of its group, and each side belongs to one slot. In the symmetric models
every side has its own; for CorrLDA see `samplers/corrlda.py`. `flags[m]` counts the group's tokens
whose flag is m. `own[m, k]` counts the tokens of topic k whose side and flag are both slot m. For a
token of slot l, left out of every count, flag m and topic k have the weight

    (flags[m] + flag_prior[m]) * own[m, k] / sum(own[m]) * word(k)

where `alpha[k]` is added to `own[l, k]`, and `word(k)` is P(the token's word | topic k).

The kernel sums the flag out, draws the topic, and then draws the flag given the topic. The sum is a
`Blend` of two rows of coefficients: one for m = l, and one for copying from any other slot. With
two slots a token changes each row in two places. With more, the second row is recomputed for each
token.

Several streams make the counts stale in the same ways as in `shared_mixture`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import LANES, aligned_zeros, load, splat, store
from mlptm_spark.sampling import draw_buffers, topic_draw
from mlptm_spark.sampling.draw_buffers import Blend, DrawBuffers, uniform, width_of
from mlptm_spark.sampling.state import FLAG_TYPE, Counts, Layout, Priors, Sample
from mlptm_spark.sampling.topic_draw import Extents, resum_coefficients, set_coefficient


class Pivots(NamedTuple):
    """Which pivots a flag may name, and how likely each is. The models differ only in this."""

    slots: np.ndarray  # uint16 (sides,): each side's slot within its group
    flag_priors: np.ndarray  # float32 (sides,): the pseudo-count of the side's slot
    uses_flag_counts: bool  # otherwise `flags[m]` counts as 0


class _Inputs(NamedTuple):
    """The counts, flattened, and the priors, in the types that the kernel computes with."""

    words: np.ndarray  # `Counts.words`, flattened
    totals: np.ndarray  # int64 (vocabularies * width,)
    alpha: np.ndarray  # float32 (topics,)
    beta: np.ndarray  # float32 (vocabularies,)
    beta_sum: np.ndarray  # float32 (vocabularies,): V * beta
    alpha_sum: float32
    flag_weight: float32  # `Pivots.uses_flag_counts`, as 1 or 0
    # A boolean that numba knows as it compiles: a tuple of length 1 for true, and of 0 for false.
    has_many_slots: tuple[int, ...]  # over two


class _ActiveGroups(NamedTuple):
    """The state of the groups that are being sampled, one for each stream."""

    cursors: np.ndarray  # `_CURSOR` (streams,)
    slots: np.ndarray  # `_SLOT` (streams * max slots,)
    own: np.ndarray  # float32 (streams * max slots * width,): `own[m, k]`
    # float32 (streams * width,): `1 / (totals[k] + V * beta)`. Within a side it is kept current
    # only with over two slots.
    scales: np.ndarray
    blend: Blend


# A stream's position. Its group has `slot_count` slots, from `first_slot` on, and `slot` is the
# current side's. Both index `_ActiveGroups.slots`. With two slots, `slot ^ 1` is the other one.
_CURSOR_FIELDS = "token side_end next_side group_end vocabulary first_slot slot slot_count".split()
_CURSOR = np.dtype([(name, np.int64) for name in _CURSOR_FIELDS])
# `flags[m]`, `flag_prior[m]`, `sum(own[m])`, and the last result of `_copy_weight`.
_SLOT_FIELDS = ("flag_count", "flag_prior", "own_count", "copy_weight")
_SLOT = np.dtype([(name, float32) for name in _SLOT_FIELDS])


def initial_flags(layout: Layout, pivots: Pivots) -> np.ndarray:
    """Each token's first flag: its own slot, or slot 0 if no flag may name its own."""
    return np.repeat((pivots.slots * (pivots.flag_priors > 0)).astype(FLAG_TYPE), layout.lengths)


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
    streams = streams or draw_buffers.stream_count(layout.groups, width)
    max_slots = max(2, int(pivots.slots.max(initial=0)) + 1)
    inputs = _Inputs(
        counts.words.ravel(),
        counts.totals.ravel(),
        priors.alpha.astype(float32),
        priors.beta.astype(float32),
        (priors.beta * priors.vocabulary_sizes).astype(float32),
        float32(priors.alpha.sum()),
        float32(pivots.uses_flag_counts),
        (0,) * (max_slots > 2),
    )
    blend = Blend(
        aligned_zeros(streams, width).ravel(),
        draw_buffers.new_chunk_sums(streams, width),
        *np.zeros((2, streams), float32),
    )
    own = aligned_zeros(streams * max_slots, width).ravel()
    scales = aligned_zeros(streams, width).ravel()
    slots = np.zeros(streams * max_slots, _SLOT)
    active = _ActiveGroups(np.zeros(streams, _CURSOR), slots, own, scales, blend)
    active.cursors["first_slot"] = max_slots * np.arange(streams)
    buffers = draw_buffers.new_buffers(streams, counts, seed)
    _sweep(layout, sample, pivots, inputs, counts.extents, buffers, active)


@kernel
def _sweep(
    layout: Layout,
    sample: Sample,
    pivots: Pivots,
    inputs: _Inputs,
    extents: Extents,
    buffers: DrawBuffers,
    active: _ActiveGroups,
) -> None:
    """Give each stream a group, and step all streams together until one reaches a side's end."""
    streams = len(active.cursors)
    next_group = 0
    while streams:
        s = 0
        steps = len(layout.token_rows)
        while s < streams:
            cursor = active.cursors[s]
            stale = True
            if cursor.token < cursor.side_end:
                steps = min(steps, cursor.side_end - cursor.token)
                s += 1
                stale = False
            elif cursor.next_side < cursor.group_end:
                _start_side(layout, pivots, cursor)
            elif next_group < len(layout.group_starts) - 1:
                _start_group(layout, sample, pivots, next_group, cursor, active, width_of(buffers))
                next_group += 1
                stale = False
            else:  # no group is left: the last stream takes this one's place
                streams -= 1
                active.cursors[s] = active.cursors[streams]
            if stale:
                _compute_coefficients(inputs, extents, buffers, active, s)
        for _ in range(steps if streams else 0):
            _step(layout.token_rows, sample, inputs, extents, buffers, active, streams)


@inlined
def _step(
    rows: np.ndarray,
    sample: Sample,
    inputs: _Inputs,
    extents: Extents,
    buffers: DrawBuffers,
    active: _ActiveGroups,
    streams: int,
) -> None:
    """Resample one token of each stream."""
    for s in range(streams):
        cursor = active.cursors[s]
        token = uint64(cursor.token)
        topic = uint64(sample.topics[token])
        flag = sample.flags[token]
        beta = inputs.beta[uint64(cursor.vocabulary)]
        topic_draw.select_word(buffers, s, rows, cursor.token, beta, extents)
        topic_draw.remove_token(buffers, s, topic, inputs.words, extents)
        _update_counts(inputs, extents, buffers, active, s, topic, flag, -1)
    for s in range(streams):
        _weigh_pivots(inputs, extents, active, s, width_of(buffers))
    topic_draw.draw_topics(buffers, streams, inputs.words, extents, len(inputs.alpha), active.blend)
    for s in range(streams):
        flag = _draw_flag(inputs, buffers, active, s, uint64(buffers.topics[s]))
        sample.flags[uint64(active.cursors[s].token)] = flag
    for s in range(streams):
        cursor = active.cursors[s]
        topic = uint64(buffers.topics[s])
        sample.topics[uint64(cursor.token)] = topic
        topic_draw.add_token(buffers, s, inputs.words, extents)
        new_flag = sample.flags[uint64(cursor.token)]
        _update_counts(inputs, extents, buffers, active, s, topic, new_flag, 1)
        cursor.token += 1


@inlined
def _update_counts(
    inputs: _Inputs,
    extents: Extents,
    buffers: DrawBuffers,
    active: _ActiveGroups,
    stream: int,
    topic: uint64,
    flag: int,
    change: int,
) -> None:
    """Add `change` to every count of this topic and flag but the word's; update coefficients."""
    cursor = active.cursors[stream]
    width = width_of(buffers)
    slot = active.slots[uint64(cursor.first_slot + flag)]
    own_change = float32(np.int32(change * (cursor.first_slot + flag == cursor.slot)))
    slot.flag_count += float32(change)
    slot.own_count += own_change
    vocabulary = uint64(cursor.vocabulary)
    cell = uint64(stream * width) + topic
    total_cell = vocabulary * uint64(width) + topic
    own_cell = uint64(cursor.slot * width) + topic
    other_cell = uint64((cursor.slot ^ 1) * width) + topic
    copied = active.own[other_cell] if not len(inputs.has_many_slots) else 0
    inputs.totals[total_cell] = total = inputs.totals[total_cell] + change
    active.own[own_cell] = own = active.own[own_cell] + own_change
    scale = float32(1) / (float32(total) + inputs.beta_sum[vocabulary])
    own_term = (own + inputs.alpha[topic]) * scale
    blend = active.blend
    set_coefficient(
        buffers.coefficients, buffers.chunk_sums, stream, topic, width, own_term, extents
    )
    if len(inputs.has_many_slots):
        active.scales[cell] = scale
    else:
        value = float32(copied) * scale
        set_coefficient(blend.coefficients, blend.chunk_sums, stream, topic, width, value, extents)


@inlined
def _compute_coefficients(
    inputs: _Inputs, extents: Extents, buffers: DrawBuffers, active: _ActiveGroups, stream: int
) -> None:
    """Recompute all of a stream's coefficients, in loops simple enough for LLVM to vectorize."""
    cursor = active.cursors[stream]
    width = width_of(buffers)
    topic_count = len(inputs.alpha)
    offset = stream * width
    own_row = cursor.slot * width
    other_row = (cursor.slot ^ 1) * width
    totals_row = cursor.vocabulary * width
    beta_sum = inputs.beta_sum[cursor.vocabulary]
    for k in range(topic_count):
        total = float32(inputs.totals[uint64(totals_row + k)])
        active.scales[uint64(offset + k)] = float32(1) / (total + beta_sum)
    for k in range(topic_count):
        tokens = active.own[uint64(own_row + k)] + inputs.alpha[k]
        buffers.coefficients[uint64(offset + k)] = tokens * active.scales[uint64(offset + k)]
    for k in range(0, 0 if len(inputs.has_many_slots) else width, LANES):
        copy_terms = load(active.own, other_row + k) * load(active.scales, offset + k)
        store(active.blend.coefficients, offset + k, copy_terms)
    resum_coefficients(buffers.coefficients, buffers.chunk_sums, stream, width, extents)
    resum_coefficients(active.blend.coefficients, active.blend.chunk_sums, stream, width, extents)


@inlined
def _weigh_pivots(
    inputs: _Inputs, extents: Extents, active: _ActiveGroups, stream: int, width: int
) -> None:
    """Set the blend's two weights. With over two slots, recompute its coefficients as well."""
    cursor = active.cursors[stream]
    blend = active.blend
    offset = stream * width
    slot = active.slots[uint64(cursor.slot)]
    blend.own_weight[stream] = _flag_term(inputs, slot) / (slot.own_count + inputs.alpha_sum)
    if not len(inputs.has_many_slots):
        blend.copy_weight[stream] = _copy_weight(inputs, active.slots[uint64(cursor.slot ^ 1)])
        return
    for m in range(cursor.first_slot, cursor.first_slot + cursor.slot_count):
        active.slots[uint64(m)].copy_weight = _copy_weight(inputs, active.slots[uint64(m)])
    slot.copy_weight = 0
    blend.copy_weight[stream] = 1
    for k in range(0, width, LANES):
        copies = splat(float32(0))
        for m in range(cursor.first_slot, cursor.first_slot + cursor.slot_count):
            weight = splat(active.slots[uint64(m)].copy_weight)
            copies = copies + weight * load(active.own, m * width + k)
        store(blend.coefficients, offset + k, copies * load(active.scales, offset + k))
    resum_coefficients(blend.coefficients, blend.chunk_sums, stream, width, extents)


@inlined
def _flag_term(inputs: _Inputs, slot: np.record) -> float32:
    """`flags[m] + flag_prior[m]`."""
    return float32(slot.flag_count * inputs.flag_weight + slot.flag_prior)


@inlined
def _copy_weight(inputs: _Inputs, slot: np.record) -> float32:
    """The factor of `own[m, k]` in the weight of copying from slot m.

    A slot without own tokens has a row of zeros, so any finite factor will do for it.
    """
    return float32(_flag_term(inputs, slot) / max(slot.own_count, float32(1)))


@inlined
def _draw_flag(
    inputs: _Inputs, buffers: DrawBuffers, active: _ActiveGroups, stream: int, topic: uint64
) -> int:
    """Draw the flag of the stream's token, given the topic that it drew."""
    cursor = active.cursors[stream]
    blend = active.blend
    width = width_of(buffers)
    cell = uint64(stream * width) + topic
    own_term = blend.own_weight[stream] * buffers.coefficients[cell]
    copy_term = blend.copy_weight[stream] * blend.coefficients[cell]
    remainder = uniform(buffers) * (own_term + copy_term) - own_term
    if not len(inputs.has_many_slots):
        return int((cursor.slot - cursor.first_slot) ^ (remainder > 0))
    chosen = cursor.slot
    for m in range(cursor.first_slot, cursor.first_slot + cursor.slot_count):
        weight = active.slots[uint64(m)].copy_weight * active.own[uint64(m * width) + topic]
        chosen += (m - chosen) * ((remainder > 0) & (weight > 0))
        remainder -= weight * active.scales[cell]
    return int(chosen - cursor.first_slot)


@inlined
def _start_side(layout: Layout, pivots: Pivots, cursor: np.record) -> None:
    """Move the cursor to the group's next side."""
    side = cursor.next_side
    cursor.token = layout.side_starts[side]
    cursor.side_end = layout.side_starts[side + 1]
    cursor.vocabulary = layout.side_vocabularies[side]
    cursor.slot = cursor.first_slot + pivots.slots[side]
    cursor.next_side = side + 1


@inlined
def _start_group(
    layout: Layout,
    sample: Sample,
    pivots: Pivots,
    group: int,
    cursor: np.record,
    active: _ActiveGroups,
    width: int,
) -> None:
    """Move the cursor to the group's start, and count the group's flags and own tokens."""
    cursor.next_side = layout.group_starts[group]
    cursor.group_end = layout.group_starts[group + 1]
    cursor.slot_count = 2
    for side in range(cursor.next_side, cursor.group_end):
        cursor.slot_count = max(cursor.slot_count, pivots.slots[side] + 1)
    active.own[cursor.first_slot * width : (cursor.first_slot + cursor.slot_count) * width] = 0
    for m in range(cursor.first_slot, cursor.first_slot + cursor.slot_count):
        active.slots[m].flag_count = active.slots[m].flag_prior = active.slots[m].own_count = 0
    for side in range(cursor.next_side, cursor.group_end):
        own_slot = cursor.first_slot + pivots.slots[side]
        active.slots[own_slot].flag_prior = pivots.flag_priors[side]
        for token in range(layout.side_starts[side], layout.side_starts[side + 1]):
            flag_slot = uint64(cursor.first_slot + sample.flags[uint64(token)])
            is_own = float32(np.int32(flag_slot == uint64(own_slot)))
            active.slots[flag_slot].flag_count += float32(1)
            active.slots[flag_slot].own_count += is_own
            active.own[flag_slot * uint64(width) + sample.topics[uint64(token)]] += is_own
