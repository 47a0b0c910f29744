"""Training by Gibbs sampling: load the blocks, run rounds until the schedule ends, save."""

import logging
import time
from collections import Counter
from contextlib import closing
from dataclasses import asdict, replace

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.errors import InputError
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.topic_tables import write_topic_model
from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.settings.gibbs import AnyGibbsSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.frames import JobScope, spark_schema
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.swapping import CHECKPOINTS
from mlptm_spark.training import averaging, drift, sizing
from mlptm_spark.training.balance import balanced_partition_key
from mlptm_spark.training.blocks import load_blocks
from mlptm_spark.training.chain import Chain
from mlptm_spark.training.chain_state import ChainState, ModelOptions
from mlptm_spark.training.checkpoints import Checkpoints
from mlptm_spark.training.earlier_model import EarlierModel
from mlptm_spark.training.partitions import Partitions, is_sample_loss
from mlptm_spark.training.progress import Progress
from mlptm_spark.training.results import write_sample_tables
from mlptm_spark.training.rounds import RoundResult, RunConfig
from mlptm_spark.training.schedule import Schedule
from mlptm_spark.training.topic_learning_chain import TopicLearningChain
from mlptm_spark.training.warm_start_prior import WarmStartPrior
from mlptm_spark.training.withheld_scores import withheld_scores

log = logging.getLogger(__name__)

# By default each partition gets at least this many tokens, even if cores stay idle.
_DEFAULT_MIN_TOKENS = 200_000
# By default each partition gets at most this many tokens, even if a core then has several.
_DEFAULT_MAX_TOKENS = 50_000_000
_ALWAYS_ALLOWED_PARTITIONS = 256  # beyond this many, each partition must have `_MIN_TOKENS`
# Starting a task costs as much as sampling 100,000 tokens, so far smaller partitions only slow a
# run down.
_MIN_TOKENS = 10_000
_MAX_TOKENS = 300_000_000  # a block is one Spark record, which must stay under 2 GB
_CHECKPOINT_SECONDS = 60.0  # the default time between checkpoints
_CHECKPOINT_SHARE = 0.05  # that time grows so that checkpoints take at most this share of a run
_MAX_EXECUTOR_LOSSES = 4  # executors lost between two checkpoints: more than this are no accident


def train_by_gibbs(
    corpus: TrainingCorpus, settings: AnyGibbsSettings, draft: Draft, one_vocabulary: bool
) -> Manifest:
    """Write the model's tables, resuming from a checkpoint if there is one."""
    run = _Run(corpus, settings, one_vocabulary)
    checkpoints = Checkpoints(draft.folder / CHECKPOINTS, draft.provenance, draft.claim)
    if settings.restart:
        checkpoints.folder.delete()
    schedule = run.initial_schedule()
    losses = Counter[int]()  # lost executors, by the sweep that the run went back to
    while True:
        newest = checkpoints.newest(corpus.spark)
        state, assignments = newest or (run.initial_state(schedule), None)  # no topics drawn yet
        done = state.sweeps
        try:
            record = run.sample_and_save(draft, checkpoints, state, assignments)
        except Exception as error:
            losses[done] += 1
            if not is_sample_loss(error) or losses[done] > _MAX_EXECUTOR_LOSSES:
                raise
            log.warning("an executor was lost with its sample; going back to the checkpoint")
            draft.clear()
        else:
            record["training"]["recoveries"] = losses.total()
            return record


