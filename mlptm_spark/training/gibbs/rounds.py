"""What a replica does in a round.

A round is a pure function of the block, its tokens' sample, the counts and the request, so a
retried task cannot count twice and a run repeats exactly.
"""

import time
from typing import NamedTuple

import numpy as np

from mlptm_spark.jit.threads import in_threads
from mlptm_spark.sampling.by_group.correspondence import initial_flags
from mlptm_spark.sampling.by_word.word_sweeps import place_by_words, prefers_words
from mlptm_spark.sampling.counting import count_runs, topics_by_row
from mlptm_spark.sampling.diagonals import sweep_diagonals
from mlptm_spark.sampling.initialization import random_topics
from mlptm_spark.sampling.moves.duplicates import find_originals
from mlptm_spark.sampling.moves.rebalancing import Splits, apply_splits, propose_splits
from mlptm_spark.sampling.moves.split_merge import split
from mlptm_spark.sampling.packing import PackedCounts, stacked
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.sampling.state import TOPIC_TYPE, Layout, Sample
from mlptm_spark.training.gibbs import requests
from mlptm_spark.training.gibbs.blocks import TokenBlock
from mlptm_spark.training.gibbs.counts_view import counts_view
from mlptm_spark.training.gibbs.group_statistics import GroupStatistics, measure_groups
from mlptm_spark.training.gibbs.requests import PLACING, SPLITTING, RoundRequest, RunConfig


class ReplicaState(NamedTuple):
    """What a replica has after a round."""

    number: int
    sample: Sample
    counts: list[PackedCounts]  # of its own tokens, by piece
    statistics: GroupStatistics | None  # if it made sweeps


def run_round(
    config: RunConfig,
    request: RoundRequest,
    block: TokenBlock,
    before: Sample | None,
    counts: list[PackedCounts],
) -> ReplicaState:
    """Take the request's step. `counts` has all pieces, or none if the step needs none."""
    return _Round(config, request, block, counts).run(before)


def count_block(
    config: RunConfig, block: TokenBlock, topics: np.ndarray, topic_count: int
) -> list[PackedCounts]:
    """The block's own counts, by piece."""
    frequencies = np.zeros(config.language_starts[-1] + 1, np.int64)
    frequencies[block.word_indices + 1] = block.frequencies
    starts = np.cumsum(frequencies)
    ordered = topics_by_row(block.grid, topics, starts[block.word_indices], config.threads)

    def count_piece(piece: int) -> PackedCounts:
        words = config.pieces.words(piece)
        own_starts = starts[words.start : words.stop + 1]
        return PackedCounts.of(count_runs(ordered, own_starts, topic_count))

    return in_threads(count_piece, range(config.pieces.size), config.threads)


