"""Drawing from a word's list of topics, at a cost that follows the length of the list.

The weight has two parts: `coefficient[k] * count[k]`, which only the listed topics have, and
`coefficient[k] * beta`, whose sum is kept up to date. So the draw is exact (Yao et al. 2009).
"""

import numpy as np
from numpy import float32, uint64

from mlptm_spark.jit.compiler import inlined
from mlptm_spark.jit.simd import (
    WIDTH,
    count_below,
    gather,
    last_lane,
    load,
    prefetch,
    running_sum,
    splat,
    store,
    take_out,
)
from mlptm_spark.sampling.draws import BLOCK, Blend, Draws, uniform
from mlptm_spark.sampling.word_lists import FULL, ONE, insert

_PREFETCHED = 4  # cache lines of the coming word


@inlined
def draw(
    draws: Draws, streams: int, cells: np.ndarray, spans: np.ndarray, blend: Blend | None
) -> None:
    """`draws.topics` comes with each token's old topic, or -1, and that token leaves its list."""
    for s in range(streams):
        coming = spans[draws.coming_rows[s], 0]
        for line in range(_PREFETCHED):
            prefetch(cells, coming + line * WIDTH)
        _weigh(draws, s, cells, spans, blend)
    for s in range(streams):
        _pick(draws, s, cells, spans, blend)


@inlined
def count_drawn(draws: Draws, stream: int, cells: np.ndarray, spans: np.ndarray) -> None:
    """Another stream may have emptied or taken the cell since the draw."""
    cell = draws.cells[stream]
    topic = draws.topics[stream]
    if cell >= 0 and cells[uint64(cell)] >= ONE and cells[uint64(cell)] % ONE == topic:
        cells[uint64(cell)] += ONE
    else:
        insert(cells, spans, draws.rows[stream], topic)


@inlined
def shift_mass(
    masses: np.ndarray, stream: int, topic: int | uint64, old: float32, new: float32
) -> None:
    change = np.float64(new) - np.float64(old)
    masses[uint64(stream), 0] += change
    masses[uint64(stream), uint64(topic) // uint64(BLOCK) + uint64(1)] += change


@inlined
def sum_masses(masses: np.ndarray, stream: int, coefficients: np.ndarray, width: int) -> None:
    whole = 0.0
    for block in range(masses.shape[1] - 1):
        lanes = load(coefficients, stream * width + block * BLOCK)
        if block * BLOCK + WIDTH < width:
            lanes = lanes + load(coefficients, stream * width + block * BLOCK + WIDTH)
        masses[stream, block + 1] = mass = np.float64(last_lane(running_sum(lanes)))
        whole += mass
    masses[stream, 0] = whole


@inlined
def _weigh(draws: Draws, s: int, cells: np.ndarray, spans: np.ndarray, blend: Blend | None) -> None:
    first = spans[draws.rows[s], 0]
    used = spans[draws.rows[s], 1]
    own = s * draws.width
    old = draws.topics[s]
    total = splat(float32(-0.0))
    if blend is not None:
        keeping = splat(blend.first[s])
        copying = splat(blend.second[s])
    if used == FULL:
        if old >= 0:
            cells[uint64(first + old)] -= 1
        for k in range(0, draws.width, WIDTH):
            factors = load(draws.coefficients, own + k)
            if blend is not None:
                factors = keeping * factors + copying * load(blend.others, own + k)
            total = total + factors * load(cells, first + k)
            store(draws.sums, own + k, total)
    else:
        for k in range(0, used, WIDTH):
            factors = gather(draws.coefficients, own, cells, first + k)
            if blend is not None:
                factors = keeping * factors + copying * gather(blend.others, own, cells, first + k)
            total = total + factors * take_out(cells, first + k, old)
            store(draws.sums, own + k, total)
    store(draws.ladders, (2 * s + 1) * WIDTH, running_sum(total))


@inlined
def _pick(draws: Draws, s: int, cells: np.ndarray, spans: np.ndarray, blend: Blend | None) -> None:
    ladder = load(draws.ladders, (2 * s + 1) * WIDTH)
    listed = last_lane(ladder)
    mass = _mass(draws, s, 0, blend)
    target = uniform(draws) * (listed + draws.betas[s] * float32(mass))
    draws.cells[s] = -1
    if target >= listed:
        draws.topics[s] = _by_coefficient(draws, s, np.float64(uniform(draws)) * mass, blend)
        return
    first = spans[draws.rows[s], 0]
    used = spans[draws.rows[s], 1]
    place = count_below(ladder, splat(target))
    target -= draws.ladders[uint64((2 * s + 1) * WIDTH - 1 + place)]
    span = (draws.width if used == FULL else used) // WIDTH
    while span > 1:
        half = span >> 1
        reached = draws.sums[uint64(s * draws.width + place + (half - 1) * WIDTH)]
        place += (half * WIDTH) & (float32(reached - target).view(np.int32) >> 31)
        span -= half
    # Rounding can land on an empty cell, about once in ten million draws.
    if used == FULL and cells[uint64(first + place)]:
        draws.topics[s] = place
    elif cells[uint64(first + place)] >= ONE:
        draws.topics[s] = cells[uint64(first + place)] % ONE
        draws.cells[s] = first + place
    else:
        draws.topics[s] = max(draws.topics[s], 0)


@inlined
def _mass(draws: Draws, s: int, part: int, blend: Blend | None) -> float:
    mass: float = draws.masses[uint64(s), uint64(part)]
    if blend is not None:
        mass = blend.first[s] * mass + blend.second[s] * blend.masses[uint64(s), uint64(part)]
    return mass


@inlined
def _by_coefficient(draws: Draws, s: int, target: float, blend: Blend | None) -> int:
    """Find the block, then the topic. Rounding never gives a topic whose weight is 0."""
    block = 0
    chosen = max(draws.topics[s], 0)
    for block in range(draws.masses.shape[1] - 1):
        mass = _mass(draws, s, block + 1, blend)
        if target < mass:
            break
        target -= mass
    for topic in range(block * BLOCK, min((block + 1) * BLOCK, draws.width)):
        weight = draws.coefficients[uint64(s * draws.width + topic)]
        if blend is not None:
            other = blend.others[uint64(s * draws.width + topic)]
            weight = blend.first[s] * weight + blend.second[s] * other
        chosen = topic if weight > 0 else chosen
        target -= weight
        if target < 0:
            break
    return int(chosen)
