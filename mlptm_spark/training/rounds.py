"""What a task does in a round.

A round is a pure function of the block, its tokens' sample and the order, so a retried task cannot
count twice and a run repeats exactly.
"""

import time
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling import shared_mixture
from mlptm_spark.sampling.correspondence import first_flags
from mlptm_spark.sampling.counting import changes_of, count_by_group, count_topics, for_sampling
from mlptm_spark.sampling.flags import flag_histogram, own_counts
from mlptm_spark.sampling.placing import place
from mlptm_spark.sampling.priors import histogram
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.sampling.split_merge import Overlap, group_overlap, pair_ambiguity, split
from mlptm_spark.sampling.state import TOPIC_TYPE, Priors, Sample
from mlptm_spark.sampling.thinning import widen
from mlptm_spark.training.blocks import TokenBlock
from mlptm_spark.training.changes import Changes

_WIDENING, _SPLITTING, _PLACING = 1, 2, 3  # uses of a sweep's seed


@dataclass(frozen=True)
class Setup:
    """What stays the same for a whole run."""

    kind: str
    seed: int
    word_rows: WordRows


@dataclass(frozen=True)
class Order:
    """What the driver sends for one round. Only a model that learns its topics has moves."""

    counts: csr_array  # int32 (rows, topics)
    totals: np.ndarray  # as in `Counts`
    done: int  # sweeps so far
    sweeps: dict[int, Priors]  # by the sweep's number, from 1
    thinned: bool
    renumbering: np.ndarray | None = None  # each old topic's column in `counts`
    parts: np.ndarray | None = None  # instead of sweeping, split each topic into so many
    weigh_merges: bool = False


@dataclass(frozen=True)
class Report:
    """What tasks send back. Counts are whole numbers, so the order of summing does not matter."""

    changes: list[Changes]  # to be added up
    histogram: csr_array  # of the groups' topic counts
    own: csr_array | None = None  # the same of the own tokens, where there are flags
    flags: csr_array | None = None  # a symmetric model's `flag_histogram`
    overlap: Overlap | None = None
    seconds: np.ndarray = field(default_factory=lambda: np.zeros(2))  # in the sweeps; in the task

    def __add__(self, other: Self) -> "Report":
        return Report(
            self.changes + other.changes,
            self.histogram + other.histogram,
            None if self.own is None else self.own + other.own,
            None if self.flags is None else self.flags + other.flags,
            self.overlap.plus(other.overlap) if self.overlap and other.overlap else None,
            self.seconds + other.seconds,
        )

    def summed_changes(self) -> csr_array:
        return reduce(add, (each.matrix() for each in self.changes))

    def condensed(self) -> "Report":
        return replace(self, changes=[Changes.of(self.summed_changes())])


class State(NamedTuple):
    """What a partition keeps between rounds."""

    sample: Sample
    report: Report


def begin(setup: Setup, topics: int, block: TokenBlock, sample: Sample | None = None) -> State:
    """Count the given sample, or a random one. The report's changes are the whole counts."""
    if sample is None:
        random = np.random.default_rng(_seed(setup, block, 0))
        sample = Sample(random.integers(topics, size=len(block.by_word.rows), dtype=TOPIC_TYPE))
    by_group = count_by_group(block.by_word, sample.topics, topics)
    counts = count_topics(block.by_word.rows, sample.topics, (len(block.held), topics))
    return State(sample, Report(_packed(setup, block, counts), histogram(by_group)))


def begin_from(setup: Setup, order: Order, passes: int, block: TokenBlock) -> State:
    """The same with a sample that is drawn given an earlier model's counts."""
    rows, tokens, layout = block.for_sampler(setup.word_rows)
    counts = for_sampling(order.counts, order.totals, rows, tokens)
    topics = place(layout, counts, order.sweeps[0], _seed(setup, block, 0, _PLACING), passes)
    return begin(setup, order.counts.shape[1], block, Sample(topics))


