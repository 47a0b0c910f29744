"""The collapsed Gibbs sweep of CorrLDA, SymCorrLDA and NPSymCorrLDA (Cai et al. 2015).

A flag's value is a *slot* of its group, and each side belongs to one slot. In the symmetric models
every side has its own; for CorrLDA see `samplers/corrlda.py`. `flags[m]` counts the group's tokens
whose flag is m. `own[m, k]` counts the tokens of topic k whose side and flag are both slot m. For a
token of slot l, left out of every count, flag m and topic k have the weight

    (flags[m] + flag_prior[m]) * own[m, k] / sum(own[m]) * word(k)

where `alpha[k]` is added to `own[l, k]`, and `word(k)` is P(the token's word | topic k).

The kernel sums the flag out, draws the topic, and then draws the flag given the topic. The sum is a
`Blend` of two rows of coefficients: one for m = l, and one for copying from any other slot. A
token changes each row in two places.

With over two slots, the second row mixes the other slots in proportions that follow `flags`. It is
built from an upper *bound* on each of those counts, and rebuilt only when a count nears its bound
or falls far below. A draw of slot m is kept with the probability `weight / bounded weight`, and
otherwise made again, so the conditional stays exact.

Several streams make the counts stale in the same ways as in `shared_mixture`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import LANES, aligned_zeros, load, splat, store
from mlptm_spark.sampling import draw_buffers
from mlptm_spark.sampling.by_group import group_lists, topic_draw
from mlptm_spark.sampling.by_group.topic_draw import Extents, resum_coefficients, set_coefficient
from mlptm_spark.sampling.diagonals import first_token_from, tokens_of
from mlptm_spark.sampling.draw_buffers import Blend, DrawBuffers, uniform, width_of
from mlptm_spark.sampling.state import ALL_ROWS, FLAG_TYPE, Counts, Layout, Priors, RowRange, Sample
from mlptm_spark.sampling.topic_lists import ONE_TOKEN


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
    rows: RowRange
    # A boolean that numba knows as it compiles: a tuple of length 1 for true, and of 0 for false.
    has_many_slots: tuple[int, ...]  # over two


class _ActiveGroups(NamedTuple):
    """The state of the groups that are being sampled, one for each stream."""

    cursors: np.ndarray  # `_CURSOR` (streams,)
    slots: np.ndarray  # `_SLOT` (streams * max slots,)
    own: np.ndarray  # float32 (streams * max slots * width,): `own[m, k]`
    # float32 (streams * width,): with over two slots, the sum of their `copy_weight * own[m, k]`
    mixed: np.ndarray
    blend: Blend
    flags: np.ndarray  # int64 (streams,): those just drawn


# A stream's position. Its group has `slot_count` slots, from `first_slot` on, and `slot` is the
# current side's. Both index `_ActiveGroups.slots`. With two slots, `slot ^ 1` is the other one.
_CURSOR_FIELDS = (
    *("token", "slice_end", "next_side", "group_end", "vocabulary"),
    *("first_slot", "slot", "slot_count", "margin"),  # a bound starts `margin` above its count
)
_CURSOR = np.dtype([(name, np.int64) for name in _CURSOR_FIELDS])
# `flags[m]`, `flag_prior[m]`, `sum(own[m])`, the bound on the first, and its `_copy_weight`.
_SLOT_FIELDS = ("flag_count", "flag_prior", "own_count", "bound", "copy_weight")
_SLOT = np.dtype([(name, float32) for name in _SLOT_FIELDS])
_TOKENS_PER_MARGIN = 64  # so about one draw in this many is made again, for each other slot
_REJECTED = -1  # in place of a flag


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
    rows: RowRange = ALL_ROWS,
) -> None:
    """Draw the topic and flag of each token whose row is in `rows`, in place."""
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
        rows,
        (0,) * (max_slots > 2),
    )
    blend = Blend(
        aligned_zeros(streams, width).ravel(),
        draw_buffers.new_chunk_sums(streams, width),
        *np.zeros((2, streams), float32),
    )
    own = aligned_zeros(streams * max_slots, width).ravel()
    mixed = aligned_zeros(streams, width).ravel()
    slots = np.zeros(streams * max_slots, _SLOT)
    active = _ActiveGroups(
        np.zeros(streams, _CURSOR), slots, own, mixed, blend, np.zeros(streams, np.int64)
    )
    active.cursors["first_slot"] = max_slots * np.arange(streams)
    bases = priors.base_coefficients(counts.totals[:, : len(priors.alpha)])
    buffers = draw_buffers.new_buffers(streams, counts, seed, bases=bases)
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
            if cursor.token < cursor.slice_end:
                steps = min(steps, cursor.slice_end - cursor.token)
                s += 1
                stale = False
            elif cursor.next_side < cursor.group_end:
                _start_side(layout, pivots, inputs.rows, cursor)
                stale = cursor.token < cursor.slice_end
            elif next_group < len(layout.group_starts) - 1:
                _start_group(layout, sample, pivots, next_group, cursor, active, width_of(buffers))
                _list_own_topics(buffers, active, s)
                next_group += 1
                stale = False
            else:  # no group is left: the last stream takes this one's place
                streams -= 1
                active.cursors[s] = active.cursors[streams]
                _list_own_topics(buffers, active, s)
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
        if _weigh_pivots(inputs, active, s):
            _compute_coefficients(inputs, extents, buffers, active, s)
    topic_draw.draw_topics(buffers, streams, inputs.words, extents, len(inputs.alpha), active.blend)
    for s in range(streams):
        active.flags[s] = _draw_flag(inputs, buffers, active, s, uint64(buffers.topics[s]))
    for s in range(streams):
        cursor = active.cursors[s]
        token = uint64(cursor.token)
        if len(inputs.has_many_slots) and active.flags[s] == _REJECTED:  # the next step tries again
            buffers.topics[s] = sample.topics[token]
            buffers.cells[s] = -1
        else:
            sample.topics[token] = buffers.topics[s]
            sample.flags[token] = active.flags[s]
            cursor.token += 1
        topic = uint64(buffers.topics[s])
        topic_draw.add_token(buffers, s, inputs.words, extents)
        _update_counts(inputs, extents, buffers, active, s, topic, sample.flags[token], 1)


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
    copied = active.mixed[cell] if len(inputs.has_many_slots) else active.own[other_cell]
    inputs.totals[total_cell] = total = inputs.totals[total_cell] + change
    active.own[own_cell] = own = active.own[own_cell] + own_change
    scale = float32(1) / (float32(total) + inputs.beta_sum[vocabulary])
    own_term = (own + inputs.alpha[topic]) * scale
    blend = active.blend
    set_coefficient(
        buffers.coefficients, buffers.chunk_sums, stream, topic, width, own_term, extents
    )
    copy_term = float32(copied * scale)
    set_coefficient(blend.coefficients, blend.chunk_sums, stream, topic, width, copy_term, extents)


@inlined
def _compute_coefficients(
    inputs: _Inputs, extents: Extents, buffers: DrawBuffers, active: _ActiveGroups, stream: int
) -> None:
    """Recompute all of a stream's coefficients, in loops simple enough for LLVM to vectorize."""
    cursor = active.cursors[stream]
    blend = active.blend
    width = width_of(buffers)
    offset = stream * width
    if len(inputs.has_many_slots):
        _mix_slots(inputs, active, stream, width)
    if extents is not None and buffers.lists.is_on:
        topic_draw.reset_to_bases(buffers, stream, cursor.vocabulary)
        blend.coefficients[offset : offset + width] = 0
        blend.chunk_sums[stream] = 0
        for position in range(buffers.lists.lengths[stream]):
            topic = uint64(buffers.lists.topics[uint64(offset + position)] % ONE_TOKEN)
            _update_counts(inputs, extents, buffers, active, stream, topic, 0, 0)
        return
    own = active.own[cursor.slot * width :]
    other = active.own[(cursor.slot ^ 1) * width :]
    copied = active.mixed[offset:] if len(inputs.has_many_slots) else other
    totals = inputs.totals[cursor.vocabulary * width :]
    beta_sum = inputs.beta_sum[cursor.vocabulary]
    for k in range(len(inputs.alpha)):
        scale = float32(1) / (float32(totals[k]) + beta_sum)
        buffers.coefficients[uint64(offset + k)] = (own[k] + inputs.alpha[k]) * scale
        blend.coefficients[uint64(offset + k)] = copied[k] * scale
    resum_coefficients(buffers.coefficients, buffers.chunk_sums, stream, width, extents)
    resum_coefficients(blend.coefficients, blend.chunk_sums, stream, width, extents)


