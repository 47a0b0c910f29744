"""From the last sample to the model's counts: what a replica expects, and what a shard adds up."""

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.jit.threads import in_threads
from mlptm_spark.sampling.by_word.expected_counts import expected_counts
from mlptm_spark.sampling.packing import PackedCounts, summed
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.sampling.state import Sample
from mlptm_spark.training.gibbs.blocks import TokenBlock
from mlptm_spark.training.gibbs.counts_view import counts_view
from mlptm_spark.training.gibbs.pieces import ByPiece
from mlptm_spark.training.gibbs.requests import RoundRequest, RunConfig
from mlptm_spark.training.gibbs.shards import Shard
from mlptm_spark.training.planning.schedule import hot_beta


def expectations(
    config: RunConfig,
    request: RoundRequest,
    block: TokenBlock,
    sample: Sample,
    received: list[PackedCounts],
) -> list[tuple[int, list[PackedCounts]]]:
    """A replica's message for each shard: its tokens' expected counts, by piece."""
    grid, counts = counts_view(config, request, block, received)
    priors = config.target_priors(request.state)
    # A word then gets a little of the topics that it has not met but that its groups have, as it
    # would in a long run. New text is predicted better.
    priors = priors._replace(beta=np.maximum(priors.beta, hot_beta(priors, config.token_total)))
    switch = SAMPLERS[config.kind].draws_languages
    expected = expected_counts(grid, sample, counts, priors, config.threads, switch)
    expected.resize(len(block.word_indices) + 1, request.topic_count)
    rows = np.full(config.language_starts[-1], len(block.word_indices))  # an empty one
    rows[block.word_indices] = np.arange(len(block.word_indices))

    def packed(piece: int) -> PackedCounts:
        return PackedCounts.of(expected[rows[config.pieces.words(piece)]])

    return [
        (shard, in_threads(packed, config.pieces.of_shard(shard), config.threads))
        for shard in range(config.pieces.shards)
    ]


def model_counts(config: RunConfig, shard: Shard, received: list[list[PackedCounts]]) -> ByPiece:
    """Each word's counts are scaled to add up to its tokens, which pruning has left them below."""

    def add_up(both: tuple[int, tuple[PackedCounts, ...]]) -> csr_array:
        number, parts = both
        units = summed(parts, np.int64)
        tokens = shard.pieces[number].counts.matrix().sum(axis=1)
        lengths = np.diff(units.indptr)
        data = units.data / np.repeat(units.sum(axis=1), lengths) * np.repeat(tokens, lengths)
        return csr_array((data, units.indices, units.indptr), shape=units.shape)

    by_piece = zip(shard.pieces, zip(*received, strict=True), strict=True)
    return dict(zip(shard.pieces, in_threads(add_up, by_piece, config.threads), strict=True))
