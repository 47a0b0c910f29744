"""Drawing from dense counts, at a cost that grows with the topics.

Topic k lies in lane `k % 16` of vector `k // 16`: a draw picks the lane, then the vector.
"""

import numpy as np
from numpy import float32, uint32, uint64

from mlptm_spark.jit.compiler import inlined
from mlptm_spark.jit.simd import (
    WIDTH,
    count_below,
    last_lane,
    line_length,
    load,
    prefetch,
    running_sum,
    splat,
    store,
)
from mlptm_spark.sampling.draws import Blend, Draws, next_chance, width_of


@inlined
def draw(draws: Draws, streams: int, counts: np.ndarray, topics: int, blend: Blend | None) -> None:
    """Fill `draws.topics[:streams]`. `counts` is the flattened matrix of words by topics."""
    _weigh(draws, streams, counts, blend)
    _pick_lanes(draws, streams, counts)
    _pick_vectors(draws, streams, counts, topics)


@inlined
def _fetch(draws: Draws, stream: int, counts: np.ndarray, third: int) -> None:
    """A third of the coming word's row. All at once would stall the processor."""
    lines = -(-width_of(draws) // line_length(counts))
    for line in range(lines * third // 3, lines * (third + 1) // 3):
        prefetch(counts, np.int64(draws.coming_rows[stream]) + line * line_length(counts))
    if third == 0 and width_of(draws) % line_length(counts):  # it may end in one line more
        prefetch(counts, np.int64(draws.coming_rows[stream]) + width_of(draws) - 1)


@inlined
def _weigh(draws: Draws, streams: int, counts: np.ndarray, blend: Blend | None) -> None:
    width = width_of(draws)
    for s in range(streams):
        row = np.int64(draws.rows[s])
        _fetch(draws, s, counts, 0)
        beta, total = splat(draws.betas[s]), splat(float32(-0.0))  # adding it compiles to nothing
        if blend is not None:
            first = splat(blend.first[s])
            second = splat(blend.second[s])
        for k in range(0, width, WIDTH):
            coefficients = load(draws.coefficients, s * width + k)
            if blend is not None:
                coefficients = first * coefficients + second * load(blend.others, s * width + k)
            total = total + coefficients * (load(counts, row + k) + beta)
            store(draws.sums, s * width + k, total)


@inlined
def _pick_lanes(draws: Draws, streams: int, counts: np.ndarray) -> None:
    width = width_of(draws)
    state = draws.generator[0]
    for s in range(streams):
        _fetch(draws, s, counts, 1)
        state, chance = next_chance(state)
        ladder = running_sum(load(draws.sums, (s + 1) * width - WIDTH))
        store(draws.ladders, (2 * s + 1) * WIDTH, ladder)
        draws.targets[s] = target = chance * last_lane(ladder)
        draws.topics[s] = count_below(ladder, splat(target))
    draws.generator[0] = state


@inlined
def _pick_vectors(draws: Draws, streams: int, counts: np.ndarray, topics: int) -> None:
    """Count the running sums of each stream's lane that lie below its target."""
    width = width_of(draws)
    for s in range(streams):
        _fetch(draws, s, counts, 2)
        lane = uint64(draws.topics[s])
        target = draws.targets[s] - draws.ladders[uint64((2 * s + 1) * WIDTH - 1) + lane]
        # Floats that are not negative compare as their bits do, which takes fewer instructions.
        bound = float32(target).view(uint32)
        passed = uint64(0)
        for k in range(0, width - WIDTH, WIDTH):
            passed += uint64(float32(draws.sums[uint64(s * width + k) + lane]).view(uint32) < bound)
        # Rounding can land on the padding, about once in ten million draws. Arithmetic, since
        # `min` becomes a masked store, which some processors are very slow at.
        beyond = np.int64(lane + passed * uint64(WIDTH)) - (topics - 1)
        draws.topics[s] = topics - 1 + (beyond & (beyond >> 63))
