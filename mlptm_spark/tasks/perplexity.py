"""Perplexity by document completion: no token is scored by a mixture that it helped to shape."""

import zlib
from functools import partial
from math import exp

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.storage.frames import batch_of_rows, map_batches

_SCORES = pa.schema([("lang", pa.string()), ("tokens", pa.int64()), ("score", pa.float64())])


def completion_score(model: TopicModel, lang: str, document_id: str, tokens: np.ndarray) -> float:
    """The log-likelihood of each random half, given the mixture of the other."""
    first = np.random.default_rng(zlib.crc32(document_id.encode())).random(len(tokens)) < 0.5
    return sum(
        model.log_likelihood(lang, tokens[~seen], model.mixture(lang, tokens[seen]))
        for seen in (first, ~first)
    )


def perplexities(documents: DataFrame, model: Broadcast[TopicModel]) -> dict[str, float]:
    """By language, and under `all`. The frame has `lang`, `id` and `tokens`."""
    scores = map_batches(documents.select("lang", "id", "tokens"), partial(_score, model), _SCORES)
    sums = sorted(scores.groupBy("lang").agg(F.sum("tokens"), F.sum("score")).collect())
    overall = ("all", sum(row[1] for row in sums), sum(row[2] for row in sums))
    return {lang: exp(-score / tokens) for lang, tokens, score in [overall, *sums] if tokens}


def _score(model: Broadcast[TopicModel], batch: pa.RecordBatch) -> pa.RecordBatch:
    rows = []
    for lang, identifier, ids in zip(*batch.columns, strict=True):
        tokens = np.asarray(ids.values)
        score = completion_score(model.value, lang.as_py(), identifier.as_py(), tokens)
        rows.append((lang.as_py(), len(tokens), score))
    return batch_of_rows(rows, _SCORES)