class _Round:
    def __init__(
        self,
        config: RunConfig,
        request: RoundRequest,
        block: TokenBlock,
        received: list[PackedCounts],
    ) -> None:
        self._config = config
        self._request = request
        self._block = block
        self._received = received
        self._done = request.state.sweeps
        self._started = time.perf_counter()

    def run(self, before: Sample | None) -> ReplicaState:
        request = self._request
        statistics = None
        sample = self._starting_sample(before)
        match request.step:
            case requests.RandomStart() if self._config.seeds:
                tokens = (self._block.layout, self._block.word_indices, sample.topics)
                self._config.seeds.start_rich_groups(*tokens, request.state.inherited or [])
            case requests.Place(passes):
                self._place(sample, passes)
            case requests.Sweeps() as sweeps:
                sample, statistics = self._swept(sample, sweeps)
            case requests.SplitAtRandom(parts):
                seed = self._seed(self._done, SPLITTING)
                sample = Sample(split(self._block.layout, sample.topics, parts, seed))
            case requests.SplitByAnchors() as step:
                self._split_by_anchors(sample, step)
        counts = count_block(self._config, self._block, sample.topics, request.topic_count)
        if statistics:
            if statistics.splits and self._block.number == 0:
                statistics.originals.append(find_originals(stacked(counts)))
            statistics.seconds[1] = time.perf_counter() - self._started
        return ReplicaState(self._block.number, sample, counts, statistics)

    def _starting_sample(self, before: Sample | None) -> Sample:
        """A copy of the sample in the request's numbering, or a random one."""
        request = self._request
        if before is None:
            return Sample(random_topics(self._block.layout, request.topic_count, self._seed(0)))
        if request.renumbering is None:
            return Sample(before.topics.copy(), before.flags.copy())
        return Sample(request.renumbering.astype(TOPIC_TYPE)[before.topics], before.flags.copy())

    def _place(self, sample: Sample, passes: int) -> None:
        grid, counts = counts_view(self._config, self._request, self._block, self._received)
        priors = self._config.target_priors(self._request.state)
        partitions = grid.cut(sample)

        def place(number: int) -> None:
            layout, own = partitions[number]
            seed = self._seed(self._done, PLACING, number)
            place_by_words(layout, own.topics, counts, priors, seed, passes)

        in_threads(place, grid.partitions, self._config.threads)

    def _swept(self, sample: Sample, sweeps: requests.Sweeps) -> tuple[Sample, GroupStatistics]:
        config = self._config
        state = self._request.state
        grid, counts = counts_view(config, self._request, self._block, self._received)
        sampler = SAMPLERS[config.kind]
        if state.schedule.phase(sweeps.numbers[0]).is_bilda:
            sampler = SAMPLERS["bilda"]
            sample = Sample(sample.topics)
        priors = config.priors_at(sweeps.numbers[0], state)
        if sampler.pivots and not len(sample.flags):
            pivots = sampler.pivots(grid.layout, priors)
            sample = sample._replace(flags=initial_flags(grid.layout, pivots))
        started = time.perf_counter()
        planned = [(config.priors_at(sweep, state), self._seed(sweep)) for sweep in sweeps.numbers]
        # In burn-in the languages take turns, which they cannot if they share words.
        shares_rows = self._request.scope.thinned and config.shared_rows is not None
        size = (len(sample.topics), grid.slice_starts[-1], len(grid.partitions), len(state.alpha))
        by_words = counts.extents is not None and prefers_words(*size) and not shares_rows
        if sampler.by_words and by_words:
            sampler.by_words(grid, sample, counts, planned, config.threads)
        else:
            for priors, seed in planned:
                sweep_diagonals(sampler.sweep, grid, sample, counts, priors, seed, config.threads)
        priors = planned[-1][0]
        seconds = time.perf_counter() - started
        merge_counts = counts if sweeps.score_merges else None
        statistics = measure_groups(sampler, grid, sample, priors, merge_counts, config.threads)
        statistics.seconds[0] = seconds
        if sweeps.propose_splits:
            statistics.splits.append(self._proposed_splits(sample))
        return sample, statistics

    def _proposed_splits(self, sample: Sample) -> Splits:
        """The replicas share out the topics. Anchors are word indices."""
        block = self._block
        request = self._request
        replicas = request.scope.replicas
        candidates = np.arange(block.number, request.topic_count, replicas)
        seed = self._seed(self._done, SPLITTING)
        splits = propose_splits(block.layout, sample.topics, candidates, seed, self._config.threads)
        return splits._replace(anchors=block.word_indices[splits.anchors])

    def _split_by_anchors(self, sample: Sample, step: requests.SplitByAnchors) -> None:
        words = self._block.word_indices
        topic_count = self._request.topic_count
        heirs = np.arange(topic_count, dtype=TOPIC_TYPE)
        heirs[step.targets] = step.heirs

        def apply(partition: tuple[Layout, Sample]) -> None:
            layout, own = partition
            own.topics[:] = heirs[own.topics]
            apply_splits(layout, own.topics, words, step.splits, step.targets, topic_count)

        in_threads(apply, self._block.grid.cut(sample), self._config.threads)

    def _seed(self, *purpose: int) -> int:
        return self._config.seed_for(self._block.number, *purpose)
