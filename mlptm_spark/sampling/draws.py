"""The draws that a kernel has in hand, and its random numbers.

Every kind draws topics with weight `coefficient[k] * (count[k] + beta)`. One draw is a long chain
of dependent instructions, so several are made side by side, one for each *stream*, a step at a
time. Indices are unsigned, which spares numba's test for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from mlptm_spark.jit.compiler import inlined
from mlptm_spark.jit.simd import WIDTH, aligned_zeros
from mlptm_spark.sampling.state import Counts

BLOCK = 2 * WIDTH  # topics whose coefficients share a sum
_MOST_UNROLLED = 16
_MOST_STREAMS = 12
_CACHED_FLOATS = 2048  # the streams' rows must stay in the first-level cache
_GROUPS_A_STREAM = 16  # with fewer, the groups in hand would be much of the partition


class Draws(NamedTuple):
    """A draw for each stream. The first five arrays ask, and `topics` answers."""

    coefficients: np.ndarray  # float32 (streams * width,), zero in the padding
    masses: np.ndarray  # for word lists: see `new_masses`
    rows: np.ndarray  # uint64 (streams,): the word's offset in dense counts, or its row of spans
    coming_rows: np.ndarray  # uint64 (streams,): the same of a word to fetch meanwhile
    betas: np.ndarray  # float32 (streams,)
    topics: np.ndarray  # int64 (streams,)
    cells: np.ndarray  # int64 (streams,): where in a word's list the topic was found, or -1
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
    masses: np.ndarray
    first: np.ndarray  # float32 (streams,)
    second: np.ndarray  # float32 (streams,)


def stream_count(groups: int, width: int) -> int:
    return max(1, min(_MOST_STREAMS, max(2, _CACHED_FLOATS // width), groups // _GROUPS_A_STREAM))


def new_masses(streams: int, width: int) -> np.ndarray:
    """For each stream, the sum of all coefficients and then of each block of them."""
    return np.zeros((streams, 1 + -(-width // BLOCK)))


def new_draws(streams: int, counts: Counts, seed: int, unroll: bool = True) -> Draws:
    width = counts.totals.shape[1]
    unroll = unroll and counts.spans is None and width // WIDTH <= _MOST_UNROLLED
    return Draws(
        coefficients=aligned_zeros(streams, width).ravel(),
        masses=new_masses(streams, width),
        rows=np.zeros(streams, uint64),
        coming_rows=np.zeros(streams, uint64),
        betas=np.zeros(streams, float32),
        topics=np.zeros(streams, np.int64),
        cells=np.zeros(streams, np.int64),
        sums=aligned_zeros(streams, width).ravel(),
        ladders=aligned_zeros(streams, 2 * WIDTH).ravel(),
        targets=np.zeros(streams, float32),
        generator=np.array([seed], uint64),
        width=width,
        unrolled=(0,) * (width // WIDTH * unroll),
    )


@inlined
def width_of(draws: Draws) -> int:
    return WIDTH * len(draws.unrolled) or draws.width


@inlined
def uniform(draws: Draws) -> float32:
    draws.generator[0], chance = next_chance(draws.generator[0])
    return chance


@inlined
def next_chance(state: uint64) -> tuple[uint64, float32]:
    """Knuth's MMIX generator. Only its top bits are used, made odd to stay inside (0, 1)."""
    state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
    return state, float32(np.int32(state >> uint64(40)) | np.int32(1)) * float32(2.0**-24)
