"""The Gibbs sweep of JointLDA and MuTo, whose topics are distributions over dictionary entries.

A token draws its topic k and one of its word's entries c together, with the weight

    (tokens of the group in k + alpha[k]) * (n[c, k] + beta) / (n[k] + entries * beta)

A token whose word has no entry, as in MuTo, is not counted, and draws by the first factor alone.
"""

import numpy as np
from numpy import float32

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.sampling.state import CsrArrays

NO_ENTRY = -1


@kernel
def sweep_entries(
    words: np.ndarray,
    group_starts: np.ndarray,
    entries_of_words: CsrArrays,
    sample: tuple[np.ndarray, np.ndarray],
    counts: np.ndarray,
    priors: tuple[np.ndarray, float],
    draws: np.ndarray,
) -> None:
    """Update the `sample`, which has each token's topic and entry, and `counts` (entries, topics).

    `draws` has two random numbers below 1 for each token.
    """
    topics, entries = sample
    alpha, beta = priors
    _, choices, choice_starts = entries_of_words
    totals = counts.sum(axis=0) + len(counts) * beta
    scales = (1 / totals).astype(float32)
    weights = np.empty(len(alpha), float32)
    for group in range(len(group_starts) - 1):
        in_group = alpha.copy()
        for token in range(group_starts[group], group_starts[group + 1]):
            in_group[topics[token]] += entries[token] != NO_ENTRY
        for token in range(group_starts[group], group_starts[group + 1]):
            first = choice_starts[words[token]]
            end = choice_starts[words[token] + 1]
            if first == end:
                topics[token] = _drawn(in_group, draws[token, 0])
                continue
            _count(counts, totals, scales, in_group, entries[token], topics[token], -1)
            weights[:] = (end - first) * beta
            for choice in range(first, end):
                row = counts[choices[choice]]
                for k in range(len(weights)):
                    weights[k] += float32(row[k])
            for k in range(len(weights)):
                weights[k] *= float32(in_group[k]) * scales[k]
            topic = _drawn(weights, draws[token, 0])
            left = 0.0
            for choice in range(first, end):
                left += counts[choices[choice], topic] + beta
            left *= draws[token, 1]
            for choice in range(first, end):
                entries[token] = choices[choice]
                left -= counts[choices[choice], topic] + beta
                if left < 0:
                    break
            topics[token] = topic
            _count(counts, totals, scales, in_group, entries[token], topic, 1)


@inlined
def _count(
    counts: np.ndarray,
    totals: np.ndarray,
    scales: np.ndarray,
    in_group: np.ndarray,
    entry: int,
    topic: int,
    change: int,
) -> None:
    counts[entry, topic] += change
    in_group[topic] += change
    totals[topic] += change
    scales[topic] = 1 / totals[topic]


@inlined
def _drawn(weights: np.ndarray, draw: float) -> int:
    left = 0.0
    for k in range(len(weights)):
        left += weights[k]
    left *= draw
    for k in range(len(weights) - 1):
        left -= weights[k]
        if left < 0:
            return k
    return len(weights) - 1
