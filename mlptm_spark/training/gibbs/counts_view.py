"""A replica's copy of the counts, which its threads share."""

import numpy as np

from mlptm_spark.jit.simd import padded
from mlptm_spark.sampling.counting import column_sums, copy_for_sampling
from mlptm_spark.sampling.diagonals import Grid
from mlptm_spark.sampling.packing import PackedCounts, stacked
from mlptm_spark.sampling.state import Counts, csr_arrays
from mlptm_spark.sampling.ties import carried_counts
from mlptm_spark.training.gibbs.blocks import TokenBlock
from mlptm_spark.training.gibbs.requests import TYING, RoundRequest, RunConfig


def counts_view(
    config: RunConfig, request: RoundRequest, block: TokenBlock, received: list[PackedCounts]
) -> tuple[Grid, Counts]:
    """The block in the model's vocabularies, and its rows' counts with all pseudo-counts.

    Sweeps will change them, and get the model's rows. Any other step only reads them, and gets
    topic lists with a row for each of the block's words.
    """
    word_rows = config.word_rows
    state = request.state
    counts = word_rows.merge(stacked(received))
    share = state.sampled_tokens / config.token_total or 1
    if (ties := config.ties) is not None:
        seed = config.seed_for(block.number, state.sweeps, TYING)
        counts += carried_counts(ties * share, counts, seed, config.threads)
    width = padded(request.topic_count)
    bounds = zip(word_rows.starts, word_rows.starts[1:], strict=False)
    totals = np.array([column_sums(csr_arrays(counts), *each, width) for each in bounds])
    if config.seeds:  # in the totals, they would drive all other words from their topics
        counts += word_rows.merge(
            config.seeds.counts(state.inherited or [], counts.shape[1], share)
        )
    counts.sort_indices()  # a draw depends on the order of a word's cells
    rows, tokens, grid = block.sampler_view(word_rows, merges_rows=bool(request.sweeps))
    if request.sweeps:
        return grid, copy_for_sampling(counts, totals, rows, tokens)
    return grid, copy_for_sampling(counts, totals, rows, np.zeros_like(tokens), lists=True)
