"""Draw topics with weight `coefficient[k] * (count[k] + beta)`, the form that every kind has.

One draw is a long chain of dependent instructions, so several are made side by side, one for each
*stream*, a step at a time. Topic k lies in lane `k % 16` of vector `k // 16`: a draw picks the
lane, then the vector. Indices are unsigned, which spares numba's test for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from mlptm_spark.sampling.compiler import inlined
from mlptm_spark.sampling.vectors import (
    WIDTH,
    aligned_zeros,
    count_below,
    last_lane,
    load,
    prefetch,
    running_sum,
    splat,
    store,
)

_MOST_UNROLLED = 16
_MOST_STREAMS = 12
_CACHED_FLOATS = 2048  # the streams' rows must stay in the first-level cache
_GROUPS_A_STREAM = 16  # with fewer, the groups in hand would be much of the partition
_TOKENS_AHEAD = 1


class Draws(NamedTuple):
    """A draw for each stream: the first four arrays ask, `topics` answers, the rest is scratch."""

    coefficients: np.ndarray  # float32 (streams * width,), zero in the padding
    rows: np.ndarray  # uint64 (streams,): the word's offset in the counts
    coming_rows: np.ndarray  # uint64 (streams,): the offset of a word to fetch meanwhile
    betas: np.ndarray  # float32 (streams,)
    topics: np.ndarray  # int64 (streams,)
    sums: np.ndarray  # float32 (streams * width,): each lane's running sum of weights
    ladders: np.ndarray  # float32 (streams * 32,): 16 zeros, then the running sum across lanes
    targets: np.ndarray  # float32 (streams,)
    generator: np.ndarray  # uint64 (1,): the random state
    width: int
    # One element a vector, or none for long rows. Numba compiles once for each length of tuple,
    # which makes a short row's width a constant and unrolls its loops.
    unrolled: tuple[int, ...]


class Blend(NamedTuple):
    """Makes a stream's coefficient `first * coefficients[k] + second * others[k]`."""

    others: np.ndarray  # float32, as `coefficients`
    first: np.ndarray  # float32 (streams,)
    second: np.ndarray  # float32 (streams,)


def stream_count(groups: int, width: int) -> int:
    return max(1, min(_MOST_STREAMS, max(2, _CACHED_FLOATS // width), groups // _GROUPS_A_STREAM))


def new_draws(streams: int, width: int, seed: int) -> Draws:
    vectors = width // WIDTH
    return Draws(
        coefficients=aligned_zeros(streams, width).ravel(),
        rows=np.zeros(streams, uint64),
        coming_rows=np.zeros(streams, uint64),
        betas=np.zeros(streams, float32),
        topics=np.zeros(streams, np.int64),
        sums=aligned_zeros(streams, width).ravel(),
        ladders=aligned_zeros(streams, 2 * WIDTH).ravel(),
        targets=np.zeros(streams, float32),
        generator=np.array([seed], uint64),
        width=width,
        unrolled=(0,) * vectors if vectors <= _MOST_UNROLLED else (),
    )


@inlined
def width_of(draws: Draws) -> int:
    return WIDTH * len(draws.unrolled) or draws.width


@inlined
def aim(draws: Draws, stream: int, rows: np.ndarray, token: int, beta: float32) -> None:
    """Name the word of a stream's next draw."""
    width = uint64(width_of(draws))
    draws.rows[stream], draws.betas[stream] = rows[uint64(token)] * width, beta
    draws.coming_rows[stream] = rows[uint64(min(token + _TOKENS_AHEAD, len(rows) - 1))] * width


@inlined
def uniform(draws: Draws) -> float32:
    draws.generator[0], chance = _next_chance(draws.generator[0])
    return chance


@inlined
def _next_chance(state: uint64) -> tuple[uint64, float32]:
    """Knuth's MMIX generator. Only its top bits are used, made odd to stay inside (0, 1)."""
    state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
    return state, float32(np.int32(state >> uint64(40)) | np.int32(1)) * float32(2.0**-24)


@inlined
def draw(draws: Draws, streams: int, counts: np.ndarray, topics: int, blend: Blend | None) -> None:
    """Fill `draws.topics[:streams]`. `counts` is the flattened matrix of words by topics."""
    _weigh(draws, streams, counts, blend)
    _pick_lanes(draws, streams)
    _pick_vectors(draws, streams, topics)


@inlined
def _weigh(draws: Draws, streams: int, counts: np.ndarray, blend: Blend | None) -> None:
    width = width_of(draws)
    for s in range(streams):
        row, coming_row = np.int64(draws.rows[s]), np.int64(draws.coming_rows[s])
        beta, total = splat(draws.betas[s]), splat(float32(-0.0))  # adding it compiles to nothing
        if blend is not None:
            first, second = splat(blend.first[s]), splat(blend.second[s])
        for k in range(0, width, WIDTH):
            prefetch(counts, coming_row + k)
            coefficients = load(draws.coefficients, s * width + k)
            if blend is not None:
                coefficients = first * coefficients + second * load(blend.others, s * width + k)
            total = total + coefficients * (load(counts, row + k) + beta)
            store(draws.sums, s * width + k, total)


@inlined
def _pick_lanes(draws: Draws, streams: int) -> None:
    width, state = width_of(draws), draws.generator[0]
    for s in range(streams):
        state, chance = _next_chance(state)
        ladder = running_sum(load(draws.sums, (s + 1) * width - WIDTH))
        store(draws.ladders, (2 * s + 1) * WIDTH, ladder)
        draws.targets[s] = target = chance * last_lane(ladder)
        draws.topics[s] = count_below(ladder, splat(target))
    draws.generator[0] = state


@inlined
def _pick_vectors(draws: Draws, streams: int, topics: int) -> None:
    """Bisect the running sums of each stream's lane."""
    width = width_of(draws)
    for s in range(streams):
        draws.targets[s] -= draws.ladders[uint64((2 * s + 1) * WIDTH - 1 + draws.topics[s])]
    span = width // WIDTH
    while span > 1:
        half = span >> 1
        for s in range(streams):
            reached = draws.sums[uint64(s * width + draws.topics[s] + (half - 1) * WIDTH)]
            # The sign as a mask: LLVM turns a comparison here into a branch, often mispredicted.
            passed = float32(reached - draws.targets[s]).view(np.int32) >> 31
            draws.topics[s] += (half * WIDTH) & passed
        span -= half
    for s in range(streams):
        # Rounding can land on the padding, about once in ten million draws. Arithmetic, since
        # `min` becomes a masked store, which some processors are very slow at.
        beyond = draws.topics[s] - (topics - 1)
        draws.topics[s] = topics - 1 + (beyond & (beyond >> 63))
