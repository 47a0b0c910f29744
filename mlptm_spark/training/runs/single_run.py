"""A whole run in one task, on one block. It is as `trainer`'s, without checkpoints or Spark."""

from dataclasses import replace
from typing import NamedTuple

from scipy.sparse import csr_array, vstack

from mlptm_spark.engine.local import LocalRunner
from mlptm_spark.training.gibbs.blocks import TokenBlock
from mlptm_spark.training.gibbs.chain_state import ChainState
from mlptm_spark.training.gibbs.replicas import Replicas
from mlptm_spark.training.gibbs.requests import RUNS, RunConfig
from mlptm_spark.training.gibbs.shards import first_shard
from mlptm_spark.training.topic_count.chain import chain_for


class SingleRun(NamedTuple):
    counts: csr_array  # (word indices, topics)
    state: ChainState  # after the last sweep


def single_run(config: RunConfig, state: ChainState, block: TokenBlock, number: int) -> SingleRun:
    """Each `number` has its own seed. `config` has one shard, and `state` is used up."""
    config = replace(config, seed=config.seed_for(number, 0, RUNS))
    chain = chain_for(config.options, state)
    with LocalRunner() as runner:
        blocks = runner.distribute([block])
        shards = runner.distribute([first_shard(config, len(state.alpha), 0)])
        with Replicas(runner, runner.share(config), lambda *_: blocks, shards, None) as replicas:
            request = chain.first_request(is_resumed=False)
            chain.synchronize(request, replicas.run_round(request))
            while following := chain.next_request():
                chain.synchronize(following, replicas.run_round(following))
            (pieces,) = replicas.estimate(chain.last_request()).collect()
    return SingleRun(vstack(list(pieces.values()), format="csr"), state)
