"""A token's draw in three steps, on dense counts or on word lists.

`spans` is None for dense counts. Numba then compiles only that branch, and otherwise the other.
"""

import numpy as np
from numpy import float32, uint64

from mlptm_spark.jit.compiler import inlined
from mlptm_spark.jit.simd import prefetch
from mlptm_spark.sampling import dense_draw, sparse_draw
from mlptm_spark.sampling.draws import Blend, Draws, width_of

Spans = np.ndarray | None


@inlined
def aim(
    draws: Draws, stream: int, rows: np.ndarray, token: int, beta: float32, spans: Spans
) -> None:
    """Name the word of a stream's next draw."""
    step = uint64(width_of(draws) if spans is None else 1)
    draws.rows[stream] = rows[uint64(token)] * step
    draws.betas[stream] = beta
    draws.coming_rows[stream] = rows[uint64(min(token + 2, len(rows) - 1))] * step
    if spans is not None:
        prefetch(spans, 2 * rows[uint64(min(token + 3, len(rows) - 1))])


@inlined
def leave_out(
    draws: Draws, stream: int, topic: int | uint64, words: np.ndarray, spans: Spans
) -> None:
    """Take the token out of its word's counts, by the time of the draw."""
    if spans is None:
        words[draws.rows[stream] + uint64(topic)] -= 1
    else:
        draws.topics[stream] = topic


@inlined
def draw(
    draws: Draws, streams: int, words: np.ndarray, spans: Spans, topics: int, blend: Blend | None
) -> None:
    """Fill `draws.topics[:streams]`."""
    if spans is None:
        dense_draw.draw(draws, streams, words, topics, blend)
    else:
        sparse_draw.draw(draws, streams, words, spans, blend)


@inlined
def count_drawn(draws: Draws, stream: int, words: np.ndarray, spans: Spans) -> None:
    if spans is None:
        words[draws.rows[stream] + uint64(draws.topics[stream])] += 1
    else:
        sparse_draw.count_drawn(draws, stream, words, spans)


@inlined
def set_coefficient(
    values: np.ndarray,
    masses: np.ndarray,
    stream: int,
    topic: int | uint64,
    width: int,
    value: float32,
    spans: Spans,
) -> None:
    cell = uint64(stream * width) + uint64(topic)
    if spans is not None:
        sparse_draw.shift_mass(masses, stream, topic, values[cell], value)
    values[cell] = value


@inlined
def renewed(values: np.ndarray, masses: np.ndarray, stream: int, width: int, spans: Spans) -> None:
    """To be called when all of a stream's coefficients have been written anew."""
    if spans is not None:
        sparse_draw.sum_masses(masses, stream, values, width)