@inlined
def _mix_slots(inputs: _Inputs, active: _ActiveGroups, stream: int, width: int) -> None:
    """Set new bounds, and mix the other slots' own tokens by them."""
    cursor = active.cursors[stream]
    slots = range(cursor.first_slot, cursor.first_slot + cursor.slot_count)
    for m in slots:
        slot = active.slots[uint64(m)]
        slot.bound = slot.flag_count + float32(cursor.margin)
        slot.copy_weight = _copy_weight(inputs, slot, slot.bound) * float32(m != cursor.slot)
    for k in range(0, width, LANES):
        copies = splat(float32(0))
        for m in slots:
            weight = splat(active.slots[uint64(m)].copy_weight)
            copies = copies + weight * load(active.own, m * width + k)
        store(active.mixed, stream * width + k, copies)


@inlined
def _weigh_pivots(inputs: _Inputs, active: _ActiveGroups, stream: int) -> bool:
    """Set the blend's two weights. Returns whether a count has strayed from its bound."""
    cursor = active.cursors[stream]
    blend = active.blend
    own = active.slots[uint64(cursor.slot)]
    flag_term = _flag_term(inputs, own, own.flag_count)
    blend.own_weight[stream] = flag_term / (own.own_count + inputs.alpha_sum)
    if not len(inputs.has_many_slots):
        other = active.slots[uint64(cursor.slot ^ 1)]
        blend.copy_weight[stream] = _copy_weight(inputs, other, other.flag_count)
        return False
    blend.copy_weight[stream] = 1
    has_strayed = False
    for m in range(cursor.first_slot, cursor.first_slot + cursor.slot_count):
        room = active.slots[uint64(m)].bound - active.slots[uint64(m)].flag_count
        has_strayed |= (m != cursor.slot) & ((room < 0) | (room > 3 * cursor.margin))
    return has_strayed


