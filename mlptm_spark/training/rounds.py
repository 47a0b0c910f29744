"""What a task does in a round, and the messages between it and the driver.

A round is a pure function of the block, its tokens' sample and the request, so a retried task
cannot count twice and a run repeats exactly.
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
from mlptm_spark.sampling.correspondence import initial_flags
from mlptm_spark.sampling.counting import copy_for_sampling, count_by_group, count_topics, delta_of
from mlptm_spark.sampling.flags import flag_histogram, own_counts
from mlptm_spark.sampling.initialization import initial_topics
from mlptm_spark.sampling.priors import column_histograms
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.sampling.split_merge import PairStatistics, group_statistics, pair_ambiguity, split
from mlptm_spark.sampling.state import TOPIC_TYPE, Priors, Sample
from mlptm_spark.sampling.thinning import extend_sample
from mlptm_spark.training.blocks import TokenBlock
from mlptm_spark.training.count_delta import CountDelta

_EXTENDING = 1  # purposes for `_seed`, which give these steps random streams apart from the sweeps'
_SPLITTING = 2
_INITIALIZING = 3


@dataclass(frozen=True)
class RunConfig:
    """What tasks need that stays the same for a whole run. The driver broadcasts it once."""

    kind: str
    seed: int
    word_rows: WordRows


@dataclass(frozen=True)
class RoundRequest:
    """What the driver broadcasts for one round.

    Only `TopicLearningChain` sets the last three fields.
    """

    counts: csr_array  # int32 (rows, topics): the global counts
    totals: np.ndarray  # int64 (vocabularies, width): their sums
    done: int  # sweeps before this round
    priors_by_sweep: dict[int, Priors]  # the sweeps to make, by their numbers, which count from 1
    thinned: bool  # whether to sample only burn-in's thinned corpus
    renumbering: np.ndarray | None = None  # each old topic's column in `counts`
    split_parts: np.ndarray | None = None  # (topics,): do not sweep, but split each into so many
    score_merges: bool = False  # whether the result is to have `pairs`


@dataclass(frozen=True)
class RoundResult:
    """What a task sends back. Counts are integers, so results can be added in any order."""

    deltas: list[CountDelta]  # their sum is the change in the counts
    group_histogram: csr_array  # `column_histograms` of the groups' topic counts
    own_histogram: csr_array | None = None  # the same for own tokens only, if there are flags
    flag_histogram: csr_array | None = None  # in a symmetric model, for fitting sigma
    pairs: PairStatistics | None = None  # for scoring merges
    seconds: np.ndarray = field(default_factory=lambda: np.zeros(2))  # [sweeps, whole task]

    def __add__(self, other: Self) -> "RoundResult":
        return RoundResult(
            self.deltas + other.deltas,
            self.group_histogram + other.group_histogram,
            None if self.own_histogram is None else self.own_histogram + other.own_histogram,
            None if self.flag_histogram is None else self.flag_histogram + other.flag_histogram,
            self.pairs.plus(other.pairs) if self.pairs and other.pairs else None,
            self.seconds + other.seconds,
        )

    def total_delta(self) -> csr_array:
        return reduce(add, (each.matrix() for each in self.deltas))

    def with_summed_deltas(self) -> "RoundResult":
        return replace(self, deltas=[CountDelta.of(self.total_delta())])


class PartitionState(NamedTuple):
    """What a partition keeps between rounds."""

    sample: Sample
    result: RoundResult


class _Swept(NamedTuple):
    """What a round's sweeps gave."""

    sample: Sample
    delta: csr_array | None  # the change in the counts; None if `_delta_from_tokens` must find it
    ambiguity: np.ndarray | None  # `pair_ambiguity`, if merges are scored
    seconds: float


def initialize(
    config: RunConfig, topic_count: int, block: TokenBlock, sample: Sample | None = None
) -> PartitionState:
    """Count the given sample, or a random one. The result's delta is the block's whole counts."""
    rows = block.layout.token_rows
    if sample is None:
        random = np.random.default_rng(_seed(config, block, 0))
        sample = Sample(random.integers(topic_count, size=len(rows), dtype=TOPIC_TYPE))
    by_group = count_by_group(block.layout, sample.topics, topic_count)
    counts = count_topics(rows, sample.topics, (len(block.word_indices), topic_count))
    result = RoundResult(_packed(config, block, counts), column_histograms(by_group))
    return PartitionState(sample, result)


def initialize_from(
    config: RunConfig, request: RoundRequest, passes: int, block: TokenBlock
) -> PartitionState:
    """Draw a sample from an earlier model's counts, which the request holds, and count it."""
    rows, tokens, layout = block.sampler_view(config.word_rows)
    counts = copy_for_sampling(request.counts, request.totals, rows, tokens)
    seed = _seed(config, block, 0, _INITIALIZING)
    topics = initial_topics(layout, counts, request.priors_by_sweep[0], seed, passes)
    return initialize(config, request.counts.shape[1], block, Sample(topics))


