"""The model's counts, from each token's whole conditional and not from its one draw.

This is the estimator CGS_p of Papanikolaou et al. (2017). One pass is as good as the mean of many
samples. `word_weights` defines the terms.
"""

import numpy as np
from numpy import uint64
from scipy.sparse import csr_array, vstack

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.threads import in_threads
from mlptm_spark.sampling.by_word.group_counts import GroupCounts
from mlptm_spark.sampling.by_word.word_order import WordOrder
from mlptm_spark.sampling.by_word.word_sweeps import arranged, visits_of
from mlptm_spark.sampling.by_word.word_weights import (
    MAX_BATCH,
    Buffers,
    Inputs,
    list_weight,
    open_vocabulary,
    open_word,
    own_weight,
    signed,
    sum_lists,
    topic_and_count,
)
from mlptm_spark.sampling.diagonals import Grid
from mlptm_spark.sampling.state import Counts, CsrArrays, Priors, Sample
from mlptm_spark.sampling.topic_lists import ONE_TOKEN

UNITS_PER_TOKEN = 64  # the result is in integers, which pack well and add up in any order
_LEAST_COUNT = 0.08  # smaller counts would double the model, for about 0.3% of perplexity
_CELLS_AT_ONCE = 1 << 18


def expected_counts(
    grid: Grid, sample: Sample, counts: Counts, priors: Priors, threads: int, switch: bool = False
) -> csr_array:
    """The grid's tokens' expected counts in units, as (rows, topics). `counts` is topic lists."""
    row_count = int(grid.slice_starts[-1])
    topic_count = len(priors.alpha)
    width = counts.totals.shape[1]
    partitions = in_threads(
        lambda each: arranged(each[0], each[1].topics, topic_count, row_count),
        grid.cut(sample),
        threads,
    )
    inputs = Inputs.of(priors, width, switch, True, True)
    step = max(1, _CELLS_AT_ONCE // width)

    def expect(first_row: int) -> csr_array:
        sums = np.zeros((min(step, row_count - first_row), width))
        buffers = Buffers.of(width)
        for order, groups in partitions:
            visits = visits_of(order, (first_row, first_row + step))
            bounds = (visits.start, visits.stop)
            _add_visits(order, *bounds, groups, counts, inputs, buffers, first_row, sums)
        return csr_array(_pruned(sums, _LEAST_COUNT), shape=(len(sums), topic_count))

    parts = in_threads(expect, range(0, row_count, step), threads)
    return vstack([csr_array((0, topic_count), dtype=np.int64), *parts], format="csr")


@kernel
def _add_visits(
    order: WordOrder,
    first: int,
    end: int,
    groups: GroupCounts,
    counts: Counts,
    inputs: Inputs,
    buffers: Buffers,
    first_row: int,
    sums: np.ndarray,
) -> None:
    """Add to `sums` (rows from `first_row` on, width)."""
    # Over a word's tokens: each topic's count in the token's group, over the sum of all weights.
    in_groups = np.zeros(len(buffers.word))
    inverses = np.zeros(MAX_BATCH)  # of the sums of all weights, added up by entry
    vocabulary = -1
    for visit in range(first, end):
        if order.vocabularies[visit] != vocabulary:
            vocabulary = order.vocabularies[visit]
            open_vocabulary(counts.totals, inputs, vocabulary, buffers)
        smoothing, _ = open_word(counts, order.rows[visit], inputs, vocabulary, buffers)
        row = sums[order.rows[visit] - first_row]
        all_inverses = 0.0
        for start in range(order.starts[visit], order.starts[visit + 1], MAX_BATCH):
            stop = min(start + MAX_BATCH, order.starts[visit + 1])
            entries = sum_lists(order, start, stop, groups, buffers)
            for token in range(start, stop):
                number = buffers.entry_of_token[uint64(token - start)]
                position = signed(order.positions[uint64(token)])
                topic, count = topic_and_count(groups, buffers.entries[number], position)
                own = own_weight(counts.totals, inputs, vocabulary, buffers, topic, count)
                k = uint64(topic)
                in_buckets = (count + np.float64(inputs.alpha[k])) * buffers.coefficients[k]
                others = max(0.0, list_weight(buffers, number) + smoothing - in_buckets)
                inverse = 1 / (own + others)
                inverses[number] += inverse
                row[k] += (own - in_buckets) * inverse
            for number in range(entries):
                _add_list(groups, buffers.entries[number], inverses[number], in_groups)
                all_inverses += inverses[number]
                inverses[number] = 0
        for topic in range(len(row)):
            weight = in_groups[topic] + inputs.alpha[topic] * all_inverses
            row[topic] += buffers.coefficients[topic] * weight
            in_groups[topic] = 0


@inlined
def _add_list(groups: GroupCounts, entry: np.record, factor: float, sums: np.ndarray) -> None:
    cells = groups.cells[entry.start : entry.start + entry.length]
    if entry.shift:
        for cell in cells:
            sums[uint64(cell % ONE_TOKEN)] += np.int32(cell // ONE_TOKEN) * factor
    else:
        for topic in range(len(cells)):
            sums[topic] += np.int32(cells[topic]) * factor


@kernel
def _pruned(sums: np.ndarray, least: float) -> CsrArrays:
    """Each row's counts of at least `least`, or else its largest, in units."""
    data = np.empty(sums.size, np.int64)
    indices = np.empty(sums.size, np.int32)
    starts = np.zeros(len(sums) + 1, np.int32)
    cells = 0
    for number, row in enumerate(sums):
        for topic, count in enumerate(row):
            if count >= least:
                data[cells] = max(1, round(count * UNITS_PER_TOKEN))
                indices[cells] = topic
                cells += 1
        if cells == starts[number] and row.max() > 0:
            data[cells] = UNITS_PER_TOKEN
            indices[cells] = row.argmax()
            cells += 1
        starts[number + 1] = cells
    return data[:cells].copy(), indices[:cells].copy(), starts
