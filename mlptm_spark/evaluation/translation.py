"""BiTAM's translation perplexity: that of target sentences, given their sources."""

from functools import partial

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.special import logsumexp

from mlptm_spark.model.sentence_pairs import SentencePairs, Sides
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.translation_tables import TranslationTables, infer_topics
from mlptm_spark.storage.frames import JobScope, batch_of_rows, map_batches
from mlptm_spark.storage.outputs import Output

_SUMS = pa.schema({"log_likelihood": pa.float64(), "tokens": pa.int64()})


def translation_perplexity(documents: DataFrame, model: TopicModel, output: Output) -> float | None:
    """For each target word. None if no group has sides with equally many lines.

    `documents` has `lang`, `group_id`, `line_lengths`, and `tokens` in the model's word ids.
    """
    source, target = (
        documents.where((F.col("lang") == lang) & F.col("line_lengths").isNotNull()).select(
            "group_id", *(F.col(name).alias(f"{name}{number}") for name in Sides._fields)
        )
        for number, lang in enumerate(output.manifest["direction"])
    )
    tables = TranslationTables.read(output, model.vocabulary, model.topic_ids)
    with JobScope() as scope:
        shared = scope.broadcast(documents.sparkSession, (tables, model.alpha))
        sums = map_batches(source.join(target, "group_id"), partial(_sums, shared), _SUMS)
        likelihood, tokens = sums.groupBy().sum().collect()[0]
    return float(np.exp(-likelihood / tokens)) if tokens else None


def held_out_likelihood(
    tables: TranslationTables, alpha: np.ndarray, pairs: SentencePairs
) -> float:
    """A group's even lines are scored by the mixture of its odd ones, and the reverse."""
    likelihoods = tables.log_likelihoods(pairs)
    start = np.zeros((pairs.groups.max(initial=0) + 1, len(alpha)))
    is_odd = pairs.lines % 2 == 1
    total = 0.0
    for seen in (is_odd, ~is_odd):
        if not seen.all():
            weights = infer_topics(likelihoods[seen], pairs.groups[seen], start, alpha)[1] + alpha
            mixtures = (weights / weights.sum(axis=1, keepdims=True))[pairs.groups[~seen]]
            total += logsumexp(likelihoods[~seen], axis=1, b=mixtures).sum()
    return total


def _sums(
    shared: Broadcast[tuple[TranslationTables, np.ndarray]], batch: pa.RecordBatch
) -> pa.RecordBatch:
    pairs, _ = SentencePairs.of(Sides(*batch.columns[1:3]), Sides(*batch.columns[3:]))
    return batch_of_rows(
        [(held_out_likelihood(*shared.value, pairs), len(pairs.target.words))], _SUMS
    )
