"""What a replica does in a round.

A round is a pure function of the block, its tokens' sample, the counts and the request, so a
retried task cannot count twice and a run repeats exactly.
"""

import time
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlptm_spark.jit.simd import padded
from mlptm_spark.jit.threads import in_threads
from mlptm_spark.sampling.by_group.correspondence import initial_flags
from mlptm_spark.sampling.by_word.word_sweeps import place_by_words, prefers_words
from mlptm_spark.sampling.counting import column_sums, copy_for_sampling, count_runs, topics_by_row
from mlptm_spark.sampling.diagonals import Grid, sweep_diagonals
from mlptm_spark.sampling.initialization import initial_topics, random_topics
from mlptm_spark.sampling.moves.duplicates import find_originals
from mlptm_spark.sampling.moves.rebalancing import Splits, apply_splits, propose_splits
from mlptm_spark.sampling.moves.split_merge import split
from mlptm_spark.sampling.packing import PackedCounts, stacked
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.sampling.state import TOPIC_TYPE, Counts, Layout, Sample, csr_arrays
from mlptm_spark.sampling.thinning import draw_left_out, thin
from mlptm_spark.sampling.ties import carried_counts
from mlptm_spark.training.gibbs import requests
from mlptm_spark.training.gibbs.blocks import TokenBlock
from mlptm_spark.training.gibbs.group_statistics import GroupStatistics, measure_groups
from mlptm_spark.training.gibbs.requests import RoundRequest, RunConfig

_EXTENDING = 1  # purposes for `_seed`, which give these steps random streams apart from the sweeps'
_SPLITTING = 2
_PLACING = 3
_TYING = 4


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
            case requests.Extend():
                sample = self._extended(sample)
            case requests.Sweeps() as sweeps:
                sample, statistics = self._swept(sample, sweeps)
            case requests.SplitAtRandom(parts):
                seed = self._seed(self._done, _SPLITTING)
                sample = Sample(split(self._block.layout, sample.topics, parts, seed))
            case requests.SplitByAnchors() as step:
                self._split_by_anchors(sample, step)
        self.__dict__.pop("_view", None)  # frees the copy of the counts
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

    @cached_property
    def _view(self) -> tuple[Grid, Counts]:
        """The block in the model's rows, and the copy of their counts that the threads share."""
        word_rows = self._config.word_rows
        rows, tokens, grid = self._block.sampler_view(word_rows)
        counts = word_rows.merge(stacked(self._received))
        share = self._request.state.sampled_tokens / self._config.token_total or 1
        if (ties := self._config.ties) is not None:
            seed = self._seed(self._done, _TYING)
            counts += carried_counts(ties * share, counts, seed, self._config.threads)
        width = padded(self._request.topic_count)
        bounds = zip(word_rows.starts, word_rows.starts[1:], strict=False)
        totals = np.array([column_sums(csr_arrays(counts), *each, width) for each in bounds])
        if self._config.seeds:  # in the totals, they would drive all other words from their topics
            ids = self._request.state.inherited or []
            counts += word_rows.merge(self._config.seeds.counts(ids, counts.shape[1], share))
        counts.sort_indices()  # a draw depends on the order of a word's cells
        if self._request.sweeps is None:  # no token will be added
            tokens = np.zeros_like(tokens)
        return grid, copy_for_sampling(counts, totals, rows, tokens)

    @property
    def _prefers_words(self) -> bool:
        grid, counts = self._view
        cells = sum(len(piece.counts) for piece in self._received)
        size = (len(grid.layout.token_rows), grid.slice_starts[-1], len(grid.partitions), cells)
        return counts.extents is not None and prefers_words(*size, self._request.topic_count)

    def _place(self, sample: Sample, passes: int) -> None:
        grid, counts = self._view
        priors = self._config.priors_at(self._done + 1, self._request.state)
        partitions = grid.cut(sample)
        by_words = self._prefers_words

        def place(number: int) -> None:
            layout, own = partitions[number]
            seed = self._seed(self._done, _PLACING, number)
            if by_words:
                place_by_words(layout, own.topics, counts, priors, seed, passes)
            else:
                own.topics[:] = initial_topics(layout, counts, priors, seed, passes)

        in_threads(place, grid.partitions, self._config.threads)

    def _extended(self, thinned: Sample) -> Sample:
        grid, counts = self._view
        priors = self._config.priors_at(self._done + 1, self._request.state)
        positions = thin(grid.layout)[0]
        sample = Sample(np.zeros(len(grid.layout.token_rows), TOPIC_TYPE))
        sample.topics[positions] = thinned.topics
        left_out = np.ones(len(sample.topics), bool)
        left_out[positions] = False
        partitions = grid.cut(sample)
        marks = grid.cut(Sample(left_out))

        def extend(number: int) -> None:
            layout, own = partitions[number]
            seed = self._seed(self._done, _EXTENDING, number)
            draw_left_out(layout, own.topics, marks[number][1].topics, counts, priors, seed)

        in_threads(extend, grid.partitions, self._config.threads)
        return sample

    def _swept(self, sample: Sample, sweeps: requests.Sweeps) -> tuple[Sample, GroupStatistics]:
        config = self._config
        state = self._request.state
        grid, counts = self._view
        # Every kind burns in as BiLDA.
        sampler = SAMPLERS["bilda" if self._request.scope.thinned else config.kind]
        priors = config.priors_at(sweeps.numbers[0], state)
        if sampler.pivots and not len(sample.flags):
            pivots = sampler.pivots(grid.layout, priors)
            sample = sample._replace(flags=initial_flags(grid.layout, pivots))
        started = time.perf_counter()
        planned = [(config.priors_at(sweep, state), self._seed(sweep)) for sweep in sweeps.numbers]
        # In burn-in the languages take turns, which they cannot if they share words.
        shares_rows = self._request.scope.thinned and config.shared_rows is not None
        if sampler.by_words and self._prefers_words and not shares_rows:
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
        replicas = request.state.schedule.division(request.scope).replicas
        candidates = np.arange(block.number, request.topic_count, replicas)
        seed = self._seed(self._done, _SPLITTING)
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
        """A seed that depends only on the run's seed, the replica, and a sweep and purpose."""
        key = (self._block.number, *purpose)
        sequence = np.random.SeedSequence(self._config.seed, spawn_key=key)
        return int(sequence.generate_state(1, np.uint64)[0])
