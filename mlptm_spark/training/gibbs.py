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
from mlptm_spark.storage.frames import Cache, spark_schema
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.swapping import CHECKPOINTS
from mlptm_spark.training import averaging, drift, sizing
from mlptm_spark.training.anchor import Anchor
from mlptm_spark.training.balance import balanced_placing
from mlptm_spark.training.blocks import load_blocks
from mlptm_spark.training.chain import Chain
from mlptm_spark.training.checkpoints import Checkpoints
from mlptm_spark.training.estimate import Estimate, GivenPriors
from mlptm_spark.training.growing_chain import GrowingChain
from mlptm_spark.training.inheritance import Inheritance
from mlptm_spark.training.partitions import Partitions, lost_sample
from mlptm_spark.training.progress import Progress
from mlptm_spark.training.results import write_sample_tables
from mlptm_spark.training.rounds import Report, Setup
from mlptm_spark.training.schedule import Schedule
from mlptm_spark.training.withheld_scores import withheld_scores

log = logging.getLogger(__name__)

_FEWEST_TOKENS, _USUAL_TOKENS = 200_000, 50_000_000  # a partition's, when we choose
# A task costs as much as sampling 100,000 tokens, so far smaller partitions only slow a run down.
_ALWAYS_ALLOWED_PARTITIONS = 256
_FEWEST_TOKENS_ALLOWED = 10_000
_MOST_TOKENS = 300_000_000  # a block is one Spark record, which must stay under 2 GB
_USUAL_INTERVAL, _CHECKPOINT_SHARE = 60.0, 0.05  # seconds; the most of a run that they may take
_MOST_LOSSES = 4  # of executors between two checkpoints: more are no accident


def train_by_gibbs(
    corpus: TrainingCorpus, settings: AnyGibbsSettings, draft: Draft, one_vocabulary: bool
) -> Manifest:
    """Write the model's tables, resuming from a checkpoint if there is one."""
    run = _Run(corpus, settings, one_vocabulary)
    checkpoints = Checkpoints(draft.folder / CHECKPOINTS, draft.origin, draft.claim)
    if settings.restart:
        checkpoints.folder.delete()
    schedule = run.first_schedule()
    losses = Counter[int]()  # of executors, by the sweep that the run went back to
    while True:
        estimate, assignments = checkpoints.newest(corpus.spark) or (run.first(schedule), None)
        done = estimate.sweeps
        try:
            record = run.finish(draft, checkpoints, estimate, assignments)
        except Exception as error:
            losses[done] += 1
            if not lost_sample(error) or losses[done] > _MOST_LOSSES:
                raise
            log.warning("an executor was lost with its sample; going back to the checkpoint")
            draft.clear()
        else:
            record["training"]["recoveries"] = losses.total()
            return record


