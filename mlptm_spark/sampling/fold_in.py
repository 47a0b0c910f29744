"""A new document's mixture, with the topics held fixed (Vulić et al. 2015, equation 10).

Each token is shared among the topics in proportion to `mixture[k] * P(word | k)`, and the mixture
becomes `(shares[k] + alpha[k]) / (tokens + sum(alpha))`, until it settles. Nothing is random, so a
mixture depends on its document alone.
"""

import numpy as np
from numpy import float32

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.jit.simd import WIDTH, last_lane, load, running_sum, splat, store

MOST_STEPS = 50
_SETTLED = 1e-3  # the total weight that a step still moves


@kernel
def word_probabilities(
    data: np.ndarray,
    indices: np.ndarray,
    starts: np.ndarray,
    words: np.ndarray,
    beta: float,
    scales: np.ndarray,
) -> np.ndarray:
    """`(count + beta) * scales[k]` for the given rows of a CSR matrix: float32 (words, width)."""
    rows = np.empty((len(words), len(scales)), float32)
    for i, word in enumerate(words):
        for k in range(len(scales)):
            rows[i, k] = float32(beta) * scales[k]
        for cell in range(starts[word], starts[word + 1]):
            rows[i, indices[cell]] += float32(data[cell]) * scales[indices[cell]]
    return rows


@kernel
def fold_in(
    rows: np.ndarray, times: np.ndarray, alpha: np.ndarray, steps: int = MOST_STEPS
) -> np.ndarray:
    """The mixture, from `word_probabilities` of the distinct words and their frequencies."""
    topics = len(alpha)
    width = rows.shape[1]
    mixture = np.zeros(width, float32)
    gains = np.zeros(width, float32)
    mixture[:topics] = 1 / topics
    total = times.sum() + alpha.sum()
    for _ in range(steps):
        gains[:] = 0
        for word in range(len(times)):
            lanes = splat(float32(0))
            for k in range(0, width, WIDTH):
                lanes = lanes + load(mixture, k) * load(rows, word * width + k)
            weight = splat(float32(times[word]) / last_lane(running_sum(lanes)))
            for k in range(0, width, WIDTH):
                store(gains, k, load(gains, k) + weight * load(rows, word * width + k))
        moved = 0.0
        for k in range(topics):
            share = (mixture[k] * gains[k] + alpha[k]) / total
            moved += abs(share - mixture[k])
            mixture[k] = share
        if moved < _SETTLED:
            break
    return mixture[:topics]


@kernel
def fold_in_all(
    documents: tuple[np.ndarray, ...],
    counts: tuple[np.ndarray, ...],
    beta: float,
    scales: np.ndarray,
    alpha: np.ndarray,
    steps: int,
) -> np.ndarray:
    """Both tuples are CSR arrays: documents by rows of the counts, and those rows by topics."""
    times, words, starts = documents
    mixtures = np.zeros((len(starts) - 1, len(alpha)), float32)
    for document in range(len(mixtures)):
        first = starts[document]
        last = starts[document + 1]
        if first < last:
            rows = word_probabilities(
                counts[0], counts[1], counts[2], words[first:last], beta, scales
            )
            mixtures[document] = fold_in(rows, times[first:last], alpha, steps)
    return mixtures
