"""The steps that resample a token's topic, whether the counts are dense or topic lists.

A sweep calls `select_word` and `remove_token` for each stream, `draw_topics` once for all streams,
and then `add_token` for each. It keeps the coefficients current through `set_coefficient`.

`words` is `Counts.words`, flattened, and `extents` is `Counts.extents`. That is None for dense
counts, which numba knows when it compiles, so the tests on it cost nothing.
"""

import numpy as np
from numpy import float32, uint64

from mlptm_spark.jit.compiler import inlined
from mlptm_spark.jit.simd import LANES, last_lane, load, prefetch, prefix_sum, store
from mlptm_spark.sampling.by_group import dense_draw, sparse_draw
from mlptm_spark.sampling.draw_buffers import CHUNK, Blend, DrawBuffers, width_of

Extents = np.ndarray | None


@inlined
def select_word(
    buffers: DrawBuffers, stream: int, rows: np.ndarray, token: int, beta: float32, extents: Extents
) -> None:
    """Set the word of a stream's next draw: that of `token`, in `rows` (tokens,)."""
    row_stride = uint64(width_of(buffers) if extents is None else 1)
    buffers.word_offsets[stream] = rows[uint64(token)] * row_stride
    buffers.betas[stream] = beta
    buffers.prefetch_offsets[stream] = rows[uint64(min(token + 2, len(rows) - 1))] * row_stride
    if extents is not None:
        prefetch(extents, 2 * rows[uint64(min(token + 3, len(rows) - 1))])


@inlined
def remove_token(
    buffers: DrawBuffers, stream: int, topic: int | uint64, words: np.ndarray, extents: Extents
) -> None:
    """Subtract the token from its word's count in `topic`. Topic lists do so during the draw."""
    if extents is None:
        words[buffers.word_offsets[stream] + uint64(topic)] -= 1
    else:
        buffers.topics[stream] = topic


@inlined
def draw_topics(
    buffers: DrawBuffers,
    streams: int,
    words: np.ndarray,
    extents: Extents,
    topic_count: int,
    blend: Blend | None,
) -> None:
    """Draw a topic for each of the first `streams` streams, into `buffers.topics`."""
    if extents is None:
        dense_draw.draw_topics(buffers, streams, words, topic_count, blend)
    else:
        sparse_draw.draw_topics(buffers, streams, words, extents, blend)


@inlined
def add_token(buffers: DrawBuffers, stream: int, words: np.ndarray, extents: Extents) -> None:
    """Add the token to its word's count in the topic that the stream drew."""
    if extents is None:
        words[buffers.word_offsets[stream] + uint64(buffers.topics[stream])] += 1
    else:
        sparse_draw.add_token(buffers, stream, words, extents)


@inlined
def set_coefficient(
    coefficients: np.ndarray,
    chunk_sums: np.ndarray,
    stream: int,
    topic: int | uint64,
    width: int,
    value: float32,
    extents: Extents,
) -> None:
    """Write one of the `coefficients` (streams * width,), and update the sums that include it."""
    cell = uint64(stream * width) + uint64(topic)
    if extents is not None:
        change = np.float64(value) - np.float64(coefficients[cell])
        chunk_sums[uint64(stream), 0] += change
        chunk_sums[uint64(stream), uint64(topic) // uint64(CHUNK) + uint64(1)] += change
    coefficients[cell] = value


@inlined
def resum_coefficients(
    coefficients: np.ndarray, chunk_sums: np.ndarray, stream: int, width: int, extents: Extents
) -> None:
    """Recompute a stream's `chunk_sums`. Call it after writing its `coefficients` directly."""
    if extents is not None:
        total = 0.0
        for chunk in range(chunk_sums.shape[1] - 1):
            lanes = load(coefficients, stream * width + chunk * CHUNK)
            if chunk * CHUNK + LANES < width:
                lanes = lanes + load(coefficients, stream * width + chunk * CHUNK + LANES)
            chunk_sums[stream, chunk + 1] = chunk_sum = np.float64(last_lane(prefix_sum(lanes)))
            total += chunk_sum
        chunk_sums[stream, 0] = total


@inlined
def reset_to_bases(buffers: DrawBuffers, stream: int, vocabulary: int) -> None:
    """Give the stream the coefficients of a group without topics; see `group_lists`."""
    width = buffers.width
    buffers.lists.base_offsets[stream] = vocabulary * width
    for k in range(0, width, LANES):
        bases = load(buffers.lists.bases, vocabulary * width + k)
        store(buffers.coefficients, stream * width + k, bases)
    for column in range(buffers.chunk_sums.shape[1]):
        buffers.chunk_sums[stream, column] = buffers.base_chunk_sums[vocabulary, column]
