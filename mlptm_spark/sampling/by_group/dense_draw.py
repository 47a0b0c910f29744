"""Drawing a topic from dense counts, at a cost that grows with the number of topics.

This is inverse-CDF sampling in two levels. Topic k lies in lane `k % 16` of vector `k // 16`. A
draw adds up the weights within each lane, picks a lane, and then picks a vector within that lane.
"""

import numpy as np
from numpy import float32, uint32, uint64

from mlptm_spark.jit import simd
from mlptm_spark.jit.compiler import inlined
from mlptm_spark.jit.simd import LANES, load, splat, store
from mlptm_spark.sampling.draw_buffers import Blend, DrawBuffers, next_uniform, width_of


@inlined
def draw_topics(
    buffers: DrawBuffers, streams: int, counts: np.ndarray, topic_count: int, blend: Blend | None
) -> None:
    """Fill `buffers.topics[:streams]`. `counts` is the flattened matrix (rows, width)."""
    _sum_weights(buffers, streams, counts, blend)
    _pick_lanes(buffers, streams, counts)
    _pick_vectors(buffers, streams, counts, topic_count)


@inlined
def _prefetch_third(buffers: DrawBuffers, stream: int, counts: np.ndarray, third: int) -> None:
    """Prefetch third 0, 1 or 2 of an upcoming word's row. All at once would stall the processor."""
    row = np.int64(buffers.prefetch_offsets[stream])
    line_items = simd.items_per_line(counts)
    lines = -(-width_of(buffers) // line_items)
    for line in range(lines * third // 3, lines * (third + 1) // 3):
        simd.prefetch(counts, row + line * line_items)
    if third == 0 and width_of(buffers) % line_items:  # the row may reach into one more line
        simd.prefetch(counts, row + width_of(buffers) - 1)


@inlined
def _sum_weights(
    buffers: DrawBuffers, streams: int, counts: np.ndarray, blend: Blend | None
) -> None:
    """Compute every topic's weight, and store each lane's cumulative sums in `lane_sums`."""
    width = width_of(buffers)
    for s in range(streams):
        row = np.int64(buffers.word_offsets[s])
        _prefetch_third(buffers, s, counts, 0)
        beta = splat(buffers.betas[s])
        total = splat(float32(-0.0))  # unlike +0.0, adding it compiles to nothing
        if blend is not None:
            own_weight = splat(blend.own_weight[s])
            copy_weight = splat(blend.copy_weight[s])
        for k in range(0, width, LANES):
            coefficients = load(buffers.coefficients, s * width + k)
            if blend is not None:
                copies = load(blend.coefficients, s * width + k)
                coefficients = own_weight * coefficients + copy_weight * copies
            total = total + coefficients * (load(counts, row + k) + beta)
            store(buffers.lane_sums, s * width + k, total)


@inlined
def _pick_lanes(buffers: DrawBuffers, streams: int, counts: np.ndarray) -> None:
    """Draw each stream's threshold, and store the lane where it falls in `buffers.topics`."""
    width = width_of(buffers)
    state = buffers.random_state[0]
    for s in range(streams):
        _prefetch_third(buffers, s, counts, 1)
        state, fraction = next_uniform(state)
        lane_cdf = simd.prefix_sum(load(buffers.lane_sums, (s + 1) * width - LANES))
        store(buffers.lane_cdfs, (2 * s + 1) * LANES, lane_cdf)
        buffers.thresholds[s] = threshold = fraction * simd.last_lane(lane_cdf)
        buffers.topics[s] = simd.count_below(lane_cdf, splat(threshold))
    buffers.random_state[0] = state


@inlined
def _pick_vectors(buffers: DrawBuffers, streams: int, counts: np.ndarray, topic_count: int) -> None:
    """Turn each stream's lane into a topic: count the lane's sums that lie below the threshold."""
    width = width_of(buffers)
    for s in range(streams):
        _prefetch_third(buffers, s, counts, 2)
        lane = uint64(buffers.topics[s])
        threshold = (
            buffers.thresholds[s] - buffers.lane_cdfs[uint64((2 * s + 1) * LANES - 1) + lane]
        )
        # Floats that are not negative compare as their bits do, which takes fewer instructions.
        bound = float32(threshold).view(uint32)
        vector = uint64(0)
        for k in range(0, width - LANES, LANES):
            lane_sum = float32(buffers.lane_sums[uint64(s * width + k) + lane])
            vector += uint64(lane_sum.view(uint32) < bound)
        # Rounding lands on the padding about once in ten million draws, so clamp. `min` would
        # compile to a masked store, which some processors are very slow at.
        excess = np.int64(lane + vector * uint64(LANES)) - (topic_count - 1)
        buffers.topics[s] = topic_count - 1 + (excess & (excess >> 63))
