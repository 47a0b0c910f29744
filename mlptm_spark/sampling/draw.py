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
def draw(draws: Draws, streams: int, counts: np.ndarray, topics: int) -> None:
    """Fill `draws.topics[:streams]`. `counts` is the flattened matrix of words by topics."""
    _pick_lanes(draws, streams, counts)
    _pick_vectors(draws, streams)
    for s in range(streams):
        # Rounding can land on the padding, about once in ten million draws.
        draws.topics[s] = min(draws.topics[s], topics - 1)


@inlined
def _pick_lanes(draws: Draws, streams: int, counts: np.ndarray) -> None:
    width = width_of(draws)
    state = draws.generator[0]
    for s in range(streams):
        row, coming_row = np.int64(draws.rows[s]), np.int64(draws.coming_rows[s])
        beta, total = splat(draws.betas[s]), splat(float32(0))
        for k in range(0, width, WIDTH):
            prefetch(counts, coming_row + k)
            total = total + load(draws.coefficients, s * width + k) * (load(counts, row + k) + beta)
            store(draws.sums, s * width + k, total)
        # Knuth's MMIX generator. Only its top bits are used, made odd to stay inside (0, 1).
        state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
        chance = float32(np.int32(state >> uint64(40)) | np.int32(1)) * float32(2.0**-24)
        ladder = running_sum(total)
        store(draws.ladders, (2 * s + 1) * WIDTH, ladder)
        draws.targets[s] = target = chance * last_lane(ladder)
        draws.topics[s] = count_below(ladder, splat(target))
    draws.generator[0] = state


@inlined
def _pick_vectors(draws: Draws, streams: int) -> None:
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
