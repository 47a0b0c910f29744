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
from mlptm_spark.model.model_folder import read_words, training_corpus
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.readers.articles import read_articles
from mlptm_spark.readers.formats.base import Reading
from mlptm_spark.settings.modelling import EvaluateSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.frames import Cache, map_batches
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.outputs import Output, open_output

# `length` includes the words that the vocabulary lacks.
_ENCODED = pa.schema(
    [
        *((name, pa.string()) for name in ("lang", "id", "group_id", "split")),
        ("length", pa.int32()),
        ("tokens", pa.list_(pa.int32())),
    ]
)


@dataclass(frozen=True)
class Documents:
    frame: DataFrame  # as `_ENCODED`, with `words` in place of `tokens`, or with the corpus's ids
    languages: Sequence[str]
    corpus: Output | None = None

    def encoded(self, vocabulary: Vocabulary, cache: Cache) -> DataFrame:
        """A corpus may have other word ids, so its tokens go by way of their strings."""
        spark = self.frame.sparkSession
        known = None
        if self.corpus:
            table = self.corpus.table("vocabulary")
            known = cache.share(spark, Vocabulary.from_table(table, self.languages))
        encode = partial(_encode, known, cache.share(spark, vocabulary))
        return cache.keep(map_batches(self.frame, encode, _ENCODED))


def read_documents(
    spark: SparkSession, settings: EvaluateSettings, model: Output, cache: Cache
) -> Documents:
    """Read as this model's training text was."""
    if not settings.input:
        return corpus_documents(spark, _corpus(spark, settings, model))
    tokenizer, _ = read_words(model)
    reading = Reading.of(settings)
    articles = read_articles(spark, settings.input, tokenizer, cache, reading)
    groups = align(spark, articles, settings.align, settings.links, reading, cache).frame
    alone = F.concat_ws(":", F.lit("alone"), "lang", "id")
    frame = articles.frame.join(groups.drop("length", "mark"), ["lang", "id"]).select(
        "lang", "id", F.coalesce("group_id", alone), F.lit(TEST), "length", "words"
    )
    return Documents(frame, sorted(settings.input))


def corpus_documents(spark: SparkSession, corpus: Output) -> Documents:
    frame = corpus.frame(spark, "documents", schemas.DOCUMENTS).select(
        "lang", "id", "group_id", "split", F.size("tokens").alias("length"), "tokens"
    )
    return Documents(frame, corpus.manifest["languages"], corpus)


def count_held_out(encoded: DataFrame, knowing: str) -> dict[str, dict[str, int]]:
    """By language. Raises if a language has no word that `knowing` names the knowers of."""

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
            f"None of the {', '.join(unknown)} documents has a word that {knowing} knows. "
            "Check the language and the text column."
        )
    return {row.lang: dict(zip(sums.columns[2:], row[2:], strict=True)) for row in rows}


def _corpus(spark: SparkSession, settings: EvaluateSettings, model: Output) -> Output:
    if settings.corpus:
        return open_output(locate(spark, settings.corpus), "corpus")
    if (found := training_corpus(spark, model)) is None:
        (recorded,) = model.manifest["inputs"]["corpus"]
        raise InputError(
            f"The corpus of {model.folder} is gone from {recorded['path']}, or has changed. "
            "Give --corpus or --input."
        )
    return found


def _encode(
    known: Broadcast[Vocabulary] | None, wanted: Broadcast[Vocabulary], batch: pa.RecordBatch
) -> pa.RecordBatch:
    words = known.value.decode(batch["lang"], batch["tokens"]) if known else batch["words"]
    tokens = wanted.value.encode(batch["lang"], words)
    return pa.record_batch([*batch.columns[:-1], tokens], schema=_ENCODED)
