"""Inferring a new document's mixture, with the topics fixed (Vulić et al. 2015, equation 10).

Each step shares every token among the topics in proportion to `mixture[k] * P(word | k)`, and sets
the mixture to `(shares[k] + alpha[k]) / (tokens + sum(alpha))`, until it converges. Nothing is
random, so a mixture depends on its document alone.

With many topics, a word has counts in few, and most topics soon have next to no share. So a few
steps go over the counts, and the others over the topics that are left, with momentum. The last step
always covers all topics, so none that should grow is missed.
"""

from typing import Any

import numpy as np
from numpy import float32

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.simd import LANES, last_lane, load, prefetch, prefix_sum, splat, store
from mlptm_spark.sampling.state import CsrArrays

MAX_STEPS = 50
_TOLERANCE = 1e-3  # the mixture has converged when a step changes it by less, in the L1 norm
_MIN_PRUNED_WIDTH = 512
_WHOLE_STEPS = 3  # before the first pruning
_PRUNED_STEPS = 20  # at most, between two steps over all topics
_MIN_ACTIVE_TOKENS = 0.05
_GROWING = 0.9  # a topic stays active if a step multiplies its weight by over this
_MOMENTUM = 0.8
# After steps that have converged, a step over all topics may change that much. Most of it is the
# topics that were left out, which settle at once.
_CHECKED_TOLERANCE = 3e-3
_AHEAD = 2  # words, whose counts are fetched before they are needed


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
        for k in range(0, len(scales), LANES):
            store(phi, i * len(scales) + k, splat(float32(beta)) * load(scales, k))
        # Unsigned indices spare numba its checks for negative ones.
        for cell in range(np.uint64(indptr[word]), np.uint64(indptr[word + 1])):
            topic = np.uint64(indices[cell])
            phi[i, topic] += float32(data[cell]) * scales[topic]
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
    background = np.zeros(len(frequencies), float32)
    total = frequencies.sum() + alpha.sum()
    for _ in range(steps):
        if _step(phi, frequencies, alpha, total, background, mixture, gradient) < _TOLERANCE:
            break
    return mixture[:topic_count]


