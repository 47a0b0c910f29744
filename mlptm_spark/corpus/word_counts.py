"""Counting words, and choosing each language's vocabulary."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from mlptm_spark.settings.modelling import PrepareSettings
from mlptm_spark.storage.frames import TEXT_BATCH_BYTES, map_batches
from mlptm_spark.text.tokenizer import Tokenizer

KEPT = "kept"
_COUNTS = pa.schema(
    [(name, pa.string()) for name in ("lang", "word", "stem")]
    + [(name, pa.int64()) for name in ("count", "doc_count")]
)


def max_df_by_language(settings: PrepareSettings, tokenizer: Tokenizer) -> dict[str, float]:
    """Each language's `--max-df`. Where there are no stop words, it must do their work."""
    return {
        lang: settings.max_df or (0.8 if tokenizer.stopwords.get(lang) else 0.5)
        for lang in settings.input
    }


def count_words(documents: DataFrame, tokenizer: Tokenizer) -> DataFrame:
    """Each language's words, with their `count` and `doc_count`."""
    sums = [F.sum(name).alias(name) for name in ("count", "doc_count")]
    texts = documents.select("lang", "words")
    # Spark then adds up a row for each batch's distinct word, so these batches are twice as large.
    counts = map_batches(texts, partial(_count, tokenizer), _COUNTS, 2 * TEXT_BATCH_BYTES)
    counts = counts.groupBy("lang", "word", "stem").agg(*sums)
    if tokenizer.stemmed:
        commonest = F.min(F.struct(-F.col("count"), "word"))["word"].alias("word")
        counts = counts.groupBy("lang", F.coalesce("stem", "word")).agg(commonest, *sums)
    return counts


def judge_words(
    counts: DataFrame,
    documents_by_language: Mapping[str, int],
    max_df: Mapping[str, float],
    general: list[str],
    settings: PrepareSettings,
) -> DataFrame:
    """Every word with its counts and its `verdict`. Kept words' ids run from the most frequent."""
    total = _by_language(documents_by_language)
    max_share = _by_language(max_df)
    verdict = (
        F.when(F.col("doc_count") < settings.min_df, "below_min_df")
        .when(F.col("doc_count") / total > max_share, "above_max_df")
        .when(F.concat_ws(" ", "lang", "word").isin(general), "too_general")
        .otherwise(KEPT)
    )
    order = Window.partitionBy("lang", "verdict").orderBy(F.desc("count"), "word")
    judged = counts.withColumn("verdict", verdict)
    words = judged.withColumn("word_id", F.row_number().over(order) - 1)
    if settings.max_words is None:
        return words
    beyond = (F.col("verdict") == KEPT) & (F.col("word_id") >= settings.max_words)
    verdict = F.when(beyond, "beyond_max_words").otherwise(F.col("verdict"))
    return words.withColumn("verdict", verdict)


def _by_language(values: Mapping[str, float]) -> Column:
    """The value for each row's `lang`."""
    return F.create_map(*(F.lit(part) for pair in values.items() for part in pair))[F.col("lang")]


def _count(tokenizer: Tokenizer, batch: pa.RecordBatch) -> pa.RecordBatch:
    """Count each word's tokens and documents in one batch.

    With stemming, a stem's document count goes to just one of its words, so that the sum over its
    words is right.
    """
    batches = []
    for lang in batch["lang"].unique().to_pylist():
        texts = batch["words"].filter(pc.equal(batch["lang"], lang))
        words = pc.split_pattern(texts.filter(pc.not_equal(texts, "")), " ")
        distinct = words.flatten().dictionary_encode()
        size = len(distinct.dictionary)
        codes = np.asarray(distinct.indices)
        stems = pa.nulls(size, pa.string())
        firsts = np.arange(size, dtype=np.int32)
        if lang in tokenizer.stemmed:
            stems = pa.array(tokenizer.stems(distinct.dictionary.to_pylist(), lang), pa.string())
            firsts = np.asarray(pc.index_in(stems, stems))
        cells = (np.ones(len(codes), bool), firsts[codes], np.asarray(words.offsets))
        found = csr_array(cells, shape=(len(words), size)).tocsc()
        found.sum_duplicates()
        counts = (np.bincount(codes, minlength=size), np.diff(found.indptr).astype(np.int64))
        columns = [pa.repeat(lang, size), distinct.dictionary, stems, *counts]
        batches.append(pa.record_batch(columns, schema=_COUNTS))
    return pa.concat_batches(batches)
