"""The `infer` job: the topic mixture of each new document."""

import logging
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.errors import InputError
from mlptm_spark.kinds import open_model
from mlptm_spark.model.encoder import Encoder, MixtureEncoder
from mlptm_spark.model.mixtures import top_topics
from mlptm_spark.model.presentation import Presentation
from mlptm_spark.readers.articles import Articles, read_articles
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.base import as_entries
from mlptm_spark.settings.modelling import InferSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.frames import TEXT_BATCH_BYTES, JobScope, batch_of_rows, map_batches
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.text.terminal_tables import aligned_columns, as_label

log = logging.getLogger(__name__)


def infer(spark: SparkSession, settings: InferSettings) -> Manifest:
    """Write each document's mixture, and return the manifest."""
    model, output = open_model(spark, settings.model)
    presentation = Presentation.of(model, output)
    model.require_languages(settings.input, settings.model)
    with job_output(spark, settings, "infer") as draft, JobScope() as scope:
        with draft.timing("read"):
            options = ReadOptions.of(settings)
            articles = read_articles(spark, settings.input, model.tokenizer, scope, options)
        with draft.timing("infer"):
            shared = scope.broadcast(spark, model)
            encode = partial(_encode, shared, presentation.is_shown, settings.mixture_mass)
            mixtures = map_batches(articles.frame, encode, _schema(model), TEXT_BATCH_BYTES)
            written = draft.write_frame("doc_topics", mixtures)
            languages = _language_counts(written, articles, as_entries(settings.input))
        draft.write_table("topic_labels", presentation.label_table())
        counts = {"languages": languages, **articles.notes}
        return draft.finish({"mixture_mass": settings.mixture_mass, "counts": counts})


def _schema(model: Encoder) -> pa.Schema:
    gives_mixtures = isinstance(model, MixtureEncoder)
    return schemas.DOCUMENT_TOPICS if gives_mixtures else schemas.DOCUMENT_VECTORS


def _encode(
    shared: Broadcast[Encoder], is_shown: np.ndarray, mass: float, batch: pa.RecordBatch
) -> pa.RecordBatch:
    """Rows of `doc_topics`. A mixture keeps its heaviest topics, up to `mass` of its weight.

    Hidden topics are then left out, and the others keep their weights.
    """
    model = shared.value
    rows = []
    gives_mixtures = isinstance(model, MixtureEncoder)
    encoded = model.vocabulary.to_word_ids(batch["lang"], batch["words"])
    documents = batch.select(["lang", "id", "title", "length"]).to_pylist()
    for document, ids in zip(documents, encoded, strict=True):
        lang, identifier, title, length = document.values()
        tokens = np.asarray(ids.values)
        # The prior alone would look like an answer, so a text with no known word gets none.
        stored: tuple[Any, ...] = ([], []) if gives_mixtures else ([],)
        if len(tokens):
            vector = model.encode_document(lang, tokens)
            stored = (vector,)
            if gives_mixtures:
                columns, weights = top_topics(vector, np.arange(len(vector)), mass)
                kept = is_shown[columns]
                stored = (model.topic_ids[columns[kept]], weights[kept])
        rows.append((lang, identifier, title, *stored, len(tokens), length - len(tokens)))
    return batch_of_rows(rows, _schema(model))


def _language_counts(table: DataFrame, articles: Articles, inputs: list[str]) -> Manifest:
    """Each language's counts for the manifest. Warns of documents with no known word."""
    id_if_unknown = F.when(F.col("known_tokens") == 0, F.col("id"))
    sums = table.groupBy("lang").agg(
        F.count("*").alias("documents"),
        F.count(id_if_unknown).alias("without_known_words"),
        F.sum("known_tokens").alias("known_tokens"),
        F.sum("unknown_tokens").alias("unknown_tokens"),
        F.min(id_if_unknown).alias("example"),
    )
    languages = {}
    rows = sorted(sums.collect())
    if not any(row.known_tokens for row in rows):
        raise InputError(
            f"{', '.join(inputs)}: none of the "
            f"{sum(row.documents for row in rows):,} documents has a word that the model knows. "
            "Check the language and the text column."
        )
    for row in rows:
        counts = row.asDict()
        lang = counts.pop("lang")
        example = counts.pop("example")
        if row.without_known_words:
            log.warning(
                "%s of %s %s documents, such as %r, have no word that the model knows: "
                "their topics and weights are empty",
                *(f"{row.without_known_words:,}", f"{row.documents:,}", lang, example),
            )
        languages[lang] = {"read": dict(articles.counts[lang]), **counts}
    return languages


def summary(result: Manifest) -> str:
    languages = result["counts"]["languages"]
    names = ("documents", "without_known_words", "known_tokens", "unknown_tokens")
    rows = [[as_label(name), *(f"{each[name]:,}" for each in languages.values())] for name in names]
    return aligned_columns([["", *languages], *rows])
