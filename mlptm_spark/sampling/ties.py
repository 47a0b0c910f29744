"""TiedLDA's word prior: the counts of other languages, carried over the *ties* between words.

The prior of word w in topic k is beta plus `sum over v of ties[w, v] * P(k | v)`. The samplers take
it as whole pseudo-counts, so they need no kernel of their own.
"""

import numpy as np
from numpy import uint64
from scipy.sparse import csr_array, vstack

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.jit.threads import in_threads
from mlptm_spark.sampling.state import CsrArrays, csr_arrays

_PART_ROWS = 1024


def carried_counts(ties: csr_array, counts: csr_array, seed: int, threads: int = 1) -> csr_array:
    """The prior (words, topics), rounded at random so that each cell keeps its expected value."""
    scales = 1 / np.maximum(counts.sum(axis=1), 1)
    offsets = np.random.default_rng(seed).random(ties.shape[0])

    def carry(first: int) -> csr_array:
        rows = slice(first, first + _PART_ROWS)
        arrays = (csr_arrays(ties[rows]), csr_arrays(counts))
        cells = _carry(*arrays, scales, offsets[rows], counts.shape[1])
        return csr_array(cells, shape=(len(offsets[rows]), counts.shape[1]))

    parts = in_threads(carry, range(0, ties.shape[0], _PART_ROWS), threads)
    return csr_array(vstack(parts, format="csr"))


@kernel
def _carry(
    ties: CsrArrays, counts: CsrArrays, scales: np.ndarray, offsets: np.ndarray, topic_count: int
) -> CsrArrays:
    """Each row's remainder, which starts at its offset, passes from one topic to the next."""
    weights, tied_words, tie_starts = ties
    tokens, topics, starts = counts
    data = np.empty(len(offsets) * topic_count + 1, np.int32)
    indices = np.empty(len(data), np.int32)
    row_starts = np.zeros(len(offsets) + 1, np.int32)
    sums = np.zeros(topic_count)
    cells = 0
    for row in range(len(offsets)):
        for tie in range(tie_starts[row], tie_starts[row + 1]):
            word = tied_words[tie]
            weight = weights[tie] * scales[word]
            for cell in range(uint64(starts[word]), uint64(starts[word + 1])):
                sums[uint64(topics[cell])] += weight * tokens[cell]
        running = offsets[row]
        given = 0
        for topic in range(topic_count if tie_starts[row] < tie_starts[row + 1] else 0):
            running += sums[topic]
            sums[topic] = 0
            data[uint64(cells)] = int(running) - given
            indices[uint64(cells)] = topic
            cells += int(running) > given
            given = int(running)
        row_starts[row + 1] = cells
    return data[:cells].copy(), indices[:cells].copy(), row_starts
