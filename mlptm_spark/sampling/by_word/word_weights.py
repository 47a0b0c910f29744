"""The weights of BiLDA's conditional, word by word, which `word_draw` and `expected_counts` share.

A word's counts are read once for all of its tokens, and a token needs only its group's short list
of topics. As in F+LDA (Yu et al. 2015), topic k's weight is split into two buckets:

- `coefficient[k] * in_group[k]`, which is summed over the group's list.
- `coefficient[k] * alpha[k]`, the smoothing bucket, whose sum is kept up to date.

Here the *coefficient* is `(words[w, k] + beta) * scale[k]`, and the *scale* is
`1 / (totals[l, k] + V * beta)`, times SwitchLDA's factor. The counts include the token, so its own
topic is weighed apart from the buckets.

Tokens are weighed in *batches*, a step at a time for the whole batch, so that the processor works
on many at once. An *entry* is a batch's tokens of one group, which share the sum of its list.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy import float32, float64, uint64

from mlptm_spark.jit import simd
from mlptm_spark.jit.compiler import inlined
from mlptm_spark.jit.simd import LANES, aligned_zeros, last_lane, load, prefix_sum, splat, store
from mlptm_spark.sampling.by_word.group_counts import GroupCounts
from mlptm_spark.sampling.by_word.word_order import LOOKAHEAD, WordOrder
from mlptm_spark.sampling.state import Counts, Priors
from mlptm_spark.sampling.topic_lists import DENSE_ROW, ONE_TOKEN

MAX_BATCH = 32  # tokens
signed: Any = np.int64  # numba's own `int` leaves a number unsigned

# `start` is the list's first cell, and `offset` its first in `Buffers.lane_sums`. A cell's count is
# `cell >> shift`.
_ENTRY = np.dtype([(name, np.int64) for name in ("group", "start", "length", "offset", "shift")])


class Inputs(NamedTuple):
    alpha: np.ndarray  # float32 (width,), in the units of the groups' counts
    beta: np.ndarray  # float32 (vocabularies,)
    beta_sum: np.ndarray  # float32 (vocabularies,): V * beta
    eta: float32
    is_switchlda: bool
    is_in_groups: bool  # whether the groups' counts have the tokens yet
    is_in_words: bool  # whether `Counts` has the tokens; if not, it stays as it is

    @classmethod
    def of(cls, priors: Priors, width: int, *options: bool) -> Self:
        alpha = aligned_zeros(1, width).ravel()
        alpha[: len(priors.alpha)] = priors.alpha / priors.own_side_weight
        beta_sum = (priors.beta * priors.vocabulary_sizes).astype(float32)
        return cls(alpha, priors.beta.astype(float32), beta_sum, float32(priors.eta), *options)


class Buffers(NamedTuple):
    word: np.ndarray  # int32 (width,): the visited word's counts
    scales: np.ndarray  # (width,)
    coefficients: np.ndarray  # (width,)
    entries: np.ndarray  # `_ENTRY` (batch,)
    entry_of_token: np.ndarray  # (batch,)
    lane_sums: np.ndarray  # for each cell of each entry's list, the weights before it in its lane
    lane_cdfs: np.ndarray  # for each entry, 16 zeros and then the lanes' cumulative totals

    @classmethod
    def of(cls, width: int) -> Self:
        return cls(
            aligned_zeros(1, width, np.int32).ravel(),
            aligned_zeros(1, width).ravel(),
            aligned_zeros(1, width).ravel(),
            np.zeros(MAX_BATCH + 1, _ENTRY),
            np.zeros(MAX_BATCH, np.uint32),
            aligned_zeros(MAX_BATCH, width).ravel(),
            aligned_zeros(MAX_BATCH, 2 * LANES).ravel(),
        )


@inlined
def scale_of(totals: np.ndarray, inputs: Inputs, vocabulary: int, topic: int, less: int) -> float32:
    """The topic's scale, if it had so many tokens `less`."""
    total = float32(totals[uint64(vocabulary), uint64(topic)] - less)
    scale = float32(1) / (total + inputs.beta_sum[uint64(vocabulary)])
    if inputs.is_switchlda:
        topic_total = 0
        for language in range(len(totals)):
            topic_total += totals[language, uint64(topic)]
        all_etas = float32(len(totals)) * inputs.eta
        scale *= (total + inputs.eta) / (float32(topic_total - less) + all_etas)
    return float32(scale)


