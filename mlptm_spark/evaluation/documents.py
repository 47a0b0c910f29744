"""The documents on which models are evaluated: a corpus's, or those of `--input`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.corpus.alignment import align
from mlptm_spark.corpus.withholding import TEST
from mlptm_spark.errors import InputError
from mlptm_spark.model.model_folder import find_corpus, read_tokenizer_and_vocabulary
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.readers.articles import read_articles
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.modelling import EvaluateSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.frames import TEXT_BATCH_BYTES, JobScope, map_batches
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.outputs import Output, open_output

# `length` includes the words that the vocabulary lacks.
_ENCODED = pa.schema(
    [
        *((name, pa.string()) for name in ("lang", "id", "group_id", "split")),
        ("length", pa.int32()),
        ("line_lengths", pa.list_(pa.int32())),
        ("tokens", pa.list_(pa.int32())),
    ]
)


@dataclass(frozen=True)
class EvaluationDocuments:
    """Training and test documents. Coherence uses both; the other metrics use the test ones."""

    # The columns of `_ENCODED`. From a corpus, `tokens` has that corpus's word ids; from --input,
    # the last column is `words`.
    frame: DataFrame
    languages: Sequence[str]
    corpus: Output | None = None

    def encoded(self, vocabulary: Vocabulary, scope: JobScope) -> DataFrame:
        """The documents in this vocabulary's word ids. Words that it lacks are dropped.

        If a corpus has other word ids, its tokens are first turned back into strings.
        """
        spark = self.frame.sparkSession
        corpus_vocabulary = None
        if self.corpus:
            own = Vocabulary.from_table(self.corpus.table("vocabulary"), self.languages)
            if vocabulary.has_same_ids(own):
                return self.frame
            corpus_vocabulary = scope.broadcast(spark, own)
        encode = partial(_encode, corpus_vocabulary, scope.broadcast(spark, vocabulary))
        return scope.persist(map_batches(self.frame, encode, _ENCODED, TEXT_BATCH_BYTES))


def read_documents(
    spark: SparkSession, settings: EvaluateSettings, model_output: Output, scope: JobScope
) -> EvaluationDocuments:
    """The documents of --input, tokenized as this model's training text was, or else a corpus's."""
    if not settings.input:
        return corpus_documents(spark, _corpus(spark, settings, model_output))
    tokenizer, _ = read_tokenizer_and_vocabulary(model_output)
    options = ReadOptions.of(settings)
    articles = read_articles(spark, settings.input, tokenizer, scope, options)
    groups = align(spark, articles, settings.align, settings.links, options, scope).frame
    own_group = F.concat_ws(":", F.lit("alone"), "lang", "id")
    frame = articles.frame.join(groups.drop("length", "mark"), ["lang", "id"]).select(
        "lang",
        "id",
        F.coalesce("group_id", own_group),
        F.lit(TEST),
        "length",
        "line_lengths",
        "words",
    )
    return EvaluationDocuments(frame, list(articles.counts))


def corpus_documents(spark: SparkSession, corpus: Output) -> EvaluationDocuments:
    frame = corpus.frame(spark, "documents", schemas.DOCUMENTS).select(
        "lang",
        "id",
        "group_id",
        "split",
        F.size("tokens").alias("length"),
        "line_lengths",
        "tokens",
    )
    return EvaluationDocuments(frame, corpus.manifest["languages"], corpus)


def count_held_out(encoded: DataFrame, model_name: str) -> dict[str, dict[str, int]]:
    """Each language's test documents, and their known and unknown tokens.

    Fails if a language has no known word at all. `model_name` is for that message.
    """

    def of_test(value: Column | int) -> Column:
        return F.sum(F.when(F.col("split") == TEST, value).otherwise(0))

    known = F.size("tokens")
    sums = encoded.groupBy("lang").agg(
        F.sum(known).alias("known"),
        of_test(1).alias("documents"),
        of_test(known).alias("tokens"),
        of_test(F.col("length") - known).alias("unknown_tokens"),
    )
    rows = sorted(sums.collect())
    if unknown := [row.lang for row in rows if not row.known]:
        raise InputError(
            f"None of the {', '.join(unknown)} documents has a word that {model_name} knows. "
            "Check the language and the text column."
        )
    return {row.lang: dict(zip(sums.columns[2:], row[2:], strict=True)) for row in rows}


def _corpus(spark: SparkSession, settings: EvaluateSettings, model_output: Output) -> Output:
    """That of --corpus, or else the one that the model was trained on."""
    if settings.corpus:
        return open_output(locate(spark, settings.corpus), "corpus")
    if (found := find_corpus(spark, model_output)) is None:
        (recorded,) = model_output.manifest["inputs"]["corpus"]
        raise InputError(
            f"The corpus of {model_output.folder} ({recorded['path']}) is gone, or has changed. "
            "Give --corpus or --input."
        )
    return found


def _encode(
    old: Broadcast[Vocabulary] | None, new: Broadcast[Vocabulary], batch: pa.RecordBatch
) -> pa.RecordBatch:
    words = old.value.to_texts(batch["lang"], batch["tokens"]) if old else batch["words"]
    tokens, lines = new.value.to_word_ids_in_lines(batch["lang"], words, batch["line_lengths"])
    return pa.record_batch([*batch.columns[:-2], lines, tokens], schema=_ENCODED)
