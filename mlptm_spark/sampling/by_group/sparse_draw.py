"""Drawing a topic from a word's list, at a cost that grows with the length of the list.

As in SparseLDA (Yao et al. 2009), the weight is split into two buckets, and the draw stays exact:

- `coefficient[k] * count[k]`, which is 0 unless topic k is in the list. It is summed for each draw.
- `coefficient[k] * beta`, the smoothing bucket. Its sums are kept up to date in `chunk_sums`.

A word with a dense row sums the first bucket over its group's list instead; see `group_lists`.

`cells` and `extents` are the arrays that `topic_lists` describes, and `s` is a stream.
"""

import numpy as np
from numpy import float32, uint64

from mlptm_spark.jit import simd
from mlptm_spark.jit.compiler import inlined
from mlptm_spark.jit.simd import LANES, gather, load, splat, store
from mlptm_spark.sampling.by_group import group_lists
from mlptm_spark.sampling.draw_buffers import CHUNK, Blend, DrawBuffers, uniform
from mlptm_spark.sampling.topic_lists import DENSE_ROW, ONE_TOKEN, insert

_PREFETCHED_LINES = 4  # cache lines of an upcoming word's list


@inlined
def draw_topics(
    buffers: DrawBuffers, streams: int, cells: np.ndarray, extents: np.ndarray, blend: Blend | None
) -> None:
    """Remove each stream's token from its word's list, and draw its new topic.

    On entry `buffers.topics` holds each token's old topic, or -1 if it has none; on exit, the new.
    """
    for s in range(streams):
        next_list = extents[buffers.prefetch_offsets[s], 0]
        for line in range(_PREFETCHED_LINES):
            simd.prefetch(cells, next_list + line * LANES)
        _sum_weights(buffers, s, cells, extents, blend)
    for s in range(streams):
        _pick_topic(buffers, s, cells, extents, blend)


@inlined
def add_token(buffers: DrawBuffers, stream: int, cells: np.ndarray, extents: np.ndarray) -> None:
    """Count the token in the cell that the draw found, unless another stream has changed it."""
    cell = buffers.cells[stream]
    topic = buffers.topics[stream]
    row = buffers.word_offsets[stream]
    group_lists.list_topic(buffers.lists, stream, buffers.width, topic)
    if extents[row, 1] == DENSE_ROW:
        cells[uint64(extents[row, 0] + topic)] += 1
        group_lists.change_base_weight(buffers.lists, stream, row, topic, 1)
    elif (
        cell >= 0 and cells[uint64(cell)] >= ONE_TOKEN and cells[uint64(cell)] % ONE_TOKEN == topic
    ):
        cells[uint64(cell)] += ONE_TOKEN
    else:
        insert(cells, extents, row, topic)


@inlined
def _sum_weights(
    buffers: DrawBuffers, s: int, cells: np.ndarray, extents: np.ndarray, blend: Blend | None
) -> None:
    """Remove the token from its list, and store the cumulative weights of the list's bucket."""
    start = extents[buffers.word_offsets[s], 0]
    length = extents[buffers.word_offsets[s], 1]
    offset = s * buffers.width
    old_topic = buffers.topics[s]
    total = splat(float32(-0.0))
    if blend is not None:
        own_weight = splat(blend.own_weight[s])
        copy_weight = splat(blend.copy_weight[s])
    lists = buffers.lists
    if length == DENSE_ROW and old_topic >= 0:
        cells[uint64(start + old_topic)] -= 1
        group_lists.change_base_weight(lists, s, buffers.word_offsets[s], old_topic, -1)
    if length == DENSE_ROW and group_lists.is_worth_using(lists, s, buffers.width):
        for k in range(offset, offset + lists.lengths[s], LANES):
            factors = gather(buffers.coefficients, offset, lists.topics, k)
            if blend is not None:
                copies = gather(blend.coefficients, offset, lists.topics, k)
                factors = own_weight * factors + copy_weight * copies
            counts = gather(cells, start, lists.topics, k) * simd.cell_counts(lists.topics, k)
            total = total + factors * counts
            store(buffers.lane_sums, k, total)
    elif length == DENSE_ROW:
        for k in range(0, buffers.width, LANES):
            factors = load(buffers.coefficients, offset + k)
            if blend is not None:
                factors = own_weight * factors + copy_weight * load(blend.coefficients, offset + k)
            total = total + factors * load(cells, start + k)
            store(buffers.lane_sums, offset + k, total)
    else:
        for k in range(0, length, LANES):
            factors = gather(buffers.coefficients, offset, cells, start + k)
            if blend is not None:
                copies = gather(blend.coefficients, offset, cells, start + k)
                factors = own_weight * factors + copy_weight * copies
            if old_topic >= 0:
                total = total + factors * simd.decrement_topic(cells, start + k, old_topic)
            else:  # write nothing, since other threads may be reading this list
                total = total + factors * simd.cell_counts(cells, start + k)
            store(buffers.lane_sums, offset + k, total)
    store(buffers.lane_cdfs, (2 * s + 1) * LANES, simd.prefix_sum(total))