class _Run:
    """What stays the same, however often the sampling must go back."""

    def __init__(
        self, corpus: TrainingCorpus, settings: AnyGibbsSettings, one_vocabulary: bool
    ) -> None:
        self._corpus = corpus
        self._settings = settings
        self._one_vocabulary = one_vocabulary
        self._word_rows = WordRows.of(corpus.vocabulary, one_vocabulary)
        self._given = GivenPriors(
            *(settings.alpha, settings.beta, settings.gamma, settings.sigma, settings.eta),
            pivot=_pivot(settings.pivot, corpus),
            flags_by_length=settings.flags == "lengths",
            learns_topics=SAMPLERS[settings.kind].learns_topics,
            max_topics=settings.max_topics,
            resolution=settings.resolution,
        )
        self._earlier = None
        if settings.start_from:
            topics = settings.topics if "topics" in settings.model_fields_set else None
            self._earlier = Inheritance.open(settings.start_from, corpus, self._given, topics)

    def first_schedule(self) -> Schedule:
        """Made once, since a cluster that loses an executor has fewer cores."""
        settings = self._settings
        tokens = self._corpus.tokens
        cores = self._corpus.spark.sparkContext.defaultParallelism
        waves = -(-tokens // (cores * _USUAL_TOKENS))
        partitions = settings.partitions or max(1, min(cores * waves, tokens // _FEWEST_TOKENS))
        groups = self._corpus.groups
        useful = min(groups, max(_ALWAYS_ALLOWED_PARTITIONS, tokens // _FEWEST_TOKENS_ALLOWED))
        if partitions > useful:
            log.warning(
                "using %s partitions, not %s: with %s groups and %s tokens, more would only wait",
                *(f"{number:,}" for number in (useful, partitions, groups, tokens)),
            )
            partitions = useful
        if tokens > partitions * _MOST_TOKENS:
            raise InputError(
                f"{tokens:,} tokens do not fit in {partitions} partitions: one holds at most "
                f"{_MOST_TOKENS:,}. Raise --partitions, or leave it out."
            )
        create = Schedule.warm if self._earlier else Schedule.create
        search = self._given.learns_topics
        return create(settings.sweeps, partitions, settings.sweeps_per_round, search)

    def first(self, schedule: Schedule) -> Estimate:
        if self._earlier:
            return self._earlier.first_estimate(self._given, replace(schedule), self._word_rows)
        return Estimate.first(
            self._given, self._settings.topics, replace(schedule), self._word_rows
        )

    def finish(
        self,
        draft: Draft,
        checkpoints: Checkpoints,
        estimate: Estimate,
        assignments: DataFrame | None,
    ) -> Manifest:
        """Sample from this state to the end and write the tables. Returns the manifest's part."""
        settings = self._settings
        schedule = estimate.schedule
        resumed_from = estimate.sweeps
        needs = self._announce(estimate)
        sides = self._corpus.sides()
        placing = F.col("group_id")
        if schedule.balanced:
            placing = balanced_placing(sides, schedule.partitions)
        blocks = load_blocks(sides, self._corpus.vocabulary.starts, schedule.partitions, placing)
        setup = Setup(settings.kind, settings.seed, self._word_rows)
        anchor = self._earlier.anchor(self._word_rows, settings.seed) if self._earlier else None
        with Partitions(self._corpus.spark, blocks, setup) as partitions:
            with draft.timing("load"):
                counts = self._load(partitions, estimate, assignments, anchor).summed_changes()
            with draft.timing("sample"), closing(Progress(resumed_from)) as progress:
                chain = (GrowingChain if estimate.search else Chain)(
                    self._given, self._word_rows, estimate, counts, self._corpus.tokens, anchor
                )
                del counts
                _sample(chain, partitions, checkpoints, progress, settings.checkpoint_seconds)
                speed = progress.tokens_per_second()
            with draft.timing("save"):
                record = self._save(draft, partitions, chain, placing)
        _warn(estimate)
        return {
            **record,
            "concentrations": _concentrations(settings.kind, self._given, estimate),
            "mixture_mass": settings.mixture_mass,
            "counts": self._counts(),
            "estimated_bytes": {name: int(size) for name, size in needs._asdict().items()},
            "training": {
                **asdict(schedule),
                "search": estimate.search and estimate.search.outcome(),
                "samples": estimate.samples,
                "resumed_from": resumed_from,
                "tokens_per_second": round(speed),
                "history": estimate.history,
                "rounds": progress.rounds,
            },
        }

    def _announce(self, estimate: Estimate) -> sizing.Needs:
        """Raises if the run cannot fit."""
        schedule = estimate.schedule
        topics = len(estimate.alpha)
        sizes = (topics, self._corpus.tokens, schedule.partitions, schedule.sweeps_per_round)
        log.info(
            "Training %s: %s topics, %s tokens, %s partitions, %s sweeps a round",
            self._settings.kind,
            *(f"{size:,}" for size in sizes),
        )
        needs = sizing.estimate(self._corpus.frequencies, topics, schedule.partitions)
        log.info(
            "Python needs up to %.1f GB in the driver and %.1f GB a task",
            *(size / 1e9 for size in needs[:2]),
        )
        if not self._settings.skip_memory_check:
            sizing.require_room(self._corpus.spark, needs, schedule.partitions)
        return needs

    def _load(
        self,
        partitions: Partitions,
        estimate: Estimate,
        assignments: DataFrame | None,
        anchor: Anchor | None,
    ) -> Report:
        topics = len(estimate.alpha)
        thinned = estimate.schedule.thinned(estimate.sweeps)
        if assignments is not None:
            log.info("Resuming from the checkpoint at sweep %s", estimate.sweeps)
            return partitions.restore(assignments, topics, thinned)
        if anchor:
            log.info("Starting from %s", self._settings.start_from)
            order = anchor.placing_order(estimate, self._word_rows)
            return partitions.start_from(order, estimate.schedule.placing)
        return partitions.start(topics, thinned)

    def _save(
        self, draft: Draft, partitions: Partitions, chain: Chain, placing: Column
    ) -> Manifest:
        estimate = chain.estimate
        earlier = self._earlier
        spark = self._corpus.spark
        first_new = max(self._settings.first_new_topic, earlier.next_id if earlier else 0)
        model = drift.numbered(self._averaged(estimate), estimate.inherited, earlier, first_new)
        record = write_topic_model(model, draft)
        record["next_topic"] = max(first_new, int(model.topic_ids.max()) + 1)
        groups = write_sample_tables(draft, partitions, model, self._settings.mixture_mass)
        if earlier:
            draft.write_table("drift", changes := drift.topic_drift(model, earlier))
            record["drift"] = drift.drift_summary(changes, earlier, groups)
        if self._corpus.output.manifest["settings"]["test_tokens"]:
            count = estimate.schedule.partitions
            starts = self._corpus.vocabulary.starts
            tests = load_blocks(self._corpus.sides("test_tokens"), starts, count, placing)
            with Cache() as cache:
                priors = chain.priors_at(estimate.sweeps)
                scores = withheld_scores(partitions, tests, cache.share(spark, model), priors)
                schema = spark_schema(schemas.WITHHELD_SCORES)
                draft.write_frame("withheld_scores", spark.createDataFrame(scores, schema))
        return record

    def _averaged(self, estimate: Estimate) -> TopicModel:
        betas = estimate.beta[self._word_rows.vocabulary_of_language].tolist()
        return TopicModel(
            kind=self._settings.kind,
            tokenizer=self._corpus.tokenizer,
            vocabulary=self._corpus.vocabulary,
            topic_ids=np.arange(len(estimate.alpha)),
            counts=averaging.mean(estimate.summed, self._corpus.frequencies),
            alpha=estimate.alpha,
            beta=dict(zip(self._corpus.vocabulary.languages, betas, strict=True)),
            one_vocabulary=self._one_vocabulary,
        )

    def _counts(self) -> dict[str, int]:
        if not self._settings.pivot:
            return {}
        is_pivot = (F.col("language") == self._given.pivot) & (F.size("tokens") > 0)
        with_pivot = self._corpus.sides().where(is_pivot).count()
        return {"groups_without_pivot": self._corpus.groups - with_pivot}


def _sample(
    chain: Chain,
    partitions: Partitions,
    checkpoints: Checkpoints,
    progress: Progress,
    interval: float | None,
) -> None:
    due = time.monotonic() + (_USUAL_INTERVAL if interval is None else interval)
    while order := chain.next_order():
        report = partitions.run_round(order)
        chain.absorb(order, report)
        if not order.sweeps:
            continue
        progress.show(chain, report.seconds)
        if time.monotonic() >= due and chain.in_step:
            started = time.monotonic()
            checkpoints.save(chain.estimate, partitions.assignments())
            usual = max(_USUAL_INTERVAL, (time.monotonic() - started) / _CHECKPOINT_SHARE)
            due = time.monotonic() + (usual if interval is None else interval)


def _pivot(lang: str | None, corpus: TrainingCorpus) -> int:
    languages = corpus.vocabulary.languages
    if lang not in (None, *languages):
        raise InputError(
            f"--pivot {lang}: the corpus {corpus.output.folder} has no such language. "
            f"Choose from: {', '.join(languages)}."
        )
    return languages.index(lang) if lang else 0


def _concentrations(kind: str, given: GivenPriors, estimate: Estimate) -> dict[str, float]:
    found = {"alpha": float(estimate.alpha.sum())}
    if SAMPLERS[kind].symmetric and not given.flags_by_length:
        found["sigma"] = estimate.sigma
    if estimate.search:
        found |= {"alpha": given.alpha or found["alpha"], "gamma": estimate.gamma}
    return found


def _warn(estimate: Estimate) -> None:
    search = estimate.search
    if estimate.schedule.stopped_by == "limit":
        log.warning(
            "the likelihood was still rising at sweep %s; give --sweeps to go further",
            estimate.sweeps,
        )
    if search and search.reached_max:
        log.warning(
            "the search reached --max-topics %s; raise it, or lower --resolution", search.max_topics
        )
    if search and search.stopped_by not in ("steady", "inherited"):
        remedy = "; raise --sweeps, or leave it out" if search.stopped_by == "sweeps" else ""
        log.warning("the search ended before the number of topics was steady%s", remedy)
