"""A new document's mixture, with the topics held fixed (Vulić et al. 2015, equation 10).

Each token is shared among the topics in proportion to `mixture[k] * P(word | k)`, and the mixture
becomes `(shares[k] + alpha[k]) / (tokens + sum(alpha))`, until it settles. Nothing is random, so a
mixture depends on its document alone.
"""

import numpy as np
from numpy import float32

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.jit.simd import LANES, last_lane, load, prefix_sum, splat, store
from mlptm_spark.sampling.state import CsrArrays

MAX_STEPS = 50
_TOLERANCE = 1e-3  # the total weight that a step still moves


@kernel
def word_probabilities(
    counts: CsrArrays, words: np.ndarray, beta: float, scales: np.ndarray
) -> np.ndarray:
    """`(count + beta) * scales[k]` for the given rows of a CSR matrix: float32 (words, width)."""
    data, indices, indptr = counts
    phi = np.empty((len(words), len(scales)), float32)
    for i, word in enumerate(words):
        for k in range(len(scales)):
            phi[i, k] = float32(beta) * scales[k]
        for cell in range(indptr[word], indptr[word + 1]):
            phi[i, indices[cell]] += float32(data[cell]) * scales[indices[cell]]
    return phi


@kernel
def fold_in(
    phi: np.ndarray, frequencies: np.ndarray, alpha: np.ndarray, steps: int = MAX_STEPS
) -> np.ndarray:
    """The mixture, from `word_probabilities` of the distinct words and their frequencies."""
    topics = len(alpha)
    width = phi.shape[1]
    mixture = np.zeros(width, float32)
    gradient = np.zeros(width, float32)
    mixture[:topics] = 1 / topics
    total = frequencies.sum() + alpha.sum()
    for _ in range(steps):
        gradient[:] = 0
        for word in range(len(frequencies)):
            lanes = splat(float32(0))
            for k in range(0, width, LANES):
                lanes = lanes + load(mixture, k) * load(phi, word * width + k)
            weight = splat(float32(frequencies[word]) / last_lane(prefix_sum(lanes)))
            for k in range(0, width, LANES):
                store(gradient, k, load(gradient, k) + weight * load(phi, word * width + k))
        change = 0.0
        for k in range(topics):
            updated = (mixture[k] * gradient[k] + alpha[k]) / total
            change += abs(updated - mixture[k])
            mixture[k] = updated
        if change < _TOLERANCE:
            break
    return mixture[:topics]


@kernel
def fold_in_all(
    documents: CsrArrays,
    counts: CsrArrays,
    beta: float,
    scales: np.ndarray,
    alpha: np.ndarray,
    steps: int,
) -> np.ndarray:
    """Both tuples are CSR arrays: documents by rows of the counts, and those rows by topics."""
    frequencies, words, starts = documents
    mixtures = np.zeros((len(starts) - 1, len(alpha)), float32)
    for document in range(len(mixtures)):
        first = starts[document]
        last = starts[document + 1]
        if first < last:
            phi = word_probabilities(counts, words[first:last], beta, scales)
            mixtures[document] = fold_in(phi, frequencies[first:last], alpha, steps)
    return mixtures
