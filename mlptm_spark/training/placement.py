"""Where a run's tasks go."""

from math import inf

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.engine.local import LocalRunner
from mlptm_spark.engine.memory import machine_memory
from mlptm_spark.engine.runner import Cluster, Runner
from mlptm_spark.training.planning.schedule import Scope

_MEMORY_SHARE = 0.1  # a corpus that takes more waits on the disk while it becomes blocks
_MIN_RESIDENT_TOKENS = 5_000_000  # fewer are passed to Python sooner than their files are deleted


def is_resident(scope: Scope, tokens: int, cluster: Cluster) -> bool:
    """Whether the replicas' tokens stay in files on their executors. `tokens` are the corpus's.

    If an executor had several replicas, another would take the last one when it fell idle.
    """
    return scope.replicas <= cluster.executors and tokens >= _MIN_RESIDENT_TOKENS * scope.replicas


def fits_in_process(cluster: Cluster) -> bool:
    """On one machine, the Gibbs sampler's threads use every core, and Spark would only copy."""
    return cluster.is_local


def training_runner(corpus: TrainingCorpus, fits_in_process: bool) -> Runner:
    """The plan, and not the corpus's bytes, says whether Spark's workers are worth their start."""
    if not fits_in_process:
        corpus.runner.admit(inf)
        return corpus.runner
    return corpus.runner.enter_context(LocalRunner(most_in_memory=_MEMORY_SHARE * machine_memory()))