class _Run:
    """One training job: the inputs that stay the same when it goes back to a checkpoint."""

    def __init__(
        self, corpus: TrainingCorpus, settings: AnyGibbsSettings, one_vocabulary: bool
    ) -> None:
        self._corpus = corpus
        self._settings = settings
        self._one_vocabulary = one_vocabulary
        self._word_rows = WordRows.of(corpus.vocabulary, one_vocabulary)
        self._options = ModelOptions(
            *(settings.alpha, settings.beta, settings.gamma, settings.sigma, settings.eta),
            pivot=_pivot_number(settings.pivot, corpus),
            flags_by_length=settings.flags == "lengths",
            learns_topics=SAMPLERS[settings.kind].learns_topics,
            max_topics=settings.max_topics,
            resolution=settings.resolution,
        )
        self._earlier = None
        if settings.start_from:
            topics = settings.topics if "topics" in settings.model_fields_set else None
            self._earlier = EarlierModel.open(settings.start_from, corpus, self._options, topics)

    def initial_schedule(self) -> Schedule:
        """Choose the partitions and the phases.

        Call it once only: a cluster that has lost an executor has fewer cores, and would choose
        differently.
        """
        settings = self._settings
        tokens = self._corpus.token_total
        cores = self._corpus.spark.sparkContext.defaultParallelism
        waves = -(-tokens // (cores * _DEFAULT_MAX_TOKENS))
        default = max(1, min(cores * waves, tokens // _DEFAULT_MIN_TOKENS))
        partitions = settings.partitions or default
        groups = self._corpus.groups
        useful = min(groups, max(_ALWAYS_ALLOWED_PARTITIONS, tokens // _MIN_TOKENS))
        if partitions > useful:
            log.warning(
                "using %s partitions, not %s: with %s groups and %s tokens, more would only wait",
                *(f"{number:,}" for number in (useful, partitions, groups, tokens)),
            )
            partitions = useful
        if tokens > partitions * _MAX_TOKENS:
            raise InputError(
                f"{tokens:,} tokens do not fit in {partitions} partitions: one holds at most "
                f"{_MAX_TOKENS:,}. Raise --partitions, or leave it out."
            )
        create = Schedule.warm_start if self._earlier else Schedule.create
        learns_topics = self._options.learns_topics
        return create(settings.sweeps, partitions, settings.sweeps_per_round, learns_topics)

    def initial_state(self, schedule: Schedule) -> ChainState:
        """The state before the first sweep, with its own copy of the schedule."""
        if self._earlier:
            return self._earlier.initial_state(self._options, replace(schedule), self._word_rows)
        topic_count = self._settings.topics
        return ChainState.initial(self._options, topic_count, replace(schedule), self._word_rows)

    def sample_and_save(
        self,
        draft: Draft,
        checkpoints: Checkpoints,
        state: ChainState,
        assignments: DataFrame | None,
    ) -> Manifest:
        """Sample from this state to the end, write the tables, and return the manifest's entries.

        `assignments` has the tokens' topics if the state comes from a checkpoint.
        """
        settings = self._settings
        schedule = state.schedule
        resumed_from = state.sweeps
        needs = self._check_memory(state)
        sides = self._corpus.sides()
        key = F.col("group_id")
        if schedule.balanced:
            key = balanced_partition_key(sides, schedule.partitions)
        blocks = load_blocks(sides, self._corpus.vocabulary.starts, schedule.partitions, key)
        config = RunConfig(settings.kind, settings.seed, self._word_rows)
        earlier = self._earlier
        warm_prior = earlier.warm_prior(self._word_rows, settings.seed) if earlier else None
        with Partitions(self._corpus.spark, blocks, config) as partitions:
            with draft.timing("load"):
                counts = self._initialize(partitions, state, assignments, warm_prior).total_delta()
            with draft.timing("sample"), closing(Progress(resumed_from)) as progress:
                create = TopicLearningChain if state.search else Chain
                tokens = self._corpus.token_total
                chain = create(self._options, self._word_rows, state, counts, tokens, warm_prior)
                del counts
                _run_rounds(chain, partitions, checkpoints, progress, settings.checkpoint_seconds)
                speed = progress.tokens_per_second()
            with draft.timing("save"):
                record = self._save(draft, partitions, chain, key)
        _warn_if_unfinished(state)
        return {
            **record,
            "concentrations": _concentrations(settings.kind, self._options, state),
            "mixture_mass": settings.mixture_mass,
            "counts": self._pivot_counts(),
            "estimated_bytes": {name: int(size) for name, size in needs._asdict().items()},
            "training": {
                **asdict(schedule),
                "search": state.search and state.search.outcome(),
                "samples": state.samples,
                "resumed_from": resumed_from,
                "tokens_per_second": round(speed),
                "history": state.history,
                "rounds": progress.rounds,
            },
        }

    def _check_memory(self, state: ChainState) -> sizing.MemoryNeeds:
        """Log the run's size and the memory that it needs. Raises if it cannot fit."""
        schedule = state.schedule
        topic_count = len(state.alpha)
        token_total = self._corpus.token_total
        sizes = (topic_count, token_total, schedule.partitions, schedule.sweeps_per_round)
        log.info(
            "Training %s with %s topics on %s tokens (partitions: %s, sweeps per round: %s)",
            self._settings.kind,
            *(f"{size:,}" for size in sizes),
        )
        needs = sizing.estimate_memory(self._corpus.frequencies, topic_count, schedule.partitions)
        log.info(
            "Python needs up to %.1f GB in the driver and %.1f GB in each task",
            *(size / 1e9 for size in needs[:2]),
        )
        if not self._settings.skip_memory_check:
            sizing.require_memory(self._corpus.spark, needs, schedule.partitions)
        return needs

    def _initialize(
        self,
        partitions: Partitions,
        state: ChainState,
        assignments: DataFrame | None,
        warm_prior: WarmStartPrior | None,
    ) -> RoundResult:
        """Give the tokens their topics: from a checkpoint, from an earlier model, or at random."""
        topic_count = len(state.alpha)
        thinned = state.schedule.in_burn_in(state.sweeps)
        if assignments is not None:
            log.info("Resuming from the checkpoint at sweep %s", state.sweeps)
            return partitions.restore(assignments, topic_count, thinned)
        if warm_prior:
            log.info("Starting from %s", self._settings.start_from)
            request = warm_prior.initial_request(state, self._word_rows)
            return partitions.start_from(request, state.schedule.placing)
        return partitions.start(topic_count, thinned)

    def _save(self, draft: Draft, partitions: Partitions, chain: Chain, key: Column) -> Manifest:
        """Write the model's tables. `key` is the column that the blocks were partitioned by."""
        state = chain.state
        earlier = self._earlier
        spark = self._corpus.spark
        first_new = max(self._settings.first_new_topic, earlier.next_id if earlier else 0)
        model = drift.assign_topic_ids(self._mean_model(state), state.inherited, earlier, first_new)
        record = write_topic_model(model, draft)
        record["next_topic"] = max(first_new, int(model.topic_ids.max()) + 1)
        groups = write_sample_tables(draft, partitions, model, self._settings.mixture_mass)
        if earlier:
            draft.write_table("drift", changes := drift.topic_drift(model, earlier))
            record["drift"] = drift.drift_summary(changes, earlier, groups)
        if self._corpus.output.manifest["settings"]["test_tokens"]:
            count = state.schedule.partitions
            starts = self._corpus.vocabulary.starts
            tests = load_blocks(self._corpus.sides("test_tokens"), starts, count, key)
            with JobScope() as scope:
                priors = chain.priors_at(state.sweeps)
                scores = withheld_scores(partitions, tests, scope.broadcast(spark, model), priors)
                schema = spark_schema(schemas.WITHHELD_SCORES)
                draft.write_frame("withheld_scores", spark.createDataFrame(scores, schema))
        return record

    def _mean_model(self, state: ChainState) -> TopicModel:
        """The model that is the mean of the averaged samples. Its topic ids are provisional."""
        betas = state.beta[self._word_rows.vocabulary_of_language].tolist()
        return TopicModel(
            kind=self._settings.kind,
            tokenizer=self._corpus.tokenizer,
            vocabulary=self._corpus.vocabulary,
            topic_ids=np.arange(len(state.alpha)),
            counts=averaging.rescaled_mean(state.sample_sum, self._corpus.frequencies),
            alpha=state.alpha,
            beta=dict(zip(self._corpus.vocabulary.languages, betas, strict=True)),
            one_vocabulary=self._one_vocabulary,
        )

    def _pivot_counts(self) -> dict[str, int]:
        """For CorrLDA's manifest, count the groups that lack the pivot language."""
        if not self._settings.pivot:
            return {}
        is_pivot = (F.col("language") == self._options.pivot) & (F.size("tokens") > 0)
        with_pivot = self._corpus.sides().where(is_pivot).count()
        return {"groups_without_pivot": self._corpus.groups - with_pivot}


def _run_rounds(
    chain: Chain,
    partitions: Partitions,
    checkpoints: Checkpoints,
    progress: Progress,
    interval: float | None,
) -> None:
    """Run rounds until the chain ends, with a checkpoint every `interval` seconds."""
    due = time.monotonic() + (_CHECKPOINT_SECONDS if interval is None else interval)
    while request := chain.next_request():
        result = partitions.run_round(request)
        chain.synchronize(request, result)
        if not request.priors_by_sweep:
            continue
        progress.show(chain, result.seconds)
        if time.monotonic() >= due and chain.can_checkpoint:
            started = time.monotonic()
            checkpoints.save(chain.state, partitions.assignments())
            usual = max(_CHECKPOINT_SECONDS, (time.monotonic() - started) / _CHECKPOINT_SHARE)
            due = time.monotonic() + (usual if interval is None else interval)


def _pivot_number(lang: str | None, corpus: TrainingCorpus) -> int:
    """The position of `--pivot` among the corpus's languages; 0 if there is none."""
    languages = corpus.vocabulary.languages
    if lang not in (None, *languages):
        raise InputError(
            f"--pivot {lang}: the corpus {corpus.output.folder} has no such language. "
            f"Choose from: {', '.join(languages)}."
        )
    return languages.index(lang) if lang else 0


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
    if state.schedule.stopped_by == "limit":
        log.warning(
            "the likelihood was still rising at sweep %s; give --sweeps to go further", state.sweeps
        )
    if search and search.reached_max:
        log.warning(
            "the search reached --max-topics %s; raise it, or lower --resolution", search.max_topics
        )
    if search and search.stopped_by not in ("steady", "inherited"):
        remedy = "; raise --sweeps, or leave it out" * (state.schedule.stopped_by == "sweeps")
        log.warning("the search ended before the number of topics was steady%s", remedy)
