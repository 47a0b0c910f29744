"""Counting words, and choosing each language's vocabulary."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from mlptm_spark.settings.modelling import PrepareSettings
from mlptm_spark.storage.frames import map_batches
from mlptm_spark.text.tokenizer import Tokenizer

KEPT = "kept"
_COUNTS = pa.schema(
    [("lang", pa.string()), ("word", pa.string()), ("count", pa.int64()), ("doc_count", pa.int64())]
)


def largest_shares(settings: PrepareSettings, tokenizer: Tokenizer) -> dict[str, float]:
    """Each language's `--max-df`. Where there are no stop words, it must do their work."""
    return {
        lang: settings.max_df or (0.8 if tokenizer.stopwords.get(lang) else 0.5)
        for lang in settings.input
    }


def judge_words(
    documents: DataFrame,
    documents_by_language: Mapping[str, int],
    max_df: Mapping[str, float],
    settings: PrepareSettings,
) -> DataFrame:
    """Every word with its counts and its `verdict`. Kept words' ids run from the most frequent."""
    counts = (
        map_batches(documents.select("lang", "words"), _count, _COUNTS)
        .groupBy("lang", "word")
        .agg(F.sum("count").alias("count"), F.sum("doc_count").alias("doc_count"))
    )
    total, largest = (
        F.create_map(*(F.lit(part) for pair in values.items() for part in pair))[F.col("lang")]
        for values in (documents_by_language, max_df)
    )
    verdict = (
        F.when(F.col("doc_count") < settings.min_df, "below_min_df")
        .when(F.col("doc_count") / total > largest, "above_max_df")
        .otherwise(KEPT)
    )
    order = Window.partitionBy("lang", "verdict").orderBy(F.desc("count"), "word")
    words = counts.withColumn("verdict", verdict).withColumn(
        "word_id", F.row_number().over(order) - 1
    )
    if settings.max_words is None:
        return words
    beyond = (F.col("verdict") == KEPT) & (F.col("word_id") >= settings.max_words)
    return words.withColumn(
        "verdict", F.when(beyond, "beyond_max_words").otherwise(F.col("verdict"))
    )


def _count(batch: pa.RecordBatch) -> pa.RecordBatch:
    batches = []
    for lang in batch["lang"].unique():
        texts = batch["words"].filter(pc.equal(batch["lang"], lang))
        words = pc.split_pattern(texts.filter(pc.not_equal(texts, "")), " ")
        distinct = words.flatten().dictionary_encode()
        size, codes = len(distinct.dictionary), np.asarray(distinct.indices)
        occurrences = np.asarray(
            pc.unique(np.asarray(pc.list_parent_indices(words)) * size + codes)
        )
        counts = (
            np.bincount(found, minlength=size) for found in (codes, occurrences % max(size, 1))
        )
        columns = [pa.repeat(lang, size), distinct.dictionary, *counts]
        batches.append(pa.record_batch(columns, schema=_COUNTS))
    return pa.concat_batches(batches)
