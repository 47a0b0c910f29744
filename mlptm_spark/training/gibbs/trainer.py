"""Training by Gibbs sampling: load the blocks, run rounds until the schedule ends, save."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.engine.runner import Shared
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.settings.gibbs import AnyGibbsSettings
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.training.gibbs import shards
from mlptm_spark.training.gibbs.chain import Chain
from mlptm_spark.training.gibbs.chain_state import ChainState, ModelOptions
from mlptm_spark.training.gibbs.checkpoints import Checkpoint, Checkpoints
from mlptm_spark.training.gibbs.loading import load_blocks
from mlptm_spark.training.gibbs.progress import Progress
from mlptm_spark.training.gibbs.replicas import Replicas
from mlptm_spark.training.gibbs.requests import RunConfig
from mlptm_spark.training.gibbs.saving import FinishedRun
from mlptm_spark.training.gibbs.setup import Setup
from mlptm_spark.training.gibbs.shards import Shard
from mlptm_spark.training.planning import sizing
from mlptm_spark.training.planning.cost_model import CostModel, Estimate
from mlptm_spark.training.planning.plan import taken_as_linked
from mlptm_spark.training.planning.schedule import Schedule
from mlptm_spark.training.planning.several_runs import plan_after_runs, run_count
from mlptm_spark.training.runs.ensemble import Ensemble, train_ensemble
from mlptm_spark.training.topic_count.chain import chain_for

log = logging.getLogger(__name__)

_CHECKPOINT_SECONDS = 60.0  # the default time between checkpoints
_CHECKPOINT_SHARE = 0.05  # that time grows so that checkpoints take at most this share of a run
_MAX_EXECUTOR_LOSSES = 12  # executors lost between two checkpoints: more than this are no accident


def train_by_gibbs(
    corpus: TrainingCorpus, settings: AnyGibbsSettings, draft: Draft, one_vocabulary: bool
) -> Manifest:
    """Write the model's tables, resuming from a checkpoint if there is one."""
    checkpoints = Checkpoints(draft.checkpoints, draft.provenance, draft.claim)
    if settings.restart:
        checkpoints.folder.delete()
    checkpoint = checkpoints.newest()
    setup = Setup(corpus, settings, one_vocabulary)
    run = _Run.resumed(setup, checkpoint) if checkpoint else _Run.planned(setup, draft)
    losses = Counter[int]()  # lost executors, by the sweep that the run went back to
    while True:
        done = checkpoint.state.sweeps if checkpoint else 0
        try:
            record = run.sample_and_save(draft, checkpoints, checkpoint, has_lost=bool(losses))
        except Exception as error:
            losses[done] += 1
            if not setup.runner.is_executor_loss(error):
                raise
            if losses[done] > _MAX_EXECUTOR_LOSSES:
                raise RuntimeError(
                    f"Training lost executors {losses[done]} times without reaching a checkpoint. "
                    "If they lack memory, raise spark.executor.memoryOverhead or --replicas."
                ) from error
            log.warning("an executor's sample was lost; going back to the checkpoint")
            draft.clear()
            checkpoint = checkpoints.newest()
        else:
            record["training"]["recoveries"] = losses.total()
            return record