@inlined
def _pick_topic(
    buffers: DrawBuffers, s: int, cells: np.ndarray, extents: np.ndarray, blend: Blend | None
) -> None:
    """Pick a bucket, and then a topic in it."""
    lists = buffers.lists
    row = buffers.word_offsets[s]
    start = extents[row, 0]
    length = extents[row, 1]
    is_dense = length == DENSE_ROW
    by_group = is_dense and group_lists.is_worth_using(lists, s, buffers.width)
    list_weight = buffers.lane_cdfs[uint64((2 * s + 2) * LANES - 1)]
    coefficient_sum = _chunk_sum(buffers, s, 0, blend)
    exact_weight = list_weight + buffers.betas[s] * float32(coefficient_sum)
    unlisted_weight = float32(0)
    base_factor = float32(1)
    if by_group:
        if blend is not None:
            base_factor = blend.own_weight[s]
        unlisted_weight = group_lists.base_weight(lists, s, buffers.width, row, cells, start)
    buffers.cells[s] = -1
    threshold = uniform(buffers) * (exact_weight + base_factor * unlisted_weight)
    while by_group and threshold > exact_weight:
        threshold = uniform(buffers) * unlisted_weight
        topic = group_lists.pick_unlisted(lists, s, buffers.width, cells, start, threshold)
        if topic >= 0:
            buffers.topics[s] = topic
            return
        threshold = uniform(buffers) * (exact_weight + base_factor * unlisted_weight)
    if threshold >= list_weight:
        beta_threshold = np.float64(uniform(buffers)) * coefficient_sum
        buffers.topics[s] = _pick_by_coefficient(buffers, s, beta_threshold, blend)
        return
    if is_dense:
        length = lists.lengths[s] if by_group else buffers.width
    position = _position_of(buffers, s, length, threshold)
    if by_group:
        position = lists.topics[uint64(s * buffers.width + position)] % ONE_TOKEN
    # Rounding can land on an empty cell, about once in ten million draws.
    if is_dense and cells[uint64(start + position)]:
        buffers.topics[s] = position
    elif cells[uint64(start + position)] >= ONE_TOKEN:
        buffers.topics[s] = cells[uint64(start + position)] % ONE_TOKEN
        buffers.cells[s] = start + position
    else:
        buffers.topics[s] = max(buffers.topics[s], 0)


@inlined
def _position_of(buffers: DrawBuffers, s: int, length: int, threshold: float32) -> int:
    """Where `length` summed weights reach the threshold: pick a lane, then count along it."""
    lane = simd.count_below(load(buffers.lane_cdfs, (2 * s + 1) * LANES), splat(threshold))
    threshold -= buffers.lane_cdfs[uint64((2 * s + 1) * LANES - 1 + lane)]
    bound = float32(threshold).view(np.uint32)  # floats that are not negative compare as their bits
    first = s * buffers.width + lane
    position = lane
    for k in range(first, first + length - LANES, LANES):
        position += LANES * (float32(buffers.lane_sums[uint64(k)]).view(np.uint32) < bound)
    return int(position)


@inlined
def _chunk_sum(buffers: DrawBuffers, s: int, column: int, blend: Blend | None) -> float:
    """One column of the stream's chunk sums, blended. Column 0 is the sum over all topics."""
    total: float = buffers.chunk_sums[uint64(s), uint64(column)]
    if blend is not None:
        copies = blend.chunk_sums[uint64(s), uint64(column)]
        total = blend.own_weight[s] * total + blend.copy_weight[s] * copies
    return total


@inlined
def _pick_by_coefficient(
    buffers: DrawBuffers, s: int, threshold: float, blend: Blend | None
) -> int:
    """Draw from the smoothing bucket: find the chunk, then the topic within it.

    Rounding never gives a topic whose weight is 0.
    """
    chunk = 0
    chosen = max(buffers.topics[s], 0)
    for chunk in range(buffers.chunk_sums.shape[1] - 1):
        chunk_sum = _chunk_sum(buffers, s, chunk + 1, blend)
        if threshold < chunk_sum:
            break
        threshold -= chunk_sum
    for topic in range(chunk * CHUNK, min((chunk + 1) * CHUNK, buffers.width)):
        weight = buffers.coefficients[uint64(s * buffers.width + topic)]
        if blend is not None:
            copies = blend.coefficients[uint64(s * buffers.width + topic)]
            weight = blend.own_weight[s] * weight + blend.copy_weight[s] * copies
        chosen = topic if weight > 0 else chosen
        threshold -= weight
        if threshold < 0:
            break
    return int(chosen)
