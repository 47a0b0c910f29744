"""Looking into a training run, and choosing where its tasks run."""

import numpy as np

from mlptm_spark.engine.local import LocalRunner
from mlptm_spark.engine.runner import Cluster
from mlptm_spark.engine.spark.runner import SparkRunner
from mlptm_spark.sampling.packing import stacked
from mlptm_spark.training.gibbs import setup
from mlptm_spark.training.gibbs.replicas import Replicas


def run_on(monkeypatch, runner, executors=1, cores=2):
    """`runner` is "spark" or "process". Each of the supposed executors gets a shard."""
    monkeypatch.setattr(setup, "fits_in_process", lambda *_: runner == "process")
    for each in (LocalRunner, SparkRunner):
        monkeypatch.setattr(each, "cluster", Cluster(executors, cores, is_local=True))


def watch_rounds(monkeypatch):
    """A list that gets each round's request, and whether the shards then agree with a recount."""
    run_round, rounds = Replicas.run_round, []

    def recounting(self, request):
        review = run_round(self, request)
        pieces = [piece for shard in self.shards.collect() for piece in shard.pieces.values()]
        kept = stacked([piece.counts for piece in pieces]).toarray()
        fresh = np.zeros_like(kept)
        for block, state in self.blocks.zip(self.states).collect():
            np.add.at(fresh, (block.word_indices[block.layout.token_rows], state.sample.topics), 1)
        agree = np.array_equal(kept, fresh) and np.array_equal(review.topic_tokens, fresh.sum(0))
        rounds.append((request, agree))
        return review

    monkeypatch.setattr(Replicas, "run_round", recounting)
    return rounds