@inlined
def open_vocabulary(totals: np.ndarray, inputs: Inputs, vocabulary: int, buffers: Buffers) -> None:
    for topic in range(len(buffers.scales)):
        buffers.scales[topic] = scale_of(totals, inputs, vocabulary, topic, 0)


@inlined
def open_word(
    counts: Counts, row: int, inputs: Inputs, vocabulary: int, buffers: Buffers
) -> tuple[float64, float32]:
    """Fill the buffers for this word. Returns the smoothing bucket's sum, and the word's tokens."""
    assert counts.extents is not None
    start = counts.extents[row, 0]
    length = counts.extents[row, 1]
    word = buffers.word
    if length == DENSE_ROW:
        for topic in range(len(word)):
            word[uint64(topic)] = counts.words[uint64(start + topic)]
    else:
        word[:] = 0
        for cell in counts.words[start : start + length]:
            word[uint64(cell % ONE_TOKEN)] += cell // ONE_TOKEN
    beta = splat(inputs.beta[vocabulary])
    smoothing = tokens = splat(float32(0))
    for k in range(0, len(word), LANES):
        coefficients = (load(word, k) + beta) * load(buffers.scales, k)
        store(buffers.coefficients, k, coefficients)
        smoothing = smoothing + coefficients * load(inputs.alpha, k)
        tokens = tokens + load(word, k)
    return float64(last_lane(prefix_sum(smoothing))), last_lane(prefix_sum(tokens))


@inlined
def sum_lists(order: WordOrder, first: int, end: int, groups: GroupCounts, buffers: Buffers) -> int:
    """Find the entries of a batch of tokens, and sum each one's list. Returns their number."""
    cells, extents = groups
    count = 0
    previous = -1
    for token in range(first, end):
        simd.prefetch(extents, 2 * order.groups[uint64(token + LOOKAHEAD)])
        group = order.groups[uint64(token)]
        buffers.entries[uint64(count)].group = group
        count += group != previous
        buffers.entry_of_token[uint64(token - first)] = count - 1
        previous = group
    for number in range(count):
        entry = buffers.entries[uint64(number)]
        entry.start = start = extents[uint64(entry.group), 0]
        length = extents[uint64(entry.group), 1]
        entry.length = length = len(buffers.word) if length == DENSE_ROW else length
        entry.shift = 0 if extents[uint64(entry.group), 1] == DENSE_ROW else 16
        simd.prefetch(cells, start)
        simd.prefetch(cells, start + LANES * (length > LANES))
        simd.prefetch(cells, start + 2 * LANES * (length > 2 * LANES))
    offset = 0
    for number in range(count):
        entry = buffers.entries[uint64(number)]
        entry.offset = offset
        total = splat(float32(0))
        cell = entry.start
        last = cell + entry.length
        if entry.shift:
            while cell < last:
                store(buffers.lane_sums, offset, total)
                coefficients = simd.gather(buffers.coefficients, 0, cells, cell)
                total = total + coefficients * simd.cell_counts(cells, cell)
                cell += LANES
                offset += LANES
        else:
            for k in range(0, entry.length, LANES):
                store(buffers.lane_sums, offset + k, total)
                total = total + load(buffers.coefficients, k) * load(cells, cell + k)
            offset += entry.length
        store(buffers.lane_cdfs, (2 * number + 1) * LANES, prefix_sum(total))
    return count


@inlined
def list_weight(buffers: Buffers, entry: int) -> float32:
    return float32(buffers.lane_cdfs[uint64((2 * entry + 2) * LANES - 1)])


@inlined
def topic_and_count(groups: GroupCounts, entry: np.record, position: int) -> tuple[int, int]:
    """Of a cell in the entry's list."""
    cell = signed(groups.cells[uint64(entry.start + position)])
    return (cell & (ONE_TOKEN - 1) if entry.shift else position), cell >> entry.shift


@inlined
def own_weight(
    totals: np.ndarray, inputs: Inputs, vocabulary: int, buffers: Buffers, topic: int, in_group: int
) -> float32:
    """The whole weight of a token's own topic, once the token is left out of the counts."""
    in_word = float32(buffers.word[uint64(topic)] - inputs.is_in_words)
    scale = scale_of(totals, inputs, vocabulary, topic, inputs.is_in_words)
    coefficient = (in_word + inputs.beta[uint64(vocabulary)]) * scale
    return float32((float32(in_group - 1) + inputs.alpha[uint64(topic)]) * coefficient)