@dataclass(frozen=True)
class _Run:
    """The model's own chain: what stays the same when it goes back to a checkpoint.

    That includes the plan, since a cluster that has lost an executor would choose another.
    """

    setup: Setup
    topic_count: int  # at the start
    schedule: Schedule
    ensemble: Ensemble | None  # the runs from whose consensus it starts
    started: float = field(default_factory=time.monotonic)  # of the work that is not yet saved

    @classmethod
    def planned(cls, setup: Setup, draft: Draft) -> Self:
        """If several runs are to come first, this makes them."""
        topic_count = len(setup.earlier.topics) if setup.earlier else setup.settings.topic_count
        single = cls(setup, topic_count, setup.plan(topic_count), None)
        setup.runner.await_executors(single.schedule.whole.replicas)
        if (runs := run_count(setup.settings, single.schedule, setup.corpus)) == 1:
            return single
        single._check_size()
        with draft.timing("runs"):
            ensemble = train_ensemble(setup, runs)
        topic_count = ensemble.pool.topic_count
        schedule = plan_after_runs(setup.plan(topic_count))
        return cls(setup, topic_count, schedule, ensemble, single.started)

    @classmethod
    def resumed(cls, setup: Setup, checkpoint: Checkpoint) -> Self:
        schedule = checkpoint.state.schedule
        setup.runner.await_executors(schedule.whole.replicas)
        ensemble = checkpoint.ensemble(len(setup.corpus.vocabulary))
        topic_count = ensemble.pool.topic_count if ensemble else len(checkpoint.state.alpha)
        return cls(setup, topic_count, schedule, ensemble)

    def sample_and_save(
        self, draft: Draft, checkpoints: Checkpoints, checkpoint: Checkpoint | None, has_lost: bool
    ) -> Manifest:
        """Sample to the end, write the tables, and return the manifest's entries.

        A run that `has_lost` an executor may lose more, so it makes checkpoints sooner.
        """
        setup = self.setup
        settings = setup.settings
        state = checkpoint.state if checkpoint else self._initial_state()
        resumed_from = state.sweeps
        whole = self.schedule.whole
        sizes = (len(state.alpha), setup.corpus.token_total, whole.partitions, whole.replicas)
        log.info(
            "Training %s with %s topics on %s tokens (partitions: %s, replicas: %s)",
            settings.kind,
            *(f"{size:,}" for size in sizes),
        )
        estimate = self._check_size()
        if checkpoint:
            log.info("Resuming from the checkpoint at sweep %s", state.sweeps)
        elif setup.earlier:
            log.info("Starting from %s", settings.start_from)
        with ExitStack() as scope:
            with draft.timing("load"):
                config = setup.runner.share(self._config(), scope)
                chain = chain_for(config.value.options, state)
                replicas = scope.enter_context(self._replicas(config, state, checkpoint, scope))
                request = chain.first_request(is_resumed=checkpoint is not None)
                chain.synchronize(request, replicas.run_round(request))
            with draft.timing("sample"), closing(Progress(resumed_from)) as progress:
                least = 0 if has_lost else _CHECKPOINT_SECONDS
                save = partial(checkpoints.save, state, self.ensemble)
                timing = (self.started, settings.checkpoint_seconds, least)
                _run_rounds(chain, replicas, save, progress, *timing)
                speed = progress.tokens_per_second()
            with draft.timing("estimate"):
                counts = replicas.estimate(chain.last_request())
            with draft.timing("save"):
                record = FinishedRun(setup, config, state, replicas, counts, self.ensemble).save(
                    draft
                )
                record |= setup.ties.save(draft, setup.corpus) if setup.ties else {}
        _warn_if_unfinished(state)
        return {
            **record,
            "concentrations": _concentrations(settings.kind, setup.options, state),
            "mixture_mass": settings.mixture_mass,
            "estimated_bytes": sizing.estimated_bytes(estimate),
            "estimated_seconds": round(estimate.seconds),
            "training": {
                **state.schedule.record(),
                **state.schedule.outline(),
                "burn_in": state.schedule.burn_in,
                "end": state.schedule.end,
                "search": state.search and state.search.outcome(),
                "resumed_from": resumed_from,
                "tokens_per_second": round(speed),
                "history": state.history,
                "rounds": progress.rounds,
            },
        }

    @property
    def _consensus_ids(self) -> list[int]:
        """Seeded topics have the first of them."""
        first = self.setup.settings.first_new_topic
        return list(range(first, first + self.topic_count))

    def _initial_state(self) -> ChainState:
        state = self.setup.initial_state(self.topic_count, self.schedule)
        if self.ensemble:
            state.inherited = self._consensus_ids
            if state.search:
                state.search.stopped_by = "inherited"
        return state

    def _config(self) -> RunConfig:
        cluster = self.setup.cluster
        shard_count = min(cluster.executors, self.schedule.whole.replicas)
        config = self.setup.config(self.topic_count, shard_count, cluster.cores)
        if not self.ensemble:
            return config
        options = config.options._replace(earlier_ids=tuple(self._consensus_ids))
        return replace(config, options=options)

    def _replicas(
        self,
        config: Shared[RunConfig],
        state: ChainState,
        checkpoint: Checkpoint | None,
        scope: ExitStack,
    ) -> Replicas:
        setup = self.setup
        runner = setup.runner
        pieces = config.value.pieces
        priors = [setup.earlier.prior(runner, pieces, scope)] if setup.earlier else []
        priors += [self.ensemble.prior(runner, pieces)] if self.ensemble else []
        numbers = runner.distribute(range(pieces.shards))
        first = numbers.zip(*priors).map(partial(_first_shard, config, len(state.alpha)))
        load = partial(load_blocks, runner, setup.corpus, config)
        samples = checkpoint and checkpoint.samples(runner, scope)
        return Replicas(runner, config, load, first, samples)

    def _check_size(self) -> Estimate:
        """Estimate the run's cost. Raises if it cannot fit."""
        setup = self.setup
        corpus = setup.corpus
        linked = taken_as_linked(setup.settings, corpus.size, corpus.linked_size)
        size = (corpus.frequencies, corpus.size, linked, setup.most_topics(self.topic_count))
        estimate = CostModel(setup.settings.kind, *size, self.schedule, setup.cluster).estimate()
        if not setup.settings.skip_memory_check:
            sizing.require_memory(corpus.runner.spark, estimate, setup.cluster)
        return estimate