@kernel
def _step(
    phi: np.ndarray,
    frequencies: np.ndarray,
    alpha: np.ndarray,
    total: float,
    background: np.ndarray,
    mixture: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Update `mixture` and `gradient`, and return the change.

    `background` (words,) is each word's probability from the topics that `phi` leaves out.
    """
    width = phi.shape[1]
    gradient[:] = 0
    in_fours = len(frequencies) // 4 * 4
    for word in range(0, in_fours, 4):
        _add_four_words(phi, word, frequencies, background, mixture, gradient)
    for word in range(in_fours, len(frequencies)):
        probability = _dot(mixture, phi, word) + background[word]
        weight = splat(float32(frequencies[word]) / probability)
        for k in range(0, width, LANES):
            store(gradient, k, load(gradient, k) + weight * load(phi, word * width + k))
    return _update(mixture, gradient, alpha, total)


@inlined
def _update(mixture: np.ndarray, gradient: np.ndarray, alpha: np.ndarray, total: float) -> float:
    change = 0.0
    for k in range(len(alpha)):
        updated = (mixture[k] * gradient[k] + alpha[k]) / total
        change += abs(updated - mixture[k])
        mixture[k] = updated
    return change


@inlined
def _add_four_words(
    phi: np.ndarray,
    word: int,
    frequencies: np.ndarray,
    background: np.ndarray,
    mixture: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """The same sums as word by word. Side by side, no addition waits for the one before."""
    width = phi.shape[1]
    row = word * width
    first = second = third = fourth = splat(float32(0))
    for k in range(0, width, LANES):
        weights = load(mixture, k)
        first = first + weights * load(phi, row + k)
        second = second + weights * load(phi, row + width + k)
        third = third + weights * load(phi, row + 2 * width + k)
        fourth = fourth + weights * load(phi, row + 3 * width + k)
    first = _word_weight(first, frequencies, background, word)
    second = _word_weight(second, frequencies, background, word + 1)
    third = _word_weight(third, frequencies, background, word + 2)
    fourth = _word_weight(fourth, frequencies, background, word + 3)
    for k in range(0, width, LANES):
        sums = load(gradient, k) + first * load(phi, row + k)
        sums = sums + second * load(phi, row + width + k)
        sums = sums + third * load(phi, row + 2 * width + k)
        store(gradient, k, sums + fourth * load(phi, row + 3 * width + k))


@inlined
def _word_weight(lanes: Any, frequencies: np.ndarray, background: np.ndarray, word: int) -> Any:
    """The word's frequency over its probability, whose terms are summed in `lanes`."""
    probability = float32(last_lane(prefix_sum(lanes))) + background[word]
    return splat(float32(frequencies[word]) / probability)


@kernel
def _fold_in_pruned(
    counts: CsrArrays,
    words: np.ndarray,
    frequencies: np.ndarray,
    beta: float,
    scales: np.ndarray,
    alpha: np.ndarray,
    steps: int,
) -> np.ndarray:
    """`fold_in` for many topics."""
    mixture = np.full(len(alpha), 1 / len(alpha), float32)
    total = frequencies.sum() + alpha.sum()
    tolerance = _TOLERANCE
    step = 0
    while step < steps:
        gradient = _gradient(counts, words, frequencies, beta, scales, mixture)
        step += 1
        if _update(mixture, gradient, alpha, total) < tolerance:
            break
        allowed = min(_PRUNED_STEPS, steps - step - 1)
        if step < _WHOLE_STEPS and allowed == _PRUNED_STEPS:
            _update(mixture, gradient, alpha, total)  # the first gradients change little
            mixture /= mixture.sum()
        if step >= _WHOLE_STEPS and allowed > 1:
            is_active = (mixture * gradient > _MIN_ACTIVE_TOKENS) | (gradient > _GROWING * total)
            active = np.flatnonzero(is_active)
            own = mixture[active]
            mixture[active] = 0
            phi, background = _active_probabilities(counts, words, beta, scales, mixture, active)
            made = _quick_steps(phi, frequencies, alpha[active], total, background, own, allowed)
            for _ in range(made):  # the other topics follow their last gradient
                for k in range(len(alpha)):
                    mixture[k] = (mixture[k] * gradient[k] + alpha[k]) / total
            mixture[active] = own
            step += made
            tolerance = _CHECKED_TOLERANCE if made < allowed else _TOLERANCE
    return mixture


@kernel
def _gradient(
    counts: CsrArrays,
    words: np.ndarray,
    frequencies: np.ndarray,
    beta: float,
    scales: np.ndarray,
    mixture: np.ndarray,
) -> np.ndarray:
    """That of `_step`, from the counts that are not 0."""
    data, indices, indptr = counts
    scaled = mixture.astype(np.float64) * scales[: len(mixture)]
    unseen = beta * scaled.sum()
    sums = np.zeros(len(mixture))
    weights = 0.0
    for place, word in enumerate(words):
        ahead = indptr[words[min(place + _AHEAD, len(words) - 1)]]
        prefetch(data, ahead)
        prefetch(indices, ahead)
        first = np.uint64(indptr[word])
        end = np.uint64(indptr[word + 1])
        weight = frequencies[place] / (unseen + _row_dot(counts, first, end, scaled))
        weights += weight
        for cell in range(first, end):
            sums[np.uint32(indices[cell])] += weight * data[cell]
    gradient: np.ndarray = (sums + beta * weights) * scales[: len(mixture)]
    return gradient.astype(float32)


@inlined
def _row_dot(counts: CsrArrays, first: np.uint64, end: np.uint64, by_topic: np.ndarray) -> float:
    """In two sums, so that an addition need not wait for the one before."""
    data, indices, _ = counts
    one = np.uint64(1)
    even = odd = 0.0
    while first + one < end:
        even += data[first] * by_topic[np.uint32(indices[first])]
        odd += data[first + one] * by_topic[np.uint32(indices[first + one])]
        first += one + one
    if first < end:
        even += data[first] * by_topic[np.uint32(indices[first])]
    return even + odd


@kernel
def _active_probabilities(
    counts: CsrArrays,
    words: np.ndarray,
    beta: float,
    scales: np.ndarray,
    others: np.ndarray,
    active: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`word_probabilities` of the active topics, and each word's probability from the others.

    `others` is the mixture, with 0 for the active topics.
    """
    data, indices, indptr = counts
    width = (len(active) // LANES + 1) * LANES  # so that the last column is spare
    columns = np.full(len(others), width - 1, np.uint32)
    own_scales = np.zeros(width, float32)
    for column, topic in enumerate(active):
        columns[topic] = column
        own_scales[column] = scales[topic]
    scaled = others.astype(np.float64) * scales[: len(others)]
    unseen = beta * scaled.sum()
    phi = np.zeros((len(words), width), float32)
    background = np.empty(len(words), float32)
    for place, word in enumerate(words):
        first = np.uint64(indptr[word])
        end = np.uint64(indptr[word + 1])
        background[place] = unseen + _row_dot(counts, first, end, scaled)
        for cell in range(first, end):
            phi[place, columns[np.uint32(indices[cell])]] = data[cell]
        for k in range(0, width, LANES):
            smoothed = load(phi, place * width + k) + splat(float32(beta))
            store(phi, place * width + k, smoothed * load(own_scales, k))
    return phi, background


@kernel
def _quick_steps(
    phi: np.ndarray,
    frequencies: np.ndarray,
    alpha: np.ndarray,
    total: float,
    background: np.ndarray,
    mixture: np.ndarray,
    steps: int,
) -> int:
    """Up to so many steps with Nesterov's momentum. Returns how many it made."""
    ahead = np.zeros(phi.shape[1], float32)
    gradient = np.zeros(phi.shape[1], float32)
    for k in range(len(mixture)):
        ahead[k] = mixture[k]
    for step in range(1, steps + 1):
        change = _step(phi, frequencies, alpha, total, background, ahead, gradient)
        for k in range(len(mixture)):
            updated = ahead[k]
            # In proportion where a weight falls, so that it stays above 0.
            ahead[k] += _MOMENTUM * (updated - mixture[k]) * min(updated / mixture[k], 1)
            mixture[k] = updated
        if change < _TOLERANCE:
            return step
    return steps


@inlined
def _dot(mixture: np.ndarray, phi: np.ndarray, word: int) -> float32:
    width = phi.shape[1]
    lanes = splat(float32(0))
    for k in range(0, width, LANES):
        lanes = lanes + load(mixture, k) * load(phi, word * width + k)
    return float32(last_lane(prefix_sum(lanes)))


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
        if first < last and len(scales) >= _MIN_PRUNED_WIDTH:
            own = (words[first:last], frequencies[first:last])
            mixtures[document] = _fold_in_pruned(counts, *own, beta, scales, alpha, steps)
        elif first < last:
            phi = word_probabilities(counts, words[first:last], beta, scales)
            mixtures[document] = fold_in(phi, frequencies[first:last], alpha, steps)
    return mixtures


@kernel
def mixed_counts(
    counts: CsrArrays, words: np.ndarray, starts: np.ndarray, beta: float, weights: np.ndarray
) -> np.ndarray:
    """For each document's `words`, the sum of `(count + beta) * weights[document, k]` over k."""
    sums = np.empty(len(words))
    for document, own in enumerate(weights):
        unseen = beta * own.sum()
        for place in range(starts[document], starts[document + 1]):
            first, end = counts[2][words[place]], counts[2][words[place] + 1]
            sums[place] = unseen + _row_dot(counts, np.uint64(first), np.uint64(end), own)
    return sums
