"""The working arrays of the topic draws, and the kernels' random numbers.

Every kind of model draws topic k with the weight `coefficient[k] * (count[k] + beta)`, where
`count` is the word's row and the coefficient holds all that does not depend on the word.

One draw is a long chain of dependent instructions, which leaves the processor mostly idle. So a
kernel samples several groups at once, each in its own *stream*, and does each step of a draw for
all streams before the next step. Indices are unsigned, which spares numba's test for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from mlptm_spark.jit.compiler import inlined
from mlptm_spark.jit.simd import LANES, aligned_zeros
from mlptm_spark.sampling.by_group.group_lists import GroupLists, new_group_lists
from mlptm_spark.sampling.state import Counts

CHUNK = 2 * LANES  # the number of consecutive topics whose coefficients share a partial sum
_MAX_UNROLLED_VECTORS = 16  # loops over longer rows are not unrolled
_MAX_STREAMS = 12
_CACHED_FLOATS = 2048  # the streams' rows must stay in the first-level cache
_MIN_STREAMS = 4  # wide rows are read in part, and their draws wait for memory
_GROUPS_PER_STREAM = 16  # with fewer, too much of a partition would be sampled at once


class DrawBuffers(NamedTuple):
    """The inputs, outputs and scratch space of one draw for each stream."""

    coefficients: np.ndarray  # float32 (streams * width,): input, zero in the padding
    chunk_sums: np.ndarray  # input, for topic lists only: see `new_chunk_sums`
    # uint64 (streams,): input, the word's offset in dense counts, or row of extents.
    word_offsets: np.ndarray
    prefetch_offsets: np.ndarray  # uint64 (streams,): input, the same for an upcoming word
    betas: np.ndarray  # float32 (streams,): input
    topics: np.ndarray  # int64 (streams,): output, the topic drawn
    cells: np.ndarray  # int64 (streams,): output, the topic's cell in the topic lists, or -1
    lane_sums: np.ndarray  # float32 (streams * width,): cumulative weights within each lane
    lane_cdfs: np.ndarray  # float32 (streams * 32,): 16 zeros, then the lanes' cumulative totals
    thresholds: np.ndarray  # float32 (streams,): a uniform number times the total weight
    random_state: np.ndarray  # uint64 (1,)
    lists: GroupLists  # for topic lists only
    base_chunk_sums: np.ndarray  # the chunk sums of each vocabulary's `lists.bases`
    width: int
    # One element for each vector of a row, or none for long rows. Numba compiles once for each
    # length of tuple, which makes a short row's width a constant and unrolls its loops.
    unrolled: tuple[int, ...]


class Blend(NamedTuple):
    """The correspondence models' second row of coefficients, for copying a pivot's topic.

    With it, a stream draws with the coefficients

        own_weight * draws.coefficients[k] + copy_weight * blend.coefficients[k]
    """

    coefficients: np.ndarray  # float32 (streams * width,)
    chunk_sums: np.ndarray  # see `new_chunk_sums`
    own_weight: np.ndarray  # float32 (streams,)
    copy_weight: np.ndarray  # float32 (streams,)


def stream_count(groups: int, width: int) -> int:
    """How many groups to sample at once, in a partition that has `groups` of them."""
    return max(
        1,
        min(_MAX_STREAMS, max(_MIN_STREAMS, _CACHED_FLOATS // width), groups // _GROUPS_PER_STREAM),
    )


def new_chunk_sums(streams: int, width: int) -> np.ndarray:
    """float64 (streams, 1 + chunks): the sum of all a stream's coefficients, then each chunk's."""
    return np.zeros((streams, 1 + -(-width // CHUNK)))


def new_buffers(
    streams: int, counts: Counts, seed: int, unroll: bool = True, bases: np.ndarray | None = None
) -> DrawBuffers:
    """Allocate the buffers. Without `unroll`, one compiled kernel serves every width.

    `bases` (vocabularies, topics) turns `group_lists` on, if the counts are wide topic lists.
    """
    width = counts.totals.shape[1]
    unroll = unroll and counts.extents is None and width // LANES <= _MAX_UNROLLED_VECTORS
    if counts.extents is None:
        lists = new_group_lists(streams, width, 0, None)
    else:
        lists = new_group_lists(streams, width, len(counts.extents), bases)
    by_vocabulary = lists.bases.reshape(-1, width).astype(np.float64)
    of_chunks = np.add.reduceat(by_vocabulary, np.arange(0, width, CHUNK), axis=1)
    return DrawBuffers(
        coefficients=aligned_zeros(streams, width).ravel(),
        chunk_sums=new_chunk_sums(streams, width),
        word_offsets=np.zeros(streams, uint64),
        prefetch_offsets=np.zeros(streams, uint64),
        betas=np.zeros(streams, float32),
        topics=np.zeros(streams, np.int64),
        cells=np.zeros(streams, np.int64),
        lane_sums=aligned_zeros(streams, width).ravel(),
        lane_cdfs=aligned_zeros(streams, 2 * LANES).ravel(),
        thresholds=np.zeros(streams, float32),
        random_state=np.array([seed], uint64),
        lists=lists,
        base_chunk_sums=np.column_stack([of_chunks.sum(axis=1), of_chunks]),
        width=width,
        unrolled=(0,) * (width // LANES * unroll),
    )


@inlined
def width_of(buffers: DrawBuffers) -> int:
    """The width of a row, as a compile-time constant where the loops are unrolled."""
    return LANES * len(buffers.unrolled) or buffers.width


@inlined
def uniform(buffers: DrawBuffers) -> float32:
    """The next random number in (0, 1)."""
    buffers.random_state[0], value = next_uniform(buffers.random_state[0])
    return value


@inlined
def next_uniform(state: uint64) -> tuple[uint64, float32]:
    """One step of Knuth's MMIX generator. Returns the new state and a random number.

    The number is the state's top 24 bits, made odd so that it lies strictly between 0 and 1.
    """
    state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
    return state, float32(np.int32(state >> uint64(40)) | np.int32(1)) * float32(2.0**-24)