@inlined
def _flag_term(inputs: _Inputs, slot: np.record, flag_count: float32) -> float32:
    """`flags[m] + flag_prior[m]`."""
    return float32(flag_count * inputs.flag_weight + slot.flag_prior)


@inlined
def _copy_weight(inputs: _Inputs, slot: np.record, flag_count: float32) -> float32:
    """The factor of `own[m, k]` in the weight of copying from slot m.

    A slot without own tokens has a row of zeros, so any finite factor will do for it.
    """
    return float32(_flag_term(inputs, slot, flag_count) / max(slot.own_count, float32(1)))


@inlined
def _draw_flag(
    inputs: _Inputs, buffers: DrawBuffers, active: _ActiveGroups, stream: int, topic: uint64
) -> int:
    """Draw the flag of the stream's token, given the topic that it drew, or give `_REJECTED`."""
    cursor = active.cursors[stream]
    blend = active.blend
    width = width_of(buffers)
    cell = uint64(stream * width) + topic
    own_term = blend.own_weight[stream] * buffers.coefficients[cell]
    copy_term = blend.copy_weight[stream] * blend.coefficients[cell]
    remainder = uniform(buffers) * (own_term + copy_term) - own_term
    if not len(inputs.has_many_slots):
        return int((cursor.slot - cursor.first_slot) ^ (remainder > 0))
    if remainder <= 0 or copy_term == 0:
        return int(cursor.slot - cursor.first_slot)
    remainder *= active.mixed[cell] / copy_term
    for m in range(cursor.first_slot, cursor.first_slot + cursor.slot_count):
        slot = active.slots[uint64(m)]
        own = active.own[uint64(m * width) + topic] * float32(m != cursor.slot)
        remainder -= _copy_weight(inputs, slot, slot.flag_count) * own
        if remainder < 0:
            return int(m - cursor.first_slot)
    return _REJECTED


@inlined
def _list_own_topics(buffers: DrawBuffers, active: _ActiveGroups, stream: int) -> None:
    """A topic that has only copies in the group has its base coefficient."""
    cursor = active.cursors[stream]
    own = active.own[cursor.first_slot * buffers.width :][: cursor.slot_count * buffers.width]
    group_lists.start_list(buffers.lists, stream, buffers.width, own)


@inlined
def _start_side(layout: Layout, pivots: Pivots, rows: RowRange, cursor: np.record) -> None:
    """Move the cursor to the group's next side."""
    side = cursor.next_side
    end = layout.side_starts[side + 1]
    cursor.token = first_token_from(layout.token_rows, layout.side_starts[side], end, rows[0])
    cursor.slice_end = first_token_from(layout.token_rows, cursor.token, end, rows[1])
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
    cursor.margin = 1 + len(sample.topics[tokens_of(layout, group)]) // _TOKENS_PER_MARGIN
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
