"""Inferring a new document's mixture, with the topics fixed (Vulić et al. 2015, equation 10).

Each step shares every token among the topics in proportion to `mixture[k] * P(word | k)`, and sets
the mixture to `(shares[k] + alpha[k]) / (tokens + sum(alpha))`, until it converges. Nothing is
random, so a mixture depends on its document alone.
"""

import numpy as np
from numpy import float32

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.jit.simd import LANES, last_lane, load, prefix_sum, splat, store
from mlptm_spark.sampling.state import CsrArrays

MAX_STEPS = 50
_TOLERANCE = 1e-3  # the mixture has converged when a step changes it by less, in the L1 norm


@kernel
def word_probabilities(
    counts: CsrArrays, words: np.ndarray, beta: float, scales: np.ndarray
) -> np.ndarray:
    """P(word | topic), as float32 (words, width): `(count + beta) * scales[k]`.

    counts  (rows, topics): the model's counts
    words   (words,): the rows that are wanted
    scales  float32 (width,): `1 / (the topic's tokens + V * beta)`, zero in the padding
    """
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
    """One document's mixture, as float32 (topics,).

    phi          float32 (words, width): `word_probabilities` of the document's distinct words
    frequencies  (words,): how often the document has each
    alpha        (topics,)
    """
    topic_count = len(alpha)
    width = phi.shape[1]
    mixture = np.zeros(width, float32)
    gradient = np.zeros(width, float32)
    mixture[:topic_count] = 1 / topic_count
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
        for k in range(topic_count):
            updated = (mixture[k] * gradient[k] + alpha[k]) / total
            change += abs(updated - mixture[k])
            mixture[k] = updated
        if change < _TOLERANCE:
            break
    return mixture[:topic_count]


@kernel
def fold_in_all(
    documents: CsrArrays,
    counts: CsrArrays,
    beta: float,
    scales: np.ndarray,
    alpha: np.ndarray,
    steps: int,
) -> np.ndarray:
    """The mixtures of many documents, as float32 (documents, topics). An empty one gets zeros.

    `documents` (documents, rows of `counts`) holds word frequencies. The other arrays are those of
    `word_probabilities` and `fold_in`.
    """
    frequencies, words, starts = documents
    mixtures = np.zeros((len(starts) - 1, len(alpha)), float32)
    for document in range(len(mixtures)):
        first = starts[document]
        last = starts[document + 1]
        if first < last:
            phi = word_probabilities(counts, words[first:last], beta, scales)
            mixtures[document] = fold_in(phi, frequencies[first:last], alpha, steps)
    return mixtures
