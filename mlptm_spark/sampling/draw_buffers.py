"""The draws that a kernel has in hand, and its random numbers.

Every kind draws topics with weight `coefficient[k] * (count[k] + beta)`. One draw is a long chain
of dependent instructions, so several are made side by side, one for each *stream*, a step at a
time. Indices are unsigned, which spares numba's test for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from mlptm_spark.jit.compiler import inlined
from mlptm_spark.jit.simd import LANES, aligned_zeros
from mlptm_spark.sampling.state import Counts

CHUNK = 2 * LANES  # topics whose coefficients share a sum
_MAX_UNROLLED_VECTORS = 16
_MAX_STREAMS = 12
_CACHED_FLOATS = 2048  # the streams' rows must stay in the first-level cache
_GROUPS_PER_STREAM = 16  # with fewer, the groups in hand would be much of the partition


class DrawBuffers(NamedTuple):
    """A draw for each stream. The first five arrays ask, and `topics` answers."""

    coefficients: np.ndarray  # float32 (streams * width,), zero in the padding
    chunk_sums: np.ndarray  # for word lists: see `new_chunk_sums`
    rows: np.ndarray  # uint64 (streams,): the word's offset in dense counts, or its row of spans
    prefetch_rows: np.ndarray  # uint64 (streams,): the same of a word to fetch meanwhile
    betas: np.ndarray  # float32 (streams,)
    topics: np.ndarray  # int64 (streams,)
    cells: np.ndarray  # int64 (streams,): where in a word's list the topic was found, or -1
    lane_sums: np.ndarray  # float32 (streams * width,): each lane's running sum of weights
    lane_cdfs: np.ndarray  # float32 (streams * 32,): 16 zeros, then the running sum across lanes
    thresholds: np.ndarray  # float32 (streams,)
    random_state: np.ndarray  # uint64 (1,): the random state
    width: int
    # One element a vector, or none for long rows. Numba compiles once for each length of tuple,
    # which makes a short row's width a constant and unrolls its loops.
    unrolled: tuple[int, ...]


class Blend(NamedTuple):
    """Makes a stream's coefficient `first * coefficients[k] + second * others[k]`."""

    coefficients: np.ndarray  # float32, as `coefficients`
    chunk_sums: np.ndarray
    own_weight: np.ndarray  # float32 (streams,)
    copy_weight: np.ndarray  # float32 (streams,)


def stream_count(groups: int, width: int) -> int:
    return max(1, min(_MAX_STREAMS, max(2, _CACHED_FLOATS // width), groups // _GROUPS_PER_STREAM))


def new_chunk_sums(streams: int, width: int) -> np.ndarray:
    """For each stream, the sum of all coefficients and then of each block of them."""
    return np.zeros((streams, 1 + -(-width // CHUNK)))


def new_buffers(streams: int, counts: Counts, seed: int, unroll: bool = True) -> DrawBuffers:
    width = counts.totals.shape[1]
    unroll = unroll and counts.extents is None and width // LANES <= _MAX_UNROLLED_VECTORS
    return DrawBuffers(
        coefficients=aligned_zeros(streams, width).ravel(),
        chunk_sums=new_chunk_sums(streams, width),
        rows=np.zeros(streams, uint64),
        prefetch_rows=np.zeros(streams, uint64),
        betas=np.zeros(streams, float32),
        topics=np.zeros(streams, np.int64),
        cells=np.zeros(streams, np.int64),
        lane_sums=aligned_zeros(streams, width).ravel(),
        lane_cdfs=aligned_zeros(streams, 2 * LANES).ravel(),
        thresholds=np.zeros(streams, float32),
        random_state=np.array([seed], uint64),
        width=width,
        unrolled=(0,) * (width // LANES * unroll),
    )


@inlined
def width_of(draws: DrawBuffers) -> int:
    return LANES * len(draws.unrolled) or draws.width


@inlined
def uniform(draws: DrawBuffers) -> float32:
    draws.random_state[0], value = next_uniform(draws.random_state[0])
    return value


@inlined
def next_uniform(state: uint64) -> tuple[uint64, float32]:
    """Knuth's MMIX generator. Only its top bits are used, made odd to stay inside (0, 1)."""
    state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
    return state, float32(np.int32(state >> uint64(40)) | np.int32(1)) * float32(2.0**-24)
