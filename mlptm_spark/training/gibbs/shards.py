"""What a shard does in a round: it hands out its counts, and adds up the replicas' new ones."""

from collections.abc import Iterator
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.jit.threads import in_threads
from mlptm_spark.sampling.counting import column_sums
from mlptm_spark.sampling.moves.split_merge import word_gains
from mlptm_spark.sampling.packing import PackedCounts, summed
from mlptm_spark.sampling.priors import histogram_matrix
from mlptm_spark.sampling.state import csr_arrays
from mlptm_spark.training.gibbs.group_statistics import GroupStatistics
from mlptm_spark.training.gibbs.pieces import ByPiece, renumbered
from mlptm_spark.training.gibbs.requests import GONE, Estimate, RoundRequest, RunConfig
from mlptm_spark.training.gibbs.rounds import ReplicaState


class Piece(NamedTuple):
    """Two matrices (the piece's words, topics)."""

    counts: PackedCounts
    # Pseudo-counts that keep an earlier model's topics in place, or those of a consensus. Replicas
    # get them with the counts, but the model never has them. Its columns are `earlier_ids`.
    prior: PackedCounts | None


class WordStatistics(NamedTuple):
    """What a round's review needs to know of some words."""

    totals: np.ndarray  # int64 (languages, topics)
    histogram: csr_array  # a `histogram_matrix` of the counts, with a row for each language


class ShardReport(NamedTuple):
    words: WordStatistics
    groups: GroupStatistics | None  # of all replicas, in the first shard's report
    merge_gains: csr_array | None  # the words' part, if merges are scored
    # MixLDA's histogram is of rows, whose words lie in several shards, so the review needs these.
    counts: list[PackedCounts]


class Shard(NamedTuple):
    pieces: dict[int, Piece]
    report: ShardReport | None = None


Contribution = tuple[list[PackedCounts], GroupStatistics | None]  # from a replica to a shard


def first_shard(
    config: RunConfig, topic_count: int, shard: int, prior: ByPiece | None = None
) -> Shard:
    """A shard without counts."""
    pieces = {}
    for number in config.pieces.of_shard(shard):
        words = config.pieces.words(number)
        empty = PackedCounts.of(csr_array((words.stop - words.start, topic_count), dtype=np.int32))
        rounded = None if prior is None else _rounded(prior[number], config.seed, number)
        pieces[number] = Piece(empty, rounded)
    return Shard(pieces)


def hand_out(
    config: RunConfig, request: RoundRequest, shard: Shard
) -> Iterator[tuple[int, list[PackedCounts]]]:
    """Yield each replica's message: the shard's counts as the request numbers its topics."""
    topic_count = request.topic_count

    def current(piece: Piece) -> PackedCounts:
        if isinstance(request.step, Estimate):  # the prior would outweigh the estimate's beta
            piece = piece._replace(prior=None)
        if request.renumbering is None and piece.prior is None:
            return piece.counts._replace(topic_count=topic_count)
        counts = renumbered(piece.counts.matrix(), request.renumbering, topic_count)
        if piece.prior:
            inherited = enumerate(request.state.inherited or [])
            number_of_id = {topic_id: number for number, topic_id in inherited}
            numbers = np.array([number_of_id.get(x, GONE) for x in config.options.earlier_ids])
            counts = counts + renumbered(piece.prior.matrix(), numbers, topic_count)
        return PackedCounts.of(counts)

    message = in_threads(current, shard.pieces.values(), config.threads)
    for replica in range(request.scope.replicas):
        yield replica, message


def contributions(config: RunConfig, state: ReplicaState) -> Iterator[tuple[int, Contribution]]:
    """Yield a replica's message for each shard."""
    for shard in range(config.pieces.shards):
        counts = [state.counts[piece] for piece in config.pieces.of_shard(shard)]
        yield shard, (counts, None if shard else state.statistics)


def add_up(
    config: RunConfig, request: RoundRequest, before: Shard, received: list[Contribution]
) -> Shard:
    """The shard after the round."""
    by_piece = zip(
        before.pieces, zip(*(counts for counts, _ in received), strict=True), strict=True
    )
    updated = in_threads(
        lambda each: _add_piece(config, request, each[0], before.pieces[each[0]], each[1]),
        by_piece,
        config.threads,
    )
    pieces = dict(zip(before.pieces, (piece for piece, _ in updated), strict=True))
    groups = [statistics for _, statistics in received if statistics]
    gains = None
    if request.sweeps and request.sweeps.score_merges:
        languages = (config.pieces.language(number, config.language_starts) for number in pieces)
        matrices = (piece.counts.matrix() for piece in pieces.values())
        betas = request.state.beta[list(languages)]
        gains = word_gains(zip(matrices, betas, strict=True), request.topic_count)
    needs_rows = config.shared_rows is not None and request.sweeps is not None
    report = ShardReport(
        summed_statistics([statistics for _, statistics in updated]),
        reduce(add, groups) if groups else None,
        gains,
        [piece.counts for piece in pieces.values()] if needs_rows else [],
    )
    return Shard(pieces, report)


def summed_statistics(several: list[WordStatistics]) -> WordStatistics:
    return WordStatistics(*(reduce(add, field) for field in zip(*several, strict=True)))


def _add_piece(
    config: RunConfig,
    request: RoundRequest,
    number: int,
    before: Piece,
    parts: tuple[PackedCounts, ...],
) -> tuple[Piece, WordStatistics]:
    topic_count = request.topic_count
    counts = summed(parts)
    language = config.pieces.language(number, config.language_starts)
    totals = np.zeros((len(config.language_starts) - 1, topic_count), np.int64)
    totals[language] = column_sums(csr_arrays(counts), 0, counts.shape[0], topic_count)
    histogram = histogram_matrix(np.full(counts.nnz, language, np.int32), counts.data, len(totals))
    packed = parts[0] if len(parts) == 1 else PackedCounts.of(counts)
    return Piece(packed, before.prior), WordStatistics(totals, histogram)


def _rounded(prior: csr_array, seed: int, piece: int) -> PackedCounts:
    """The kernels need integers.

    Rounding up or down at random keeps rare words' small counts, on average.
    """
    counts = prior.sorted_indices().astype(float)
    counts.data += np.random.default_rng([seed, piece]).random(counts.nnz)
    counts = counts.astype(np.int32)
    counts.eliminate_zeros()
    return PackedCounts.of(counts)
