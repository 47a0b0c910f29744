"""The runs that come before a model's own chain, side by side in tasks of their own."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from mlptm_spark.engine.runner import Dataset, Runner, Shared
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.training.gibbs.blocks import TokenBlock
from mlptm_spark.training.gibbs.chain_state import ChainState
from mlptm_spark.training.gibbs.loading import load_blocks
from mlptm_spark.training.gibbs.pieces import ByPiece, Pieces
from mlptm_spark.training.gibbs.requests import RunConfig
from mlptm_spark.training.gibbs.setup import Setup
from mlptm_spark.training.planning.several_runs import plan_one_of_several
from mlptm_spark.training.runs.choice import Withheld, coherence_sample
from mlptm_spark.training.runs.consensus import NOT_SEEDED, Pool, top_words_of
from mlptm_spark.training.runs.single_run import single_run

log = logging.getLogger(__name__)

# Of an average run's counts. At 1, few topics cannot leave an average that fits worse than any run.
_PRIOR_WEIGHT = 0.25


@dataclass(frozen=True)
class Ensemble:
    pool: Pool
    record: Manifest  # its entries in the model's manifest

    def prior(self, runner: Runner, pieces: Pieces) -> Dataset[ByPiece]:
        """By shard, the consensus as pseudo-counts."""
        counts = csr_array(_PRIOR_WEIGHT * self.pool.consensus().T)
        shards = map(pieces.of_shard, range(pieces.shards))
        return runner.distribute([{x: counts[pieces.words(x)] for x in own} for own in shards])

    def stability(self, counts: Dataset[ByPiece], language_starts: np.ndarray) -> np.ndarray:
        """Of the topics of a model, whose `counts` are by shard."""
        top_words = counts.map(_top_words_by_piece).combine(partial(_joined, language_starts))
        return self.pool.stability(top_words)


class _Outcome(NamedTuple):
    top_words: csr_array
    seeded: np.ndarray
    log_perplexity: float


def train_ensemble(setup: Setup, runs: int) -> Ensemble:
    """With several numbers of topics, that of the best one."""
    first, *others = numbers = setup.settings.topic_counts
    if not others:
        pool = _pooled(_outcomes(setup, first, runs, None))
        return Ensemble(pool, {"runs": {"count": runs}})
    withheld = Withheld.of(setup)
    tried = []
    with ExitStack() as scope:
        sample = coherence_sample(setup, scope)
        for topic_count in numbers:
            outcomes = _outcomes(setup, topic_count, runs, withheld)
            pool = _pooled(outcomes)
            fits = [outcome.log_perplexity for outcome in outcomes]
            tried.append((withheld.candidate(pool, fits, sample), pool))
    best, pool = max(tried, key=lambda each: each[0].record()["score"])
    choice = {"chosen": best.topics, "candidates": [each.record() for each, _ in tried]}
    return Ensemble(pool, {"runs": {"count": runs}, "topic_choice": choice})


def _pooled(outcomes: list[_Outcome]) -> Pool:
    return Pool.of([x.top_words for x in outcomes], [x.seeded for x in outcomes])


def _outcomes(
    setup: Setup, topic_count: int, runs: int, withheld: Withheld | None
) -> list[_Outcome]:
    runner = setup.runner
    corpus = setup.corpus
    share = withheld.kept_share if withheld else 1
    schedule = plan_one_of_several(setup.plan(topic_count), corpus, runs, share)
    threads = min(schedule.whole.partitions, setup.cluster.cores)
    config = setup.config(topic_count, shards=1, threads=threads)
    state = setup.initial_state(topic_count, schedule)
    log.info("Making %s runs with %s topics", runs, f"{topic_count:,}")
    with ExitStack() as scope:
        shared = runner.share(config, scope)
        block = load_blocks(runner, corpus, shared, schedule.whole, scope)
        copies = block.send(partial(_to_each, runs), runs, scope)
        run = partial(_run, shared, state, runner.share(withheld, scope), setup.seeded_ids)
        return copies.map(run).collect()


def _to_each(runs: int, block: TokenBlock) -> Iterator[tuple[int, TokenBlock]]:
    return ((number, block) for number in range(runs))


def _run(
    config: Shared[RunConfig],
    state: ChainState,
    withheld: Shared[Withheld | None],
    seeded_ids: list[int],
    received: tuple[int, list[Any]],
) -> _Outcome:
    number, (block,) = received
    run = single_run(config.value, deepcopy(state), block, number)
    seeded = np.full(len(run.state.alpha), NOT_SEEDED)
    for place, topic in enumerate(seeded_ids):
        seeded[np.equal(run.state.inherited or [], topic)] = place
    fit = withheld.value.log_perplexity(run) if withheld.value else np.nan
    log.info("Run %s has ended", number + 1)
    return _Outcome(top_words_of(run.counts, config.value.language_starts), seeded, fit)


def _top_words_by_piece(shard: ByPiece) -> list[csr_array]:
    return [top_words_of(counts, (0, counts.shape[0])) for counts in shard.values()]


def _joined(language_starts: np.ndarray, shards: list[list[csr_array]]) -> csr_array:
    return top_words_of(csr_array(hstack([*chain(*shards)]).T), language_starts)