def run_round(setup: Setup, order: Order, block: TokenBlock, before: Sample) -> State:
    """Sweep against a private copy of the counts, or split, and report what changed.

    During burn-in the block is the thinned one.
    """
    started = time.perf_counter()
    if order.renumbering is not None:
        before = before._replace(topics=order.renumbering.astype(TOPIC_TYPE)[before.topics])
    topics = order.counts.shape[1]
    sample = before
    changes = None
    ambiguity = None
    seconds = 0.0
    if order.parts is not None:
        seed = _seed(setup, block, order.done, _SPLITTING)
        sample = Sample(split(block.by_word, before.topics, order.parts, seed))
        topics = int(order.parts.sum())
    elif order.sweeps:
        sample, changes, ambiguity, seconds = _sweep(setup, order, block, before)

    layout = block.by_word
    kind = SAMPLERS[setup.kind]
    own = None
    flags = None
    if changes is None:
        changes = _counted_changes(block, before, sample, topics)
    if kind.pivots and order.sweeps and not order.thinned:
        pivots = kind.pivots(layout, order.sweeps[order.done + 1])
        own = histogram(own_counts(layout, sample, pivots, topics))
        if kind.symmetric:
            flags = flag_histogram(layout, sample.flags, len(order.totals))
    by_group = count_by_group(layout, sample.topics, topics)
    overlap = None if ambiguity is None else group_overlap(by_group, ambiguity)
    report = Report(_packed(setup, block, changes), histogram(by_group), own, flags, overlap)
    return State(
        sample, replace(report, seconds=np.array([seconds, time.perf_counter() - started]))
    )


def _counted_changes(block: TokenBlock, before: Sample, sample: Sample, topics: int) -> csr_array:
    rows = block.by_word.rows
    shape = (len(block.held), topics)
    if len(before.topics) == len(sample.topics):
        return count_topics(rows, sample.topics, shape, before.topics)
    thinned = count_topics(block.thinned().by_word.rows, before.topics, shape)
    return count_topics(rows, sample.topics, shape) - thinned


def _sweep(
    setup: Setup, order: Order, block: TokenBlock, before: Sample
) -> tuple[Sample, csr_array | None, np.ndarray | None, float]:
    """The new sample, its changes if at hand, its `pair_ambiguity`, and the sweeps' seconds."""
    rows, tokens, layout = block.for_sampler(setup.word_rows)
    counts = for_sampling(order.counts, order.totals, rows, tokens)
    kind = SAMPLERS[setup.kind]
    first = order.done + 1
    (topics, flags) = map(np.copy, before)
    started = time.perf_counter()
    if len(topics) < len(layout.rows):  # the first round after burn-in
        seed = _seed(setup, block, first, _WIDENING)
        topics = widen(layout, topics, counts, order.sweeps[first], seed)
    if kind.pivots and not order.thinned and not len(flags):
        flags = first_flags(layout, kind.pivots(layout, order.sweeps[first]))
    sample = Sample(topics, flags)
    sweep = shared_mixture.sweep if order.thinned else kind.sweep  # every kind burns in as BiLDA
    for number, priors in order.sweeps.items():
        sweep(layout, sample, counts, priors, _seed(setup, block, number))
    seconds = time.perf_counter() - started
    ambiguity = pair_ambiguity(layout, topics, counts, priors) if order.weigh_merges else None
    # In a large block it is quicker to compare the counts than the tokens.
    compares = counts.spans is None and counts.words.size < len(topics) and tokens is block.tokens
    return sample, changes_of(counts, order.counts, rows) if compares else None, ambiguity, seconds


def _packed(setup: Setup, block: TokenBlock, changes: csr_array) -> list[Changes]:
    return [Changes.of(changes, block.held, len(setup.word_rows.row_of_index))]


def _seed(setup: Setup, block: TokenBlock, *use: int) -> int:
    sequence = np.random.SeedSequence(setup.seed, spawn_key=(block.number, *use))
    return int(sequence.generate_state(1, np.uint64)[0])
