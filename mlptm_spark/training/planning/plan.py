"""Choosing a run's replicas, partitions and phases, from the corpus and the cluster."""

import logging
from math import ceil

import numpy as np

from mlptm_spark.corpus.training_corpus import CorpusSize
from mlptm_spark.engine.runner import Cluster
from mlptm_spark.errors import InputError
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.settings.gibbs import AnyGibbsSettings
from mlptm_spark.training.planning.schedule import (
    Division,
    Pilot,
    Schedule,
    default_sweeps_per_round,
)

log = logging.getLogger(__name__)

# By default each partition gets at least this many tokens, even if cores stay idle.
_DEFAULT_MIN_TOKENS = 200_000
# By default a further replica is added only if each partition still gets this many tokens.
_DEFAULT_MIN_TOKENS_OF_SEVERAL = 1_000_000
# By default each replica gets at most this many tokens, even if an executor then has several.
_DEFAULT_MAX_TOKENS = 128_000_000
# With --partitions alone. The model must not depend on the cluster then, so this is fixed.
_PARTITIONS_PER_REPLICA = 8
_ALWAYS_ALLOWED_PARTITIONS = 256  # beyond this many, each partition must have `_MIN_TOKENS`
_MIN_TOKENS = 10_000  # far smaller partitions only slow a run down
_MAX_TOKENS = 300_000_000  # of a replica: its block is one Spark record, which must stay under 2 GB
_MIN_TOKENS_FOR_PILOT = 50_000_000  # a smaller corpus is quick enough without
_MIN_TOKENS_PER_TOPIC_FOR_PILOT = 250_000
_PILOT_TOKENS_PER_TOPIC = 80_000
_MIN_PILOT_TOKENS = 10_000_000  # a smaller pilot would save little, and know too few rare words
_MIN_PILOT_GROUPS = 100  # whatever --pilot-tokens says, or a hash might pick none
_PILOT_LENGTH = 100  # tokens of a side: many short sides teach more than few long ones
# After a pilot, the sweeps are as many as make this many draws for each topic, within bounds.
_DRAWS_PER_TOPIC = 24_000_000
_FULL_SWEEPS = (24, 96)
_MAX_IN_PROCESS_TOKENS = 10_000_000


def plan_run(settings: AnyGibbsSettings, size: CorpusSize, cluster: Cluster) -> Schedule:
    tokens = size.tokens
    division = _division(settings, tokens, size.groups, cluster)
    learns_topics = SAMPLERS[settings.kind].learns_topics
    create = Schedule.warm_start if settings.start_from else Schedule.create
    sweeps = None if settings.pilot_tokens else settings.sweeps  # with a pilot they follow burn-in
    schedule = create(sweeps, division, settings.sweeps_per_round, learns_topics)
    if settings.dictionary:  # without counterparts, the best split of a topic is by language
        schedule.rebalancing = []
    if sweeps or settings.start_from or settings.pilot_tokens == 0:
        return schedule
    topic_count = settings.max_topics if learns_topics else settings.topics
    is_large = tokens >= max(_MIN_TOKENS_FOR_PILOT, _MIN_TOKENS_PER_TOPIC_FOR_PILOT * topic_count)
    if not (is_large or settings.pilot_tokens):
        return schedule
    wanted = settings.pilot_tokens or max(_MIN_PILOT_TOKENS, _PILOT_TOKENS_PER_TOPIC * topic_count)
    available = min(tokens, _PILOT_LENGTH * size.sides)
    share = min(1.0, max(wanted / available, _MIN_PILOT_GROUPS / size.groups))
    # A pilot gets its share of the replicas, since few of them need to exchange little.
    replicas = ceil(division.replicas * share * available / tokens)
    interval = settings.sweeps_per_round or default_sweeps_per_round(replicas)
    pilot = Pilot(
        share=share, max_length=_PILOT_LENGTH, replicas=replicas, sweeps_per_round=interval
    )
    full_sweeps = int(np.clip(round(_DRAWS_PER_TOPIC * topic_count / tokens), *_FULL_SWEEPS))
    # A round's exchange costs about as much as two full sweeps, so rounds are longer.
    longer = min(2 * schedule.sweeps_per_round, default_sweeps_per_round(1))
    schedule.sweeps_per_round = settings.sweeps_per_round or longer
    return schedule.with_pilot(pilot, settings.sweeps or full_sweeps)


def fits_in_process(schedule: Schedule, tokens: int, cluster: Cluster) -> bool:
    """Whether the run has nothing to distribute, and is too short to be worth Spark's workers."""
    return cluster.is_local and schedule.replicas == 1 and tokens <= _MAX_IN_PROCESS_TOKENS


def _division(settings: AnyGibbsSettings, tokens: int, groups: int, cluster: Cluster) -> Division:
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
    return Division(partitions, replicas)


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