def _first_shard(config: Shared[RunConfig], topic_count: int, both: tuple[Any, ...]) -> Shard:
    return shards.first_shard(config.value, topic_count, *both)


def _run_rounds(
    chain: Chain,
    replicas: Replicas,
    save_checkpoint: Callable[..., None],
    progress: Progress,
    started: float,
    interval: float | None,
    least_interval: float,
) -> None:
    """Run rounds until the chain ends, with a checkpoint every `interval` seconds.

    Without one, the interval follows what a checkpoint costs.
    """
    due = started + (least_interval if interval is None else interval)
    while request := chain.next_request():
        review = replicas.run_round(request)
        chain.synchronize(request, review)
        if request.sweeps is None:
            continue
        progress.show(chain.state, review.seconds)
        if time.monotonic() >= due and chain.can_checkpoint:
            started = time.monotonic()
            save_checkpoint(replicas.states)
            usual = max(least_interval, (time.monotonic() - started) / _CHECKPOINT_SHARE)
            due = time.monotonic() + (usual if interval is None else interval)


def _concentrations(kind: str, options: ModelOptions, state: ChainState) -> dict[str, float]:
    """The manifest's `concentrations`: those of alpha's sum, sigma and gamma that the kind has."""
    values = {"alpha": float(state.alpha.sum())}
    if SAMPLERS[kind].symmetric and not options.flags_by_length:
        values["sigma"] = state.sigma
    if state.search:
        values |= {"alpha": options.alpha or values["alpha"], "gamma": state.gamma}
    return values


def _warn_if_unfinished(state: ChainState) -> None:
    search = state.search
    if search and search.reached_max:
        log.warning(
            "the search reached --max-topics %s; raise it, or lower --resolution", search.max_topics
        )
    if search and search.stopped_by not in ("steady", "inherited"):
        remedy = "; raise --sweeps, or leave it out" * (state.schedule.stopped_by == "sweeps")
        log.warning("the search ended before the number of topics was steady%s", remedy)
