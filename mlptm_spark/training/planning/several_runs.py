"""How many runs a job makes, and how a single run's plan is shared between them and the model."""

from mlptm_spark.corpus.training_corpus import CorpusSize, TrainingCorpus
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.settings.gibbs import AnyGibbsSettings
from mlptm_spark.training.planning.plan import sampled_size
from mlptm_spark.training.planning.schedule import Schedule, Scope

_USUAL_RUNS = 4  # fewer agree too much by chance
_CHEAP_DRAWS = 250_000_000  # of tokens in a run: about 10 seconds on one core
_MAX_TOKENS = 50_000_000  # of a run, which one task holds


def run_count(settings: AnyGibbsSettings, plan: Schedule, corpus: TrainingCorpus) -> int:
    """`plan` is that of a single run. The default does not depend on the machine."""
    if settings.start_from:
        return 1
    if settings.runs:
        return settings.runs
    if len(settings.topic_counts) > 1:
        return _USUAL_RUNS
    is_timed_by_user = settings.sweeps or settings.pilot_tokens
    # With ties a round costs more than its draws, and a consensus of so few runs is no better.
    if is_timed_by_user or settings.has_ties or SAMPLERS[settings.kind].learns_topics:
        return 1
    draws = sum(phase.sweeps * _size(phase.scope, corpus).tokens for phase in plan.phases)
    return _USUAL_RUNS if draws <= _CHEAP_DRAWS else 1


def plan_one_of_several(plan: Schedule, corpus: TrainingCorpus, runs: int, most: float) -> Schedule:
    """A run has the groups of the first phase, but at `most` this share of all, in one replica.

    It ends before the sampling, which hardly changes a topic, unless topics are merged after that.
    """
    scope = plan.phases[0].scope
    # A thinned block is loaded whole, unless its sides are shortened.
    loaded = _size(scope._replace(thinned=scope.max_length is not None), corpus)
    factor = min(most, _MAX_TOKENS / max(1, loaded.tokens))
    scope = scope._replace(
        partitions=max(1, plan.whole.partitions_of(0) // runs),
        replicas=1,
        share=scope.share * factor,
        lone_share=scope.lone_share and scope.lone_share * factor,
    )
    phases = [x._replace(scope=scope._replace(thinned=x.scope.thinned)) for x in plan.phases]
    if phases[-1].name == "sampling" and any(phase.sweeps for phase in phases[:-1]):
        return Schedule(tuple(phases[:-1]), "planned")
    return Schedule(tuple(phases), plan.stopped_by)


def plan_after_runs(plan: Schedule) -> Schedule:
    """The model starts from the runs' consensus, so it needs no search and no burn-in."""
    phases = (x._replace(rebalancing=()) for x in plan.phases if not x.scope.thinned)
    return Schedule(tuple(phases), plan.stopped_by)


def _size(scope: Scope, corpus: TrainingCorpus) -> CorpusSize:
    is_even = scope.lone_share is None
    return sampled_size(scope, corpus.size, corpus.size if is_even else corpus.linked_size)
