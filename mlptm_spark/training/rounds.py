"""What a task does in a round.

A round is a pure function of the block, its tokens' topics and the order, so a retried task cannot
count twice and a run repeats exactly.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling.counting import count_by_group, count_topics, dense_rows
from mlptm_spark.sampling.kinds import KINDS
from mlptm_spark.sampling.priors import histogram
from mlptm_spark.sampling.state import TOPIC_TYPE, Counts, Priors
from mlptm_spark.sampling.thinning import widen
from mlptm_spark.training.blocks import Block


@dataclass(frozen=True)
class Setup:
    """What stays the same for a whole run."""

    kind: str
    topics: int
    seed: int
    word_rows: WordRows
    largest_row: int  # the tokens of the most frequent word


@dataclass(frozen=True)
class Order:
    """What the driver sends for one round."""

    counts: csr_array  # int32 (rows, topics)
    totals: np.ndarray  # as in `Counts`
    sweeps: dict[int, Priors]  # by the sweep's number, from 1
    thinned: bool


@dataclass(frozen=True)
class Report:
    """What tasks send back. All of it is whole numbers, so the order of summing does not matter."""

    changes: csr_array  # int32 (word indices, topics)
    histogram: csr_array  # of the groups' topic counts

    def __add__(self, other: Self) -> "Report":
        return Report(self.changes + other.changes, self.histogram + other.histogram)


class State(NamedTuple):
    """What a partition keeps between rounds."""

    topics: np.ndarray
    report: Report


def begin(setup: Setup, thinned: bool, block: Block, topics: np.ndarray | None = None) -> State:
    """Count the given topics, or random ones. The report's changes are the whole counts."""
    block = block.thinned() if thinned else block
    if topics is None:
        random = np.random.default_rng(_seed(setup, block, 0))
        topics = random.integers(setup.topics, size=len(block.by_word.rows), dtype=TOPIC_TYPE)
    return _state(setup, block, topics, _changes(setup, block, topics))


def run_round(setup: Setup, order: Order, block: Block, before: np.ndarray) -> State:
    """Sweep against a private copy of the counts, and report what changed."""
    block = block.thinned() if order.thinned else block
    rows, layout = block.for_sampler(setup.word_rows)
    counts = Counts(dense_rows(order.counts, rows, setup.largest_row), order.totals.copy())
    widening = len(before) < len(layout.rows)  # in the first round after burn-in
    if widening:
        first = min(order.sweeps)
        topics = widen(layout, before, counts, order.sweeps[first], _seed(setup, block, first, 1))
    else:
        topics = before.copy()
    for number, priors in order.sweeps.items():
        KINDS[setup.kind].sweep(layout, topics, counts, priors, _seed(setup, block, number))
    if widening:
        changes = _changes(setup, block, topics) - _changes(setup, block.thinned(), before)
    else:
        changes = _changes(setup, block, topics, before)
    return _state(setup, block, topics, changes)


def _changes(
    setup: Setup, block: Block, topics: np.ndarray, before: np.ndarray | None = None
) -> csr_array:
    local = count_topics(block.by_word.rows, topics, (len(block.held), setup.topics), before)
    words = len(setup.word_rows.row_of_index)
    row_starts = np.zeros(words + 1, np.int32)
    row_starts[block.held + 1] = np.diff(local.indptr)
    cells = (local.data, local.indices, np.cumsum(row_starts, dtype=np.int32))
    return csr_array(cells, shape=(words, setup.topics))


def _state(setup: Setup, block: Block, topics: np.ndarray, changes: csr_array) -> State:
    by_group = count_by_group(block.by_word, topics, setup.topics)
    return State(topics, Report(changes, histogram(by_group)))


def _seed(setup: Setup, block: Block, *use: int) -> int:
    sequence = np.random.SeedSequence(setup.seed, spawn_key=(block.number, *use))
    return int(sequence.generate_state(1, np.uint64)[0])