def run_round(
    config: RunConfig, request: RoundRequest, block: TokenBlock, before: Sample
) -> PartitionState:
    """Sweep against a private copy of the counts, or split, and report what changed.

    During burn-in the block is the thinned one.
    """
    started = time.perf_counter()
    if request.renumbering is not None:
        before = before._replace(topics=request.renumbering.astype(TOPIC_TYPE)[before.topics])
    topic_count = request.counts.shape[1]
    sample = before
    delta = None
    ambiguity = None
    seconds = 0.0
    if request.split_parts is not None:
        seed = _seed(config, block, request.done, _SPLITTING)
        sample = Sample(split(block.layout, before.topics, request.split_parts, seed))
        topic_count = int(request.split_parts.sum())
    elif request.priors_by_sweep:
        sample, delta, ambiguity, seconds = _sweep(config, request, block, before)

    layout = block.layout
    sampler = SAMPLERS[config.kind]
    own_histogram = None
    flags_histogram = None
    if delta is None:
        delta = _delta_from_tokens(block, before, sample, topic_count)
    if sampler.pivots and request.priors_by_sweep and not request.thinned:
        pivots = sampler.pivots(layout, request.priors_by_sweep[request.done + 1])
        own_histogram = column_histograms(own_counts(layout, sample, pivots, topic_count))
        if sampler.symmetric:
            flags_histogram = flag_histogram(layout, sample.flags, len(request.totals))
    by_group = count_by_group(layout, sample.topics, topic_count)
    pairs = None if ambiguity is None else group_statistics(by_group, ambiguity)
    histograms = (column_histograms(by_group), own_histogram, flags_histogram)
    deltas = _packed(config, block, delta)
    durations = np.array([seconds, time.perf_counter() - started])
    return PartitionState(sample, RoundResult(deltas, *histograms, pairs, durations))


def _delta_from_tokens(
    block: TokenBlock, before: Sample, sample: Sample, topic_count: int
) -> csr_array:
    """The change in the counts (the block's words, topics), from the tokens' old and new topics.

    In the first round after burn-in, `before` covers only the thinned block.
    """
    rows = block.layout.token_rows
    shape = (len(block.word_indices), topic_count)
    if len(before.topics) == len(sample.topics):
        return count_topics(rows, sample.topics, shape, before.topics)
    thinned = count_topics(block.thinned().layout.token_rows, before.topics, shape)
    return count_topics(rows, sample.topics, shape) - thinned


def _sweep(config: RunConfig, request: RoundRequest, block: TokenBlock, before: Sample) -> _Swept:
    """Make the request's sweeps."""
    rows, tokens, layout = block.sampler_view(config.word_rows)
    counts = copy_for_sampling(request.counts, request.totals, rows, tokens)
    sampler = SAMPLERS[config.kind]
    first = request.done + 1
    topics, flags = map(np.copy, before)
    started = time.perf_counter()
    if len(topics) < len(layout.token_rows):  # the first round after burn-in
        seed = _seed(config, block, first, _EXTENDING)
        topics = extend_sample(layout, topics, counts, request.priors_by_sweep[first], seed)
    if sampler.pivots and not request.thinned and not len(flags):
        flags = initial_flags(layout, sampler.pivots(layout, request.priors_by_sweep[first]))
    sample = Sample(topics, flags)
    # Every kind burns in as BiLDA.
    sweep = shared_mixture.sweep if request.thinned else sampler.sweep
    for number, priors in request.priors_by_sweep.items():
        sweep(layout, sample, counts, priors, _seed(config, block, number))
    seconds = time.perf_counter() - started
    ambiguity = pair_ambiguity(layout, topics, counts, priors) if request.score_merges else None
    # In a large block it is quicker to compare the counts than the tokens. That needs dense counts
    # with a row for each of the block's words, which MixLDA may lack.
    if counts.extents is None and counts.words.size < len(topics) and tokens is block.frequencies:
        return _Swept(sample, delta_of(counts, request.counts, rows), ambiguity, seconds)
    return _Swept(sample, None, ambiguity, seconds)


def _packed(config: RunConfig, block: TokenBlock, delta: csr_array) -> list[CountDelta]:
    return [CountDelta.of(delta, block.word_indices, len(config.word_rows.row_of_index))]


def _seed(config: RunConfig, block: TokenBlock, *purpose: int) -> int:
    """A seed that depends only on the run's seed, the partition, and a sweep and purpose."""
    sequence = np.random.SeedSequence(config.seed, spawn_key=(block.number, *purpose))
    return int(sequence.generate_state(1, np.uint64)[0])
