"""Choosing a run's replicas and partitions, from the corpus and the cluster."""

import logging
from math import ceil

from mlptm_spark.engine.runner import Cluster
from mlptm_spark.errors import InputError
from mlptm_spark.settings.gibbs import AnyGibbsSettings
from mlptm_spark.training.planning.schedule import Scope

log = logging.getLogger(__name__)

# By default each partition gets at least this many tokens, even if cores stay idle.
_DEFAULT_MIN_TOKENS = 100_000
# By default a further replica is added only if each partition still gets this many tokens.
_DEFAULT_MIN_TOKENS_OF_SEVERAL = 1_000_000
# By default each replica gets at most this many tokens, even if an executor then has several.
_DEFAULT_MAX_TOKENS = 128_000_000
# With --partitions alone. The model must not depend on the cluster then, so this is fixed.
_PARTITIONS_PER_REPLICA = 8
_ALWAYS_ALLOWED_PARTITIONS = 256  # beyond this many, each partition must have `_MIN_TOKENS`
_MIN_TOKENS = 10_000  # far smaller partitions only slow a run down
_MAX_TOKENS = 300_000_000  # of a replica: its block is one Spark record, which must stay under 2 GB


def divide(settings: AnyGibbsSettings, tokens: int, groups: int, cluster: Cluster) -> Scope:
    """The scope of all tokens."""
    if settings.partitions:
        partitions = _useful_partitions(settings.partitions, tokens, groups)
        by_size = ceil(tokens / _DEFAULT_MAX_TOKENS)
        replicas = settings.replicas or max(by_size, ceil(partitions / _PARTITIONS_PER_REPLICA))
    else:
        replicas = settings.replicas or _default_replicas(tokens, cluster)
        each = max(1, min(cluster.cores, tokens // (replicas * _DEFAULT_MIN_TOKENS)))
        partitions = _useful_partitions(replicas * each, tokens, groups)
    replicas = min(replicas, partitions)
    if tokens > replicas * _MAX_TOKENS:
        raise InputError(
            f"{tokens:,} tokens do not fit in {replicas} replicas: one holds at most "
            f"{_MAX_TOKENS:,}. Raise --partitions and --replicas, or leave them out."
        )
    if (
        settings.partitions
        and not settings.replicas
        and replicas < min(cluster.executors, partitions)
    ):
        log.warning(
            "with --partitions %s, %s of the %s executors will sample; to use more, add --replicas",
            *(partitions, replicas, cluster.executors),
        )
    return Scope(partitions, replicas)


def _default_replicas(tokens: int, cluster: Cluster) -> int:
    """One for each executor, fewer for a small corpus, and a multiple for a huge one."""
    waves = ceil(tokens / (cluster.executors * _DEFAULT_MAX_TOKENS))
    worthwhile = tokens // (cluster.cores * _DEFAULT_MIN_TOKENS_OF_SEVERAL)
    return max(1, ceil(tokens / _DEFAULT_MAX_TOKENS), min(cluster.executors * waves, worthwhile))


def _useful_partitions(partitions: int, tokens: int, groups: int) -> int:
    useful = min(groups, max(_ALWAYS_ALLOWED_PARTITIONS, tokens // _MIN_TOKENS))
    if partitions > useful:
        log.warning(
            "using %s partitions, not %s: with %s groups and %s tokens, more would only wait",
            *(f"{number:,}" for number in (useful, partitions, groups, tokens)),
        )
    return min(partitions, useful)
