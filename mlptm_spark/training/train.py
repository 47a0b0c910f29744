"""The `train` job: load the blocks, run rounds until the schedule ends, save the model."""

import logging
import time
from contextlib import closing
from dataclasses import asdict

import numpy as np
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.corpus.prepare import TRAIN
from mlptm_spark.errors import InputError
from mlptm_spark.model.topic_model import TopicModel, save_model
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.settings import TrainSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.frames import language_number
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.outputs import CHECKPOINTS, Manifest, Output, open_output, replacing
from mlptm_spark.storage.provenance import provenance
from mlptm_spark.text.tokenizer import Tokenizer
from mlptm_spark.training.blocks import load_blocks
from mlptm_spark.training.chain import Chain, Estimate
from mlptm_spark.training.checkpoints import Checkpoints
from mlptm_spark.training.partitions import Partitions
from mlptm_spark.training.progress import Progress
from mlptm_spark.training.rounds import Setup
from mlptm_spark.training.schedule import Schedule

log = logging.getLogger(__name__)

_FEWEST_TOKENS, _USUAL_TOKENS = 200_000, 50_000_000  # a partition's, when we choose
_MOST_TOKENS = 300_000_000  # a block is one Spark record, which must stay under 2 GB


def train(spark: SparkSession, settings: TrainSettings) -> Manifest:
    """Write a model, resuming from a checkpoint if there is one, and return its manifest."""
    corpus = open_output(locate(spark, settings.corpus), "corpus")
    origin = provenance(spark, settings)
    words = corpus.table("vocabulary")
    vocabulary = Vocabulary.from_table(words, corpus.manifest["languages"])
    word_rows = WordRows.of(vocabulary, settings.kind)
    frequencies = words.sort_by([("lang", "ascending"), ("word_id", "ascending")])[
        "count"
    ].to_numpy()
    tokens = int(frequencies.sum())

    with replacing(locate(spark, settings.output), "model", settings.overwrite) as draft:
        checkpoints = Checkpoints(draft.folder / CHECKPOINTS, origin)
        if settings.restart:
            checkpoints.folder.delete()
        estimate, assignments = checkpoints.newest(spark) or (
            Estimate.first(settings, _schedule(spark, settings, tokens), word_rows),
            None,
        )
        schedule, resumed_from = estimate.schedule, estimate.sweeps
        log.info(
            "Training %s: %s topics, %s tokens, %s partitions, %s sweeps a round",
            settings.kind,
            *(
                f"{n:,}"
                for n in (settings.topics, tokens, schedule.partitions, schedule.sweeps_per_round)
            ),
        )
        blocks = load_blocks(_sides(spark, corpus), vocabulary.starts, schedule.partitions)
        setup = Setup(
            settings.kind, settings.topics, settings.seed, word_rows, word_rows.largest(frequencies)
        )
        with Partitions(spark, blocks, setup) as partitions:
            with draft.timing("load"):
                if assignments is None:
                    counted = partitions.start(schedule.thinned(0))
                else:
                    log.info("Resuming from the checkpoint at sweep %s", resumed_from)
                    counted = partitions.restore(assignments, schedule.thinned(resumed_from))
            with draft.timing("sample"), closing(Progress(resumed_from)) as progress:
                chain = Chain(settings, word_rows, estimate, counted.changes, tokens)
                _sample(chain, partitions, checkpoints, progress, settings.checkpoint_seconds)
                speed = progress.tokens_per_second()
            with draft.timing("save"):
                model = _averaged(settings.kind, corpus, vocabulary, word_rows, estimate)
                record = save_model(model, draft)
                draft.write_table("vocabulary", words)
                draft.write_frame(
                    "doc_topics", partitions.mixtures(model.alpha, settings.mixture_mass)
                )
        if schedule.stopped_by == "limit":
            log.warning(
                "the likelihood was still rising at sweep %s; give --sweeps to go further",
                estimate.sweeps,
            )
        return draft.finish(
            {
                **origin,
                **record,
                "mixture_mass": settings.mixture_mass,
                "counts": {
                    "groups": corpus.manifest["counts"]["groups"][TRAIN],
                    "tokens": tokens,
                    "words": len(vocabulary),
                },
                "training": {
                    **asdict(schedule),
                    "samples": estimate.samples,
                    "resumed_from": resumed_from,
                    "tokens_per_second": round(speed),
                    "history": estimate.history,
                },
                "corpus_counts": corpus.manifest["counts"],
            }
        )


def _schedule(spark: SparkSession, settings: TrainSettings, tokens: int) -> Schedule:
    cores = spark.sparkContext.defaultParallelism
    waves = -(-tokens // (cores * _USUAL_TOKENS))
    partitions = settings.partitions or max(1, min(cores * waves, tokens // _FEWEST_TOKENS))
    if tokens > partitions * _MOST_TOKENS:
        raise InputError(
            f"{tokens:,} tokens do not fit in {partitions} partitions: one holds at most "
            f"{_MOST_TOKENS:,}. Raise --partitions, or leave it out."
        )
    return Schedule.create(settings.sweeps, partitions, settings.sweeps_per_round)


def _sides(spark: SparkSession, corpus: Output) -> DataFrame:
    documents = corpus.frame(spark, "documents", schemas.DOCUMENTS).where(F.col("split") == TRAIN)
    return documents.select("group_id", language_number(corpus.manifest["languages"]), "tokens")


def _sample(
    chain: Chain,
    partitions: Partitions,
    checkpoints: Checkpoints,
    progress: Progress,
    interval: float,
) -> None:
    due = time.monotonic() + interval
    while order := chain.next_order():
        chain.absorb(order, partitions.run_round(order))
        progress.show(chain)
        if time.monotonic() >= due:
            checkpoints.save(chain.estimate, partitions.assignments())
            due = time.monotonic() + interval


def _averaged(
    kind: str, corpus: Output, vocabulary: Vocabulary, word_rows: WordRows, estimate: Estimate
) -> TopicModel:
    betas = estimate.beta[word_rows.vocabulary_of_language].tolist()
    return TopicModel(
        kind=kind,
        tokenizer=Tokenizer.from_record(corpus.manifest["tokenizer"]),
        vocabulary=vocabulary,
        topic_ids=np.arange(len(estimate.alpha)),
        counts=estimate.summed / estimate.samples,
        alpha=estimate.alpha,
        beta=dict(zip(vocabulary.languages, betas, strict=True)),
    )
